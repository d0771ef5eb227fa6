"""Worker contexts over workers that a test already has."""

import time
from contextlib import closing, contextmanager

from tritonfuzz.engine import EngineOptions, TaskResult, TriagePolicy, WorkerContext, triage
from tritonfuzz.reduce.problem import Budget
from tritonfuzz.stacks import Outcome, Status


@contextmanager
def context_of(workers, profile):
    context = WorkerContext(EngineOptions(workers.stack), workers, profile)
    with closing(context.oracle):
        yield context


def triaged(context, record, seconds, *findings):
    """Triages a failure beside these earlier findings. There must be no tool error."""
    policy, result = TriagePolicy({finding.id: finding for finding in findings}), TaskResult()
    outcome = triage(record, context, Budget(time.time() + seconds), policy, result)
    assert not result.errors, result.files
    return outcome


def slow_down(workers, monkeypatch, needed):
    """Makes each compile seem to need so many seconds, and returns the limits that compiles are given."""
    real, limits = workers.compile, []

    def compile(case, target, *, seconds=None, **options):
        limits.append(seconds or workers.limits.compile_seconds)
        if limits[-1] < needed:
            return Outcome(Status.TIMEOUT, stage="llir")
        return real(case, target, seconds=seconds, **options)

    monkeypatch.setattr(workers, "compile", compile)
    return limits
