"""The routes by which a value changes its layout."""

from ....layouts import AUTO, Layout
from ..buffers import any_buffer, fenced, is_storable, stage
from ..routes import MOVE, route
from ..terms import Term
from ..translator import Translator


@route(MOVE, weight=10, plain=True)
def conversion(t: Translator, x: Term, layout: Layout) -> str:
    return t.converted(x, layout).text


@route(MOVE, weight=1)
def through_auto(t: Translator, x: Term, layout: Layout) -> str:
    return t.converted(t.converted(x, AUTO), layout).text


@route(MOVE, weight=6)
def through_shared(t: Translator, x: Term, layout: Layout) -> str | None:
    k, tile = t.k, x.typed
    if not is_storable(k, tile.dtype) or not k.has_room(tile.dtype, tile.size):
        return None
    if k.chance(0.4):
        allocation = k.allocation(tile.dtype, tile.shape, k.shared_layout(tile.dtype, tile.shape), x.text)
        return f"{allocation}.load({t.name(layout)})"
    buffer = any_buffer(k, tile.dtype, tile.shape)
    lines = [
        f"smem = {buffer.allocation}{buffer.views}",
        "smem.store(x)",
        f"return smem.load({t.name(layout)})",
    ]
    return t.helper("through_shared", {"x": x.text}, lines)


@route(MOVE, weight=12)
def through_stages(t: Translator, x: Term, layout: Layout) -> str | None:
    """Each iteration of a loop uses the next stage of a buffer that outlives the loop."""
    k, tile = t.k, x.typed
    if not t.frame.counters or not is_storable(k, tile.dtype) or not k.has_room(tile.dtype, 3 * tile.size):
        return None
    stages, name = k.pick((2, 3, 1)), k.name("stages")
    buffer = any_buffer(k, tile.dtype, tile.shape, stages)
    t.frame.prologue.append(f"{name} = {buffer.allocation}")
    view = f"{name}.index({stage(k.pick(t.frame.counters), stages)}){buffer.views}"
    lines = ["smem.store(x)", f"return smem.load({t.name(layout)})"]
    return t.helper("through_stage", {"x": x.text, "smem": view}, lines)


@route(MOVE, weight=6, targets=("cuda:*",))
def through_cluster(t: Translator, x: Term, layout: Layout) -> str | None:
    """CTAs write to and read from each other's shared memory, which AMD's cannot."""
    k, tile = t.k, x.typed
    if not 1 < k.space.ctas < tile.size or tile.dtype.bits < 8 or tile.dtype.is_pointer:
        return None
    if t.frame.is_apart or not k.has_room(tile.dtype, tile.size):
        return None
    buffer = any_buffer(k, tile.dtype, tile.shape)
    accesses = fenced(k, "smem.store(x)", f"y = smem.load({t.name(layout)})")
    lines = [f"smem = {buffer.allocation}{buffer.views}", *accesses, "return y"]
    return t.helper("through_cluster", {"x": x.text}, lines)


@route(MOVE, weight=2)
def through_linear(t: Translator, x: Term, layout: Layout) -> str:
    """The value first goes to what Triton gives as the linear form of its new layout."""
    name = t.name(layout)
    linear = f"gl.to_linear_layout({name}, {list(x.typed.shape)})"
    return f"gl.convert_layout(gl.convert_layout({x.text}, {linear}), {name})"
