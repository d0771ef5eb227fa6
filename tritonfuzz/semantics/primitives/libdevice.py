"""The vendors' mathematical libraries, as `libdevice.x`.

A function's bound is twice the most that CUDA documents for it in either precision, plus 2 ulp. Triton
links the library with subnormals flushed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...case import Array, DType, dtypes
from ..primitive import Primitive, elementwise
from ..rounding import MARGIN, rounded, settled, subnormal, underflowed
from ..values import UNDEFINED, Tensor, computed_from, undefined_where
from .arithmetic import add, fma, multiply, subtract
from .casts import convert_numbers, reinterpret
from .functions import FUNCTIONS, approximate, approximated, divide_rn, fast_divide, magnitude, vectorised

_F32, _F64, _I32, _I64 = dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64
_FLOAT, _SINGLE, _INTEGER = [(_F32,), (_F64,)], [(_F32,)], [(_I32,), (_I64,)]
_FLOATS = [(_F32, _F32), (_F64, _F64)]


@dataclass(frozen=True)
class LibraryFunction:
    takes: list[Any]
    """The tuples of operand types that it accepts. The library promotes nothing."""
    meaning: Callable[..., Tensor]
    is_predicate: bool
    """Whether the meaning gives int1, where the library itself returns an int32."""


LIBDEVICE: dict[str, LibraryFunction] = {}


def _register(name: str, takes: list[Any], meaning: Callable[..., Tensor], test: bool = False) -> None:
    LIBDEVICE[name] = LibraryFunction(takes, meaning, test)


def allowed_ulps(documented: int) -> int:
    return 2 * documented + 2


def _wide(jax: Any, name: str, *operands: Any) -> Any:
    """In float64, since XLA's narrow functions are looser than a device's."""
    function = getattr(jax.numpy, name, None) or getattr(jax.lax, name)
    return function(*(x.astype("float64") for x in operands)).astype(operands[0].dtype)


def _unary(name: str, value: Callable[[Array], Array], ulps: int, in_jax: str = "", **shape: Any) -> Any:
    return approximate(name, value, lambda jax, x: _wide(jax, in_jax or name, x), ulps, **shape)


for _name, _value, _documented in (
    ("expm1", np.expm1, 1),
    ("log1p", np.log1p, 1),
    ("log10", np.log10, 2),
    ("cbrt", np.cbrt, 1),
    ("tanh", np.tanh, 2),
    ("sinh", np.sinh, 3),
    ("asin", np.arcsin, 2),
    ("acos", np.arccos, 2),
    ("atan", np.arctan, 2),
    ("asinh", np.arcsinh, 3),
    ("acosh", np.arccosh, 4),
    ("atanh", np.arctanh, 3),
):
    _register(_name, _FLOAT, _unary(_name, _value, allowed_ulps(_documented)))

_cosh = _unary("cosh", np.cosh, allowed_ulps(2))
_register("cosh", _FLOAT, lambda x: _cosh(magnitude(x)))
_register("erfc", _FLOAT, _unary("erfc", vectorised(math.erfc), allowed_ulps(5), exponential=True))
_register("tan", _FLOAT, _unary("tan", np.tan, allowed_ulps(4), period=math.pi))

for _name in ("exp", "exp2", "log", "log2", "sqrt", "rsqrt", "erf", "sin", "cos", "floor", "ceil"):
    _register(_name, _FLOAT, FUNCTIONS[_name])
_register("sqrt_rn", _FLOAT, FUNCTIONS["sqrt_rn"])


def _exp10_in_jax(jax: Any, x: Any) -> Any:
    return _wide(jax, "power", jax.numpy.full_like(x, 10), x)


_exp10 = partial(approximate, value=lambda x: 10.0**x, in_jax=_exp10_in_jax, exponential=True)
_register("exp10", _FLOAT, _exp10("exp10", ulps=allowed_ulps(2)))

# The hardware's own approximations. Near a zero of the function their error is absolute.
_register("fast_exp10f", _SINGLE, _exp10("fast_exp10f", ulps=6, growth=4))
_register("fast_expf", _SINGLE, _unary("fast_expf", np.exp, 6, "exp", exponential=True, growth=2))
for _name in ("log", "log2", "log10"):
    _fast = _unary(f"fast_{_name}f", getattr(np, _name), allowed_ulps(3), _name, floor=lambda x: 2.0**-20)
    _register(f"fast_{_name}f", _SINGLE, _fast)
for _name in ("sin", "cos"):
    _shape = {"monotonic": False, "floor": lambda x: (1 + x) * 2.0**-20}
    _register(f"fast_{_name}f", _SINGLE, _unary(f"fast_{_name}f", getattr(np, _name), 0, _name, **_shape))
# NVIDIA's instruction has a relative error of 2^-11. AMD's formula subtracts from one.
_register("fast_tanhf", _SINGLE, _unary("fast_tanhf", np.tanh, 2**13, "tanh", floor=lambda x: 2.0**-20))
_register("fast_dividef", [(_F32, _F32)], fast_divide)


def _round(x: Array) -> Array:
    whole = np.trunc(x)
    return np.asarray(np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole))


_rint = _unary("rint", np.rint, 0)
_away = approximate("round", _round, lambda jax, x: jax.lax.round(x), 0)
_register("trunc", _FLOAT, _unary("trunc", np.trunc, 0))
_register("rint", _FLOAT, _rint)
_register("nearbyint", _FLOAT, _rint)
_register("round", _FLOAT, _away)
_register("llrint", _FLOAT, lambda x: convert_numbers(_rint(x), _I64, False))
_register("llround", _FLOAT, lambda x: convert_numbers(_away(x), _I64, False))


@elementwise(jax=lambda jax, result, *operands: result)
def _flushed(result: Tensor, *operands: Tensor) -> Tensor:
    """The result of an exact operation whose operands and result may be flushed."""
    if not result.dtype.is_float:
        return result
    unsure = underflowed(result) | (sum(subnormal(x) for x in operands) > 0)
    return Tensor(result.dtype, result.values, result.bound + undefined_where(unsure))


def _flushing(primitive: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands: _flushed(primitive(*operands), *operands)


for _name, _exact in (
    ("add_rn", add),
    ("sub_rn", subtract),
    ("mul_rn", multiply),
    ("div_rn", divide_rn),
):
    _register(_name, _FLOATS, _flushing(_exact))
_register("abs", _FLOAT + _INTEGER, _flushing(magnitude))
for _name in ("fma", "fma_rn"):
    _register(_name, [(_F32,) * 3, (_F64,) * 3], _flushing(fma))


def _test(name: str) -> Primitive[[Tensor], Tensor]:
    @elementwise(name=name, jax=lambda jax, x: getattr(jax.numpy, name)(x))
    def apply(x: Tensor) -> Tensor:
        return Tensor(dtypes.int1, getattr(np, name)(x.values), undefined_where(x.bound == UNDEFINED))

    return apply


_isfinite = _test("isfinite")
_register("isnan", _FLOAT, _test("isnan"), test=True)
_register("isinf", _FLOAT, _test("isinf"), test=True)
_register("finitef", _SINGLE, _isfinite, test=True)
_register("isfinited", [(_F64,)], _isfinite, test=True)


def _sign_is_open(x: Tensor) -> Array:
    return np.asarray(np.isnan(x.values) | ((x.full_bound > 0) & ~(np.abs(x.values) > x.bound)))


@elementwise(jax=lambda jax, x: jax.numpy.signbit(x).astype("int32"))
def _signbit(x: Tensor) -> Tensor:
    negative = np.signbit(x.values)
    # C promises only a result other than zero, and for float64 the vendors differ.
    return Tensor(_I32, negative, undefined_where(_sign_is_open(x) | (negative & (x.dtype is _F64))))


@elementwise(jax=lambda jax, a, b: jax.numpy.copysign(a, b))
def _copysign(a: Tensor, b: Tensor) -> Tensor:
    return Tensor(a.dtype, np.copysign(a.values, b.values), a.slack + undefined_where(_sign_is_open(b)))


@elementwise(jax=lambda jax, a, b: jax.lax.rem(a, b))
def _fmod(a: Tensor, b: Tensor) -> Tensor:
    a, b = settled(a), settled(b)
    unsure = undefined_where(a.slack + b.slack > 0)
    return computed_from(rounded(a.dtype, np.fmod(a.values, b.values), unsure), a)


def _unusable(*operands: Tensor) -> Any:
    return sum(subnormal(x) | (x.bound == UNDEFINED) for x in operands) > 0


@elementwise(jax=lambda jax, a, b: _wide(jax, "hypot", a, b))
def _hypot(a: Tensor, b: Tensor) -> Tensor:
    error = a.slack + b.slack + undefined_where(_unusable(a, b))
    return approximated(a.dtype, np.hypot(a.values, b.values), error, allowed_ulps(3))


@elementwise(jax=lambda jax, y, x: _wide(jax, "arctan2", y, x))
def _atan2(y: Tensor, x: Tensor) -> Tensor:
    moved = y.slack + x.slack
    radius = np.hypot(y.values, x.values) - moved
    # The angle jumps across the negative axis and at the origin.
    jumps = (_sign_is_open(y) & ~(x.values > x.bound)) | ((y.bound + x.bound > 0) & ~(radius > 0))
    error = np.where(moved > 0, moved / radius, 0.0) + undefined_where(jumps | _unusable(y, x))
    return computed_from(approximated(x.dtype, np.arctan2(y.values, x.values), error, allowed_ulps(3)), y)


@elementwise(jax=lambda jax, x, y: _wide(jax, "power", x, y))
def _pow(x: Tensor, y: Tensor) -> Tensor:
    exponent, size = y.values.astype(np.float64), np.abs(x.values)
    ideal, error = np.power(x.values, exponent), np.zeros(())
    unsure = _unusable(x) | (y.bound == UNDEFINED) | (_sign_is_open(x) & (exponent < 0))
    # NumPy takes this power for a square root, which differs at -0 and -inf.
    unsure = unsure | ((exponent == 0.5) & np.signbit(x.values))
    if x.is_inexact or y.is_inexact:
        # The magnitude is monotonic in each operand, so the corners bound it.
        dx, dy = x.slack * MARGIN, y.slack * MARGIN
        corners = (np.maximum(size + i * dx, 0) ** (exponent + j * dy) for i in (-1, 1) for j in (-1, 1))
        furthest = np.maximum.reduce([np.abs(corner - np.abs(ideal)) for corner in corners])
        positive, whole = x.values > dx, (dy == 0) & (exponent == np.trunc(exponent))
        error = np.where(dx + dy > 0, furthest + 2 * np.abs(ideal) * (size <= dx), 0.0)
        unsure = unsure | ((dx + dy > 0) & ~positive & ~whole)
    ulps: Any = allowed_ulps(4)
    if y.dtype.is_int:
        # An integer power is a chain of products, and then a reciprocal of what may have been flushed.
        ulps = ulps + np.abs(exponent)
        unsure = unsure | ((exponent < 0) & (np.abs(ideal) > x.dtype.max / 8) & (size > 0))
    else:
        unsure = unsure | subnormal(y)
    alive = np.isfinite(ideal) & np.isfinite(size) & (size > 0)
    return computed_from(approximated(x.dtype, ideal, error + undefined_where(unsure), ulps, alive), x)


_register("signbit", _FLOAT, _signbit)
_register("copysign", _FLOATS, _flushing(_copysign))
_register("fmod", _FLOATS, _flushing(_fmod))
_register("hypot", _FLOATS, _hypot)
_register("atan2", _FLOATS, _atan2)
_register("pow", [*_FLOATS, (_F32, _I32), (_F64, _I32)], _pow)


def _counting(name: str, count: Callable[[Array], Array], in_jax: Callable[[Any, Any], Any]) -> None:
    @elementwise(name=name, jax=lambda jax, x: in_jax(jax.lax, x).astype("int32"))
    def apply(x: Tensor) -> Tensor:
        return Tensor(_I32, count(x.values.view(f"u{x.values.itemsize}")), x.error)

    _register(name, _INTEGER, apply)


def _leading_zeros(x: Array) -> Array:
    for shift in (1, 2, 4, 8, 16, 32):
        x = x | x >> shift
    return np.asarray(np.bitwise_count(~x))


_counting("popc", np.bitwise_count, lambda lax, x: lax.population_count(x))
_counting("clz", _leading_zeros, lambda lax, x: lax.clz(x))
_counting(
    "ffs",
    lambda x: np.bitwise_count(x ^ (x - 1)) * (x != 0),
    lambda lax, x: 8 * x.dtype.itemsize - lax.clz(x & -x),
)


def _as(dtype: DType, x: Tensor) -> Tensor:
    return reinterpret(x, dtype)


for _name, _source, _target in (
    ("float_as_int", _F32, _I32),
    ("int_as_float", _I32, _F32),
    ("uint_as_float", dtypes.uint32, _F32),
    ("double_as_longlong", _F64, _I64),
    ("longlong_as_double", _I64, _F64),
):
    _register(_name, [(_source,)], partial(_as, _target))
