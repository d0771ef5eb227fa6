"""Naming the pass that opens a gap: the two kernels go through the passes one by one, side by side."""

from dataclasses import replace

from ..case import Case
from ..oracle import Failure, Judge
from ..oracle.slow import Compiled, Gap
from ..oracle.slow.causes import NARROW, Sign, Text
from ..stacks import Code
from ..stacks.pipeline import Step
from .blame import Blame, Stage, at_step, traced

_ONE_AT_A_TIME = Sign(
    "accesses with one element for each thread",
    Text.LAYOUTS,
    r"\.(buffer_)?(load|store|atomic_\w+|async_copy_global_to_local) .*sizePerThread = \[1(, 1)*\]",
)


def blame_slowness(failure: Failure, judge: Judge) -> Blame:
    gap = failure.gap
    assert gap and failure.target
    if gap.sign is None:
        stage = Stage.PTXAS if failure.target.backend == "cuda" else Stage.LLVM
        return Blame(stage, "", "Registers run out when they are allocated; no pass was singled out.")
    sign = _sign_in_ttgir(gap)
    if sign is None:
        how = f"The {gap.sign.what} come from the lowering to LLVM; no pass was singled out."
        return Blame(Stage.LLVM, "", how, gap.slow.compiled.code.ttgir)

    def counted(case: Case) -> list[tuple[Step, int]]:
        steps = traced(replace(failure, case=case), judge)[1].steps
        made = (step for step in steps if step.stage == "ttgir" and step.after)
        return [(step, len(sign.lines(Compiled(Code(step.after))))) for step in made]

    slow = counted(gap.slow.case)
    if gap.waste or gap.cause is NARROW:
        # It is this pass's job, whichever layout came before it.
        for step, count in slow:
            if step.adder == "add_coalesce" and count:
                return at_step(step, f"It chooses each access's layout, and leaves {sign.what}.")
    fast = counted(gap.fast.case) if gap.fast else []
    others = [count for _, count in fast] if len(fast) == len(slow) else [0] * len(slow)
    apart = [0, *(count - other for (_, count), other in zip(slow, others, strict=True))]
    opening = [step for (step, _), was, now in zip(slow, apart, apart[1:], strict=False) if was != now]
    if not opening:
        return Blame(Stage.TTGIR, "", "No pass was singled out.")
    how = f"After it, the two kernels differ in their {sign.what} as they do in the end."
    return at_step(opening[-1], how)


def _sign_in_ttgir(gap: Gap) -> Sign | None:
    if gap.cause is NARROW and gap.fast and _ONE_AT_A_TIME.shows(gap.slow.compiled, gap.fast.compiled):
        return _ONE_AT_A_TIME
    return None if gap.sign is None or gap.sign.text is Text.ASSEMBLY else gap.sign
