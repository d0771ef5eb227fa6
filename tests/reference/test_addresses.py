"""An address is an integer of which only some properties are defined."""

import pytest

from tritonfuzz.reference import Invalid, Rejected, Unknown

from .kernels import array, exactly, output, run, undefined, updated

POINTER = "tl.pointer_type(tl.int32)"
OPENING = "i = tl.arange(0, 4)\na = (x + i).to(tl.int64)\nb = y.to(tl.int64)\n"


def result(expression, before=""):
    return run(
        f"{OPENING}{before}\ntl.store(out + i, {expression})",
        x=array(range(10, 26), "int32"),
        y=array([7], "int32"),
        table=updated(array([0] * 4, "int64")),
        out=output("int64", 4),
    )


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (f"tl.load((a + 8).to({POINTER}))", [12, 13, 14, 15]),
        (f"tl.load(((a + 15) & -16).to({POINTER}))", [10, 14, 14, 14]),
        (f"tl.load(((a | 3) ^ 3).to(tl.uint64).to({POINTER}))", [10, 11, 12, 13]),
        (f"tl.load(tl.where(i < 2, tl.flip(a), b).to({POINTER}))", [13, 12, 7, 7]),
        (f"tl.load(tl.where(i < 2, a, 0).to({POINTER}), mask=i < 2, other=1)", [10, 11, 1, 1]),
        (f"tl.where(i < 2, a, 0).to({POINTER}).to(tl.int1)", [1, 1, 0, 0]),
        ("a - x.to(tl.int64)", [0, 4, 8, 12]),
        ("(a & 15) + a % 8", [0, 8, 8, 16]),
        ("a < (x + 2).to(tl.int64)", [1, 1, 0, 0]),
        ("tl.load(x - 2**32 + (i.to(tl.int64) + 2**32))", [10, 11, 12, 13]),
        ("tl.load(x - 2**31 + (i.to(tl.uint32) + 2**31))", [10, 11, 12, 13]),
    ],
)
def test_what_is_the_same_wherever_buffers_lie_is_defined(expression, expected):
    assert exactly(result(expression)) == expected


@pytest.mark.parametrize(
    "expression",
    [
        "a",
        "a - b",
        "a < b",
        "a & 31",
        "a % 3",
        "a >> 4",
        "a.to(tl.int32)",
        "a + a - a - a",
        "a == 4096",
        "(a & -32) - a",
    ],
)
def test_what_depends_on_their_places_is_undefined(expression):
    assert all(undefined(result(expression)))


def test_an_address_survives_a_trip_through_memory():
    stored = "tl.store(table + i, a)\ntl.debug_barrier()"
    assert exactly(result(f"tl.load(tl.load(table + 3 - i).to({POINTER}))", stored)) == [13, 12, 11, 10]


def test_a_number_that_is_never_accessed_as_a_pointer_comes_back_from_one():
    foreign = f"p = (i.to(tl.int64) + 2**44).to({POINTER})"
    chosen = "tl.where(i > 1, p + 1, p).to(tl.pointer_type(tl.int8)).to(tl.int64) - 2**44"
    assert exactly(result(chosen, foreign)) == [0, 1, 6, 7]


def test_an_address_that_is_partly_overwritten_is_lost():
    stored = (
        f"tl.store(table + i, a)\ntl.debug_barrier()\ntl.store(table.to({POINTER}), a.to(tl.int32).min() * 0)"
    )
    with pytest.raises(Unknown):
        result(f"tl.load(tl.load(table + i).to({POINTER}))", f"{stored}\ntl.debug_barrier()")


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        (f"tl.load((a * 0 + 2**40).to({POINTER}))", Unknown),
        (f"tl.load((i.to(tl.int64) + 2**40).to({POINTER}))", Unknown),
        (f"tl.load((a + 2**44).to({POINTER}))", Unknown),
        (f"tl.load((i * 0).to(tl.int64).to({POINTER}))", Invalid),
        (f"tl.load((a + 1).to({POINTER}))", Invalid),
        (f"tl.load((tl.multiple_of(b + 4, 16) - 4).to({POINTER}))", Invalid),
        (f"tl.load(i.to({POINTER}))", Rejected),
        ("x.to(tl.int32)", Rejected),
    ],
)
def test_a_pointer_needs_a_true_address(expression, error):
    with pytest.raises(error):
        result(expression)
