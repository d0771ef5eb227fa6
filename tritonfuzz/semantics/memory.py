"""Global memory: loads and stores, with the checks for overruns and races."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..case import Array, Launch, Site
from .errors import Access, Invalid, Mistake, ProgramId, UndefinedUse, Unknown
from .origins import Cause, undefined_by
from .regions import CROSSED, REGION_BITS, Accesses, Region, regrouped, table_words, width
from .rounding import settled
from .values import Tensor

NO_PROGRAM = -1
"""An access number that comes before those of every program, so that nothing is ordered after it."""


@dataclass(frozen=True)
class PriorKnowledge:
    """What earlier attempts at a launch found out, which the next attempt must know from its start."""

    contended: Mapping[str, Array] = field(default_factory=dict)
    """For each buffer, the cells that atomics update in no fixed order."""
    cells: Mapping[str, int] = field(default_factory=dict)
    """For each buffer that is accessed in units narrower than its elements, the narrowest unit in bytes."""


class FinerCells(Exception):
    """Raised by an access narrower than a buffer's cells. The launch must start again with smaller cells."""

    def __init__(self, buffer: str, size: int) -> None:
        self.cells = {buffer: size}


class LaunchMemory:
    """The buffers of a launch, and the history of accesses that the race checks need.

    Programs run one after another. A new epoch starts with each program and at each barrier, so two accesses
    are ordered only if one program made both, in different epochs.
    """

    def __init__(self, launch: Launch, cells: Mapping[str, int]) -> None:
        buffers, words = enumerate(launch.buffers.values()), table_words(launch)
        self.regions = [Region(buffer, number, cells.get(buffer.name), words) for number, buffer in buffers]
        self.log: list[Access] = []
        """The accesses to writable buffers."""
        self.epoch = self.program_epoch = self.exchange = 0
        """The positions in the log of the epoch's start, the program's start, and the latest exchange."""
        self.changes = 0
        """How many accesses may have changed what memory holds."""
        self.in_place: set[Site] = set()
        """Statements in which each tensor element overwrites what that element read, with no barrier
        between."""
        self.unordered: dict[Site, Site] = {}
        """Other accesses that follow one of their own program in practice, though Triton leaves the order
        unspecified. Each maps to the earlier access."""
        self._copies: list[int] = []
        """The accesses that a copy engine has made for the current program."""
        self._waited: set[ProgramId] = set()
        self._reached_early: set[Region] = set()
        """The programs that have waited for the launch before this one, and what any reached before that."""
        self._constant: set[Region] = set()
        self.program_id: ProgramId = (0, 0, 0)

    def start_program(self, program_id: ProgramId) -> None:
        self.epoch = self.program_epoch = len(self.log)
        self.program_id = program_id
        self._copies.clear()

    @property
    def has_waited(self) -> bool:
        """Whether the warps that are running have waited for the launch before this one."""
        return self.program_id in self._waited

    @has_waited.setter
    def has_waited(self, waited: bool) -> None:
        (self._waited.add if waited else self._waited.discard)(self.program_id)

    @property
    def awaited(self) -> frozenset[str]:
        """The inputs that are read only after that wait, which the earlier launch may still be writing."""
        late = (r for r in self.regions if self._waited and r not in self._reached_early)
        return frozenset(
            region.buffer.name for region in late if region.read.any() and not region.buffer.writable
        )

    def take_for_constant(self, pointer: Tensor, mask: Array) -> None:
        """Notes a load that is ordered with no store, since it may be moved or served by a cache."""
        self._constant.update(r for r, _, _ in self.locate(pointer, mask, "load") if r.buffer.writable)

    def require_constants_unchanged(self) -> None:
        for region in self._constant:
            if region.writes.any or region.atomics.any:
                raise Unknown(f"assembly takes {region.buffer.name} for a constant, though it is written")

    def barrier(self) -> None:
        self.epoch = len(self.log)

    def note_exchange(self) -> None:
        """Notes that threads exchanged values, as in a reduction. That usually takes a barrier, but none is
        promised."""
        self.exchange = len(self.log)

    def number(self, access: Access) -> int:
        self.log.append(access)
        return len(self.log) - 1

    def load(self, pointer: Tensor, mask: Array | None, other: Tensor, by: Access) -> Tensor:
        """`other` has the pointer's shape, and fills the elements that the mask leaves out."""
        parts = []
        for region, active, at in self.locate(pointer, mask, "load"):
            parts.append((active, regrouped(self.read(region, at), other.dtype)))
            if region.buffer.writable:
                owners = _owners(active, at)
                self.forbid(region, at, "load", atomic=region.atomics)
                self._follow(region, at, owners, "load", by, "store")
                region.reads.note_owners(at, owners, self.number(by), self.epoch, self.exchange)
        if len(parts) == 1 and parts[0][0].size == other.values.size:
            return parts[0][1].moved(lambda array: array.reshape(pointer.shape))
        values, error = other.values.flatten(), None if other.error is None else other.error.flatten()
        for active, held in parts:
            values[active] = held.values
            if error is not None or held.error is not None:
                error = np.zeros(values.size) if error is None else error
                error[active] = held.bound
        return Tensor(other.dtype, values, error).moved(lambda array: array.reshape(pointer.shape))

    def read(self, region: Region, at: Array) -> Tensor:
        region.read[at] = True
        held = region.held(at)
        if region.buffer.data is not None:
            return held
        fresh = undefined_by(Cause.UNINITIALISED, region.uninitialised(at))
        return Tensor(held.dtype, held.values, held.bound + fresh)

    def store(self, pointer: Tensor, mask: Array | None, value: Tensor, by: Access) -> None:
        value = settled(value)
        for region, active, at in self.locate(pointer, mask, "store"):
            held = regrouped(value.moved(lambda array: array.ravel()[active]), region.dtype)  # noqa: B023
            values, error, owners = held.values, held.full_bound, _owners(active, at)
            self.forbid(region, at, "store", atomic=region.atomics, load=region.atomic_reads)
            if not region.changed[at].all():
                # An inexact value may differ on a device, and so may memory that starts undefined.
                unsure = (error > 0) | region.uninitialised(at)
                region.changed[at[unsure | _differ(region, at, values, error)]] = True
            if region.reads.any:
                own = (region.reads.first[at] >= self.program_epoch) & (region.reads.owner[at] == owners)
                self._follow(region, at[~own], owners[~own], "store", by, "load")
                if (region.reads.last[at] >= self.epoch).any():
                    self.in_place.add(by.site)
            if region.writes.any and (region.writes.last[at] >= 0).any():
                # Stores that agree on the value may land in any order.
                differ = _differ(region, at, values, error)
                self._follow(region, at[differ], owners[differ], "store", by, "store")
            self.changes += 1
            region.values[at], region.error[at] = values, error
            if (clash := _differ(region, at, values, error)).any():
                raise _race(
                    f"two elements of a tensor store different values to {region.named(at[clash][0])}", by
                )
            region.writes.note_owners(at, owners, self.number(by), self.epoch, self.exchange)

    def _follow(self, region: Region, at: Array, owners: Array, access: str, by: Access, kind: str) -> None:
        """Checks an access against the earlier ones of that `kind`.

        Three unordered cases are tolerated and noted, because they work in practice: the same tensor element
        made both accesses, which usually means the same thread; an exchange lies between them; or no store
        has changed the cell, so that a load gives the same in any order.
        """
        earlier = region.writes if kind == "store" else region.reads
        if not earlier.any or not (racing := self.concurrent(earlier, at)).any():
            return
        tolerated = (earlier.owner[at] & ~CROSSED == owners) | (earlier.last[at] < self.exchange)
        tolerated &= racing & (earlier.first[at] >= self.program_epoch)
        tolerated |= racing & ~region.changed[at]
        self.forbid(region, at[~tolerated], access, **{kind: earlier})
        cell = at[tolerated][0]
        number = (earlier.first if earlier.first[cell] >= self.epoch else earlier.last)[cell]
        self.unordered.setdefault(by.site, self.log[number].site)

    @contextmanager
    def beyond_barriers(self, pointer: Tensor, mask: Array, *, in_order: bool = False) -> Iterator[None]:
        """Wraps an access by a copy engine such as TMA, which no barrier orders with the program's other
        writes. With `in_order`, it follows the engine's own earlier writes as a thread's access would."""
        touched = [(r, at) for r, _, at in self.locate(pointer, mask, "load") if r.buffer.writable]

        def unorder(region: Region, at: Array) -> None:
            for accesses in (region.writes, region.atomics):
                accesses.first[at[accesses.last[at] >= 0]] = NO_PROGRAM

        for region, at in touched:
            unorder(region, at)
            if in_order:
                last = region.writes.last[at]
                own = at[(last >= self.program_epoch) & np.isin(last, self._copies)]
                region.writes.first[own] = region.writes.last[own]
        start = len(self.log)
        yield
        self._copies += range(start, len(self.log))
        for region, at in touched:
            unorder(region, at)

    def locate(
        self, pointer: Tensor, mask: Array | None, access: str
    ) -> Iterator[tuple[Region, Array, Array]]:
        """Checks the addresses, and yields for each buffer that is accessed its region, the flat indices of
        the tensor elements that access it, and the cells that they cover, in order."""
        addresses = pointer.values.ravel()
        active = np.arange(addresses.size) if mask is None else np.flatnonzero(mask)
        if not active.size:
            return
        if pointer.error is not None and pointer.error.ravel()[active].any():
            if pointer.is_address.ravel()[active].any():
                raise Unknown("the reference does not know what a number points to that no pointer gave")
            raise UndefinedUse(f"the address of a {access}")
        if active.size < addresses.size:
            addresses = addresses[active]
        low, high = int(addresses.min()), int(addresses.max())
        if low >> REGION_BITS != high >> REGION_BITS:
            numbers = pointer.values >> REGION_BITS
            for number in np.unique(addresses >> REGION_BITS):
                part = numbers == number
                yield from self.locate(pointer, part if mask is None else part & mask, access)
            return
        if not 0 <= low >> REGION_BITS < len(self.regions):
            raise Invalid(f"a {access} is far outside every buffer", Mistake.OUT_OF_BOUNDS)
        region, pointee = self.regions[low >> REGION_BITS], pointer.dtype.pointee
        assert pointee
        if not self.has_waited:
            self._reached_early.add(region)
        name, size, cell = region.buffer.name, width(pointee), width(region.dtype)
        if size < cell:
            raise FinerCells(name, size)
        if low < region.base or high + size > region.base + region.size * cell:
            beyond = region.named(((low if low < region.base else high + size - 1) - region.base) // cell)
            reason = f"a {access} of {beyond} is outside its {region.buffer.span} elements"
            raise Invalid(reason, Mistake.OUT_OF_BOUNDS)
        if np.bitwise_or.reduce(addresses) % size:
            raise Invalid(f"a {access} of {name} is not aligned to its {size} bytes", Mistake.MISALIGNED)
        at = (addresses - region.base) >> cell.bit_length() - 1
        if size > cell:
            at = (at[:, None] + np.arange(size // cell)).ravel()
        if region.gaps is not None and (stray := region.gaps[at]).any():
            reason = f"a {access} of {region.named(at[stray][0])} falls between its elements"
            raise Invalid(reason, Mistake.OUT_OF_BOUNDS)
        if access != "load" and not region.buffer.writable:
            raise Invalid(f"a {access} changes {name}, which is an input", Mistake.WRITES_INPUT)
        yield region, active, at

    def concurrent(self, earlier: Accesses, at: Array) -> Array:
        """Which cells have an earlier access that may run at the same time as one made now."""
        return np.asarray((earlier.first[at] < self.program_epoch) | (earlier.last[at] >= self.epoch))

    def forbid(self, region: Region, at: Array, access: str, **earlier: Accesses) -> None:
        for kind, accesses in earlier.items():
            if accesses.any and (racing := self.concurrent(accesses, at)).any():
                cell = at[racing][0]
                before = NO_PROGRAM < accesses.first[cell] < self.program_epoch
                other = self.log[(accesses.first if before else accesses.last)[cell]]
                elsewhere = before and other.program_id != self.program_id
                reason = f"a {access} of {region.named(cell)} races with an earlier {kind} "
                reason += "in another program" if elsewhere else "with no barrier between them"
                raise _race(reason, other)


def _race(reason: str, other: Access) -> Invalid:
    error = Invalid(reason, Mistake.RACE)
    error.other = other
    return error


def _owners(active: Array, at: Array) -> Array:
    """For each accessed cell, the index of the tensor element that accesses it."""
    return active if active.size == at.size else np.repeat(active, at.size // active.size)


def _differ(region: Region, at: Array, values: Array, error: Array) -> Any:
    held = region.values[at]
    return (held.view(f"u{held.itemsize}") != values.view(f"u{held.itemsize}")) | (region.error[at] != error)
