"""What descriptors of shared memory and of tensor memory have in common: each is a view of an allocation."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from math import prod
from typing import ClassVar, Self

import numpy as np

from ...case import Array, DType, dtypes
from ...semantics.errors import Invalid, Mistake, UndefinedUse, Unknown
from ...semantics.regions import width
from ...semantics.values import Tensor
from ..callables import Operation, compile_time
from ..errors import require
from ..ops import to_tensor
from ..ops.shape import block
from ..run import LIBRARY, KernelRun
from ..values import INFERRED, Composite, KernelValue, StaticObject
from .cta import Cta
from .layouts import INFER, GivenLayout, checked_layout, shape_per_cta
from .lifetimes import Lifetime
from .ordering import Event
from .storage import SHARED, Storage


def scalar(run: KernelRun, value: KernelValue, place: str) -> int:
    """The value of an integer or a predicate that steers an operation."""
    number = to_tensor(value)
    require(number.dtype.is_int and not number.shape, f"{place} is an integer scalar")
    if number.error is not None and not run.analysing:
        raise UndefinedUse(place)
    return int(number.values)


def happens(run: KernelRun, pred: KernelValue = True) -> bool:
    """Whether an operation with this predicate takes effect. None does during static analysis."""
    return bool(scalar(run, pred, "a predicate")) and not run.analysing


@dataclass(frozen=True)
class ViewType(StaticObject):
    """What `descriptor.type` gives."""

    element_ty: DType
    shape: tuple[int, ...]
    layout: KernelValue

    def attribute(self, name: str) -> KernelValue:
        match name:
            case "element_ty" | "shape" | "layout":
                return getattr(self, name)
            case "get_reg_layout":
                return INFER
            case "is_block":
                return compile_time(lambda: False)
        raise Unknown(f"the reference does not know a descriptor type's {name}")


def bytes_per_cta(dtype: DType, shape: tuple[int, ...], layout: KernelValue, ctas: int) -> int:
    return prod(shape if ctas == 1 else shape_per_cta(shape, layout.attribute("cga_layout"))) * width(dtype)


@dataclass(frozen=True, eq=False)
class MemoryView(Composite):
    CLASS: ClassVar[str]
    """The prefix under which its methods are registered."""
    SPACE: ClassVar[str]

    storage: Storage
    cells: Array
    """For each element, its place in the storage."""
    layout: KernelValue
    ctas: int
    is_slice: bool = False
    """Whether it may leave gaps in memory."""
    fault: str = ""
    """How it lies outside its allocation. That is harmless while every use of it is predicated off."""
    is_picked: bool = False
    """Whether its cells are those that the indices of a gather or a scatter reach."""

    @classmethod
    def allocate(
        cls, run: KernelRun, dtype: DType, shape: KernelValue, layout: KernelValue, value: KernelValue
    ) -> Self:
        require(isinstance(dtype, DType), "an allocation needs a type")
        cells = _numbered(shape)
        storage = Storage(cls.SPACE, dtype, cells.size, Lifetime(run.steps, run.steps))
        view = cls(storage, cells, checked_layout(layout), Cta.of(run).count)
        if value is not None:
            view.store(run, value)
        return view

    @classmethod
    def checked(cls, value: KernelValue) -> Self:
        require(isinstance(value, cls), f"the operation needs a descriptor of {cls.SPACE}")
        return value  # type: ignore[no-any-return]

    @property
    def dtype(self) -> DType:
        return self.storage.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def type(self) -> Hashable:
        return self.SPACE, self.dtype, self.shape

    @property
    def nbytes_per_cta(self) -> int:
        return bytes_per_cta(self.dtype, self.shape, self.layout, self.ctas)

    def attribute(self, name: str) -> KernelValue:
        match name:
            case "dtype" | "shape" | "layout" | "nbytes_per_cta":
                return getattr(self, name)
            case "rank":
                return len(self.shape)
            case "numel":
                return self.cells.size
            case "type":
                return ViewType(self.dtype, self.shape, self.layout)
        if f"{self.CLASS}.{name}" not in LIBRARY:
            raise Unknown(f"the reference does not know {self.CLASS}.{name}")
        return Operation(f"{self.CLASS}.{name}", (self,))

    def stand_in(self) -> Tensor:
        """A tensor of the view's type, for static analysis."""
        return Tensor(self.dtype, np.zeros(self.shape))

    @property
    def members(self) -> tuple[KernelValue, ...]:
        return (self.storage.lifetime,)

    def read(self, cta: Cta, event: Event) -> Tensor:
        self.require_inside()
        if self.SPACE == SHARED:
            cta.reaches(self.storage.lifetime, event, writes=False)
        return self.storage.read(self.cells, event)

    def write(self, cta: Cta, value: Tensor, event: Event) -> None:
        self.require_inside()
        if self.SPACE == SHARED:
            cta.reaches(self.storage.lifetime, event, writes=True)
        self.storage.write(self.cells, value, event)

    def fits(self, value: KernelValue) -> Tensor:
        alike = block(value).shape == self.shape and value.dtype is self.dtype
        require(alike, "the value differs from the descriptor in shape or type")
        return block(value)

    def load(self, run: KernelRun) -> Tensor:
        if run.analysing:
            return self.stand_in()
        cta = Cta.of(run)
        value = self.read(cta, event := cta.do("a load", self._sharing(run)))
        cta.loaded[value] = event
        return value

    def store(self, run: KernelRun, value: KernelValue, pred: KernelValue = True) -> None:
        self.fits(value)
        if happens(run, pred):
            cta = Cta.of(run)
            self.write(cta, value, cta.do("a store", self._sharing(run)))

    def _sharing(self, run: KernelRun) -> Hashable | None:
        """An operation divides a view among the CTAs in the same way each time, unless indices pick it."""
        if self.SPACE != SHARED:
            return None
        return (run.site, run.steps) if self.is_picked else run.site

    def moved(self, move: Callable[[Array], Array]) -> Self:
        """A view with other axes, whose layout Triton infers."""
        return replace(self, cells=move(self.cells), layout=INFERRED)

    def sliced(self, start: int, length: int, dim: int) -> Self:
        require(all(isinstance(n, int) for n in (start, length, dim)), "a slice is given by constants")
        require(0 <= dim < len(self.shape), f"there is no axis {dim}")
        require(0 <= start < start + length <= self.shape[dim], "the slice is outside the descriptor")
        return replace(self, cells=self.cells.take(range(start, start + length), dim), is_slice=True)

    def indexed(self, run: KernelRun, index: KernelValue) -> Self:
        require(to_tensor(index).dtype is dtypes.int32, "a descriptor's index is int32")
        require(len(self.shape) > 1, "indexing a descriptor must leave an axis")
        at = scalar(run, index, "a descriptor's index")
        if run.analysing or 0 <= at < self.shape[0]:
            return replace(self, cells=self.cells[0 if run.analysing else at])
        fault = f"index {at} is outside a descriptor's {self.shape[0]} buffers"
        return replace(self, cells=self.cells[0], fault=fault)

    def require_inside(self) -> None:
        if self.fault:
            raise Invalid(self.fault, Mistake.OUT_OF_BOUNDS)

    def reinterpreted(self, dtype: DType | None, shape: KernelValue, layout: KernelValue) -> Self:
        """The same bytes as another type, shape or layout.

        Which element lands where is known if only the type changes, or if neither layout permutes its bytes.
        Otherwise the new view can be written and read back, but cannot read what the old one wrote.
        """
        dtype, cells = dtype or self.dtype, _numbered(self.shape if shape is None else shape)
        same_layout = layout is None or (layout is not INFERRED and layout == self.layout)
        layout = self.layout if layout is None else checked_layout(layout)
        mine, order = self.cells.ravel(), _plain_order(layout, cells.ndim)
        in_order = same_layout and cells.shape == self.shape and width(dtype) == width(self.dtype)
        if not in_order and self.ctas == 1 and order and (own := _plain_order(self.layout, self.cells.ndim)):
            in_order = not self.is_slice and cells.size * width(dtype) == mine.size * width(self.dtype)
            mine = self.cells.transpose(own).ravel()
            cells = _numbered(tuple(cells.shape[axis] for axis in order)).transpose(np.argsort(order))
        if cells.size * width(dtype) > mine.size * width(self.dtype) and self.SPACE == SHARED:
            raise Unknown("the reference does not know a reinterpretation that is larger than its source")
        # Two inferred layouts need not be equal, so each gets a storage of its own.
        key = object() if layout is INFERRED and not same_layout else (layout, cells.shape)
        storage = self.storage.reinterpreted(mine, dtype, cells.size, in_order, key)
        return replace(self, storage=storage, cells=cells, layout=layout, is_slice=False)


def _numbered(shape: KernelValue) -> Array:
    sizes = isinstance(shape, tuple) and shape and all(isinstance(size, int) and size > 0 for size in shape)
    require(sizes, "a descriptor's shape is a list of positive constants")
    return np.arange(prod(shape)).reshape(shape)


def _plain_order(layout: KernelValue, rank: int) -> tuple[int, ...]:
    """The axes from the slowest to the fastest, if the layout neither swizzles nor pads. Else none."""
    if not isinstance(layout, GivenLayout) or layout.kind != "SwizzledSharedLayout":
        return ()
    if layout.attribute("max_phase") != 1 or (buffers := rank - layout.attribute("rank")) < 0:
        return ()
    return (*range(buffers), *(buffers + axis for axis in reversed(layout.attribute("order"))))
