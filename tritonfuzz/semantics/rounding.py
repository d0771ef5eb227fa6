"""Rounding a real result of known uncertainty to a float type, with a sound bound."""

from typing import Any

import numpy as np

from ..case import Array, DType, dtypes
from .values import EITHER_ZERO, NEGLIGIBLE, UNDEFINED, Tensor, either_zero, undefined_where

ULP64 = 2.0**-52
"""The relative error that is allowed for our own computation in float64."""
MARGIN = 1 + 2.0**-30
"""A factor that covers the float64 rounding in the computation of a bound."""


def round_to(dtype: DType, values: Any, toward_zero: bool = False) -> Array:
    """The nearest values of a float type, ties to even. What overflows becomes infinite."""
    values = np.asarray(values, np.float64)
    if dtype is dtypes.float64:
        return values  # type: ignore[no-any-return]
    if dtype is dtypes.float32 and not toward_zero:
        return np.asarray(values.astype(np.float32), np.float64)
    step = np.maximum(np.ldexp(1.0, np.frexp(values)[1] - dtype.precision), dtype.min_subnormal)
    nearest = (np.trunc if toward_zero else np.rint)(values / step) * step
    beyond = np.abs(nearest) > dtype.max
    if beyond.any():
        limit = np.where(np.isinf(values), np.inf, dtype.max) if toward_zero else np.inf
        nearest = np.where(beyond, np.copysign(limit, values), nearest)
    # Adding zero drops the sign of a zero.
    return np.asarray(nearest + 0.0 if dtype.is_fnuz else nearest)


def rounded(
    dtype: DType, ideal: Any, error: Any = None, *, fusable: bool = False, toward_zero: bool = False
) -> Tensor:
    """The result of rounding a real number that lies within `error` of `ideal`.

    Rounding is monotonic, so the ends of the interval bound it, and an element whose ends round alike is
    exact. A `fusable` result may also reach its user unrounded, inside a fused multiply-add.
    A non-finite `ideal` is taken as certain unless its error is undefined.
    """
    values = round_to(dtype, ideal, toward_zero)
    if error is None or not np.count_nonzero(error):
        if not fusable or (values == ideal).all():
            return Tensor(dtype, values)
        return Tensor(dtype, values, np.where(np.isfinite(ideal), np.abs(values - ideal), 0.0))
    inexact = error != 0
    reach = error * MARGIN + inexact * ULP64 * np.abs(ideal)
    low, high = round_to(dtype, ideal - reach, toward_zero), round_to(dtype, ideal + reach, toward_zero)
    bound = np.maximum(high - values, values - low)
    if not (ordinary := np.isfinite(bound).all()):
        bound = np.where(low == high, 0.0, bound)
    if fusable:
        bound = np.maximum(bound, np.abs(values - ideal) + reach)
    bound = np.maximum(bound, (bound > 0) * NEGLIGIBLE)
    if not ordinary:
        certain = np.where(error < UNDEFINED, 0.0, UNDEFINED)
        bound = np.where(np.isfinite(ideal), np.fmin(bound, UNDEFINED), certain)
    return either_zero(Tensor(dtype, values, bound), inexact)


def settled(tensor: Tensor) -> Tensor:
    """The tensor after an operation that forces it to be rounded, such as a store or a bitcast.

    An element whose bound reaches no other value of the type becomes exact.
    """
    if not tensor.dtype.is_float or not tensor.is_inexact:
        return tensor
    values, dtype = tensor.values, tensor.dtype
    below = np.nextafter(np.abs(values), 0)
    gap = np.maximum(np.ldexp(1.0, np.frexp(below)[1] - dtype.precision), dtype.min_subnormal)
    gap = np.where(below == 0, dtype.min_subnormal, gap)
    alone = (tensor.bound > 0) & (tensor.bound < gap)
    return Tensor(dtype, values, np.where(alone, (values == 0) * EITHER_ZERO, tensor.bound))


def reinterpreted(x: Tensor, dtype: DType) -> Tensor:
    """The same bits as another type of that width."""
    if x.dtype is dtype:
        return x
    x = settled(x)
    values = x.values.astype(x.dtype.numpy).view(dtype.numpy)
    # A NaN's payload is unspecified.
    unsure = (x.full_bound > 0) | (x.values != x.values)
    if dtype is dtypes.int1:
        unsure, values = unsure | (values.view(np.uint8) > 1), values.view(np.uint8) == 1
    return Tensor(dtype, values, undefined_where(unsure))


def grain(values: Array) -> Array:
    """The largest power of two that divides each finite value; infinite for zero."""
    size = np.abs(values)
    fraction = size.view(np.int64) & (1 << 52) - 1
    rest = (size.view(np.int64) - (fraction & -fraction)).view(np.float64)
    return np.where(fraction != 0, size - rest, np.where(size == 0, np.inf, size))


def representable(values: Array, precision: int) -> Array:
    """Which values need no more significand bits than `precision`."""
    digits = np.frexp(values)[0] * 2.0**precision
    return np.asarray(digits == np.trunc(digits))


def subnormal(tensor: Tensor) -> Array:
    """Marks the elements that a device may flush to zero, and whose bound does not already include zero."""
    least = np.abs(tensor.values) - tensor.slack
    return np.asarray((least > 0) & (least < tensor.dtype.min_normal))


def underflowed(result: Tensor) -> Array:
    """Like `subnormal`, for a result that has been rounded. A device flushes what would round up to the
    least normal number too, since it first rounds as if the exponent had no lower limit."""
    return np.asarray(subnormal(result) | (np.abs(result.values) == result.dtype.min_normal))
