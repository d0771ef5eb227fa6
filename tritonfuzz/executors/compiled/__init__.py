"""The base of executors that run compiled code and check its results, as a device does."""

from dataclasses import replace

from ...case import Language
from ...emulator.races import Missing
from ...stacks.pipeline import EMULATED_CODE
from ..blame import Blame, without_folders
from ..build import Build
from ..executor import Effort, Executor, Level
from ..failure import EMULATOR, Failure, Result, Stage, Symptom, Verdict
from ..inputs import InputSet
from .axis import blame_axis_analysis
from .instructions import emulated_code
from .levels import IrLevel, blame_level, first_wrong_level, ir_levels, wrong_after
from .listings import listings
from .lowering import WrongOperation, faulting_operation, first_wrong_operation, racing_accesses
from .optimiser import (
    WITHOUT_OPTIMISER,
    AlteredRun,
    blame_false_alignment,
    blame_poison,
    in_llvm_ir_alone,
    race_in_llvm_ir,
)
from .workarounds import find_workarounds

_IR_IS_RIGHT = "Evaluating the IR gives the expected values up to its lowering to LLVM"
_NOT_EMULATED = ". No emulator has run the assembly, so the fault may lie anywhere below."
_ABOVE_THE_LOWERING = (Stage.FRONT_END, Stage.TTIR, Stage.TTGIR, Stage.AXIS_ANALYSIS)


class CompiledCodeExecutor(Executor):
    """A subclass needs only a `name` and `execute`, which must run the build with its `alteration`."""

    reproducer = '{% extends "device.py.jinja" %}'
    level = Level.CODE

    def memory_after(self, build: Build, inputs: InputSet) -> bytes:
        """Returns the memory image that a run leaves, or nothing. Blame reads its probes from that."""
        return b""

    def rerun(self, failure: Failure, inputs: InputSet, effort: Effort) -> Verdict:
        if effort.stop_after is None:
            return super().rerun(failure, inputs, effort)
        if effort.stop_after == EMULATED_CODE:
            build = self.build(inputs.case, failure.target).for_emulation()
            return self._obstacle(build) or self.run(build, [inputs], effort)
        if run := wrong_after(effort.stop_after, self.build(inputs.case, failure.target), inputs):
            return Verdict.failed(replace(failure, case=inputs.case, mismatch=run.mismatch))
        return Verdict(Result.UNCHECKED)

    def blame(self, failure: Failure, inputs: InputSet, deadline: float) -> Blame:
        """LLVM IR runs on both sides of the optimiser even where the fault lies earlier, as a check."""
        found = self.locate(failure, inputs, deadline)
        build = self._build_to_blame(failure)
        if found.stage in _ABOVE_THE_LOWERING and self._runs_llvm_ir(build):
            return replace(found, how=f"{found.how} {self._unoptimised(build, inputs).evidence}")
        return found

    def locate(self, failure: Failure, inputs: InputSet, deadline: float) -> Blame:
        """Names the first level that disagrees with the reference, and guesses nothing."""
        if failure.symptom is Symptom.FAULT and failure.identity.cause:
            return Blame(Stage.LAUNCHER, "", "Triton's launcher raises before the kernel runs.")
        build = self._build_to_blame(failure)
        levels = ir_levels(build, inputs, deadline)
        ttgir = next((each for each in reversed(levels) if each.is_ttgir), None)
        if failure.identity.is_false_alignment:
            return blame_false_alignment(failure, build, self._unoptimised(build, inputs), ttgir)
        if failure.race:
            blame = _blame_race(failure, ttgir)
            if self._runs_llvm_ir(build):
                return race_in_llvm_ir(blame, failure, build, self._unoptimised(build, inputs))
            return blame
        if (wrong := first_wrong_level(levels)) is not None:
            return blame_level(levels, wrong)
        if ttgir is None or not (ttgir.run.is_right and levels[-1].run.is_right):
            obstacles = (each.run.obstacle for each in reversed(levels))
            why = next(filter(None, obstacles), "a compiler that shows no TTGIR")
            blame = Blame(Stage.NOT_KNOWN, "", f"The IR could not be evaluated, for {why}.")
            if found := faulting_operation(failure, ttgir):
                blame = replace(blame, culprit=found.culprit, wrong_value=found.value)
            if self._runs_llvm_ir(build):
                return in_llvm_ir_alone(blame, failure, build, self._unoptimised(build, inputs), ttgir)
            return blame
        if blame_of_claim := blame_axis_analysis(
            ttgir, lambda module: not self._run_altered(build.lowering(module), inputs).is_right
        ):
            return blame_of_claim
        return self._below_the_ir(failure, build, ttgir)

    def _build_to_blame(self, failure: Failure) -> Build:
        build = self.build(failure.case, failure.target)
        return build.for_emulation() if self.name == EMULATOR else build

    def _runs_llvm_ir(self, build: Build) -> bool:
        return self.name == EMULATOR and bool(build.code and build.code.llvm_ir)

    def _run_altered(self, build: Build, inputs: InputSet) -> AlteredRun:
        effort = Effort(repeats=1 if self.deterministic else self.reruns)
        return AlteredRun(build, self.name, self.execute_alone(build, inputs, effort))

    def _unoptimised(self, build: Build, inputs: InputSet) -> AlteredRun:
        return self._run_altered(replace(build, alteration=WITHOUT_OPTIMISER), inputs)

    def _below_the_ir(self, failure: Failure, build: Build, ttgir: IrLevel) -> Blame:
        unoptimised = None if self.needs_device else self._unoptimised(build, ttgir.inputs)
        if unoptimised and (blame := blame_poison(failure, build, unoptimised, ttgir)):
            return replace(blame, how=f"{_IR_IS_RIGHT}. {blame.how}", ir_before=ttgir.text)
        if failure.mismatch:
            found = first_wrong_operation(ttgir, build, self.memory_after)
        else:
            found = faulting_operation(failure, ttgir)
        if unoptimised is None:
            stage, how = Stage.NOT_KNOWN, _NOT_EMULATED
        else:
            stage, how = _lowering_or_optimiser(ttgir, found, unoptimised, self._runs_llvm_ir(build))
        return Blame(
            stage,
            "",
            _IR_IS_RIGHT + how,
            ttgir.text,
            culprit=found.culprit if found else None,
            wrong_value=found.value if found else None,
            listings=listings(build, [failure.fault_at], found.position if found else None),
        )

    def workarounds(self, failure: Failure, inputs: InputSet, deadline: float) -> tuple[str, ...]:
        return find_workarounds(self, failure, inputs, deadline)


def _passes_made_asynchronous(ttgir: IrLevel) -> bool:
    """In Gluon no pass does. The author writes every copy and wait, and the reference has checked them."""
    return "async" in ttgir.text and ttgir.inputs.case.program.language is not Language.GLUON


def _lowering_or_optimiser(
    ttgir: IrLevel, found: WrongOperation | None, unoptimised: AlteredRun, is_llvm_ir: bool
) -> tuple[Stage, str]:
    code = emulated_code(unoptimised.build.target)
    if (
        _passes_made_asynchronous(ttgir)
        and (found is None or found.uses_local_memory)
        and not (is_llvm_ir and unoptimised.is_right)
    ):
        return Stage.NOT_KNOWN, (
            ". But that shows no missing wait and no misplaced buffer, so the fault may lie in the "
            "passes that make operations asynchronous as well as in the lowering."
        ) + (f" {unoptimised.evidence}" if is_llvm_ir else "")
    if unoptimised.failure:
        return Stage.LOWERING, f", and the {code} is wrong with LLVM's optimiser and without it."
    if not unoptimised.is_right:
        return Stage.NOT_KNOWN, f", so the lowering or LLVM's optimiser is at fault. {unoptimised.evidence}"
    return Stage.LLVM, (
        f", and so does the {code} that is made without LLVM's optimiser. The optimiser is at fault, unless "
        "the lowering gives it undefined behaviour."
    )


def _blame_race(failure: Failure, ttgir: IrLevel | None) -> Blame:
    """A race does not show in the values of the IR, so what is missing decides."""
    assert failure.race
    text, culprit = without_folders(ttgir.text) if ttgir else "", racing_accesses(failure.race, ttgir)
    lacks_barrier = failure.race.race.missing in (Missing.BARRIER, Missing.CLUSTER_BARRIER)
    # Partitions are ordered by mbarriers, which passes place.
    if lacks_barrier and "ttg.warp_specialize" not in text:
        how = "TTGIR leaves such barriers to the lowering, which must insert them."
        return Blame(Stage.LOWERING, "", how, text, culprit=culprit)
    how = "Both the passes and the lowering place waits and fences."
    return Blame(Stage.NOT_KNOWN, "", how, text, culprit=culprit)
