"""Copies of a kernel with a probe before each expression."""

import ast
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from ...case import Buffer, Case, DType, Role, dtypes, site_of
from ...case.language import VENDOR_MODULES
from ...case.program import children, walk
from ...case.syntax import changed, expression, statements, writes
from ...reference import Analysis, Tile
from ...reference.tiles import tile_address

_TRIPS = 4
"""Probes keep their values from this many trips of loops apart, so that the earliest wrong one is known."""
_MOST_PROBES, _MOST_ELEMENTS = 300, 2**22
SAME_ADDRESS, TRUE = "(OWN.to(tl.int64) == WIDE.to(tl.int64)).to(tl.int32)", "1"
"""The probe of an address, and what stands for it in the reference, which has no addresses as numbers."""
WRONG_RANK = "a wrong rank"
_GLUON_EFFECTS = ("gl.warp_specialize", "gl.allocate_shared_memory")
_OPTIONAL_PARTS = (ast.IfExp, ast.BoolOp, ast.ListComp)
"""The parts of these are not always evaluated, or not in the statement's own scope."""


class Probed(Enum):
    """What a probe is of."""

    VALUE = auto()
    LITERAL = auto()
    ADDRESS = auto()
    """Pointers cannot be stored, so it holds whether a 64-bit offset gives the same ones."""
    RESULT = auto()
    """A variable just after the statement that assigns it."""
    ENTRY = auto()
    """That the body of a loop or a branch has begun."""


@dataclass(frozen=True, eq=False)
class SourceProbe:
    of: Probed
    node: ast.AST
    buffer: Buffer
    variable: str = ""


def _has_effect(operation: str) -> bool:
    is_gluons_own = operation.partition(".")[0] in VENDOR_MODULES or operation in _GLUON_EFFECTS
    return is_gluons_own or "atomic" in operation


class Prober:
    def __init__(self, case: Case, analysis: Analysis, address_probe: str) -> None:
        self._case, self._analysis, self._address_probe = case, analysis, address_probe
        self._trip, self._program = case.program.fresh("probe_trip"), case.program.fresh("probe_program")
        self._programs = math.prod(case.launch.grid_size)
        self._elements, self._language = 0, case.program.language
        self.probes: list[SourceProbe] = []

    def probed(self) -> Case:
        kernel, (x, y, _) = self._case.program.kernel, (*self._case.launch.grid_size, 1, 1)[:3]
        program = f"tl.program_id(0) + {x} * (tl.program_id(1) + {y} * tl.program_id(2))"
        opening = statements(f"{self._program} = {program}\n{self._trip} = tl.program_id(0) * 0")
        body = [*opening, *self._block(kernel.body)]
        edited = self._case.edited({site_of(kernel): changed(kernel, body=body)})
        return edited.with_arguments(*(probe.buffer for probe in self.probes))

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        probed: list[ast.stmt] = []
        for statement, following in itertools.zip_longest(body, body[1:]):
            if not self._analysis.visited(statement):
                probed.append(statement)
                continue
            heads = [part for part in children(statement) if isinstance(part, ast.expr)]
            for head in heads if not isinstance(statement, ast.While) else ():
                probed += self._before(head)
            probed.append(self._with_bodies(statement))
            if following and isinstance(statement, ast.Assign | ast.AugAssign):
                for name in sorted(writes(statement)):
                    tile = self._analysis.scope(following).get(name)
                    probed += self._probe(Probed.RESULT, statement, tile, expression(name), name)
        return probed

    def _with_bodies(self, statement: ast.stmt) -> ast.stmt:
        if not isinstance(statement, ast.If | ast.For | ast.While):
            return statement
        entry = self._probe(Probed.ENTRY, statement, Tile(dtypes.int32, ()), expression("1"))
        body = [*entry, *self._block(statement.body)]
        if isinstance(statement, ast.If):
            return changed(statement, body=body, orelse=self._block(statement.orelse))
        return changed(statement, body=[*body, *statements(f"{self._trip} += 1")])

    def _before(self, node: ast.expr) -> Iterator[ast.stmt]:
        """Yields the probes of an expression's parts, and then its own."""
        analysis, tile = self._analysis, self._analysis.tile(node)
        dtype = self._literal_type(node)
        for part in self._outer_variables(node) if isinstance(node, _OPTIONAL_PARTS) else children(node):
            assert isinstance(part, ast.expr)
            if dtype and isinstance(number := analysis.const(part), float):
                full = expression(
                    f"{self._language.alias}.full((1,), NUMBER, TYPE)", NUMBER=number, TYPE=dtype
                )
                yield from self._probe(Probed.LITERAL, part, Tile(dtype, (1,)), full)
            elif not (isinstance(node, ast.Call) and part is node.func and isinstance(part, ast.Name)):
                yield from self._before(part)
        if not tile or isinstance(getattr(node, "ctx", None), ast.Store) or not self._is_pure(node):
            return
        if not tile.dtype.is_pointer:
            yield from self._probe(Probed.VALUE, node, tile, node)
        elif isinstance(node, ast.BinOp) and (offset := analysis.tile(node.right)) and offset.dtype.is_int:
            wide = changed(node, right=expression("tl.cast(OFFSET, tl.int64)", OFFSET=node.right))
            same = expression(self._address_probe, OWN=node, WIDE=wide)
            if offset.dtype not in (dtypes.int32, dtypes.int64):
                yield from self._probe(Probed.ADDRESS, node, Tile(dtypes.int32, tile.shape), same)

    def _outer_variables(self, node: ast.expr) -> list[ast.Name]:
        """Returns the reads of variables that no expression of the statement binds. Those are always safe."""
        statement = self._case.program.statement_of(site_of(node))
        binders = (
            each for each in ast.walk(statement) if isinstance(each, ast.NamedExpr | ast.comprehension)
        )
        bound = writes(*(each.target for each in binders))
        names = (each for each in walk(node) if isinstance(each, ast.Name))
        return [each for each in names if each.id not in bound and self._analysis.tile(each)]

    def _literal_type(self, node: ast.expr) -> DType | None:
        """Returns the type that a float literal gets as an operand. A store converts it only afterwards."""
        if tile := self._analysis.tile(node):
            return tile.dtype if tile.dtype.is_float else None
        call = self._analysis.calls.get(site_of(node))
        return dtypes.float32 if call and "store" in call.name else None

    def _is_pure(self, node: ast.expr) -> bool:
        """Whether computing it twice changes nothing. A helper may write memory."""
        calls = (self._analysis.calls.get(site_of(each)) for each in walk(node) if isinstance(each, ast.Call))
        names = {each.id for each in walk(node) if isinstance(each, ast.Name)}
        helpers = self._case.program.functions.keys() - self._analysis.combiners
        assigns = any(isinstance(each, ast.NamedExpr | ast.ListComp) for each in walk(node))
        return not (assigns or names & helpers or any(call and _has_effect(call.name) for call in calls))

    def _probe(
        self, of: Probed, node: ast.AST, tile: object, value: ast.expr, variable: str = ""
    ) -> list[ast.stmt]:
        if not isinstance(tile, Tile) or tile.dtype.is_pointer or len(self.probes) == _MOST_PROBES:
            return []
        shape = _TRIPS, self._programs, tile.size
        if self._elements + math.prod(shape) > _MOST_ELEMENTS:
            return []
        self._elements += math.prod(shape)
        buffer = Buffer(self._case.program.fresh(f"probe{len(self.probes)}"), tile.dtype, shape, Role.OUTPUT)
        self.probes.append(SourceProbe(of, node, buffer, variable))
        trip = f"tl.minimum({self._trip}, {_TRIPS - 1})"
        start = f"{buffer.name} + ({trip} * {self._programs} + {self._program}) * {tile.size}"
        return statements(f"tl.store({tile_address(start, tile.shape, self._language)}, VALUE)", VALUE=value)


class RankProber(Prober):
    """Its probes are Python's own assertions."""

    def __init__(self, case: Case, analysis: Analysis, address_probe: str) -> None:
        super().__init__(case, analysis, address_probe)
        self.nodes: list[ast.AST] = []

    def _probe(
        self, of: Probed, node: ast.AST, tile: object, value: ast.expr, variable: str = ""
    ) -> list[ast.stmt]:
        if of is Probed.RESULT and isinstance(node, ast.Assign):
            of, node = Probed.VALUE, node.value  # The parts of a tuple show only once they have names.
        if of is not Probed.VALUE or not isinstance(tile, Tile) or isinstance(node, ast.Name):
            return []
        self.nodes.append(node)
        check = f"len(getattr(VALUE, 'shape', ())) == {len(tile.shape)}"
        return statements(f"assert {check}, '{WRONG_RANK} {len(self.nodes) - 1}'", VALUE=value)
