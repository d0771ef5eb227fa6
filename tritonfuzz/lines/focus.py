"""The lines of the compiler that a campaign is asked to reach: files, ranges of lines, or a diff."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..errors import CannotRun
from .table import Line

_RANGES = re.compile(r"(?P<path>.+?)(?::(?P<lines>\d+(-\d+)?(,\d+(-\d+)?)*))?")
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_SOURCE = (".cpp", ".py")
_MOST_DIFF_BYTES = 2**26
_NEAR = 30
"""The conditions that lead to a line mostly stand within so many lines of it."""


@dataclass(frozen=True)
class _FocusPart:
    path: str
    """A file or a folder, as the end of its path or as a longer path that ends in it."""
    ranges: tuple[range, ...]
    """Empty for all its lines."""
    is_from_diff: bool = False

    def names(self, file: str) -> bool:
        return f"/{self.path}/" in f"/{file}/" or f"/{self.path}".endswith(f"/{file}")


@dataclass(frozen=True)
class Focus:
    parts: tuple[_FocusPart, ...]
    may_be_empty: bool = False
    """Whether a diff with no line of code is no mistake, as when any pull request is to be gated."""

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Self:
        """Each argument is `PATH[:LINES]`, or a file that holds a unified diff."""
        return cls(tuple(part for argument in arguments for part in _parts(argument)))

    def among(self, lines: Sequence[Line]) -> frozenset[Line]:
        """Returns the lines in focus. A diff may also touch files and lines that have no code."""
        numbers = defaultdict(list)
        for file, number in lines:
            numbers[file].append(number)
        found: set[Line] = set()
        for part in self.parts:
            files = list(filter(part.names, numbers))
            own = {
                Line(file, number)
                for file in files
                for number in numbers[file]
                if not part.ranges or any(number in each for each in part.ranges)
            }
            if not (own or part.is_from_diff):
                raise CannotRun(_why_empty(part, files, list(numbers)))
            found |= own
        if not (found or self.may_be_empty):
            raise CannotRun(
                "The diff of --focus changes no line that has code in this build of the compiler."
            )
        return frozenset(found)


def near(focus: frozenset[Line], lines: Sequence[Line]) -> frozenset[Line]:
    """Returns the lines in focus with those around them, by which a variant shows that it has come close."""
    around = {(file, (number + step) // _NEAR) for file, number in focus for step in (-_NEAR, 0, _NEAR)}
    return frozenset(line for line in lines if (line.file, line.number // _NEAR) in around)


def _why_empty(part: _FocusPart, files: list[str], known: list[str]) -> str:
    if files:
        return f"--focus names no line that has code in {', '.join(files)}."
    alike = difflib.get_close_matches(Path(part.path).name, {Path(file).name for file in known})
    hint = f" Is it {' or '.join(alike)}?" if alike else ""
    return f"--focus {part.path} is neither a diff nor a file or folder of the compiler that has lines.{hint}"


def _parts(argument: str) -> Iterator[_FocusPart]:
    if (file := Path(argument)).is_file() and file.suffix not in _SOURCE:
        yield from _of_diff(file)
        return
    if not (found := _RANGES.fullmatch(argument.strip())):
        raise CannotRun("--focus needs a path, such as AxisInfo.cpp:100-180, or a diff.")
    bounds = (each.split("-") for each in found["lines"].split(",")) if found["lines"] else ()
    ranges = tuple(range(int(each[0]), int(each[-1]) + 1) for each in bounds)
    yield _FocusPart(re.sub(r"^(\.\.?/)+", "", found["path"]).strip("/"), ranges)


def _of_diff(file: Path) -> Iterator[_FocusPart]:
    """Yields the lines that the diff adds, and those on both sides of each removal, as numbered after it."""
    if file.stat().st_size > _MOST_DIFF_BYTES:
        raise CannotRun(f"{file} is too long for --focus, which takes a diff of up to 64 MiB.")
    changed: defaultdict[str, list[range]] = defaultdict(list)
    path, number, old, new = "", 0, 0, 0
    text = re.sub(r"\x1b\[[\d;]*m", "", file.read_text("utf-8-sig", "replace"))
    for row in text.split("\n"):
        if (old > 0 or new > 0) and not row.startswith("\\"):
            sign = row[:1]
            if sign in ("+", "-"):
                changed[path].append(range(number - (sign == "-"), number + 1))
            old, new, number = old - (sign != "+"), new - (sign != "-"), number + (sign != "-")
        elif row.startswith("+++ "):
            path = row[4:].partition("\t")[0].strip().strip('"').removeprefix("b/")
        elif hunk := _HUNK.match(row):
            old, new = (int(hunk[group] or 1) for group in (1, 3))
            number = int(hunk[2]) + (not new)
    if not changed:
        raise CannotRun(f"{file} holds no unified diff, such as `git diff` writes.")
    yield from (_FocusPart(path, tuple(ranges), is_from_diff=True) for path, ranges in changed.items())
