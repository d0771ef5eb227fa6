"""Constants, conversions and bitcasts."""

from functools import lru_cache
from typing import Any

import numpy as np

from ...case import DType, dtypes
from ..errors import Rejected, Unknown, require
from ..origins import Cause, undefined_by
from ..primitive import lanewise
from ..rounding import MARGIN, ULP64, reinterpreted, representable, round_to, rounded
from ..run import Run, operation
from ..values import UNDEFINED, Tensor, Value, computed_from, undefined_where


def constant(value: float, dtype: DType) -> Tensor:
    """A literal as a scalar of the type."""
    return _constant(value, dtype) if value else Tensor(dtype, value)  # 0.0 and -0.0 hash alike.


@lru_cache(maxsize=4096)
def _constant(value: float, dtype: DType) -> Tensor:
    if dtype.is_float:
        # Triton hands narrower constants to its builder as C floats.
        return rounded(dtype, value if dtype is dtypes.float64 else round_to(dtypes.float32, value))
    require(dtype.is_int, "a literal cannot be a pointer")
    return Tensor(dtype, np.array(int(value) % 2**64, np.uint64).astype(dtype.numpy))


def literal_type(value: Value) -> DType:
    if isinstance(value, bool):
        return dtypes.int1
    if isinstance(value, float):
        single = dtypes.float32
        fits = single.min_normal <= abs(value) <= single.max or value == 0 or not np.isfinite(value)
        return single if fits else dtypes.float64
    if isinstance(value, int):
        for dtype in (dtypes.int32, dtypes.uint32, dtypes.int64, dtypes.uint64):
            if dtype.min <= value <= dtype.max:
                return dtype
    raise Rejected(f"{value!r} is not a number or a tensor")


def to_tensor(value: Value) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return _integer(value) if type(value) is int else constant(value, literal_type(value))


@lru_cache(maxsize=4096)
def _integer(value: int) -> Tensor:
    return constant(value, literal_type(value))


def convert(tensor: Tensor, dtype: DType, toward_zero: bool = False) -> Tensor:
    source = tensor.dtype
    if source is dtype:
        return tensor
    if source.pointee and dtype.pointee:
        return Tensor(dtype, tensor.values, tensor.error)
    if source.is_pointer or dtype.is_pointer:
        raise Unknown("the reference does not know casts between pointers and numbers")
    require(
        not (source.is_fp8 and dtype.is_int) and not (source.is_int and dtype.is_fp8), "fp8 is no integer"
    )
    result = _convert(tensor, dtype, toward_zero)
    if tensor.contiguity and dtype.is_int and dtype.bits > source.bits:
        result.contiguity = tensor.contiguity
    return result


def _convert_in_jax(jax: Any, x: Any, dtype: DType, toward_zero: bool) -> Any:
    jnp = jax.numpy
    if dtype is dtypes.int1:
        return x != 0
    if not dtype.is_float or not (toward_zero or dtype.bits < 32):
        return jax.lax.convert_element_type(x, dtype.numpy)
    # XLA rounds twice on its way to a narrow type, so pick among the result's neighbours.
    wide, near = x.astype(jnp.float64), x.astype(jnp.float64).astype(dtype.numpy)
    bits = jax.lax.bitcast_convert_type(near, f"uint{dtype.bits}")
    over = jnp.abs(near.astype(jnp.float64)) > jnp.abs(wide)
    other = jax.lax.bitcast_convert_type(jnp.where(over, bits - 1, bits + 1), dtype.numpy)
    closer = jnp.abs(other.astype(jnp.float64) - wide) < jnp.abs(near.astype(jnp.float64) - wide)
    return jnp.where(over if toward_zero else closer & jnp.isfinite(near.astype(jnp.float64)), other, near)


@lanewise(jax=_convert_in_jax)
def _convert(x: Tensor, dtype: DType, toward_zero: bool) -> Tensor:
    if dtype.is_float:
        return _to_float(x, dtype, toward_zero)
    if not x.dtype.is_float:
        return Tensor(dtype, x.values.astype(dtype.numpy), x.error)
    slack = x.slack * MARGIN
    if dtype is dtypes.int1:
        return Tensor(dtype, x.values != 0, undefined_where((slack > 0) & ~(np.abs(x.values) > slack)))
    whole = np.trunc(x.values)
    low, high = (np.trunc(x.values - slack), np.trunc(x.values + slack)) if x.is_inexact else (whole, whole)
    outside = ~((high >= dtype.min) & (low < float(dtype.max + 1))) & (x.bound < UNDEFINED)
    known = (low == high) & ~outside
    error = undefined_where(~known & ~outside) + undefined_by(Cause.FLOAT_TO_INT, outside)
    return Tensor(dtype, np.where(known, whole, 0).astype(dtype.numpy), error)


def _to_float(x: Tensor, dtype: DType, toward_zero: bool) -> Tensor:
    source, ideal, error = x.dtype, x.values.astype(np.float64, copy=False), x.slack
    held = source.precision <= dtype.precision and source.max <= dtype.max
    if held if source.is_float else source.bits <= dtype.precision:
        return Tensor(dtype, ideal, x.error)
    if source.is_int and source.bits >= 32 and dtype.bits < 64 and (magnitude := np.abs(ideal)).max() > 2**24:
        # float64 has rounded the largest integers once already, and a device may go through float32.
        error = x.bound + np.where(magnitude >= 2**53, magnitude * ULP64, 0.0)
        if dtype.bits < 32:
            error = error + np.where(representable(ideal, 24), 0.0, magnitude * 2.0**-24)
    result = computed_from(rounded(dtype, ideal, error, toward_zero=toward_zero), x)
    if dtype.is_fp8:
        # Whether fp8 saturates or overflows depends on the target.
        beyond = np.abs(ideal) + x.bound > dtype.max
        return Tensor(dtype, np.where(beyond, 0, result.values), np.where(beyond, UNDEFINED, result.bound))
    return result


@lanewise(name="bitcast", jax=lambda jax, x, dtype: jax.lax.bitcast_convert_type(x, dtype.numpy))
def reinterpret(x: Tensor, dtype: DType) -> Tensor:
    return reinterpreted(x, dtype)


@operation("cast")
def cast(
    run: Run, input: Value, dtype: DType, fp_downcast_rounding: str | None = None, bitcast: bool = False
) -> Tensor:
    x = to_tensor(input)
    require(isinstance(dtype, DType), "a cast needs a type")
    if x.dtype is dtype:
        return x
    if bitcast and not (x.dtype.is_pointer or dtype.is_pointer):
        require(x.dtype.bits == dtype.bits, "a bitcast keeps the width")
        return reinterpret(x, dtype)
    narrows = x.dtype.is_float and dtype.is_float and dtype.bits < x.dtype.bits
    require(narrows or fp_downcast_rounding is None, "only a narrowing float cast takes a rounding mode")
    return convert(x, dtype, fp_downcast_rounding == "rtz")


@operation("to_tensor")
def _to_tensor(run: Run, x: Value) -> Tensor:
    return to_tensor(x)
