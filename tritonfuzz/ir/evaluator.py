"""Running a module: its programs one after another, and each program's operations in order.

An asynchronous operation takes effect as it is issued. That is one legal schedule, so a missing wait or
barrier goes unseen here, and is left to the emulator.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ..case import Array
from ..semantics import TooLong, Unknown
from ..semantics.turns import BarrierPhases, Turns
from .arguments import parameter_values
from .errors import Divergence, IrFault
from .memory import FlatMemory, StridedTensor
from .syntax import IrBlock, IrModule, IrOperation
from .values import IrValue

Meaning: TypeAlias = Callable[..., Any]
"""It takes the scope, the operation and its operands, and returns a result, a tuple of them, or None."""
OperationObserver: TypeAlias = Callable[[IrOperation, Sequence[IrValue], Sequence[IrValue]], None]
"""It is told of each operation that has run, with its operands and results."""

_MEANINGS: dict[str, Meaning] = {}
_TOKEN = "async.token"
_ELEMENTS_PER_UNIT = 1024


def meaning(names: str, tokens: bool = True) -> Callable[[Meaning], Meaning]:
    """Registers the meaning of some operations. With `tokens=False` it neither gets nor gives any."""

    def register(function: Meaning) -> Meaning:
        if taken := _MEANINGS.keys() & names.split():
            raise ValueError(f"{min(taken)} already has a meaning")
        _MEANINGS.update(dict.fromkeys(names.split(), function if tokens else _without_tokens(function)))
        return function

    return register


def _without_tokens(function: Meaning) -> Meaning:
    def apply(scope: IrScope, op: IrOperation, *operands: IrValue) -> tuple[IrValue, ...]:
        kept = (x for x, type in zip(operands, op.operand_types, strict=True) if type.kind != _TOKEN)
        results = iter(_as_tuple(function(scope, op, *kept)))
        return tuple(None if type.kind == _TOKEN else next(results) for type in op.result_types)

    return apply


def _as_tuple(returned: Any) -> tuple[IrValue, ...]:
    return returned if isinstance(returned, tuple) else () if returned is None else (returned,)


@dataclass(eq=False)
class IrEvaluator:
    """One launch of a module. It raises `IrFault`, `Unknown`, or `TooLong` once its work is spent."""

    module: IrModule
    memory: FlatMemory
    grid: tuple[int, ...]
    work: float = math.inf
    """What is left. An operation takes one unit, and one more for each 1,024 elements of its result."""
    observer: OperationObserver | None = None
    seed: int = 0
    """It decides the orders that the IR leaves open."""
    programs: Sequence[tuple[int, ...]] | None = None
    """The programs to run, if not all."""
    most_trips: float = math.inf
    """A loop that makes more trips than this is a fault, unless it may be waiting."""

    program_id: tuple[int, ...] = (0, 0, 0)
    opaque: set[str] = field(default_factory=set)
    """The inline assembly and the external functions whose results were junk, for want of a meaning."""
    shuffles: dict[IrOperation, int] = field(default_factory=dict)
    """The operations that have reordered their elements, each with its number."""
    tensor_maps: dict[int, StridedTensor] = field(default_factory=dict)
    barriers: dict[tuple[int, int], BarrierPhases] = field(default_factory=dict)
    scratch_end: int = 0
    turns: Turns | None = None
    """The partitions, while some are running."""

    def launch(self, arguments: Sequence[Any]) -> None:
        """Runs the programs, on arguments as `parameter_values` takes them."""
        body = self.module.kernel.regions[0]
        values = parameter_values(arguments, body[0].argument_types)
        with np.errstate(all="ignore"):
            for program_id in self.programs or itertools.product(*map(range, self.grid)):
                self.program_id = program_id
                IrScope(self).run(body, values)


@dataclass(eq=False)
class IrScope:
    """The values of one call of a function, or of one partition."""

    launch: IrEvaluator
    values: dict[str, IrValue] = field(default_factory=dict)

    def run(self, region: list[IrBlock], arguments: Sequence[IrValue]) -> tuple[IrValue, ...]:
        """Returns the operands of the terminator by which the region is left."""
        block, values = region[0], self.values
        while True:
            values.update(zip(block.arguments, arguments, strict=True))
            *body, terminator = block.operations
            for op in body:
                self._apply(op)
            arguments = [values[name] for name in terminator.operands]
            self._spend(1)
            if not terminator.successors:
                return tuple(arguments)
            label, arguments = self._branch(terminator, arguments)
            block = next(each for each in region if each.label == label)

    def _apply(self, op: IrOperation) -> None:
        if not (function := _MEANINGS.get(op.name)):
            raise Unknown(f"the operation {op.name}")
        operands = [self.values[name] for name in op.operands]
        try:
            results = _as_tuple(function(self, op, *operands))
        except IrFault as fault:
            fault.operation = fault.operation or op
            raise
        self.values.update(zip(op.results, results, strict=True))
        self._spend(1 + (getattr(results[0], "size", 0) if results else 0) / _ELEMENTS_PER_UNIT)
        if self.launch.observer:
            self.launch.observer(op, operands, results)

    def _spend(self, work: float) -> None:
        self.launch.work -= work
        if self.launch.work < 0:
            raise TooLong("it takes more than the budget")

    def _branch(self, op: IrOperation, operands: list[IrValue]) -> tuple[str, list[IrValue]]:
        if op.name == "cf.br":
            return op.successors[0], operands
        if op.name != "cf.cond_br":
            raise Unknown(f"the operation {op.name}")
        (condition,), *passed = segments(op, operands)
        taken = 0 if uniform(condition) else 1
        return op.successors[taken], passed[taken]

    def run_on_elements(self, region: list[IrBlock], operands: Sequence[Array]) -> list[Array]:
        """Runs a region of scalar code on all elements at once. Where they branch apart, each side reruns."""
        shape = operands[0].shape
        try:
            results = replace(self, values=dict(self.values)).run(region, operands)
        except Divergence as divergence:
            taken = np.broadcast_to(divergence.taken, shape)
            first, second = (
                self.run_on_elements(region, [x[part] for x in operands]) for part in (taken, ~taken)
            )
            merged = [np.empty(shape, x.dtype) for x in first]
            for whole, a, b in zip(merged, first, second, strict=True):
                whole[taken], whole[~taken] = a, b
            return merged
        return [np.broadcast_to(x, shape) for x in results]


def uniform(x: Array) -> int:
    """Returns a scalar that decides control flow. In a combiner, all elements must agree on it."""
    if np.ndim(x) and not (same := x == x.flat[0]).all():
        raise Divergence(same)
    return int(np.ravel(x)[0])


def segments(op: IrOperation, operands: Sequence[IrValue]) -> list[list[IrValue]]:
    """Groups the operands of an operation that has several optional or variadic ones."""
    rest = iter(operands)
    return [list(itertools.islice(rest, size)) for size in op.integers("operandSegmentSizes")]
