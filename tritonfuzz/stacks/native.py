"""Resolves a crash's native stack to lines of Triton's source, with the line tables that its wheels ship."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .symboliser import Addresses, Symbolise

_MOST_FOREIGN, _MOST_OWN = 4, 10
_IDENTIFYING_ADDRESSES = 6
"""The innermost few may all be in LLVM's or MLIR's code, which many bugs share."""
_LIBRARY = re.compile(r"/libtriton[^/]*$")
_C_LIBRARY = re.compile(r"/lib(c|pthread)[.-][^/]*$")
_FOREIGN = re.compile(r"/include/(llvm|mlir|c\+\+|pybind11|nanobind)|llvm-project/|/nanobind/|\.inc$")
_IN_TREE = re.compile(
    r"/((?:third_party/(?:\w+/){1,2}(?:lib|include)|python/src|lib/[A-Z]\w+|include/triton)/.*)"
)
_DYING = re.compile(r"report_fatal_|reportFatal|llvm_unreachable_|__clang_call_terminate|^std::|^\?")
_NOISE = re.compile(r"\(anonymous namespace\)::|\b(mlir::)?triton::(gpu::)?|\bmlir::|\[[^\]]+\]")
_OPERATOR = re.compile(r"operator(\(\)|->|[<>]+=?)")


@dataclass(frozen=True)
class Frame:
    function: str
    file: str = ""
    """The path from the root of Triton's tree. It is empty in LLVM and MLIR, and without line tables."""
    line: int = 0
    """It is zero where the optimiser has merged several lines."""

    def __str__(self) -> str:
        file = f" at {self.file}" if self.file else ""
        line = f":{self.line}" if self.line else ""
        return f"{self.function}{file}{line}"


def read_addresses(file: Path) -> tuple[int, ...]:
    """Returns the offsets of the innermost frames in Triton's library. They hold for this build alone."""
    return tuple(offset for _, offset in itertools.islice(_places(file), _IDENTIFYING_ADDRESSES))


def read_stack(file: Path, symbolise: Symbolise) -> tuple[Frame, ...]:
    """Returns the frames, innermost first: a few of LLVM's or MLIR's, and then Triton's own.

    There are none if the library is stripped or `addr2line` is missing. That tool comes with the C compiler
    that Triton needs.
    """
    frames: list[Frame] = []
    for library, places in itertools.groupby(_places(file), key=lambda place: place[0]):
        frames += _frames(symbolise(Addresses(library, tuple(offset for _, offset in places))))
    frames = [frame for frame in frames if frame.file or not _DYING.search(frame.function)]
    foreign = itertools.takewhile(lambda frame: not frame.file, frames)
    own = [frame for frame in frames if frame.file]
    # The bindings to Python matter only where nothing else of Triton's has run.
    own = [frame for frame in own if not frame.file.startswith("python/")] or own[:1]
    return (*list(dict.fromkeys(foreign))[:_MOST_FOREIGN], *list(dict.fromkeys(own))[:_MOST_OWN])


def _places(file: Path) -> Iterator[tuple[str, int]]:
    """Yields the library and offset of each frame in Triton.

    A frame holds a return address, so one is subtracted to land inside the call. Only the frame that the
    signal interrupted holds an exact address.
    """
    recorded = file.read_text(errors="replace") if file.exists() else ""
    in_c_library, first = 0, True
    for offset, library in re.findall(r"^([0-9a-f]+) (.*)\n", recorded, re.M):
        in_c_library += bool(_C_LIBRARY.search(library))
        if _LIBRARY.search(library):
            # The one frame in the C library is where a signal's handler returns to.
            yield library, int(offset, 16) - (not first or in_c_library > 1)
            first = False


def _frames(named: list[tuple[str, str]]) -> Iterator[Frame]:
    # In a stripped library addr2line reports the nearest exported symbol, which is the wrong function.
    if all(place.startswith("??") for _, place in named):
        return
    for function, place in named:
        path, _, line = place.partition(" (")[0].rpartition(":")
        path = str(Path(path))
        if not _FOREIGN.search(path) and (own := _IN_TREE.search(path)):
            yield Frame(_plain(function), own[1], int(line) if line.isdigit() else 0)
        else:
            yield Frame(_plain(function))


def _plain(function: str) -> str:
    """The function's name without its return type, parameters, template arguments and usual namespaces."""
    name, count = _OPERATOR.sub("operator", _NOISE.sub("", function)), 1
    while count:
        name, count = re.subn(r"<[^<>]*>|\([^()]*\)( const)?", "", name)
    name = re.sub(r"::(\$_\d+|\{lambda[^}]*\}|'lambda\d*')(::operator)?", "::lambda", name)
    name = name.replace("llvm::function_ref::callback_fn", "lambda")
    return (name.split() or ["?"])[-1]
