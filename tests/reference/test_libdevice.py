"""libdevice's functions, calls that the reference does not know, and torch.compile's helpers."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.executors.running import compiled, interpreted
from tests.reference.devices import Device
from tests.reference.kernels import (
    WELFORD,
    array,
    compute,
    computing,
    exactly,
    kernel,
    loading,
    output,
    undefined,
)
from tests.reference.library import CALLS
from tests.reference.typings import objections
from tritonfuzz.case import dtypes
from tritonfuzz.case.image import Image
from tritonfuzz.executors import Effort, Result
from tritonfuzz.oracle import Oracle
from tritonfuzz.reference import Capabilities, Rejected, Unknown, analyse, evaluate
from tritonfuzz.reference.comparison import outside
from tritonfuzz.stacks import Target

X = array([-2.5, -0.5, 0.5, 1.5])
ASM = "tl.inline_asm_elementwise('mov.b32 $0, %clock;', '=r,r', [{}], dtype=tl.int32, is_pure=True, pack=1)"


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ("round(x)", [-3, -1, 1, 2]),
        ("llrint(x)", [-2, 0, 0, 2]),
        ("trunc(x)", [-2, 0, 0, 1]),
        ("fmod(x, 1.0)", [-0.5, -0.5, 0.5, 0.5]),
        ("copysign(3.0, x)", [-3, -3, 3, 3]),
        ("signbit(x)", [1, 1, 0, 0]),
        ("isnan(tl.sqrt(x))", [True, True, False, False]),
        ("popc((x * 2).to(tl.int32))", [31, 32, 1, 2]),
        ("clz((x * 2).to(tl.int64))", [0, 0, 63, 62]),
        ("ffs(x.to(tl.int32))", [2, 0, 0, 1]),
    ],
)
def test_exact_functions(call, result):
    assert exactly(compute(f"libdevice.{call}", x=X)) == result


@pytest.mark.parametrize("name", ["tanh", "sinh", "cosh", "tan", "atan", "erfc", "expm1", "asinh", "cbrt"])
def test_approximate_functions_are_bounded_closely(name):
    out = compute(f"libdevice.{name}(x)", x=X)
    wanted = [getattr(math, name)(x) for x in X.tolist()]
    assert (np.abs(out.values - wanted) <= out.bound).all() and (out.bound < 2e-6 * np.abs(wanted)).all()


def test_library_promotes_nothing():
    with pytest.raises(Rejected):
        compute("libdevice.tanh(x)", x=X.astype(np.float16))


def test_results_have_the_front_ends_types(workers, capabilities):
    calls = [
        *CALLS,
        "libdevice.j0(x)",
        "libdevice.ilogb(x)",
        "libdevice.float2ll_rn(x.to(tl.float32))",
        ASM.format("x"),
    ]
    named = [
        call.replace("(x", f"({real}").replace(", x", f", {real}").replace(", y", f", {real}")
        .replace("(n", f"({whole}")
        for real, whole in (("float32", "int32"), ("float64", "int64"))
        for call in calls
    ]  # fmt: skip
    assert objections(workers, capabilities, named) == {}


@pytest.mark.parametrize(
    "call",
    [
        "libdevice.of_a_fork(x)",
        ASM.format("x"),
        "tl.core.extern_elementwise('', '', [x], {(tl.float32,): ('f', tl.float64)}, True)",
    ],
)
def test_unknown_call_is_named_and_only_its_elements_are_not_compared(call):
    case = computing(f"tl.where(x > 0, {call}, 1)", x=X)
    evaluation = evaluate(case, Capabilities())
    assert undefined(evaluation.outputs["out"]) == [False, False, True, True]
    assert [case.program.line_of(site) for site in evaluation.opaque] == [4] and evaluation.calls_out


@pytest.mark.parametrize("use", [f"tl.load(x + {ASM.format('1')})", ASM.format("x")])
def test_unknown_call_beside_an_address_has_no_verdict(use):
    with pytest.raises(Unknown):
        evaluate(kernel(use, x=X), Capabilities())


def test_interpreter_is_not_blamed_for_lacking_libdevice(workers, profile):
    case = computing("libdevice.tanh(x)", x=X)
    verdict = interpreted(Oracle(workers, profile), case)
    assert verdict.result is Result.UNSUPPORTED


def test_condition_that_the_bounds_cannot_decide_allows_both_arms():
    out = compute("tl.where(x / 3 * 3 >= x, x, x + 0.125)", x=X)
    assert np.allclose(out.bound, 0.125)


def test_conditional_expression_that_the_bounds_cannot_decide_allows_both_arms():
    out = compute("1.0 if x / 3 * 3 >= x else 1.5", x=array(7))
    assert np.allclose(out.bound, 0.5)


def test_maximum_that_asks_for_its_type_and_keeps_nan_is_bounded_on_ties():
    larger = """
    @triton.jit
    def larger(a, b):
        wins = a > b
        if (a + tl.zeros((1,), tl.int1)).dtype.is_floating():
            wins |= a != a
        return tl.where(wins, a, b)
    """
    out = compute("tl.reduce(x / 3, 0, larger)", larger, x=array([1, 6, 6, 2]))
    assert out.values == 2 and 0 < out.bound < 1e-5


@pytest.mark.parametrize(("centre", "seed"), [(0, 0), (0, 1), (1000, 2), (-1e6, 3)])
def test_welford_merge_is_bounded_in_every_order(centre, seed):
    rng = np.random.default_rng(seed)
    parts = array(centre + rng.normal(size=32)), array(rng.random(32)), array(rng.integers(0, 4, 32))
    inputs = dict(zip("abc", parts, strict=True))
    mean, spread = (compute(f"tl.reduce((a, b, c), 0, merge)[{i}]", WELFORD, **inputs) for i in (0, 1))
    assert centre or (mean.bound < 1e-3 and spread.checked)

    def merge(p, q):
        delta, weight = d.sub(q[0], p[0]), p[2] + q[2]
        share = d.div(q[2], weight) if weight else 0.0
        between = d.mul(d.mul(d.mul(delta, delta), p[2]), share)
        return d.add(p[0], d.mul(delta, share)), d.add(d.add(p[1], q[1]), between), weight

    for _ in range(8):
        d = Device(dtypes.float32, rng)
        elements = list(zip(*(part.tolist() for part in parts), strict=True))
        got = d.reduce((lambda p, q: merge(q, p)) if rng.random() < 0.5 else merge, elements)
        assert not outside(dtypes.float32, mean, np.float32(got[0]))
        assert not outside(dtypes.float32, spread, np.float32(got[1]))


def test_merge_that_only_resembles_welfords_has_no_bound():
    other = WELFORD.replace("delta * delta", "delta * mean1")
    assert undefined(compute("tl.reduce((x, x, x * 0 + 1), 0, merge)[1]", other, x=X))


def _sweep(real, whole, capabilities):
    """One kernel with a buffer for every call that takes these types, on values of every size."""
    rng, dtype = np.random.default_rng(0), dtypes.named(real)
    edges = [0.0, -0.0, 1, -1, 0.5, -2.5, 2, np.inf, -np.inf, np.nan, dtype.max, dtype.min_normal, 88, -87]

    def floats():
        scales = 2.0 ** rng.choice([-100, -20, -3, -1, 0, 0, 1, 3, 5, 12, 60], 2048)
        return array(
            np.where(rng.random(2048) < 0.1, rng.choice(edges, 2048), rng.normal(size=2048) * scales), real
        )

    inputs = {
        "x": floats(),
        "y": floats(),
        "n": array(rng.integers(-(2**62), 2**62, 2048) >> rng.integers(0, 63, 2048), whole),
    }
    lines, arguments = [], {name.upper(): data for name, data in inputs.items()}
    for number, call in enumerate(CALLS):
        draft = kernel(loading(**inputs) + f"result = {call}", **arguments)
        try:
            tile = analyse(draft, capabilities).tile(draft.program.kernel.body[-1].value)
        except Rejected:
            continue
        name = f"{call[len('libdevice.') : call.index('(')]}_{number}"
        lines.append(f"tl.store({name} + tl.arange(0, 2048), {call})")
        arguments[name] = output(tile.dtype.name, 2048)
    case = kernel(loading(**inputs) + "\n".join(lines), **arguments)
    return replace(case, launch=case.launch.with_options(num_warps=32))


@pytest.mark.parametrize(("real", "whole"), [("float32", "int32"), ("float64", "int64")])
def test_every_function_defines_most_elements(real, whole):
    outputs = evaluate(_sweep(real, whole, Capabilities()), Capabilities()).outputs
    assert len(outputs) > 45 and min(np.isfinite(out.bound).mean() for out in outputs.values()) > 0.4


@pytest.mark.parametrize(
    "call",
    [
        "mul_rn(x, y)",
        "mul_ru(x, y)",
        "div_rn(x, 1 / y)",
        "div_rd(x, libdevice.rcp_ru(y))",
        "fma(x, y, x * 0)",
        "fma_rd(x, y, x * 0)",
        "double2float_ru(x.to(tl.float64) * y)",
    ],
)
def test_result_that_rounds_up_to_the_least_normal_may_be_flushed(workers, profile, call):
    least = dtypes.float32.min_normal
    x, y = np.meshgrid([least, -least, least * (1 + 2**-23), 3], [1 - 2**-24, 1 - 2**-23, 1, 1 + 2**-23])
    case = computing(f"libdevice.{call}", x=array(x.ravel()), y=array(y.ravel()))
    oracle = Oracle(workers, profile)
    emulator = oracle.executor("emulator")
    verdict = emulator.execute_alone(
        emulator.build(case, Target.parse("cuda:90")), oracle.inputs(case), Effort()
    )
    assert verdict.result is Result.PASSED, verdict.failure


@pytest.mark.gpu
@pytest.mark.parametrize(("real", "whole"), [("float32", "int32"), ("float64", "int64")])
def test_every_function_keeps_to_its_bound_on_a_device(gpu, real, whole):
    oracle = Oracle(*gpu)
    case = _sweep(real, whole, oracle.capabilities)
    verdict = compiled(oracle, case, oracle.profile.device.target)
    assert verdict.result is Result.PASSED, verdict.reason
    outcome = oracle.workers.launch([case])
    assert outcome.memories, outcome.message
    after, wrong = Image.of(case.launch).after(outcome.memories[0]), []
    for name, expected in evaluate(case, oracle.capabilities).outputs.items():
        got = after.contents(case.launch[name])
        for at in np.flatnonzero(outside(case.launch[name].dtype, expected, got))[:3]:
            x, y, n = (case.launch[operand].data[at] for operand in "XYN")
            wrong.append(
                f"{name}({x}, {y}, {n}): {got[at]}, not {expected.values[at]} ± {expected.bound[at]}"
            )
    assert not wrong, "\n".join(wrong)
