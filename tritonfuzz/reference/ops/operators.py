"""Python's operators on tensors, and the like functions of `tl`: which primitive applies, in which type."""

import ast
from collections.abc import Callable

from ...case import dtypes
from ...semantics.addresses import keeping_foreign, refined
from ...semantics.primitive import Primitive
from ...semantics.primitives.arithmetic import (
    add,
    add_merging,
    divide,
    fma,
    multiply,
    negate,
    offset,
    remainder,
    subtract,
)
from ...semantics.primitives.logic import (
    COMPARISONS,
    Binary,
    and_,
    clamp,
    invert,
    maximum,
    minimum,
    or_,
    select,
    shift_arithmetic,
    shift_left,
    shift_logical,
    xor,
)
from ...semantics.regions import width
from ...semantics.values import UNDEFINED, Tensor
from ..errors import require
from ..run import LIBRARY, KernelRun, operation
from ..values import KernelValue
from .casts import convert, to_tensor
from .promotion import common_shape, computable, operands, unless_kept


def _is_pointer(x: KernelValue) -> bool:
    return isinstance(x, Tensor) and x.dtype.is_pointer


def _numbers(a: KernelValue, b: KernelValue, weak: bool, dividing: bool = False) -> tuple[Tensor, Tensor]:
    require(not _is_pointer(a) and not _is_pointer(b), "the operation does not apply to pointers")
    a, b = operands(a, b, weak, dividing)
    return computable(a), b


def _integers(
    run: KernelRun, a: KernelValue, b: KernelValue, dividing: bool = False
) -> tuple[Tensor, Tensor]:
    a, b = _numbers(a, b, run.capabilities.weak_literals, dividing)
    require(a.dtype.is_int, "the operation needs integers")
    return a, b


def _applied(primitive: Binary, a: Tensor, b: Tensor) -> Tensor:
    return refined(primitive.name, a, b, primitive(a, b))


def _advance(pointer: Tensor, elements: KernelValue) -> Tensor:
    elements = to_tensor(elements)
    require(elements.dtype.is_int, "a pointer moves by an integer")
    common_shape(pointer, elements)
    assert pointer.dtype.pointee
    moved = offset(pointer, elements, width(pointer.dtype.pointee))
    return _ramp(keeping_foreign(moved, pointer, elements.bound), pointer, elements)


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
def plus(run: KernelRun, x: KernelValue, y: KernelValue, sanitize_overflow: bool = True) -> Tensor:
    if _is_pointer(x) or _is_pointer(y):
        return _advance(x, y) if _is_pointer(x) else _advance(y, x)
    x, y = _numbers(x, y, run.capabilities.weak_literals)
    total = add(x, y) if run.tracing else add_merging(run.sums, x, y)
    return _ramp(refined(add.name, x, y, total), x, y)


@operation("sub")
def minus(run: KernelRun, x: KernelValue, y: KernelValue, sanitize_overflow: bool = True) -> Tensor:
    if _is_pointer(x):
        require(to_tensor(y).dtype.is_int, "a pointer moves by an integer")
        return _advance(x, negate(convert(to_tensor(y), dtypes.int64)))
    return _applied(subtract, *_numbers(x, y, run.capabilities.weak_literals))


@operation("mul")
def times(run: KernelRun, x: KernelValue, y: KernelValue, sanitize_overflow: bool = True) -> Tensor:
    return multiply(*_numbers(x, y, run.capabilities.weak_literals))


def true_divide(run: KernelRun, a: KernelValue, b: KernelValue) -> Tensor:
    a, b = _numbers(a, b, run.capabilities.weak_literals, dividing=True)
    dtype = a.dtype if a.dtype.is_float else dtypes.float32
    return divide(convert(a, dtype), convert(b, dtype))


def floor_divide(run: KernelRun, a: KernelValue, b: KernelValue) -> Tensor:
    return divide(*_integers(run, a, b, dividing=True))


def modulo(run: KernelRun, a: KernelValue, b: KernelValue) -> Tensor:
    result = _applied(remainder, *_numbers(a, b, run.capabilities.weak_literals, dividing=True))
    if result.dtype.is_float and not run.capabilities.c_remainder:
        return Tensor(result.dtype, result.values, UNDEFINED)
    return result


def _shift_right(run: KernelRun, a: KernelValue, b: KernelValue) -> Tensor:
    # The left tensor's type before promotion decides whether the shift is arithmetic.
    signed = (a if isinstance(a, Tensor) else b).dtype.is_signed
    return (shift_arithmetic if signed else shift_logical)(*_integers(run, a, b))


def _negative(run: KernelRun, x: Tensor) -> Tensor:
    require(not x.dtype.is_pointer, "a pointer has no negative")
    return negate(computable(x))


def _complement(run: KernelRun, x: Tensor) -> Tensor:
    require(x.dtype.is_int, "~ needs integers")
    return invert(x)


def _logical(primitive: Primitive[..., Tensor]) -> Callable[..., Tensor]:
    def apply(run: KernelRun, *values: KernelValue) -> Tensor:
        tensors = [to_tensor(value) for value in values]
        require(all(x.dtype is dtypes.int1 for x in tensors), "and, or and not need int1 tensors")
        common_shape(*tensors)
        return primitive(*tensors)

    return apply


def _on_integers(primitive: Binary) -> Callable[..., Tensor]:
    return lambda run, a, b: _applied(primitive, *_integers(run, a, b))


def _comparing(name: str) -> Callable[..., Tensor]:
    return lambda run, a, b: _applied(
        COMPARISONS[name], *_numbers(a, b, run.capabilities.weak_literals_everywhere)
    )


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
LIBRARY.update(logical_and=OPERATORS[ast.And], logical_or=OPERATORS[ast.Or])


@operation("where")
def where(run: KernelRun, condition: KernelValue, x: KernelValue, y: KernelValue) -> Tensor:
    condition = convert(to_tensor(condition), dtypes.int1)
    if _is_pointer(x) or _is_pointer(y):
        require(_is_pointer(x) and _is_pointer(y) and x.dtype is y.dtype, "the pointers differ in type")
    else:
        x, y = operands(x, y, run.capabilities.weak_literals)
    common_shape(condition, x, y)
    return select(condition, x, y)


def _ordered(run: KernelRun, x: KernelValue, y: KernelValue) -> tuple[Tensor, Tensor]:
    x, y = unless_kept(run, "maximum", x), unless_kept(run, "maximum", y)
    return _numbers(x, y, run.capabilities.weak_literals_everywhere)


@operation("maximum")
def _maximum(run: KernelRun, x: KernelValue, y: KernelValue, propagate_nan: bool = False) -> Tensor:
    return maximum(*_ordered(run, x, y), propagate_nan)


@operation("minimum")
def _minimum(run: KernelRun, x: KernelValue, y: KernelValue, propagate_nan: bool = False) -> Tensor:
    return minimum(*_ordered(run, x, y), propagate_nan)


@operation("clamp")
def _clamp(
    run: KernelRun, x: KernelValue, min: KernelValue, max: KernelValue, propagate_nan: bool = False
) -> Tensor:
    x, low = _ordered(run, x, min)
    x, high = _ordered(run, x, max)
    low = convert(low, x.dtype)
    require(x.dtype.is_float or run.capabilities.integer_clamp, "clamp needs floats")
    return clamp(x, low, high, propagate_nan)


@operation("fma")
def _fma(run: KernelRun, x: KernelValue, y: KernelValue, z: KernelValue) -> Tensor:
    weak = run.capabilities.weak_literals_everywhere
    if weak and not isinstance(x, Tensor):
        x, y = y, x
    if weak and not isinstance(x, Tensor):
        x, z = _numbers(x, z, weak)
    x, y = _numbers(x, y, weak)
    x, z = _numbers(x, z, weak)
    require(x.dtype.is_float, "fma needs floats")
    return fma(x, convert(y, x.dtype), z)


@operation("cdiv")
def cdiv(run: KernelRun, x: KernelValue, div: KernelValue) -> KernelValue:
    if not isinstance(x, Tensor) and not isinstance(div, Tensor):
        return (x + div - 1) // div
    return floor_divide(run, plus(run, x, minus(run, div, 1) if isinstance(div, Tensor) else div - 1), div)
