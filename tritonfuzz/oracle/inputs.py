"""Which input sets of a kernel each executor gets."""

import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from ..case import Case
from ..case.inputs import Flavour, draw_inputs, draw_scalars
from ..choices import Choices
from ..executors import InputSet
from ..neighbours import defined_evaluation, is_composed
from ..reference import Unevaluable, evaluate_sampled

FURTHER_FLAVOURS = (Flavour.RANDOM, Flavour.EDGES, Flavour.EXACT)
_LEAST_SETS, _SECONDS_FOR_A_SET = 2, 0.0035
"""A case that takes the reference longer than this gets fewer input sets, in proportion."""
_FIXED_SECONDS, _STEP_SECONDS, _ELEMENT_SECONDS = 1.3e-3, 6e-5, 8e-8
"""A fit of the time to draw, evaluate and compare one set. Unlike the clock, it is the same in every run."""


def needs_own_data(case: Case) -> bool:
    """Whether the case may need more of its data than the domains of its buffers say."""
    return case.is_captured or is_composed(case)


def redrawn(case: Case, choices: Choices, flavour: Flavour) -> Case:
    """Returns the case with other data and scalars, for which the same compiled kernel serves."""
    return draw_inputs(draw_scalars(case, choices), choices, flavour)


class Inputs:
    """A case's own data, and further sets that the caller has drawn."""

    def __init__(self, own: InputSet, further: Sequence[InputSet] = (), sample_further: bool = False) -> None:
        self.own, self._further, self._sample_further = own, further, sample_further

    def batch(self) -> list[InputSet]:
        """Returns the sets for an executor to which further ones cost little."""
        return [self.own, *self._further]

    def sample(self) -> list[InputSet]:
        """Returns the sets for any other: the case's own, and on request the best checked of the rest."""
        if not (self._sample_further and self._further):
            return [self.own]
        return [self.own, max(self._further, key=lambda each: each.evaluation.checked_elements)]


class DrawnInputs(Inputs):
    """A campaign's input sets. They are drawn only when an executor asks, since each costs an evaluation."""

    def __init__(self, own: InputSet, choices: Choices, count: int, fewer_if_slow: bool = True) -> None:
        super().__init__(own)
        self._choices, self._count, self._fewer_if_slow = choices, count, fewer_if_slow
        self._batch: list[InputSet] = []

    def batch(self) -> list[InputSet]:
        if not self._batch:
            flavours = itertools.islice(itertools.cycle(FURTHER_FLAVOURS), self._affordable_count() - 1)
            self._batch = [self.own, *self._drawn(flavours)]
        return self._batch

    def _affordable_count(self) -> int:
        if not self._fewer_if_slow:
            return self._count
        elements = sum(buffer.span for buffer in self.own.case.launch.buffers.values())
        seconds = _FIXED_SECONDS + _STEP_SECONDS * self.own.evaluation.steps + _ELEMENT_SECONDS * elements
        return min(self._count, max(_LEAST_SETS, round(self._count * _SECONDS_FOR_A_SET / seconds)))

    def sample(self) -> list[InputSet]:
        return [self._sampled]

    @cached_property
    def _sampled(self) -> InputSet:
        """Every executor gets the same one. It is one of the batch, if that has been evaluated anyway."""
        choices, candidates = self._choices, self._batch
        if not candidates and self._count > 1 and choices.chance(0.5):
            candidates = self._drawn([choices.pick(FURTHER_FLAVOURS)])
        return choices.pick(candidates) if candidates else self.own

    def _drawn(self, flavours: Iterable[Flavour]) -> list[InputSet]:
        case, capabilities = self.own.case, self.own.capabilities
        tolerated = (Unevaluable,) if needs_own_data(case) else ()
        judge = defined_evaluation if is_composed(case) else evaluate_sampled
        drawn = []
        for flavour in flavours:
            with suppress(*tolerated):
                other = redrawn(case, self._choices, flavour)
                drawn.append(InputSet(other, capabilities, judge(other, capabilities)))
        return drawn
