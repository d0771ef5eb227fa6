"""An evaluation's arrays are freed at once, since a runner seldom collects cycles."""

import gc
from contextlib import suppress

import pytest

from tests.reference.kernels import array, kernel, updated
from tritonfuzz.reference import Capabilities, Unevaluable, evaluate
from tritonfuzz.reference.evaluator import Evaluator


def living_evaluators():
    return sum(issubclass(type(each), Evaluator) for each in gc.get_objects())


@pytest.mark.parametrize("record", [False, True])
@pytest.mark.parametrize("offset", ["0", "5", "1 // tl.load(out)"], ids=["valid", "overrun", "undefined"])
def test_no_evaluator_waits_for_the_collector(offset, record):
    case = kernel(f"tl.store(out + {offset}, 1)", out=updated(array([0], "int32")))
    gc.disable()
    try:
        before = living_evaluators()
        with suppress(Unevaluable):
            evaluate(case, Capabilities(), record=record)
        assert living_evaluators() == before
    finally:
        gc.enable()
