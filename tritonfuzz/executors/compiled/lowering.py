"""The operation of right TTGIR whose compiled code goes wrong."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ...case import Buffer, Language, Role, dtypes
from ...case.image import Image
from ...emulator.location import Location
from ...ir import IrModule, IrOperation
from ...ir.data_flow import is_elementwise, passes_on
from ...ir.layouts import parse_layout
from ...ir.value_probes import ProbePlan
from ...reference import compare
from ...semantics import Unknown
from ...stacks.pipeline import FRONT_END
from ..blame import (
    ACROSS_A_CALL,
    IN_SHARED_MEMORY,
    MISALIGNED,
    PADDED,
    POISON,
    Culprit,
    WrongValue,
    type_words,
)
from ..build import Build
from ..diagnosis import generalise
from ..failure import IR, Failure, RaceReport, Result
from ..inputs import InputSet
from .evaluated import THOROUGH_WORK, parsed, run_module, source_line
from .instructions import access_of, is_plain_access, may_use_local_memory, names_shared_memory, opcode_of
from .levels import IrLevel

_MOST_PROBE_BYTES = 2**24
_LAYOUT_KIND = re.compile(r"#(?:\w+\.)?([a-z_]+)")
_USUAL_LAYOUTS = {"blocked", "dot_op"}
"""The lowering has code of its own for each other kind. A dot's accumulator tells what its operands are."""
_WITHIN_A_THREAD = {"ttg.fp4_to_fp", "tt.join", "tt.split"}
"""These are not elementwise, yet need no other thread's elements."""
_GLOBAL_ACCESSES = {"a load": "tt.load", "a store": "tt.store"}
_TO_NEAREST = 1
_TRANSPOSING_LOAD = re.compile(r"ds\.(read|load)\.tr\d*")
"""AMD's lowering picks it by rules of its own, apart from those for other loads."""
_ILLEGAL_INSTRUCTION = re.compile(r"\b(an illegal|is illegal for)\b")
"""Faults of an instruction that the hardware never takes, whatever was awaited and wherever buffers lie."""


@dataclass(frozen=True)
class WrongOperation:
    culprit: Culprit
    value: WrongValue
    uses_local_memory: bool
    """Whether it depends on shared or tensor memory, which asynchronous operations fill."""
    position: tuple[int, int] | None = None
    """The line and the column that its instructions have in their line information."""


def first_wrong_operation(
    ttgir: IrLevel, build: Build, memory_after: Callable[[Build, InputSet], bytes]
) -> WrongOperation | None:
    """Returns None if the probes cannot run, or make the failure go away."""
    case, programs = ttgir.inputs.case, math.prod(ttgir.inputs.case.launch.grid_size)
    if ttgir.inputs.evaluation.cooperates:
        return None  # Its values along the way depend on the order of the programs.
    if (size := ProbePlan(ttgir.module, programs).bytes) > _MOST_PROBE_BYTES:
        return None
    buffer = Buffer(case.program.fresh("probes"), dtypes.int8, (size,), Role.OUTPUT)
    inputs = InputSet(case.with_arguments(buffer), ttgir.inputs.capabilities)
    build = replace(build, case=inputs.case)
    stopped = build.stopped_after(ttgir.maker.run if ttgir.maker else FRONT_END)
    try:
        generic = (stopped.outcome.modules or [""])[-1]
        module = parsed(generic)
        for in_dot_operands in (True, False):
            plan = ProbePlan(module, programs, in_dot_operands)
            if (probed := build.lowering(plan.text(generic))).verdict.result is Result.PASSED:
                break
        if probed.verdict.result is not Result.PASSED or not (actual := memory_after(probed, inputs)):
            return None
        (with_probes,) = build.toolchain.workers.generic_forms([plan.text(generic)], build.target).modules
        with build.toolchain.timing(IR):
            expected = run_module(parsed(with_probes), stopped.parameters, inputs, THOROUGH_WORK).memory
    except Unknown:
        return None
    image = Image.of(inputs.case.launch)
    wanted, got = (image.after(memory).contents(buffer) for memory in (expected, actual))
    unprobed = np.frombuffer(actual, np.uint8).copy()
    unprobed[image.extent(buffer)] = image.memory[image.extent(buffer)]
    if not (mismatch := compare(inputs.case, inputs.evaluation, unprobed.tobytes())):
        return None
    if not (found := plan.first_wrong(wanted, got, _argument(mismatch.buffer, stopped, module))):
        return None
    op = found.operation
    value = WrongValue(op.name, source_line(op, module, inputs.case), found.expected, found.actual)
    reads_memory = any(each.kind == "memdesc" for each in op.operand_types)
    position = next(((place.line, place.column) for place in module.source(op.location)), None)
    culprit = Culprit(op.name, _details(op, module, case.program.language))
    return WrongOperation(culprit, value, reads_memory, position)


def _argument(name: str, build: Build, module: IrModule) -> int | None:
    """Returns a parameter's place in the IR, unless a descriptor or a tuple has become several arguments."""
    names = build.parameters or ()
    is_plain = len(names) == len(module.kernel.regions[0][0].arguments)
    return names.index(name) if is_plain and name in names else None


def _details(op: IrOperation, module: IrModule, language: Language) -> frozenset[str]:
    """Across CTAs an operation takes another path through the lowering, whatever its types.

    One that stays within a thread does not. A cast of floats has code of its own for each pair of types.
    """
    if op.name == "tt.fp_to_fp":
        source, result = (each.scalar.dtype.name for each in (op.operand_types[0], op.type))
        truncates = op.integer("rounding", default=_TO_NEAREST) != _TO_NEAREST
        return frozenset([f"{source} to {result}", *(["towards zero"] if truncates else [])])
    counts = (module.root.integer(name) for name in module.root.attributes if name.endswith(".num-ctas"))
    if next(counts, 1) > 1 and not (is_elementwise(op) or op.name in _WITHIN_A_THREAD):
        return frozenset(["num_ctas"])
    flags = {name for name, value in op.attributes.items() if value == "true" and name != "isAsync"}
    types = [each.scalar for each in (*op.operand_types, *op.result_types) if each.kind in ("", "tensor")]
    layouts = _chosen_layouts(op, module) if language is Language.GLUON else _operand_layouts(op)
    words = type_words(each.dtype for each in types if each.kind != "ptr")
    return words | flags | {f"{each} layout" for each in layouts}


def _operand_layouts(op: IrOperation) -> set[str]:
    tensors = (each for each in op.operand_types if each.kind == "tensor")
    return {found[1] for each in tensors if (found := _LAYOUT_KIND.match(each.encoding))} - _USUAL_LAYOUTS


def _chosen_layouts(op: IrOperation, module: IrModule) -> set[str]:
    """In Gluon the author has chosen the layouts of results and of buffers too."""
    kinds = set()
    for each in (*op.operand_types, *op.result_types):
        if each.kind in ("tensor", "memdesc") and each.encoding:
            layout = parse_layout(module.written_out(each.encoding))
            while layout.kind == "slice" and layout.parent:
                layout = layout.parent
            kinds.add(layout.kind)
    return kinds - _USUAL_LAYOUTS - {"swizzled_shared"}


def faulting_operation(failure: Failure, ttgir: IrLevel | None = None) -> WrongOperation | None:
    """The emulator names the instruction. The IR, if it can be read, adds the layouts that are involved."""
    if not (at := failure.fault_at):
        return None
    details, module = {generalise(failure.message)}, None
    with suppress(Unknown):
        module = ttgir.module if ttgir else None
    if module and may_use_local_memory(at) and _uses_padded_buffer(at, module):
        details.add(PADDED)
    elif is_plain_access(at) and names_shared_memory(at):
        details.add(IN_SHARED_MEMORY)
    elif module and MISALIGNED in details and failure.case.program.language is Language.GLUON:
        details |= _layouts_of_global_accesses(at, module)
    if _TRANSPOSING_LOAD.fullmatch(opcode_of(at)):
        details.add("transposing")
    culprit = Culprit(access_of(at), frozenset(details))
    uses_memory = may_use_local_memory(at) and not _ILLEGAL_INSTRUCTION.search(generalise(failure.message))
    return WrongOperation(culprit, WrongValue(culprit.operation, _line_at(at, failure)), uses_memory)


def _operations_on_the_line(location: Location, module: IrModule) -> list[IrOperation]:
    """A fault goes by its line alone, since LLVM may give an access the column of a neighbour."""
    line = location.position and location.position[0]
    return [
        op for op in module.root.walk() if any(place.line == line for place in module.source(op.location)[:1])
    ]


def _uses_padded_buffer(location: Location, module: IrModule) -> bool:
    return any(
        "padded_shared" in module.written_out(each.encoding)
        for op in _operations_on_the_line(location, module)
        for each in (*op.operand_types, *op.result_types)
        if each.kind == "memdesc"
    )


def _layouts_of_global_accesses(location: Location, module: IrModule) -> set[str]:
    """Each kind of layout works out in its own way how many elements one instruction may take."""
    name = _GLOBAL_ACCESSES.get(access_of(location))
    accesses = (op for op in _operations_on_the_line(location, module) if op.name == name)
    return {f"{kind} layout" for op in accesses for kind in _chosen_layouts(op, module)}


def poisoning_operation(failure: Failure, ttgir: IrLevel | None) -> WrongOperation:
    """Many lowerings emit an `add nsw`, so the operation that it comes from is part of the cause."""
    at, maker, details = failure.fault_at, failure.identity.poison_maker, {POISON}
    assert at
    with suppress(Unknown):
        if op := ttgir and (_operation_at(at, ttgir.module) or _any_operation_at(at, ttgir.module)):
            details.add(f"in {op.name}")
    return WrongOperation(Culprit(maker, frozenset(details)), WrongValue(maker, _line_at(at, failure)), False)


def _line_at(location: Location, failure: Failure) -> str:
    """A line beyond the kernel's last is one of Triton's own library."""
    lines, number = failure.case.module.splitlines(), location.source_line
    return lines[number - 1].strip() if number and number <= len(lines) else ""


def racing_accesses(race: RaceReport, ttgir: IrLevel | None) -> Culprit:
    """A race within one operation is of that operation's lowering. One between two may be of any two.

    Other code orders each kind of memory, and the accesses of a callee against those of its caller.
    """
    places, first, second, is_across_call = (race.first, race.second), None, None, False
    with suppress(Unknown):
        if ttgir:
            first, second = (_operation_at(each, ttgir.module) for each in places)
            ours, theirs = (_functions_at(each, ttgir.module) for each in places)
            is_across_call = bool(ours and theirs and not ours & theirs)
    missing = frozenset([f"for want of {race.race.missing}"])
    if ttgir and first and first is second:
        is_gluon = ttgir.inputs.case.program.language is Language.GLUON
        layouts = _chosen_layouts(first, ttgir.module) if is_gluon else ()
        return Culprit(first.name, missing | {f"{each} layout" for each in layouts})
    where = f"in {race.race.memory}" + (ACROSS_A_CALL if is_across_call else "")
    return Culprit(" and ".join(sorted(set(map(access_of, places)))), missing | {where})


def _functions_at(location: Location, module: IrModule) -> set[str]:
    there = {id(op) for op in _operations_at(location, module)}
    return {name for name, each in module.functions.items() if any(id(op) in there for op in each.walk())}


def _operations_at(location: Location, module: IrModule) -> list[IrOperation]:
    return [
        op
        for op in module.root.walk()
        if any((place.line, place.column) == location.position for place in module.source(op.location)[:1])
    ]


def _any_operation_at(location: Location, module: IrModule) -> IrOperation | None:
    """The others at its place, such as constants and broadcasts, only prepare the last one's operands."""
    return next((op for op in reversed(_operations_at(location, module)) if not passes_on(op)), None)


def _operation_at(location: Location, module: IrModule) -> IrOperation | None:
    """Returns the one operation that touches memory and has an instruction's place in the source."""
    found = [
        op
        for op in _operations_at(location, module)
        if not (passes_on(op) or is_elementwise(op) or op.name.endswith("return"))
    ]
    # A conversion has the place of the operation that it serves.
    found = [op for op in found if op.name != "ttg.convert_layout"] or found
    return found[0] if len(found) == 1 else None
