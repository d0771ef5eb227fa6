"""The numbers at the edges are what they claim to be, and kernels on them have one meaning."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tritonfuzz.case import dtypes
from tritonfuzz.case.inputs import Flavour, draw_inputs
from tritonfuzz.choices import SeededChoices
from tritonfuzz.generator import RULES, Weights, engine
from tritonfuzz.generator.extremes import edge_numbers, numbers_for_cast
from tritonfuzz.generator.kernel import KernelBuilder
from tritonfuzz.generator.swarm import draw_swarm
from tritonfuzz.reference import Capabilities, analyse, evaluate
from tritonfuzz.semantics import round_to

INTEGERS = (*dtypes.SIGNED, *dtypes.UNSIGNED)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_edge_numbers_are_values_of_the_type_and_hold_its_ends(dtype):
    numbers = edge_numbers(dtype)
    stored = np.array(numbers, np.float64 if dtype.is_float else dtype.numpy).astype(dtype.numpy)
    assert np.array_equal(stored.astype(np.float64), np.array(numbers, np.float64), equal_nan=True)
    assert {dtype.min, dtype.max} <= set(numbers)


def test_floats_that_become_integers_fit_them():
    for origin in dtypes.FLOATS[2:]:
        for target in INTEGERS:
            wholes = [math.trunc(x) for x in numbers_for_cast(origin, target)]
            assert target.min <= min(wholes) and min(target.max, origin.max) // 2 < max(wholes) <= target.max


def test_some_numbers_for_a_cast_show_a_second_rounding():
    numbers = np.array([x for x in numbers_for_cast(dtypes.float64, dtypes.float16) if abs(x) < 1000])
    twice = round_to(dtypes.float16, round_to(dtypes.float32, numbers))
    assert (twice != round_to(dtypes.float16, numbers)).any()


def kernels_of(family, count, monkeypatch):
    draw, rules = engine.draw_swarm, tuple(rule.name for rule in RULES if rule.family == family)
    monkeypatch.setattr(
        engine,
        "draw_swarm",
        lambda *a: replace(draw(*a), rules=rules, rare=None, alone=False, length=5, traits=frozenset()),
    )
    return [engine.generate(SeededChoices(family, seed), Capabilities()) for seed in range(count)]


def test_idioms_are_defined_on_every_input(monkeypatch):
    for case in kernels_of("idioms", 60, monkeypatch):
        evaluation = evaluate(draw_inputs(case, SeededChoices(0), Flavour.EDGES), Capabilities())
        assert evaluation.checked_elements >= 0.99 * evaluation.written_elements


def test_special_floats_reach_outputs_and_are_checked_there(monkeypatch):
    outputs = [
        out
        for case in kernels_of("edges", 60, monkeypatch)
        for out in evaluate(case, Capabilities()).outputs.values()
    ]
    elements = np.concatenate([out.values[out.checked].astype(np.float64) for out in outputs])
    assert len(elements) > 0.95 * sum(out.written.sum() for out in outputs)
    assert np.isnan(elements).any() and np.isinf(elements).any() and np.signbit(elements[elements == 0]).any()


@pytest.mark.parametrize("name", ["functions.library", "indexing.in_groups"])
def test_a_rule_knows_the_type_and_shape_of_its_result(name):
    capabilities, rule = Capabilities(), next(each for each in RULES if each.name == name)
    for seed in range(300):
        choices = SeededChoices(seed)
        k = KernelBuilder(choices, capabilities, draw_swarm(choices, capabilities, Weights()))
        if (result := rule.write(k)) is None:
            continue
        k.assign("result", result)
        case = k.case()
        found = analyse(case, capabilities).tile(case.program.kernel.body[-1].value)
        assert (found.dtype, found.shape) == (result.dtype, result.shape), case.program.text
