"""What Triton's documentation leaves open, and its own tests require."""

from dataclasses import replace

import numpy as np
import pytest

from tests.reference.kernels import array, compute, exactly, kernel, output, run, undefined, updated
from tritonfuzz.reference import (
    Capabilities,
    Invalid,
    TargetCapabilities,
    Unknown,
    evaluate,
    undefined_outputs,
)

HOPPER, MI300 = TargetCapabilities("cuda:90", 32), TargetCapabilities("hip:gfx942", 64)
NAN = float("nan")


def test_histogram_drops_what_is_outside_its_bins():
    assert exactly(compute("tl.histogram(x, 4)", x=array([0, 1, 1, 9, 4, -1, 3, -4], "int32"))) == [
        1,
        2,
        0,
        1,
    ]


def test_histogram_of_what_the_bounds_cannot_decide_is_undefined():
    assert all(undefined(compute("tl.histogram((x / 3).to(tl.int32), 2)", x=array([3, 1]))))


def test_extremes_pass_over_nan_unless_there_is_nothing_else():
    x = array([[NAN, 2], [-3, NAN], [NAN, NAN], [1, 5]])
    largest = compute("tl.max(x, 1)", x=x)
    assert undefined(largest) == [False, False, True, False] and largest.values[:2].tolist() == [2, -3]
    assert exactly(compute("tl.min(x)", x=x)) == -3
    assert undefined(compute("tl.argmax(x, 1)", x=x)) == [True, True, True, False]


def test_clamp_propagates_nan_whatever_its_limits():
    out = compute("tl.clamp(x, -y, y, tl.PropagateNan.ALL)", x=array([NAN, 1]), y=array([NAN, NAN]))
    assert undefined(out) == [False, True] and np.isnan(out.values[0])


@pytest.mark.parametrize("value", ["tl.load(x + i)", "tl.load(x + i).to(tl.float8e4nv)"])
@pytest.mark.parametrize(("targets", "is_open"), [((HOPPER,), False), ((HOPPER, MI300), True)])
def test_fp8_saturates_where_every_target_does(value, targets, is_open):
    body, x = f"i = tl.arange(0, 4)\ntl.store(out + i, {value})", array([1, 450, -1000, np.inf])
    out = run(body, capabilities=Capabilities(targets=targets), x=x, out=output("float8e4nv", 4))
    assert out.values.tolist() == [1, 448, -448, 448] and undefined(out) == [False, False, is_open, is_open]


def test_least_scale_costs_a_product_little():
    call = "tl.dot_scaled(a, scales, 'e2m1', b, None, 'e4m3')"
    a, b, scales = array([[0x22] * 32] * 2, "uint8"), array([[1] * 2] * 64, "float8e4nv"), [[0, 127]] * 2
    out = compute(call, a=a, b=b, scales=array(scales, "uint8"))
    assert (out.values == 32).all() and out.checked.all()


def test_float64_remainder_is_bounded_where_its_product_rounds():
    out = compute("x % y", x=array([100, 7], "float64"), y=array([0.3, 1.1], "float64"))
    assert out.values.tolist() == [np.fmod(100, 0.3), np.fmod(7, 1.1)] and (out.bound < 1e-12).all()


def test_store_that_changes_nothing_is_noted_and_is_no_race():
    def updating(factor):
        return kernel(f"tl.store(x, tl.load(x) * {factor})", grid=2, x=updated(array([3], "int32")))

    assert evaluate(updating(1), Capabilities()).unordered
    with pytest.raises(Invalid, match="another program"):
        evaluate(updating(2), Capabilities())


@pytest.mark.parametrize(
    ("write", "origin", "is_tolerated"),
    [
        ("d.store([0, 0], d.load([0, 0]) + 1)", "captured", True),
        ("d.store([0, 0], d.load([0, 0]) + 1)", "generated", False),
        ("tl.store(x, 5.0)\ntl.debug_barrier()", "captured", False),
    ],
)
def test_only_a_users_descriptor_may_read_what_a_descriptor_stored(write, origin, is_tolerated):
    body = f"d = tl.make_tensor_descriptor(x, [2, 4], [4, 1], [2, 4])\n{write}\nd.load([0, 0])"
    case = replace(kernel(body, x=updated(np.zeros((2, 4), np.float32))), origin=origin)
    if is_tolerated:
        assert evaluate(case, Capabilities()).unordered
    else:
        with pytest.raises(Invalid, match="races"):
            evaluate(case, Capabilities())


@pytest.mark.parametrize(("source", "is_benign"), [("empty", True), ("out", False)])
def test_an_empty_input_is_the_callers_choice_and_an_empty_accumulator_is_not(source, is_benign):
    case = kernel(f"tl.store(out, tl.load({source}) + 1)", empty=output("int32", 1), out=output("int32", 1))
    assert [leak.benign for leak in undefined_outputs(case, Capabilities())] == [is_benign]


@pytest.mark.parametrize("call", ["tl.reduce(x, 0, add)", "tl.max(tl.associative_scan(x, 0, add))"])
def test_combiner_may_assert_what_is_true(call):
    helper = "@triton.jit\ndef add(a, b):\n    tl.device_assert(a + b < 100)\n    return a + b"
    assert exactly(compute(call, helper, x=array([1, 2, 3, 4], "int32"))) == 10
    with pytest.raises(Unknown, match="may be false"):
        compute(call, helper, x=array([30, 30, 30, 30], "int32"))


@pytest.mark.parametrize(("vendor", "target", "threads"), [("cuda", HOPPER, 256), ("hip", MI300, 512)])
def test_thread_counts_follow_the_launch_and_a_processors_number_is_open(vendor, target, threads):
    calls = (f"tl.extra.{vendor}.{name}()" for name in ("num_warps", "utils.num_threads", "smid"))
    case = kernel(
        "\n".join(f"tl.store(out + {i}, {call})" for i, call in enumerate(calls)), out=output("int32", 3)
    )
    case = case.with_launch(case.launch.with_options(num_warps=8))
    evaluation = evaluate(case, Capabilities(targets=(target,)))
    out = evaluation.outputs["out"]
    assert out.values[:2].tolist() == [8, threads] and undefined(out) == [False, False, True]
    assert not evaluation.opaque


def test_a_users_descriptor_may_read_rows_that_overlap_but_not_write_them():
    made = "d = tl.make_tensor_descriptor(x, [2, 12], [4, 1], [2, 4])\nv = d.load([0, 8])\n"

    def evaluated(rest, origin):
        case = kernel(
            made + rest, x=updated(np.arange(16, dtype=np.float32)), out=updated(np.zeros(1, np.float32))
        )
        return evaluate(replace(case, origin=origin), Capabilities())

    assert evaluated("tl.store(out, tl.sum(v))", "captured").outputs["out"].values == sum(range(8, 16))
    for rest, origin in (("d.store([0, 0], v)", "captured"), ("", "generated")):
        with pytest.raises(Invalid, match="overlap"):
            evaluated(rest, origin)


def test_a_users_static_assertion_that_the_reference_cannot_decide_is_left_to_triton():
    body = "SHAPE: tl.constexpr = (2, 4)\ntl.static_assert(SHAPE.type == tl.core.constexpr_type((2, 4)))"
    case = kernel(f"{body}\ntl.store(out, SHAPE[1])", out=updated(np.zeros(1, np.int32)))
    assert evaluate(replace(case, origin="captured"), Capabilities()).outputs["out"].values == 4
    with pytest.raises(Unknown, match="tuple of constants"):
        evaluate(case, Capabilities())
