"""How far a diff takes each variant.

A pull request changes the code of few kernels, so finding those is most of the work. While the stacks mostly
agree, a variant is dropped once both have given it the same optimised TTGIR. A sample is still lowered,
and the first that then differs ends the screening.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from ...choices import Choices
from ...engine import WorkerContext
from ...executors import InputSet
from ...lines import Line
from ...mutations import Variant
from ...oracle import DrawnInputs, Policy
from ...oracle.comparison import DIFFERING, DIFFERING_BELOW, IDENTICAL, Compared, run_on_both
from ...oracle.preview import Preview, can_preview, shares_ptxas
from .coverage import code_features
from .reached_lines import RunnerLines

_SELDOM_DIFFERING = 0.3
"""Up to this share of differing compiles, the stacks mostly agree."""
_LEAST_LOWERED, _MOST_LOWERED, _MOST_LOWERED_IF_DIFFERING = 0.08, 0.5, 0.2
_RISE = 1 / 5000
"""Each variant adds this to the lowered share: the longer the TTGIR agrees, the likelier a change below."""
_RECENT = 50
"""A variant is lowered if it is among the most novel of so many."""
_FOCUS_TRIAL = 20
"""After so many variants, a file in focus that no preview has reached is taken to belong to the lowering."""
_LAUNCHED_ANYWAY = 0.1
"""On a device, this share of the identical kernels still runs, since the launcher may have changed."""
_SETS_IF_RARE = 4
"""A kernel that differs took a hundred others to find, so one input set must not be its only chance."""


@dataclass(frozen=True)
class Agreement:
    """What a diff has seen of its two stacks so far, in all its runners and runs."""

    variants: int = 0
    identical: int = 0
    differing: int = 0
    differing_below: int = 0

    @classmethod
    def of(cls, counts: Mapping[str, float]) -> Self:
        return cls(
            *(int(counts.get(name, 0)) for name in ("variants", IDENTICAL, DIFFERING, DIFFERING_BELOW))
        )

    @property
    def is_usual(self) -> bool:
        return self.differing <= _SELDOM_DIFFERING * (self.identical + self.differing)

    @property
    def lowered_share(self) -> float:
        if self.differing_below or not self.is_usual:
            return 1
        most = _MOST_LOWERED_IF_DIFFERING if self.differing else _MOST_LOWERED
        return min(max(_LEAST_LOWERED, _RISE * self.variants), most)


class Screen:
    """A runner's own."""

    def __init__(self, context: WorkerContext) -> None:
        assert context.profile.base
        self._head, self._lines = context.oracle, context.state(RunnerLines)
        self._can_preview = can_preview(context.oracle)
        launched_share = _LAUNCHED_ANYWAY if shares_ptxas(context.oracle) else 1
        self._launched_share = launched_share if context.profile.device else 0
        self._lowered: set[str] = set()
        """The features of the TTGIR that has been chosen for lowering."""
        self._novelties: deque[tuple[float, int]] = deque(maxlen=_RECENT)
        self._screened_files: set[str] = set()
        self._previews = 0

    def compare(
        self, variant: Variant, policy: Policy, inputs: DrawnInputs, seen: Agreement, skips_identical: bool
    ) -> Compared:
        assert policy.thrift
        dice = policy.thrift.choices
        skips = skips_identical and not (self._launched_share and dice.chance(self._launched_share))
        if skips and self._can_preview and seen.lowered_share < 1 and not self._is_focus_below():
            preview = Preview(variant.case, self._head)
            if not self._is_sampled(preview, seen.lowered_share, dice) and (agreed := preview.agreement()):
                return agreed
        if skips and seen.is_usual and not self._head.profile.device:
            inputs = _SeveralSets(inputs.own, dice, _SETS_IF_RARE, fewer_if_slow=False)
        return run_on_both(variant, self._head, policy, inputs, skips)

    def note_screened(self, lines: Iterable[Line]) -> None:
        """Takes the lines that a variant reached with no lowering."""
        self._previews += 1
        self._screened_files.update(line.file for line in lines)

    def _is_focus_below(self) -> bool:
        return self._previews >= _FOCUS_TRIAL and not self._lines.focus_files <= self._screened_files

    def _is_sampled(self, preview: Preview, share: float, dice: Choices) -> bool:
        """A change to the lowering concerns some operation, type or layout, so new ones go first."""
        compiled = [(each.target, each.code) for each in preview.builds if each.code]
        new = {
            f"{target} {name}" for target, code in compiled for name in code_features(code)
        } - self._lowered
        size = sum(len(code.generic) for _, code in compiled)
        novelty = len(new) / (1 + size) ** 0.5, dice.integer(0, 2**30)
        greater = sum(other > novelty for other in self._novelties)
        self._novelties.append(novelty)
        is_sampled = bool(compiled) and greater + 1 <= share * (len(self._novelties) + 1)
        if is_sampled:
            self._lowered |= new
        return is_sampled


class _SeveralSets(DrawnInputs):
    """Gives even a slow executor all its input sets. They are drawn only if one asks."""

    def sample(self) -> list[InputSet]:
        return self.batch()
