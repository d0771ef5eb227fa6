"""The triggers of the known crashes."""

import ast

import numpy as np

from tritonfuzz.case.syntax import reads, writes

from .flow import Flow, Node, first
from .kit import (
    Found,
    chained,
    compiled,
    detects,
    operands,
    row_updates,
    uses_after,
)


@detects("11305_reduce")
def reduction_added_to_another_value(s: Flow) -> Found:
    return compiled(call.node for *_, call, _, direct in row_updates(s) if not direct)


@detects("11682")
def accumulator_used_twice(s: Flow) -> Found:
    updates = row_updates(s)
    return compiled(c.node for loop, name, _, c, _, own in updates if own and uses_after(s, loop, name) > 1)


@detects("11600")
def gather_from_few(s: Flow) -> Found:
    for call in s.calls("gather"):
        source, result = s.shape(first(call)), s.shape(call.node)
        if len(source) > 1 and np.prod(source) < min(np.prod(result), s.threads):
            yield call.node, bool


@detects("11612")
def invariant_loop_in_fused_one(s: Flow) -> Found:
    for inner in s.nodes(ast.For):
        outer = s.loop_of(inner)
        if not (
            outer and s.option(outer.iter, "flatten") and {ast.While, ast.If} & set(map(type, outer.body))
        ):
            continue
        sources = s.sources(inner)
        varies = writes(outer.target) | {name for name, _ in s.carried(outer)}
        if not (reads(*sources) & varies or s.feeding(inner, "load") or len(inner.iter.args) > 2):
            yield inner.iter, bool


@detects("10189")
def several_returns_in_loop(s: Flow) -> Found:
    for node in s.nodes(ast.Call):
        helper = s.program.functions.get(getattr(node.func, "id", ""))
        returns = sum(helper in s.around(n) for n in s.nodes(ast.Return)) if helper else 0
        if returns > 1 and s.shape(node) and s.loop_of(node):
            yield node, bool


@detects("7817")
def scan_of_column(s: Flow) -> Found:
    for call in s.calls("cumsum"):
        shape = s.shape(call.node)
        if len(shape) > 1 and np.prod(shape) == max(shape) > 1 and s.call(first(call), "full"):
            yield call.node, bool


def _batched(s: Flow) -> list[Node]:
    return [call.node for call in s.calls("dot") if len(s.shape(call.node)) == 3]


@detects("11808")
def batched_dot_over_ctas(s: Flow) -> Found:
    return compiled(_batched(s) * (s.options.get("num_ctas", 1) > 1))


@detects("5620")
def batched_dot_in_loop(s: Flow) -> Found:
    return compiled(filter(s.loop_of, _batched(s)))


@detects("4418")
def chained_and_summed_dots(s: Flow) -> Found:
    for one, second in chained(s) if s.threads == 256 else ():
        others = [call.node for call in s.calls("dot") if call is not one and call is not second]
        for node in [second.node, *s.operations(ast.Add)] * (s.shape(second.node)[:1] == (64,)):
            if second.node in (sources := s.sources(node)) and not sources.isdisjoint(others):
                yield node, bool


@detects("3435")
def widened_bytes_in_shallow_loop(s: Flow) -> Found:
    for call in s.calls("dot"):
        weights = s.call(operands(call)[1], "cast", "to")
        widened = weights and s.dtype(first(weights)) == "int8" and "float16" in s.dtype(weights.node)
        if widened and s.loop_of(call.node) and s.shape(first(call))[1:] == (16,):
            yield call.node, bool


@detects("11897")
def widest_to_narrowest_float(s: Flow) -> Found:
    casts = s.calls("cast", "to")
    return compiled(c.node for c in casts if s.dtype(first(c)) == "float64" and "float8" in s.dtype(c.node))


@detects("10003")
def two_cache_hints(s: Flow) -> Found:
    loads = (call.node for call in s.calls("load"))
    return compiled(n for n in loads if s.option(n, "cache_modifier") and s.option(n, "eviction_policy"))


@detects("9728")
def specialised_warps(s: Flow) -> Found:
    loops = (loop for loop in s.nodes(ast.For) if s.option(loop.iter, "warp_specialize"))
    return compiled(call.node for loop in loops for call in s.calls("dot", inside=loop))


@detects("10229")
def descriptor_made_in_dot_loop(s: Flow) -> Found:
    for call in s.calls("dot"):
        made = s.feeding(call.node, "make_tensor_descriptor")
        if (loop := s.loop_of(call.node)) and any(s.loop_of(x.node) is loop for x in made):
            yield call.node, bool


@detects("9815")
def chained_dots_in_four_stages(s: Flow) -> Found:
    for one, second in chained(s):
        if (loop := s.loop_of(second.node)) and s.loop_of(one.node) is loop:
            stages = s.option(loop.iter, "num_stages", s.options.get("num_stages"))
            if (
                stages == 4
                and len(s.calls("dot", inside=loop)) == 2
                and len(s.calls("load", inside=loop)) > 2
            ):
                yield second.node, bool


@detects("10381")
def selected_pointers(s: Flow) -> Found:
    calls = (call for call in s.calls("where") if s.shape(first(call)))
    return compiled(c.node for c in calls if (tile := s.tile(c.node)) and tile.dtype.is_pointer)


@detects("11019")
def integer_exchange(s: Flow) -> Found:
    return compiled(c.node for c in s.calls("atomic_xchg") if "int" in s.dtype(c.node) and s.shape(c.node))
