"""An expression after translation, and what the translation knows of a function's variables."""

from __future__ import annotations

import ast
from collections import Counter
from dataclasses import dataclass, field
from typing import TypeAlias

from ...case.program import walk
from ...layouts import Layout
from ...reference import Tile

Placement: TypeAlias = "Layout | tuple[Placement, ...] | None"
"""Where a value is kept: a tensor's layout, the placements of a tuple's items, or None for anything else."""

INFERRED = "inferred"
"""The kind of a layout that the compiler works out, such as a reshaped tensor's. It has no text."""


class Untranslatable(Exception):
    """The kernel holds something that Gluon lacks, so another is drawn."""


@dataclass(frozen=True)
class Term:
    text: str
    """A name, a call or a parenthesised expression."""
    placement: Placement = None
    tile: Tile | None = None

    @property
    def layout(self) -> Layout:
        if not isinstance(self.placement, Layout):
            raise Untranslatable("an operation on tensors is given a scalar")
        return self.placement

    @property
    def typed(self) -> Tile:
        if not self.tile:
            raise Untranslatable("a tensor's type differs between calls")
        return self.tile


@dataclass
class FunctionFrame:
    """The function that is being translated, for one combination of its arguments' layouts."""

    definition: ast.FunctionDef
    scope: dict[str, Placement]
    formulas: dict[str, ast.expr] = field(default_factory=dict)
    """The variables that hold index arithmetic, which can be computed anew in any layout."""
    counters: list[str] = field(default_factory=list)
    """The int32 variables of the open loops."""
    prologue: list[str] = field(default_factory=list)
    """Statements that routes need ahead of all the others."""
    returned: list[Placement] = field(default_factory=list)
    is_apart: bool = False
    """Whether it, or a function that calls it, is not inlined. Triton allows no cluster barrier there."""

    def __post_init__(self) -> None:
        stored = [
            n.id for n in walk(self.definition) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        ]
        counts = Counter([*stored, *(parameter.arg for parameter in self.definition.args.args)])
        self.rebound = {name for name, count in counts.items() if count > 1}


def holds_tensor(placement: Placement) -> bool:
    return any(map(holds_tensor, placement)) if isinstance(placement, tuple) else placement is not None
