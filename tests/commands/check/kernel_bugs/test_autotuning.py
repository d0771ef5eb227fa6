"""Mistakes that only an autotuner brings out."""

import pytest

from tests.commands.check.kernel_bugs.blaming import blamed, empty, launched, numbers, zeros
from tritonfuzz.capture import Tuner
from tritonfuzz.case import Constexpr
from tritonfuzz.commands.check import sizing

START = "pid = tl.program_id(0)\ni = pid * B + tl.arange(0, B)\nv = tl.load(x + i, i < n, 0.0)\n"
FOLLOWING = ["cdiv(n, B)"]
BUMP, TOTAL = "tl.store(x + i, v + 1, i < n)", "tl.atomic_add(out, tl.sum(v))"
LOCKED = """while tl.atomic_cas(lock, 0, 1):
    pass
tl.store(out + i, v, i < n)
tl.atomic_xchg(lock, 0)"""


def advice(body, grid=FOLLOWING, tuner=None, n=90, **values):
    """What is held against either of two configurations."""
    values = {"x": numbers(n), "out": zeros(n), "lock": zeros(1, dtype="int32"), "n": n, "B": 32} | values
    small = launched(START + body, grid, **values)
    large = small.with_arguments(Constexpr("B", 64))
    products = (
        blamed(a, configurations=(b,), tuner=tuner or Tuner()) for a, b in ((small, large), (large, small))
    )
    return " ".join(dict.fromkeys(bug.advice for product in products for bug in product.bugs.values()))


@pytest.mark.parametrize(
    ("body", "values", "expected"),
    [
        (BUMP, {}, '`restore_value=["x"]`'),
        ("tl.store(x + i, v * 2, i < n)", {"x": zeros(90)}, '`restore_value=["x"]`'),
        (TOTAL, {}, '`reset_to_zero=["out"]`'),
        (TOTAL, {"out": numbers(1)}, '`restore_value=["out"]`'),
        ("tl.store(out + i, v, i < n)\ntl.store(x + i, 0.0, i < n)", {}, '`restore_value=["x"]`'),
        (f"{BUMP}\n{TOTAL}", {"tuner": Tuner(reset=("out",))}, '`restore_value=["x"]`'),
        (TOTAL, {"tuner": Tuner(hooked=({"B": 64},))}, '`reset_to_zero=["out"]`'),
        (
            TOTAL,
            {"tuner": Tuner(reset=("out",), reset_from={"out": "data"})},
            '["out"]` to `triton.autotune` instead',
        ),
        (TOTAL, {"tuner": Tuner(reset=("out",), reset_from={"out": "empty"})}, "`out` with `torch.zeros`"),
    ],
)
def test_a_launch_that_depends_on_having_run_before_is_a_mistake(body, values, expected):
    assert expected in advice(body, **values)


@pytest.mark.parametrize(
    ("body", "tuner"),
    [
        (BUMP, Tuner(restored=("x",))),
        (BUMP, Tuner(benchmarks=False)),
        (TOTAL, Tuner(reset=("out",))),
        (TOTAL, Tuner(hooked=({"B": 32}, {"B": 64}))),
        ("tl.store(x + i, tl.maximum(v, 3.0), i < n)", None),
        ("tl.store(x + i, v / tl.sqrt(tl.sum(v * v)), i < n)", None),
        ("tl.atomic_max(out, tl.max(v))", None),
        (LOCKED, None),
        ("tl.store(out + i, v, i < n)\ntl.store(out + i, tl.load(out + i, i < n) + 1, i < n)", None),
        ("tl.store(out + i, v, i < n)", Tuner(reset=("out",), reset_from={"out": "data"})),
    ],
)
def test_a_launch_that_is_idempotent_or_restored_is_right(body, tuner):
    assert not advice(body, tuner=tuner)


@pytest.mark.parametrize(
    ("body", "grid", "values", "expected"),
    [
        ("tl.store(out + i, v, i < n)", [2], {}, '`triton.cdiv(n, meta["B"])`'),
        ("tl.store(out + i, v / tl.sum(v), i < n)", [1], {"n": 50}, "stays the same while `B` varies"),
        ("tl.store(out + i, v, i < n)", ["n // B"], {"n": 96}, "The grid `(n // B)`"),
    ],
)
def test_a_configuration_that_writes_less_than_another_is_a_mistake(body, grid, values, expected):
    assert expected in advice(body, grid, **values)


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("tl.store(out + pid, tl.sum(v))", {}),
        ("tl.store(out + pid, tl.max(v))", {"x": zeros(90), "out": empty(8)}),
        ("tl.store(out + pid, 1.0)", {}),
        ("tl.store(out + i, v)", {"out": empty(128)}),
        ("tl.store(out + i, tl.load(x + i))", {"x": numbers(128), "out": empty(128)}),
    ],
)
def test_scratch_and_padding_may_depend_on_the_configuration(body, values):
    assert not advice(body, **values)


def test_both_mistakes_are_found_in_a_launch_that_is_evaluated_in_part(monkeypatch):
    monkeypatch.setattr(sizing, "MOST_WORK", 1)
    monkeypatch.setattr(sizing, "PIECE_WORK", 2**15)
    monkeypatch.setattr(sizing, "_LEAST_STEPS", 40)
    assert "reset_to_zero" in advice(TOTAL, n=6400)
    assert "stays the same" in advice("tl.store(out + i, v, i < n)", [100], n=6400)
    assert not advice("tl.store(out + pid, tl.sum(v))", n=6400)


def test_one_store_may_update_several_buffers():
    update = "p = tl.where(k == 0, x, out) + i\n    tl.store(p, tl.load(p, i < n) + 1, i < n)"
    body = f"for k in range(2):\n    {update}"
    found = advice(f"tl.debug_barrier()\n{body}", tuner=Tuner(restored=("x",)))
    assert found == 'Pass `restore_value=["out"]` to `triton.autotune`.'
