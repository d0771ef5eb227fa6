"""Arithmetic on ramps, from which the compiler infers contiguity, divisibility and constancy.

A wrong inference shows where a thread holds several lanes, so these tiles are large.
"""

from math import prod

from ....case import DType, dtypes
from ..addresses import LARGEST, axis_ramp, contents, load, place, ramp, read, source, store, tile
from ..algebra import below, by, cast, converted, integer, literal, operate, select
from ..kernel import Kernel
from ..operands import any_shape, any_type, small_scalar
from ..rules import rule
from ..values import Shape, Value, expanded
from .elementwise import COMPARISONS

_NARROW = (dtypes.int64, dtypes.int16, dtypes.int8, dtypes.uint8, dtypes.uint16, dtypes.uint32)


def _large_shape(k: Kernel) -> Shape:
    if k.chance(0.25):
        return any_shape(k, (1, 2, 3))
    lanes = k.swarm.lanes // k.pick((1, 2))
    columns = min(lanes, k.pick((lanes, lanes, 4, 8, 16, 32, 64)))
    return (lanes,) if columns == lanes else (lanes // columns, columns)


def _power(k: Kernel, size: int) -> int:
    """Mostly a power of two that splits a ramp into groups."""
    return k.pick((3, 6, 12, 24)) if k.chance(0.15) else max(2, min(k.pick((4, 2, 8, 16, 32, 64)), size // 2))


def _started(k: Kernel, size: int) -> Value:
    """A ramp that starts anywhere."""
    lanes, half = ramp(k, size), max(size // 2, 16)
    match k.pick(("zero", "zero", "zero", "fixed", "aligned", "aligned", "odd", "block", "arange")):
        case "fixed":
            return operate("+", lanes, integer(k.pick((-half, 16, -2 * half, -4, 1, -3, 2))))
        case "aligned":
            return operate("+", k.scalar(-half, 0, 64, -4 * half, stem="start"), lanes)
        case "odd":
            return operate("+", k.scalar(-5, 3, 20, -half - 2, stem="start"), lanes)
        case "block":
            return operate(
                "+", operate("*", by(k, small_scalar(k, 3), "-", k.pick((0, 0, 2))), integer(size)), lanes
            )
        case "arange":
            start = k.pick((size, 1, 2, 4, 6, 16))
            return lanes.but(f"tl.arange({start}, {start + size})", low=start, high=start + size - 1)
    return lanes


def _grouped(k: Kernel, shape: Shape, axis: int, dtype: DType) -> Value:
    """Positive values that are constant within groups of lanes."""
    group = _power(k, shape[axis]) if k.chance(0.5) else max(shape[axis] // 2, 1)
    steps = by(k, below(k, by(k, axis_ramp(k, shape, axis), "//", group), 4), "+", 1)
    return k.let(converted(by(k, steps, "*", k.pick((4, 2, 3, 8, 16))), dtype))


_STEPS = {"//": 5, "%": 5, "by groups": 4, "*": 2, "+": 2, ">>": 2, "<<": 1, "bits": 2, "reversed": 1}
_STEPS |= {"limit": 2, "where": 2, "ramp": 2, "cast": 2, "run-time": 1}


def _step(k: Kernel, x: Value, shape: Shape, axis: int) -> Value:
    """One more operation. `x` broadcasts to the shape."""
    size = shape[axis]
    amount = min(_power(k, size), 64)
    match kind := k.weighted(_STEPS):
        case ">>" | "<<":
            return by(k, x, kind, k.pick((1, 2, 3, 4)))
        case "by groups":
            return operate(k.pick(("%", "%", "//", "*", "+")), x, _grouped(k, shape, axis, x.dtype))
        case "bits":
            return by(k, x, k.pick(("&", "|", "^")), k.pick((amount - 1, amount, 128 - amount)))
        case "reversed":
            return operate("-", literal(k, min(k.pick((size - 1, size, 0)), x.dtype.max), x.dtype), x)
        case "limit":
            middle = (x.low + x.high) // 8 * 4 + k.pick((0, 0, 1, 2))
            return by(k, x, k.pick(("minimum", "maximum")), min(max(middle, x.low), x.high))
        case "where":
            x = k.let(x)
            test = _compared(k, k.pick((x, axis_ramp(k, shape, k.choices.below(len(shape))))))
            others = literal(k, amount, x.dtype), by(k, x, "+", amount), by(k, x, "+", 1), by(k, x, "*", 2)
            return select(test, *k.choices.shuffled((x, k.pick(others))))
        case "ramp":
            other = converted(axis_ramp(k, shape, axis), x.dtype)
            other = (
                by(k, other, *k.pick((("//", amount), ("*", 2)))) if other == x or k.chance(0.3) else other
            )
            return operate(k.pick(("+", "-", "-", "*")), *k.choices.shuffled((x, other)))
        case "cast":
            return converted(x, k.pick(_NARROW) if x.dtype is dtypes.int32 else dtypes.int32)
        case "run-time":
            divisor = k.scalar(*k.pick(((16, 32, 48), (3, 4, 6))))
            return operate(k.pick(("%", "//")), x, converted(divisor, x.dtype))
    return by(k, x, kind, amount)


def index(k: Kernel, shape: Shape) -> Value:
    """A certain integer tile made from ramps alone."""
    parts = []
    for axis, size in enumerate(shape):
        # Steps come before a ramp is given its axis, or after.
        early = k.chance(0.5)
        x = _started(k, size)
        x = x if early else expanded(x, (axis,), len(shape))
        for _ in range(k.pick((1, 0, 1, 2) if len(shape) > 1 else (1, 1, 2, 3))):
            x = k.let(_step(k, x, (size,), 0) if early else _step(k, x, shape, axis), "ix")
        parts.append(expanded(x, (axis,), len(shape)))
    x = parts[0]
    for part in parts[1:]:
        scaled = by(k, x, "*", k.pick((2, 4, 16, 32))) if k.chance(0.3) else x
        x = k.let(
            operate(k.pick(("+", "+", "+", "+", "-", "^", "|")), scaled, converted(part, x.dtype)), "ix"
        )
    if len(shape) > 1 and k.chance(0.35):
        x = k.let(_step(k, x, shape, len(shape) - 1), "ix")
    return x


def _compared(k: Kernel, x: Value) -> Value:
    """A test against a bound inside the range, often one that the groups of lanes divide."""
    unit, width = k.pick((4, 16, 8, 2, 1)), x.high - x.low
    bound = unit if width > 2**20 else max(x.low, (x.low + width * k.pick((2, 1, 3)) // 4) // unit * unit)
    other = literal(k, bound, x.dtype, arithmetic=False)
    if x.dtype is dtypes.int32 and bound % 2 == 0 and abs(bound) < 2**20 and k.chance(0.3):
        other = k.scalar(bound, bound + 16)
    tests = ("<", "<", ">=", ">", "<=") if width > 8 else COMPARISONS
    return operate(k.pick(tests), *k.pick(((x, other), (x, other), (other, x))))


def look_up(k: Kernel, offsets: Value) -> Value:
    """A load from a table at certain offsets of any integer type."""
    if offsets.magnitude > LARGEST // 2:
        offsets = by(k, offsets, *k.pick((("&", 1023), ("%", 512), ("%", 1021))))
    dtype = any_type(k)
    domain = contents(k, dtype, 100)
    at = source(k, dtype, domain, offsets, reach=offsets._replace(dtype=dtypes.int32))
    return k.let(read(k, at, dtype, offsets.shape, domain), "x")


def _finished(k: Kernel, x: Value) -> Value | None:
    """A store of its own makes the tile's layout the one with several lanes in a thread."""
    if k.chance(0.5):
        return x
    store(k, k.share(x))
    return None


@rule(5)
def as_value(k: Kernel) -> Value | None:
    return _finished(k, index(k, _large_shape(k)))


@rule(6)
def as_address(k: Kernel) -> Value | None:
    return _finished(k, look_up(k, index(k, _large_shape(k))))


@rule(5)
def as_mask(k: Kernel) -> Value | None:
    shape = _large_shape(k)
    mask, dtype = k.let(_compared(k, index(k, shape))), any_type(k)
    match k.pick(("value", "load", "store")):
        case "value":
            return _finished(k, cast(k, mask, dtype))
        case "load":
            domain, offsets = contents(k, dtype), tile(k, shape)
            at = source(k, dtype, domain, place(k, offsets.high + 1, private=False), offsets)
            return _finished(k, read(k, at, dtype, shape, domain, mask))
    store(k, load(k, dtype, shape), mask)
    return None


@rule(3)
def unflattened(k: Kernel) -> Value | None:
    """A flat index taken apart by `//` and `%` and put together with other strides."""
    lanes = k.swarm.lanes // k.pick((1, 2, 4))
    flat = ramp(k, lanes)
    if k.chance(0.5):
        flat = k.let(operate("+", operate("*", small_scalar(k, 2), integer(lanes)), flat), "ix")
    inner, middle = (k.pick((4, 8, 16, 32, 2, 3, 12, 20)) for _ in range(2))
    digits = [
        by(k, flat, "%", inner),
        by(k, by(k, flat, "//", inner), "%", middle),
        by(k, flat, "//", inner * middle),
    ]
    offsets, stride = integer(0), 1
    for digit in k.choices.shuffled(digits)[: k.pick((3, 3, 2))]:
        term = k.let(digit, "ix")
        offsets = term if stride == 1 else operate("+", offsets, by(k, term, "*", stride))
        stride *= max(digit.high + 1, 2)
    return _finished(k, look_up(k, offsets))


@rule(3)
def hinted(k: Kernel) -> Value | None:
    """True promises about offsets, which widen loads."""
    size = max(k.swarm.lanes // k.pick((1, 2, 4)), 64)
    lanes, group = ramp(k, size), k.pick((4, 2, 8, 16))
    # Specialisation tells the compiler nothing about these values.
    start = k.scalar(*(group * n for n in (1, 3, 5, 7)), stem="start")
    match k.pick(("start", "groups", "wrapped", "constant")):
        case "start":
            x = k.let(by(k, start, "+", 2 * group), "ix")
            offsets = operate("+", x.but(f"tl.multiple_of({x.text}, {group})"), lanes)
        case "groups":
            spaced = operate("*", by(k, lanes, "//", group), integer(k.pick((2, 3)) * group))
            x = k.let(operate("+", operate("+", start, spaced), by(k, lanes, "%", group)), "ix")
            offsets = x.but(f"tl.max_contiguous(tl.multiple_of({x.text}, {group}), {group})")
        case "wrapped":
            x = k.let(operate("%", operate("+", start, lanes), k.scalar(48, 80, 16 * size)), "ix")
            offsets = x.but(f"tl.max_contiguous(tl.multiple_of({x.text}, {group}), {group})")
        case _:
            x = k.let(by(k, operate("+", start, lanes), "//", group), "ix")
            offsets = x.but(f"tl.max_constancy({x.text}, {group})")
    return _finished(k, look_up(k, k.let(offsets, "ix")))


@rule(3, needs=("assume",))
def assumed(k: Kernel) -> Value | None:
    """True bounds on a scalar, from which range analysis folds comparisons and narrows offsets."""
    n = k.scalar(*k.pick(((2, 3, 7), (0, 16, 64), (-5, 4, 9), (-32, -16, 0))))
    for test in k.choices.shuffled((f">= {n.low}", f"> {n.low - 1}", f"<= {n.high}", f"< {n.high + 1}"))[:2]:
        k.emit(f"tl.assume({n.text} {test})")
    shape = any_shape(k, (1,))
    x = k.let(operate(k.pick(("+", "-", "*")), ramp(k, shape[0]), n), "ix")
    x = k.let(_step(k, x, shape, 0), "ix")
    if k.chance(0.4):
        return _finished(k, look_up(k, x))
    edge = by(k, x, k.pick(("<", "<=", ">", ">=")), k.pick((x.low, x.high, 0)) if x.magnitude < 2**31 else 0)
    return _finished(k, select(edge, x, by(k, x, "+", 7)))


@rule(1)
def swizzle(k: Kernel) -> Value:
    shape = any_shape(k, (2,))
    rows, columns = (axis_ramp(k, shape, axis) for axis in range(2))
    text = f"tl.swizzle2d({rows.text}, {columns.text}, {shape[0]}, {shape[1]}, {k.pick((2, 3, 4))})"
    cell = Value("", dtypes.int32, shape, 0, prod(shape))
    row, column = k.unpack(text, cell._replace(high=shape[0]), cell._replace(high=shape[1]))
    return look_up(k, operate("+", by(k, row, "*", shape[1]), column))
