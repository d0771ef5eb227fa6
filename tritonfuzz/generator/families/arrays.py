"""Arrays behind block pointers and tensor descriptors, and the tiles ("windows") that loops read from
them."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from math import prod

from ...case import Domain, DType, HostDescriptor, Role, dtypes
from ..addresses import LARGEST, arguments, base_offset, input_domain, load, loaded_value, pointers, ramp
from ..algebra import by, converted
from ..control import branch
from ..kernel import KernelBuilder
from ..operands import condition
from ..values import TileShape, TypedExpr, resized

UNIT_BITS = 128
"""A descriptor's base address, strides and row length must be multiples of this many bits."""
LONGEST_AXIS = 1024
"""The longest axis of a descriptor's block. One copy moves at most 256, so the compiler splits more."""
_MOST_FROM_HOST = 8
"""A tensor map takes 128 bytes, and a kernel's parameters at most 4,096."""


def _strides(k: KernelBuilder, sizes: TileShape, order: list[int], unit: int) -> tuple[list[int], int]:
    """Draws an array's strides, and returns them with the number of elements that it spans."""
    steps, extent = {}, 1
    for axis in order:
        steps[axis] = extent
        gap = -sizes[axis] % unit + k.pick((0, 0, unit))
        extent *= sizes[axis] + gap if axis == order[0] else sizes[axis]
    return [steps[axis] for axis in sorted(steps)], extent


def array(
    k: KernelBuilder, dtype: DType, role: Role, domain: Domain, sizes: TileShape, order: list[int], unit: int
) -> str:
    """Adds an array and returns the text of its base, shape and strides.

    `order` starts at the contiguous axis.
    """
    strides, extent = _strides(k, sizes, order, unit)
    base = base_offset(k, extent, private=role is not Role.INPUT, aligned=True)
    memory = k.buffer(dtype, role, base.high + extent, domain, aligned=True)

    def listed(numbers: Sequence[int], share: float) -> str:
        return ", ".join(k.scalar(n).text if n > 1 and k.chance(share) else str(n) for n in numbers)

    return f"{pointers(memory.name, base)}, [{listed(sizes, 0.25)}], [{listed(strides, 0.15)}]"


def cut(k: KernelBuilder, sizes: TileShape) -> TileShape:
    """Shortens some of the sizes, so that the last tile overhangs the array."""
    return tuple(max(size - k.pick((0, 0, 1, 3, size // 4)), 1) for size in sizes)


def outside(k: KernelBuilder, depths: Sequence[int]) -> AbstractContextManager[None]:
    return k.before(depths[0]) if depths else nullcontext()


def sweep(
    k: KernelBuilder, block: TileShape, depths: Sequence[int], axis: int | None = None, private: bool = False
) -> tuple[TileShape, list[str]]:
    """Returns the shape that a tile covers as some loops move it, and the tile's offsets in an iteration.

    The innermost loop moves along `axis`, and each loop around it moves along the next axis.
    """
    covered, terms = block, [list[str]() for _ in block]
    axis = k.choices.below(len(block)) if axis is None else axis
    for loop in (k.blocks[depth] for depth in reversed(depths)):
        if iteration := loop.iteration:
            # Reads may overlap, which keeps buffers small.
            step = covered[axis] if private or prod(covered) * loop.trips <= LARGEST else min(block[axis], 16)
            index = iteration.text if iteration.step == 1 else f"({iteration.text} // {iteration.step})"
            terms[axis].append(f"{index} * {step}")
            covered = resized(covered, axis, covered[axis] + iteration.high // iteration.step * step)
            axis = (axis + 1) % len(block)
    return covered, [f"tl.cast({' + '.join(parts)}, tl.int32)" if parts else "0" for parts in terms]


def _padding(k: KernelBuilder, dtype: DType, share: float) -> str:
    return "nan" if dtype.is_float and not dtype.is_fp8 and k.chance(share) else "zero"


def _padded(
    k: KernelBuilder, text: str, dtype: DType, block: TileShape, domain: Domain, nan: bool
) -> TypedExpr:
    x = loaded_value(text, dtype, block, domain)
    x = k.let(x._replace(low=min(x.low, 0), high=max(x.high, 0)), "x")
    if not nan:
        return x
    return k.let(x.but(f"tl.where({x.text} != {x.text}, tl.full([], {float(x.high)}, {dtype}), {x.text})"))


def _one_of(k: KernelBuilder, names: list[str], depths: Sequence[int]) -> str:
    """Makes the first name refer to either of two windows at run time, by a branch or by swapping in a
    loop."""
    first, second = names
    if depths and k.chance(0.5):
        k.emit(f"{first}, {second} = {second}, {first}")
    else:
        with branch(k, f"if {condition(k).text}:"):
            k.emit(f"{first} = {second}")
    return first


def through_block_pointer(k: KernelBuilder, dtype: DType, block: TileShape, domain: Domain) -> TypedExpr:
    axis, loops = k.choices.below(len(block)), k.loop_depths[-1:]
    covered, corner = sweep(k, block, loops, axis, private=True)
    sizes, order = cut(k, covered), k.choices.shuffled(range(len(block)))[::-1]
    advances = bool(loops) and k.chance(0.7)
    shift = k.pick((0, 0, 0, 1, -2, 4)) if advances or not loops else 0
    start = (
        str(list(resized((0,) * len(block), axis, shift))) if shift or advances else f"[{', '.join(corner)}]"
    )
    names = [k.name("window") for _ in range(2 if k.chance(0.06) else 1)]
    ahead = loops if advances else []
    with outside(k, ahead):
        for name in names:
            whole = array(k, dtype, Role.INPUT, domain, sizes, order, 1)
            k.emit(f"{name} = tl.make_block_ptr({whole}, {start}, {list(block)}, {order})")
    name = _one_of(k, names, ahead) if len(names) > 1 else names[0]
    checked = tuple(
        a for a in range(len(block)) if sizes[a] < covered[a] or (shift and a == axis) or k.chance(0.3)
    )
    padding = _padding(k, dtype, 0.15 if checked else 0)
    options = f"boundary_check={checked}, padding_option={padding!r}" if checked else ""
    x = _padded(k, f"tl.load({arguments(name, options)})", dtype, block, domain, padding == "nan")
    if advances:
        with branch(k, f"if {condition(k).text}:") if k.chance(0.1) else nullcontext():
            k.emit(f"{name} = tl.advance({name}, {list(resized((0,) * len(block), axis, block[axis]))})")
    return x


def describable(k: KernelBuilder, dtype: DType, block: TileShape) -> bool:
    ranked = 1 < len(block) <= 5 or (len(block) == 1 and k.capabilities.has("descriptor:one_axis"))
    return (
        k.capabilities.has("make_tensor_descriptor")
        and ranked
        and block[-1] * dtype.bits >= UNIT_BITS
        and max(block) <= LONGEST_AXIS
    )


def wants_host(k: KernelBuilder) -> bool:
    """Draws whether the host makes the next descriptor. A kernel mostly keeps to one way.

    Both ways are drawn, because they take different paths through the compiler.
    """
    has_room = k.capabilities.has("descriptor:host") and len(k.descriptors) < _MOST_FROM_HOST
    return has_room and k.chance(0.75 if k.descriptors else 0.25)


def descriptor(
    k: KernelBuilder,
    dtype: DType,
    role: Role,
    domain: Domain,
    sizes: TileShape,
    block: TileShape,
    padding: str = "zero",
    on_host: bool | None = None,
) -> str:
    """Adds an array, has the kernel or the host make a descriptor of it, and returns the descriptor's name.

    If the kernel makes it, each program and iteration writes an array of its own. The host's is one for all,
    so a caller that writes and says `on_host` must keep them apart by its offsets.
    """
    name, order, unit = k.name("desc"), list(reversed(range(len(block)))), UNIT_BITS // dtype.bits
    if on_host is None:
        on_host = (role is Role.INPUT or not any(each.iteration for each in k.blocks)) and wants_host(k)
    if on_host:
        (strides, extent), start = _strides(k, sizes, order, unit), unit * k.pick((0, 0, 0, 1, 3, 8))
        memory = k.buffer(dtype, role, start + extent, domain, aligned=True)
        place = name, dtype, memory.name, start * dtype.numpy.itemsize
        k.descriptors.append(
            HostDescriptor(*place, shape=sizes, strides=tuple(strides), block_shape=block, padding=padding)
        )
        return name
    whole = array(k, dtype, role, domain, sizes, order, unit)
    option = "padding_option='nan'" if padding == "nan" else ""
    k.emit(f"{name} = tl.make_tensor_descriptor({arguments(whole, str(list(block)), option)})")
    return name


def moves_rows(dtype: DType, block: TileShape) -> bool:
    """Whether a descriptor can gather or scatter such a tile."""
    wide = len(block) == 2 and block[1] * dtype.bits >= 2 * UNIT_BITS
    return wide and block[0] >= 8 and dtype.bits <= 32


def row_indices(k: KernelBuilder, count: int, rows: int, distinct: bool) -> TypedExpr:
    """Returns indices into that many rows, of which some may lie beyond them."""
    if distinct or k.chance(0.4):
        indices = by(k, by(k, ramp(k, count), "*", k.pick((3, 5, 1))), "%", count)
    else:
        indices = load(k, dtypes.int32, (count,), Domain(k.pick((0, -2)), rows + k.pick((-1, 2))))
    narrow = k.capabilities.has("descriptor:narrow_rows") and indices.high < 2**14 and k.chance(0.3)
    return k.let(converted(indices, dtypes.int16) if narrow else indices, "ix")


def _by_rows(k: KernelBuilder, dtype: DType, block: TileShape, *targets: str) -> bool:
    """Draws whether to move the tile row by row. Hopper cannot, so that ties the kernel to its target."""
    possible = k.capabilities.has("descriptor:rows") and moves_rows(dtype, block)
    return possible and k.chance(0.7) and k.is_for("cuda:8?", "cuda:10?", "hip:*", *targets)


def through_descriptor(
    k: KernelBuilder,
    dtype: DType,
    block: TileShape,
    domain: Domain,
    axis: int | None = None,
    plain: bool = False,
) -> TypedExpr:
    """Loads through a tensor descriptor.

    A `plain` load has one descriptor, made outside all loops, as in a tuned kernel.
    """
    loops = k.loop_depths if plain or k.chance(0.4) else k.loop_depths[-1:]
    covered, corner = sweep(k, block, loops, axis)
    ahead = loops if plain or k.chance(0.75) else []
    # AMD's Tensor Data Mover pads only with zeros, and the compiler says so.
    pads = k.capabilities.has("descriptor:padding") and not k.capabilities.is_for("hip:gfx125?")
    share = 0.15 if pads and not plain else 0
    paddings = [_padding(k, dtype, share) for _ in range(2 if not plain and k.chance(0.15) else 1)]

    gathers = not plain and _by_rows(k, dtype, block, "cuda:12?")

    def made(padding: str) -> str:
        moved = (1, block[1]) if gathers else block
        return descriptor(k, dtype, Role.INPUT, domain, cut(k, covered), moved, padding)

    remade = len(paddings) > 1 and k.chance(0.4)
    with outside(k, ahead):
        names = [made(padding) for padding in paddings[: 1 if remade else 2]]
    name = _one_of(k, names, ahead) if len(names) > 1 else names[0]
    if remade:
        # A grouped matmul makes a new descriptor whenever it reaches another group.
        with branch(k, f"if {condition(k).text}:"):
            k.emit(f"{name} = {made(paddings[1])}")
    if not plain and k.chance(0.3):
        moved = k.choices.below(len(block))
        unit = UNIT_BITS // dtype.bits if moved == len(block) - 1 else 1
        corner[moved] += f" + {unit * k.pick((1, -1, 3, -2)) if block[moved] > 2 * unit else -unit}"
    at = f"[{', '.join(corner)}]"
    text = k.pick((f"{name}.load({at})",) * 3 + (f"tl.load_tensor_descriptor({name}, {at})",))
    if gathers:
        rows = row_indices(k, block[0], covered[0], distinct=False).text
        rows = f"{rows} + ({corner[0]})" if corner[0] != "0" and k.chance(0.6) else rows
        text = f"{name}.gather({rows}, {corner[1]})"
    elif not plain and k.chance(0.08):
        places = [f"at{n}" for n in range(len(block))]
        fetch = k.define("fetch", ["desc", *places], [f"return desc.load([{', '.join(places)}])"])
        text = f"{fetch}({arguments(name, *corner)})"
    return _padded(k, text, dtype, block, domain, "nan" in paddings)


def through_window(k: KernelBuilder, dtype: DType, block: TileShape, domain: Domain) -> TypedExpr | None:
    """Loads through a descriptor or a block pointer, or returns None if the stack and the tile allow
    neither."""
    if describable(k, dtype, block) and k.chance(0.7):
        return through_descriptor(k, dtype, block, domain)
    return through_block_pointer(k, dtype, block, domain) if k.capabilities.has("make_block_ptr") else None


def output_windows(
    k: KernelBuilder, x: TypedExpr, loops: Sequence[int], parts: int = 1, role: Role = Role.OUTPUT
) -> Iterator[tuple[str, str]]:
    """Makes a descriptor outside the loops, and yields its name with the offsets of each of `parts` adjacent
    tiles."""
    width = x.shape[-1]
    name, corner = _output(k, x, (*x.shape[:-1], width * parts), x.shape, loops, role)
    for part in range(parts):
        column = f"{corner[-1]} + {part * width}" if part else corner[-1]
        yield name, f"[{arguments(*corner[:-1], column)}]"


def scattered(k: KernelBuilder, x: TypedExpr, loops: Sequence[int]) -> bool:
    """At times scatters the rows of a tile, where that is possible, and returns whether it did."""
    if not _by_rows(k, x.dtype, x.shape):
        return False
    name, (first, column) = _output(k, x, x.shape, (1, x.shape[1]), loops, Role.OUTPUT)
    rows = row_indices(k, x.shape[0], x.shape[0], distinct=True).text
    k.emit(f"{name}.scatter({x.text}, {rows if first == '0' else f'{rows} + {first}'}, {column})")
    return True


def _output(
    k: KernelBuilder, x: TypedExpr, tile: TileShape, block: TileShape, loops: Sequence[int], role: Role
) -> tuple[str, list[str]]:
    """Returns a descriptor, and the offsets of a tile that no other program or iteration writes."""
    on_host = wants_host(k)
    covered, corner = sweep(k, tile, range(len(k.blocks)) if on_host else loops, private=True)
    # A store may fill a row up to the next 16 bytes, so a row is shortened only by multiples of that.
    spare = UNIT_BITS // x.dtype.bits if k.chance(0.2) else 0
    sizes = (*cut(k, covered[:-1]), covered[-1] - spare or covered[-1])
    with outside(k, loops):
        domain = Domain() if role is Role.OUTPUT else input_domain(k, x.dtype, 8)
        return descriptor(k, x.dtype, role, domain, sizes, block, on_host=on_host), corner
