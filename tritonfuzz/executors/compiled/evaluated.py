"""Evaluating a module of IR on a case's inputs, and holding the result to the reference."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...case import Case
from ...case.image import GUARD, Image
from ...emulator.location import is_in_tritons_library
from ...ir import FlatMemory, IrEvaluator, IrFault, IrModule, IrOperation, parse_module
from ...ir.arguments import case_arguments, descriptor_at
from ...ir.evaluator import OperationObserver
from ...reference import Mismatch, compare
from ...semantics import Unknown
from ...stacks.process import Message
from ..build import Build
from ..inputs import InputSet
from .image_memory import ImageMemory
from .trips import most_trips

ROUTINE_WORK, THOROUGH_WORK = 100_000, 1_000_000
"""The budgets for one input set, in the units of `IrEvaluator.work`: about a second, and about ten."""
_MOST_ORDERS = 6
"""How many orders are tried where the IR leaves one open, since any one may be right by luck."""
_TILED_DESCRIPTOR = re.compile(r"tensordesc<[a-z]+(?P<bits>8|16|32|64)")


@dataclass(frozen=True, eq=False)
class ModuleRun:
    mismatch: Mismatch | None = None
    fault: IrFault | None = None
    obstacle: str = ""
    """Why the module could not be evaluated."""
    memory: bytes = b""
    """The image as the run left it, also at a fault."""

    @property
    def is_wrong(self) -> bool:
        return self.mismatch is not None or self.fault is not None

    @property
    def is_right(self) -> bool:
        return not (self.is_wrong or self.obstacle)


def generic_forms(build: Build, modules: Sequence[str], executor: str) -> list[str]:
    """Returns each module in generic form, or empty if the stack cannot print that. `executor` pays."""
    outcome = build.toolchain.charge(executor, build.toolchain.workers.generic_forms(modules, build.target))
    return list(outcome.modules) or [""] * len(modules)


def parsed(generic: str) -> IrModule:
    if not generic:
        raise Unknown("IR that its own Triton cannot read back")
    return parse_module(generic)


def run_module(
    module: IrModule,
    parameters: Sequence[str] | None,
    inputs: InputSet,
    work: float,
    observer: OperationObserver | None = None,
) -> ModuleRun:
    """Raises `Unknown` for what the evaluator does not model, or has no budget for."""
    if parameters is None:
        raise Unknown("a backend that does not tell a kernel's parameters")
    if inputs.evaluation.waits:
        raise Unknown("programs that wait for later ones")
    launch = inputs.case.launch
    image = Image.of(launch)
    for seed in range(_MOST_ORDERS):
        memory = ImageMemory(image)
        memory.withhold(inputs.awaited)
        values = case_arguments(launch, image, memory.base)
        grid = (*launch.grid_size, 1, 1)[:3]
        evaluator = IrEvaluator(
            module, memory, grid, work, observer, seed, inputs.programs, most_trips(inputs.evaluation)
        )
        run = _judged(evaluator, [values[name] for name in parameters], inputs)
        if not (run.is_right and evaluator.shuffles):
            break
    return run


def _judged(evaluator: IrEvaluator, arguments: list[Any], inputs: InputSet) -> ModuleRun:
    try:
        evaluator.launch(arguments)
        evaluator.memory.deliver()
        memory = evaluator.memory.image()
        run = ModuleRun(compare(inputs.case, inputs.evaluation, memory), memory=memory)
    except IrFault as fault:
        run = ModuleRun(fault=fault, memory=evaluator.memory.image())
    # Junk stood in for the call's result. A run that is right all the same did not need it.
    if evaluator.opaque and not run.is_right:
        raise Unknown(min(evaluator.opaque))
    return run


def evaluate_launch(request: Message) -> list[bytes]:
    """Carries out a launch that a script has sent, and returns its storages. It may raise `IrFault`."""
    storages, gap = request["storages"], bytes(GUARD)
    padded = [gap + each + bytes(-len(each) % GUARD) for each in storages]
    starts = [end + GUARD for end in itertools.accumulate(map(len, padded), initial=0)]
    memory = FlatMemory(np.frombuffer(b"".join([*padded, gap]), np.uint8))

    def resolved(type: str, value: Any) -> Any:
        if not isinstance(value, dict):
            return memory.base + starts[value[0]] + value[1] if isinstance(value, tuple) else value
        if value["round_f32_to_tf32"] or not (element := _TILED_DESCRIPTOR.match(type)):
            raise Unknown("a tensor descriptor that does more than copy tiles")
        address, size = resolved("*", value["address"]), int(element["bits"]) // 8
        return descriptor_at(address, value["shape"], value["strides"], size, value["padding"])

    arguments = [resolved(*each) for each in request["arguments"]]
    evaluator = IrEvaluator(parsed(request["ir"]), memory, request["grid"], THOROUGH_WORK)
    evaluator.launch(arguments)
    if evaluator.opaque:
        raise Unknown(min(evaluator.opaque))
    return [memory.data[start:][: len(each)].tobytes() for start, each in zip(starts, storages, strict=False)]


def source_line(operation: IrOperation, module: IrModule, case: Case) -> str:
    """Returns the line of the kernel that an operation was made from, or nothing."""
    lines = case.module.splitlines()
    own = (each.line for each in module.source(operation.location) if not is_in_tritons_library(each.file))
    return next((lines[number - 1].strip() for number in own if 0 < number <= len(lines)), "")


def described(operation: IrOperation, module: IrModule, case: Case) -> str:
    line = source_line(operation, module, case)
    return f"{operation.name}, from `{line}`" if line else operation.name
