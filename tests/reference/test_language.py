"""The outer parts of the language. Triton's own interpreter is the judge, where it runs them."""

from dataclasses import replace

import numpy as np
import pytest

from tests.reference.kernels import (
    array,
    compute,
    computing,
    exactly,
    kernel,
    output,
    outputs,
    run,
    undefined,
    updated,
)
from tritonfuzz.reference import Capabilities, Invalid, Rejected, Unknown, evaluate
from tritonfuzz.reference.comparison import compare
from tritonfuzz.stacks import Status

RAMP = array(range(64), "int32")
MIXED = array([3, -1, 4, 1, -5, 9, 2, 6])
GRID = array(range(96)).reshape(8, 12)

PIECEWISE = """
@triton.jit
def piecewise(x, y):
    if x < 0:
        return -x, y
    z = x * 2
    if x > 3:
        if y > 4:
            return y, y
        z = z + y
    return z, (x if y > 1 else y)
"""
BLOCK_COPY = """
source = tl.make_block_ptr(x, [8, 12], [12, 1], [-2, 0], [4, 8], [1, 0])
target = tl.make_block_ptr(out, [8, 12], [1, 8], [0, 4], [4, 8], [0, 1])
for _ in range(2):
    tile = tl.load(source, boundary_check=(0, 1), padding_option="zero")
    tl.store(target, tile + 1, boundary_check=(0, 1))
    source = tl.advance(source, [4, 8])
    target = target.advance([5, 2])
"""
DESCRIPTOR_COPY = """
source = tl.make_tensor_descriptor(x, [8, 12], [12, 1], [4, 8])
target = tl.make_tensor_descriptor(out, [8, 12], [12, 1], [4, 8])
tl.store_tensor_descriptor(target, [0, 0], source.load([6, 8]))
target.store([6, 8], tl.load_tensor_descriptor(source, [1, 0]))
"""

CASES = {
    "randint": lambda: computing("tl.randint(123456789012, x)", x=RAMP),
    "randint of a wide offset": lambda: computing("tl.randint4x(-7, x << 30, 7)[3]", x=RAMP.astype("int64")),
    "philox": lambda: computing("tl.philox(5, x, x + 1, x * 3, x)[2]", x=RAMP.astype("uint64")),
    "rand": lambda: computing("tl.rand(3, x) + tl.rand4x(4, x)[1]", x=RAMP),
    "uniform of 64 bits": lambda: computing("tl.uint_to_uniform_float(x << 58)", x=RAMP.astype("int64")),
    "randn": lambda: computing("tl.join(tl.randn(3, x), tl.randn4x(4, x)[3])", x=RAMP),
    "swizzle2d": lambda: computing("tl.swizzle2d(x // 8, x % 8, 8, 8, 3)[0]", x=RAMP),
    "topk": lambda: computing("tl.topk(x, 4)", x=MIXED),
    "bitonic_merge": lambda: computing("tl.bitonic_merge(x)", x=array([2, 1, 1, 3, 7, 7, 5, 4])),
    "sum of a view": lambda: computing("tl.sum(tl.view(x, [2, 4]))", x=MIXED),
    "block pointers": lambda: kernel(BLOCK_COPY, x=GRID, out=output("float32", 96)),
    "descriptors": lambda: kernel(DESCRIPTOR_COPY, x=GRID, out=output("float32", 96)),
    "pointer cast": lambda: kernel(
        "i = tl.arange(0, 8)\ntl.store(out + i, tl.load(x.to(tl.pointer_type(tl.int32)) + i))",
        x=MIXED,
        out=output("int32", 8),
    ),
}
NEEDS = {"descriptors": "make_tensor_descriptor", "block pointers": "make_block_ptr"}


@pytest.mark.parametrize("name", CASES)
def test_interpreter_agrees(name, workers, capabilities):
    if not capabilities.has(NEEDS.get(name, name)):
        pytest.skip(f"this Triton lacks {name}")
    case = CASES[name]()
    evaluation = evaluate(case, capabilities)
    outcome = workers.interpret(case)
    assert outcome.status is Status.OK, outcome.message
    assert evaluation.checked_elements >= 0.95 * evaluation.written_elements > 0
    assert compare(case, evaluation, outcome.memory) is None


def test_philox_gives_its_published_answer_for_zeros():
    words = [exactly(compute(f"tl.philox(0, x, x, x, x)[{n}]", x=array(0, "uint32"))) for n in range(4)]
    assert words == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize(
    "hinted",
    [
        "tl.multiple_of(i * 4, 4)",
        "tl.multiple_of(n * 16 + i, 16)",
        "tl.max_contiguous(tl.multiple_of(i % 4 + 8, 4), 4)",
        "tl.multiple_of(tl.max_contiguous(i % 4 + 8, 4), 4)",
        "tl.max_constancy(i // 8, 8)",
        "tl.multiple_of(x + 4, 16)",
        "tl.multiple_of(x + i[:, None] * 32 + i[None, :], [16, 16])",
        "tl.multiple_of(i[:, None] * 32 + i[None, :], [1, 16])",
        "if n == 0:\n    n = n * 2\n    tl.multiple_of(n, 2)",
        "tl.assume(n > 0)",
        "tl.device_assert(i < 8, 'small', mask=i < 4)",
        "tl.expect_zero(i // 8, i < 8)",
    ],
)
def test_true_hint_is_valid(hinted):
    outputs(kernel(f"i = tl.arange(0, 16)\n{hinted}", x=MIXED, n=3))


@pytest.mark.parametrize(
    "hinted",
    [
        "tl.multiple_of(n, 2)",
        "tl.multiple_of(n + i, 4)",
        "tl.multiple_of(tl.max_contiguous(i, 4), 16)",
        "tl.max_contiguous(i % 4, 8)",
        "tl.max_contiguous(i, 32)",
        "tl.max_contiguous((i + 120).to(tl.int8), 16)",
        "tl.max_constancy(i // 4, 8)",
        "tl.multiple_of(x + 2, 16)",
        "tl.multiple_of(x + i[:, None] * 33 + i[None, :], [16, 16])",
        "tl.multiple_of(x, 512)",
        "if n == 0:\n    tl.multiple_of(n, 2)",
        "for k in range(n - 3):\n    tl.multiple_of(n, 2)",
        "if n == 0:\n    n = tl.multiple_of(n, 2)",
        "tl.assume(n > 3)",
        "assert n > 3, 'large'",
        "tl.device_assert(i < 8)",
        "tl.expect_zero(i, i < 2)",
    ],
)
def test_false_hint_is_invalid(hinted):
    with pytest.raises(Invalid):
        outputs(kernel(f"i = tl.arange(0, 16)\n{hinted}", x=MIXED, n=3))


def test_hint_that_rests_on_the_compilers_analysis_has_no_verdict():
    with pytest.raises(Unknown):
        compute("tl.multiple_of(x, 16)", x=RAMP)


def test_block_pointer_without_boundary_check_may_overrun():
    with pytest.raises(Invalid, match="outside"):
        outputs(kernel("tl.load(tl.make_block_ptr(x, [8], [1], [4], [8], [0]))", x=MIXED))


def test_block_pointer_pads_with_nan():
    body = """
    source = tl.make_block_ptr(x, [8], [1], [7], [2], [0])
    tl.store(out + tl.arange(0, 2), tl.load(source, boundary_check=(0,), padding_option="nan"))
    """
    assert str(exactly(run(body, x=MIXED, out=output("float32", 2)))) == "[6.0, nan]"


def _descriptor(statement, width=12, base="out", stride=12):
    body = f"d = tl.make_tensor_descriptor({base}, [2, {width}], [{stride}, 1], [2, 8])\n"
    body += f"v = tl.full([2, 8], 1, tl.float32)\n{statement}"
    return run(body, out=updated(GRID[:2]))


def test_descriptor_store_spoils_the_rest_of_its_last_16_bytes():
    out = _descriptor("d.store([0, 0], v)", width=3)
    assert undefined(out)[0][:5] == [False, False, False, True, False]
    assert out.written[0].tolist() == [True] * 4 + [False] * 8


def test_descriptor_atomic_updates_the_block():
    assert exactly(_descriptor("d.atomic_add([1, 8], v)"))[1][7:] == [19, 21, 22, 23, 24]


@pytest.mark.parametrize(
    "arguments",
    [
        {"statement": "d.load([0, 2])"},
        {"statement": "d.load([0, 0])", "base": "out + 1"},
        {"statement": "d.load([0, 0])", "stride": 10, "width": 8},
        {"statement": "d.store([-1, 0], v)"},
        {"statement": "d.store([0, 0], v)\ntl.debug_barrier()\ntl.load(out)"},
        {"statement": "tl.store(out, 1)\ntl.debug_barrier()\nd.load([0, 0])"},
    ],
)
def test_misused_descriptor_is_invalid(arguments):
    with pytest.raises(Invalid):
        _descriptor(**arguments)


def test_descriptor_gathers_rows():
    body = """
    d = tl.make_tensor_descriptor(x, [8, 12], [12, 1], [1, 8])
    tl.store(out + tl.arange(0, 8), tl.sum(d.gather(8 - tl.arange(0, 8), 8), 1))
    """
    assert exactly(run(body, x=GRID, out=output("float32", 8))) == [0, *GRID[:0:-1, 8:].sum(1)]


def test_dot_scaled_unpacks_and_scales_each_group():
    packed = array([[0x2F] * 16 + [0x71] * 16], "uint8")  # (-6, 1) and then (0.5, 6)
    right = array([[1], [2]] * 32, "bfloat16")
    result = compute(
        "tl.dot_scaled(a, s, 'e2m1', b, None, 'bf16')", a=packed, s=array([[128, 126]], "uint8"), b=right
    )
    assert exactly(result) == [[16 * -4 * 2 + 16 * 12.5 / 2]]


def test_dot_scaled_is_undefined_for_a_negative_scale():
    product = compute(
        "tl.dot_scaled(a, s, 'e2m1', b, None, 'bf16')",
        a=array([[0x22] * 8] * 2, "uint8"),
        s=array([[2], [-2]], "float8e4nv"),
        b=array([[1]] * 16, "bfloat16"),
    )
    assert product.values[0] == 32 and np.isinf(product.bound.ravel()).tolist() == [False, True]


def test_dot_scaled_is_undefined_where_its_emulation_overflows():
    a, b = array([[1] * 32], "float8e5"), array([[1]] * 32, "float16")
    scaled = "tl.dot_scaled(a, s, 'e5m2', b, None, 'fp16')"
    assert undefined(compute(scaled, a=a, s=array([[127 + 16]], "uint8"), b=b)) == [[True]]


def test_merge_of_a_row_that_is_not_bitonic_is_undefined():
    rows = array([[1, 3, 2, 0], [1, 3, 0, 2]])
    assert undefined(compute("tl.bitonic_merge(x)", x=rows)) == [[False] * 4, [True] * 4]


def test_reordered_elements_are_undefined_until_their_order_is_ignored():
    assert all(undefined(compute("tl.cat(x, x, can_reorder=True)", x=MIXED)))
    assert all(undefined(compute("tl.sum(tl.view(x, [2, 4]), 1)", x=MIXED)))
    assert exactly(compute("tl.sort(tl.ravel(tl.view(x, [2, 4])))", x=MIXED)) == sorted(MIXED)
    assert exactly(compute("tl.max(tl.cat(x, x + 1, can_reorder=True), 0)", x=MIXED)) == 10
    assert exactly(compute("tl.histogram(tl.view(x % 2, [64]), 2)", x=RAMP)) == [32, 32]


def test_earlier_sum_is_not_taken_for_a_combiners_operand():
    helper = "@triton.jit\ndef double(a):\n    return a + a"
    mapped = compute("tl.sum(x, 0) * tl.map_elementwise(double, x)", helper, x=array([3, -2]))
    assert exactly(mapped) == [6, -4]


def test_combiner_may_branch():
    larger = "@triton.jit\ndef larger(a, b):\n    if a > b:\n        return a\n    return b"
    scanned = compute("tl.associative_scan(x, 0, larger)", larger, x=MIXED)
    assert exactly(scanned) == np.maximum.accumulate(MIXED).tolist()


def test_mapped_function_may_branch_and_return_early():
    first, second = (
        exactly(compute(f"tl.map_elementwise(piecewise, x, y)[{n}]", PIECEWISE, x=MIXED, y=MIXED[::-1]))
        for n in (0, 1)
    )
    assert first == [6, 1, 9, 2, 5, 22, 4, 15]
    assert second == [3, 2, 9, -5, 1, 9, -1, 6]


def test_packed_map_keeps_elements_apart_or_has_no_verdict():
    helper = "@triton.jit\ndef pair(a0, a1):\n    return a0 + 1, {} + 1"
    assert exactly(compute("tl.map_elementwise(pair, x, pack=2)[0]", helper.format("a1"), x=MIXED)) == list(
        MIXED + 1
    )
    with pytest.raises(Unknown):
        compute("tl.map_elementwise(pair, x, pack=2)[0]", helper.format("a0"), x=MIXED)


def test_constexpr_function_is_plain_python():
    helper = """
    @triton.constexpr_function
    def halvings(n):
        count = -7 // 2
        while n > 1:
            n //= 2
            count += 1
        return count
    """
    assert exactly(compute("x + tl.arange(0, halvings(64))", helper, x=array(0, "int32"))) == [0, 1]


def test_aggregate_is_replaced_field_by_field():
    helper = """
    @triton.aggregate
    class Line:
        at: tl.tensor
        slope: tl.constexpr

        @triton.jit
        def value(self):
            return self.at * self.slope
    """
    assert exactly(compute("tl.aggregate_replace(Line(x, 2), at=x + 1).value()", helper, x=array(3))) == 8
    with pytest.raises(Rejected):
        compute("tl.aggregate_replace(Line(x, 2), other=x).at", helper, x=array(3))


def test_wrapped_condition_tuple_and_slice_change_nothing():
    body = """
    k = 0
    while tl.condition(k < n, disable_licm=True):
        k += tl.tuple([1, 2, 3])[tl.slice(1, None, None)][0]
    tl.store(out, k)
    """
    assert exactly(run(body, n=5, out=output("int32"))) == 6


def test_atomic_load_is_undefined_only_if_an_update_may_come_first():
    body = "tl.store(out + tl.program_id(0), tl.atomic_load(x))\n"
    shared = {"grid": 2, "x": updated(array([5], "int32")), "out": output("int32", 2)}
    assert exactly(run(body, **shared)) == [5, 5]
    assert all(undefined(run(body + "if tl.program_id(0) == 1:\n    tl.atomic_store(x, 1)", **shared)))


def test_poll_needs_its_value_or_a_time_out():
    flags = {"x": array([5], "int32"), "out": output("int1")}
    assert exactly(run("tl.store(out, tl.atomic_poll(x, 5))", **flags)) is True
    assert exactly(run("tl.store(out, tl.atomic_poll(x, 4, timeout_ns=0))", **flags)) is False
    with pytest.raises(Unknown):
        run("tl.store(out, tl.atomic_poll(x, 4))", **flags)


def test_wide_offsets_give_wide_random_integers_on_old_stacks():
    old = replace(Capabilities(), narrow_random=False)
    assert compute("tl.randint(1, x)", capabilities=old, x=array([1], "int64")).values.dtype == np.uint64
