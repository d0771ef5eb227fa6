"""Stopping before a disk is full."""

import shutil
from pathlib import Path

from ..errors import CannotRun

_RESERVE_BYTES = 8 * 2**20
"""Enough to commit the store and write the summary."""


def require_space(folder: Path) -> None:
    usage = shutil.disk_usage(folder)
    if usage.total and usage.free < _RESERVE_BYTES:
        raise CannotRun(f"The disk that holds {folder} is full. Make room, and the same command resumes.")
