"""The *cover* of a target: small kernels that between them have most forms of IR, the most telling first.

A change to a pass concerns some operation, type or attribute, which random kernels may take hundreds of draws
to meet. So a diff whose stacks mostly agree begins with these. `scripts/cover.py` chooses them.
"""

import itertools
import lzma
import zlib
from collections.abc import Iterable
from pathlib import Path

from ...stacks import Target

_FOLDER = Path(__file__).with_name("covers")


def cover_of(targets: Iterable[Target]) -> list[bytes]:
    """Returns the packed cases of those targets that have a cover, which take turns."""
    files = filter(Path.is_file, map(_file, targets))
    turns = itertools.zip_longest(*(lzma.decompress(file.read_bytes()).splitlines() for file in files))
    return [zlib.compress(line, 1) for turn in turns for line in turn if line]


def write_cover(target: Target, packed: Iterable[bytes]) -> Path:
    _FOLDER.mkdir(exist_ok=True)
    _file(target).write_bytes(lzma.compress(b"\n".join(map(zlib.decompress, packed))))
    return _file(target)


def _file(target: Target) -> Path:
    return _FOLDER / f"{target.backend}-{target.arch}.jsonl.xz"
