"""Running a case: every program of the grid, on the launch's data."""

from __future__ import annotations

import ast
import itertools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..case import Array, Case, Site, site_of
from ..case.program import walk
from ..case.syntax import reads, writes
from .dialect import Dialect
from .errors import Invalid, Unevaluable, Unknown
from .memory import Expected
from .ops import Range, to_tensor
from .ops.hints import VALUE_HINTS
from .run import Helper
from .values import Tensor, Value
from .walker import Walker

STEP_LIMIT = 200_000
"""Statements that one launch may execute."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    outputs: dict[str, Expected]
    """One for each writable buffer."""
    ran: frozenset[Site]
    """The statements that some program executed."""
    values: dict[Site, list[Value]]
    """Each expression's value every time that it ran, if recording was asked for."""
    in_place: frozenset[Site]
    """Statements that overwrite what their program read, with no barrier. That races if two threads
    hold one lane, so a finding must survive a barrier before each."""
    zero_filled: frozenset[Site]
    """Loads with masked lanes and no `other`. A finding must survive `other=0` in each."""
    steps: int
    """How many statements were executed."""

    @property
    def written_lanes(self) -> int:
        return sum(int(expected.written.sum()) for expected in self.outputs.values())

    @property
    def checked_lanes(self) -> int:
        return sum(int(expected.checked.sum()) for expected in self.outputs.values())


def evaluate(case: Case, dialect: Dialect, *, record: bool = False, steps: int | None = None) -> Evaluation:
    """Raises `Unevaluable` for a case with no meaning. Code that does not run is left to `survey`.

    `steps` lowers the limit on executed statements.
    """
    kind, limit = _Recorder if record else _Evaluator, min(steps or STEP_LIMIT, STEP_LIMIT)
    try:
        with np.errstate(all="ignore"):
            evaluator = kind(case, dialect, {}, limit)
            evaluator.launch()
            while evaluator.atomics.misled():
                evaluator = kind(case, dialect, evaluator.atomics.contended(), limit)
                evaluator.launch()
    except Unevaluable as error:
        error.locate(case.program)
        raise
    memory = evaluator.memory
    return Evaluation(
        {region.buffer.name: region.expected() for region in memory.regions if region.buffer.writable},
        frozenset(map(site_of, evaluator.ran)),
        dict(evaluator.values),
        frozenset(memory.in_place),
        frozenset(evaluator.zero_filled),
        evaluator.steps,
    )


class _Evaluator(Walker):
    def __init__(self, case: Case, dialect: Dialect, contended: dict[str, Array], limit: int) -> None:
        super().__init__(case, dialect, contended)
        self.ran: set[ast.stmt] = set()
        self.values: defaultdict[Site, list[Value]] = defaultdict(list)
        self.steps, self._limit = 0, limit
        self._hints = {node for node in case.program.nodes if _hints_at_variable(node)}

    def launch(self) -> None:
        arguments, kernel = self.kernel_arguments(), Helper(self.case.program.kernel)
        for x, y, z in itertools.product(*map(range, self.grid)):
            self.program_id = x, y, z
            self.memory.start_program()
            self.invoke(kernel, **arguments)
            while self.at_exit:
                self.at_exit.pop()()

    def execute(self, statement: ast.stmt) -> None:
        self.steps += 1
        if self.steps > self._limit:
            raise Unknown(f"the launch runs more than {self._limit:,} statements")
        self.ran.add(statement)
        super().execute(statement)

    def branch(self, condition: Tensor, node: ast.If) -> None:
        taken, skipped = (node.body, node.orelse) if _decide(condition) else (node.orelse, node.body)
        self._skip(skipped)
        self.block(taken)

    def _skip(self, statements: list[ast.stmt]) -> None:
        """A hint on a variable from outside binds the compiler even if it never runs."""
        if not self._hints:
            return
        outside = self.scope.keys() | {"tl"}
        for node in (node for statement in statements for node in walk(statement)):
            if isinstance(node, ast.For):
                outside -= writes(node.target)
            elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr):
                for hint in walk(node):
                    if isinstance(hint, ast.Call) and hint in self._hints and reads(hint) <= outside:
                        self.value(hint)
                outside -= writes(node)

    def choose(self, condition: Tensor, node: ast.IfExp) -> Value:
        return to_tensor(self.value(node.body if _decide(condition) else node.orelse))

    def loop(self, bounds: Range, node: ast.For) -> None:
        assert isinstance(node.target, ast.Name)
        if not (indices := bounds.indices()):
            self._skip([node])
        for index in indices:
            self.scope[node.target.id] = Tensor(bounds.dtype, index)
            self.block(node.body)

    def repeat(self, node: ast.While) -> None:
        while _decide(self.condition(node.test)):
            self.block(node.body)


class _Recorder(_Evaluator):
    def value(self, node: ast.expr) -> Value:
        value = super().value(node)
        if not self.tracing and not self.folding:
            self.values[site_of(node)].append(value)
        return value


def _hints_at_variable(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr=name), args=[ast.Name(), *_]):
            return name in VALUE_HINTS
    return False


def _decide(condition: Tensor | bool) -> bool:
    if isinstance(condition, bool):
        return condition
    if condition.error is not None:
        raise Invalid("an undefined value reaches a branch")
    return bool(condition.values)
