"""Stopping before a disk is full, and writing so that no file is ever half there."""

import shutil
from pathlib import Path

from ..errors import CannotRun

_RESERVE_BYTES = 8 * 2**20
"""Enough to commit the store and write the summary."""


def require_space(folder: Path) -> None:
    usage = shutil.disk_usage(folder)
    if usage.total and usage.free < _RESERVE_BYTES:
        raise CannotRun(f"The disk that holds {folder} is full. Make room, and the same command resumes.")


def write_whole(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    staged = file.with_name(f".{file.name}.part")
    try:
        staged.write_bytes(data)
        staged.replace(file)
    finally:
        staged.unlink(missing_ok=True)
