"""Kernels that differ only around a bug of Triton 3.6.0 get one culprit."""

import math

import pytest

from tests.known_bugs.kit import case, reads, writes
from tritonfuzz.executors import Culprit, Effort
from tritonfuzz.oracle import Oracle
from tritonfuzz.stacks import Target

FLATTENED = """
@triton.jit
def kernel(x_ptr, out_ptr, n):
    i = tl.arange(0, 4)
    for t in tl.range(2, flatten=True):
        x = tl.zeros([4], tl.float32)
        for s in range(2, n):
            x = tl.load(x_ptr + i)
        tl.store(out_ptr + (tl.arange(0, 2)[:, None] * 2 + tl.arange(0, 2)[None, :]), tl.reshape(x, [2, 2]))
"""
PADDED = """
@gluon.jit
def kernel(out_ptr):
    one: gl.constexpr = gl.BlockedLayout([1], [32], [1], [0])
    four: gl.constexpr = gl.BlockedLayout([4], [32], [1], [0])
    padded: gl.constexpr = gl.PaddedSharedLayout([[32, 1]], [[1], [2], [4], [8], [16], [32], [64]], [], [128])
    smem = gl.allocate_shared_memory(gl.int32, [128], padded, gl.arange(0, 128, {}))
    gl.store(out_ptr + gl.arange(0, 128), smem.load({}))
"""


@pytest.fixture
def culprit_of(workers, profile):
    if profile.versions["Triton"] != "3.6.0":
        pytest.skip("the bugs are those of Triton 3.6.0")
    oracle = Oracle(workers, profile)

    def culprit(case):
        emulator, inputs = oracle.executor("emulator"), oracle.inputs(case)
        verdict = emulator.execute_alone(emulator.build(case, Target.parse("cuda:90")), inputs, Effort())
        return emulator.locate(verdict.failure, inputs, math.inf).culprit

    return culprit


def test_a_literal_that_is_stored_as_it_stands_is_blamed_and_not_the_store(culprit_of):
    stored = case(
        "@gluon.jit\ndef kernel(out_ptr):\n    gl.store(out_ptr, -0.0)", out_ptr=writes("float32", 1)
    )
    assert culprit_of(stored) == Culprit("a float literal", frozenset(["the sign of zero"]))


def test_a_reshape_that_a_pass_has_kept_takes_no_blame(culprit_of):
    flattened = case(FLATTENED, x_ptr=reads("float32", 4, low=1), out_ptr=writes("float32", 4), n=0)
    assert culprit_of(flattened) == Culprit("")


def test_a_load_and_a_store_that_fault_in_a_padded_buffer_say_so(culprit_of):
    culprits = {
        culprit_of(case(PADDED.format(*layouts), out_ptr=writes("int32", 128), num_warps=1))
        for layouts in (("one", "four"), ("four", "one"))
    }
    details = frozenset(["an address is misaligned", "padded"])
    assert culprits == {Culprit("a load", details), Culprit("a store", details)}
