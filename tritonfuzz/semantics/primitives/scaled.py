"""Decoding and scaling operands in microscaling formats."""

from typing import Any

import numpy as np

from ...case import DType, dtypes
from ..primitive import elementwise, primitive
from ..rounding import representable, round_to
from ..values import UNDEFINED, Tensor, undefined_where

_E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def _unpack_in_jax(jax: Any, x: Any, axis: int) -> Any:
    jnp = jax.numpy
    codes = jnp.stack((x & 15, x >> 4), axis + 1).reshape((*x.shape[:axis], -1, *x.shape[axis + 1 :]))
    exponent, fraction = (codes >> 1 & 3).astype("int32"), (codes & 1) / 2
    size = jnp.where(exponent == 0, fraction, jnp.ldexp(1 + fraction, exponent - 1))
    return jnp.where(codes >= 8, -size, size).astype("float32")


@primitive(name="unpack", jax=_unpack_in_jax)
def unpack_e2m1(x: Tensor, axis: int) -> Tensor:
    """Unpacks two four-bit floats from each byte, the low bits first."""
    doubled = x.moved(lambda array: np.repeat(array, 2, axis))
    shifts = (np.arange(doubled.shape[axis]) % 2 * 4).reshape(-1, *[1] * (len(x.shape) - axis - 1))
    codes = doubled.values >> shifts
    return Tensor(dtypes.float32, np.where(codes & 8, -1, 1) * _E2M1[codes & 7], doubled.error)


@elementwise(
    name="power_of_two", jax=lambda jax, x: jax.lax.bitcast_convert_type(x.astype("uint32") << 23, "float32")
)
def decode_e8m0(x: Tensor) -> Tensor:
    """Decodes an e8m0 scale. Some lowerings take 2^-127 for zero, and not all preserve NaN."""
    unsure = (x.values == 255) | (x.bound > 0)
    power = np.ldexp(1.0, np.where(unsure, 0, x.values.astype(np.int32) - 127))
    is_least = x.values == 0
    return Tensor(dtypes.float32, np.where(is_least, 0.0, power), is_least * power + undefined_where(unsure))


def unsigned_scale(x: Tensor) -> Tensor:
    """Tensor cores read a scale of fp8 with no sign, and an emulation with one."""
    return Tensor(x.dtype, x.values, x.bound + undefined_where(x.values < 0))


@elementwise(name="scale", jax=lambda jax, x, scale, dtype: (x * scale).astype(dtype.numpy))
def apply_scale(x: Tensor, scale: Tensor, dtype: DType) -> Tensor:
    """The product in the type that emulates the format.

    An element that is too small for this type may be kept, rounded or lost. Any other that it cannot hold is
    undefined.
    """
    values = x.values * scale.values
    error = x.slack * np.abs(scale.values) + (np.abs(x.values) + x.slack) * scale.slack
    tiny = (values != 0) & (np.minimum(np.abs(values), np.abs(scale.values)) < dtype.min_normal)
    error = error + tiny * np.abs(values)
    held = (representable(values, dtype.precision) | tiny) & (np.abs(scale.values) <= dtype.max)
    held = held & (np.abs(values) + error <= dtype.max)
    error = error + (error > 0) * dtype.min_normal
    return Tensor(dtype, np.where(held, round_to(dtype, values), 0.0), np.where(held, error, UNDEFINED))
