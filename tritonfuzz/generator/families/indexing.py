"""Arithmetic on `arange`, from which the compiler's axis analysis infers contiguity, divisibility and
constancy.

A wrong inference shows only where a thread holds several elements, so these tiles are large.
"""

from math import prod

from ...case import dtypes
from ..addresses import (
    LARGEST,
    axis_ramp,
    base_offset,
    input_domain,
    input_pointers,
    load,
    loaded_value,
    needs_large_buffer,
    ramp,
    read,
    store,
    tile_offsets,
    total,
)
from ..algebra import by, cast, combine, converted, integer, literal, operate, select
from ..control import branch, looping
from ..kernel import KernelBuilder
from ..operands import any_shape, any_type, condition, full_rows, small_scalar
from ..rules import family, rule
from ..values import TypedExpr, broadcast_to, expanded, union_of
from .ramps import compared, index, large_shape, started, stepped
from .shapes import joined, moved, reshaped

family(__name__, weight=10)


def look_up(k: KernelBuilder, offsets: TypedExpr) -> TypedExpr:
    """Loads from a table at offsets of any integer type, which must be `Trust.CERTAIN`."""
    if offsets.magnitude > LARGEST // 2:
        offsets = by(k, offsets, *k.pick((("&", 1023), ("%", 512), ("%", 1021))))
    dtype = any_type(k)
    domain = input_domain(k, dtype, 100)
    at = input_pointers(k, dtype, domain, offsets, reach=offsets._replace(dtype=dtypes.int32))
    return k.let(read(k, at, dtype, offsets.shape, domain), "x")


def _finished(k: KernelBuilder, x: TypedExpr) -> TypedExpr | None:
    """Returns the tile or stores it at once.

    A direct store gives it a layout with several elements per thread.
    """
    if k.chance(0.5):
        return x
    store(k, k.share(x))
    return None


@rule(5, repeats=3)
def as_value(k: KernelBuilder) -> TypedExpr | None:
    return _finished(k, index(k, large_shape(k)))


@rule(6, repeats=3)
def as_address(k: KernelBuilder) -> TypedExpr | None:
    return _finished(k, look_up(k, index(k, large_shape(k))))


@rule(5, repeats=3)
def as_mask(k: KernelBuilder) -> TypedExpr | None:
    return _masking(k, index(k, large_shape(k)))


def _masking(k: KernelBuilder, x: TypedExpr) -> TypedExpr | None:
    shape, mask, dtype = x.shape, k.let(compared(k, x)), any_type(k)
    match k.pick(("value", "load", "store")):
        case "value":
            return _finished(k, cast(k, mask, dtype))
        case "load":
            domain, offsets = input_domain(k, dtype), tile_offsets(k, shape)
            at = input_pointers(k, dtype, domain, base_offset(k, offsets.high + 1, private=False), offsets)
            return _finished(k, read(k, at, dtype, shape, domain, mask))
    store(k, load(k, dtype, shape), mask)
    return None


def _relied_on(k: KernelBuilder, x: TypedExpr) -> TypedExpr | None:
    """Uses the tile in a way that is miscompiled if the axis analysis is wrong about it."""
    match k.pick(("address", "address", "mask", "mask", "divided")):
        case "address":
            return _finished(k, look_up(k, x))
        case "mask":
            return _masking(k, x)
    return _finished(k, by(k, x, k.pick(("//", "//", "%", ">>")), k.pick((4, 2))))


@rule(9, repeats=3)
def row_starts(k: KernelBuilder) -> TypedExpr | None:
    """Adds contiguous columns to computed row starts, whose divisibility decides the vector width."""
    shape = full_rows(k, k.swarm.max_elements // 2)
    starts = started(k, shape[0]) if k.chance(0.3) else ramp(k, shape[0])
    for _ in range(k.pick((1, 1, 2))):
        starts = k.let(stepped(k, starts, shape[:1], 0, k.pick(("", "by groups"))), "ix")
    columns = converted(axis_ramp(k, shape, 1), starts.dtype)
    return _relied_on(k, k.let(operate("+", expanded(starts, (0,), 2), columns), "ix"))


@rule(3)
def rearranged(k: KernelBuilder) -> TypedExpr | None:
    """Reshapes or permutes offsets, so that the analysis must carry each axis's properties along."""
    shape = large_shape(k)
    x = k.let(index(k, shape), "ix")
    if x.rank < 3 and 2 * x.size <= k.swarm.max_elements and k.chance(0.5):
        pair = k.let(joined(x, by(k, x, "+", k.pick((1, 2, 0, 16)))), "ix")
        x = reshaped(k, pair, (*shape[:-1], 2 * shape[-1]))
    else:
        x = moved(k, x)
    return _relied_on(k, k.let(x, "ix"))


@rule(3)
def merged(k: KernelBuilder) -> TypedExpr | None:
    """Changes offsets in a branch, after which only the properties common to both paths hold."""
    shape, test = large_shape(k), condition(k)
    x = k.assign("ix", index(k, shape))
    with branch(k, f"if {test.text}:"):
        other = by(k, x, "+", k.pick((1, 2))) if k.chance(0.4) else stepped(k, x, shape, len(shape) - 1)
        other = converted(other, x.dtype)
        k.emit(f"{x.text} = {other.text}")
    return _relied_on(k, union_of(x.text, x, other))


@rule(3)
def carried(k: KernelBuilder) -> None:
    """Changes offsets in a loop, so that properties of the first iteration do not hold in later ones."""
    shape = large_shape(k)
    with looping(k) as depth:
        with k.before(depth):
            x = k.assign("ix", index(k, shape))
        op, amount = k.pick(
            (("+", 1), ("+", 2), ("+", 4), ("+", 16), ("-", 3), ("*", 2), ("//", 2), ("^", 1))
        )
        for _ in range(k.runs(depth)):
            x = union_of(x.text, x, by(k, x, op, amount))
        if result := look_up(k, x) if needs_large_buffer(k, shape) else _relied_on(k, x):
            k.offer(result)
        k.emit(f"{x.text} = {by(k, x, op, amount).text}")


@rule(3)
def in_groups(k: KernelBuilder) -> TypedExpr | None:
    """Loads one address in each group of neighbours, so that later arithmetic may be done once for the group.

    That is wrong where a mask, its `other` or a second operand differs within the group.
    """
    shape, dtype = large_shape(k), any_type(k)
    positions = axis_ramp(k, shape, len(shape) - 1)
    groups = k.let(by(k, positions, "//", k.pick((4, 2, 8, 16, shape[-1]))), "ix")
    offsets = k.let(
        broadcast_to(total(groups, *(axis_ramp(k, shape, a) for a in range(len(shape) - 1))), shape)
    )
    domain = input_domain(k, dtype, 30)
    at, x = input_pointers(k, dtype, domain, offsets), loaded_value("", dtype, shape, domain)
    mask = k.let(k.pick((compared(k, groups), compared(k, groups), compared(k, positions), condition(k))))
    other = k.pick((load(k, dtype, shape, domain), cast(k, by(k, positions, "%", 7), dtype)))
    if k.chance(0.6):
        x = union_of(f"tl.load({at}, mask={mask.text}, other={other.text})", x, other)
    else:
        x = select(mask, *k.choices.shuffled((k.let(read(k, at, dtype, shape, domain), "x"), other)))
    x = k.let(x, "x")
    if dtype.is_int and k.chance(0.3):
        return _relied_on(k, converted(x, dtypes.int32))
    op = k.pick(("+", "*", "maximum"))
    return _finished(k, combine(k, op, x, k.pick((x, literal(k, 3, dtype, arithmetic=op != "maximum")))))


@rule(3)
def unflattened(k: KernelBuilder) -> TypedExpr | None:
    """Takes a flat index apart with `//` and `%`, and puts it together with other strides."""
    elements = k.swarm.max_elements // k.pick((1, 2, 4))
    flat = ramp(k, elements)
    if k.chance(0.5):
        flat = k.let(operate("+", operate("*", small_scalar(k, 2), integer(elements)), flat), "ix")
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
def hinted(k: KernelBuilder) -> TypedExpr | None:
    """Gives true hints about offsets, which let the compiler widen loads."""
    size = max(k.swarm.max_elements // k.pick((1, 2, 4)), 64)
    positions, group = ramp(k, size), k.pick((4, 2, 8, 16))
    # Specialisation tells the compiler nothing about these values.
    start = k.scalar(*(group * n for n in (1, 3, 5, 7)), stem="start")
    match k.pick(("start", "groups", "wrapped", "constant", "rows")):
        case "rows":
            shape = full_rows(k, size)
            rows = operate("*", axis_ramp(k, shape, 0), k.scalar(*(group * n for n in (17, 19, 33))))
            x = k.let(total(rows, axis_ramp(k, shape, 1), start), "ix")
            run = [1, min(group, shape[1])]
            offsets = x.but(f"tl.max_contiguous(tl.multiple_of({x.text}, {run}), {run})")
        case "start":
            x = k.let(by(k, start, "+", 2 * group), "ix")
            offsets = operate("+", x.but(f"tl.multiple_of({x.text}, {group})"), positions)
        case "groups":
            spaced = operate("*", by(k, positions, "//", group), integer(k.pick((2, 3)) * group))
            x = k.let(operate("+", operate("+", start, spaced), by(k, positions, "%", group)), "ix")
            offsets = x.but(f"tl.max_contiguous(tl.multiple_of({x.text}, {group}), {group})")
        case "wrapped":
            x = k.let(operate("%", operate("+", start, positions), k.scalar(48, 80, 16 * size)), "ix")
            offsets = x.but(f"tl.max_contiguous(tl.multiple_of({x.text}, {group}), {group})")
        case _:
            x = k.let(by(k, operate("+", start, positions), "//", group), "ix")
            offsets = x.but(f"tl.max_constancy({x.text}, {group})")
    return _finished(k, look_up(k, k.let(offsets, "ix")))


@rule(3, needs=("assume",))
def assumed(k: KernelBuilder) -> TypedExpr | None:
    """Assumes true bounds on a scalar, from which range analysis folds comparisons and narrows offsets."""
    n = k.scalar(*k.pick(((2, 3, 7), (0, 16, 64), (-5, 4, 9), (-32, -16, 0))))
    for test in k.choices.shuffled((f">= {n.low}", f"> {n.low - 1}", f"<= {n.high}", f"< {n.high + 1}"))[:2]:
        k.emit(f"tl.assume({n.text} {test})")
    shape = any_shape(k, (1,))
    x = k.let(operate(k.pick(("+", "-", "*")), ramp(k, shape[0]), n), "ix")
    x = k.let(stepped(k, x, shape, 0), "ix")
    if k.chance(0.4):
        return _finished(k, look_up(k, x))
    edge = by(k, x, k.pick(("<", "<=", ">", ">=")), k.pick((x.low, x.high, 0)) if x.magnitude < 2**31 else 0)
    return _finished(k, select(edge, x, by(k, x, "+", 7)))


@rule(1)
def swizzle(k: KernelBuilder) -> TypedExpr:
    shape = any_shape(k, (2,))
    rows, columns = (axis_ramp(k, shape, axis) for axis in range(2))
    text = f"tl.swizzle2d({rows.text}, {columns.text}, {shape[0]}, {shape[1]}, {k.pick((2, 3, 4))})"
    cell = TypedExpr("", dtypes.int32, shape, 0, prod(shape))
    row, column = k.unpack(text, cell._replace(high=shape[0]), cell._replace(high=shape[1]))
    return look_up(k, operate("+", by(k, row, "*", shape[1]), column))
