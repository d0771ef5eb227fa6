"""Builds a case from the description of a launch that the script's process has sent."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ..case import (
    AddressEntry,
    Alias,
    Argument,
    Buffer,
    Case,
    Constexpr,
    DType,
    HostDescriptor,
    Launch,
    Program,
    Role,
    Scalar,
    Site,
    dtypes,
    site_of,
)
from ..case.flow import may_be_read
from ..stacks import Target
from ..stacks.process import Message
from ..stacks.worker.capture.skips import CannotCapture
from .results import Place, View

_DTYPES = {name: dtype for dtype in dtypes.ALL for name in (dtype.name, dtype.numpy.name)}
_ADDRESSES = 2**40, 2**48
"""An integer in this range is probably the address of a real allocation."""


@dataclass(frozen=True, eq=False)
class CapturedMemory:
    buffers: list[Buffer]
    """There is one buffer for each allocation, in the order in which the script described them."""
    pointers: dict[str, Buffer | Alias]
    views: dict[str, View]


@dataclass(frozen=True, eq=False)
class BundledSource:
    program: Program
    places: Mapping[Site, Place]

    @classmethod
    def of(cls, described: Message) -> BundledSource:
        program = Program.parse(described["source"])
        statements = [node for node in ast.walk(program.tree) if isinstance(node, ast.stmt)]
        pairs = zip(statements, described["places"], strict=True)
        return cls(program, {site_of(node): Place(*place) for node, place in pairs if place[0]})


def case_of(name: str, described: Message, source: BundledSource, memory: CapturedMemory) -> Case:
    arguments: list[Argument] = []
    for kind, parameter, value in described["arguments"]:
        if fields := described["descriptors"].get(parameter):
            arguments.append(HostDescriptor(**vars(memory.pointers[parameter]), **fields))
        elif kind == "pointer":
            arguments.append(memory.pointers[parameter])
        else:
            arguments.append((Scalar if kind == "scalar" else Constexpr)(parameter, value))
    given = {argument.name for argument in arguments}
    arguments += [buffer for buffer in memory.buffers if buffer.name not in given]
    launch = Launch(tuple(arguments), tuple(described["grid"]), described["options"])
    target = described["written_for"] or described.get("asked_target")
    case = Case(source.program, launch, f"captured:{name}", str(Target(*target)) if target else "")
    if described["follows_addresses"] and (holder := _holder_of_addresses(case)):
        raise CannotCapture(f"{holder} holds an address of memory that no torch tensor holds")
    return case


def _holder_of_addresses(case: Case) -> str | None:
    """An output may start with anything, so only what the kernel may read counts."""
    launch = case.launch
    read = (launch.buffers[name] for name in sorted(may_be_read(case)))
    numbers = {a.name: a.value for a in (launch.scalars | launch.constexprs).values() if type(a.value) is int}
    wide = {b.name: b.data for b in read if b.dtype in (dtypes.int64, dtypes.uint64)}
    low, high = _ADDRESSES
    found = (n for n, v in (numbers | wide).items() if v is not None and np.any((low <= v) & (v < high)))
    return next(found, None)


def memory_of(described: Message) -> CapturedMemory:
    types: dict[str, DType] = {}
    for allocation in described["allocations"]:
        # A tensor that only a table points to may be of any type, since the kernel chooses how to read it.
        types |= {name: _DTYPES.get(kind, dtypes.uint8) for name, kind in allocation["types"].items()}
    for kind, name, value in described["arguments"]:
        if kind == "pointer":
            if value not in _DTYPES:
                raise CannotCapture(f"{name} holds {value}, a type that tritonfuzz does not know")
            types[name] = _DTYPES[value]
    taken = {*types, *(name for _, name, _ in described["arguments"])}
    memory = CapturedMemory([], {}, {})
    for allocation in described["allocations"]:
        offsets = {name: offset for name, (offset, _, _) in allocation["pointers"].items()}
        memory.views.update({name: View(*view) for name, (_, *view) in allocation["pointers"].items()})
        # The narrowest type divides the allocation without a remainder.
        first = min(offsets, key=lambda name: (types[name].numpy.itemsize, offsets[name]))
        owner, dtype = first, types[first]
        if dtype is dtypes.int1 and any(types[name] is not dtype for name in offsets):
            dtype = dtypes.uint8  # A buffer of booleans would reduce the other tensors' bytes to 0 and 1.
        view = None if offsets[first] or dtype is not types[first] else memory.views[first]
        if view is None or first in described["descriptors"]:
            owner = f"{first}_storage"
            while owner in taken:
                owner += "_"
        buffer = _buffer(owner, dtype, allocation, view)
        memory.buffers.append(buffer)
        for name, offset in offsets.items():
            memory.pointers[name] = buffer if name == owner else Alias(name, types[name], owner, offset)
    for index, allocation in enumerate(described["allocations"]):
        if entries := tuple(
            AddressEntry(at, memory.buffers[to].name, byte) for at, to, byte in allocation["addresses"]
        ):
            table = memory.buffers[index] = replace(memory.buffers[index], entries=entries)
            if table.name in memory.pointers:
                memory.pointers[table.name] = table
    return memory


def _buffer(name: str, dtype: DType, allocation: Message, view: View | None) -> Buffer:
    size = dtype.numpy.itemsize
    count, offset = allocation["size"] // size, allocation["misalignment"] // size
    if view is None or not _fills(view, count):
        view = View((count,), (1,))
    # A dimension of one element may have any stride, and a buffer's are positive.
    strides = tuple(max(stride, 1) for stride in view.strides)
    if allocation["contents"] is None:
        omitted = allocation["omitted"]
        return Buffer(
            name, dtype, view.shape, Role.OUTPUT, strides=strides, offset=offset, is_omitted=omitted
        )
    # NumPy's array interface cannot name every float8 type, so the strides are applied to plain bits.
    flat = np.frombuffer(allocation["contents"], f"u{size}", count)
    bits = np.lib.stride_tricks.as_strided(flat, view.shape, [s * size for s in strides], writeable=False)
    data = bits != 0 if dtype is dtypes.int1 else bits.view(dtype.numpy)
    return Buffer(name, dtype, view.shape, Role.BOTH, data=data, strides=strides, offset=offset)


def _fills(view: View, count: int) -> bool:
    """Whether the view covers each of `count` elements exactly once, so that it can shape the buffer."""
    step = 1
    for stride, size in sorted(zip(view.strides, view.shape, strict=True)):
        if size != 1 and stride != step:
            return False
        step *= size
    return bool(view.shape) and prod(view.shape) == count > 0
