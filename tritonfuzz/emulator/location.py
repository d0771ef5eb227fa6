"""Where an instruction stands in the compiled code, and in the kernel's source."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_LIBRARY = re.compile(r"triton/(language|experimental|tools)/")


def is_in_tritons_library(path: str) -> bool:
    """Whether a file holds Triton's own functions, such as `tl.sum` or those of Gluon."""
    return bool(_LIBRARY.search(path))


def without_drifting_places(lines: Iterable[str]) -> Iterator[str]:
    """Yields the lines of PTX, but only the first `.loc` of each piece of inline assembly.

    A recent LLVM gives each further instruction the next line of the source, as if the text stood there.
    """
    is_inline = is_placed = False
    for line in lines:
        if line.endswith("inline asm"):
            is_inline, is_placed = line.endswith("begin inline asm"), False
        elif is_inline and line.split(maxsplit=1)[:1] == [".loc"]:
            if is_placed:
                continue
            is_placed = True
        yield line


@dataclass(frozen=True)
class Location:
    instruction: str
    line: int
    source_line: int | None = None
    """The line of the kernel's module. For code from Triton's own library, it is the line of the call."""
    position: tuple[int, int] | None = None
    """The line and the column of the innermost place, in whichever file, as the IR's locations have them."""
    code: str = "PTX"
    """What `line` is a line of."""

    def __str__(self) -> str:
        source = f", from line {self.source_line} of the kernel" if self.source_line else ""
        return f"`{self.instruction}` (line {self.line} of the {self.code}{source})"
