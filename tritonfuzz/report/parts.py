"""Pieces that scripts of several kinds have."""

from ..case import Alias, Buffer, Case
from ..stacks import Target
from .literals import number
from .tensors import alias_lines, torch_type

ENDING = 'if __name__ == "__main__":\n    sys.exit(main())\n'
TARGET_IMPORT = "from triton.backends.compiler import GPUTarget"

_DRIVER = '''\
class Driver:
    """Lets the JIT specialise and compile with no GPU."""

    def get_current_device(self):
        return 0

    def get_current_stream(self, device=None):
        return 0

    def get_current_target(self):
        return GPUTarget({target})
'''


def driver(target: Target) -> str:
    return _DRIVER.format(target=f"{target.backend!r}, {target.arch!r}, {target.warp_size}".replace("'", '"'))


def empty_tensors(case: Case, target: Target) -> list[str]:
    """What a compile needs: arguments of the right types and alignments."""
    lines = [
        f"{name} = torch.empty({buffer.span + buffer.offset}, dtype={torch_type(buffer)})"
        + f"[{buffer.offset}:]" * bool(buffer.offset)
        for name, buffer in case.launch.buffers.items()
    ]
    linker = 'os.environ.setdefault("TRITON_HIP_LLD_PATH", "/bin/true")  # Nothing needs linking.'
    return [linker] * (target.backend == "hip") + lines + alias_lines(case)


def allocator(case: Case) -> list[str]:
    if "make_tensor_descriptor" not in case.program.text:
        return []
    return ["triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=DEVICE))"]


def call(function: str, case: Case, *extra: str) -> str:
    arguments = [case.launch[name] for name in case.program.parameters]
    texts = [a.name if isinstance(a, Buffer | Alias) else number(a.value) for a in arguments]
    options = (f"{name}={value!r}" for name, value in case.launch.options.items())
    return f"{function}({', '.join([*texts, *extra, *options])})"


def indented(lines: list[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)
