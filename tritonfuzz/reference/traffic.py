"""What each load, store and atomic of a launch moved."""

from dataclasses import dataclass, field

import numpy as np

from ..case import Array, Site
from ..semantics.regions import REGION_BITS


@dataclass(eq=False)
class Traffic:
    """The accesses that one call made with one shape and element size, over all programs."""

    site: Site
    writes: bool
    """True for a store or an atomic."""
    itemsize: int
    addresses: Array
    """The byte addresses, in the tile's shape, of the first execution that had the most active elements.
    Buffers lie far apart, and each is aligned as on the device."""
    mask: Array | None
    count: int = 0
    """How often the call ran."""
    active_elements: int = 0
    """The number of active elements, summed over all executions."""
    written: set[int] = field(default_factory=set)
    """The numbers of the buffers that it wrote. Through a table of addresses, one call may reach many."""
    _most: int = -1

    @property
    def elements(self) -> Array:
        return self.addresses // self.itemsize

    def note(self, addresses: Array, mask: Array | None) -> None:
        active = addresses.size if mask is None else int(np.count_nonzero(mask))
        self.count, self.active_elements = self.count + 1, self.active_elements + active
        if self.writes and active:
            numbers = np.ravel(addresses if mask is None else addresses[mask]) >> REGION_BITS
            self.written.update((np.unique(numbers) if np.ptp(numbers) else numbers[:1]).tolist())
        if active > self._most:
            self.addresses, self.mask, self._most = addresses, mask, active
