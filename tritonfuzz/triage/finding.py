"""A failure after triage, with all that its report says."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..case import Array, Case
from ..executors import Blame, Failure, InputSet, Verdict, executor_class
from ..executors.failure import Sighting
from ..mutations import Variant
from ..reference import Evaluation
from .attachment import Attachment
from .dedup_key import DedupKey
from .documented import limits_met
from .nearby import Nearby
from .ordinary import Survival
from .passing_variant import PassingVariant
from .priority import Facts
from .records import FailureRecord
from .title import title


@dataclass(frozen=True, eq=False)
class Finding:
    key: DedupKey
    failure: Failure
    """The reduced case, and how it fails."""
    inputs: InputSet
    """That case, with what the reference says of it."""
    variant: Variant
    """Where it came from, with only the mutations that it needs."""
    rate: tuple[int, int] = (1, 1)
    """In how many runs it failed, out of how many."""
    minimal: bool = True
    """False if time ran out before the reducer had finished."""
    compiles: int = 0
    """How many compiles the reduction took."""
    blame: Blame | None = None
    passing: Case | None = None
    """The unreduced variant without its last mutation, if that passes."""
    passing_variant: PassingVariant | None = None
    nearby: tuple[Nearby, ...] = ()
    survival: Survival = field(default_factory=Survival)
    sightings: tuple[Sighting, ...] = ()
    """For a miscompile, what the other executors of compiled code make of it."""
    racecheck: bool = False
    """For a race, whether NVIDIA's `compute-sanitizer` reports one in the script."""
    interpreter: Verdict | None = None
    jax: dict[str, Array] = field(default_factory=dict)
    """The reduced case's outputs by JAX."""
    seed: str | None = None
    """The seed whose own Python and JAX references agree with the reference on the unmutated case."""
    attachments: tuple[Attachment, ...] = ()
    known: str = ""
    """Where the bug is recorded already, if it is."""
    is_back: bool = False
    """Whether this stack should not have that bug any more."""

    @property
    def evaluation(self) -> Evaluation:
        return self.inputs.evaluation

    @property
    def failing(self) -> Case:
        """The reduced case; or for slow code, the slow one of the pair."""
        return self.failure.gap.slow.case if self.failure.gap else self.failure.case

    @property
    def is_steady(self) -> bool:
        failed, runs = self.rate
        return failed == runs

    @property
    def seen_in(self) -> tuple[str, ...]:
        """The names of the executors that have shown the failure, the one that found it first."""
        return (str(self.failure.executor), *(each.executor for each in self.sightings if each.fails))

    @property
    def is_confirmed_on_hardware(self) -> bool:
        return self.racecheck or any(executor_class(name).needs_device for name in self.seen_in)

    @property
    def is_harmless(self) -> bool:
        return self.key.is_harmless(self.seen_in)

    @property
    def title(self) -> str:
        return title(self.key, self.failure, self.minimal)

    @property
    def facts(self) -> Facts:
        """What is left in an unfinished kernel may have nothing to do with the bug, so it is not judged."""
        if not self.minimal:
            return Facts(unfinished=True, minor=self.is_harmless, back=self.is_back)
        return Facts(
            minor=self.is_harmless,
            back=self.is_back,
            limits=limits_met(self.failure.case, self.failure.target),
            ordinary_shapes=self.survival.shapes,
            ordinary_types=self.survival.types,
            ordinary_options=self.survival.options,
        )

    @property
    def record(self) -> FailureRecord:
        """The reduced failure in its stored form."""
        case = self.failure.case
        return FailureRecord(
            self.key,
            Variant(case, (), case),
            self.failure.target,
            step=self.failure.step,
            seen_in=self.seen_in,
        )
