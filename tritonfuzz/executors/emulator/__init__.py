"""The executor that runs the compiled PTX or LLVM IR on the CPU, and finds its races."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...emulator import EndlessLoop, Fault, NotEmulated, OverBudget, Schedule
from ...emulator.programs import subtarget_of
from ...stacks import Profile, ScriptResult, Target
from ..build import Build
from ..compiled import CompiledCodeExecutor
from ..compiled.instructions import emulated_code
from ..device import HANG
from ..executor import Effort, TimeShare
from ..failure import EMULATOR, FALSE_ALIGNMENT, Failure, Identity, Result, Symptom, Verdict
from ..inputs import InputSet
from .launching import EmulatedKernel, EmulatedRun
from .poison import poison_failure
from .races import race_failure
from .scripts import EmulatedScript

REPAIRED = "emulator/repaired_by_ptxas"
"""The count of kernels that lack a wait for `wgmma`, which ptxas adds."""
SAMPLED = f"{EMULATOR}/sampled"
"""The count of the runs whose budget paid for only a part of the grid."""

_ROUTINE_WORK, _THOROUGH_WORK = 200_000, 2_000_000
"""The budgets for one input set, in the units of `WorkBudget`: about a second, and about ten."""
_SHARE_BESIDE_A_DEVICE = TimeShare(0.08, 0.25)
_OTHER_JUNK, _ZEROS = Schedule(junk=0xFF), Schedule(junk=0)
_NEEDS_ZEROS = ", unless memory that was never written holds zeros"


class EmulatorExecutor(CompiledCodeExecutor):
    name = EMULATOR

    @classmethod
    def supports(cls, profile: Profile, target: Target) -> bool:
        if target.backend == "cuda":
            return profile.gives_ptx
        return target.backend in profile.backends_with_llvm_ir and bool(
            subtarget_of(target.backend, str(target.arch))
        )

    @classmethod
    def where(cls, profile: Profile, target: Target | None) -> str:
        return f"by emulating the {emulated_code(target)} for {target}"

    @classmethod
    def time_share(cls, profile: Profile) -> TimeShare | None:
        """It is limited only where a device checks every result, which leaves it the races."""
        is_second = profile.device and list(profile.targets) == [profile.device.target]
        return _SHARE_BESIDE_A_DEVICE if is_second else None

    def execute(self, build: Build, inputs: Sequence[InputSet], effort: Effort) -> Verdict:
        """A failure that shows no harm is the verdict only if no input set has a graver one."""
        best = Verdict(Result.UNCHECKED)
        try:
            with self.toolchain.timing(self.name):
                kernel = EmulatedKernel(build, _ROUTINE_WORK if effort.routine else _THOROUGH_WORK)
                for each in inputs:
                    verdict = self._judge(kernel, each)
                    if kernel.is_repaired:
                        verdict = replace(verdict, counts={**verdict.counts, REPAIRED: 1})
                    if verdict.failure and not verdict.failure.identity.is_minor:
                        return verdict
                    if not best.failure and (verdict.failure or verdict.checked >= best.checked):
                        best = verdict
        except NotEmulated as lack:
            if not best.failure:
                return Verdict(Result.UNSUPPORTED, str(lack))
        except OverBudget:
            if best.result is Result.UNCHECKED:
                return Verdict(Result.SKIPPED, "its first programs alone take more than the budget")
        return best

    def memory_after(self, build: Build, inputs: InputSet) -> bytes:
        with suppress(NotEmulated, OverBudget), self.toolchain.timing(self.name):
            outcome = EmulatedKernel(build, _THOROUGH_WORK).run(inputs)
            return b"" if outcome.is_sample else outcome.memory
        return b""

    def run_reproducer(self, script: Path, failure: Failure) -> ScriptResult:
        assert failure.target
        emulated = EmulatedScript(script, failure.target, failure.case, failure.identity)
        return emulated.run(self.toolchain.workers.stack)

    def _judge(self, kernel: EmulatedKernel, inputs: InputSet) -> Verdict:
        outcome = kernel.run(inputs)
        while kernel.repair(outcome.emulation.races):
            outcome = kernel.run(inputs)
        # A race that does harm comes first, since it would explain a wrong value or a fault.
        race = race_failure(kernel, inputs, outcome)
        if race and not race.identity.is_minor:
            return Verdict.failed(race)
        if outcome.is_right and outcome.emulation.read_unwritten:
            outcome = kernel.run(inputs, _OTHER_JUNK, outcome.emulation.programs)
        if not outcome.is_right:
            return Verdict.failed(
                poison_failure(kernel, inputs, outcome) or self._failure(kernel, inputs, outcome)
            )
        if race:
            return Verdict.failed(race)
        if claim := outcome.emulation.false_alignment:
            return Verdict.failed(self._fault(kernel, inputs, claim, FALSE_ALIGNMENT))
        checked = outcome.evaluation.checked_elements
        verdict = Verdict(Result.PASSED if checked else Result.UNCHECKED, checked=checked)
        return replace(verdict, counts={SAMPLED: 1}) if outcome.is_sample else verdict

    def _failure(self, kernel: EmulatedKernel, inputs: InputSet, outcome: EmulatedRun) -> Failure:
        case, target = inputs.case, kernel.target
        if fault := outcome.emulation.fault:
            return self._fault(kernel, inputs, fault, HANG if isinstance(fault, EndlessLoop) else "")
        assert outcome.mismatch
        identity = Identity(self.name, Symptom.WRONG_RESULT)
        message = outcome.mismatch.discrepancy + (
            _NEEDS_ZEROS if _needs_zeros(kernel, inputs, outcome) else ""
        )
        return Failure(identity, case, target, message, mismatch=outcome.mismatch)

    def _fault(self, kernel: EmulatedKernel, inputs: InputSet, fault: Fault, place: str) -> Failure:
        identity, at = (
            Identity(self.name, Symptom.FAULT, place),
            None if fault.pc is None else kernel.locate(fault.pc),
        )
        return Failure(
            identity, inputs.case, kernel.target, fault.reason, kernel.describe(fault), fault_at=at
        )


def _needs_zeros(kernel: EmulatedKernel, inputs: InputSet, outcome: EmulatedRun) -> bool:
    """Whether zeros in place of junk give the right result, so that a GPU may pass by luck."""
    if not outcome.emulation.read_unwritten:
        return False
    try:
        return kernel.run(inputs, _ZEROS, outcome.emulation.programs).is_right
    except OverBudget:
        return False
