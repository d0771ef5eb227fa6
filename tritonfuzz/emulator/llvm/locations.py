"""Where an instruction stands in the LLVM IR, and which line of the kernel's source it was made from."""

import re

from ..location import Location, is_in_tritons_library
from .program import LlvmProgram

_NODE = re.compile(r"^(!\d+) = (?:distinct )?!DI\w+\((.*)\)$", re.M)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,]*)')
_ATTACHED = re.compile(r"!dbg (!\d+)")
_NOISE = re.compile(r", !.*| #\d+|\btail ")


def bare_instruction(line: str) -> str:
    """Returns a line of IR without its metadata and attributes, as a report shows it."""
    return _NOISE.sub("", line).strip()


def locate(program: LlvmProgram, pc: int) -> Location:
    lines, number = program.text.split("\n"), program.code[pc].line
    text = bare_instruction(lines[number - 1])
    nodes = dict(_NODE.findall(program.text))

    def fields(node: str | None) -> dict[str, str]:
        return dict(_FIELD.findall(nodes.get(node or "", "")))

    # Where the nearest line information leads only into a library, the one before it is the best guess.
    position = None
    for line in reversed(lines[:number]):
        place = fields(attached[1]) if (attached := _ATTACHED.search(line)) else {}
        while "column" in place or "inlinedAt" in place:
            position = position or (int(place["line"]), int(place.get("column", 0)))
            file = fields(fields(place["scope"]).get("file"))
            path = "/".join(file.get(part, "").strip('"') for part in ("directory", "filename"))
            if int(place["line"]) and not is_in_tritons_library(path):
                return Location(text, number, int(place["line"]), position, "LLVM IR")
            place = fields(place.get("inlinedAt"))
    return Location(text, number, None, position, "LLVM IR")
