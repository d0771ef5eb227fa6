"""Kernels that differ only around a bug of Triton 3.6.0 get one culprit."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.known_bugs.kit import case, reads, writes
from tritonfuzz.case import Program, Role
from tritonfuzz.executors import Culprit, Effort, Stage
from tritonfuzz.executors.diagnosis import generalise
from tritonfuzz.executors.source_probes import unbound_variable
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
ASYNCHRONOUS_COPY = """\
    other = gl.allocate_shared_memory(gl.int32, [128], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    ampere.async_copy.async_copy_global_to_shared(other, x_ptr + gl.arange(0, 128, four))
    ampere.async_copy.commit_group()
    ampere.async_copy.wait_group(0)
"""
ARRIVALS = """
@gluon.jit
def kernel(out_ptr):
    bar = gl.allocate_shared_memory(gl.int64, [1], hopper.mbarrier.MBarrierLayout())
    hopper.mbarrier.init(bar, 128)
    ampere.async_copy.mbarrier_arrive(bar, increment_count=False)
    hopper.mbarrier.wait(bar, 0)
    gl.store(out_ptr, -0.0)
"""
STALE = """
@triton.jit
def kernel(out_ptr, n):
    x = 7
    for x in range(n):
        pass
    tl.store(out_ptr, {})
"""
TICKETS = """
@triton.jit
def ticket(counter, step):
    old = tl.atomic_{}(counter, step)
    tl.debug_barrier()
    return old

@triton.jit
def first(a, b):
    return a

@triton.jit
def kernel(counter, out_ptr):
    tl.store(counter, 1)
    tl.debug_barrier()
    y = 1
    y += first(2, 3)
    {}
    tl.store(out_ptr, x + y)
"""
CAST = """
@triton.jit
def kernel(x_ptr, out_ptr):
    i = tl.arange(0, 128)
    tl.store(out_ptr + i, tl.load(x_ptr + i))
"""


@pytest.fixture
def blame_of(workers, profile):
    if profile.versions["Triton"] != "3.6.0":
        pytest.skip("the bugs are those of Triton 3.6.0")
    oracle = Oracle(workers, profile)

    def blame(case, target="cuda:90"):
        emulator, inputs = oracle.executor("emulator"), oracle.inputs(case)
        verdict = emulator.execute_alone(emulator.build(case, Target.parse(target)), inputs, Effort())
        return emulator.locate(verdict.failure, inputs, math.inf)

    return blame


@pytest.fixture
def culprit_of(blame_of):
    return lambda case: blame_of(case).culprit


def test_a_literal_that_is_stored_as_it_stands_is_blamed_and_not_the_store(culprit_of):
    stored = case(
        "@gluon.jit\ndef kernel(out_ptr):\n    gl.store(out_ptr, -0.0)", out_ptr=writes("float32", 1)
    )
    assert culprit_of(stored) == Culprit("a float literal", frozenset(["the sign of zero"]))


def test_an_arrival_from_each_thread_does_not_keep_the_front_end_from_its_blame(blame_of):
    assert blame_of(case(ARRIVALS, out_ptr=writes("float32", 1))).stage is Stage.FRONT_END


@pytest.mark.parametrize("use", ["x", "x if n else 1", "[x + k for k in (0, 1)][1]"])
def test_a_wrong_variable_is_blamed_and_not_the_expression_that_may_read_it(culprit_of, use):
    stale = case(STALE.format(use), out_ptr=writes("int32", 1), n=3)
    assert culprit_of(stale) == Culprit("a variable", frozenset(["that is a loop's own"]))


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


def test_an_asynchronous_copy_that_the_author_wrote_leaves_the_blame_on_the_lowering(blame_of):
    source = PADDED.format("one", "four").replace("(out_ptr):", "(x_ptr, out_ptr):") + ASYNCHRONOUS_COPY
    found = blame_of(case(source, x_ptr=reads("int32", 128), out_ptr=writes("int32", 128), num_warps=1))
    assert "async_copy" in found.ir_before
    assert (found.stage, found.culprit.operation) == (Stage.LOWERING, "a load")


@pytest.mark.parametrize(
    ("atomic", "statement", "form"),
    [
        ("max", "x = first(ticket(counter, 2), b=ticket(counter, 3))", "a call with keyword arguments"),
        (
            "xchg",
            "x = first(first(ticket(counter, 2), b=ticket(counter, 3)), b=1)",
            "a call with keyword arguments",
        ),
        ("add", "x: tl.int32 = first(ticket(counter, 2), b=3)", "an annotated assignment"),
    ],
)
def test_a_form_of_python_is_blamed_whatever_side_effect_shows_it(culprit_of, atomic, statement, form):
    kernel = case(TICKETS.format(atomic, statement), counter=writes("int32", 1), out_ptr=writes("int32", 1))
    assert culprit_of(kernel) == Culprit(form)


@pytest.mark.parametrize("options", [{}, {"num_ctas": 2}])
def test_a_cast_goes_by_its_two_types_with_any_number_of_ctas(culprit_of, options):
    infinities = replace(reads("float8e5", 128), role=Role.FIXED, data=np.full(128, np.inf))
    cast = case(CAST, x_ptr=infinities, out_ptr=writes("bfloat16", 128), **options)
    assert culprit_of(cast) == Culprit("tt.fp_to_fp", frozenset(["float8e5 to bfloat16"]))


def test_an_unbound_variable_goes_by_where_it_is_assigned_and_not_by_its_name():
    def culprit(name, statement):
        program = Program.parse(f"@triton.jit\ndef kernel(n):\n    {statement.format(name)}")
        return unbound_variable(f"UnboundLocalError: cannot access local variable '{name}'", program)[0]

    places = ["n and ({} := 2)", "({} := 2) if n else 1", "while ({} := n): pass", "while n: ({} := 2)"]
    assert culprit("x", places[0]) == culprit("s3", places[0])
    assert len({culprit("x", each) for each in places}) == len(places)


def test_a_loops_own_variable_goes_by_that_unless_a_scope_hides_an_assignment_to_it():
    def culprit(statement):
        program = Program.parse(f"@triton.jit\ndef kernel(n):\n    for x in range(n):\n        {statement}")
        return unbound_variable("UnboundLocalError: cannot access local variable 'x'", program)[0]

    assert culprit("y = x") == culprit("y = (x := x)") != culprit("y = (x := 2) if n else 1")


def test_the_modifiers_of_an_intrinsic_do_not_tell_crashes_apart():
    plain, modified, other = (
        generalise(f'no intrinsic "llvm.nvvm.{name}"') for name in ("fmin.abs", "fmin.ftz.nan.abs", "fma.abs")
    )
    assert plain == modified != other
