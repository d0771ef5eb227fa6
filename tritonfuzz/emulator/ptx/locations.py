"""Where an instruction stands in the PTX, and which line of the kernel's source it was made from."""

import re

from ..location import Location, is_in_tritons_library, without_drifting_places
from .parser import PtxProgram

_LOC = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)\s+(\d+)(?:.*\binlined_at\s+(\d+)\s+(\d+))?")
_INLINED_AT = re.compile(r"@\[ ([^\s:]+):(\d+)")
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"([^"]*)"', re.M)


def locate(program: PtxProgram, pc: int) -> Location:
    lines, number = program.text.split("\n"), program.code[pc].line
    text = " ".join(lines[number - 1].partition("//")[0].split())
    if program.code[pc].opcode not in text:  # The parser made it from a call or a return.
        text = program.code[pc].opcode
    paths = dict(_FILE.findall(program.text))
    library = {index for index, path in paths.items() if is_in_tritons_library(path)}
    library_names = {paths[index].rpartition("/")[2] for index in library}
    # Where the nearest line information leads only into the library, the one before it is the best guess.
    position = None
    for line in reversed(list(without_drifting_places(lines[:number]))):
        if match := _LOC.match(line):
            position = position or (int(match[2]), int(match[3]))
            callers = [int(at) for file, at in _INLINED_AT.findall(line) if file not in library_names]
            own = [
                int(at) for file, at in (match.group(1, 2), match.group(4, 5)) if file and file not in library
            ]
            if source_line := next(filter(None, own + callers), None):
                return Location(text, number, source_line, position)
    return Location(text, number, None, position)
