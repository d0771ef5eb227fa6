"""Tensors whose elements carry error bounds."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..case import Array, DType
from .terms import Terms

UNDEFINED = np.inf
"""The bound of an element that may hold anything."""
EITHER_ZERO = 2.0**-900
"""The bound of a zero of unspecified sign. It turns off the bitwise comparison, and admits no other value."""
NEGLIGIBLE = 2.0**-600
"""The least bound that stands for a real error. Anything below it is `EITHER_ZERO`."""


class Tensor:
    """Elements that each have a value, and a bound on how far a correct device's result may be from it.

    Floats are held as float64, but are representable in their own type. `error` is None if every element is
    exact. Integers, infinities and NaN are either exact or `UNDEFINED`. The arrays are never modified.
    """

    error: Array | None = None
    summation: Terms | None = None
    """The terms of the float sum that gave these elements, if one did."""
    factors = 0
    """How many factors the elements are a product of, where a compiler may regroup them."""
    unordered: Tensor | None = None
    """The elements in some order, if they are undefined only because their order is unspecified."""
    addresses: Array | None = None
    """Marks the integers that are addresses, or the pointers that are mere numbers. See `addresses.py`."""
    contiguity: tuple[int, ...] = ()
    """For each axis, the length of the runs that any compiler knows to be consecutive integers."""

    def __init__(self, dtype: DType, values: Any, error: Any = None) -> None:
        self.dtype = dtype
        self.values: Array = np.asarray(values, np.float64 if dtype.is_float else dtype.numpy)
        self.shape: tuple[int, ...] = self.values.shape
        if error is not None and (error := np.asarray(error, np.float64)).any():
            self.error = error if error.shape == self.shape else np.broadcast_to(error, self.shape)

    @property
    def bound(self) -> Any:
        """`error`, or a zero that broadcasts."""
        return 0.0 if self.error is None else self.error

    @property
    def full_bound(self) -> Array:
        return np.zeros(self.shape) if self.error is None else self.error

    @property
    def is_address(self) -> Array:
        return np.zeros(self.shape, bool) if self.addresses is None else self.addresses

    @cached_property
    def slack(self) -> Any:
        """The numerical error: `bound` without `EITHER_ZERO`. It is an array if `is_inexact`, and else
        0.0."""
        if self.error is None or not (real := self.error >= NEGLIGIBLE).any():
            return 0.0
        return self.error if real.all() else np.where(real, self.error, 0.0)

    @property
    def is_inexact(self) -> bool:
        return self.error is not None and isinstance(self.slack, np.ndarray)

    def moved(self, move: Callable[[Array], Array]) -> Tensor:
        """Rearranges the values and their bounds alike."""
        result = Tensor(self.dtype, move(self.values), None if self.error is None else move(self.error))
        if self.addresses is not None:
            result.addresses = move(self.addresses)
        return result

    def __repr__(self) -> str:
        return f"Tensor({self.dtype.name}, {self.values!r}, error={self.error!r})"


def undefined_where(mask: Any) -> Array:
    return np.where(mask, UNDEFINED, 0.0)


def joint_bound(*tensors: Tensor) -> Any:
    """The sum of the tensors' bounds, or None where all are exact."""
    total = None
    for tensor in tensors:
        if tensor.error is not None:
            total = tensor.error if total is None else total + tensor.error
    return total


def joint_slack(*tensors: Tensor) -> Any:
    """Like `joint_bound`, for the tensors' slack."""
    slacks = [tensor.slack for tensor in tensors if tensor.is_inexact]
    return sum(slacks[1:], slacks[0]) if slacks else None


def either_zero(tensor: Tensor, mask: Any = True) -> Tensor:
    """The tensor with the sign left unspecified for each float zero that the mask selects."""
    if not tensor.dtype.is_float or tensor.values.all():
        return tensor
    error = ((tensor.values == 0) & mask) * EITHER_ZERO
    return Tensor(tensor.dtype, tensor.values, np.maximum(tensor.bound, error))


def computed_from(result: Tensor, *operands: Tensor) -> Tensor:
    """The result, with the sign of a zero left unspecified wherever an operand has a bound."""
    bound = joint_bound(*operands)
    return result if bound is None else either_zero(result, bound > 0)
