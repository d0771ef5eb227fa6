"""The lines of a script that make a launch's tensors, and that check them afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..case import Alias, Buffer, Case, dtypes
from ..case.image import GUARD, POISON
from ..reference import Evaluation, Expected
from ..reference.comparison import Discrepancy, Mismatch
from ..semantics import NEGLIGIBLE
from .literals import is_non_finite, listed, number, rounded_up

_SURROUNDINGS, _ZERO_SIGNS, _EVERY_BYTE = "its surroundings", "the signs of zeros", "every byte"
_FILLERS = (96, 112, 80, 56)
"""Every type holds these exactly. Outputs start as one that is expected nowhere, so a missed store shows."""


@dataclass(frozen=True)
class TensorLines:
    make: list[str]
    check: list[str]
    bounded: bool
    """Whether some check allows for rounding."""
    non_finite: bool
    """Whether some line holds NAN or INF."""


def torch_type(buffer: Buffer | Alias) -> str:
    return f"torch.{buffer.dtype.numpy.name}"


def _plain(values: Any, buffer: Buffer) -> list[Any]:
    return list(
        np.asarray(values)
        .astype(np.float64 if buffer.dtype.is_float else buffer.dtype.numpy)
        .ravel()
        .tolist()
    )


def to_watch(case: Case, evaluation: Evaluation, mismatch: Mismatch | None) -> dict[str, str]:
    """Says of a buffer what a plain check of its elements would miss. A shipped bug stores this."""
    if mismatch is None:
        return {}
    if mismatch.discrepancy is Discrepancy.STRAY:
        return {mismatch.buffer: _SURROUNDINGS}
    expected = evaluation.outputs.get(mismatch.buffer)
    if expected is None:
        return {}
    buffer = case.launch.buffers[mismatch.buffer]
    if _is_partly_written(buffer, expected, mismatch):
        return {mismatch.buffer: _EVERY_BYTE}
    if not buffer.dtype.is_float:
        return {}
    is_equal = (mismatch.actual.astype(np.float64) == expected.values)[mismatch.elements].all()
    return {mismatch.buffer: _ZERO_SIGNS} if is_equal else {}


def _is_partly_written(buffer: Buffer, expected: Expected, mismatch: Mismatch) -> bool:
    """Whether a store missed some bytes of the wrong elements, which a filler's zero bytes could hide."""
    kind = buffer.dtype.numpy
    actual, wanted = (
        each[mismatch.elements].astype(kind).view(np.uint8).reshape(-1, kind.itemsize)
        for each in (mismatch.actual, expected.values)
    )
    missed = actual == POISON
    return bool((missed | (actual == wanted)).all() and not missed.all())


def tensor_lines(
    case: Case, evaluation: Evaluation, mismatch: Mismatch | None, watch: Mapping[str, str] | None = None
) -> TensorLines:
    """`watch` stands in for the mismatch of a bug that has not just been run."""
    watch = watch or to_watch(case, evaluation, mismatch)
    make, check, written, bounded = [], [], [], False
    for name, buffer in case.launch.buffers.items():
        expected = evaluation.outputs.get(name)
        guarded = watch.get(name) == _SURROUNDINGS
        guard = GUARD // buffer.dtype.numpy.itemsize if guarded else 0
        lead = guard + buffer.offset
        at = (buffer.positions.ravel() + lead).tolist()
        initial = _initial(buffer, expected, at, lead + buffer.span + guard, watch.get(name) == _EVERY_BYTE)
        storage = _storage(case, name, lead)
        make += _made(buffer, storage, initial, lead)
        written.append(initial)
        if guarded or (expected is not None and (mismatch is None or mismatch.buffer == name)):
            unknown = _entry_elements(case, buffer, lead)
            before = [None if index in unknown else value for index, value in enumerate(initial)]
            wanted, bounds = _wanted(buffer, expected, before, at, watch.get(name) == _ZERO_SIGNS)
            check.append(f"expected = {listed(wanted, lead=11)}")
            if bounds:
                check.append(f"bounds = {listed(bounds, lead=9)}")
            check.append(f'ok &= check("{name}", {storage}, expected{", bounds" if bounds else ""})')
            written += [wanted, bounds]
            bounded = bounded or bool(bounds)
    non_finite = any(is_non_finite(value) for values in written for value in values)
    return TensorLines(make + _alias_lines(case) + descriptor_lines(case), check, bounded, non_finite)


def make_lines(case: Case) -> list[str]:
    """The lines that make the tensors, for a script that expects no particular values."""
    lines = []
    for name, buffer in case.launch.buffers.items():
        at = (buffer.positions.ravel() + buffer.offset).tolist()
        initial = _initial(buffer, None, at, buffer.offset + buffer.span)
        lines += _made(buffer, _storage(case, name, buffer.offset), initial, buffer.offset)
    return lines + _alias_lines(case)


def empty_tensors(case: Case) -> dict[str, str]:
    """An expression for each pointer, with only the type and the alignment that a compile needs."""
    tensors = {
        name: _sliced(
            f"torch.empty({buffer.span + buffer.offset}, dtype={torch_type(buffer)})", buffer.offset
        )
        for name, buffer in case.launch.buffers.items()
    }
    return tensors | _aliases(case)


def _sliced(tensor: str, start: int) -> str:
    return f"{tensor}[{start}:]" if start else tensor


def _storage(case: Case, name: str, lead: int) -> str:
    """Names the tensor of a buffer's whole memory, which starts `lead` elements before its pointer."""
    storage = name
    while lead and storage in case.launch:
        storage += "_storage"
    return storage


def _made(buffer: Buffer, storage: str, initial: list[Any], lead: int) -> list[str]:
    whole = [int(v) for v in initial] if _whole_numbers(initial) else initial
    call = f"{storage} = tensor("
    made = f"{call}{listed(whole, lead=len(call) + 20)}, {torch_type(buffer)})"
    return [made, f"{buffer.name} = {storage}[{lead}:]"] if lead else [made]


def _alias_lines(case: Case) -> list[str]:
    return [f"{name} = {view}" for name, view in _aliases(case).items()] + _table_lines(case)


def _table_lines(case: Case) -> list[str]:
    """The lines that write addresses into the tables, once the tensors are there."""
    lines = []
    for name, entries in case.launch.tables.items():
        for entry in entries:
            address = f"{entry.of}.data_ptr(){f' + {entry.offset}' if entry.offset else ''}".replace(
                "+ -", "- "
            )
            if case.launch.buffers[name].dtype is dtypes.int64:
                lines.append(f"{name}[{entry.at // 8}] = {address}")
            else:
                word = f"{name}.view(torch.uint8)[{entry.at}:{entry.at + 8}].view(torch.int64)"
                lines.append(f"{word}[0] = {address}")
    return lines


def _entry_elements(case: Case, buffer: Buffer, lead: int) -> set[int]:
    """The elements of a storage that hold addresses, which differ from run to run."""
    entries, size = case.launch.tables.get(buffer.name, ()), buffer.dtype.numpy.itemsize
    return {lead + (entry.at + byte) // size for entry in entries for byte in range(0, 8, size)}


def _aliases(case: Case) -> dict[str, str]:
    """An expression for each alias that the kernel gets as a pointer."""
    launch = case.launch
    return {
        name: _view(case, each) for name, each in launch.aliases.items() if name not in launch.descriptors
    }


def descriptor_lines(case: Case) -> list[str]:
    """The lines that make the descriptors, once the tensors are there.

    They import the class too, so that a release without it cannot run the script, and does not fail it.
    """
    descriptors = case.launch.descriptors.values()
    imports = dict.fromkeys(each.class_import for each in descriptors)
    return [*imports, *(f"{each.name} = {each.construction(_view(case, each))}" for each in descriptors)]


def _view(case: Case, alias: Alias) -> str:
    """An expression for a view of the buffer's tensor that starts where the alias points."""
    dtype = case.launch.buffers[alias.of].dtype
    if alias.dtype is dtype:
        return _sliced(alias.of, alias.offset // dtype.numpy.itemsize)
    # Only the address matters, and the rest of the buffer may not divide into the other type.
    first = f"[{alias.offset}:{alias.offset + alias.dtype.numpy.itemsize}]"
    return f"{alias.of}.view(torch.uint8){first}.view({torch_type(alias)})"


def _whole_numbers(values: list[Any]) -> bool:
    return all(type(v) is float and abs(v) < 2**24 and number(v) == f"{int(v)}.0" for v in values)


def _initial(
    buffer: Buffer, expected: Expected | None, at: list[int], length: int, poisoned: bool = False
) -> list[Any]:
    """The whole storage before the launch. If `poisoned`, it has the bytes that a campaign gives it."""
    taken = set() if expected is None else set(np.unique(expected.values).tolist())
    filler = next((value for value in _FILLERS if value not in taken), _FILLERS[0])
    poison = np.full(length * buffer.dtype.numpy.itemsize, POISON, np.uint8).view(buffer.dtype.numpy)
    values = _plain(poison if poisoned else np.full(length, filler), buffer)
    given = buffer.data
    if given is None and expected is not None and buffer.dtype is dtypes.int1:
        given = ~expected.values
    if given is not None:
        for position, value in zip(at, _plain(given, buffer), strict=True):
            values[position] = value
    return values


def _wanted(
    buffer: Buffer, expected: Expected | None, initial: list[Any], at: list[int], signs: bool
) -> tuple[list[Any], list[float]]:
    """Returns the storage after the launch, where None is any value, and the bounds if there are any.

    Bounds would let a zero of the wrong sign through, so with `signs` only the exact elements are checked.
    """
    wanted, bounds = list(initial), [0.0] * len(initial)
    if expected is None:
        return wanted, []
    elements = zip(
        at, _plain(expected.values, buffer), expected.bound.flat, expected.written.flat, strict=True
    )
    loose = False
    for position, value, bound, written in elements:
        if written:
            wanted[position] = None if bound == np.inf or (signs and bound) else value
            if bound and wanted[position] is not None:
                bounds[position], loose = rounded_up(bound) if bound > NEGLIGIBLE else 0.0, True
    return wanted, bounds if loose else []
