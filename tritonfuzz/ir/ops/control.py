"""Structured control flow, calls, and operations that change no value."""

import re
from functools import partial

import numpy as np

from ...case import Array
from ...semantics.turns import Turns
from ..errors import IrFault
from ..evaluator import IrScope, meaning, uniform
from ..syntax import IrBlock, IrOperation
from ..values import IrValue, held_as, signed, unsigned

_RUNS_ON = "a loop makes far more trips than any in the source"
_SEES_NOTHING = re.compile(
    r"(arith|math|scf|ub)\.|tt\.(store|addptr|splat|broadcast|expand_dims|make_range|get_program_id)$"
)
"""The operations whose results depend on no memory."""


@meaning("scf.if")
def branch(scope: IrScope, op: IrOperation, condition: Array) -> tuple[IrValue, ...]:
    region = op.regions[0 if uniform(condition) else 1]
    return scope.run(region, ()) if region else ()


@meaning("scf.for")
def loop(scope: IrScope, op: IrOperation, *operands: IrValue) -> tuple[IrValue, ...]:
    """The counter wraps in its type, as it does once lowered, so a step past the type's end is no way out."""
    read = unsigned if op.flag("unsignedCmp") else signed
    (index, end, step), carried = (uniform(read(x)) for x in operands[:3]), operands[3:]
    if step <= 0 and index < end:
        raise IrFault("a loop's step is not positive")
    variable, trips = operands[0], 0
    while index < end:
        if trips >= scope.launch.most_trips:
            raise IrFault(_RUNS_ON)
        carried, trips = scope.run(op.regions[0], (variable, *carried)), trips + 1
        variable = held_as(np.asarray((index + step) % 2**64, np.uint64), op.operand_types[0].dtype)
        index = uniform(read(variable))
    return carried


@meaning("scf.while")
def while_loop(scope: IrScope, op: IrOperation, *carried: IrValue) -> tuple[IrValue, ...]:
    """A loop that can see what others do may be waiting for them, so its trips have no limit."""
    before, after = op.regions
    trips = 0
    while True:
        condition, *passed = scope.run(before, carried)
        if not uniform(condition):
            return tuple(passed)
        if trips == scope.launch.most_trips and all(_SEES_NOTHING.match(each.name) for each in op.walk()):
            raise IrFault(_RUNS_ON)
        carried, trips = scope.run(after, passed), trips + 1


@meaning("scf.execute_region")
def execute_region(scope: IrScope, op: IrOperation) -> tuple[IrValue, ...]:
    return scope.run(op.regions[0], ())


@meaning("tt.call")
def call(scope: IrScope, op: IrOperation, *arguments: IrValue) -> tuple[IrValue, ...]:
    return IrScope(scope.launch).run(scope.launch.module.functions[op.string("callee")].regions[0], arguments)


@meaning("ttg.warp_specialize")
def warp_specialize(scope: IrScope, op: IrOperation, *captures: IrValue) -> tuple[IrValue, ...]:
    """The values that the partitions capture are operands of this operation, or later of the inner one."""
    default, (holder,) = op.regions
    inner, launch = holder.operations[-1], scope.launch
    captures = (*captures, *(scope.values[name] for name in inner.operands))
    results: list[IrValue] = []

    def worker(region: list[IrBlock]) -> None:
        IrScope(launch).run(region, captures)

    workers = [partial(worker, region) for region in inner.regions]
    launch.turns = Turns([lambda: results.extend(scope.run(default, ())), *workers])
    launch.turns.run()
    launch.turns = None
    return tuple(results)


@meaning("tt.assert")
def assertion(scope: IrScope, op: IrOperation, condition: Array) -> None:
    if not np.all(condition):
        raise IrFault("an assertion fails")


@meaning("llvm.intr.assume")
def assume(scope: IrScope, op: IrOperation, condition: Array) -> None:
    if not np.all(condition):
        raise IrFault("an assumption is false")


@meaning(
    "tt.print gpu.barrier ttg.barrier ttg.local_barrier ttg.local_dealloc ttg.async_commit_group "
    "ttg.async_wait",
    tokens=False,
)
def no_effect(scope: IrScope, op: IrOperation, *operands: IrValue) -> None:
    """Where every operation takes effect at once, those that only order others have nothing to do."""
