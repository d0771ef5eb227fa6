"""Block pointers and tensor descriptors: tiles of an array that may hang over its edge."""

from contextlib import AbstractContextManager, nullcontext
from math import prod

from ....case import Domain, DType, Role, dtypes
from ..addresses import arguments, contents, crowded, held, load, place, pointers, ramp
from ..algebra import by
from ..control import looping
from ..kernel import Kernel
from ..operands import any_shape, any_type, fitted, number
from ..rules import rule
from ..values import Shape, Value, resized

_UNIT_BITS = 128
"""A descriptor's base, strides and rows are multiples of this."""


def _array(
    k: Kernel, dtype: DType, role: Role, domain: Domain, sizes: Shape, order: list[int], unit: int
) -> str:
    """The base, shape and strides of a new array. `order` lists axes from the contiguous one."""
    strides, extent = {}, 1
    for axis in order:
        strides[axis] = extent
        extent *= sizes[axis] + (-sizes[axis] % unit + k.pick((0, 0, unit))) * (axis == order[0])
    base = place(k, extent, private=role is not Role.INPUT, aligned=True)
    memory = k.buffer(dtype, role, base.high + extent, domain, aligned=True)
    shape = [k.scalar(size).text if size > 1 and k.chance(0.25) else str(size) for size in sizes]
    return (
        f"{pointers(memory.name, base)}, [{', '.join(shape)}], {[strides[axis] for axis in sorted(strides)]}"
    )


def _cut(k: Kernel, sizes: Shape) -> Shape:
    return tuple(max(size - k.pick((0, 0, 1, 3, size // 4)), 1) for size in sizes)


def _sweep(k: Kernel, block: Shape) -> tuple[int, Shape]:
    """The axis along which the innermost loop moves a window, and the array that its trips cover."""
    axis, trips = k.choices.below(len(block)), k.blocks[k.loop_depths[-1]].trips if k.loop_depths else 1
    return axis, resized(block, axis, block[axis] * trips)


def _corner(k: Kernel, block: Shape, axis: int) -> str:
    corner = ["0"] * len(block)
    if k.loop_depths and (turn := k.blocks[k.loop_depths[-1]].turn):
        count = turn.text if turn.step == 1 else f"({turn.text} // {turn.step})"
        corner[axis] = f"tl.cast({count} * {block[axis]}, tl.int32)"
    return f"[{', '.join(corner)}]"


def _outside_loop(k: Kernel, hoist: bool) -> AbstractContextManager[None]:
    return k.before(k.loop_depths[-1]) if hoist and k.loop_depths else nullcontext()


def _padded(text: str, dtype: DType, block: Shape, domain: Domain) -> Value:
    x = held(text, dtype, block, domain)
    return x._replace(low=min(x.low, 0), high=max(x.high, 0))


def through_block_pointer(k: Kernel, dtype: DType, block: Shape, domain: Domain) -> Value:
    axis, covered = _sweep(k, block)
    sizes, name = _cut(k, covered), k.name("window")
    order = k.choices.shuffled(range(len(block)))[::-1]
    advances = bool(k.loop_depths) and k.chance(0.7)
    shift = k.pick((0, 0, 0, 1, -2, 4)) if advances or not k.loop_depths else 0
    corner = (
        str(list(resized((0,) * len(block), axis, shift))) if shift or advances else _corner(k, block, axis)
    )
    with _outside_loop(k, advances):
        array = _array(k, dtype, Role.INPUT, domain, sizes, order, 1)
        k.emit(f"{name} = tl.make_block_ptr({array}, {corner}, {list(block)}, {order})")
    checked = tuple(
        a for a in range(len(block)) if sizes[a] < covered[a] or (shift and a == axis) or k.chance(0.3)
    )
    options = f"boundary_check={checked}, padding_option='zero'" if checked else ""
    x = k.let(_padded(f"tl.load({arguments(name, options)})", dtype, block, domain), "x")
    if advances:
        k.emit(f"{name} = tl.advance({name}, {list(resized((0,) * len(block), axis, block[axis]))})")
    return x


def _describable(k: Kernel, dtype: DType, block: Shape) -> bool:
    ranked = len(block) > 1 or k.dialect.has("descriptor:one_axis")
    return (
        k.dialect.has("make_tensor_descriptor")
        and ranked
        and block[-1] * dtype.bits >= _UNIT_BITS
        and max(block) <= 256
    )


def _descriptor(k: Kernel, dtype: DType, role: Role, domain: Domain, sizes: Shape, block: Shape) -> str:
    name = k.name("desc")
    array = _array(k, dtype, role, domain, sizes, list(reversed(range(len(block)))), _UNIT_BITS // dtype.bits)
    k.emit(f"{name} = tl.make_tensor_descriptor({array}, {list(block)})")
    return name


def through_descriptor(k: Kernel, dtype: DType, block: Shape, domain: Domain) -> Value:
    axis, covered = _sweep(k, block)
    with _outside_loop(k, k.chance(0.75)):
        name = _descriptor(k, dtype, Role.INPUT, domain, _cut(k, covered), block)
    corner = _corner(k, block, axis)
    if not k.loop_depths and len(block) > 1 and k.chance(0.3):
        corner = str([k.pick((1, -1, 3)), *[0] * (len(block) - 1)])
    text = k.pick((f"{name}.load({corner})",) * 3 + (f"tl.load_tensor_descriptor({name}, {corner})",))
    return k.let(_padded(text, dtype, block, domain), "x")


def through_window(k: Kernel, dtype: DType, block: Shape, domain: Domain) -> Value | None:
    """A load by whichever kind of window the stack has and the tile allows."""
    if _describable(k, dtype, block) and k.chance(0.7):
        return through_descriptor(k, dtype, block, domain)
    return through_block_pointer(k, dtype, block, domain) if k.dialect.has("make_block_ptr") else None


def _fit_for_descriptor(k: Kernel, dtype: DType, shape: Shape) -> Shape:
    shape = (*(min(size, 256) for size in shape[:-1]), min(max(shape[-1], _UNIT_BITS // dtype.bits), 256))
    while prod(shape) > k.swarm.lanes and max(shape[:-1], default=1) > 1:
        axis = shape.index(max(shape[:-1]))
        shape = resized(shape, axis, shape[axis] // 2)
    return shape if _describable(k, dtype, shape) else (2, *shape)


@rule(4, needs=("make_block_ptr",))
def block_pointer_load(k: Kernel) -> None:
    with looping(k) if k.chance(0.5) else nullcontext():
        dtype = any_type(k)
        k.offer(through_block_pointer(k, dtype, any_shape(k, (1, 2, 3)), contents(k, dtype)))


@rule(2, needs=("make_block_ptr",))
def block_pointer_store(k: Kernel) -> None:
    x = number(k, (1, 2, 3))
    if crowded(k, x.shape):
        k.offer(x)
        return
    sizes, order, name = _cut(k, x.shape), k.choices.shuffled(range(x.rank))[::-1], k.name("window")
    array = _array(k, x.dtype, Role.OUTPUT, Domain(), sizes, order, 1)
    k.emit(f"{name} = tl.make_block_ptr({array}, {[0] * x.rank}, {list(x.shape)}, {order})")
    checked = tuple(axis for axis in range(x.rank) if sizes[axis] < x.shape[axis])
    k.emit(f"tl.store({arguments(name, x.text, f'boundary_check={checked}' * bool(checked))})")


@rule(5, needs=("make_tensor_descriptor",))
def descriptor_load(k: Kernel) -> None:
    with looping(k) if k.chance(0.5) else nullcontext():
        dtype = any_type(k)
        block = _fit_for_descriptor(k, dtype, any_shape(k, (1, 2, 2, 3, 4)))
        k.offer(through_descriptor(k, dtype, block, contents(k, dtype)))


@rule(4, needs=("make_tensor_descriptor",))
def descriptor_store(k: Kernel) -> None:
    x = number(k, (1, 2, 3, 4))
    if not _describable(k, x.dtype, x.shape):
        block = _fit_for_descriptor(k, x.dtype, (max(x.size // 32, 1), 32))
        x = k.let(fitted(k, x, x.dtype, block))
    # A row may be written up to the next 16 bytes, so only the other axes are cut.
    sizes, corner = (*_cut(k, x.shape[:-1]), x.shape[-1]), [0] * x.rank
    if x.dtype in (dtypes.int32, dtypes.uint32) and k.dialect.has("descriptor:atomics") and k.chance(0.5):
        name = _descriptor(k, x.dtype, Role.BOTH, contents(k, x.dtype), sizes, x.shape)
        k.emit(f"{name}.atomic_{k.pick(('add', 'max', 'min', 'and', 'or', 'xor'))}({corner}, {x.text})")
        return
    name = _descriptor(k, x.dtype, Role.OUTPUT, Domain(), sizes, x.shape)
    forms = (f"{name}.store({corner}, {x.text})", f"tl.store_tensor_descriptor({name}, {corner}, {x.text})")
    k.emit(k.pick(forms))


@rule(rare=True, needs=("descriptor:rows",))
def descriptor_rows(k: Kernel) -> Value | None:
    """Rows picked by a tile of indices. Few targets have the instructions."""
    dtype = k.pick((dtypes.float16, dtypes.float32, dtypes.int8, dtypes.int32))
    count, width = k.pick((32, 8, 64)), k.pick((32, 64))
    sizes, block, domain = (count, width), (1, width), contents(k, dtype)
    rows = k.let(by(k, by(k, ramp(k, count), "*", k.pick((3, 5))), "%", count), "ix")
    if k.chance(0.6):
        name = _descriptor(k, dtype, Role.INPUT, domain, sizes, block)
        return held(f"{name}.gather({rows.text}, 0)", dtype, sizes, domain)
    x = load(k, dtype, sizes)
    k.emit(f"{_descriptor(k, dtype, Role.OUTPUT, Domain(), sizes, block)}.scatter({x.text}, {rows.text}, 0)")
    return None
