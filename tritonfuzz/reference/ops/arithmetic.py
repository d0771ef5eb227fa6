"""Python's operators on tensors, and the operations that select or combine lane by lane."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...case import Array, dtypes
from ..errors import require
from ..primitive import Primitive, lanewise
from ..rounding import ULP64, grain, rounded, subnormal
from ..run import Run, operation
from ..summation import Summation
from ..values import UNDEFINED, Tensor, Value, either_zero, joint_bound, undefined_where
from .casts import convert, to_tensor
from .promotion import common_shape, operands, unless_kept

Binary = Primitive[[Tensor, Tensor], Tensor]

DIVISION_ULPS = 3
"""float32 `/` is approximate: up to 2 ulp were measured, even for exact quotients."""


def _residue(a: Array, b: Array, total: Array) -> Any:
    """What float64 lost in `total = a + b`."""
    part = total - a
    return np.nan_to_num(np.abs((a - (total - part)) + (b - part)), posinf=0)


@lanewise(jax=lambda jax, a, b: a ^ b if a.dtype == bool else jax.lax.add(a, b))
def add(a: Tensor, b: Tensor) -> Tensor:
    if not a.dtype.is_float:
        return Tensor(
            a.dtype, a.values ^ b.values if a.dtype.bits == 1 else a.values + b.values, joint_bound(a, b)
        )
    if a.summation or b.summation:
        return ((a.summation or Summation.of(a)) + (b.summation or Summation.of(b))).result(a.dtype)
    return _add_floats(a, b, a.values + b.values)


@lanewise(jax=lambda jax, a, b: a ^ b if a.dtype == bool else jax.lax.sub(a, b))
def subtract(a: Tensor, b: Tensor) -> Tensor:
    if not a.dtype.is_float:
        return Tensor(
            a.dtype, a.values ^ b.values if a.dtype.bits == 1 else a.values - b.values, joint_bound(a, b)
        )
    return _add_floats(a, b, a.values - b.values)


def _add_floats(a: Tensor, b: Tensor, ideal: Array) -> Tensor:
    # Rounding a float64 sum again gives the correctly rounded sum of any narrower type.
    error = joint_bound(a, b)
    return rounded(a.dtype, ideal, error if error is None else _unless_overflowed(ideal, error, a, b))


def _unless_overflowed(ideal: Array, error: Any, *operands: Tensor) -> Any:
    """Makes undefined the uncertain lanes in which float64 itself overflowed."""
    if operands[0].dtype is not dtypes.float64:
        return error
    finite = np.logical_and.reduce(np.broadcast_arrays(*(np.isfinite(x.values) for x in operands)))
    return np.where(finite & ~np.isfinite(ideal) & (error > 0), UNDEFINED, error)


def product(a: Tensor, b: Tensor) -> tuple[Array, Any]:
    """The real product of floats, and how far the operands' bounds and float64 may move it."""
    ideal, error = a.values * b.values, None
    if a.error is not None or b.error is not None:
        size_a, size_b = np.abs(a.values), np.abs(b.values)
        error = size_a * b.bound + size_b * a.bound + a.bound * b.bound
        error = np.where(a.bound + b.bound > 0, np.maximum(error, (ideal == 0) * 2.0**-1000), 0.0)
        if not (finite := np.isfinite(ideal)).all():
            # An infinity stays one, or turns into NaN, only if the other factor's sign is certain.
            unsure = ((a.slack > 0) & ~(size_a > a.bound)) | ((b.slack > 0) & ~(size_b > b.bound))
            error = np.where(finite, error, undefined_where(unsure | (a.bound + b.bound == UNDEFINED)))
    if a.dtype is dtypes.float64:
        digits = np.abs(a.values) / grain(a.values) * (np.abs(b.values) / grain(b.values))
        plain = np.isfinite(a.values) & np.isfinite(b.values) & (a.values != 0) & (b.values != 0)
        inexact = plain & ((digits >= 2.0**53) | (np.abs(ideal) < a.dtype.min_normal) | np.isinf(ideal))
        if inexact.any() or error is not None:
            own = np.where(inexact, np.abs(ideal) * ULP64 + a.dtype.min_subnormal, 0.0)
            error = own if error is None else own + error
    return ideal, error


@lanewise(jax=lambda jax, a, b: a & b if a.dtype == bool else jax.lax.mul(a, b))
def multiply(a: Tensor, b: Tensor) -> Tensor:
    if not a.dtype.is_float:
        return Tensor(a.dtype, a.values * b.values, joint_bound(a, b))
    return rounded(a.dtype, *product(a, b), fusable=True)


def _fma_in_jax(jax: Any, a: Any, b: Any, c: Any) -> Any:
    wide = [x.astype("float64") for x in (a, b, c)]
    return (wide[0] * wide[1] + wide[2]).astype(a.dtype)


@lanewise(jax=_fma_in_jax)
def fma(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    ideal, error = product(a, b)
    total = ideal + c.values
    error = (0.0 if error is None else error) + c.bound + _residue(ideal, c.values, total)
    return rounded(a.dtype, total, _unless_overflowed(total, error, a, b, c))


def quotient(a: Tensor, b: Tensor, ulps: int) -> Tensor:
    """`a / b` within `ulps`, or correctly rounded if that is zero."""
    ideal, size = a.values / b.values, np.abs(b.values)
    error: Any = None
    if a.error is not None or b.error is not None:
        moved = np.where(np.isfinite(ideal), (a.bound + np.abs(ideal) * b.bound) / (size - b.bound), 0.0)
        error = np.where(a.bound + b.bound > 0, np.maximum(moved, (ideal == 0) * 2.0**-1000), 0.0)
        unsure = ((b.bound > 0) & ~(size > b.bound)) | (a.bound == UNDEFINED)
        unsure |= (size == 0) & (a.slack > 0) & ~(np.abs(a.values) > a.bound)
        error = np.where(unsure, UNDEFINED, error)
    if a.dtype is not dtypes.float64:
        # Some lowerings flush subnormal operands and results.
        size = np.where(np.isfinite(ideal), np.abs(ideal), 0.0)
        error = 0.0 if error is None else error
        error = error + (size + error) * (ulps * 2.0 ** (1 - a.dtype.precision))
        error = error + ((size > 0) & (size < 2 * a.dtype.min_normal)) * (2 * a.dtype.min_normal)
        error = error + undefined_where(subnormal(a) | subnormal(b))
    return rounded(a.dtype, ideal, error if error is None else _unless_overflowed(ideal, error, a, b))


@lanewise(jax=lambda jax, a, b: jax.lax.div(a, b))
def divide(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.is_float:
        return quotient(a, b, 0 if a.dtype is dtypes.float64 else DIVISION_ULPS)
    divisor, error = _divisor(a, b)
    return Tensor(a.dtype, (a.values - np.fmod(a.values, divisor)) // divisor, error)


@lanewise(jax=lambda jax, a, b: jax.lax.rem(a, b))
def remainder(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.is_float:
        unsure = (a.bound + b.bound > 0) | subnormal(a) | subnormal(b)
        return Tensor(a.dtype, np.fmod(a.values, b.values), undefined_where(unsure))
    divisor, error = _divisor(a, b)
    return Tensor(a.dtype, np.fmod(a.values, divisor), error)


def _divisor(a: Tensor, b: Tensor) -> tuple[Array, Any]:
    require(a.dtype.bits > 1, "int1 does not divide")
    if (b.values > 0).all():
        return b.values, joint_bound(a, b)
    bad = (b.values == 0) | ((a.values == a.dtype.min) & (b.values == -1) if a.dtype.is_signed else False)
    return np.where(bad, 1, b.values), a.bound + b.bound + undefined_where(bad)


@lanewise(jax=lambda jax, x: x if x.dtype == bool else jax.lax.neg(x))
def negate(x: Tensor) -> Tensor:
    return Tensor(x.dtype, x.values if x.dtype.bits == 1 else np.negative(x.values), x.error)


@lanewise(jax=lambda jax, x: jax.lax.bitwise_not(x))
def invert(x: Tensor) -> Tensor:
    return Tensor(x.dtype, ~x.values, x.error)


def _bitwise(name: str, ufunc: np.ufunc) -> Binary:
    @lanewise(name=name, jax=lambda jax, a, b: getattr(jax.lax, f"bitwise_{name}")(a, b))
    def apply(a: Tensor, b: Tensor) -> Tensor:
        return Tensor(a.dtype, ufunc(a.values, b.values), joint_bound(a, b))

    return apply


and_, or_, xor = (
    _bitwise("and", np.bitwise_and),
    _bitwise("or", np.bitwise_or),
    _bitwise("xor", np.bitwise_xor),
)


def _shift(name: str, ufunc: np.ufunc, signed: bool) -> Binary:
    @lanewise(name=name, jax=lambda jax, a, b: getattr(jax.lax, name)(a, b))
    def apply(a: Tensor, b: Tensor) -> Tensor:
        require(a.dtype.bits > 1, "int1 does not shift")
        bad = (b.values < 0) | (b.values >= a.dtype.bits)
        view = dtypes.integer_type(a.dtype.bits, signed).numpy
        values = ufunc(a.values.astype(view), np.where(bad, 0, b.values).astype(view))
        return Tensor(a.dtype, values.astype(a.dtype.numpy), a.bound + b.bound + undefined_where(bad))

    return apply


shift_left = _shift("shift_left", np.left_shift, signed=False)
shift_arithmetic = _shift("shift_right_arithmetic", np.right_shift, signed=True)
shift_logical = _shift("shift_right_logical", np.right_shift, signed=False)


def _comparison(name: str) -> Binary:
    test = getattr(operator, name)

    @lanewise(name=name, jax=lambda jax, a, b: getattr(jax.lax, name)(a, b))
    def apply(a: Tensor, b: Tensor) -> Tensor:
        error = joint_bound(a, b)
        if error is not None and a.dtype.is_float:
            slack = a.slack + b.slack
            error = undefined_where(
                (np.abs(a.values - b.values) <= slack) & (slack > 0) | (slack == UNDEFINED)
            )
        return Tensor(dtypes.int1, test(a.values, b.values), error)

    return apply


COMPARISONS = {name: _comparison(name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}


@lanewise(jax=lambda jax, condition, a, b: jax.lax.select(condition, a, b))
def select(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    error = condition.error
    if a.error is not None or b.error is not None:
        error = np.where(condition.values, a.bound, b.bound) + condition.bound
    return Tensor(a.dtype, np.where(condition.values, a.values, b.values), error)


def _extreme(name: str, sign: int) -> Primitive[[Tensor, Tensor, bool], Tensor]:
    def in_jax(jax: Any, a: Any, b: Any, propagate_nan: bool) -> Any:
        plain = getattr(jax.numpy, name)(a, b)
        return plain if propagate_nan else jax.numpy.where(a != a, b, jax.numpy.where(b != b, a, plain))

    @lanewise(name=name, jax=in_jax)
    def apply(a: Tensor, b: Tensor, propagate_nan: bool) -> Tensor:
        values = getattr(np, name if propagate_nan else f"f{name[:3]}")(a.values, b.values)
        error = joint_bound(a, b)
        if not a.dtype.is_float:
            return Tensor(a.dtype, values, error)
        if error is not None:
            lead = sign * (a.values - b.values)
            clear = np.where(
                lead > error, a.bound, np.where(-lead > error, b.bound, np.maximum(a.bound, b.bound))
            )
            error = np.where(np.isfinite(values) | (error == UNDEFINED), clear, 0.0)
        result = Tensor(a.dtype, values, error)
        return either_zero(result) if ((a.values == 0) & (b.values == 0)).any() else result

    return apply


maximum, minimum = _extreme("maximum", 1), _extreme("minimum", -1)


@lanewise(jax=lambda jax, pointer, offset: pointer + offset.astype("int64"))
def offset(pointer: Tensor, elements: Tensor) -> Tensor:
    addresses = pointer.values + elements.values.astype(np.int64)
    return Tensor(pointer.dtype, addresses, joint_bound(pointer, elements))


def _is_pointer(x: Value) -> bool:
    return isinstance(x, Tensor) and x.dtype.is_pointer


def _numbers(a: Value, b: Value, weak: bool, dividing: bool = False) -> tuple[Tensor, Tensor]:
    require(not _is_pointer(a) and not _is_pointer(b), "the operation does not apply to pointers")
    return operands(a, b, weak, dividing)


def _integers(run: Run, a: Value, b: Value, dividing: bool = False) -> tuple[Tensor, Tensor]:
    a, b = _numbers(a, b, run.dialect.weak_literals, dividing)
    require(a.dtype.is_int, "the operation needs integers")
    return a, b


def _advance(pointer: Tensor, elements: Value) -> Tensor:
    elements = to_tensor(elements)
    require(elements.dtype.is_int, "a pointer moves by an integer")
    common_shape(pointer, elements)
    return _ramp(offset(pointer, elements), pointer, elements)


def _ramp(total: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """A sum stays contiguous along each axis that only one of its operands extends along."""
    if (a.contiguity or b.contiguity) and not total.dtype.is_float:
        rank = len(total.shape)
        lengths = [1] * rank
        for ramp, other in ((a, b), (b, a)):
            for axis, length in enumerate(ramp.contiguity, -len(ramp.contiguity)):
                if -axis > len(other.shape) or other.shape[axis] == 1:
                    lengths[axis] = max(lengths[axis], length)
        total.contiguity = tuple(lengths)
    return total


@operation("add")
def plus(run: Run, x: Value, y: Value, sanitize_overflow: bool = True) -> Tensor:
    if _is_pointer(x) or _is_pointer(y):
        return _advance(x, y) if _is_pointer(x) else _advance(y, x)
    x, y = operands(x, y, run.dialect.weak_literals)
    return _ramp(add(x, y), x, y)


@operation("sub")
def minus(run: Run, x: Value, y: Value, sanitize_overflow: bool = True) -> Tensor:
    if _is_pointer(x):
        return _advance(x, _negative(run, to_tensor(y)))
    return subtract(*_numbers(x, y, run.dialect.weak_literals))


@operation("mul")
def times(run: Run, x: Value, y: Value, sanitize_overflow: bool = True) -> Tensor:
    return multiply(*_numbers(x, y, run.dialect.weak_literals))


def true_divide(run: Run, a: Value, b: Value) -> Tensor:
    a, b = _numbers(a, b, run.dialect.weak_literals, dividing=True)
    dtype = a.dtype if a.dtype.is_float else dtypes.float32
    return divide(convert(a, dtype), convert(b, dtype))


def floor_divide(run: Run, a: Value, b: Value) -> Tensor:
    return divide(*_integers(run, a, b, dividing=True))


def modulo(run: Run, a: Value, b: Value) -> Tensor:
    result = remainder(*_numbers(a, b, run.dialect.weak_literals, dividing=True))
    if result.dtype.is_float and not run.dialect.c_remainder:
        return Tensor(result.dtype, result.values, UNDEFINED)
    return result


def _shift_right(run: Run, a: Value, b: Value) -> Tensor:
    # The left tensor's own type decides, before promotion.
    signed = (a if isinstance(a, Tensor) else b).dtype.is_signed
    return (shift_arithmetic if signed else shift_logical)(*_integers(run, a, b))


def _negative(run: Run, x: Tensor) -> Tensor:
    require(not x.dtype.is_pointer, "a pointer has no negative")
    return negate(x)


def _complement(run: Run, x: Tensor) -> Tensor:
    require(x.dtype.is_int, "~ needs integers")
    return invert(x)


def _logical(primitive: Primitive[..., Tensor]) -> Callable[..., Tensor]:
    def apply(run: Run, *values: Value) -> Tensor:
        tensors = [to_tensor(value) for value in values]
        require(all(x.dtype is dtypes.int1 for x in tensors), "and, or and not need int1 tensors")
        common_shape(*tensors)
        return primitive(*tensors)

    return apply


def _on_integers(primitive: Binary) -> Callable[..., Tensor]:
    return lambda run, a, b: primitive(*_integers(run, a, b))


def _comparing(name: str) -> Callable[..., Tensor]:
    return lambda run, a, b: COMPARISONS[name](*_numbers(a, b, run.dialect.weak_literals_everywhere))


OPERATORS: dict[type[ast.AST], Callable[..., Tensor]] = {
    ast.Add: plus,
    ast.Sub: minus,
    ast.Mult: times,
    ast.Div: true_divide,
    ast.FloorDiv: floor_divide,
    ast.Mod: modulo,
    ast.LShift: _on_integers(shift_left),
    ast.RShift: _shift_right,
    ast.BitAnd: _on_integers(and_),
    ast.BitOr: _on_integers(or_),
    ast.BitXor: _on_integers(xor),
    ast.Lt: _comparing("lt"),
    ast.LtE: _comparing("le"),
    ast.Gt: _comparing("gt"),
    ast.GtE: _comparing("ge"),
    ast.Eq: _comparing("eq"),
    ast.NotEq: _comparing("ne"),
    ast.USub: _negative,
    ast.UAdd: lambda run, x: x,
    ast.Invert: _complement,
    ast.Not: _logical(invert),
    ast.And: _logical(and_),
    ast.Or: _logical(or_),
}


@operation("where")
def where(run: Run, condition: Value, x: Value, y: Value) -> Tensor:
    condition = convert(to_tensor(condition), dtypes.int1)
    if _is_pointer(x) or _is_pointer(y):
        require(_is_pointer(x) and _is_pointer(y) and x.dtype is y.dtype, "the pointers differ in type")
    else:
        x, y = operands(x, y, run.dialect.weak_literals)
    common_shape(condition, x, y)
    return select(condition, x, y)


def _ordered(run: Run, x: Value, y: Value) -> tuple[Tensor, Tensor]:
    x, y = unless_kept(run, "maximum", x), unless_kept(run, "maximum", y)
    return _numbers(x, y, run.dialect.weak_literals_everywhere)


@operation("maximum")
def _maximum(run: Run, x: Value, y: Value, propagate_nan: bool = False) -> Tensor:
    return maximum(*_ordered(run, x, y), propagate_nan)


@operation("minimum")
def _minimum(run: Run, x: Value, y: Value, propagate_nan: bool = False) -> Tensor:
    return minimum(*_ordered(run, x, y), propagate_nan)


@operation("clamp")
def _clamp(run: Run, x: Value, min: Value, max: Value, propagate_nan: bool = False) -> Tensor:
    x, low = _ordered(run, x, min)
    x, high = _ordered(run, x, max)
    low = convert(low, x.dtype)
    result = minimum(maximum(x, low, propagate_nan), high, propagate_nan)
    sane = COMPARISONS["le"](low, high)
    return select(sane, result, Tensor(result.dtype, 0, UNDEFINED))


@operation("fma")
def _fma(run: Run, x: Value, y: Value, z: Value) -> Tensor:
    weak = run.dialect.weak_literals_everywhere
    if weak and not isinstance(x, Tensor):
        x, y = y, x
    if weak and not isinstance(x, Tensor):
        x, z = _numbers(x, z, weak)
    x, y = _numbers(x, y, weak)
    x, z = _numbers(x, z, weak)
    require(x.dtype.is_float, "fma needs floats")
    return fma(x, convert(y, x.dtype), z)


@operation("cdiv")
def cdiv(run: Run, x: Value, div: Value) -> Value:
    if not isinstance(x, Tensor) and not isinstance(div, Tensor):
        return (x + div - 1) // div
    return floor_divide(run, plus(run, x, minus(run, div, 1) if isinstance(div, Tensor) else div - 1), div)
