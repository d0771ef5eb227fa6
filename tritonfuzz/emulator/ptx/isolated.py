"""Instructions that need only a thread's own registers, run outside any launch."""

import re
from collections.abc import Iterator, Mapping

from ...case import Array
from ..errors import NotEmulated
from ..geometry import Geometry
from ..wave import Instruction, WorkBudget
from .forms import forms
from .instructions import approximations, bits, comparisons, conversions, floating_point, integers
from .machine import Machine
from .operands import Address, Operand, is_literal
from .parser import PtxProgram, parse

_FAMILIES = {
    family.__name__ for family in (approximations, bits, comparisons, conversions, floating_point, integers)
}
_OPCODES = {"mov", "bra"} | {each.opcode for each in forms() if each.build.__module__ in _FAMILIES}
_PLAIN_ACCESS = re.compile(
    r"(ld|st)(\.(weak|global|nc|c[agsv]|lu|w[bt]|L1::\w+|L2::(evict_\w+|\d+B)|v[248]))*\.[busf](8|16|32|64)"
)
_GLOBAL_WINDOW = re.compile(r"cvta(\.to)?\.global\.u64")


def is_plain_access(instruction: Instruction) -> bool:
    """Whether it loads or stores global memory with no ordering. The caller runs such an instruction."""
    return bool(_PLAIN_ACCESS.fullmatch(instruction.opcode))


def parse_block(text: str, registers: Mapping[str, str]) -> PtxProgram:
    """Decodes a block of statements, around which `registers` are declared with these types.

    It raises `NotEmulated` if the block depends on anything but those and on plain accesses, such as other
    threads or a clock.
    """
    declared = "".join(f".reg .{type} {name};" for name, type in registers.items())
    program = parse(f".entry block() {{ {declared} {{\n{text}\n}} }}")
    program.code.pop()  # The kernel's own `exit`.
    for instruction in program.code:
        if is_plain_access(instruction):
            names = (name for operand in instruction.operands for name in _names_in(operand))
            has_address = len(instruction.operands) == 2 and isinstance(
                instruction.operands[instruction.opcode.startswith("ld")], Address
            )
            if not (has_address and all(is_literal(name) or program.width(name) for name in names)):
                raise NotEmulated("an access of a variable or a special register outside a launch")
            continue
        opcode = instruction.opcode
        if opcode.partition(".")[0] not in _OPCODES and not _GLOBAL_WINDOW.fullmatch(opcode):
            raise NotEmulated(f"{instruction.opcode} outside a launch")
        if not all(is_literal(name) or program.width(name) for name in _source_operands(instruction)):
            raise NotEmulated("a special register outside a launch")
    return program


def _names_in(operand: Operand) -> list[str]:
    if isinstance(operand, Address):
        return [operand.base]
    return operand if isinstance(operand, list) else [operand]


def _source_operands(instruction: Instruction) -> Iterator[str]:
    for operand in instruction.operands[1:]:
        if isinstance(operand, Address):
            raise NotEmulated("an address outside a launch")
        yield from operand if isinstance(operand, list) else [operand.removeprefix("!")]


def sources(instruction: Instruction) -> list[str]:
    """The registers that an instruction reads, each once."""
    names = [name for name in _source_operands(instruction) if not is_literal(name)]
    if instruction.opcode.startswith(("addc", "subc", "madc")):
        names.append(integers.CARRY)
    return list(dict.fromkeys(names))


class _LoneThreads(Machine):
    """Threads with registers, and none of a wave's memories or its scheduler."""

    def __init__(self, program: PtxProgram, size: int, registers: Mapping[str, Array]) -> None:
        self.program, self.size, self.registers, self.mask = program, size, dict(registers), None
        self.geometry, self.budget, self._constants = Geometry(1, size, 1, 1), WorkBudget(0), {}
        self.written: dict[str, Array] = {}

    def put(self, name: str, value: Array) -> None:
        self.written[name] = value


def execute(
    program: PtxProgram, instruction: Instruction, size: int, registers: Mapping[str, Array]
) -> dict[str, Array]:
    """Returns what `size` threads write, whatever the guard says. `registers` holds the bits of `sources`."""
    threads = _LoneThreads(program, size, registers)
    instruction.run(threads, *instruction.operands)
    return threads.written
