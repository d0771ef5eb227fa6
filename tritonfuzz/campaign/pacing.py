"""When to reduce a failure instead of drawing a variant."""

import math
import time
from collections.abc import Collection

from . import grouping
from .plan import Plan
from .store import Store
from .tasks import Triage

_TRIAGE_SHARE = 0.5
"""Of all runners' time, at most, while there are variants left to run."""
_RECHECK_SHARE = 0.1
"""Below this share, even failures that a finding may explain are reduced."""
_LAST_SECONDS = 10


class Pacing:
    def __init__(self, plan: Plan, store: Store, lanes: Collection[str]) -> None:
        self._plan, self._store, self._lanes = plan, store, lanes
        self._clocked = time.time()
        self.end = self._clocked + (math.inf if plan.seconds is None else plan.seconds)
        self._all_seconds = self._triage_seconds = 0.0
        self._resting_until = 0.0

    def next(self, busy: Collection[str], jobs: int, fuzzing: bool) -> Triage | None:
        """`busy` holds the keys of the failures that are being reduced."""
        plan, store, now = self._plan, self._store, time.time()
        self._all_seconds += jobs * (now - self._clocked)
        self._triage_seconds += len(busy) * (now - self._clocked)
        self._clocked = now
        share = self._triage_seconds / (self._all_seconds + jobs + 1)
        most = max(1, jobs * _TRIAGE_SHARE) if fuzzing else jobs
        if (
            not plan.triage
            or len(busy) >= most
            or (fuzzing and (share > _TRIAGE_SHARE or now < self._resting_until))
        ):
            return None
        rechecks = plan.reduce_all or (
            fuzzing and share < _RECHECK_SHARE and len(busy) < jobs * _RECHECK_SHARE
        )
        last = self.end + plan.overtime
        # Past the end, only a failure unlike any finding is still reported, as it stands.
        waiting = grouping.next_waiting(
            store, busy, rechecks, self._lanes, unlike_only=now > last - _LAST_SECONDS
        )
        if waiting is None:
            self._resting_until = now + 0.2
            return None
        seconds = min(plan.reduce_seconds, last - now)
        return Triage(waiting.key, store.suspect(waiting.key), seconds, dict(store.findings))
