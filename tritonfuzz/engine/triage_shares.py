"""Dividing the time for triage between first looks, wrong results, faults and races, and all other failures.

A release with many bugs has more kinds of crash than a short campaign can reduce. Wrong results have no
message to tell their bugs apart, so taking each kind in turn would leave nearly all of them waiting. A first
look takes a second or two, and is all that most failures need.
"""

import time
from collections import Counter
from enum import Enum

from ..executors import Identity, Kind

_LEAST_SECONDS = 10
"""A triage that is under way counts as taking at least this long, so that idle runners spread out."""


class Tier(Enum):
    """The value is its share of the time, while all have failures that wait."""

    FIRST_LOOK = 0.4
    WRONG_RESULT = 0.35
    FAULT_OR_RACE = 0.11
    OTHER = 0.14

    @staticmethod
    def of(identity: Identity) -> "Tier":
        """Returns the tier of a failure's reduction."""
        if identity.kind is Kind.WRONG_RESULT:
            return Tier.WRONG_RESULT
        return Tier.FAULT_OR_RACE if identity.is_miscompile and not identity.is_minor else Tier.OTHER


class TriageShares:
    def __init__(self) -> None:
        self._seconds = dict.fromkeys(Tier, 0.0)
        self._under_way: dict[str, tuple[Tier, float]] = {}
        self.turns: Counter[Identity] = Counter()
        """How many failures of each identity this run has taken up."""

    def begin(self, entry: str, identity: Identity, tier: Tier) -> None:
        self._under_way[entry] = tier, time.monotonic()
        self.turns[identity] += 1

    def end(self, entry: str) -> None:
        tier, began = self._under_way.pop(entry)
        self._seconds[tier] += time.monotonic() - began

    def used(self) -> dict[Tier, float]:
        """Returns each tier's time over its share. The least has been given least."""
        seconds, now = dict(self._seconds), time.monotonic()
        for tier, began in self._under_way.values():
            seconds[tier] += max(now - began, _LEAST_SECONDS)
        return {tier: spent / tier.value for tier, spent in seconds.items()}
