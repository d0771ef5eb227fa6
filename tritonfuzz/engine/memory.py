"""Keeping a long-lived process from growing.

Its caches are bounded. But one large kernel makes the allocators take much memory, of which the few objects
that stay then pin most.
"""

import ctypes
import resource
from pathlib import Path

MOST_GROWTH = 128 * 2**20
_TASKS_BETWEEN_CHECKS = 50


class MemoryWatch:
    def __init__(self) -> None:
        self._tasks = self._first_bytes = 0

    def has_outgrown(self) -> bool:
        """Is called after each task. It compares with the first check, by which the caches are warm."""
        self._tasks += 1
        if self._tasks % _TASKS_BETWEEN_CHECKS:
            return False
        ctypes.CDLL(None).malloc_trim(0)
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
        self._first_bytes = self._first_bytes or resident
        return resident > self._first_bytes + MOST_GROWTH
