"""Tensor descriptors, whose blocks the hardware may copy as a whole, in units of 16 bytes."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from ...case import Array, Buffer, HostDescriptor, dtypes
from ...case.launch import DESCRIPTOR_UNIT as UNIT
from ...semantics.errors import Invalid, Mistake, Unknown
from ...semantics.values import Tensor, undefined_where
from ..callables import Builtin, Operation
from ..errors import require
from ..run import KernelRun, operation
from ..type_objects import TensorType
from ..values import Composite, KernelValue, StaticObject
from .casts import convert
from .shape import block
from .windows import ArrayWindow, listed, offsets_of

_TF32_ULPS = 2**13
"""The units in the last place of float32 that make one of tf32."""
_WIDE_INTEGERS = (dtypes.int32, dtypes.uint32, dtypes.int64, dtypes.uint64)
_HALVES = (dtypes.float16, dtypes.bfloat16)
_ATOMIC_TYPES = {
    "add": (dtypes.int32, dtypes.uint32, dtypes.uint64, dtypes.float32, *_HALVES),
    **dict.fromkeys(("min", "max"), (*_WIDE_INTEGERS, *_HALVES)),
    **dict.fromkeys(("and", "or", "xor"), _WIDE_INTEGERS),
}


@dataclass(frozen=True)
class Descriptor(Composite):
    window: ArrayWindow
    padding: float
    rounds_to_tf32: bool = False
    layout: KernelValue = None
    """In Gluon, the layout that its blocks have in shared memory."""
    nbytes_per_cta: int = 0
    """In Gluon, the size of the part of a block that one CTA holds."""

    @property
    def type(self) -> Hashable:
        return "descriptor", self.window.dtype, self.window.block_shape

    @property
    def unit(self) -> int:
        """The number of elements in 16 bytes."""
        return UNIT // self.window.dtype.numpy.itemsize

    def attribute(self, name: str) -> KernelValue:
        window, kind = self.window, name.removeprefix("atomic_")
        match name:
            case "load" | "store":
                return Operation(f"{name}_tensor_descriptor", (self,))
            case "gather":
                return Builtin(lambda run, rows, column: self.read(run, self._lines(rows, column)))
            case "scatter":
                return Builtin(lambda run, x, rows, column: self.write(run, self._lines(rows, column), x))
            case "dtype" | "block_shape" | "strides":
                return getattr(window, name)
            case "shape":
                return tuple(convert(size, dtypes.int32) for size in window.shape)
            case "layout" | "nbytes_per_cta" if self.layout is not None:
                return getattr(self, name)
            case "type":
                return DescriptorType(self)
            case "block_type":
                return TensorType(window.dtype, window.block_shape)
            case _ if kind != name and kind in _ATOMIC_TYPES:
                return Builtin(partial(self._update, kind))
        raise Unknown(f"the reference does not know a descriptor's {name}")

    def corner(self, offsets: KernelValue) -> tuple[Tensor, ...]:
        return offsets_of(offsets, len(self.window.block_shape))

    def _lines(self, rows: KernelValue, column: KernelValue) -> tuple[Tensor, ...]:
        shape = self.window.block_shape
        require(len(shape) == 2 and shape[0] == 1 and shape[1] >= 2 * self.unit, "the block is one long row")
        require(len(block(rows).shape) == 1 and rows.shape[0] >= 8, "at least eight rows are moved")
        require(rows.dtype.is_int, "rows are picked by integers")
        return rows, *offsets_of(column, 1)

    def _coordinates(self, run: KernelRun, offsets: tuple[Tensor, ...], *, writes: bool) -> list[Array]:
        run.not_in_combiner("memory accesses")
        window = self.window
        coordinates = window.coordinates(run, offsets)
        if not run.analysing:
            steps = (*window.strides[:-1], offsets[-1])
            if window.base.values % UNIT or any(x.values % self.unit for x in steps):
                raise Invalid(
                    "a descriptor's base, stride or last offset is no multiple of 16 bytes",
                    Mistake.MISALIGNED,
                )
            axes = self._strided_axes(run)
            if any(x.values <= 0 for x in window.shape) or any(stride <= 0 for stride, _ in axes):
                raise Invalid("a descriptor's size or stride is not positive", Mistake.OUT_OF_BOUNDS)
            # Triton's tutorial on attention reaches later heads by reading on along the first one's rows.
            if writes or not run.is_captured:
                self._require_disjoint_rows(run)
        return coordinates

    def _require_disjoint_rows(self, run: KernelRun) -> None:
        moving = sorted((stride, size) for stride, size in self._strided_axes(run) if size > 1)
        if any(outer < stride * size for (stride, size), (outer, _) in pairwise(moving)):
            raise Invalid("a descriptor's rows overlap", Mistake.OUT_OF_BOUNDS)

    def _strided_axes(self, run: KernelRun) -> list[tuple[int, int]]:
        """The stride and the size of each axis that must step over those inside it, as the hardware asks.

        Scripts give any stride to an axis that a block does not extend along: `triton.tools.ragged_tma` moves
        its window with two such axes, and a batch is broadcast with a stride of zero.
        """
        axes = zip(self.window.strides, self.window.shape, self.window.block_shape, strict=True)
        return [
            (int(stride.values), int(size.values)) for stride, size, n in axes if n > 1 or not run.is_captured
        ]

    def read(self, run: KernelRun, offsets: tuple[Tensor, ...]) -> Tensor:
        window, coordinates = self.window, self._coordinates(run, offsets, writes=False)
        pointer = window.pointers(coordinates)
        padding = Tensor(window.dtype, np.full(pointer.shape, self.padding))
        if run.analysing:
            return padding
        inside = window.inside(coordinates, range(len(coordinates)))
        # Triton's tests read what a descriptor stored. No barrier makes that certain, so campaigns may not.
        with run.memory.beyond_barriers(pointer, inside, in_order=run.is_captured):
            loaded = run.memory.load(pointer, inside, padding, run.access(pointer, inside, writes=False))
        return self._copied(loaded)

    def _copied(self, x: Tensor) -> Tensor:
        """How a copy rounds to tf32 is not documented, so an element may move by a unit either way."""
        if not self.rounds_to_tf32:
            return x
        values = x.values.astype(np.float32)
        exact = (x.bound == 0) & (values.view(np.uint32) % _TF32_ULPS == 0)
        step = _TF32_ULPS * np.spacing((np.abs(values) + x.bound).astype(np.float32)).astype(np.float64)
        return Tensor(x.dtype, x.values, x.bound + np.where(exact | ~np.isfinite(step), 0.0, step))

    def write(
        self, run: KernelRun, offsets: tuple[Tensor, ...], value: KernelValue, atomic: str = ""
    ) -> None:
        window, coordinates = self.window, self._coordinates(run, offsets, writes=True)
        pointer = window.pointers(coordinates)
        require(block(value).shape == pointer.shape, "the value differs from the descriptor's block")
        value = convert(value, window.dtype)
        if run.analysing:
            return
        if any(at.min() < 0 for at in coordinates):
            raise Invalid("a descriptor is written at a negative offset", Mistake.OUT_OF_BOUNDS)
        # The unit that holds a row's last element may be written whole.
        columns, width = coordinates[-1], window.shape[-1].values
        mask = window.inside(coordinates, range(len(coordinates) - 1)) & (
            columns < width + -width % self.unit
        )
        value = self._copied(value)
        value = Tensor(value.dtype, value.values, value.bound + undefined_where(columns >= width))
        by = run.access(pointer, mask, writes=True)
        with run.memory.beyond_barriers(pointer, mask, in_order=run.is_captured):
            if atomic:
                run.atomics.update(atomic, pointer, mask, value, by=by, result_used=False)
            else:
                run.memory.store(pointer, mask, value, by)

    def _update(self, kind: str, run: KernelRun, offsets: KernelValue, value: KernelValue) -> None:
        dtype = self.window.dtype
        require(dtype in _ATOMIC_TYPES[kind], f"a descriptor has no atomic {kind} for {dtype}")
        require(block(value).dtype is dtype, "the value differs from the descriptor in type")
        self.write(run, self.corner(offsets), value, kind)


@dataclass(frozen=True)
class DescriptorType(StaticObject):
    """What `desc.type` gives."""

    of: Descriptor

    def attribute(self, name: str) -> KernelValue:
        if name not in ("block_type", "layout", "nbytes_per_cta"):
            raise Unknown(f"the reference does not know the {name} of a descriptor's type")
        return self.of.attribute(name)


@operation("make_tensor_descriptor")
def make_tensor_descriptor(
    run: KernelRun,
    base: KernelValue,
    shape: KernelValue,
    strides: KernelValue,
    block_shape: KernelValue,
    padding_option: str = "zero",
) -> Descriptor:
    window = ArrayWindow.of(base, shape, strides, block_shape)
    require(len(window.block_shape) <= 5, "a descriptor has at most five axes")
    require(listed(strides)[-1] == 1, "a descriptor's last stride is the constant 1")
    require(window.block_shape[-1] * (window.dtype.bits // 8) >= UNIT, "a block's rows have 16 bytes or more")
    return Descriptor(window, window.padding(padding_option) or 0)


def from_host(run: KernelRun, given: HostDescriptor, buffer: Buffer, base: Tensor) -> Descriptor:
    """The value of a kernel's parameter: the descriptor that the kernel could have made itself."""
    require(run.capabilities.has("descriptor:host"), "the stack takes no descriptors from the host")
    require(not (refusal := given.refusal(buffer)), refusal)
    made = make_tensor_descriptor(run, base, given.shape, given.strides, given.block_shape, given.padding)
    return replace(made, rounds_to_tf32=given.rounds_to_tf32)


def _descriptor(value: KernelValue) -> Descriptor:
    require(isinstance(value, Descriptor), "the operation needs a tensor descriptor")
    return value  # type: ignore[no-any-return]


@operation("load_tensor_descriptor")
def load_tensor_descriptor(run: KernelRun, desc: KernelValue, offsets: KernelValue) -> Tensor:
    return _descriptor(desc).read(run, desc.corner(offsets))


@operation("store_tensor_descriptor")
def store_tensor_descriptor(
    run: KernelRun, desc: KernelValue, offsets: KernelValue, value: KernelValue
) -> None:
    _descriptor(desc).write(run, desc.corner(offsets), value)
