"""The alarms benchmark holds a launch that did not end to triage's standard."""

from unittest.mock import Mock

import pytest

from benchmarks.alarms import is_only_late
from tests.stacks.cases import COPY, copying
from tritonfuzz.executors import Failure, Identity, Result, Symptom, Verdict
from tritonfuzz.executors.device import HANG


@pytest.mark.parametrize(
    ("place", "recurs", "is_late"), [(HANG, False, True), (HANG, True, False), ("", False, False)]
)
def test_only_a_hang_that_ends_when_run_again_is_no_alarm(place, recurs, is_late):
    failure = Failure(Identity("device", Symptom.FAULT, place), copying(COPY.format("x")), None, "no end")
    oracle = Mock()
    again = Verdict.failed(failure) if recurs else Verdict(Result.PASSED)
    oracle.executor("device").execute_alone.return_value = again
    assert is_only_late(failure, oracle) is is_late
