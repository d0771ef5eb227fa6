"""The operations that create tensors or rearrange their elements."""

from functools import lru_cache
from math import prod

import numpy as np

from ...case import DType, dtypes
from ...semantics.primitives.shape import (
    broadcasted,
    check_gather,
    concatenate,
    flip,
    gathered,
    in_any_order,
    permute,
    reshape,
    split_pairs,
)
from ...semantics.values import Tensor
from ..errors import Rejected, require
from ..run import LIBRARY, KernelRun, operation
from ..values import KernelValue
from .casts import constant, convert, to_tensor
from .promotion import checked_shape, common_shape, unless_kept


def block(x: KernelValue) -> Tensor:
    require(isinstance(x, Tensor) and x.shape, "the operation needs a tensor, not a scalar")
    return x  # type: ignore[no-any-return]


def wrap_axis(axis: KernelValue, rank: int) -> int:
    require(isinstance(axis, int) and -rank <= axis < rank, f"there is no axis {axis!r}")
    return int(axis % rank)


def _listed(items: tuple[KernelValue, ...]) -> tuple[KernelValue, ...]:
    """`f(x, a, b)` and `f(x, (a, b))` mean the same."""
    return items[0] if len(items) == 1 and isinstance(items[0], tuple) else items


def spread(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    if x.shape == shape:
        return x
    fits = all(size in (1, wanted) for size, wanted in zip(reversed(x.shape), reversed(shape), strict=False))
    if not fits or len(x.shape) > len(shape):
        raise Rejected(f"{x.shape} does not broadcast to {shape}")
    return broadcasted(x, shape)


@operation("arange")
def arange(run: KernelRun, start: int, end: int) -> Tensor:
    require(isinstance(start, int) and isinstance(end, int) and start >= 0, "arange needs constants from 0")
    checked_shape((end - start,))
    ramp = Tensor(dtypes.int32, np.arange(start, end, dtype=np.int32))
    ramp.contiguity = ramp.shape
    return ramp


@operation("full")
def full(run: KernelRun, shape: KernelValue, value: KernelValue, dtype: DType) -> Tensor:
    require(isinstance(dtype, DType), "a tensor needs a type")
    if isinstance(value, float) and value:  # Triton makes a zero of any type, and converts no other literal.
        require(not dtype.is_int or dtype.bits == 1, "a float literal cannot fill a tensor of integers")
    scalar = convert(value, dtype) if isinstance(value, Tensor) else constant(value, dtype)
    require(not scalar.shape, "full takes a scalar")
    return spread(scalar, checked_shape(shape))


@operation("zeros")
def zeros(run: KernelRun, shape: KernelValue, dtype: DType) -> Tensor:
    return full(run, shape, 0, dtype)


@operation("zeros_like")
def zeros_like(run: KernelRun, input: KernelValue) -> Tensor:
    require(isinstance(input, Tensor), "zeros_like needs a tensor")
    return full(run, input.shape, 0, input.dtype)


@operation("broadcast_to")
def broadcast_to(run: KernelRun, input: KernelValue, *shape: KernelValue) -> Tensor:
    x, wanted = to_tensor(input), checked_shape(_listed(shape))
    require(len(x.shape) in (0, len(wanted)), "broadcast_to keeps the rank")
    return spread(x, wanted)


@operation("broadcast")
def broadcast(run: KernelRun, input: KernelValue, other: KernelValue) -> tuple[Tensor, Tensor]:
    a, b = to_tensor(input), to_tensor(other)
    shape = common_shape(a, b)
    return spread(a, shape), spread(b, shape)


@operation("expand_dims")
def expand_dims(run: KernelRun, input: KernelValue, axis: KernelValue) -> Tensor:
    x, axes = to_tensor(input), axis if isinstance(axis, tuple) else (axis,)
    result = reshape(x, _with_ones(x.shape, axes))
    if x.contiguity:
        result.contiguity = _with_ones(x.contiguity, axes)
    return result


@lru_cache(maxsize=1024)
def _with_ones(sizes: tuple[int, ...], axes: tuple[KernelValue, ...]) -> tuple[int, ...]:
    widened = list(sizes)
    for position in sorted(wrap_axis(each, len(sizes) + len(axes)) for each in axes):
        widened.insert(position, 1)
    return tuple(widened)


@operation("unsqueeze")
def unsqueeze(run: KernelRun, x: KernelValue, dim: int) -> Tensor:
    return expand_dims(run, x, dim)


@operation("squeeze")
def squeeze(run: KernelRun, x: KernelValue, dim: int) -> Tensor:
    axis = wrap_axis(dim, len(block(x).shape))
    require(x.shape[axis] == 1, "only an axis of one element can be squeezed")
    return reshape(x, x.shape[:axis] + x.shape[axis + 1 :])


@operation("reshape")
def _reshape(run: KernelRun, input: KernelValue, *shape: KernelValue, can_reorder: bool = False) -> Tensor:
    wanted = checked_shape(_listed(shape))
    require(prod(wanted) == block(input).values.size, "reshape keeps the number of elements")
    if can_reorder or input.unordered:
        return in_any_order(reshape(input.unordered or input, wanted))
    return reshape(input, wanted)


def item(run: KernelRun, input: KernelValue) -> Tensor:
    require(block(input).values.size == 1, "item needs a tensor of one element")
    return reshape(input, ())


LIBRARY["item"] = item


def as_a_whole(x: KernelValue, axis: int | None) -> Tensor:
    """The operand of an operation that ignores the order of elements along an axis, or along all of them.

    A tensor that is undefined only because it was reordered is defined again for such an operation.
    """
    if (contents := block(x).unordered) and (
        axis is None or x.shape[wrap_axis(axis, len(x.shape))] == prod(x.shape)
    ):
        return contents
    return block(x)


@operation("view")
def view(run: KernelRun, input: KernelValue, *shape: KernelValue) -> Tensor:
    return _reshape(run, input, *shape, can_reorder=True)


@operation("ravel")
def ravel(run: KernelRun, x: KernelValue, can_reorder: bool = False) -> Tensor:
    return _reshape(run, x, block(x).values.size, can_reorder=can_reorder)


@operation("permute")
def _permute(run: KernelRun, input: KernelValue, *dims: KernelValue) -> Tensor:
    order = _listed(dims)
    require(sorted(order) == list(range(len(block(input).shape))), f"{order} is no order of the axes")
    return permute(input, order)


@operation("trans")
def trans(run: KernelRun, input: KernelValue, *dims: KernelValue) -> Tensor:
    rank = len(block(input).shape)
    return _permute(run, input, *(dims or (*range(rank - 2), rank - 1, rank - 2)))


@operation("flip")
def _flip(run: KernelRun, x: KernelValue, dim: int | None = None) -> Tensor:
    if not run.capabilities.has("flip:exact"):
        x = unless_kept(run, "sum", x)
    return flip(x, wrap_axis(-1 if dim is None else dim, len(block(x).shape)))


@operation("join")
def join(run: KernelRun, a: KernelValue, b: KernelValue) -> Tensor:
    a, b = broadcast(run, a, b)
    require(a.dtype is b.dtype, "join needs operands of one type")
    checked_shape((*a.shape, 2))
    return concatenate(reshape(a, (*a.shape, 1)), reshape(b, (*a.shape, 1)), len(a.shape))


@operation("split")
def split(run: KernelRun, a: KernelValue) -> tuple[Tensor, Tensor]:
    require(block(a).shape[-1] == 2, "split needs a last axis of two")
    return split_pairs(a)


@operation("interleave")
def interleave(run: KernelRun, a: KernelValue, b: KernelValue) -> Tensor:
    joined = join(run, a, b)
    return reshape(joined, (*joined.shape[:-2], prod(joined.shape[-2:])))


@operation("cat")
def cat(
    run: KernelRun, input: KernelValue, other: KernelValue, can_reorder: bool = False, dim: int = 0
) -> Tensor:
    require(
        block(input).shape == block(other).shape and input.dtype is other.dtype, "cat needs like operands"
    )
    joined = concatenate(input.unordered or input, other.unordered or other, wrap_axis(dim, len(input.shape)))
    return in_any_order(joined) if can_reorder or input.unordered or other.unordered else joined


@operation("gather")
def gather(run: KernelRun, src: KernelValue, index: KernelValue, axis: int) -> Tensor:
    axis = wrap_axis(axis, len(block(src).shape))
    others = [[size for i, size in enumerate(block(x).shape) if i != axis] for x in (src, index)]
    require(index.dtype.is_int and len(src.shape) == len(index.shape), "gather needs integers of its rank")
    require(others[0] == others[1], "gather's index differs from its source along one axis only")
    if not run.analysing:
        check_gather(src, index, axis)
    return gathered(src, index, axis)
