"""Blaming a miscompile on the first level of IR whose evaluation disagrees with the reference."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from ...ir import IrModule, IrOperation
from ...ir.data_flow import is_elementwise, rearranges
from ...ir.first_difference import DifferenceSearch, ValueDifference, ValueRecord
from ...semantics import Unknown
from ...stacks.pipeline import FRONT_END, LOWERING, PassRun, Step
from ..blame import EARLY_READ, Blame, Culprit, WrongValue, blame_step, without_folders
from ..build import Build
from ..failure import IR, Stage
from ..inputs import InputSet
from ..source_probes import first_wrong_expression, wrong_form
from .evaluated import THOROUGH_WORK, ModuleRun, described, generic_forms, parsed, run_module, source_line

_LOWERED = "llvm.func"


@dataclass(frozen=True, eq=False)
class IrLevel:
    """A module that the front end or a pass has left. It is evaluated when it is first asked about."""

    maker: Step | None
    """The pass that made it, or None for the front end."""
    next_step: Step
    build: Build
    inputs: InputSet
    deadline: float

    @property
    def name(self) -> str:
        return self.maker.name if self.maker else "the front end"

    @property
    def is_ttgir(self) -> bool:
        """Gluon's front end makes TTGIR itself, which its few passes may leave as it is."""
        return self.maker.stage == "ttgir" if self.maker else self.next_step.stage == "ttgir"

    @property
    def text(self) -> str:
        return self.next_step.before

    @cached_property
    def generic(self) -> str:
        return generic_forms(self.build, [self.next_step.located], IR)[0]

    @cached_property
    def module(self) -> IrModule:
        return parsed(self.generic)

    @cached_property
    def run(self) -> ModuleRun:
        if time.time() > self.deadline:
            return ModuleRun(obstacle="more than there was time for")
        try:
            module = self.module
            with self.build.toolchain.timing(IR):
                return run_module(module, self.build.parameters, self.inputs, THOROUGH_WORK)
        except Unknown as lack:
            return ModuleRun(obstacle=str(lack))


def ir_levels(build: Build, inputs: InputSet, deadline: float) -> list[IrLevel]:
    """Returns every module that differs from the one before it, up to the lowering to LLVM."""
    traced, trace = build.stopped_after(LOWERING).traced
    levels: list[IrLevel] = []
    maker = None
    for step in trace.steps:
        if _LOWERED in step.before:
            break
        if not levels or step.before != levels[-1].text:
            levels.append(IrLevel(maker, step, traced, inputs, deadline))
        maker = step
    return levels


def first_wrong_level(levels: list[IrLevel]) -> int | None:
    """Returns the level from which on the IR is wrong, or None if there is none, or it cannot be told.

    A pass may leave IR that only a later one completes, so a wrong level counts only if none after is right.
    The exception is TTIR: it leaves some orders open, for which TTGIR is evaluated with a lucky choice.
    """
    ttir = [each for each in levels if each.maker is None or each.maker.stage == "ttir"]
    if ttir and ttir[0].run.is_wrong and ttir[-1].run.is_wrong:
        return 0
    for candidates in (levels, ttir):
        backwards = reversed(range(len(candidates)))
        start = next((number + 1 for number in backwards if candidates[number].run.is_right), 0)
        if any(each.run.is_wrong for each in candidates[start:]):
            return start if candidates[start].run.is_wrong else None
    return None


def blame_level(levels: list[IrLevel], number: int) -> Blame:
    wrong, what = levels[number], "gives a wrong result"
    if fault := wrong.run.fault:
        at = f", at {described(fault.operation, wrong.module, wrong.inputs.case)}" if fault.operation else ""
        what = f"has undefined behaviour ({fault}{at})"
    if wrong.maker is None:
        how = f"The IR that the front end makes already {what} when it is evaluated, before any pass has run."
        build, inputs = wrong.build, wrong.inputs
        if found := wrong_form(inputs, lambda respelt: _front_end_is_right(build, respelt)):
            how += f" It is right once {found[0].operation} is written in another way."
        found = found or first_wrong_expression(inputs, lambda probed: _front_end_memory(build, probed))
        culprit, value = found or (None, None)
        return Blame(
            Stage.FRONT_END, "", how, without_folders(wrong.text), culprit=culprit, wrong_value=value
        )
    how = f"Evaluating the IR gives the expected values before {wrong.name}. After it, the IR {what}."
    if _reads_too_early(wrong):
        how += " It is right if the earlier launch has already ended, so it reads an input before the wait."
        return replace(blame_step(wrong.maker, how), culprit=EARLY_READ)
    right = levels[number - 1]
    if fault or not (difference := _first_difference(right, wrong)):
        return replace(blame_step(wrong.maker, how), culprit=Culprit(""))
    before, after = difference.before, difference.after
    element = f" in element {list(difference.index)}" if difference.index else ""
    value = WrongValue(
        after.name,
        source_line(after, wrong.module, wrong.inputs.case),
        difference.expected,
        difference.actual + element,
        _printed(before, right),
        _printed(after, wrong),
    )
    details = frozenset(["lost precision"] if difference.is_slight else [])
    culprit = Culprit("" if _is_bystander(before, after) else after.name, details)
    return replace(blame_step(wrong.maker, how), culprit=culprit, wrong_value=value)


def _is_bystander(before: IrOperation, after: IrOperation) -> bool:
    """Whether the pass has kept it, so that it is wrong only for its new operands, as any would be."""
    if after.name.startswith("scf."):
        return True
    # A reshape that is now allowed to reorder its elements is the pass's own doing.
    moves_alike = rearranges(after) and after.attributes == before.attributes
    return after.name == before.name and (is_elementwise(after) or moves_alike)


def _reads_too_early(wrong: IrLevel) -> bool:
    """Whether a wrong module is right once no input is withheld until `gdc_wait`."""
    inputs = wrong.inputs
    if not inputs.awaited:
        return False
    complete = InputSet(inputs.case, inputs.capabilities, replace(inputs.evaluation, awaited=frozenset()))
    with suppress(Unknown), wrong.build.toolchain.timing(IR):
        return run_module(wrong.module, wrong.build.parameters, complete, THOROUGH_WORK).is_right
    return False


def _printed(op: IrOperation, level: IrLevel) -> str:
    return level.generic.split("\n")[op.first_line].partition(" loc(")[0].strip()


def _first_difference(right: IrLevel, wrong: IrLevel) -> ValueDifference | None:
    record = ValueRecord(right.module)
    search = DifferenceSearch(wrong.module, record)
    with suppress(Unknown), right.build.toolchain.timing(IR):
        run_module(right.module, right.build.parameters, right.inputs, THOROUGH_WORK, record)
        run_module(wrong.module, wrong.build.parameters, wrong.inputs, THOROUGH_WORK, search)
    return search.found


def _front_end_is_right(build: Build, inputs: InputSet) -> bool:
    stopped = replace(build, case=inputs.case).stopped_after(FRONT_END)
    with suppress(Unknown), build.toolchain.timing(IR):
        module = parsed((stopped.outcome.modules or [""])[-1])
        return run_module(module, stopped.parameters, inputs, THOROUGH_WORK).is_right
    return False


def _front_end_memory(build: Build, inputs: InputSet) -> bytes:
    run = wrong_after(FRONT_END, replace(build, case=inputs.case), inputs)
    return run.memory if run else b""


def wrong_after(last: PassRun, build: Build, inputs: InputSet) -> ModuleRun | None:
    """Compiles only as far as one pass. It returns the evaluation if that pass makes right IR wrong."""
    stopped = build.stopped_after(last)
    *before, after = stopped.outcome.modules or [""]
    with suppress(Unknown), build.toolchain.timing(IR):
        runs = (
            run_module(parsed(each), stopped.parameters, inputs, THOROUGH_WORK) for each in (after, *before)
        )
        if (run := next(runs)).is_wrong and all(each.is_right for each in runs):
            return run
    return None
