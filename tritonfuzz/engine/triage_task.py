"""The triage of one entry of the queue, as a task for a runner."""

import json
import logging
import math
import time
from dataclasses import dataclass

from ..mutations import Variant
from ..reduce.problem import Budget
from ..triage import FailureRecord
from .confirmation import set_aside
from .context import WorkerContext
from .tasks import Task, TaskResult
from .triaging import Triaged, TriagePolicy, triage

_log = logging.getLogger(__name__)

_EVIDENCE_SECONDS = 4
"""A reduction near the deadline leaves so long for blame and evidence."""


@dataclass(frozen=True, eq=False)
class TriageTask(Task[Triaged]):
    account = "triage"
    retries_errors = True

    entry: str
    """The id under which the failure waits in the queue."""
    record: FailureRecord
    policy: TriagePolicy
    reduce_seconds: float
    most_seconds: float = math.inf
    """The time for the reduction, blame and evidence together."""

    def __str__(self) -> str:
        identity = self.record.key.identity
        about = ", ".join(filter(None, [identity.known_bug, identity.place, identity.cause]))
        return f"the triage of a {identity.symptom} in the {identity.executor} executor" + (
            f" ({about})" if about else ""
        )

    @property
    def variant(self) -> Variant:
        return self.record.variant

    def run(self, context: WorkerContext, result: TaskResult[Triaged]) -> None:
        began, record = time.time(), self.record
        seconds = min(self.reduce_seconds, self.most_seconds - _EVIDENCE_SECONDS)
        budget = Budget(began + seconds, final_deadline=began + self.most_seconds)
        triaged = result.product = triage(record, context, budget, self.policy, result)
        # Unreduced failures with no message all have one id, so the kernel keeps their folders apart.
        name = "-".join(filter(None, [record.key.id, record.key.kernel[:8]]))
        if triaged.finding:
            outcome = f"it {'may be' if triaged.is_provisional else 'is'} {triaged.finding.record.id}"
        elif triaged.is_deferred and triaged.located:
            place = ", ".join(filter(None, triaged.located.first_wrong))
            outcome = f"it first goes wrong in {place}" if place else "it is no known bug"
        elif triaged.postponed:
            outcome = "it needs more time"
        elif triaged.unconfirmed and triaged.script_result:
            outcome = f"its script does not fail: {triaged.script_result.last_line}"
            set_aside(name, triaged.unconfirmed.files, triaged.script_result.output, result)
        elif context.oracle.executor(record.failure.executor).advisory:
            outcome = "it is refuted"
        else:
            outcome = "it did not come back"
            set_aside(name, {"repro.json": json.dumps(record.dump()).encode()}, "", result)
        _log.info("After %.1f s of %s, %s.", time.time() - began, self, outcome)
