"""Simulated correct GPUs. Each takes its own liberties, and shares no code with the reference."""

import math
from fractions import Fraction

import numpy as np


def nearest(dtype, real, toward_zero=False):
    """A rational number rounded once to a float type, ties to even."""
    if real == 0:
        return 0.0
    size = abs(real)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    step = max(Fraction(2) ** (exponent + 1 - dtype.precision), Fraction(dtype.min_subnormal))
    result = (math.floor(size / step) if toward_zero else round(size / step)) * step
    beyond = dtype.max if toward_zero else math.inf
    return (beyond if result > dtype.max else float(result)) * (1 if real > 0 else -1)


def _fused(dtype, a, b, c):
    if not all(map(math.isfinite, (a, b, c))):
        return c if math.isfinite(a) and math.isfinite(b) else a * b + c
    real = Fraction(a) * Fraction(b) + Fraction(c)
    return nearest(dtype, real) if real else (a * b + c if a == 0 or b == 0 else 0.0)


class Product(np.ndarray):
    """A rounded product that remembers its factors, so that an addition may fuse with it."""

    factors = None


class Device:
    def __init__(self, dtype, rng):
        self.dtype, self.rng = dtype, rng
        self.fuses, self.flushes = rng.random(2) < 0.5

    def round(self, values):
        flat = [
            nearest(self.dtype, Fraction(v)) if math.isfinite(v) and v else v
            for v in np.ravel(values).tolist()
        ]
        return np.reshape(flat, np.shape(values))

    def mul(self, a, b):
        result = self.round(np.asarray(a) * np.asarray(b)).view(Product)
        result.factors = np.asarray(a), np.asarray(b)
        return result

    def fma(self, a, b, c):
        return np.vectorize(lambda *xs: _fused(self.dtype, *map(float, xs)), otypes=[float])(a, b, c)

    def add(self, a, b):
        for product, other in ((a, b), (b, a))[:: self.rng.choice([1, -1])]:
            if self.fuses and getattr(product, "factors", None):
                return self.fma(*product.factors, other)
        return self.round(np.asarray(a) + np.asarray(b))

    def neg(self, x):
        return self.mul(-x.factors[0], x.factors[1]) if getattr(x, "factors", None) else -np.asarray(x)

    def sub(self, a, b):
        return self.add(a, self.neg(b))

    def _flushed(self, x):
        x = np.asarray(x)
        return np.where(self.flushes & (np.abs(x) < self.dtype.min_normal), x * 0, x)

    def approximate(self, function, *operands, ulps=2):
        ideal = function(*map(self._flushed, operands))
        drift = self.rng.choice([-1, 0, 1], np.shape(ideal)) * np.nan_to_num(ulps, posinf=0).clip(0, 200)
        return self._flushed(self.round(ideal * (1 + drift * 2.0 ** (1 - self.dtype.precision))))

    def div(self, a, b):
        return np.asarray(a) / np.asarray(b) if self.dtype.bits == 64 else self.approximate(np.divide, a, b)

    def extreme(self, pick, a, b):
        a, b = np.broadcast_arrays(np.asarray(a), np.asarray(b))
        return np.where(a == b, a if self.rng.random() < 0.5 else b, pick(a, b))

    def bracketed(self, combine, items):
        """The items combined in order, under a random bracketing."""
        items = list(items)
        lopsided = self.rng.random() < 0.3
        while len(items) > 1:
            at = 0 if lopsided else self.rng.integers(len(items) - 1)
            items[at : at + 2] = [combine(*items[at : at + 2])]
        return items[0]

    def reduce(self, combine, items):
        return self.bracketed(combine, [items[at] for at in self.rng.permutation(len(items))])

    def scan(self, combine, items):
        return [self.bracketed(combine, items[: end + 1]) for end in range(len(items))]

    def dot(self, a, b, extra=(), bits=None):
        """`bits` cuts the operands short, as tf32 does. `extra` are terms that the sum takes in."""
        if bits:
            cut = self.rng.choice([np.trunc, np.rint])
            a, b = (np.ldexp(cut(np.ldexp(np.frexp(x)[0], bits)), np.frexp(x)[1] - bits) for x in (a, b))
        products = [self.mul(a[:, k, None], b[None, k, :]) for k in range(len(b))]
        return self.reduce(self.add, [*products, *extra])
