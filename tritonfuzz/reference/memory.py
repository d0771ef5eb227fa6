"""Global memory: its contents with their bounds, and the checks for overruns and races."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..case import Array, Buffer, Launch, Site
from .errors import Invalid, Unknown
from .rounding import reinterpreted, settled
from .values import NEGLIGIBLE, UNDEFINED, Tensor

_REGION_BITS = 40
"""A pointer's value is its buffer's number above this many bits of element offset."""
_NO_PROGRAM = 0
"""An epoch before every program's first."""
_NEVER = np.iinfo(np.int32).max


@dataclass(frozen=True, eq=False)
class Expected:
    """What a writable buffer holds after the launch, in the buffer's shape."""

    values: Array
    bound: Array
    """Zero where the bits must match, infinite where the lane is undefined."""
    written: Array
    """Elements that are not written must keep the bytes that they started with."""

    @cached_property
    def checked(self) -> Array:
        """Written lanes that are exact or bounded within 1% of their magnitude."""
        with np.errstate(invalid="ignore"):
            magnitude = np.nan_to_num(self.values.astype(np.float64), posinf=0, neginf=0)
        return np.asarray(self.written & (self.bound <= np.maximum(0.01 * np.abs(magnitude), NEGLIGIBLE)))


def _base(buffer: Buffer, number: int) -> int:
    return (number << _REGION_BITS) + (1 << _REGION_BITS - 1) + buffer.offset


def pointers(launch: Launch) -> dict[str, Tensor]:
    bases = {buffer.name: _base(buffer, number) for number, buffer in enumerate(launch.buffers.values())}
    found = {name: Tensor(buffer.dtype.pointer, bases[name]) for name, buffer in launch.buffers.items()}
    for name, alias in launch.aliases.items():
        size = launch.buffers[alias.of].dtype.numpy.itemsize
        if alias.dtype.numpy.itemsize != size or alias.offset % size:
            raise Unknown(f"{name} shares memory with {alias.of}, whose elements have another size")
        found[name] = Tensor(alias.dtype.pointer, bases[alias.of] + alias.offset // size)
    return found


class Accesses:
    """When each element was first and last accessed in one way, in epochs of `Memory`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.any = False

    @cached_property
    def first(self) -> Array:
        return np.full(self._size, _NEVER, np.int32)

    @cached_property
    def last(self) -> Array:
        return np.full(self._size, -1, np.int32)

    def note(self, at: Array, epoch: int) -> None:
        self.first[at] = np.minimum(self.first[at], epoch)
        self.last[at] = epoch
        self.any = True


class Region:
    """One buffer, flat, from its first element to its last."""

    def __init__(self, buffer: Buffer, number: int) -> None:
        self.buffer = buffer
        self.base = _base(buffer, number)
        size = buffer.span
        self.values = Tensor(buffer.dtype, np.zeros(size)).values
        self.error = np.full(size, UNDEFINED)
        if buffer.data is not None:
            self.values[buffer.positions] = buffer.data
            self.error[buffer.positions] = 0
        self.is_exact = buffer.data is not None and not buffer.writable
        self.gaps: Array | None = None
        if buffer.positions.size < size:
            self.gaps = np.ones(size, bool)
            self.gaps[buffer.positions] = False
        if buffer.writable:
            self.reads, self.writes, self.atomics = Accesses(size), Accesses(size), Accesses(size)
            self.atomic_reads = Accesses(size)
            self.read_by = np.zeros(size, np.int32)
            """The lane that read each element in its last epoch; -1 for several."""

    def held(self, at: Array) -> Tensor:
        return Tensor(self.buffer.dtype, self.values[at], None if self.is_exact else self.error[at])

    def expected(self) -> Expected:
        at = self.buffer.positions
        written = (self.writes.last >= 0) | (self.atomics.last >= 0)
        return Expected(np.asarray(self.values[at]), np.asarray(self.error[at]), np.asarray(written[at]))


class Memory:
    """Programs run one after another. A new epoch starts with each program and at each barrier, so two
    accesses are ordered only if one program made both, in different epochs."""

    def __init__(self, launch: Launch) -> None:
        self.regions = [Region(buffer, number) for number, buffer in enumerate(launch.buffers.values())]
        self.epoch = self.program_epoch = 0
        self.in_place: set[Site] = set()
        """Statements that overwrite, lane for lane and with no barrier, what their program has read."""

    def start_program(self) -> None:
        self.epoch = self.program_epoch = self.epoch + 1

    def barrier(self) -> None:
        self.epoch += 1

    def load(self, pointer: Tensor, mask: Array | None, other: Tensor) -> Tensor:
        """`other` has the pointer's shape, and fills the lanes that the mask leaves out."""
        values, error = other.values.flatten(), None if other.error is None else other.error.flatten()
        for region, lanes, at in self.locate(pointer, mask, "load"):
            held = reinterpreted(region.held(at), other.dtype)
            values[lanes] = held.values
            if error is not None or held.error is not None:
                error = np.zeros(values.size) if error is None else error
                error[lanes] = held.bound
            if region.buffer.writable:
                self.forbid(region, at, "load", store=region.writes, atomic=region.atomics)
                again = (region.reads.last[at] == self.epoch) & (region.read_by[at] != lanes)
                region.read_by[at] = lanes
                region.read_by[at[again | (region.read_by[at] != lanes)]] = -1
                region.reads.note(at, self.epoch)
        return Tensor(other.dtype, values, error).moved(lambda array: array.reshape(pointer.shape))

    def store(self, pointer: Tensor, mask: Array | None, value: Tensor, statement: Site) -> None:
        value = settled(value)
        for region, lanes, at in self.locate(pointer, mask, "store"):
            held = reinterpreted(value, region.buffer.dtype)
            values, error = held.values.ravel()[lanes], held.full_bound.ravel()[lanes]
            self.forbid(region, at, "store", atomic=region.atomics, load=region.atomic_reads)
            if region.reads.any:
                own = (region.reads.first[at] >= self.program_epoch) & (region.read_by[at] == lanes)
                self.forbid(region, at[~own], "store", load=region.reads)
                if (region.reads.last[at] == self.epoch).any():
                    self.in_place.add(statement)
            if region.writes.any:
                # Stores that agree on the value may land in any order.
                self.forbid(region, at[_differ(region, at, values, error)], "store", store=region.writes)
            region.values[at], region.error[at] = values, error
            if (clash := _differ(region, at, values, error)).any():
                raise Invalid(f"two lanes store different values to {region.buffer.name}[{at[clash][0]}]")
            region.writes.note(at, self.epoch)

    @contextmanager
    def beyond_barriers(self, pointer: Tensor, mask: Array) -> Iterator[None]:
        """Around an access by a copy engine, which no barrier orders with the program's other writes."""
        touched = [(r, at) for r, _, at in self.locate(pointer, mask, "load") if r.buffer.writable]

        def unorder(region: Region, at: Array) -> None:
            for accesses in (region.writes, region.atomics):
                accesses.first[at[accesses.last[at] >= 0]] = _NO_PROGRAM

        for region, at in touched:
            unorder(region, at)
        yield
        for region, at in touched:
            unorder(region, at)

    def locate(
        self, pointer: Tensor, mask: Array | None, access: str
    ) -> Iterator[tuple[Region, Array, Array]]:
        """For each buffer that is touched: the flat lanes that touch it, and their elements."""
        addresses = pointer.values.ravel()
        lanes = np.arange(addresses.size) if mask is None else np.flatnonzero(mask)
        if not lanes.size:
            return
        if pointer.error is not None and pointer.error.ravel()[lanes].any():
            raise Invalid(f"an undefined value reaches the address of a {access}")
        if mask is not None:
            addresses = addresses[lanes]
        low, high = int(addresses.min()), int(addresses.max())
        if low >> _REGION_BITS != high >> _REGION_BITS:
            numbers = pointer.values >> _REGION_BITS
            for number in np.unique(addresses >> _REGION_BITS):
                part = numbers == number
                yield from self.locate(pointer, part if mask is None else part & mask, access)
            return
        if not 0 <= low >> _REGION_BITS < len(self.regions):
            raise Invalid(f"a {access} is far outside every buffer")
        region = self.regions[low >> _REGION_BITS]
        name, at = region.buffer.name, addresses - region.base
        if low < region.base or high >= region.base + region.values.size:
            index = (low if low < region.base else high) - region.base
            raise Invalid(f"a {access} of {name}[{index}] is outside its {region.values.size} elements")
        if region.gaps is not None and region.gaps[at].any():
            raise Invalid(f"a {access} of {name}[{at[region.gaps[at]][0]}] falls between its elements")
        if access != "load" and not region.buffer.writable:
            raise Invalid(f"a {access} changes {name}, which is an input")
        yield region, lanes, at

    def unordered(self, earlier: Accesses, at: Array) -> Array:
        """Which elements have an earlier access that may run at the same time as one made now."""
        return np.asarray((earlier.first[at] < self.program_epoch) | (earlier.last[at] == self.epoch))

    def forbid(self, region: Region, at: Array, access: str, **earlier: Accesses) -> None:
        for kind, accesses in earlier.items():
            if accesses.any and (racing := self.unordered(accesses, at)).any():
                element = at[racing][0]
                elsewhere = accesses.first[element] < self.program_epoch
                raise Invalid(
                    f"a {access} of {region.buffer.name}[{element}] races with an earlier {kind} "
                    + ("in another program" if elsewhere else "with no barrier between them")
                )


def _differ(region: Region, at: Array, values: Array, error: Array) -> Any:
    held = region.values[at]
    return (held.view(f"u{held.itemsize}") != values.view(f"u{held.itemsize}")) | (region.error[at] != error)
