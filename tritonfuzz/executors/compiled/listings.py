"""Picking the lines of LLVM IR that a report shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ...emulator.llvm.locations import bare_instruction
from ...emulator.location import Location
from ..blame import Listing, without_folders
from ..build import Build
from .instructions import llvm_opcode

_MOST_LINES, _DEPTH = 50, 2
_PLACE = re.compile(r"^(!\d+) = (?:distinct )?!DILocation\(line: (\d+), column: (\d+)", re.M)
_ATTACHED = re.compile(r", !dbg (!\d+)")
_REGISTER = re.compile(r"%[\w.]+")
_VARYING = re.compile(r"%[\w.]+|(?<![\w.])-?\d+")
_REPACKING = re.compile(r" = (?:extractvalue|insertvalue|extractelement|insertelement|shufflevector) ")


def listings(
    build: Build,
    at: Iterable[Location | None] = (),
    position: tuple[int, int] | None = None,
    is_optimised: bool = True,
) -> tuple[Listing, ...]:
    """Returns the build's LLVM IR, if it has any, with an excerpt.

    That holds some instructions and what makes their operands, or all that a place in the source became.
    """
    if not (text := build.code.llvm_ir if build.code else ""):
        return ()
    lines = text.split("\n")
    numbers = _with_operands(lines, [each.line for each in at if each])
    excerpt = _excerpt(lines, numbers or _made_from(text, position))
    return (Listing(without_folders(text), excerpt, is_optimised=is_optimised),)


def _with_operands(lines: Sequence[str], numbers: Sequence[int]) -> list[int]:
    shown = set(numbers)
    for _ in range(_DEPTH):
        shown |= {maker for number in shown for maker in _makers(lines, number)}
    return sorted(shown)


def _makers(lines: Sequence[str], number: int) -> Iterator[int]:
    """Yields the lines that define a line's operands. Another function may have the same names."""
    operands = set(_REGISTER.findall(lines[number - 1]))
    for earlier in range(number - 1, 0, -1):
        if (line := lines[earlier - 1]).startswith("define"):
            return
        if line.partition(" = ")[0].strip() in operands:
            yield earlier


def _made_from(text: str, position: tuple[int, int] | None) -> list[int]:
    """A lowering repeats its code for each element, so only the first few lines of each shape are kept."""
    nodes = {node for node, line, column in _PLACE.findall(text) if (int(line), int(column)) == position}
    own = {
        number: line.strip()
        for number, line in enumerate(text.split("\n"), 1)
        if (attached := _ATTACHED.search(line)) and attached[1] in nodes and not _REPACKING.search(line)
    }
    for shape_of, most in ((_without_operands, 2), (llvm_opcode, 2), (llvm_opcode, 1)):
        alike: defaultdict[str, list[int]] = defaultdict(list)
        for number, line in own.items():
            alike[shape_of(line)].append(number)
        if len(numbers := sorted(each for group in alike.values() for each in group[:most])) <= _MOST_LINES:
            break
    return numbers


def _without_operands(line: str) -> str:
    return _VARYING.sub("", line)


def _excerpt(lines: Sequence[str], numbers: Sequence[int]) -> str:
    shown = [f"{number:>5}  {bare_instruction(lines[number - 1])}" for number in numbers[:_MOST_LINES]]
    if rest := numbers[_MOST_LINES:]:
        shown.append(f"; and more, up to line {rest[-1]}")
    return "\n".join(shown)
