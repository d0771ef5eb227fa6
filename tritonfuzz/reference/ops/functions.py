"""Mathematical functions, each with the error that a correct device may add."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...case import Array, dtypes
from ..errors import require
from ..primitive import Primitive, lanewise
from ..rounding import rounded, subnormal
from ..run import Run, operation
from ..values import UNDEFINED, Tensor, Value, joint_bound, undefined_where
from .arithmetic import minus, plus, quotient, true_divide
from .casts import to_tensor
from .promotion import operands

Unary = Primitive[[Tensor], Tensor]

ULPS = 4
"""The allowance for an approximate function. The most measured was 2.4 ulp, for arguments up to 1."""


def _wide_float(x: Value) -> Tensor:
    x = to_tensor(x)
    require(x.dtype in (dtypes.float32, dtypes.float64), "the function needs float32 or float64")
    return x  # type: ignore[no-any-return]


def _function(
    name: str,
    value: Callable[[Array], Array],
    in_jax: Callable[[Any, Any], Any],
    ulps: Callable[[Array], Any] = lambda x: ULPS,
    monotonic: bool = True,
) -> Unary:
    """Registers a function of one float. One that is not monotonic has a slope of at most 1."""

    @lanewise(name=name, jax=in_jax)
    def apply(x: Tensor) -> Tensor:
        ideal, dtype = value(x.values), x.dtype
        moved: Any = x.bound
        if monotonic and x.error is not None:
            ends = value(x.values - x.error), value(x.values + x.error)
            moved = np.where(x.error > 0, np.maximum(*(np.abs(end - ideal) for end in ends)), 0.0)
            moved = np.where((ideal == 0) & (x.error > 0), np.maximum(moved, 2.0**-1000), moved)
        # NumPy's float64 functions are approximate too.
        unit = 2.0 ** (1 - dtype.precision) * (2 if dtype is dtypes.float64 else 1)
        size = np.where(np.isfinite(ideal), np.abs(ideal), 0.0)
        allowed = np.where(np.isfinite(x.values), ulps(x.values), ULPS * np.any(ulps(np.ones(1)))) * unit
        error = moved + (size + moved) * allowed
        # Approximate instructions flush subnormals, on the way in and on the way out.
        tiny = (size < 2 * dtype.min_normal) & np.isfinite(x.values) & ((size > 0) | name.startswith("exp"))
        error = error + tiny * (2 * dtype.min_normal) + undefined_where(subnormal(x) | (x.bound == UNDEFINED))
        return rounded(dtype, ideal, error)

    operation(name)(lambda run, x: apply(_wide_float(x)))
    return apply


def _erf(x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), np.float64)


# `exp` scales its argument first, so its error grows with it: 61 ulp were measured at 80.
exp = _function("exp", np.exp, lambda jax, x: jax.lax.exp(x), lambda x: ULPS + np.abs(x))
_function("exp2", np.exp2, lambda jax, x: jax.lax.pow(jax.numpy.full_like(x, 2), x))
_function("log", np.log, lambda jax, x: jax.lax.log(x))
_function("log2", np.log2, lambda jax, x: jax.numpy.log2(x))
_function("sqrt", np.sqrt, lambda jax, x: jax.lax.sqrt(x))
_function("sqrt_rn", np.sqrt, lambda jax, x: jax.lax.sqrt(x), lambda x: 0)
_function("rsqrt", lambda x: 1 / np.sqrt(x), lambda jax, x: jax.lax.rsqrt(x))
_function("erf", _erf, lambda jax, x: jax.lax.erf(x.astype("float64")).astype(x.dtype))
_function("sin", np.sin, lambda jax, x: jax.lax.sin(x), monotonic=False)
_function("cos", np.cos, lambda jax, x: jax.lax.cos(x), monotonic=False)
_function("floor", np.floor, lambda jax, x: jax.lax.floor(x), lambda x: 0)
_function("ceil", np.ceil, lambda jax, x: jax.lax.ceil(x), lambda x: 0)


@operation("sigmoid")
def sigmoid(run: Run, x: Value) -> Tensor:
    return true_divide(run, 1, plus(run, 1, exp(minus(run, 0, _wide_float(x)))))


@lanewise(jax=lambda jax, x: jax.numpy.abs(x))
def _abs(x: Tensor) -> Tensor:
    return Tensor(x.dtype, np.abs(x.values), x.slack)


@operation("abs")
def absolute(run: Run, x: Value) -> Tensor:
    return _abs(to_tensor(x))


@operation("fdiv")
def fdiv(run: Run, x: Value, y: Value, ieee_rounding: bool = False, approx: bool = False) -> Tensor:
    return true_divide(run, _wide_float(x), _wide_float(y))


@lanewise(jax=lambda jax, a, b: jax.lax.div(a, b))
def _div_rn(a: Tensor, b: Tensor) -> Tensor:
    return quotient(a, b, 0)


@operation("div_rn")
def div_rn(run: Run, x: Value, y: Value) -> Tensor:
    return _div_rn(*operands(_wide_float(x), _wide_float(y), weak=False))


def _umulhi_in_jax(jax: Any, a: Any, b: Any) -> Any:
    half = a.dtype.itemsize * 4
    (a1, a0), (b1, b0) = (divmod(x.astype(f"uint{2 * half}"), 1 << half) for x in (a, b))
    middle = a1 * b0 + (a0 * b0 >> half)
    carry = a0 * b1 + middle % (1 << half)
    return (a1 * b1 + (middle >> half) + (carry >> half)).astype(a.dtype)


@lanewise(jax=_umulhi_in_jax)
def umulhi(a: Tensor, b: Tensor) -> Tensor:
    bits = a.dtype.bits
    wide = [x.values.astype(f"uint{bits}").astype(np.uint64 if bits == 32 else object) for x in (a, b)]
    high = np.asarray(wide[0] * wide[1] >> bits, np.uint64)
    return Tensor(a.dtype, high.astype(a.dtype.numpy), joint_bound(a, b))


@operation("umulhi")
def _umulhi(run: Run, x: Value, y: Value) -> Tensor:
    x, y = operands(x, y, run.dialect.weak_literals_everywhere)
    require(x.dtype.is_int and x.dtype.bits >= 32, "umulhi needs 32-bit or 64-bit integers")
    return umulhi(x, y)
