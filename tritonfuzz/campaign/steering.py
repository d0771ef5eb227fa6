"""What recent variants say about a finding's trigger: is it rare, and does it usually fail?"""

from collections import deque
from collections.abc import Iterable

from ..triage import Signature

_REMEMBERED = 1000
_EVIDENCE = 5
_RARE = 0.12
_USUALLY = 0.25

SKIPPED_SHARE = 0.85
"""Of the variants that hold an understood trigger. The rest still run, since they may hold another bug."""


class Steering:
    def __init__(self) -> None:
        self._recent: deque[tuple[frozenset[str], bool]] = deque(maxlen=_REMEMBERED)
        self._notes = 0
        self._avoided: tuple[frozenset[str], ...] = ()

    def note(self, features: frozenset[str], failed: bool) -> None:
        self._recent.append((features, failed))
        self._notes += 1

    def _outcomes(self, trigger: Iterable[str]) -> list[bool]:
        trigger = frozenset(trigger)
        return [failed for features, failed in self._recent if trigger <= features]

    def is_telling(self, signature: Signature) -> bool:
        """Whether finding the signature's features in a failure says anything. A cast or a loop does not."""
        if signature.identity.cause or signature.identity.standing or signature.identity.place:
            return True
        outcomes = self._outcomes(signature.essential)
        return len(outcomes) <= _RARE * len(self._recent) or sum(outcomes) >= _USUALLY * len(outcomes)

    def failure_rate(self, signature: Signature) -> float:
        """Of the recent variants that hold its trigger."""
        outcomes = self._outcomes(signature.essential)
        return (sum(outcomes) + 1) / (len(outcomes) + 2)

    def avoided(self, signatures: Iterable[Signature]) -> tuple[frozenset[str], ...]:
        """The triggers that fail so often that more of them would only hide other bugs."""
        if self._notes >= 20:
            self._notes = 0
            triggers = {frozenset(signature.essential) for signature in signatures} - {frozenset()}
            tallies = {trigger: self._outcomes(trigger) for trigger in triggers}
            self._avoided = tuple(
                trigger
                for trigger, outcomes in tallies.items()
                if sum(outcomes) >= max(_EVIDENCE, _USUALLY * len(outcomes))
            )
        return self._avoided
