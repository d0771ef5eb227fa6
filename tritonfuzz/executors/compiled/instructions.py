"""Naming an instruction of PTX or of LLVM IR in words that are the same in every kernel with the same bug."""

import re

from ...emulator.location import Location
from ...stacks import Target

_PTX, _LLVM_IR = "PTX", "LLVM IR"
_PTX_OPCODE = re.compile(r"(?:@\S+ )?((?:cp(?:\.reduce)?\.async(?:\.bulk)?|(?:tcgen05|mbarrier)\.\w+)|\w+)")
_LLVM_OPCODE = re.compile(r'(?:%(?:"[^"]*"|\S+) = )?(?:(?:must|no)?tail )?(\w+)')
_CALLEE = re.compile(r'@"?([\w.$]+)"?\(| (asm) ')
_INCIDENTAL = re.compile(
    r"^llvm\.(?:amdgcn\.)?(?:(?:raw|struct)\.(?:ptr\.)?)?|(?:\.(?:v\d+)?(?:[ifpb]|bf)\d+)+$"
)
"""The prefix of an intrinsic, and its types and widths, which differ between uses of one lowering."""
_PLAIN_ACCESSES = {
    "a store": re.compile(r"st|stmatrix|(?:masked\.|buffer\.)?store"),
    "a load": re.compile(r"ld|ldmatrix|(?:masked\.|buffer\.)?load|ds\.(?:read|load)\.tr\d*"),
}
_LOCAL_IN_LLVM_IR = re.compile(r"addrspace\(3\)|\.lds\b|async|barrier")


def emulated_code(target: Target | None) -> str:
    """Returns what the emulator runs for a target."""
    return _PTX if target is None or target.backend == "cuda" else _LLVM_IR


def is_ptx(location: Location) -> bool:
    return location.code == _PTX


def opcode_of(location: Location) -> str:
    if not is_ptx(location):
        return llvm_opcode(location.instruction)
    return found[1] if (found := _PTX_OPCODE.match(location.instruction)) else location.instruction


def llvm_opcode(instruction: str) -> str:
    """A call goes by its callee, as in `buffer.load`."""
    opcode = found[1] if (found := _LLVM_OPCODE.match(instruction)) else instruction
    if opcode == "call" and (callee := _CALLEE.search(instruction)):
        return _INCIDENTAL.sub("", callee[1] or callee[2])
    return opcode


def access_of(location: Location) -> str:
    opcode = opcode_of(location)
    return next((name for name, plain in _PLAIN_ACCESSES.items() if plain.fullmatch(opcode)), f"`{opcode}`")


def is_plain_access(location: Location) -> bool:
    return access_of(location) in _PLAIN_ACCESSES


def names_shared_memory(location: Location) -> bool:
    return (".shared" if is_ptx(location) else "addrspace(3)") in location.instruction


def may_use_local_memory(location: Location) -> bool:
    """Whether it may touch shared or tensor memory, or wait for an operation that does."""
    if is_ptx(location):
        return ".global" not in location.instruction or "async" in location.instruction
    return bool(_LOCAL_IN_LLVM_IR.search(location.instruction))
