"""Round trips that bring every lane back to its place, and make the compiler move it between threads."""

import ast
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from ..case import Case, Site, site_of
from ..case.syntax import expression
from ..reference import Facts, Tile
from .code import callee, feeding, is_pointer, nodes, tensor_uses
from .mutation import Mutation, need, option, pinned
from .opaque import Opaque

_MAX_LANES = 2**13
"""A change of layout goes through shared memory, and takes long to compile for a larger tile."""


@dataclass(frozen=True)
class _RoundTrip(Mutation):
    ranks: ClassVar[range]

    site: Site
    shielded: bool = option(False, True, True)
    """Whether an opaque `where` stands at the far end, so that the two halves cannot cancel."""

    @classmethod
    def candidates(cls, case: Case, facts: Facts) -> Iterator[Self]:
        for use, tile in tensor_uses(case, facts):
            if tile.rank in cls.ranks and tile.size <= _MAX_LANES and not tile.dtype.is_pointer:
                yield cls(site_of(use))

    @abstractmethod
    def legs(self, tile: Tile) -> tuple[str, str]:
        """Templates for the way out from `X`, and for the way back from `Y`."""

    def apply(self, case: Case, facts: Facts) -> Case:
        use, opaque = case.program[self.site], Opaque(case)
        tile = facts.tile(use)
        assert tile
        out, back = self.legs(tile)
        if (
            self.shielded
            and case.program.function_of(self.site) is case.program.kernel
            and not tile.dtype.is_fp8
        ):
            out = f"tl.where(one > 0, {out}, tl.full([], 0, X.dtype))"
        return opaque.edited({self.site: opaque.expression(back.replace("Y", out), X=use)})


@dataclass(frozen=True)
class TransRoundTrip(_RoundTrip):
    """The tile's axes are permuted, then permuted back."""

    weight, free, ranks = 6, False, range(2, 6)

    def legs(self, tile: Tile) -> tuple[str, str]:
        if tile.rank == 2:
            return "tl.trans(X)", "tl.trans(Y)"
        axes = list(range(tile.rank))
        return f"tl.permute(X, {axes[1:] + axes[:1]})", f"tl.permute(Y, {axes[-1:] + axes[:-1]})"


@dataclass(frozen=True)
class ReshapeRoundTrip(_RoundTrip):
    """The tile is reshaped, then reshaped back. `tl.reshape` keeps the order of lanes."""

    weight, free, ranks = 5, False, range(1, 6)

    rows: int = option(1, 1, 2, 4, 16)

    def legs(self, tile: Tile) -> tuple[str, str]:
        rows = min(self.rows, tile.size)
        flat = "[X.numel]" if tile.rank > 1 else "[X.numel, 1]"
        shape = flat if rows == 1 else f"[{rows}, X.numel // {rows}]"
        return f"tl.reshape(X, {shape})", "tl.reshape(Y, X.shape)"

    def apply(self, case: Case, facts: Facts) -> Case:
        variant = super().apply(case, facts)
        return pinned(variant) if self.rows > 1 else variant


@dataclass(frozen=True)
class JoinSplitRoundTrip(_RoundTrip):
    """The tile is joined with zeros, and `tl.split` takes it out again."""

    weight, free, ranks = 4, False, range(1, 5)

    half: int = option(0, 1)

    def legs(self, tile: Tile) -> tuple[str, str]:
        need(not tile.dtype.is_fp8)
        pair = "tl.zeros_like(X), X" if self.half else "X, tl.zeros_like(X)"
        return f"tl.join({pair})", f"tl.split(Y)[{self.half}]"


@dataclass(frozen=True)
class TransposeLoad(Mutation):
    """Loading through transposed pointers and transposing the result puts each element where it was."""

    weight, free = 6, False

    site: Site

    @classmethod
    def candidates(cls, case: Case, facts: Facts) -> Iterator[Self]:
        for node in nodes(case, facts, ast.Call, kernel_only=True):
            if callee(facts, node) == "load" and (tile := facts.tile(node)) and tile.rank == 2:
                yield cls(site_of(node))

    def apply(self, case: Case, facts: Facts) -> Case:
        load = facts.calls[self.site]
        given = load.arguments
        need("pointer" in given and is_pointer(facts, given["pointer"]))
        # A store may overwrite what was loaded only from the same lane.
        sources = feeding(case.program.kernel, given["pointer"])
        need(not any(buffer.writable for name, buffer in case.launch.buffers.items() if name in sources))
        changes = {}
        for name in ("pointer", "mask", "other"):
            need(name not in given or facts.type_of(given[name]))
            if name in given and (tile := facts.tile(given[name])) and tile.rank:
                changes[name] = expression("tl.trans(X)" if tile.rank == 2 else "X[:, None]", X=given[name])
        return case.edited({self.site: expression("tl.trans(LOAD)", LOAD=load.with_arguments(**changes))})
