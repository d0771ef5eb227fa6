"""The loads and stores in a block of PTX, and the arithmetic on their addresses."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from ...case import Array, DType, dtypes
from ...emulator.ptx.operands import PTX_TYPES, Address
from ..addresses import ALIGNMENT, pointer_of, refined
from ..errors import Invalid, Mistake, Unknown
from ..primitives.arithmetic import add, subtract
from ..regions import width
from ..values import Tensor
from .contents import Contents, bits_type, elements, pieces

_FLOATS = {"f32": dtypes.float32, "f64": dtypes.float64}


class BlockMemory(Protocol):
    """Global memory, as the threads of a block see it. Each tensor has one element for each thread."""

    def load(self, pointer: Tensor, mask: Tensor, *, is_cached: bool) -> Tensor:
        """With `is_cached`, the load need not see any store of the launch."""

    def store(self, pointer: Tensor, mask: Tensor, value: Tensor) -> None: ...


def moved_address(name: str, a: Contents, b: Contents) -> Contents:
    """A 64-bit `add` or `sub`, whose result is an address wherever it would be one in a kernel."""
    (x,), (y,) = elements(a, dtypes.uint64), elements(b, dtypes.uint64)
    primitive = add if name == "add" else subtract
    return (refined(primitive.name, x, y, primitive(x, y)),)


class BlockAccesses:
    """Runs the `ld` and `st` instructions of one execution of a block."""

    def __init__(self, memory: BlockMemory, read: Callable[[str, str], Contents]) -> None:
        """`read` gives the contents of a register or a literal, as an operand of that type."""
        self._memory, self._read = memory, read
        self._loaded: list[Array] = []

    def load(self, opcode: str, sizes: Sequence[int], at: Address, mask: Tensor) -> list[Contents]:
        """Returns the contents of registers of these sizes, into which a narrower type is extended."""
        type = opcode.rpartition(".")[2]
        size = PTX_TYPES[type].itemsize
        dtype = _FLOATS.get(type) or dtypes.integer_type(8 * size, type.startswith("s"))
        self._loaded.append(self._covered(at, size * len(sizes), mask))
        results: list[Contents] = []
        for index, room in enumerate(sizes):
            pointer = self._pointer(at, index * size, dtype)
            x = self._memory.load(pointer, mask, is_cached="nc" in opcode.split("."))
            if dtype.is_int and room > size:
                wide = bits_type(room)
                x = Tensor(wide, x.values.astype(wide.numpy), x.error)
            results.append((x,))
        return results

    def store(self, opcode: str, sources: Sequence[str], at: Address, mask: Tensor) -> None:
        type = opcode.rpartition(".")[2]
        size, done = PTX_TYPES[type].itemsize, 0
        covered = self._covered(at, size * len(sources), mask)
        if any(np.isin(covered, each).any() for each in self._loaded):
            # A layout may give one element to several threads, and each of them runs the block.
            raise Unknown("the assembly overwrites what it loads, and may run more than once for an element")
        for source in sources:
            for part in pieces(self._read(source, type), size, 1)[0]:
                self._memory.store(self._pointer(at, done, part.dtype), mask, part)
                done += width(part.dtype)

    def _pointer(self, at: Address, further: int, pointee: DType) -> Tensor:
        distance = np.array((at.offset + further) % 2**64, np.uint64)
        (base,) = elements(self._read(at.base, "u64"), dtypes.uint64)
        step = Tensor(dtypes.uint64, np.broadcast_to(distance, base.shape))
        return pointer_of(moved_address("add", (base,), (step,))[0], pointee.pointer)

    def _covered(self, at: Address, size: int, mask: Tensor) -> Array:
        """The address of each byte that is accessed. A vector must be aligned as a whole."""
        first = self._pointer(at, 0, dtypes.uint8)
        starts = first.values[mask.values & (mask.bound == 0) & (first.bound == 0)]
        if (starts % min(size, ALIGNMENT)).any():
            raise Invalid(f"the assembly's access is not aligned to its {size} bytes", Mistake.MISALIGNED)
        return np.asarray(starts[:, None] + np.arange(size))
