"""Known-bug suppression: learning which traits of a variant lead to a failure that has been seen.

A *trigger* is up to three of the `Forecaster`'s traits, such as a rule, a type and a word of the source.
It is learnt from the recent variants alone, so it is as narrow as they allow, and fades with its hits.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ...choices import Choices

_REMEMBERED = 4000
_REVISION = 200
_LEAST_HITS, _LEAST_PRECISION = 3, 0.25
_MOST_TRAITS, _MOST_TRIGGERS = 3, 4
_FREE_HITS, _LEAST_KEPT = 2, 0.1
"""The share of a trigger's variants that still run falls with the square of its hits. It never reaches zero,
since they may hold another bug."""
_PRIOR_PASSES = 2


@dataclass(frozen=True)
class Trigger:
    traits: frozenset[str]
    kept: float


class Suppression:
    """A set of variants is an integer, with a bit for each of the recent ones."""

    def __init__(self) -> None:
        self._noted = 0
        self._traits: list[frozenset[str]] = [frozenset()] * _REMEMBERED
        self._having: defaultdict[str, int] = defaultdict(int)
        self._failing: defaultdict[str, int] = defaultdict(int)
        self._triggers: dict[str, list[Trigger]] = {}

    def note(self, traits: frozenset[str]) -> int:
        """Takes a variant that has run, and returns the number by which `note_failure` knows it."""
        number, slot = self._noted, self._noted % _REMEMBERED
        bit = 1 << slot
        for trait in self._traits[slot] ^ traits:
            self._having[trait] ^= bit
        for cause in self._failing:
            self._failing[cause] &= ~bit
        self._traits[slot], self._noted = traits, number + 1
        if not self._noted % _REVISION:
            self._triggers = {cause: list(self._learnt(cause)) for cause in self._failing}
        return number

    def note_failure(self, number: int, cause: str) -> None:
        """Takes the place where a variant has gone wrong, which triage may tell only much later."""
        if number >= self._noted - _REMEMBERED:
            self._failing[cause] |= 1 << number % _REMEMBERED
            self._triggers[cause] = list(self._learnt(cause))

    def avoided(self, choices: Choices) -> tuple[frozenset[str], ...]:
        """Returns the triggers that the next variant is not to have."""
        luck = choices.below(1000) / 1000
        return tuple(t.traits for triggers in self._triggers.values() for t in triggers if t.kept <= luck)

    def _learnt(self, cause: str) -> Iterator[Trigger]:
        """One bug may be reached in several ways, so each trigger is learnt from what the others leave."""
        failing, among = self._failing[cause], (1 << _REMEMBERED) - 1
        for _ in range(_MOST_TRIGGERS):
            if (failing & among).bit_count() < _LEAST_HITS:
                return
            traits, held = self._narrowed(failing, among)
            hits = (failing & held).bit_count()
            if hits >= _LEAST_HITS and hits >= _LEAST_PRECISION * (held.bit_count() + _PRIOR_PASSES):
                yield Trigger(traits, max((_FREE_HITS / hits) ** 2, _LEAST_KEPT))
            among &= ~held

    def _narrowed(self, failing: int, held: int) -> tuple[frozenset[str], int]:
        """Adds the most telling trait while that helps. It returns the traits, and the variants with them."""

        def worth(variants: int) -> float:
            return (variants & failing).bit_count() ** 2 / (variants.bit_count() + _PRIOR_PASSES)

        slots = (slot for slot, bit in enumerate(reversed(f"{failing & held:b}")) if bit == "1")
        candidates = sorted(frozenset().union(*(self._traits[slot] for slot in slots)))
        traits: list[str] = []
        while candidates and len(traits) < _MOST_TRAITS:
            best = max(candidates, key=lambda trait: worth(held & self._having[trait]))
            if traits and worth(held & self._having[best]) <= worth(held):
                break
            traits.append(best)
            held &= self._having[best]
        return frozenset(traits), held if traits else 0
