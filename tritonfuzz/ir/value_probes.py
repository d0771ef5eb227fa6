"""Probes in optimised TTGIR, which show the first operation whose lowered code computes a wrong value.

Each tensor or scalar of numbers is also stored, in its own layout, in a buffer that is the kernel's last
argument. No pass runs afterwards, so the operations are lowered as they were. What the compiled probes hold
is then compared with what the evaluator's do.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..case import Array
from .data_flow import DataFlow, passes_on, writes_global_memory
from .syntax import IrModule, IrOperation
from .types import IrType

_NUMBERS = re.compile(r"i(1|8|16|32|64)|b?f(16|32|64)|f8E\w+")
_PLAIN_STORES = ("tt.store", "amdg.buffer_store", "amdgpu.buffer_store")
_PIPELINE_STAGE = "triton.warp_pipeline.stage"
_SLOT_ALIGNMENT = 16
_TOLERANCE = 2.0**-6
"""The difference, as a share of a tensor's largest element, that rounding and approximate instructions may
explain. A smaller one is blamed only if there is no other. The kernel is known to be wrong by then."""


@dataclass(frozen=True)
class ValueProbe:
    operation: IrOperation
    value: str
    type: IrType
    offset: int
    """Where its bytes begin in one program's part of the buffer."""
    line: int
    """The line of the module after which it stands."""
    loops: tuple[IrOperation, ...]
    """The `for` loops around it. Their first trip has a slot of its own, which no later one overwrites."""

    @property
    def slot_bytes(self) -> int:
        return math.prod(self.type.shape) * self.type.dtype.numpy.itemsize

    @property
    def bytes(self) -> int:
        return self.slot_bytes * (2 if self.loops else 1)


@dataclass(frozen=True)
class WrongProbe:
    operation: IrOperation
    expected: str = ""
    actual: str = ""


class ProbePlan:
    def __init__(self, module: IrModule, programs: int, in_dot_operands: bool = True) -> None:
        """Early releases cannot store a tensor that has the layout of a dot's operand."""
        self._module, self._programs = module, programs
        self.probes: list[ValueProbe] = []
        self._part = _SLOT_ALIGNMENT
        """The bytes of one program's part. It begins with a control, which is a constant."""
        makers: dict[str, IrOperation | None] = {}
        used = {value for op in module.kernel.walk() for value in op.operands}
        for op, loops in _in_order(module.kernel):
            # A store takes each element from one thread, so another's wrong copy shows only when spread.
            maker = makers.get(next(iter(op.operands), "")) if passes_on(op) else op
            for value, type in zip(op.results, op.result_types, strict=True):
                makers[value] = maker
                # An atomic whose result is unused has a lowering of its own, which a probe would switch off.
                if value not in used or (not in_dot_operands and ".dot_op<" in type.encoding):
                    continue
                # Only waits may stand between the stages of a pipeline. What one yields is probed inside it.
                if _PIPELINE_STAGE in op.attributes:
                    continue
                if maker and type.kind in ("", "tensor") and _NUMBERS.fullmatch(type.scalar.text):
                    probe = ValueProbe(maker, value, type, self._part, op.last_line, loops)
                    self.probes.append(probe)
                    self._part += -(-probe.bytes // _SLOT_ALIGNMENT) * _SLOT_ALIGNMENT

    @property
    def bytes(self) -> int:
        return self._part * self._programs

    def text(self, generic: str) -> str:
        """Returns the text that the module was parsed from, with the probes added."""
        lines, entry = generic.split("\n"), self._module.kernel.regions[0][0]
        dialect = "triton_gpu" if "triton_gpu." in generic else "ttg"
        for number, probe in enumerate(self.probes):
            lines[probe.line] += "\n" + "\n".join(_store(f"%probe{number}", probe, dialect))
        first = entry.operations[0].first_line
        lines[first] = _OPENING.format(buffer=entry.arguments[-1], part=self._part) + lines[first]
        return "\n".join(lines)

    def first_wrong(self, expected: Array, actual: Array, argument: int | None = None) -> WrongProbe | None:
        """Returns the earliest operation from which wrong values lead to a write, or else a write itself.

        It returns None if the probes have not run. `argument` is the place of the buffer that is wrong.
        """
        expected, actual = (
            each.view(np.uint8)[: self.bytes].reshape(self._programs, self._part)
            for each in (expected, actual)
        )
        if (expected[:, 0] != actual[:, 0]).any():
            return None
        flow = DataFlow(self._module.kernel)
        writes = [op for op in self._module.kernel.walk() if writes_global_memory(op)]
        own = related = writes
        if argument is not None:
            arguments = self._module.kernel.regions[0][0].arguments
            own = [op for op in writes if arguments[argument] in flow.upstream(op.operands)] or writes
            sources = flow.upstream(value for op in own for value in op.operands).intersection(arguments)
            related = [op for op in writes if op in own or sources & flow.upstream(_addresses(op))]
        # An approximate function differs even when it is right: slightly, or grossly at the end of its range.
        # So the way to the wrong buffer, which may lead through another, comes first, and rounding last.
        for tolerance, signed_zeros, ends in (
            (_TOLERANCE, False, related),
            (_TOLERANCE, True, related),
            (_TOLERANCE, False, writes),
            (0, True, related),
        ):
            misses = {
                each.value: _miss(each, expected, actual, tolerance, signed_zeros) for each in self.probes
            }
            right = {value for value, miss in misses.items() if not miss}
            reached = flow.upstream([value for op in ends for value in op.operands], barrier=right)
            if first := next((miss for value, miss in misses.items() if value in reached), None):
                return first
        # Where no probe stands, a plain store may well have been given wrong values.
        probed = {id(op) for op, _ in _in_order(self._module.kernel)}
        own = [op for op in own if id(op) in probed or op.name not in _PLAIN_STORES]
        # A plain store is the least likely of the writes to be at fault.
        return min(map(WrongProbe, own), key=lambda each: each.operation.name in _PLAIN_STORES, default=None)


def _addresses(op: IrOperation) -> list[str]:
    """Returns the operands that are pointers, tensors of them, or descriptors."""
    return [value for value, type in zip(op.operands, op.operand_types, strict=True) if "!tt." in type.text]


def _in_order(
    parent: IrOperation, loops: tuple[IrOperation, ...] = ()
) -> Iterator[tuple[IrOperation, tuple[IrOperation, ...]]]:
    """Yields operations as their results come about, each with the `for` loops around it.

    Combiners cannot reach the buffer, and of the partitions only the default one can.
    """
    for region in parent.regions:
        for op in (op for block in region for op in block.operations):
            if op.name.startswith("scf.") or op.name == "ttg.warp_specialize":
                yield from _in_order(op, (*loops, op) if op.name == "scf.for" else loops)
            yield op, loops


_OPENING = """%probe_x = tt.get_program_id x : i32
%probe_y = tt.get_program_id y : i32
%probe_z = tt.get_program_id z : i32
%probe_xs = tt.get_num_programs x : i32
%probe_ys = tt.get_num_programs y : i32
%probe_a = arith.muli %probe_z, %probe_ys : i32
%probe_b = arith.addi %probe_a, %probe_y : i32
%probe_c = arith.muli %probe_b, %probe_xs : i32
%probe_program = arith.addi %probe_c, %probe_x : i32
%probe_size = arith.constant {part} : i32
%probe_start = arith.muli %probe_program, %probe_size : i32
%probe_part = tt.addptr {buffer}, %probe_start : !tt.ptr<i8>, i32
%probe_control = arith.constant 1 : i8
tt.store %probe_part, %probe_control : !tt.ptr<i8>
"""


def _store(name: str, probe: ValueProbe, dialect: str) -> Iterator[str]:
    type, value, element = probe.type, probe.value, probe.type.scalar.text
    shape, layout = type.shape, type.encoding

    def tensor(of: str, shape: tuple[int, ...] = shape, layout: str = layout) -> str:
        return f"tensor<{''.join(f'{size}x' for size in shape)}{of}, {layout}>" if shape else of

    if element == "i1":
        yield f"{name}_byte = arith.extui {value} : {type.text} to {tensor('i8')}"
        value, element = f"{name}_byte", "i8"
    pointer = f"!tt.ptr<{element}>"
    offset = f"{name}_offset"
    yield f"{offset} = arith.constant {probe.offset} : i32"
    if probe.loops:
        yield f"{name}_later = arith.constant {probe.offset + probe.slot_bytes} : i32"
    for loop in probe.loops:
        counter, start = loop.regions[0][0].arguments[0], loop.operands[0]
        yield f"{offset}f = arith.cmpi eq, {counter}, {start} : {loop.operand_types[0].text}"
        yield f"{offset}s = arith.select {offset}f, {offset}, {name}_later : i32"
        offset += "s"
    yield f"{name}_bytes = tt.addptr %probe_part, {offset} : !tt.ptr<i8>, i32"
    yield f"{name}_base = tt.bitcast {name}_bytes : !tt.ptr<i8> -> {pointer}"
    address = f"{name}_base"
    if shape:
        yield f"{name}_all = tt.splat {address} : {pointer} -> {tensor(pointer)}"
        address = f"{name}_all"
    for axis, size in enumerate(shape):
        # A range along one axis has the layout that is left when all the others are sliced away.
        others, layouts = [each for each in range(len(shape)) if each != axis], [layout]
        for other in reversed(others):
            layouts.append(f"#{dialect}.slice<{{dim = {other}, parent = {layouts[-1]}}}>")
        index, sizes = f"{name}_{axis}", (size,)
        now = tensor("i32", sizes, layouts.pop())
        yield f"{index} = tt.make_range {{start = 0 : i32, end = {size} : i32}} : {now}"
        yield f"{index}s = arith.constant dense<{math.prod(shape[axis + 1 :])}> : {now}"
        yield f"{index}m = arith.muli {index}, {index}s : {now}"
        index += "m"
        for other in others:
            sizes = (*sizes[:other], 1, *sizes[other:])  # type: ignore[assignment]
            wider = tensor("i32", sizes, layouts.pop())
            yield f"{index}e = tt.expand_dims {index} {{axis = {other} : i32}} : {now} -> {wider}"
            index, now = f"{index}e", wider
        yield f"{index}b = tt.broadcast {index} : {now} -> {tensor('i32')}"
        yield f"{index}p = tt.addptr {address}, {index}b : {tensor(pointer)}, {tensor('i32')}"
        address = f"{index}p"
    yield f"tt.store {address}, {value} : {tensor(pointer)}"


def _miss(
    probe: ValueProbe, expected: Array, actual: Array, tolerance: float, signed_zeros: bool
) -> WrongProbe | None:
    dtype, part = probe.type.dtype, slice(probe.offset, probe.offset + probe.bytes)
    wanted, got = (each[:, part].copy().view(dtype.numpy).ravel() for each in (expected, actual))
    if dtype.is_float:
        with np.errstate(invalid="ignore"):
            a, b = wanted.astype(np.float64), got.astype(np.float64)
            slack = tolerance * np.abs(a[np.isfinite(a)]).max(initial=0)
            wrong = ~np.isclose(b, a, 0, slack, equal_nan=True)
            wrong |= (a == 0) & (b == 0) & (np.signbit(a) != np.signbit(b)) & signed_zeros
    else:
        wrong = wanted != got
    first = wrong.argmax()
    return WrongProbe(probe.operation, str(wanted[first]), str(got[first])) if wrong.any() else None
