"""Telling the lowering from LLVM's optimiser, by running the code that is made without the optimiser."""

from dataclasses import dataclass, replace

from ...stacks.pipeline import Alteration
from ..blame import Blame
from ..build import Build
from ..failure import Failure, Stage, Verdict
from .instructions import emulated_code
from .levels import IrLevel
from .listings import listings
from .lowering import faulting_operation, poisoning_operation

WITHOUT_OPTIMISER = Alteration(environment={"DISABLE_LLVM_OPT": "1"}, ends_at_emulated_code=True)
_UNLESS = "unless the lowering gives it undefined behaviour"


@dataclass(frozen=True, eq=False)
class AlteredRun:
    """An executor's verdict on an altered build. One that it cannot run is neither right nor wrong."""

    build: Build
    executor: str
    verdict: Verdict

    @property
    def seen(self) -> Failure | None:
        """What the executor itself found, and not the compiler."""
        found = self.verdict.failure
        return found if found and found.executor == self.executor else None

    @property
    def failure(self) -> Failure | None:
        """A failure that shows no harm leaves the values right."""
        return self.seen if self.seen and not self.seen.identity.is_minor else None

    @property
    def is_right(self) -> bool:
        return self.verdict.ran_clean or bool(self.seen and not self.failure)

    @property
    def evidence(self) -> str:
        """The verdict as a sentence, for a build without the optimiser."""
        subject = f"The {emulated_code(self.build.target)} that is made without LLVM's optimiser"
        if self.failure:
            return f"{subject} fails too."
        if self.is_right:
            return f"{subject} gives the expected values."
        return f"{subject} could not be run ({self.verdict.reason})."


def blame_poison(
    failure: Failure, build: Build, unoptimised: AlteredRun, ttgir: IrLevel | None
) -> Blame | None:
    """Returns None unless poison causes the failure, with the optimiser or without it.

    The optimiser may rewrite a false promise, or use it and so give plainly wrong values. The lowering's own
    instruction is then the cause, so that all of these are one finding.
    """
    early = unoptimised.failure
    if early and early.identity.poison_maker:
        stage, blamed = Stage.LOWERING, early
        maker = early.identity.poison_maker.strip("`")
        how = f"Before LLVM's optimiser runs, the lowering's {maker} gives poison."
    elif not failure.identity.poison_maker:
        return None
    elif early:
        stage, blamed = Stage.LOWERING, failure
        how = f"Before LLVM's optimiser draws the poison from it, the lowering's IR fails: {early.message}."
    elif unoptimised.is_right:
        stage, blamed = Stage.LLVM, failure
        how = f"{unoptimised.evidence} So the optimiser has brought in the poison, {_UNLESS}."
    else:
        stage, blamed = Stage.NOT_KNOWN, failure
        how = f"{unoptimised.evidence} So the lowering or the optimiser may have brought in the poison."
    found = poisoning_operation(blamed, ttgir if stage is Stage.LOWERING else None)
    shown = listings(unoptimised.build, [early.fault_at], is_optimised=False) if early else ()
    shown += listings(build, [failure.fault_at])
    return Blame(stage, "", how, culprit=found.culprit, wrong_value=found.value, listings=shown)


def blame_false_alignment(
    failure: Failure, build: Build, unoptimised: AlteredRun, ttgir: IrLevel | None
) -> Blame:
    """The values are right at every level, so all that counts is where the claim first stands."""
    if unoptimised.seen and unoptimised.seen.identity == failure.identity:
        stage, how = Stage.LOWERING, "The lowering's own IR makes the claim, before LLVM's optimiser runs."
    elif unoptimised.verdict.ran_clean:
        stage, how = Stage.LLVM, "The IR makes no such claim before LLVM's optimiser runs."
    else:
        stage, how = Stage.NOT_KNOWN, unoptimised.evidence
    found = faulting_operation(failure, ttgir)
    assert found
    return Blame(stage, "", how, culprit=found.culprit, listings=listings(build, [failure.fault_at]))


def in_llvm_ir_alone(
    blame: Blame, failure: Failure, build: Build, unoptimised: AlteredRun, ttgir: IrLevel | None
) -> Blame:
    """Adds what the LLVM IR says of a failure whose TTGIR cannot be evaluated."""
    if poison := blame_poison(failure, build, unoptimised, ttgir):
        # A pass may as well have made what the lowering has only passed on.
        stage = Stage.LLVM if poison.stage is Stage.LLVM else Stage.NOT_KNOWN
        return replace(poison, stage=stage, how=f"{blame.how} {poison.how}")
    blame = replace(
        blame, how=f"{blame.how} {unoptimised.evidence}", listings=listings(build, [failure.fault_at])
    )
    if unoptimised.is_right:
        return replace(blame, stage=Stage.LLVM, how=f"{blame.how} The optimiser is at fault, {_UNLESS}.")
    return blame


def race_in_llvm_ir(blame: Blame, failure: Failure, build: Build, unoptimised: AlteredRun) -> Blame:
    """The optimiser may move an access across a barrier, or run a load that the lowering had guarded."""
    assert failure.race
    blame = replace(blame, listings=listings(build, [failure.race.first, failure.race.second]))
    if unoptimised.seen and unoptimised.seen.race:
        return replace(blame, how=f"{blame.how} The LLVM IR has a race before LLVM's optimiser runs, too.")
    if unoptimised.is_right:
        how = f"The LLVM IR has no race before LLVM's optimiser runs. The optimiser is at fault, {_UNLESS}."
        return replace(blame, stage=Stage.LLVM, how=how)
    return replace(blame, how=f"{blame.how} {unoptimised.evidence}")
