"""A case printed out: a standalone script that prints PASS or FAIL, and exits with 0, 1 or 2."""

import ast
import textwrap

from ..campaign import Setting
from ..case import Alias, Buffer, Case
from ..mutations import Variant
from ..oracle import Kind, Lane
from ..oracle.compare import Mismatch
from ..reference import Evaluation
from ..stacks import Target
from ..stacks.worker.shim import INDEX_SHIM
from ..triage import Finding
from .literals import number
from .preamble import preamble
from .tensors import alias_lines, tensor_lines, torch_type

_TENSOR = """\
def tensor(values, dtype):
    return torch.tensor(values, dtype=dtype, device=DEVICE)
"""

_CHECK_BITS = '''\
def check(name, result, expected):
    """Every lane must match exactly, the sign of a zero too. None stands for any value."""
    actual = result.tolist()
    wrong = [i for i, want in enumerate(expected) if want is not None and repr(actual[i]) != repr(want)]
'''

_CHECK_BOUNDS = '''\
def check(name, result, expected, bounds=None):
    """A lane's bound is the most that rounding, in any order, can move it. None stands for any value."""
    actual = result.tolist()
    wrong = [
        i
        for i, want in enumerate(expected)
        if want is not None and repr(actual[i]) != repr(want)
        if not (bounds and abs(actual[i] - want) <= bounds[i])
    ]
'''

_PRINT = """\
    shown = slice(wrong[0] // 16 * 16, wrong[0] // 16 * 16 + 16) if wrong else slice(0, 16)
    print(f"{name}: {len(wrong)} of {len(expected)} lanes are wrong. From lane {shown.start}:")
    print("  expected", expected[shown])
    print("  actual  ", actual[shown])
    return not wrong
"""

_LAUNCH = """\
def main():
{missing}{watchdog}{make}
    try:
        {launch}{wait}
    except Exception as error:
        if isinstance(error, {refusals}) or "module 'triton" in str(error):
            print(f"This Triton does not accept the kernel: {{error}}")
            return 2
        print(f"FAIL: {{error!r}}")
        return 1
    ok = True
{check}
    print("PASS" if ok else "FAIL")
    return 0 if ok else 1
"""

_WATCHDOG = """\
    watchdog = threading.Timer({seconds:g}, lambda: (print("FAIL: no end", flush=True), os._exit(1)))
    watchdog.daemon = True
    watchdog.start()
"""

_COMPILE = '''\
class Driver:
    """Lets the JIT specialise and compile with no GPU."""

    def get_current_device(self):
        return 0

    def get_current_stream(self, device=None):
        return 0

    def get_current_target(self):
        return GPUTarget({target})


def compile_kernel():
    os.setpgid(0, 0)
    triton.runtime.driver.set_active(Driver())
{make}
    try:
        {call}
    except Exception as error:
        if isinstance(error, triton.CompilationError) or "module 'triton" in str(error):
            print(f"This Triton does not accept the kernel: {{error}}")
            sys.exit(2)
        raise


def main():
    # In a child process, since the compiler may abort or hang.
    child = multiprocessing.get_context("fork").Process(target=compile_kernel)
    child.start()
    child.join({seconds:g})
    if child.exitcode is None:
        os.killpg(child.pid, signal.SIGKILL)
        print("expected the kernel to compile; actual: no end after {seconds:g} s\\nFAIL")
        return 1
    if child.exitcode not in (0, 2):
        print(f"expected the kernel to compile; actual: exit code {{child.exitcode}}\\nFAIL")
        return 1
    if child.exitcode == 0:
        print("PASS")
    return child.exitcode
'''

_ENDING = 'if __name__ == "__main__":\n    sys.exit(main())\n'
_TEST = """\
def test_kernel():
    status = main()
    if status == 2:
        pytest.skip("this needs a device or a feature that is missing")
    assert status == 0
"""


def finding_script(finding: Finding, setting: Setting) -> str:
    failure, profile = finding.failure, setting.profile
    where = {
        Lane.COMPILE: f"compiling for {failure.target}. It needs no GPU",
        Lane.DEVICE: f"on {profile.device.model if profile.device else 'a GPU'}",
        Lane.INTERPRETER: f"in the interpreter, with NumPy {profile.versions['NumPy']}",
    }[failure.kind.lane]
    about = [finding.title, f"Found by tritonfuzz with Triton {profile.versions['Triton']}, {where}."]
    if failure.kind.lane is Lane.COMPILE:
        assert failure.target
        return _compile_script(about, failure.case, failure.target, setting)
    return _launch_script(about, failure.case, finding.evaluation, setting, failure.kind, failure.mismatch)


def as_test(script: str) -> str:
    """The same script as a pytest module."""
    module = script.removesuffix(_ENDING).replace("import torch\n", "import pytest\nimport torch\n", 1)
    if "sys." not in module:
        module = module.replace("import sys\n", "", 1)
    return module + _TEST


def case_script(variant: Variant, evaluation: Evaluation, setting: Setting) -> str:
    steps = ", ".join(step.name for step in variant.recipe) or "none"
    about = [
        "A kernel and the result that it must give.",
        f"From tritonfuzz ({variant.case.origin}); mutations: {steps}.",
    ]
    return _launch_script(about, variant.case, evaluation, setting, None, None)


def _launch_script(
    about: list[str],
    case: Case,
    evaluation: Evaluation,
    setting: Setting,
    kind: Kind | None,
    mismatch: Mismatch | None,
) -> str:
    lines = tensor_lines(case, evaluation, mismatch)
    device = setting.profile.device.name.partition(":")[0] if setting.profile.device else "cuda"
    modules, before, after, missing, wait = ["os", "sys"], [], [], "", ""
    loops = any(isinstance(node, ast.For) for node in case.program.statements)
    shimmed = loops and setting.profile.interpreter_shim
    if kind is Kind.INTERPRETER:
        before.append('os.environ["TRITON_INTERPRET"] = "1"')
        after.append('DEVICE = "cpu"')
        if shimmed:
            after.append(f"\n{INDEX_SHIM}")
    else:
        otherwise = f' if os.environ.get("TRITON_INTERPRET") == "1" else "{device}"'
        after.append('DEVICE = "cpu"' + otherwise * (device != "cpu"))
        if kind is None and shimmed:
            after.append(f'\nif DEVICE == "cpu":\n{textwrap.indent(INDEX_SHIM, "    ")}')
        if device != "cpu":
            missing = f'    if DEVICE != "cpu" and not torch.{device}.is_available():\n'
            missing += f'        print("This needs a {device} device.")\n        return 2\n'
            wait = f"\n        {next(iter(case.launch.buffers))}.cpu()  # Waits for the kernel."
    watchdog = ""
    if kind is Kind.DEVICE_FAULT:
        modules.append("threading")
        watchdog = _WATCHDOG.format(seconds=3 * setting.limits.launch_seconds)
    main = _LAUNCH.format(
        missing=missing,
        watchdog=watchdog,
        make=_indented([*_allocator(case, "DEVICE"), *lines.make]),
        launch=_call(f"{case.program.kernel.name}[{case.launch.grid_size}]", case),
        wait=wait if kind is Kind.DEVICE_FAULT else "",
        refusals="triton.CompilationError"
        if kind is Kind.INTERPRETER
        else "triton.CompilationError | triton.OutOfResources",
        check=_indented(lines.check),
    )
    if "NAN" in main or "INF" in main:
        after.insert(1, 'INF, NAN = float("inf"), float("nan")')
    check = (_CHECK_BOUNDS if lines.bounded else _CHECK_BITS) + _PRINT
    if device == "cpu" and not (before or watchdog):
        modules.remove("os")
    head = preamble(about, case, modules, before, [], setting)
    return "\n\n".join(
        [f"{head}\n" + "\n".join(after).rstrip() + "\n", case.program.text, _TENSOR, check, main, _ENDING]
    )


def _compile_script(about: list[str], case: Case, target: Target, setting: Setting) -> str:
    make = [
        f"{name} = torch.empty({buffer.span + buffer.offset}, dtype={torch_type(buffer)})"
        + f"[{buffer.offset}:]" * bool(buffer.offset)
        for name, buffer in case.launch.buffers.items()
    ]
    make += alias_lines(case)
    if target.backend == "hip":
        make.insert(0, 'os.environ.setdefault("TRITON_HIP_LLD_PATH", "/bin/true")  # Nothing needs linking.')
    main = _COMPILE.format(
        target=f"{target.backend!r}, {target.arch!r}, {target.warp_size}".replace("'", '"'),
        make=_indented(make),
        call=_call(f"{case.program.kernel.name}.run", case, "grid=(1,)", "warmup=True"),
        seconds=2 * setting.limits.compile_seconds + 5,
    )
    imports = ["from triton.backends.compiler import GPUTarget"]
    head = preamble(about, case, ["multiprocessing", "os", "signal", "sys"], [], imports, setting)
    return "\n\n".join([head, case.program.text, main, _ENDING])


def _allocator(case: Case, device: str) -> list[str]:
    if "make_tensor_descriptor" not in case.program.text:
        return []
    return [f"triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device={device}))"]


def _call(function: str, case: Case, *extra: str) -> str:
    arguments = [case.launch[name] for name in case.program.parameters]
    texts = [a.name if isinstance(a, Buffer | Alias) else number(a.value) for a in arguments]
    options = (f"{name}={value!r}" for name, value in case.launch.options.items())
    return f"{function}({', '.join([*texts, *extra, *options])})"


def _indented(lines: list[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)
