"""What Triton's axis analysis claims of each tensor, held to the values that occur.

The bindings do not expose the analysis, but the coalescing pass prints it for the address of each load. So
the module gets a *probe* after each tensor of integers or pointers: a load from that tensor, as an address.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..case import Array
from .syntax import IrModule, IrOperation
from .types import IrType
from .values import IrValue, unsigned

_PRINTED = re.compile(
    r"Considering op:[^\n]*probe = (\d+)[^\n]*\n[^\n]*axis info of pointer: "
    r"contiguity = \[(.*?)\], divisibility = \[(.*?)\], constancy = \[(.*?)\]"
)
_HINTS = ("tt.constancy", "tt.contiguity", "tt.divisibility")
_SHOWN = 8
_WIDENING = ("arith.extsi", "arith.extui", "tt.addptr")
_OFFSETS = """{name}_zero = arith.constant 0 : i64
{name}_null = tt.int_to_ptr {name}_zero \
{{tt.divisibility = dense<1073741824> : tensor<1xi32>}} : i64 -> !tt.ptr<i8>
{name}_base = tt.splat {name}_null : !tt.ptr<i8> -> {addresses}
{name}_address = tt.addptr {name}_base, {value} : {addresses}, {type}"""
"""An offset from a null pointer to bytes has the contiguity, divisibility and constancy of the offset."""
_LOAD = """{name}_from = arith.constant 0 : i32
{name}_to = arith.constant 1 : i32
{name}_loop = scf.for {name}_trip = {name}_from to {name}_to step {name}_to \
iter_args({name}_carried = {value}) -> ({addresses}) : i32 {{
{name} = tt.load {name}_carried {{probe = {probe}}} : {addresses}
scf.yield {name}_carried : {addresses}
}}"""
"""The pass walks all that is connected to a load's address, for each load, unless that is a block's argument.
A loop of one trip makes it one, and leaves the claim as it is."""


@dataclass(frozen=True)
class AxisClaim:
    """For each axis, what holds of the aligned runs along it."""

    contiguity: tuple[int, ...]
    """Runs of this length are consecutive."""
    divisibility: tuple[int, ...]
    """The first element of each consecutive run is a multiple of this. For a pointer, it counts bytes."""
    constancy: tuple[int, ...]
    """Runs of this length are equal."""


@dataclass(frozen=True)
class FalseClaim:
    property: str
    what: str
    """The claim and the elements that refute it, as a clause."""
    is_of_wrap: bool = False
    """Whether it is false only because a narrower operand has wrapped before it was widened."""


def _probed(module: IrModule) -> Iterator[tuple[IrOperation, int]]:
    """Yields each result that gets a probe, as an operation and the result's number."""
    for op in module.root.walk():
        for number, type in enumerate(op.result_types):
            if type.kind == "tensor" and type.encoding and re.match(r"i\d|!tt\.ptr", type.scalar.text):
                yield op, number


def with_probes(module: IrModule, generic: str) -> str:
    """Returns the text that the module was parsed from, with the probes added."""
    lines = generic.split("\n")
    for probe, (op, number) in enumerate(_probed(module)):
        name, value, type = f"%probe{probe}", op.results[number], op.result_types[number]
        addresses = type.text
        if type.scalar.kind != "ptr":
            addresses = f"tensor<{''.join(f'{size}x' for size in type.shape)}!tt.ptr<i8>, {type.encoding}>"
            lines[op.last_line] += "\n" + _OFFSETS.format(
                name=name, value=value, addresses=addresses, type=type.text
            )
            value = f"{name}_address"
        lines[op.last_line] += "\n" + _LOAD.format(name=name, value=value, addresses=addresses, probe=probe)
    return "\n".join(lines)


def without_claims(operations: Iterable[IrOperation], generic: str) -> str:
    """Returns the module with hints on the operations, which override the analysis and claim nothing."""
    lines = generic.split("\n")
    for op in (each for each in operations if len(each.results) == 1):
        ones = f"dense<1> : tensor<{len(op.type.shape)}xi32>"
        hints = ", ".join(f"{name} = {ones}" for name in _HINTS if name not in op.attributes)
        head, arrow, results = lines[op.last_line].rpartition(" : (")
        head = f"{head[:-1]}, {hints}}}" if head.endswith("}") else f"{head} {{{hints}}}"
        lines[op.last_line] = head + arrow + results if hints else lines[op.last_line]
    return "\n".join(lines)


class ClaimCheck:
    """An observer that finds the values of which a claim is false."""

    def __init__(self, module: IrModule, printed: str) -> None:
        """`printed` is the coalescing pass's debug output for the module with its probes."""
        probed = list(_probed(module))
        self.claims = {
            probed[int(probe)]: AxisClaim(*(tuple(map(int, each.split(","))) for each in numbers))
            for probe, *numbers in _PRINTED.findall(printed)
        }
        self.refuted: dict[IrOperation, FalseClaim] = {}
        """In the order in which they were met."""

    def __call__(self, op: IrOperation, operands: Sequence[IrValue], results: Sequence[IrValue]) -> None:
        for number, x in enumerate(results):
            claim = None if op in self.refuted else self.claims.get((op, number))
            if claim and (false := refutation(claim, x, op.result_types[number])):
                is_of_wrap = false.property == "contiguity" and _holds_unwidened(claim, op, x)
                self.refuted[op] = replace(false, is_of_wrap=is_of_wrap)


def _holds_unwidened(claim: AxisClaim, op: IrOperation, x: Array) -> bool:
    """Whether the runs are consecutive in as many bits as the integer that the operation widens has."""
    if op.name not in _WIDENING:
        return False
    narrow = op.operand_types[-1].scalar.dtype
    ones = (1,) * x.ndim
    runs = AxisClaim(claim.contiguity, ones, ones)
    return refutation(runs, (x // _step_of(op.type)).astype(narrow.numpy), op.operand_types[-1]) is None


def _step_of(type: IrType) -> int:
    """Returns the difference between consecutive values, which for pointers is in bytes."""
    return type.pointee.dtype.numpy.itemsize if type.scalar.kind == "ptr" else 1


def refutation(claim: AxisClaim, x: Array, type: IrType) -> FalseClaim | None:
    """Says which part of a claim is false, if any is. Integers wrap, as the analysis assumes."""
    step = _step_of(type)
    x = x.astype(np.int8) if x.dtype == bool else x
    for axis, size in enumerate(x.shape):
        rows = np.moveaxis(x, axis, -1)
        consecutive, equal = (
            rows.reshape(-1, min(n[axis], size)) for n in (claim.contiguity, claim.constancy)
        )
        steps = (np.arange(consecutive.shape[1]) * step).astype(x.dtype)
        remainders = unsigned(consecutive[:, :1]).astype(np.uint64) % claim.divisibility[axis]
        for name, numbers, runs, wrong in (
            ("contiguity", claim.contiguity, consecutive, consecutive != consecutive[:, :1] + steps),
            ("divisibility", claim.divisibility, consecutive, remainders != 0),
            ("constancy", claim.constancy, equal, equal != equal[:, :1]),
        ):
            if wrong.any():
                row = wrong.any(1).argmax()
                shown = _around(runs[row], int(wrong[row].argmax()), hex if step > 1 else str)
                return FalseClaim(
                    name, f"a {name} of {numbers[axis]} along axis {axis}, but a run there is [{shown}]"
                )
    return None


def _around(run: Array, wrong: int, show: Callable[[int], str]) -> str:
    """Shows a few elements of a run, among them the first that refutes the claim."""
    start = 0 if wrong < _SHOWN else wrong - _SHOWN // 2
    before, after = (["..."] if is_cut else [] for is_cut in (start > 0, start + _SHOWN < len(run)))
    return ", ".join([*before, *map(show, run[start : start + _SHOWN].tolist()), *after])
