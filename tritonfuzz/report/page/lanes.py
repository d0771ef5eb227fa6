"""The picture of which lanes are wrong, laid out for SVG."""

import re
from dataclasses import dataclass
from typing import Any

from ..details import RIGHT, UNCHECKED, UNTOUCHED, WRONG

NAMES = {WRONG: "wrong", RIGHT: "right", UNCHECKED: "unchecked", UNTOUCHED: "untouched"}
_WIDTH, _HEIGHT, _LARGEST_CELL = 480, 260, 22
"""In pixels."""


@dataclass(frozen=True)
class Sample:
    column: int
    row: int
    text: str


@dataclass(frozen=True)
class Picture:
    caption: str
    columns: int
    rows: int
    paths: dict[str, str]
    """The cells in each state, by the state's name. A cell is one unit square."""
    samples: list[Sample]

    @property
    def cell(self) -> int:
        """Its side in pixels."""
        return max(2, min(_WIDTH // self.columns, _HEIGHT // self.rows, _LARGEST_CELL))

    @property
    def grid(self) -> str:
        lines = [f"M{x} 0v{self.rows}" for x in range(1, self.columns)]
        return "".join(lines + [f"M0 {y}h{self.columns}" for y in range(1, self.rows)])


def picture(lanes: dict[str, Any]) -> Picture:
    rows, length, (down, across) = lanes["rows"], lanes["row_length"], lanes["block"]
    paths = {
        name: "".join(
            f"M{run.start()} {y}h{len(run[0])}v1h-{len(run[0])}z"
            for y, row in enumerate(rows)
            for run in re.finditer(f"{re.escape(state)}+", row)
        )
        for state, name in NAMES.items()
    }
    layout = f", in rows of {length}" * (len(rows) > 1)
    caption = f"{lanes['buffer']}{layout}: {lanes['wrong']:,} of {lanes['elements']:,} wrong."
    if not lanes["wrong"]:
        caption += " The stray write fell outside its elements."
    if blocked := down * across > 1:
        caption += f" A cell shows the worst of {down} by {across} elements."
    samples = [
        Sample(lane % length, lane // length, f"Element {lane}: expected {expected}, got {actual}")
        for lane, expected, actual in ([] if blocked else lanes["samples"])
    ]
    drawn = {name: path for name, path in paths.items() if path}
    return Picture(caption, max(1, *map(len, rows)), len(rows), drawn, samples)
