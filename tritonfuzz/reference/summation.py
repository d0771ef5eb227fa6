"""Float sums whose order is unspecified: reductions, scans, dots and atomics."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..case import Array, DType
from .rounding import grain, rounded
from .values import UNDEFINED, Tensor, either_zero


@dataclass(frozen=True)
class Summation:
    """All that the bound of a sum depends on, lane by lane.

    A result remembers it, because compilers merge `acc + tl.dot(a, b)` and `acc + tl.sum(x)` into one
    sum: an addition extends the summation instead of rounding once.
    """

    total: Any
    mass: Any
    """The sum of the finite terms' magnitudes."""
    grain: Any
    """A power of two that divides every term."""
    count: Any
    """How many terms may be other than zero."""
    inherited: Any
    """The sum of the terms' own bounds."""
    bits: int
    """The accumulator's precision."""

    @classmethod
    def of(cls, terms: Tensor) -> Summation:
        """Each lane as a sum of one term."""
        finite = np.where(np.isfinite(terms.values), terms.values, 0.0)
        slack = terms.slack
        count = (finite != 0) | (slack > 0)
        return cls(terms.values, np.abs(finite), grain(finite), count * 1.0, slack, terms.dtype.precision)

    def folded(self, fold: Callable[[np.ufunc, Array], Array]) -> Summation:
        """Lanes merged by `fold(ufunc, array)`, such as a reduction along an axis."""
        inherited = fold(np.add, self.inherited) if np.ndim(self.inherited) else self.inherited
        total, mass, count = (fold(np.add, field) for field in (self.total, self.mass, self.count))
        return Summation(total, mass, fold(np.minimum, self.grain), count, inherited, self.bits)

    def __add__(self, other: Summation) -> Summation:
        return Summation(
            self.total + other.total,
            self.mass + other.mass,
            np.minimum(self.grain, other.grain),
            self.count + other.count,
            self.inherited + other.inherited,
            min(self.bits, other.bits),
        )

    def result(self, dtype: DType) -> Tensor:
        # No partial sum is further from zero than the positive terms, or the negative ones, together.
        peak = np.where(np.isfinite(self.total), (self.mass + np.abs(self.total)) / 2, self.mass)
        # The reference's own float64 sums are no better than a float64 accumulator's.
        bits = min(self.bits, 51)
        exact = (peak <= self.grain * 2.0**bits) & (self.inherited == 0)
        if exact.all() and (peak <= dtype.max).all():
            result = either_zero(Tensor(dtype, self.total))
        else:
            growth = np.expm1(np.maximum(self.count - 1, 0) * (2.0**-bits + 2.0**-52))
            error = self.inherited + np.where(exact, 0.0, growth * (self.mass + self.inherited))
            error = np.where(peak + error <= dtype.max, error, UNDEFINED)
            result = either_zero(rounded(dtype, self.total, error))
        result.summation = self
        return result


class RecentSums:
    """A compiler folds `x * 1`, a transpose and its inverse, and the like, and then merges sums across
    them. So a tensor that equals a recent sum in every lane may be that sum, however it was made."""

    def __init__(self) -> None:
        self._results: deque[tuple[Tensor, Summation]] = deque(maxlen=16)
        self._products: deque[Tensor] = deque(maxlen=8)

    def note_product(self, result: Tensor) -> Tensor:
        """The result of an integer dot."""
        self._products.appendleft(result)
        return result

    def unless_saturated(self, total: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """An integer sum of which one term may be a dot. Merged into that, it saturates where `+` wraps."""
        terms = [term.values for term in (x, y) if term.shape == total.shape]
        if not any(np.array_equal(known.values, term) for known in self._products for term in terms):
            return total
        # Partial sums of 256 products of bytes stray this far.
        near = np.abs(x.values * 1.0) + np.abs(y.values * 1.0) + 2.0**22 > 2**31
        return Tensor(total.dtype, total.values, total.bound + np.where(near, UNDEFINED, 0))

    def note(self, result: Tensor) -> Tensor:
        if result.summation:
            self._results.appendleft((result, result.summation))
        return result

    def recall(self, x: Tensor) -> Tensor:
        if x.summation:
            return x
        for known, summation in self._results:
            alike = known.dtype is x.dtype and known.shape == x.shape and x.is_inexact >= known.is_inexact
            if alike and np.array_equal(known.values, x.values, equal_nan=True):
                twin, gained = Tensor(x.dtype, x.values, x.error), np.fmax(x.slack - known.slack, 0)
                twin.summation = replace(summation, inherited=summation.inherited + gained)
                return twin
        return x
