"""Descriptors of shared memory, and the ordinary accesses through them."""

from __future__ import annotations

from dataclasses import replace
from math import prod

import numpy as np

from ...case import Array, Buffer, DType, Launch, Role, dtypes
from ...semantics.atomics import Atomics
from ...semantics.errors import Invalid, Mistake, UndefinedUse
from ...semantics.memory import LaunchMemory
from ...semantics.regions import pointers, width
from ...semantics.rounding import settled
from ...semantics.values import Tensor, undefined_where
from ..errors import require
from ..ops import to_tensor
from ..ops.promotion import common_shape
from ..ops.shape import block, spread
from ..run import KernelRun
from ..values import KernelValue
from .legality import check_register_layout, check_shared_layout
from .names import builtin
from .storage import SHARED
from .views import MemoryView


class SharedView(MemoryView):
    CLASS = "shared_memory_descriptor"
    SPACE = SHARED

    def picked(self, run: KernelRun, indices: Tensor, axis: int, active: Array | bool = True) -> Array:
        """The cells that a gather or a scatter reaches: each element's place, moved along the axis."""
        require(
            indices.dtype.is_int and len(indices.shape) == len(self.shape), "indices have the view's rank"
        )
        require(isinstance(axis, int) and 0 <= axis < len(self.shape), f"there is no axis {axis!r}")
        others = (
            n <= size for i, (n, size) in enumerate(zip(indices.shape, self.shape, strict=True)) if i != axis
        )
        require(all(others), "the indices are larger than the descriptor")
        if not run.analysing:
            if ((indices.full_bound > 0) & active).any():
                raise UndefinedUse("an index into shared memory")
            if (((indices.values < 0) | (indices.values >= self.shape[axis])) & active).any():
                raise Invalid("an index is outside its descriptor of shared memory", Mistake.OUT_OF_BOUNDS)
        at = list(np.indices(indices.shape, sparse=True))
        at[axis] = np.clip(indices.values.astype(np.int64), 0, self.shape[axis] - 1)
        return np.asarray(self.cells[tuple(at)])


@builtin("gl.allocate_shared_memory")
def allocate_shared_memory(
    run: KernelRun, element_ty: DType, shape: KernelValue, layout: KernelValue, value: KernelValue = None
) -> SharedView:
    view = SharedView.allocate(run, element_ty, shape, layout, value)
    check_shared_layout(run, layout, view.dtype, view.shape)
    return view


@builtin("shared_memory_descriptor.load")
def load(run: KernelRun, self: SharedView, layout: KernelValue) -> Tensor:
    check_register_layout(run, layout, len(self.shape))
    return self.load(run)


@builtin("shared_memory_descriptor.store")
def store(run: KernelRun, self: SharedView, value: KernelValue) -> None:
    self.store(run, value)


@builtin("shared_memory_descriptor.slice")
def slice_(run: KernelRun, self: SharedView, start: int, length: int, dim: int = 0) -> SharedView:
    return self.sliced(start, length, dim)


@builtin("shared_memory_descriptor.index", "tensor_memory_descriptor.index")
def index(run: KernelRun, self: MemoryView, index: KernelValue) -> MemoryView:
    return self.indexed(run, index)


@builtin("shared_memory_descriptor.permute")
def permute(run: KernelRun, self: SharedView, order: tuple[int, ...]) -> SharedView:
    require(sorted(order) == list(range(len(self.shape))), f"{order} is no order of the axes")
    return self.moved(lambda cells: cells.transpose(order))


@builtin("shared_memory_descriptor.reshape")
def reshape(run: KernelRun, self: SharedView, shape: tuple[int, ...]) -> SharedView:
    require(prod(shape) == self.cells.size and min(shape) > 0, "reshape keeps the number of elements")
    return self.moved(lambda cells: cells.reshape(shape))


@builtin(
    "shared_memory_descriptor.reinterpret",
    "shared_memory_descriptor._reinterpret",
    "tensor_memory_descriptor.reinterpret",
    "tensor_memory_descriptor._reinterpret",
)
def reinterpret(
    run: KernelRun,
    self: MemoryView,
    dtype: DType | None = None,
    shape: KernelValue = None,
    layout: KernelValue = None,
) -> MemoryView:
    return self.reinterpreted(dtype, shape, layout)


@builtin("shared_memory_descriptor._keep_alive")
def keep_alive(run: KernelRun, self: SharedView) -> None:
    """Like any use of the descriptor, this extends its `Lifetime`."""


@builtin("shared_memory_descriptor.gather")
def gather(run: KernelRun, self: SharedView, indices: KernelValue, axis: int) -> Tensor:
    cells = self.picked(run, block(indices), axis)
    return replace(self, cells=cells, is_picked=True).load(run)


def scattered(
    run: KernelRun, view: SharedView, values: KernelValue, indices: KernelValue, axis: int, mask: KernelValue
) -> tuple[Tensor, Array, Array]:
    """Broadcasts a scatter's operands, and returns its values, its cells and its mask."""
    require(block(values).dtype is view.dtype, "the values differ from the descriptor in type")
    mask = to_tensor(True if mask is None else mask)
    require(mask.dtype is dtypes.int1, "a mask is int1")
    if mask.error is not None and not run.analysing:
        raise UndefinedUse("a mask")
    shape = common_shape(values, block(indices), mask)
    active = spread(mask, shape).values
    return spread(values, shape), view.picked(run, spread(indices, shape), axis, active), active


@builtin("shared_memory_descriptor.scatter")
def scatter(run: KernelRun, self: SharedView, values: KernelValue, indices: KernelValue, axis: int) -> None:
    """A cell that several elements reach gets one of them, so it is undefined unless they agree."""
    values, cells, _ = scattered(run, self, values, indices, axis, None)
    if run.analysing:
        return
    places, first, group = np.unique(cells.ravel(), return_index=True, return_inverse=True)
    flat = values.moved(np.ravel)
    bits = flat.values.view(f"u{flat.values.itemsize}")
    error = np.zeros(places.size)
    np.maximum.at(error, group, flat.full_bound + undefined_where(bits != bits[first][group]))
    replace(self, cells=places, is_picked=True).store(run, Tensor(self.dtype, flat.values[first], error))


def _register_atomic(kind: str) -> None:
    @builtin(f"shared_memory_descriptor.atomic_scatter_{kind}")
    def atomic_scatter(
        run: KernelRun,
        self: SharedView,
        values: KernelValue,
        indices: KernelValue,
        axis: int,
        mask: KernelValue = None,
    ) -> Tensor:
        require(self.dtype.is_int or kind in ("add", "xchg"), f"there is no atomic {kind} for {self.dtype}")
        values, cells, active = scattered(run, self, values, indices, axis, mask)
        if run.analysing:
            return values  # type: ignore[no-any-return]
        places, at = np.unique(cells, return_inverse=True)
        touched = replace(self, cells=places, is_picked=True)
        old, new = _updated(run, kind, settled(touched.load(run)), at.reshape(cells.shape), active, values)
        touched.store(run, new)
        return old


def _updated(
    run: KernelRun, kind: str, held: Tensor, at: Array, active: Array, values: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns the old values and the new contents. Atomics contend as they do in global memory, so the update
    runs on a buffer of its own."""
    launch = Launch((Buffer("cells", held.dtype, held.shape, Role.BOTH, data=held.values),))
    memory, base = LaunchMemory(launch, {}), pointers(launch)["cells"]
    (region,) = memory.regions
    region.error[:] = held.bound
    pointer = Tensor(base.dtype, base.values + at * width(held.dtype))
    old = Atomics(memory, {}, False).update(kind, pointer, active, values, by=run.here, result_used=True)
    return old, region.held(np.arange(region.size))


for _kind in ("add", "max", "min", "and", "or", "xor", "xchg"):
    _register_atomic(_kind)
