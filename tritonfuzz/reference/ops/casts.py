"""Literals, and the front end's rules for casts."""

from functools import lru_cache

import numpy as np

from ...case import DType, dtypes
from ...semantics import addresses
from ...semantics.primitives.casts import convert_numbers, reinterpret
from ...semantics.primitives.logic import maximum, minimum
from ...semantics.rounding import round_to, rounded
from ...semantics.values import Tensor
from ..errors import Rejected, require
from ..run import KernelRun, operation
from ..type_objects import TensorType
from ..values import KernelValue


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


def literal_type(value: KernelValue) -> DType:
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


def to_tensor(value: KernelValue) -> Tensor:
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
        return addresses.keeping_foreign(Tensor(dtype, tensor.values, tensor.error), tensor)
    if source.is_pointer:
        require(dtype.is_int and dtype.bits in (1, 64), "a pointer becomes only a 64-bit integer or an int1")
        return convert(addresses.integer_of(tensor, dtype if dtype.bits == 64 else dtypes.int64), dtype)
    if dtype.is_pointer:
        require(source.is_int and source.bits == 64, "only a 64-bit integer becomes a pointer")
        return addresses.pointer_of(tensor, dtype)
    require(
        not (source.is_fp8 and dtype.is_int) and not (source.is_int and dtype.is_fp8), "fp8 is no integer"
    )
    if tensor.addresses is not None:
        return addresses.converted(tensor, dtype)
    result = convert_numbers(tensor, dtype, toward_zero)
    if tensor.contiguity and dtype.is_int and dtype.bits > source.bits:
        result.contiguity = tensor.contiguity
    return result


def within_range(run: KernelRun, x: Tensor, dtype: DType) -> Tensor:
    """Clamps a float that is about to be rounded to fp8, where the targets' own conversion does so."""
    if (
        not (dtype.is_fp8 and x.dtype.is_float and 8 < x.dtype.bits < 64 and run.capabilities.saturates_fp8)
        or dtype.is_fnuz
    ):
        return x
    return minimum(maximum(x, Tensor(x.dtype, dtype.min), True), Tensor(x.dtype, dtype.max), True)


@operation("cast")
def cast(
    run: KernelRun,
    input: KernelValue,
    dtype: DType | TensorType,
    fp_downcast_rounding: str | None = None,
    bitcast: bool = False,
) -> Tensor:
    x = to_tensor(input)
    dtype = dtype.scalar if isinstance(dtype, TensorType) else dtype
    require(isinstance(dtype, DType), "a cast needs a type")
    if x.dtype is dtype:
        return x
    if x.dtype.is_pointer or dtype.is_pointer:
        run.not_in_combiner("casts of pointers")
    elif bitcast:
        require(x.dtype.bits == dtype.bits, "a bitcast keeps the width")
        return convert(x, dtype) if x.addresses is not None and dtype.is_int else reinterpret(x, dtype)
    narrows = x.dtype.is_float and dtype.is_float and dtype.bits < x.dtype.bits
    require(narrows or fp_downcast_rounding is None, "only a narrowing float cast takes a rounding mode")
    if fp_downcast_rounding == "rtz":
        return convert(x, dtype, toward_zero=True)
    return convert(within_range(run, x, dtype), dtype)


@operation("to_tensor")
def _to_tensor(run: KernelRun, x: KernelValue) -> Tensor:
    return to_tensor(x)
