"""A script's tensors start with values under which its bug shows."""

import numpy as np
import pytest

from tests.stacks.cases import COPY, copying
from tritonfuzz.case import dtypes
from tritonfuzz.reference import Capabilities, evaluate
from tritonfuzz.reference.comparison import Discrepancy, Mismatch
from tritonfuzz.report.tensors import tensor_lines


@pytest.mark.parametrize(
    ("actual", "filler"),
    [(0x5A5A5A5A00000007, 0x5A5A5A5A5A5A5A5A), (0x5A5A5A5A5A5A5A5A, 96), (8, 96)],
    ids=["partly written", "unwritten", "wrong"],
)
def test_an_output_is_filled_in_every_byte_only_where_a_store_missed_some(actual, filler):
    case = copying(COPY.format("x"), [7, 1], dtypes.int64)
    mismatch = Mismatch(Discrepancy.WRONG, "out_ptr", np.array([True, False]), np.array([actual, 1]))
    lines = tensor_lines(case, evaluate(case, Capabilities()), mismatch)
    assert any(line.startswith(f"out_ptr = tensor([{filler}") for line in lines.make)
