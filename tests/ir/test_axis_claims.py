import numpy as np
import pytest

from tests.ir.modules import module_of
from tritonfuzz.ir.axis_claims import AxisClaim, ClaimCheck, refutation
from tritonfuzz.ir.types import parse_type


@pytest.mark.parametrize(
    ("values", "element", "claim", "refuted"),
    [
        ([4, 5, 10, 11], "i32", (2, 2, 1), ""),
        ([4, 5, 10, 11], "i32", (4, 2, 1), "contiguity"),
        ([4, 5, 10, 11], "i32", (2, 4, 1), "divisibility"),
        ([-8, -8, 0, 0], "i32", (1, 8, 2), ""),
        ([-8, -8, 0, 0], "i32", (1, 8, 4), "constancy"),
        ([16, 20, 24, 28], "!tt.ptr<f32>", (4, 16, 1), ""),
        ([16, 20, 24, 28], "!tt.ptr<f16>", (4, 16, 1), "contiguity"),
    ],
)
def test_a_claim_is_about_aligned_runs(values, element, claim, refuted):
    type = parse_type(f"tensor<4x{element}>")
    said = refutation(AxisClaim(*((n,) for n in claim)), np.array(values, type.dtype.numpy), type)
    assert (said.property if said else "") == refuted


def test_a_refutation_shows_the_element_that_refutes():
    values = np.where(np.arange(64) < 40, np.arange(64), 0).astype(np.int32)
    said = refutation(AxisClaim((64,), (1,), (1,)), values, parse_type("tensor<64xi32>"))
    assert said.what.endswith("[..., 36, 37, 38, 39, 0, 0, 0, 0, ...]")


@pytest.mark.parametrize(
    ("name", "element", "values", "is_of_wrap"),
    [
        ("arith.extsi", "i32", [126, 127, -128, -127], True),
        ("arith.extui", "i32", [254, 255, 0, 1], True),
        ("tt.addptr", "!tt.ptr<f32>", [4096 + 4 * n for n in (126, 127, -128, -127)], True),
        ("tt.addptr", "!tt.ptr<f32>", [4096 + 4 * n for n in (1, 2, 4, 5)], False),
        ("arith.addi", "i32", [126, 127, -128, -127], False),
    ],
)
def test_a_claim_that_fails_only_for_a_narrow_integers_wrap_is_told_apart(name, element, values, is_of_wrap):
    line = f'%wide = "{name}"(%narrow) : (tensor<4xi8, #layout>) -> tensor<4x{element}, #layout>'
    module = module_of(line, "%narrow: tensor<4xi8, #layout>")
    claim = "axis info of pointer: contiguity = [4], divisibility = [1], constancy = [1]"
    check = ClaimCheck(module, f"Considering op: probe = 0\n{claim}")
    ((op, _),) = check.claims
    check(op, [], [np.array(values, op.type.dtype.numpy)])
    assert check.refuted[op].is_of_wrap is is_of_wrap
