"""Any block of PTX that needs only its operands and global memory, run with the emulator's instructions.

Each pack of elements is one thread. Which elements share a pack is the compiler's choice, so a block has a
meaning only if it gives the same results however they are grouped. One that accesses memory has no packs.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...case import Array, DType, dtypes
from ...emulator import NotEmulated
from ...emulator.ptx import PtxProgram
from ...emulator.ptx.isolated import is_plain_access, parse_block, sources
from ...emulator.ptx.operands import PTX_TYPES, is_literal, literal
from ...emulator.wave import Instruction
from ..addresses import converted, integer_of
from ..errors import Unknown
from ..primitive import observing
from ..rounding import round_to
from ..values import UNDEFINED, Tensor, undefined_where
from .accesses import BlockAccesses, BlockMemory, moved_address
from .contents import Contents, bits_type, chosen, elements, junk, pieces
from .forms import elements_per_register, registers
from .intervals import bounded

_REGISTER_BITS = {"b": 1, "c": 16, "h": 16, "r": 32, "f": 32, "l": 64, "d": 64}
_OPERAND = re.compile(r"\$(?:(\d+)|\{(\d+)\})")
_MOST_STEPS = 20_000
_RANDOM_PACKS = 32
"""So many packs of random elements join the operands, whose own values may hide that a block mixes them."""


@dataclass(frozen=True, eq=False)
class PtxBlock:
    program: PtxProgram
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    """The registers of the results and of the operands. One that is tied to a result has that one's name."""

    @property
    def accesses(self) -> set[str]:
        """Which of `ld` and `st` it has."""
        return {each.opcode[:2] for each in self.program.code if is_plain_access(each)}

    def takes(
        self, results: Sequence[DType], operands: Sequence[DType], pack: int, *, has_memory: bool = False
    ) -> bool:
        """Whether a pack of these types has as many registers as the constraints, and fits them."""
        if self.accesses:
            if not has_memory or pack > 1:
                return False
            operands = [dtypes.uint64 if each.is_pointer else each for each in operands]
        for names, types in ((self.outputs, results), (self.inputs, operands)):
            if any(each.is_pointer or (each is dtypes.int1 and pack > 1) for each in types):
                return False
            needed = registers(types, pack)
            if len(needed) != len(names) or any(pack % elements_per_register(each, pack) for each in types):
                return False
            if any(
                bits > 8 * (self.program.width(name) or 0) for name, bits in zip(names, needed, strict=True)
            ):
                return False
        return True

    def apply(
        self, results: Sequence[DType], operands: Sequence[Tensor], pack: int
    ) -> tuple[Tensor, ...] | None:
        """The operands all have one shape. It returns None if the block mixes elements, or does not end."""
        shape = operands[0].shape if operands else ()
        size, flat = int(np.prod(shape)), [x.moved(np.ravel) for x in operands]
        try:
            with observing(None), np.errstate(all="ignore"):
                made = (
                    self._run(results, flat, size, 1)
                    if pack == 1
                    else self._regrouped(results, flat, size, pack)
                )
        except NotEmulated:
            return None
        return tuple(x.moved(lambda array: array[:size].reshape(shape)) for x in made)

    def apply_to(
        self, memory: BlockMemory, results: Sequence[DType], operands: Sequence[Tensor]
    ) -> tuple[Tensor, ...]:
        """Runs a block that accesses memory. What it does cannot be left open, so it raises `Unknown`."""
        shape = operands[0].shape if operands else ()
        flat = [_in_a_register(x).moved(np.ravel) for x in operands]
        try:
            with observing(None), np.errstate(all="ignore"):
                made = self._run(results, flat, int(np.prod(shape)), 1, memory)
        except NotEmulated as error:
            raise Unknown(f"the reference cannot run assembly that accesses memory, with {error}") from None
        return tuple(x.moved(lambda array: array.reshape(shape)) for x in made)

    def _regrouped(
        self, results: Sequence[DType], operands: list[Tensor], size: int, pack: int
    ) -> list[Tensor]:
        rng, total = np.random.default_rng(0), (-(-size // pack) + _RANDOM_PACKS) * pack
        padded = [_padded(x, total - size, rng) for x in operands]
        runs = []
        for order in (np.arange(total), np.roll(np.arange(total), 1), rng.permutation(total)):
            made = self._run(results, [_picked(x, order) for x in padded], total // pack, pack)
            runs.append([_picked(x, np.argsort(order)) for x in made])
        return [_agreed(each) for each in zip(*runs, strict=True)]

    def _run(
        self,
        results: Sequence[DType],
        operands: list[Tensor],
        count: int,
        pack: int,
        memory: BlockMemory | None = None,
    ) -> list[Tensor]:
        threads = _BlockThreads(self.program, count, memory)
        inputs, outputs = iter(self.inputs), iter(self.outputs)
        for x in operands:
            each = elements_per_register(x.dtype, pack)
            for first in range(0, pack, each):
                places = range(first, first + each)
                threads.held[next(inputs)] = tuple(_picked(x, slice(at, None, pack)) for at in places)
        threads.run()
        made = []
        for dtype in results:
            each = elements_per_register(dtype, pack)
            parts = [
                x for _ in range(pack // each) for x in elements(threads.read(next(outputs)), dtype, each)
            ]
            bounds = np.stack([x.full_bound + undefined_where(threads.lost) for x in parts], 1)
            made.append(Tensor(dtype, np.stack([x.values for x in parts], 1).ravel(), bounds.ravel()))
        return made


@lru_cache(maxsize=256)
def block_of(text: str, constraints: str) -> PtxBlock | None:
    """Returns None unless the text is PTX that the emulator knows, and that needs no other thread."""
    declared: dict[str, str] = {}
    outputs: list[str] = []
    inputs: list[str] = []
    for constraint in "".join(constraints.split()).split(","):
        name, letter = f"%operand{len(outputs) + len(inputs)}_", constraint.lstrip("=&")
        if letter.isdecimal() and int(letter) < len(outputs):
            inputs.append(outputs[int(letter)])
        elif bits := _REGISTER_BITS.get(letter):
            declared[name] = "pred" if bits == 1 else f"b{bits}"
            (outputs if constraint.startswith("=") else inputs).append(name)
        elif not constraint.startswith("~"):
            return None
    names = [*outputs, *inputs]
    try:
        program = parse_block(_OPERAND.sub(lambda found: names[int(found[1] or found[2])], text), declared)
    except (NotEmulated, IndexError, ValueError):
        return None  # The parser is written for what a compiler prints, and this text is anyone's.
    return PtxBlock(program, tuple(outputs), tuple(inputs))


class _BlockThreads:
    """Threads that run a block. Those at the lowest instruction run first, so branches join again."""

    def __init__(self, program: PtxProgram, count: int, memory: BlockMemory | None) -> None:
        self._program, self._count = program, count
        self._accesses = memory and BlockAccesses(memory, self._operand)
        self.held: dict[str, Contents] = {}
        self.lost = np.zeros(count, bool)
        """The threads that came to a branch which the bounds could not decide."""

    def read(self, name: str) -> Contents:
        return self.held.get(name) or junk(self._count)

    def run(self) -> None:
        code, at = self._program.code, np.zeros(self._count, int)
        for _ in range(_MOST_STEPS):
            if (pc := int(at.min())) >= len(code):
                return
            instruction, here = code[pc], at == pc
            guard = self._predicate(instruction.guard or "1")
            active = Tensor(dtypes.int1, guard.values & here, np.where(here, guard.bound, 0.0))
            at[here] += 1
            if instruction.opcode.startswith("bra"):
                at[active.values] = self._program.labels[instruction.operands[0]]
                self.lost |= active.full_bound > 0
                if self._accesses and self.lost.any():
                    raise NotEmulated("a branch that the bounds do not decide")
                at[self.lost] = len(code)
                continue
            is_access = is_plain_access(instruction)
            results = self._access(instruction, active) if is_access else self._results(instruction)
            for name, held in results.items():
                self.held[name] = chosen(active, held, self.read(name))
        raise NotEmulated("a block that does not end")

    def _predicate(self, operand: str) -> Tensor:
        (x,) = elements(self._operand(operand.removeprefix("!"), "pred"), dtypes.int1)
        return Tensor(x.dtype, ~x.values, x.error) if operand.startswith("!") else x

    def _operand(self, name: str, type: str) -> Contents:
        if not is_literal(name):
            return self.read(name)
        number = np.full(self._count, literal(name, PTX_TYPES[type]))
        return (Tensor(bits_type(number.itemsize), number.view(f"u{number.itemsize}")),)

    def _access(self, instruction: Instruction, active: Tensor) -> dict[str, Contents]:
        assert self._accesses
        opcode, is_load = instruction.opcode, instruction.opcode.startswith("ld")
        data, address = instruction.operands[:: 1 if is_load else -1]
        names = data if isinstance(data, list) else [data]
        if not is_load:
            self._accesses.store(opcode, names, address, active)
            return {}
        sizes = [self._program.width(name) or 0 for name in names]
        return dict(zip(names, self._accesses.load(opcode, sizes, address, active), strict=True))

    def _results(self, instruction: Instruction) -> dict[str, Contents]:
        """Moves and selections are done here, since they keep each element's bound."""
        name, _, type = instruction.opcode.partition(".")
        target, *operands = instruction.operands
        if name == "selp":
            a, b, condition = operands
            return {
                target: chosen(self._predicate(condition), self._operand(a, type), self._operand(b, type))
            }
        if name == "cvta":
            return {target: self._operand(operands[0], "u64")}
        if name in ("add", "sub") and type in ("s64", "u64"):
            return {target: moved_address(name, *(self._operand(each, type) for each in operands))}
        if name != "mov" or type == "pred":
            given = {source: self.read(source) for source in sources(instruction)}
            return bounded(self._program, instruction, self._count, given)
        size, (source,) = PTX_TYPES[type].itemsize, operands
        if isinstance(source, list):
            each = size // len(source)
            held = tuple(
                x for part in source for x in pieces(self._operand(part, f"b{8 * each}"), each, 1)[0]
            )
        else:
            held = self._operand(source, type)
        if isinstance(target, list):
            return dict(zip(target, pieces(held, size // len(target), len(target)), strict=True))
        return {target: held}


def _in_a_register(x: Tensor) -> Tensor:
    """A register holds an address as unsigned bits, which keep its mark through moves."""
    if x.dtype.is_pointer:
        return integer_of(x, dtypes.uint64)
    return x if x.addresses is None else converted(x, dtypes.uint64)


def _picked(x: Tensor, places: Array | slice) -> Tensor:
    return x.moved(lambda array: array[places])


def _padded(x: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    if x.dtype.is_float:
        more = round_to(x.dtype, rng.normal(size=count))
    else:
        more = np.frombuffer(rng.bytes(count * x.values.itemsize), x.values.dtype)
    return Tensor(x.dtype, np.append(x.values, more), np.append(x.full_bound, np.zeros(count)))


def _agreed(runs: Sequence[Tensor]) -> Tensor:
    """Each element that two groupings define. An undefined one may take its pack's others with it."""
    values, bounds = np.stack([x.values for x in runs]), np.stack([x.full_bound for x in runs])
    ranks = np.argsort(bounds, 0)
    values, bounds = np.take_along_axis(values, ranks, 0), np.take_along_axis(bounds, ranks, 0)
    differs = (values != values[0]) & ((values == values) | (values[0] == values[0]))
    if (differs & (bounds < UNDEFINED)).any():
        raise NotEmulated("a block that mixes the elements of a pack")
    return Tensor(runs[0].dtype, values[0], bounds[1])
