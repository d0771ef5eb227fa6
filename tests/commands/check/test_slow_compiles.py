"""A compile that is only slow is noted, and never triaged as a hang."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tests.commands.check.launches import examined, holding, launch
from tests.engine.contexts import slow_down

FILL = """
@triton.jit
def fill(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), 1)
"""


def filling(block, count):
    case = launch(FILL, out=holding(np.zeros(count), "int8"), BLOCK=block)
    return case.with_launch(replace(case.launch, options={"num_warps": 1}))


@pytest.fixture
def compiles_taking(context, monkeypatch):
    return partial(slow_down, context.oracle.workers, monkeypatch)


def test_compile_that_ends_within_a_reproducers_limit_is_no_failure(context, compiles_taking):
    compiles_taking(30)
    work = examined(context, filling(32, 32))
    assert not work.failures and "--compile-limit" in work.notes[0]


def test_compile_that_goes_on_is_a_hang(context, compiles_taking):
    compiles_taking(1000)
    assert {each.failure.symptom for each in examined(context, filling(32, 32)).failures} == {"compile hang"}


def test_huge_tile_explains_a_slow_compile_at_once(context, compiles_taking):
    limits = compiles_taking(1000)
    work = examined(context, filling(2**18, 2**18))
    assert not work.failures and "8,192 elements" in work.notes[0] and set(limits) == {20}


def test_huge_tile_in_a_kernel_with_a_bug_is_not_compiled(context, compiles_taking):
    limits = compiles_taking(1000)
    assert examined(context, filling(2**18, 32)).bugs and not limits
