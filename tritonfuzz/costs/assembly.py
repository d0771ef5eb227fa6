"""Reading PTX and AMDGCN: basic blocks, their loops, and the work in each."""

import re
import struct
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from ..emulator.location import without_drifting_places
from ..stacks import Code

FRAME = rb"(?s)\x04\x11\x08\x00.\x00\x00\x00(....)"
"""The record of a cubin's `.nv.info` that gives a function's stack frame."""
_REGISTERS = rb"(?s)\x04\x2f\x08\x00.\x00\x00\x00(....)"
_INFO = 0x70000000
SCRATCH = r"\.private_segment_fixed_size: +(\d+)"

_LABEL = re.compile(r"(\$L__BB\w+|\.LBB\w+):")
_INSTRUCTION = re.compile(r"[\s{]*(?:@!?%?\w+\s+)?([a-z][\w.:]*)(?:[\s;]+|$)(.*)")
_FREE = re.compile(r"mov\b|ld\.param|cvta|ret\b|s_nop|s_waitcnt|s_setprio|v_mov")
_SLOW = re.compile(r"(ex2|lg2|rcp|rsqrt|sqrt|sin|cos|tanh|cvt\.r\w+)\.|v_(exp|log|rcp|rsq|sqrt|sin|cos)_")
_AMD_BYTES = {"byte": 1, "short": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
_MATRIX_BYTES = {"tf32": 4, "xf32": 4, "f64": 32, "e4m3": 1, "e5m2": 1, "s8": 1, "u8": 1, "i8": 1, "fp8": 1}


@dataclass
class Block:
    label: str
    work: Counter[str] = field(default_factory=Counter)
    """The work of one warp, keyed by the fields of `Costs`."""
    lines: Counter[int] = field(default_factory=Counter)
    """Instructions by line of the kernel's source."""
    successors: list[str] = field(default_factory=list)
    last_line: int = 0
    """The source line of the branch that ends it."""


@dataclass(frozen=True)
class Loop:
    blocks: frozenset[int]
    line: int
    """The source line of the branch that closes it."""


@dataclass(frozen=True)
class Assembly:
    blocks: list[Block]
    loops: list[Loop]
    """Inner loops come before the loops that hold them."""
    widths: dict[tuple[int, bool], int]
    """The most bytes that a thread accesses at once, by line of source and by whether it writes."""


def spilled_bytes(code: Code) -> int:
    """Returns the size of each thread's stack frame.

    PTX has unlimited registers, so only the binary tells.
    """
    return _resource(code, FRAME, SCRATCH)


def registers(code: Code) -> int:
    return _resource(code, _REGISTERS, r"\.vgpr_count: +(\d+)")


def _resource(code: Code, in_cubin: bytes, in_amdgcn: str) -> int:
    if ".amdgcn_target" in code.assembly[:300]:
        return max(map(int, re.findall(in_amdgcn, code.assembly)), default=0)
    values = re.findall(in_cubin, _info_section(code.binary))
    return max((int.from_bytes(value, "little") for value in values), default=0)


def _info_section(cubin: bytes) -> bytes:
    """Machine code may hold any bytes, so records are looked for only here."""
    if not cubin.startswith(b"\x7fELF"):
        return b""
    table, count = struct.unpack_from("<Q12xH", cubin, 40)
    sections = (struct.unpack_from("<4xI16xQQ4xI", cubin, table + 64 * number) for number in range(count))
    return b"".join(
        cubin[at : at + size] for kind, at, size, owner in sections if kind == _INFO and not owner
    )


def read_assembly(text: str) -> Assembly:
    own = re.search(r'\.file\s+(\d+) .*\bkernel\.py"', text)
    file, line = own[1] if own else "1", 0
    blocks, widths, falls, waiting = [Block("entry")], dict[tuple[int, bool], int](), True, False

    def begin(label: str) -> None:
        if falls:
            blocks[-1].successors.append(label)
        blocks.append(Block(label))

    for row in without_drifting_places(text.partition("\t.section\t.debug")[0].splitlines()):
        if row.startswith(("\t.loc\t", "\t.loc ")):
            _, number, place, *_ = row.split()
            line = int(place) if number == file else 0
        elif found := _LABEL.match(row):
            begin(found[1])
            falls, waiting = True, False
        elif found := _INSTRUCTION.match(row):
            name, operands = found.groups()
            block = blocks[-1]
            block.lines[line] += 1
            if name.startswith(("bra", "s_branch", "s_cbranch", "ret", "s_endpgm")):
                block.successors += re.findall(r"\$L__BB\w+|\.LBB\w+", operands)[:1]
                block.last_line, falls = line, "@" in row or name.startswith("s_cbranch")
                begin(f"after {len(blocks)}")
                continue
            work, kind, width = _classify(
                name, _copied_bytes(operands) if name.startswith("cp.async.c") else 0
            )
            block.work.update(work)
            if kind:
                widths[line, kind != "load"] = max(width, widths.get((line, kind != "load"), 0))
            # Loads that follow one another wait for memory together.
            if kind in ("load", "atomic") and "async" not in name:
                block.work["waits"] += not waiting
                waiting = True
            elif kind == "store" or "barriers" in work:
                waiting = False
    return Assembly(blocks, _loops(blocks), widths)


def _copied_bytes(operands: str) -> int:
    found = re.search(r"\],\s*(0x[0-9a-f]+|\d+)", operands)
    return int(found[1], 0) if found else 16


@lru_cache(maxsize=2048)
def _classify(name: str, copied: int) -> tuple[dict[str, float], str, int]:
    """Returns an instruction's work; and for a global access, its kind and width."""
    if _FREE.match(name):
        return {}, "", 0
    if copied:
        return {"instructions": 1, "requests": 1, "shared": copied / 4}, "load", copied
    if found := re.match(r"(ld|st|atom|red)\b.*\.global|(?:buffer|global|flat)_(load|store|atomic)", name):
        kind = found[2] or {"ld": "load", "st": "store"}.get(found[1], "atomic")
        return {"instructions": 1, "requests": 1}, kind, _width(name)
    if re.match(r"(ld|st|atom)\b.*\.shared|ds_(read|write|load|store)", name):
        return {"instructions": 1, "shared": max(1, _width(name) / 4)}, "", 0
    if found := re.match(r"(?:ld|st)matrix.*\.x(\d)", name):
        return {"instructions": 1, "shared": int(found[1])}, "", 0
    if name.startswith(("shfl", "redux", "ds_bpermute", "ds_swizzle")):
        return {"instructions": 1, "shuffles": 1}, "", 0
    if name.startswith(("bar.sync", "barrier", "s_barrier")):
        return {"instructions": 1, "barriers": 1}, "", 0
    if found := re.search(r"mma.*\.m(\d+)n(\d+)k(\d+)|(?:mfma|wmma)\w*?_(\d+)x(\d+)x(\d+)", name):
        m, n, k = (int(size) for size in found.groups() if size)
        size = next((size for word, size in _MATRIX_BYTES.items() if word in re.split(r"[._]", name)), 2)
        if name.startswith("wgmma"):  # Four warps share it, and it reads shared memory itself.
            return (
                {"instructions": 1, "matrix": m * n * k * size / 4, "shared": (m + n) * k * size / 512},
                "",
                0,
            )
        return {"instructions": 1, "matrix": 1.6 * m * n * k * size}, "", 0
    return {"instructions": _issue_slots(name)}, "", 0


def _issue_slots(name: str) -> float:
    if name.startswith(("div", "rem")):
        return 8 if "full" in name else 60 if "64" in name else 20
    if _SLOW.match(name):
        return 6
    return 1 if name.endswith(("f32", "f16", "f16x2", "bf16x2")) or name.startswith("s_") else 1.6


def _width(name: str) -> int:
    if found := re.search(r"(?:\.v(\d))?\.(?:[bsuf]|bf)(\d+)(x2)?$", name):
        return int(found[1] or 1) * int(found[2]) // 8 * (2 if found[3] else 1)
    if found := re.search(r"_[bui](\d+)", name):
        return int(found[1]) // 8 * (2 if re.match(r"ds_\w+?2", name) else 1)
    found = re.search(r"byte|short|dword(x\d)?", name)
    return _AMD_BYTES.get(found[0], 4) if found else 4


def _loops(blocks: list[Block]) -> list[Loop]:
    """Returns the natural loop of each header that a depth-first search comes back to."""
    numbers = {block.label: number for number, block in enumerate(blocks)}
    after = [[numbers[label] for label in block.successors if label in numbers] for block in blocks]
    before: list[list[int]] = [[] for _ in blocks]
    latches: dict[int, list[int]] = {}
    seen: set[int] = set()
    for root in (number for number in range(len(blocks)) if number not in seen):
        seen.add(root)
        path = {root: iter(after[root])}
        while path:
            block = next(reversed(path))
            if (following := next(path[block], None)) is None:
                del path[block]
                continue
            before[following].append(block)
            if following in path:
                latches.setdefault(following, []).append(block)
            elif following not in seen:
                seen.add(following)
                path[following] = iter(after[following])
    loops = []
    for header, ends in latches.items():
        body, pending = {header}, list(ends)
        while pending:
            if (block := pending.pop()) not in body:
                body.add(block)
                pending += before[block]
        loops.append(Loop(frozenset(body), blocks[ends[0]].last_line))
    return sorted(loops, key=lambda loop: len(loop.blocks))
