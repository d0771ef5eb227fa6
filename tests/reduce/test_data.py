"""Inputs are reduced to contents that a script can list briefly."""

import math

import numpy as np
import pytest

from tests.stacks.cases import case_of
from tritonfuzz.case import Buffer, Role, dtypes
from tritonfuzz.executors import Effort
from tritonfuzz.oracle import Oracle
from tritonfuzz.reduce.passes.data import simplify_data
from tritonfuzz.reduce.problem import Budget, Problem
from tritonfuzz.stacks import Target

SIZE = 512


@pytest.mark.parametrize("place", [100, 326, SIZE - 1])
def test_only_the_element_that_a_failure_needs_keeps_its_value(place, workers, profile):
    if profile.versions["Triton"] != "3.6.0":
        pytest.skip("Triton 3.6.0 makes an infinite float8 finite in this cast")
    float8 = dtypes.named("float8e5")
    values = np.random.default_rng(0).choice([-2.5, 0.5, 3, 96], SIZE)
    values[place] = np.inf
    case = case_of(
        f"i = tl.arange(0, {SIZE})\ntl.store(out_ptr + i, tl.load(x_ptr + i).to(tl.bfloat16))",
        Buffer("x_ptr", float8, (SIZE,), data=values.astype(float8.numpy)),
        Buffer("out_ptr", dtypes.bfloat16, (SIZE,), Role.OUTPUT),
    )
    oracle = Oracle(workers, profile)
    emulator = oracle.executor("emulator")
    build = emulator.build(case, Target.parse("cuda:90"))
    problem = Problem(
        oracle, emulator.execute_alone(build, oracle.inputs(case), Effort()).failure, Budget(math.inf)
    )

    simplify_data(problem)

    data = problem.case.launch["x_ptr"].data.astype(np.float64)
    assert np.flatnonzero(data != 1).tolist() == [place] and np.isinf(data[place])
