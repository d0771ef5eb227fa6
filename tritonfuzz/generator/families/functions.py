"""Approximate functions, on arguments that keep their results finite and well conditioned."""

import math
from collections.abc import Callable

from ...case import dtypes
from ..algebra import by, cast, shrunk
from ..kernel import KernelBuilder
from ..operands import float_operand, numeric_operand, second_operand
from ..rules import family, rule
from ..values import WIDE_FLOATS, Trust, TypedExpr, derived
from .shapes import TENSOR_RANKS

family(__name__, weight=3)

_EVERYWHERE: dict[str, Callable[[float], float]] = {
    "exp": math.exp,
    "exp2": math.exp2,
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "erf": math.erf,
}
_POSITIVE: dict[str, Callable[[float], float]] = {
    "log": math.log,
    "log2": math.log2,
    "sqrt": math.sqrt,
    "sqrt_rn": math.sqrt,
    "rsqrt": lambda x: x**-0.5,
}
_LIBRARY = {"tanh({x})": 1, "atan({x})": 2, "expm1({x})": 54, "log1p({y})": 2, "pow({y}, {x})": 6**4}
"""The libdevice calls that every vendor has, with their largest magnitude for `x` in [-4, 4] and `y` in [2,
6]."""


def approximate(text: str, x: TypedExpr, *ends: float) -> TypedExpr:
    return x.but(text, low=min(ends), high=max(ends), trust=Trust.CLOSE)


def wide(k: KernelBuilder, x: TypedExpr) -> TypedExpr:
    return x if x.dtype in WIDE_FLOATS else cast(k, x, dtypes.float32)


def moderate(k: KernelBuilder, x: TypedExpr, limit: int) -> TypedExpr:
    """Converts to float32 or float64, and scales down by a power of two until the value is within the
    limit."""
    x = wide(k, shrunk(k, x, 1021) if x.exact else x)
    if x.magnitude <= limit:
        return x
    return k.let(by(k, x, "*", 2.0 ** -math.ceil(math.log2(x.magnitude / limit))))


def positive(k: KernelBuilder, x: TypedExpr) -> TypedExpr:
    """Converts to a float32 or float64 of at least 2, so that its logarithm is not near zero."""
    x = wide(k, x)
    if x.low >= 2:
        return x
    magnitude = x if x.low >= 0 else x.but(f"tl.abs({x.text})", low=0, high=x.magnitude)
    return k.let(by(k, magnitude, "+", 2))


@rule(5)
def saturating(k: KernelBuilder) -> TypedExpr:
    name = k.pick(("exp", *_EVERYWHERE))
    x = moderate(k, numeric_operand(k, trust=Trust.CLOSE), 2 if name == "erf" else 8)
    return approximate(k.call(name, x), x, _EVERYWHERE[name](x.low), _EVERYWHERE[name](x.high))


@rule(4)
def root_or_logarithm(k: KernelBuilder) -> TypedExpr:
    name, x = k.pick(tuple(_POSITIVE)), positive(k, numeric_operand(k, trust=Trust.CLOSE))
    name = "sqrt" if name == "sqrt_rn" and x.dtype is dtypes.float64 else name
    return approximate(k.call(name, x), x, _POSITIVE[name](x.low), _POSITIVE[name](x.high))


@rule(2)
def wave(k: KernelBuilder) -> TypedExpr:
    x = moderate(k, numeric_operand(k), 64)
    return approximate(k.call(k.pick(("sin", "cos")), x), x, -1, 1)


@rule(2, needs=("libdevice",))
def library(k: KernelBuilder) -> TypedExpr:
    """Calls a libdevice function, which the compiler links in and knows only to be pure."""
    x = k.let(moderate(k, numeric_operand(k), 4))
    form, top = k.pick(tuple(_LIBRARY.items()))
    y = positive(k, moderate(k, second_operand(k, x), 4)) if "{y}" in form else x
    like = x if "{x}" in form else y
    return approximate(f"libdevice.{form.format(x=x.text, y=y.text)}", like, -top, top)


@rule(2)
def whole_part(k: KernelBuilder) -> TypedExpr:
    x = k.let(by(k, wide(k, float_operand(k)), "*", 0.25))
    text = k.call(k.pick(("floor", "ceil")), x)
    return derived(text, x.dtype, math.floor(x.low), math.ceil(x.high), x)


@rule(4)
def quotient(k: KernelBuilder) -> TypedExpr:
    x = numeric_operand(k, trust=Trust.CLOSE)
    if x.dtype not in WIDE_FLOATS and k.chance(0.5):
        # Integers and narrow floats are divided in float32.
        small = by(k, second_operand(k, x, x.dtype if x.dtype.is_int else dtypes.int32), "&", 15)
        divisor = k.let(cast(k, by(k, small, "+", 1), x.dtype))
        return approximate(
            f"({x.text} / {divisor.text})", x._replace(dtype=dtypes.float32), -x.magnitude, x.magnitude
        )
    x = wide(k, x)
    y = positive(k, second_operand(k, x, trust=Trust.CLOSE))
    forms = ["({} / {})"] * 3 + ["tl.fdiv({}, {})"]
    if x.dtype is dtypes.float32:
        forms.append("tl.div_rn({}, {})")
        if k.capabilities.has("fdiv:approx"):
            forms.append("tl.fdiv({}, {}, approx=True)")
    text = (
        k.pick(forms).format(x.text, y.text) if k.chance(0.8) else f"({x.text} / {k.pick((4.0, 3.0, 10.0))})"
    )
    return approximate(text, x, -x.magnitude, x.magnitude)


@rule(2)
def activation(k: KernelBuilder) -> TypedExpr:
    x = moderate(k, numeric_operand(k, trust=Trust.CLOSE), 8)
    x = k.let(x)
    gate = k.pick(("tl.sigmoid({0})", "tl.where({0} > 0, 1.0, tl.exp({0}))" if x.exact else "tl.exp2({0})"))
    return approximate(f"({x.text} * {gate.format(x.text)})", x, -8 * 256, 8 * 256)


@rule(2, needs=("softmax",))
def softmax(k: KernelBuilder) -> TypedExpr:
    x = k.let(moderate(k, numeric_operand(k, TENSOR_RANKS[:3], Trust.CLOSE), 8))
    axis = k.choices.below(x.rank)
    if k.chance(0.6):
        options = [k.option("ieee_rounding", True)]
        if k.capabilities.has("softmax:dim"):
            options += [k.option("dim", axis, axis - x.rank, probability=0.8), k.option("keep_dims", True)]
        return approximate(k.call("softmax", x, *options), x, 0, 1)
    shifted = f"{x.text} - tl.max({x.text}, {axis}, keep_dims=True)"
    weights = k.let(approximate(f"tl.exp({shifted})", x, 0, 1))
    return weights.but(f"({weights.text} / tl.sum({weights.text}, {axis}, keep_dims=True))")
