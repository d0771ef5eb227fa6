"""Where the failures that wait for a reduction first go wrong.

Locating one takes a second or two, and reducing it up to a minute. So a campaign reduces one at each place
before it reduces a second there.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from ..executors import Stage
from ..triage import DedupKey

OnLocated: TypeAlias = Callable[[DedupKey], None]
"""Learns as much of a failure's cause as shows with no reduction."""

_VAGUE_STAGES = (Stage.NOT_KNOWN, Stage.PTXAS, Stage.AMDGPU)
"""There, the operation whose value goes wrong first says little of the bug."""


@dataclass(frozen=True, order=True)
class Familiarity:
    """How much a waiting failure resembles those that have been reduced. The least is taken first."""

    same_operation: int = 0
    same_place: int = 0
    size: int = 0
    """Among equals, the shortest kernel is the quickest to reduce."""


class Leads:
    def __init__(self) -> None:
        self._located: dict[str, tuple[DedupKey, int]] = {}
        """By the id of its entry, each failure's key and the length of its kernel."""
        self._operations, self._places = Counter[tuple[str, str]](), Counter[str]()
        self._awaiting: dict[str, OnLocated] = {}

    def __contains__(self, entry: str) -> bool:
        return entry in self._located

    def add(self, entry: str, key: DedupKey, size: int) -> None:
        self._located[entry] = key, size

    def await_location(self, entry: str, listener: OnLocated) -> None:
        self._awaiting[entry] = listener

    def announce(self, entry: str, located: DedupKey | None) -> None:
        """`located` is None for a failure that did not come back."""
        if (listener := self._awaiting.pop(entry, None)) and located:
            listener(located)

    def drop(self, entry: str) -> None:
        self._located.pop(entry, None)

    def explained_by(self, finding: DedupKey) -> dict[str, DedupKey]:
        return {id: key for id, (key, _) in self._located.items() if finding.may_explain(key)}

    def take_up(self, entry: str) -> None:
        if entry in self._located:
            key = self._located[entry][0]
            self._operations[_spot(key)] += 1
            self._places[key.blamed] += 1

    def must_wait(self, entry: str, busy: Iterable[str]) -> bool:
        """Whether a reduction that is under way may well explain it."""
        if entry not in self._located:
            return False
        ours, others = self._located[entry][0], (self._located[id][0] for id in busy if id in self._located)
        return any(
            theirs.first_wrong == ours.first_wrong if ours.culprit else theirs.crashes_alike(ours)
            for theirs in others
        )

    def familiarity(self, entry: str) -> Familiarity:
        if entry not in self._located:
            return Familiarity()
        key, size = self._located[entry]
        return Familiarity(self._operations[_spot(key)], self._places[key.blamed], size)


def _spot(key: DedupKey) -> tuple[str, str]:
    if key.decisive:
        return key.identity.place, key.identity.cause
    return (key.blamed, "") if key.stage in _VAGUE_STAGES else key.first_wrong
