"""When a campaign reduces a failure instead of drawing a variant, and when it stops doing either."""

import math
import time
from collections import Counter

from ...engine import FailureQueue, TriagePolicy
from ...engine.triage_task import TriageTask
from ...executors import Kind
from ...triage import DedupKey, FindingRecord
from .plan import Plan

_TRIAGE_SHARE = 1 / 3
"""The most of all runners' time that triage takes, while there are variants left to run."""
_LEAST_RECHECK_SHARE, _MOST_RECHECK_SHARE = 0.02, 0.06
"""The share of all runners' time that goes to failures that a finding may explain. It is the most while one
in `_RECHECKS_FOR_A_BUG` proves to be a bug of its own, and falls as they keep proving to be hits."""
_RECHECKS_FOR_A_BUG = 5
_MISCOMPILES_FIRST = 4
"""A miscompile has no message, and so its finding hides other bugs more easily than a crash's does."""
_REST_SECONDS = 0.2

_SHUTDOWN_SECONDS = 4
"""This is kept back from a campaign's time for starting Python, and for ending the workers."""
_LEAST_OVERTIME = 5
"""The variants in hand get this long to end, however long start-up took."""
_CONFIRM_SECONDS = 7
"""A triage near the deadline leaves so long for its script and JAX."""
_UNLIKE_ONLY_SECONDS = 16
"""This close to the deadline, only a failure unlike every finding is taken up."""


class Pacing:
    def __init__(self, plan: Plan, queue: FailureQueue, began: float) -> None:
        """`began` is when the command started. Its start-up comes out of the overtime."""
        self._plan, self._queue = plan, queue
        self._clocked = time.time()
        seconds = math.inf if plan.seconds is None else plan.seconds
        self.drawing_ends = self._clocked + seconds
        self.deadline = max(
            began + seconds + plan.overtime - _SHUTDOWN_SECONDS, self.drawing_ends + _LEAST_OVERTIME
        )
        self._all_seconds = self._triage_seconds = self._recheck_seconds = 0.0
        self._rechecks: Counter[str] = Counter()
        self._resting_until = 0.0

    def next_triage(self, jobs: int, drawing: bool) -> TriageTask | None:
        """`drawing` says whether there are variants left, which triage must then leave room for."""
        plan, queue, now = self._plan, self._queue, time.time()
        self.clock(jobs)
        left = self.deadline - now
        if not plan.triage or left < _CONFIRM_SECONDS or not self._has_room(now, jobs, drawing):
            return None
        rechecks = plan.reduce_all or (
            drawing and self._seconds_for_rechecks() > 0 and len(queue.busy) < 2 * jobs * _MOST_RECHECK_SHARE
        )
        entry = queue.next_entry(rechecks, left < _UNLIKE_ONLY_SECONDS, self._trust)
        if entry is None or (entry.counted_for and not self._affords_recheck(entry.key)):
            self._resting_until = now + _REST_SECONDS
            return None
        if entry.counted_for:
            self._rechecks[entry.counted_for] += 1
        policy = TriagePolicy(
            reduce_all=plan.reduce_all, may_postpone=True, confirms_known=False, only_locates=True
        )
        return queue.task_for(entry, policy, plan.reduce_seconds, left - _CONFIRM_SECONDS)

    def clock(self, jobs: int) -> None:
        """Accounts for the time since the last call. It must be called often, also while no task ends."""
        now = time.time()
        busy = [self._queue.store.queue[id] for id in self._queue.busy]
        elapsed, self._clocked = now - self._clocked, now
        self._all_seconds += jobs * elapsed
        self._triage_seconds += len(busy) * elapsed
        self._recheck_seconds += sum(bool(entry.counted_for) for entry in busy) * elapsed

    def _has_room(self, now: float, jobs: int, drawing: bool) -> bool:
        busy = len(self._queue.busy)
        if not drawing:
            return busy < jobs
        share = self._triage_seconds / (self._all_seconds + jobs + 1)
        return busy < max(1, jobs * _TRIAGE_SHARE) and share <= _TRIAGE_SHARE and now >= self._resting_until

    def _affords_recheck(self, key: DedupKey) -> bool:
        """Reducing a hang takes all the time that it is given, so that time has to be earned first."""
        if self._plan.reduce_all or key.identity.kind is not Kind.COMPILE_HANG:
            return True
        return self._seconds_for_rechecks() >= self._plan.reduce_seconds

    def _seconds_for_rechecks(self) -> float:
        """Returns the time that they have earned and not yet used."""
        success = (self._queue.bugs_among_hits + 1) / (self._rechecks.total() / _RECHECKS_FOR_A_BUG + 1)
        share = max(_MOST_RECHECK_SHARE * min(success, 1), _LEAST_RECHECK_SHARE)
        return share * self._all_seconds - self._recheck_seconds

    def _trust(self, finding: FindingRecord) -> float:
        """Returns how far a failure that is counted as a hit is trusted to have this finding's cause.

        It grows with each hit that has been looked into.
        """
        if not self._affords_recheck(finding.key):
            return math.inf
        trust = 1.0 + self._rechecks[finding.id]
        return trust / _MISCOMPILES_FIRST if finding.key.identity.is_miscompile else trust
