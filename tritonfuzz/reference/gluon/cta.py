"""The state of one running program: its partitions, and the operations that they have in flight."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any
from weakref import WeakKeyDictionary

from ...case import Array
from ...semantics.errors import Invalid
from ...semantics.turns import Turns
from ...semantics.values import Tensor
from ..run import KernelRun
from ..values import KernelValue
from .lifetimes import NEEDS_SCRATCH, Lifetime, lifetimes_in
from .ordering import AccessHistory, Event, KnownEvents, race

_WARPS_IN_STEP = 4
"""A warp pipeline lets only the warps beyond these lag."""


class AsyncQueue(Enum):
    """The kinds of operation that end in order, and that a partition awaits by counting."""

    COPIES = auto()
    TMA_STORES = auto()
    WARPGROUP_MMAS = auto()
    TDM = auto()


@dataclass
class Partition:
    """Warps that run the same code. Triton puts barriers between their own accesses to shared memory."""

    warps: int
    known: KnownEvents = field(default_factory=KnownEvents)
    queues: defaultdict[AsyncQueue, deque[KnownEvents]] = field(default_factory=lambda: defaultdict(deque))
    copies: KnownEvents = field(default_factory=KnownEvents)
    """What is over once all its `async_copy` operations so far are."""
    tensor_core: KnownEvents = field(default_factory=KnownEvents)
    """The same for its tcgen05 operations, each of which follows the one before."""
    in_flight: list[tuple[Event, Lifetime]] = field(default_factory=list)
    """Its asynchronous accesses to shared memory, with the allocations that they reach."""

    @property
    def threads(self) -> int:
        """Every target that has mbarriers has warps of 32."""
        return 32 * self.warps


class Cta:
    """A program, which is one CTA, or a cluster of `count` that hold parts of the same tensors."""

    def __init__(self, run: KernelRun) -> None:
        self.run = run
        self.count = int(run.options.get("num_ctas", 1))
        self.partition = Partition(int(run.options.get("num_warps", 4)))
        self.turns: Turns | None = None
        """The partitions, inside `warp_specialize`."""
        self.mbarriers: dict[Hashable, Any] = {}
        self.loaded: WeakKeyDictionary[Tensor, Event] = WeakKeyDictionary()
        """The load from shared memory that gave each tensor."""
        self.two_ctas = False
        """Whether its tcgen05 MMAs pair the CTAs."""
        self._events = 0
        self._must_end: list[Event] = []
        self._reused: dict[Lifetime, Invalid] = {}
        """Allocations that may have lost their bytes too early. A later use shows that they have not."""
        self._buffers: dict[str, AccessHistory] = {}
        self._global_events = 0
        self._copying: Event | None = None
        self._atomic = False

    @staticmethod
    def of(run: KernelRun) -> Cta:
        if not isinstance(run.watcher, Cta):
            run.watcher = Cta(run)
            run.at_exit.append(run.watcher._end)
        return run.watcher

    def _end(self) -> None:
        self.run.watcher = None
        for error in self._reused.values():
            raise error
        for event in self._must_end:
            if not self.partition.known.covers(event.bit):
                error = race(f"the program ends without waiting for {event.what}")
                error.site = event.by.site
                raise error

    def start(
        self,
        what: str,
        *,
        after: KnownEvents | None = None,
        awaited: bool = False,
        async_proxy: bool = False,
        multicast: bool = False,
    ) -> Event:
        """A new event, which is not over until a wait says so.

        The program must not end before one that is `awaited`, as all in the async proxy are.
        """
        self.run.not_in_combiner("shared memory and asynchronous operations")
        self._events += 1
        known = self.partition.known | (after or KnownEvents())
        stage = self.run.warp_stage if self.partition.warps > _WARPS_IN_STEP else None
        event = Event(
            1 << self._events, what, self.run.here, known, async_proxy, multicast and self.count > 1, stage
        )
        if awaited or async_proxy:
            self._must_end.append(event)
        return event

    def do(self, what: str, sharing: Hashable | None = None) -> Event:
        """A new event that is over when the partition goes on."""
        event = self.start(what)
        if self.count > 1:
            event = replace(event, sharing=sharing)
        self.partition.known = event.end
        return event

    def learn(self, knowledge: KnownEvents) -> None:
        if not self.partition.known.covers(knowledge.over & self._global_events):
            self.run.memory.barrier()
        self.partition.known |= knowledge

    def enqueue(self, queue: AsyncQueue, end: KnownEvents) -> None:
        self.partition.queues[queue].append(end)

    def drain(self, queue: AsyncQueue, outstanding: int) -> None:
        """Waits until at most that many entries of the queue are in flight."""
        entries = self.partition.queues[queue]
        while len(entries) > outstanding:
            self.learn(entries.popleft())

    def reaches(self, lifetime: Lifetime, event: Event, writes: bool) -> None:
        """Notes that the event accesses an allocation of shared memory."""
        if writes:
            self._claim(lifetime.start)
        if not self.partition.known.covers(event.bit):
            self.partition.in_flight.append((event, lifetime))

    def _claim(self, start: int) -> None:
        """Notes a write to shared memory that was allocated at that time."""
        partition = self.partition
        partition.in_flight = [use for use in partition.in_flight if not partition.known.covers(use[0].bit)]
        for event, lifetime in partition.in_flight:
            if lifetime not in self._reused and not lifetime.reaches(start, self.run.loops):
                reason = (
                    f"shared memory may be reused while {event.what} is at work on it, after its last use"
                )
                error = self._reused[lifetime] = race(reason, event)
                error.site = self.run.site

    def calling(self, name: str, arguments: tuple[KernelValue, ...]) -> None:
        self._atomic = "atomic" in name
        for lifetime in lifetimes_in(arguments):
            lifetime.last_use = self.run.steps
            self._reused.pop(lifetime, None)
        if name in NEEDS_SCRATCH:
            self._claim(self.run.steps)

    @contextmanager
    def copying(self, event: Event) -> Iterator[None]:
        """Makes the accesses to global memory part of an asynchronous copy."""
        self._copying = event
        try:
            yield
        finally:
            self._copying = None

    def global_access(self, pointer: Tensor, mask: Array | None, writes: bool) -> None:
        """Checks what barriers say nothing about: the order of partitions, and of asynchronous copies."""
        if not (self._copying or self.turns or self._buffers):
            return
        event = self._copying or self.do("a store" if writes else "a load")
        for region, _, at in self.run.memory.locate(pointer, mask, "store" if writes else "load"):
            if region.buffer.writable:
                name = region.buffer.name
                history = self._buffers.setdefault(name, AccessHistory(name, region.size))
                cells, exclusive = history.mask(at), writes and not self._atomic
                history.check(event, cells, exclusive)
                history.note(event, cells, exclusive)
                self._global_events |= event.bit
