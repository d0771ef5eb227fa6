"""Holding the reference to JAX."""

from dataclasses import replace

import pytest

from tests.stacks.cases import COPY, copying
from tritonfuzz.choices import SeededChoices
from tritonfuzz.corpus import load_seeds
from tritonfuzz.errors import Disagreement
from tritonfuzz.oracle import CrossCheck
from tritonfuzz.oracle import cross_check as cross_check_module
from tritonfuzz.reference import evaluate


@pytest.fixture(scope="module")
def cross_check(capabilities):
    with CrossCheck(capabilities) as cross_check:
        yield cross_check


@pytest.fixture
def spoil_reference(monkeypatch):
    def off_by_one(case, capabilities):
        evaluation = evaluate(case, capabilities)
        outputs = {name: replace(e, values=e.values + 1) for name, e in evaluation.outputs.items()}
        return replace(evaluation, outputs=outputs)

    return lambda: monkeypatch.setattr(cross_check_module, "evaluate", off_by_one)


def test_jax_objects_to_a_wrong_reference(cross_check, spoil_reference):
    case = copying(COPY.format("x * n"), [1, 2])
    assert cross_check.jax(case)["out_ptr"].tolist() == [3, 6]
    spoil_reference()
    with pytest.raises(Disagreement, match=r"gives 4 for out_ptr\[0\], and JAX gives 3"):
        cross_check.jax(case)


def test_a_seed_objects_to_a_wrong_reference(cross_check, spoil_reference, capabilities):
    (seed,) = (seed for seed in load_seeds() if seed.name == "softmax")
    case = seed.draw(SeededChoices(0), capabilities)
    assert cross_check.seed(case) == "softmax"
    spoil_reference()
    with pytest.raises(Disagreement, match="softmax"):
        cross_check.seed(case)


def test_a_seed_does_not_speak_for_a_case_that_was_reduced_from_it(cross_check):
    assert cross_check.seed(replace(copying(COPY.format("x"), [1]), origin="corpus:softmax")) is None
