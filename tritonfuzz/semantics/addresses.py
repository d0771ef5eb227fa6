"""Addresses as integers. Where a buffer lies is unknown, so such an integer is undefined, but marked.

Its value is the reference's own address. Whatever is the same wherever the buffers lie is defined: the
distance between two places in one buffer, their order, and the bits that alignment fixes. Adding a number or
changing those bits gives another address. Any other operation drops the mark and leaves the result undefined.

The converse is a pointer that is made from an ordinary number. It is undefined and marked too: nothing is
known of what it points to, but it may be moved and selected, and cast back to that number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..case import Array, DType, Launch, dtypes
from ..case.image import GUARD
from .primitives.casts import convert_numbers
from .regions import REGION_BITS, table_words
from .values import UNDEFINED, Tensor, undefined_where

ALIGNMENT = 16
"""All that is taken for granted of a buffer's place, since that is what Triton specialises on."""
_NEAR_NULL = 1 << 20
"""A smaller number is null plus an offset. A larger one may be an address that the host has written."""
_MIDDLE = 1 << REGION_BITS - 1
"""The offset within its region at which a buffer starts."""


def integer_of(pointer: Tensor, dtype: DType) -> Tensor:
    """Casts pointers to a 64-bit integer type."""
    is_address = (np.abs(pointer.values) >= _NEAR_NULL) & (pointer.bound == 0)
    number = Tensor(dtype, pointer.values.astype(dtype.numpy), pointer.error)
    return _decided(number, pointer.is_address, is_address)


def pointer_of(x: Tensor, dtype: DType) -> Tensor:
    values = _signed(x)
    is_foreign = (x.bound == 0) & ((values >= _NEAR_NULL) | (values <= -_NEAR_NULL))
    return _decided(Tensor(dtype, values, undefined_where((x.bound > 0) & ~x.is_address)), False, is_foreign)


def keeping_foreign(moved: Tensor, pointer: Tensor, distance_bound: Any = 0) -> Tensor:
    """Marks the elements of `moved` that lie a known distance from a pointer that was made from a number."""
    if pointer.addresses is None:
        return moved
    return _decided(moved, False, pointer.addresses & (distance_bound == 0))


def converted(x: Tensor, dtype: DType) -> Tensor:
    """Casts integers, of which some are addresses, to a type of numbers."""
    result = convert_numbers(x, dtype, False)
    if dtype is dtypes.int1:
        return _decided(result, _is_positive(x), False)
    return _decided(result, False, x.is_address) if dtype.is_int and dtype.bits == 64 else result


def refined(operator: str, a: Tensor, b: Tensor, result: Tensor) -> Tensor:
    """Takes the named primitive's result, and defines what does not depend on the buffers' places."""
    if a.addresses is None and b.addresses is None:
        return result
    rule = _RULES.get(operator)
    return _decided(result, *rule(a, b, result)) if rule else result


def _decided(result: Tensor, exact: Any, is_address: Any) -> Tensor:
    decided = Tensor(
        result.dtype, result.values, np.where(is_address, UNDEFINED, np.where(exact, 0, result.bound))
    )
    if np.any(is_address):
        decided.addresses = np.broadcast_to(is_address, result.shape)
    return decided


def _signed(x: Tensor) -> Array:
    return x.values.astype(np.int64)


def _in_one_region(a: Tensor, b: Tensor) -> Any:
    return _signed(a) >> REGION_BITS == _signed(b) >> REGION_BITS


def _is_positive(x: Tensor) -> Any:
    """An address far below its buffer may be zero or wrap, if the buffer itself lies low."""
    return x.is_address & (_signed(x) % (1 << REGION_BITS) >= _MIDDLE - GUARD)


def _moved(address: Tensor, number: Tensor, result: Tensor) -> Any:
    return address.is_address & (number.bound == 0) & _in_one_region(address, result)


def _only_low_bits(address: Tensor, number: Tensor, bits: Array) -> Any:
    return address.is_address & (number.bound == 0) & (bits >= 0) & (bits < ALIGNMENT)


def _sum(a: Tensor, b: Tensor, result: Tensor) -> tuple[Any, Any]:
    return False, _moved(a, b, result) | _moved(b, a, result)


def _difference(a: Tensor, b: Tensor, result: Tensor) -> tuple[Any, Any]:
    return a.is_address & b.is_address & _in_one_region(a, b), _moved(a, b, result)


def _masked(a: Tensor, b: Tensor, result: Tensor) -> tuple[Any, Any]:
    keeps_low = _only_low_bits(a, b, _signed(b)) | _only_low_bits(b, a, _signed(a))
    return keeps_low, _only_low_bits(a, b, ~_signed(b)) | _only_low_bits(b, a, ~_signed(a))


def _tagged(a: Tensor, b: Tensor, result: Tensor) -> tuple[Any, Any]:
    return False, _only_low_bits(a, b, _signed(b)) | _only_low_bits(b, a, _signed(a))


def _remainder(a: Tensor, b: Tensor, result: Tensor) -> tuple[Any, Any]:
    divisor = _signed(b)
    return _is_positive(a) & _only_low_bits(a, b, divisor - 1) & (divisor & divisor - 1 == 0), False


def _order(a: Tensor, b: Tensor, result: Tensor) -> tuple[Any, Any]:
    is_null = [(x.values == 0) & (x.bound == 0) for x in (a, b)]
    first, second = _is_positive(a), _is_positive(b)
    return (first & second & _in_one_region(a, b)) | (first & is_null[1]) | (is_null[0] & second), False


_RULES: dict[str, Callable[[Tensor, Tensor, Tensor], tuple[Any, Any]]] = {
    "add": _sum,
    "subtract": _difference,
    "and": _masked,
    "or": _tagged,
    "xor": _tagged,
    "remainder": _remainder,
    **dict.fromkeys(("lt", "le", "gt", "ge", "eq", "ne"), _order),
}
"""Each gives the elements of a result that are exact, and those that are addresses."""


class StoredAddresses:
    """Remembers which words of memory hold an address, since memory itself keeps only values and bounds."""

    def __init__(self, launch: Launch) -> None:
        self._held = table_words(launch)

    def forget(self, pointer: Tensor, mask: Array | None) -> None:
        """Notes a write of any kind."""
        if self._held:
            for word in np.unique(_active(pointer.values, mask) & -8).tolist():
                self._held.pop(word, None)

    def note(self, pointer: Tensor, mask: Array | None, value: Tensor) -> None:
        if value.addresses is not None:
            marked = value.addresses if mask is None else value.addresses & mask
            self._held.update(
                zip(*(_active(_signed(x), marked).tolist() for x in (pointer, value)), strict=True)
            )

    def recall(self, pointer: Tensor, mask: Array | None, loaded: Tensor, other: Tensor) -> Tensor:
        """Marks the addresses among what a load has given. Its masked elements came from `other`."""
        if not (self._held or other.addresses is not None) or not (
            loaded.dtype.is_int and loaded.dtype.bits == 64
        ):
            return loaded
        words = zip(pointer.values.ravel().tolist(), _signed(loaded).ravel().tolist(), strict=True)
        held = np.reshape([self._held.get(word) == value for word, value in words], loaded.shape)
        return _decided(loaded, False, held if mask is None else np.where(mask, held, other.is_address))


def _active(values: Array, mask: Array | None) -> Array:
    return values.ravel() if mask is None else values.ravel()[np.ravel(mask)]
