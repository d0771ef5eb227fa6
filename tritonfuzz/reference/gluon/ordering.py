"""What happens before what within one program, and the races that follow from it.

Every access and every arrival is an `Event`. A partition carries the `KnownEvents` that are over, and learns
of more only by waiting: for a group of copies, or for an mbarrier that passes on what others knew. The
reference performs an asynchronous operation at once, so a kernel has one meaning exactly if each access
knows of the earlier ones that it conflicts with.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ...case import Array
from ...semantics.errors import Access, Invalid, Mistake, Unknown


@dataclass(frozen=True)
class KnownEvents:
    """Sets of events, with a bit for each event's number."""

    over: int = 0
    fenced: int = 0
    """The events that a `fence_async_shared` has followed."""
    everywhere: int = 0
    """The events that are over in every CTA of the cluster, and not just in this one."""

    def __or__(self, other: KnownEvents) -> KnownEvents:
        return KnownEvents(
            self.over | other.over, self.fenced | other.fenced, self.everywhere | other.everywhere
        )

    def covers(self, events: int) -> bool:
        return not events & ~self.over


@dataclass(frozen=True, eq=False)
class Event:
    bit: int
    what: str
    """Its name in a message, such as `a TMA load`."""
    by: Access
    after: KnownEvents
    """What is over when it starts."""
    async_proxy: bool = False
    """Whether it is TMA's or a tensor core's, which only a fence orders after ordinary accesses."""
    multicast: bool = False
    """Whether it writes into the shared memory of other CTAs too."""
    stage: int | None = None
    """The number of its stage in a warp pipeline, where some warps run one stage behind the others."""
    sharing: Hashable | None = None
    """For an ordinary access to a cluster's shared memory, it stands for which CTA reaches which cell."""

    @property
    def end(self) -> KnownEvents:
        """What is over when it ends."""
        return self.after | KnownEvents(self.bit)


def race(reason: str, earlier: Event | None = None) -> Invalid:
    error = Invalid(reason, Mistake.RACE)
    error.other = earlier.by if earlier else None
    return error


def _may_cross_ctas(earlier: Event, later: Event) -> bool:
    """Triton orders the accesses to one buffer only within a CTA, and leaves the cluster to the author.

    Whether two of them reach a cell from different CTAs depends on layouts, which tensors do not carry here.
    """
    if earlier.sharing is None or later.sharing is None or earlier.sharing == later.sharing:
        return False
    return not earlier.bit & later.after.everywhere


@dataclass
class _PastAccess:
    event: Event
    cells: Array
    """A mask of the cells that it accessed, and that nothing has overwritten since."""
    writes: bool


class AccessHistory:
    """The accesses to a row of cells that a later one may still race with."""

    def __init__(self, name: str, size: int, has_proxies: bool = False) -> None:
        self._name, self._size, self._has_proxies = name, size, has_proxies
        self._uses: list[_PastAccess] = []

    def mask(self, cells: Array) -> Array:
        mask = np.zeros(self._size, bool)
        mask[cells] = True
        return mask

    def check(self, event: Event, mask: Array, writes: bool) -> None:
        for use in self._uses:
            earlier = use.event
            if not (writes or use.writes) or earlier is event:
                continue
            if not earlier.bit & event.after.over:
                missing = "no wait"
            elif self._crosses_proxies(earlier, event) and not earlier.bit & event.after.fenced:
                missing = "no fence_async_shared"
            elif event.multicast and not earlier.bit & event.after.everywhere:
                missing = "no cluster barrier"
            elif earlier.stage is not None and event.stage == earlier.stage + 1 and (use.cells & mask).any():
                # The two stages run at once, in different warps. Only the layouts say whether those meet.
                raise Unknown(f"neighbouring stages of a warp pipeline may race on {self._name}")
            elif _may_cross_ctas(earlier, event) and (use.cells & mask).any():
                raise Unknown(f"the CTAs may race on {self._name}, with no cluster barrier between accesses")
            else:
                continue
            if (use.cells & mask).any():
                reason = (
                    f"{event.what} races with {earlier.what} on {self._name}, with {missing} between them"
                )
                raise race(reason, earlier)

    def _crosses_proxies(self, earlier: Event, later: Event) -> bool:
        return self._has_proxies and later.async_proxy and not earlier.async_proxy

    def note(self, event: Event, mask: Array, writes: bool) -> None:
        """Adds an access, and drops the earlier ones that anything ordered after it is ordered after too."""
        kept, elsewhere = [], ~mask
        for use in self._uses:
            earlier = use.event
            alike = not use.writes and earlier.async_proxy == event.async_proxy
            if earlier.bit & event.after.over and (writes or alike):
                use.cells = use.cells & elsewhere
                if not use.cells.any():
                    continue
            kept.append(use)
        self._uses = [*kept, _PastAccess(event, mask, writes)]
