"""A campaign reduces a hang only if its script would fail."""

import math
import time

import pytest

from tests.engine.contexts import context_of, slow_down
from tests.stacks.cases import COPY, copying
from tritonfuzz.engine import TaskResult, TriagePolicy, triage
from tritonfuzz.executors import Build
from tritonfuzz.reduce.problem import Budget
from tritonfuzz.stacks import Target
from tritonfuzz.triage import FailureRecord


@pytest.mark.parametrize(
    ("needed", "left", "waits", "is_reduced"),
    [(30, math.inf, True, False), (1000, math.inf, True, True), (30, 70, False, True)],
    ids=["only slow", "endless", "no time to wait"],
)
def test_a_compile_that_is_only_slow_is_not_reduced(
    needed, left, waits, is_reduced, workers, profile, monkeypatch
):
    limits = slow_down(workers, monkeypatch, needed)
    with context_of(workers, profile) as context:
        build = Build(context.oracle.toolchain, copying(COPY.format("x * 3 + n")), Target.parse("cuda:90"))
        budget = Budget(time.time() + 60, final_deadline=time.time() + left)
        record = FailureRecord.of(build.verdict.failure)
        triaged = triage(record, context, budget, TriagePolicy(may_postpone=True), TaskResult())
    assert (workers.limits.hang_seconds in limits) == waits
    assert bool(triaged.unconfirmed) == is_reduced and not triaged.finding
