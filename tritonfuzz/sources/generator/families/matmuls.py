"""Products as tuned kernels write them: a loop over the depth, an epilogue, and tiles in turn."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from ....case import dtypes
from ..addresses import arguments
from ..algebra import combine, integer, zeros
from ..control import Bounds, any_bounds, loop, up_to
from ..kernel import Kernel
from ..rules import rule
from ..values import Value
from .epilogues import finish
from .matrices import Precision, any_precision, any_sizes, operand_digits, product, streamed, summed
from .reductions import reduced

SPECIALISED = "warp_specialize=True"


def depth_bounds(k: Kernel) -> Bounds:
    return any_bounds(k, k.pick(("count", "count", "ceiling", "blocks", "fixed", "short", "between")))


@contextmanager
def _tiles(k: Kernel, options: str = "") -> Iterator[None]:
    """A persistent program's loop: it takes every n-th tile, or a run of them."""
    pid = k.blocks[0].turn
    if k.runs() > 4:
        yield
        return
    if pid and k.chance(0.7):
        count = pid.high + 1
        every = integer(count).but("tl.num_programs(0)") if len(k.swarm.grid) == 1 else integer(count)
        first = Value(pid.text, dtypes.int32, (), 0, pid.high)
        bounds = Bounds(first, k.scalar(*(n for n in (count + 1, 2 * count, count - 1) if n > 1)), every)
    else:
        bounds = up_to(k.scalar(2, 3) if k.chance(0.8) else integer(2))
    flatten = "flatten=True" * (k.dialect.has("range:flatten") and k.chance(0.7))
    stages = k.option("num_stages", 2, 3, 4, probability=0.2 * k.dialect.has("range:num_stages"))
    with loop(k, bounds, "tl.range", arguments(flatten, options, stages), bare=True):
        yield


def _tile_product(k: Kernel, precision: Precision, described: bool, options: str = "") -> Value:
    """The loop over the depth. One operand may feed two products, which share an accumulator or not."""
    batch, rows, columns, depth = any_sizes(k, precision, tuned=True)
    form = k.weighted({"one": 12, "gated": 2, "twice": 2, "summarised": 1})
    shape, bounds = (*batch, rows, columns), depth_bounds(k)
    digits = operand_digits(k, precision, 2 * depth * bounds.trips)
    totals = [k.assign("acc", zeros(precision.result, shape)) for _ in range(1 + (form == "gated"))]
    with loop(
        k, bounds, "tl.range" if options else k.pick(("range", "range", "tl.range")), options, bare=True
    ):
        a = streamed(k, precision, (*batch, rows, depth), digits[0], -1, described)
        terms = []
        for acc in totals * (1 + (form == "twice")):
            b = streamed(k, precision, (*batch, depth, columns), digits[1], -2, described)
            terms.append(product(precision, a, b))
            fused = f"{acc.text} = {product(precision, a, b, acc).text}"
            k.emit(fused if k.chance(0.7) else f"{acc.text} += {terms[-1].text}")
        if form == "summarised" and not a.dtype.is_fp8:
            # The operand is wanted in registers too.
            k.offer(reduced(k, a, a.rank - 1))
    first, *others = (summed(precision, acc, terms, bounds.trips) for acc in totals)
    return k.let(combine(k, k.pick(("*", "+", "maximum")), first, others[0])) if others else first


@rule(4)
def tiled(k: Kernel) -> None:
    described = k.chance(0.3)
    finish(k, _tile_product(k, any_precision(k, long_sums=True), described), described)


@rule(5)
def persistent(k: Kernel) -> None:
    described = k.chance(0.4)
    with _tiles(k):
        finish(k, _tile_product(k, any_precision(k, long_sums=True), described), described, k.chance(0.5))


@rule(2, needs=("range:warp_specialize", "make_tensor_descriptor"), alone=True)
def warp_specialised(k: Kernel) -> None:
    """Some warps load while others multiply. The inner loop asks for it, or that over tiles."""
    place = k.pick(("inner", "inner", "outer", "outer", "inner of two"))
    with nullcontext() if place == "inner" else _tiles(k, SPECIALISED * (place == "outer")):
        precision = any_precision(k, long_sums=True)
        acc = _tile_product(k, precision, described=True, options=SPECIALISED * (place != "outer"))
        finish(k, acc, k.chance(0.75), plain=True)
