"""The allocations behind a launch's pointers, and what is known about their contents."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy
import torch
from torch.utils._python_dispatch import _disable_current_modes

from .arguments import ParameterLayout, TensorArgument, claim_name
from .pointers import LEAST_ADDRESS, bytes_of, has_memory, storage_of, type_name
from .skips import CannotCapture

POISON = 0x5A
"""This byte fills what `torch.empty` returns, so that memory which nothing has written can be recognised."""
_MOST_POISONED = 2**29
"""Filling more would take seconds, and no launch keeps so much."""
_SMALL_SHARE = 8
"""Of a launch that is too big, the smallest tensors are kept, up to this fraction of the limit."""


@dataclass
class Marks:
    """What capture knows about some memory. It is kept on the storage, so that every view shares it."""

    poisoned: bool = False
    on_device: bool = False
    """The script believes that the memory is on a GPU, though that GPU is simulated."""
    doubt: str = ""
    """The kernel whose results it depends on, if those may be wrong."""


def marks(tensor: Any) -> Marks:
    if not has_memory(tensor):
        return Marks()
    found: Marks = vars(storage_of(tensor)).setdefault("_tritonfuzz", Marks())
    return found


def poisoning(allocate: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(allocate)
    def allocate_poisoned(*args: Any, **kwargs: Any) -> Any:
        tensor = allocate(*args, **kwargs)
        if has_memory(tensor) and storage_of(tensor).nbytes() > _MOST_POISONED:
            return tensor
        if has_memory(tensor) and kwargs.get("out") is None and not tensor.is_quantized:
            with _disable_current_modes():
                bytes_of(storage_of(tensor)).fill_(POISON)
            marks(tensor).poisoned = True
        return tensor

    return allocate_poisoned


def poison_empty_tensors() -> None:
    for name in ("empty", "empty_like", "empty_strided"):
        setattr(torch, name, poisoning(getattr(torch, name)))
    torch.Tensor.new_empty = poisoning(torch.Tensor.new_empty)


@dataclass(frozen=True)
class Allocation:
    """A run of bytes that holds one or more of a launch's tensors."""

    tensors: dict[str, Any]
    start: int
    stop: int
    """Bytes from the start of the storage."""
    is_omitted: bool = False
    """Whether it is too big to read, so that only its size and its tensors' shapes are described."""
    addresses: tuple[tuple[int, int, int], ...] = ()
    """For each address that it holds: the byte that holds it, and the allocation and byte that it names."""

    @property
    def address(self) -> int:
        return int(next(iter(self.tensors.values())).untyped_storage().data_ptr()) + self.start

    @property
    def memory(self) -> Any:
        return bytes_of(next(iter(self.tensors.values())).untyped_storage())[self.start : self.stop]

    def read(self) -> bytes:
        if self.is_omitted:
            return b""
        with _disable_current_modes():
            return bytes(torch._C.TensorBase.cpu(self.memory).numpy())

    def write(self, contents: bytes) -> None:
        if contents:
            with _disable_current_modes():
                self.memory[: len(contents)].copy_(torch.frombuffer(bytearray(contents), dtype=torch.uint8))

    def describe(self) -> dict[str, Any]:
        tensors, contents = list(self.tensors.values()), self.read()
        storage = tensors[0].untyped_storage()
        # Addresses differ from run to run, and mean nothing in another process.
        contents = _with_words(contents, {at: 0 for at, _, _ in self.addresses})
        # A narrow type can hold the poison as an ordinary value, which torch would have counted as a write.
        may_be_fresh = all(t.element_size() >= 4 or t.is_inference() or not t._version for t in tensors)
        untouched = marks(tensors[0]).poisoned and may_be_fresh and contents.count(POISON) == len(contents)
        return {
            "size": self.stop - self.start,
            "contents": None if untouched or self.is_omitted else contents,
            "omitted": self.is_omitted,
            "misalignment": (storage.data_ptr() + self.start) % 16,
            "whole": self.stop - self.start == storage.nbytes(),
            "addresses": self.addresses,
            "types": {name: type_name(tensor.dtype) for name, tensor in self.tensors.items()},
            "pointers": {
                name: (_first_byte(tensor) - self.start, tuple(tensor.shape), tuple(tensor.stride()))
                for name, tensor in self.tensors.items()
            },
        }


class SavedMemory:
    """A copy of an allocation. It stays on the device, since it is compared once for each configuration."""

    def __init__(self, allocation: Allocation) -> None:
        with _disable_current_modes():
            self._memory = allocation.memory
            self._copy = self._memory.clone()

    @property
    def is_unchanged(self) -> bool:
        with _disable_current_modes():
            return bool(self._memory.equal(self._copy))

    def restore(self) -> None:
        with _disable_current_modes():
            self._memory.copy_(self._copy)


def _with_words(contents: bytes, words: dict[int, int]) -> bytes:
    if not words:
        return contents
    changed = bytearray(contents)
    for at, word in words.items():
        changed[at : at + 8] = word.to_bytes(8, "little")
    return bytes(changed)


def write_results(memory: list[Allocation], reply: dict[str, Any]) -> None:
    """Gives the script the memory that the host has computed, with addresses as they are in this process."""
    for index, contents in reply["contents"].items():
        held = reply.get("addresses", {}).get(index, ())
        memory[index].write(_with_words(contents, {at: memory[to].address + byte for at, to, byte in held}))


def allocations(layout: ParameterLayout, most_bytes: int) -> list[Allocation]:
    """Returns whole storages, since a kernel may reach beyond its views. If too big, only the views, or
    else only their sizes.

    Those that the kernel reaches through tables of addresses come after those of its arguments.
    """
    groups: dict[int, dict[str, Any]] = {}
    for parameter in layout.parameters:
        if isinstance(parameter.value, TensorArgument):
            tensor = parameter.value.tensor
            if tensor.is_meta or not torch._C._has_storage(tensor):
                raise CannotCapture(f"{parameter.name} has no memory of its own")
            groups.setdefault(tensor.untyped_storage()._cdata, {})[parameter.name] = tensor
    tables = _follow_tables(layout, groups, most_bytes) if layout.follows_addresses else {}
    whole = [Allocation(g, 0, next(iter(g.values())).untyped_storage().nbytes()) for g in groups.values()]
    views = [
        Allocation(group, min(map(_first_byte, group.values())), max(map(_end, group.values())))
        for group in groups.values()
    ]
    for found in (whole, views):
        if sum(allocation.stop - allocation.start for allocation in found) <= most_bytes:
            return _with_addresses(found, list(groups), tables)
    return _with_addresses(_outlined(whole, most_bytes // _SMALL_SHARE), list(groups), tables)


def _outlined(whole: list[Allocation], room: int) -> list[Allocation]:
    """Omits the contents of all but the smallest, which may be the tables that addresses come from."""
    sizes = sorted(allocation.stop for allocation in whole)
    least_omitted = next(size for size, total in zip(sizes, accumulate(sizes), strict=True) if total > room)
    return [replace(allocation, is_omitted=allocation.stop >= least_omitted) for allocation in whole]


def _follow_tables(
    layout: ParameterLayout, groups: dict[int, dict[str, Any]], most_bytes: int
) -> dict[int, list[tuple[int, int, int]]]:
    """Adds each storage whose address lies in another, however deep the tables are nested.

    Returns for each table its entries: a byte of its storage, and the storage and the byte that this names.
    """
    tables: dict[int, list[tuple[int, int, int]]] = {}
    taken = {*layout.taken, *(parameter.name for parameter in layout.parameters)}
    pending = list(groups)
    for key in pending:
        table, tensor = next(iter(groups[key].items()))
        size = tensor.untyped_storage().nbytes()
        if size > most_bytes or all(each.is_floating_point() for each in groups[key].values()):
            continue
        words = numpy.frombuffer(Allocation(groups[key], 0, size).read(), numpy.int64, size // 8)
        if not (words >= LEAST_ADDRESS).any():
            continue
        live = layout.live
        for index in numpy.flatnonzero((words >= live.starts[0]) & (words <= live.ends[-1])).tolist():
            if (found := live.holding(address := int(words[index]))) is None:
                continue
            storage = found.untyped_storage()
            if storage._cdata not in groups:
                groups[storage._cdata] = {claim_name(f"{table}_{index}", taken): found}
                pending.append(storage._cdata)
            tables.setdefault(key, []).append((8 * index, storage._cdata, address - storage.data_ptr()))
    return tables


def _with_addresses(
    found: list[Allocation], keys: list[int], tables: dict[int, list[tuple[int, int, int]]]
) -> list[Allocation]:
    numbers = {key: number for number, key in enumerate(keys)}
    return [
        replace(
            table,
            addresses=tuple(
                (at - table.start, numbers[to], byte - found[numbers[to]].start)
                for at, to, byte in tables.get(key, ())
                if table.start <= at <= table.stop - 8
            ),
        )
        for key, table in zip(keys, found, strict=True)
    ]


def _first_byte(tensor: Any) -> int:
    return int(tensor.storage_offset() * tensor.element_size())


def _end(tensor: Any) -> int:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return _first_byte(tensor) + (int((last + 1) * tensor.element_size()) if tensor.numel() else 0)
