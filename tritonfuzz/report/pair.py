"""A kernel and a variant of it that disagree, where no reference says which is right."""

import ast

from ..campaign import Setting
from ..case import Alias, Buffer, Case, Program, site_of
from ..case.syntax import changed
from ..mutations import Variant
from .literals import number
from .markdown import described, escaped, fenced
from .preamble import preamble
from .tensors import make_lines

_BODY = """\
def tensor(values, dtype):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def results(mutated):
{make}
    if mutated:
        {variant}
    else:
        {original}
    return {{{outputs}}}


def main():
    if DEVICE != "cpu" and not getattr(torch, DEVICE).is_available():
        print(f"This needs a {{DEVICE}} device.")
        return 2
    expected, actual, ok = results(mutated=False), results(mutated=True), True
    for name in expected:
        lanes = list(zip(expected[name].tolist(), actual[name].tolist(), strict=True))
        wrong = [i for i, (a, b) in enumerate(lanes) if a != b and (a == a or b == b)]
        if wrong:
            print(f"{{name}}: {{len(wrong)}} of {{len(lanes)}} lanes differ, such as {{wrong[:8]}}:")
            print("  expected, from the original", [lanes[i][0] for i in wrong[:8]])
            print("  actual, from the variant   ", [lanes[i][1] for i in wrong[:8]])
        ok &= not wrong
    print("PASS" if ok else "FAIL")
    return 0 if ok else 1


if __name__ == "__main__":
    sys.exit(main())
"""


def pair_script(title: str, variant: Variant, setting: Setting) -> str:
    """Runs both, so it passes once they agree, whichever was wrong."""
    base, case, device = variant.base, variant.case, setting.profile.device
    assert device
    kernels = [base.program]
    if case.program.text != base.program.text:
        kernels.append(_renamed(case.program))
    written = (name for name, buffer in base.launch.buffers.items() if buffer.writable)
    # The variant has the original's arguments, and perhaps more.
    body = _BODY.format(
        make="\n".join(f"    {line}" for line in make_lines(case)),
        original=_launch(kernels[0], base),
        variant=_launch(kernels[-1], case),
        outputs=", ".join(f'"{name}": {name}' for name in written),
    )
    about = [
        title,
        f"Found by tritonfuzz with Triton {setting.profile.versions['Triton']}, on {device.model}.",
    ]
    constants = f'DEVICE = "{device.name.partition(":")[0]}"\nINF, NAN = float("inf"), float("nan")\n'
    head = f"{preamble(about, base, ['sys'], [], [], setting)}\n{constants}"
    return "\n\n".join([head, *(kernel.text for kernel in kernels), body])


def _renamed(program: Program) -> Program:
    names = (node for node in program.nodes if isinstance(node, ast.Name) and node.id in program.functions)
    program = program.replace({site_of(node): changed(node, id=f"{node.id}_variant") for node in names})
    functions = program.functions.values()
    return program.replace({site_of(node): changed(node, name=f"{node.name}_variant") for node in functions})


def _launch(program: Program, case: Case) -> str:
    arguments = (case.launch[name] for name in program.parameters)
    texts = [a.name if isinstance(a, Buffer | Alias) else number(a.value) for a in arguments]
    texts += [f"{name}={value!r}" for name, value in case.launch.options.items()]
    return f"{program.kernel.name}[{case.launch.grid_size}]({', '.join(texts)})"


def pair_report(title: str, variant: Variant, valid: bool, setting: Setting) -> str:
    """`valid` says whether the reference has followed the kernel's accesses, and found no fault in them."""
    profile, step = setting.profile, variant.recipe[0]
    assert profile.device
    paragraphs = [
        "### Describe the bug",
        f"**{escaped(title)}**",
        "Two launches that mean the same give different bits, each the same in every run. Fusion is off, and "
        "no operation depends on an order of evaluation. The reference has no values for this kernel, so it "
        "is not known which launch is right. `repro.py` runs both.",
        "The kernel stays within its buffers and has no race."
        if valid
        else "The reference could not follow the kernel's accesses: rule out a race before filing this.",
        "#### The original",
        fenced(described(variant.base), "python"),
        f"#### The variant: {step.name}",
        step.why,
        fenced(described(variant.case), "python"),
        "### Environment details",
        f"- {escaped(', '.join(f'{name} {version}' for name, version in profile.versions.items()))}\n"
        f"- {escaped(profile.device.model)} ({profile.device.target})",
    ]
    return "\n\n".join(paragraphs) + "\n"
