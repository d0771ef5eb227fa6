"""Running a case: every program of the grid, on the launch's data."""

from __future__ import annotations

import ast
import itertools
import time
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod

from ..case import Case, Launch, Program, Site, site_of
from ..case.program import walk
from ..case.syntax import reads, writes
from ..semantics.errors import MayNotEnd, ProgramId, TooLong, UndefinedUse, Unevaluable, unknown_at
from ..semantics.execution import run_launch
from ..semantics.memory import PriorKnowledge
from ..semantics.origins import Origin, may_be_poison
from ..semantics.schedules import MOST_RESIDENT
from ..semantics.values import Tensor
from .capabilities import Capabilities
from .endless import LoopWatch, Waiters
from .ops import Range
from .ops.hints import VALUE_HINTS
from .predication import merge
from .run import Helper
from .values import KernelValue
from .walker import Walker

STEP_LIMIT = 200_000
"""Statements that one launch may execute, unless the caller says otherwise."""
_HEAD_START, _SLACK = 0.04, 1.5
"""Before a deadline, programs may take this share of all the time, and this many times their own share."""
_PREPARED_ELEMENTS = 20_000_000
"""The first program also prepares the buffers' histories, for which it gets a second for so many elements."""


def sample_programs(launch: Launch, count: int) -> list[ProgramId]:
    """At most `count` programs: the corners of the grid, their neighbours, and some spread between."""
    grid = (*launch.grid_size, 1, 1)[:3]
    if not (size := prod(grid)):
        return []
    corners = list(itertools.product(*({0, n - 1} for n in grid)))
    near = [
        tuple(min(max(at + step * (i == axis), 0), grid[i] - 1) for i, at in enumerate(corner))
        for corner in (max(corners), min(corners))
        for axis in range(3)
        for step in (-1, 1)
    ]
    numbers = (size * (2 * i + 1) // (2 * count) for i in range(count))
    spread = ((n // (grid[1] * grid[2]), n // grid[2] % grid[1], n % grid[2]) for n in numbers)
    wanted = itertools.chain((min(corners), max(corners)), near, sorted(corners), spread)
    return sorted(list(dict.fromkeys((x, y, z) for x, y, z in wanted))[:count])


@dataclass(frozen=True)
class EvaluationPlan:
    """The settings of an evaluation, kept so that it can be repeated with other origins enabled."""

    case: Case
    capabilities: Capabilities
    programs: Sequence[ProgramId] | None
    steps: int | None
    record: bool = False
    deadline: float | None = None
    """The value of `time.process_time` at which to give up."""
    schedules: int | None = None

    def run(self, enabled: Container[Origin] | None = None) -> Evaluator:
        """If `enabled` is given, only those origins make elements undefined."""
        kind = _RecordingEvaluator if self.record else Evaluator
        return run_launch(lambda known: kind(self, known), self.programs, enabled, self.schedules)


def completed(plan: EvaluationPlan, explain: bool = True) -> Evaluator:
    try:
        return plan.run()
    except Unevaluable as raised:
        error = _explained(plan, raised) if explain and isinstance(raised, UndefinedUse) else raised
        error.locate(plan.case.program)
        try:
            raise error from None
        finally:
            del error  # Its traceback holds this frame, and the cycle would keep the evaluator alive.


def _explained(plan: EvaluationPlan, error: UndefinedUse) -> Unevaluable:
    """Decides whether the kernel or the reference is to blame for the use of an undefined value.

    The kernel is, if the launch gets past that use once all origins of undefined values are disabled.
    """

    def stops(*enabled: Origin) -> bool:
        try:
            replace(plan, steps=error.step, record=False, deadline=None).run(enabled)
        except Unevaluable as again:
            return isinstance(again, UndefinedUse) and (again.step, again.site) == (error.step, error.site)
        return False

    if error.candidates and not stops():
        error.origin = next((origin for origin in error.candidates if stops(origin)), error.candidates[-1])
        return error
    return unknown_at(f"a value that the reference cannot bound reaches {error.place}", error)


class Evaluator(Walker):
    def __init__(self, plan: EvaluationPlan, known: PriorKnowledge) -> None:
        super().__init__(plan.case, plan.capabilities, known)
        self.runs: defaultdict[ast.stmt, int] = defaultdict(int)
        self.values: defaultdict[Site, list[KernelValue]] = defaultdict(list)
        self._limit = plan.steps or STEP_LIMIT
        self._deadline, self._created = plan.deadline, time.process_time()
        self._hints = _hints(plan.case.program)
        self._waiters = Waiters()

    def run_programs(self) -> None:
        arguments, kernel = self.kernel_arguments(), Helper(self.case.program.kernel)
        count, last = len(self._chosen or ()) or prod(self.grid), self._deadline
        start = self._created
        spans = () if last is None else (buffer.span for buffer in self.case.launch.buffers.values())
        preparing = sum(spans) / _PREPARED_ELEMENTS
        for number, program_id in enumerate(self.each_program(), 1):
            if self.cooperates:
                # Each program is run by a call of its own, and many may be under way.
                count, number = prod(self.grid), len(self._waiters.ended) + MOST_RESIDENT
            elif number == 1:
                start = time.process_time()
            if last is not None and count > 1:
                # The first programs show what all of them will cost, so a hopeless launch ends at once.
                share = _HEAD_START + _SLACK * number / count
                self._deadline = min(last, start + preparing + (last - start) * share)
            self.invoke(kernel, **arguments)
            self._waiters.ended.add(program_id)

    def execute(self, statement: ast.stmt) -> None:
        self.steps += 1
        if self.steps > self._limit:
            raise TooLong(f"the launch runs more than {self._limit:,} statements")
        if self._deadline is not None and time.process_time() > self._deadline:
            raise TooLong("the launch takes the reference too long")
        self.runs[statement] += 1
        super().execute(statement)

    def branch(self, condition: Tensor, node: ast.If) -> None:
        taken, skipped = (node.body, node.orelse) if _decide(condition) else (node.orelse, node.body)
        self._skip(skipped)
        self.block(taken)

    def _skip(self, statements: list[ast.stmt]) -> None:
        """Checks the hints in code that does not run.

        Triton attaches a hint to the definition of its value, so one on an outer variable applies regardless.
        """
        if not self._hints:
            return
        outside = self.scope.keys() | {"tl"}
        for node in (node for statement in statements for node in walk(statement)):
            if isinstance(node, ast.For):
                outside -= writes(node.target)
            elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr):
                for hint in walk(node):
                    if isinstance(hint, ast.Call) and hint in self._hints and reads(hint) <= outside:
                        self._hint(hint, node)
                outside -= writes(node)

    def _hint(self, hint: ast.Call, statement: ast.stmt) -> None:
        outer, self.statement = self.statement, statement
        try:
            self.value(hint)
        except Unevaluable as error:
            error.site = site_of(statement)
            raise
        self.statement = outer

    def choose(self, condition: Tensor, node: ast.IfExp) -> KernelValue:
        parts = (part for arm in (node.body, node.orelse) for part in walk(arm))
        acts = (isinstance(part, ast.Call | ast.NamedExpr) for part in parts)
        if condition.error is not None and not may_be_poison() and not any(acts):
            return merge(condition, self.arm(node.body), self.arm(node.orelse))
        return self.arm(node.body if _decide(condition) else node.orelse)

    def loop(self, bounds: Range, node: ast.For) -> None:
        assert isinstance(node.target, ast.Name)
        if not (indices := bounds.indices()):
            self._skip([node])
        for index in indices:
            self.scope[node.target.id] = Tensor(bounds.dtype, index)
            self.block(node.body)

    def repeat(self, node: ast.While) -> None:
        watch = LoopWatch(self, node, self._waiters)
        try:
            while _decide(self.condition(node.test)):
                watch.begin_trip()
                self.block(node.body)
        except TooLong as error:
            if watch.is_suspicious and not isinstance(error, MayNotEnd):
                raise watch.doubt() from None
            raise


class _RecordingEvaluator(Evaluator):
    def value(self, node: ast.expr) -> KernelValue:
        value = super().value(node)
        if not self.tracing and not self.folding:
            self.values[site_of(node)].append(value)
        return value


@lru_cache(maxsize=4)
def _hints(program: Program) -> set[ast.AST]:
    return {node for node in program.nodes if _hints_at_variable(node)}


def _hints_at_variable(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr=name), args=[ast.Name(), *_]):
            return name in VALUE_HINTS
    return False


def _decide(condition: Tensor | bool) -> bool:
    if isinstance(condition, bool):
        return condition
    if condition.error is not None:
        raise UndefinedUse("a branch")
    return bool(condition.values)
