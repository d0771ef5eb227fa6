"""Rules that keep values in shared memory: through views, across control flow and calls, and side by side."""

from collections.abc import Callable
from functools import wraps
from math import prod

from ....case import Domain, dtypes
from ....layouts.shared import row_major
from ...addresses import axis_ramp, element_mask, load
from ...algebra import below, by
from ...control import branch, looping
from ...operands import (
    any_shape,
    condition,
    factors,
    int_operand,
    numeric_operand,
    same_shape_operand,
    start_value,
)
from ...rules import grow
from ...values import TileShape, Trust, TypedExpr, broadcast_to, full_range, resized, union_of
from ..buffers import CLUSTER_BARRIER, any_buffer, fenced, stage
from ..builder import GluonBuilder
from ..rules import GluonWriter, gluon_rule

_RANKS = (1, 2, 3)


def _for_any_ctas(weight: int, needs: tuple[str, ...] = ()) -> Callable[[GluonWriter], GluonWriter]:
    """Registers a rule that fences its accesses, and so declines where Triton allows no cluster barrier."""

    def register(write: GluonWriter) -> GluonWriter:
        @wraps(write)
        def where_allowed(k: GluonBuilder) -> TypedExpr | None:
            return None if k.space.ctas > 1 and any(block.noinline for block in k.blocks) else write(k)

        return gluon_rule(weight, needs, ctas=(1, 2, 4))(where_allowed)

    return register


def storable(k: GluonBuilder, trust: Trust = Trust.CLOSE) -> TypedExpr:
    """Returns an operand of which shared memory has room for a few copies."""
    roomy = k.has_room(dtypes.int64, 3 * 1024)
    x = k.let(numeric_operand(k, _RANKS, trust, 1024 if roomy else 256))
    return x if (shape := _divisible(k, x.shape)) == x.shape else k.let(load(k, x.dtype, shape))


def _divisible(k: GluonBuilder, shape: TileShape) -> TileShape:
    """Lengthens the shape until each of several CTAs can have two elements of it."""
    least = 2 * k.space.ctas if k.space.ctas > 1 else 1
    return resized(shape, 0, shape[0] * max(least // prod(shape), 1))


def named(k: GluonBuilder, text: str) -> str:
    name = k.name("smem")
    access(k, f"{name} = {text}")
    return name


def access(k: GluonBuilder, statement: str) -> None:
    for line in fenced(k, statement):
        if line != CLUSTER_BARRIER:
            k.emit(line)
        elif k.blocks[-1].lines[-1:] != [line]:
            # A barrier does not count towards the kernel's length.
            k.blocks[-1].lines.append(line)


def _read(k: GluonBuilder, x: TypedExpr) -> TypedExpr:
    """With several CTAs, an expression that reads shared memory needs a statement between barriers."""
    return x if k.space.ctas == 1 else x.but(named(k, x.text))


def holding(k: GluonBuilder, x: TypedExpr) -> str:
    """Returns the name of a view, of any buffer, that holds the value."""
    if k.chance(0.4):
        layout = k.shared_layout(x.dtype, x.shape)
        view = named(k, k.allocation(x.dtype, x.shape, layout, x.text))
        if layout.kind != "padded" and k.space.ctas == 1 and k.chance(0.2):
            k.emit(f"gl.bank_conflicts({x.text}.type, {view}.type)")
        return view
    buffer = any_buffer(k, x.dtype, x.shape)
    view = named(k, buffer.allocation + buffer.views)
    access(k, f"{view}.store({x.text})")
    return view


def loaded(k: GluonBuilder, view: str, like: TypedExpr, shape: TileShape = ()) -> TypedExpr:
    shape = shape or like.shape
    return _read(k, like.but(f"{view}.load({k.layout(shape).text})", shape=shape))


def _part(k: GluonBuilder, shape: TileShape) -> tuple[str, TileShape]:
    """Draws the methods that take a slice of a view, and its shape."""
    methods = ""
    for axis in k.choices.shuffled(range(len(shape)))[: k.pick((1, 1, 2))]:
        parts = min(k.pick((2, 2, 4)), shape[axis])
        length = shape[axis] // parts
        methods += f".slice({k.choices.below(parts) * length}, {length}, {axis})"
        shape = resized(shape, axis, length)
    return methods, shape


@_for_any_ctas(4)
def rearranged(k: GluonBuilder) -> TypedExpr:
    """A value is read back through another view than it was written through."""
    x = storable(k)
    methods, shape, piece = "", x.shape, x.shape
    if k.chance(0.5):
        order = k.choices.shuffled(range(x.rank))
        part, shape = _part(k, tuple(x.shape[axis] for axis in order))
        piece = tuple(shape[order.index(axis)] for axis in range(x.rank))
        methods = part if order == sorted(order) else f".permute({order}){part}"
    else:
        for _ in range(k.pick((1, 2, 3))):
            if len(shape) > 1 and k.chance(0.5):
                order = k.choices.shuffled(range(len(shape))[::-1])
                shape, methods = tuple(shape[axis] for axis in order), f"{methods}.permute({order})"
            elif x.size > 1:
                shape = factors(k, x.size, k.pick((2, 1, 3)))
                methods += f".reshape({list(shape)})"
    buffer = named(k, k.allocation(x.dtype, x.shape, k.shared_layout(x.dtype, x.shape, piece), x.text))
    return loaded(k, buffer + methods, x, shape)


@_for_any_ctas(3)
def pieces(k: GluonBuilder) -> TypedExpr:
    """Two values fill the halves of a buffer, and a slice that may cross both is read."""
    x = storable(k)
    y, axis = k.let(same_shape_operand(k, x, trust=Trust.CLOSE)), k.choices.below(x.rank)
    whole = resized(x.shape, axis, 2 * x.shape[axis])
    methods, shape = _part(k, whole) if k.chance(0.5) else ("", whole)
    layout = k.shared_layout(x.dtype, whole, tuple(map(min, shape, x.shape)))
    buffer = named(k, k.allocation(x.dtype, whole, layout))
    for half, value in zip(k.choices.shuffled((0, 1)), (x, y), strict=True):
        access(k, f"{buffer}.slice({half * x.shape[axis]}, {x.shape[axis]}, {axis}).store({value.text})")
    return loaded(k, buffer + methods, union_of("", x, y), shape)


@_for_any_ctas(3)
def lifetimes(k: GluonBuilder) -> None:
    """Buffers are filled and read in any order, among other code, so that the allocator must keep them apart
    and may reuse the space of those that are done."""
    live: list[tuple[str, TypedExpr]] = []
    waiting = k.pick((2, 2, 3, 4))
    while waiting or live:
        if waiting and (not live or not k.chance(0.35)):
            x, waiting = storable(k), waiting - 1
            live.append((holding(k, x), x))
        else:
            k.offer(loaded(k, *live.pop(k.choices.below(len(live)))))
        grow(k, k.pick((0, 0, 1)))


@_for_any_ctas(3)
def overwritten(k: GluonBuilder) -> TypedExpr:
    """A buffer is read, and written again in straight code or in a branch."""
    x = storable(k)
    view = holding(k, x)
    if k.chance(0.6):
        k.offer(loaded(k, view, x))
    y = k.let(same_shape_operand(k, x, trust=Trust.CLOSE))
    if k.chance(0.6):
        with branch(k, f"if {condition(k).text}:"):
            access(k, f"{view}.store({y.text})")
    else:
        access(k, f"{view}.store({y.text})")
    return loaded(k, view, union_of("", x, y))


@_for_any_ctas(4)
def ring(k: GluonBuilder) -> None:
    """Each iteration writes one stage of a buffer and reads another, or the same."""
    with looping(k) as depth:
        x, stages = storable(k), k.pick((2, 3, 1, 4))
        buffer, iteration = any_buffer(k, x.dtype, x.shape, stages), k.blocks[depth].iteration
        with k.before(depth):
            name, start = named(k, buffer.allocation), k.let(start_value(k, x.dtype, x.shape))
            for index in range(stages):
                access(k, f"{name}.index({index}){buffer.views}.store({start.text})")
        counter = f"tl.cast({iteration.text}, tl.int32)" if iteration else "0"
        written, read = (
            f"{name}.index({stage(counter, stages, k.choices.below(stages))}){buffer.views}" for _ in range(2)
        )
        for writes in k.choices.shuffled((True, False)):
            if writes:
                access(k, f"{written}.store({x.text})")
            else:
                k.offer(loaded(k, read, union_of("", x, start)))
        if k.space.ctas == 1 and k.chance(0.5):
            k.blocks[depth].results.append(
                loaded(k, f"{name}.index(0){buffer.views}", union_of("", x, start))
            )


def _pair(k: GluonBuilder, x: TypedExpr, y: TypedExpr) -> tuple[str, str]:
    layout = k.shared_layout(x.dtype, x.shape)
    first, second = (named(k, k.allocation(x.dtype, x.shape, layout, each.text)) for each in (x, y))
    return first, second


@_for_any_ctas(2)
def exchanged(k: GluonBuilder) -> None:
    """A loop carries two descriptors, which change places in each iteration."""
    with looping(k) as depth:
        x = storable(k)
        with k.before(depth):
            a, b = (k.let(start_value(k, x.dtype, x.shape)) for _ in range(2))
            front, back = _pair(k, a, b)
        access(k, f"{back}.store({x.text})")
        k.offer(loaded(k, front, union_of("", x, a, b)))
        k.emit(f"{front}, {back} = {back}, {front}")


@_for_any_ctas(2)
def chosen(k: GluonBuilder) -> TypedExpr:
    """A branch chooses one of two buffers, which is then written, and either is read."""
    x = storable(k)
    y, z = (k.let(same_shape_operand(k, x, trust=Trust.CLOSE)) for _ in range(2))
    first, second = _pair(k, x, y)
    either = named(k, first)
    with branch(k, f"if {condition(k).text}:"):
        k.emit(f"{either} = {second}")
    if k.chance(0.6):
        access(k, f"{either}.store({z.text})")
    return loaded(k, k.pick((either, first, second)), union_of("", x, y, z))


@gluon_rule(2)
def passed(k: GluonBuilder) -> TypedExpr:
    """A helper, which may not be inlined, reads a caller's buffer and writes it again."""
    x = storable(k)
    view = holding(k, x)
    with k.helper("update", noinline=k.chance(0.25)) as signature:
        old = k.let(loaded(k, view, x))
        new = k.let(load(k, x.dtype, x.shape))
        access(k, f"{view}.store(tl.where({new.text} > 0, {old.text}, {new.text}))")
    k.emit(f"{signature[0]}({', '.join(signature[1:])})")
    return loaded(k, view, union_of("", x, new))


@gluon_rule(2)
def reinterpreted(k: GluonBuilder) -> TypedExpr:
    """Integers are read back as another type. If its width differs, neither layout permutes the bytes."""
    x = k.let(int_operand(k, _RANKS, max_elements=512))
    others = (*dtypes.SIGNED, *dtypes.UNSIGNED)
    dtype = k.pick([each for each in others if 8 <= each.bits <= x.shape[-1] * x.dtype.bits])
    dtype = dtypes.integer_type(x.dtype.bits, not x.dtype.is_signed) if k.chance(0.4) else dtype
    shape = resized(x.shape, x.rank - 1, x.shape[-1] * x.dtype.bits // dtype.bits)
    layout = k.shared_layout(x.dtype, x.shape)
    if shape != x.shape:
        layout = row_major(x.rank)
    is_public = k.capabilities.has("gl.shared_memory_descriptor.reinterpret")
    if is_public and shape == x.shape and k.chance(0.5):
        # Only a slice along the slowest axis leaves no gaps.
        layout, rows = row_major(x.rank), x.shape[0]
        whole = k.allocation(x.dtype, resized(shape, 0, 2 * rows), layout)
        buffer = named(k, f"{whole}.slice({k.pick((0, rows))}, {rows}, 0)")
        access(k, f"{buffer}.store({x.text})")
    else:
        buffer = named(k, k.allocation(x.dtype, x.shape, layout, x.text))
    method = "reinterpret" if is_public else "_reinterpret"
    if not k.capabilities.has(f"gl.shared_memory_descriptor.{method}"):  # A diff's stacks share neither name.
        return loaded(k, buffer, x)
    view = f"{buffer}.{method}({dtype}, {list(shape)}, {layout.text})"
    return loaded(k, view, full_range("", dtype, x), shape)


def _indices(k: GluonBuilder, shape: TileShape, limit: int) -> TypedExpr:
    dtype = k.pick((dtypes.int32, dtypes.int32, dtypes.int64, dtypes.int16))
    return load(k, dtype, shape, Domain(0, limit - 1))


@_for_any_ctas(3, needs=("gl.shared_memory_descriptor.gather",))
def gathered(k: GluonBuilder) -> TypedExpr:
    x = storable(k)
    view, axis = holding(k, x), k.choices.below(x.rank)
    shape = resized(x.shape, axis, max(x.shape[axis] * k.pick((2, 1, 4)) // 2, 1))
    return _read(k, x.but(f"{view}.gather({_indices(k, shape, x.shape[axis]).text}, {axis})", shape=shape))


@_for_any_ctas(3, needs=("gl.shared_memory_descriptor.scatter",))
def scattered(k: GluonBuilder) -> TypedExpr:
    """The indices permute an axis, so no two elements meet."""
    x = storable(k)
    axis, buffer = k.choices.below(x.rank), any_buffer(k, x.dtype, x.shape)
    view = named(k, buffer.allocation + buffer.views)
    access(k, f"{view}.scatter({x.text}, {_permuting(k, x.shape, axis).text}, {axis})")
    return loaded(k, view, x)


def _permuting(k: GluonBuilder, shape: TileShape, axis: int) -> TypedExpr:
    stretched = by(k, axis_ramp(k, shape, axis), "*", k.pick((1, 3, 5)))
    turned = by(k, stretched, k.pick(("^", "+")), k.choices.below(shape[axis]))
    return broadcast_to(below(k, turned, shape[axis]), shape)


@_for_any_ctas(4, needs=("gl.shared_memory_descriptor.atomic_scatter_add",))
def updated(k: GluonBuilder) -> TypedExpr:
    """Atomics update a buffer. Their old values are used only where no two elements meet."""
    kind = k.pick(("add", "add", "max", "min", "and", "or", "xor", "xchg"))
    floats = {"add": (dtypes.float32, dtypes.float16), "xchg": (dtypes.float32,)}.get(kind, ())
    dtype = k.pick((dtypes.int32, dtypes.uint32, dtypes.int64, *floats))
    # The verifier takes any width, but Triton 3.9 crashes on an exchange of 16 bits.
    dtype = dtypes.float16 if kind == "xchg" and k.chance(0.1) else dtype
    shape = _divisible(k, any_shape(k, _RANKS, 512))
    start, values = (load(k, dtype, shape, Domain(0, 3 if dtype.is_float else 1000)) for _ in range(2))
    view, axis, apart = holding(k, start), k.choices.below(len(shape)), kind == "xchg" or k.chance(0.4)
    indices = _permuting(k, shape, axis) if apart else _indices(k, shape, shape[axis])
    mask = f", mask={element_mask(k, shape).text}" if k.chance(0.3) else ""
    update = f"{view}.atomic_scatter_{kind}({values.text}, {indices.text}, {axis}{mask})"
    if apart and not mask:
        k.offer(_read(k, start.but(update)))
    else:
        access(k, update)
    return loaded(k, view, start._replace(high=2 * start.high + values.high * shape[axis]))


@gluon_rule(1, needs=("gl.inline_asm",))
def named_in_assembly(k: GluonBuilder) -> TypedExpr:
    """Assembly with no instructions is given the address of a view, and at times a tensor's registers too."""
    x = storable(k)
    view, registers = holding(k, x), k.let(load(k, dtypes.int32, x.shape)).text
    letter, given = "r" if k.is_for("cuda:*") else "v", [view, registers][: k.pick((1, 2))]
    k.emit(f"gl.inline_asm('', {(letter,) * len(given)}, [{', '.join(given)}])")
    return loaded(k, view, x)
