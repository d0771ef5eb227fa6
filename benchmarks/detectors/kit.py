"""The table of detectors, and the patterns that several of them share."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tests.known_bugs.cases import KNOWN_BUGS
from tritonfuzz.reference import Call, Evaluation

from .flow import Flow, Node, first, recorded

Shows = Callable[[Evaluation], Any]
Found = Iterator[tuple[Node, Shows]]
DETECTORS: dict[str, Callable[[Flow], Found]] = {}

REDUCTIONS = ("sum", "max", "min")


def detects(prefix: str) -> Callable[[Callable[[Flow], Found]], Callable[[Flow], Found]]:
    (name,) = (name for name in KNOWN_BUGS if name.startswith(prefix))
    return lambda detector: DETECTORS.setdefault(name, detector)


def holds(node: Node, test: Callable[[Any], Any] = np.any, times: int = 1) -> tuple[Node, Shows]:
    return node, lambda run: sum(bool(test(lanes)) for lanes in recorded(run, node)) >= times


def compiled(nodes: Any) -> Found:
    """A crash needs no data."""
    return ((node, bool) for node in nodes)


def differs(lanes: Any) -> Any:
    return np.ptp(np.asarray(lanes, float)) > 0


def is_ramp(s: Flow, node: Node) -> bool:
    """Consecutive integers, as the compiler can see."""
    match node := s.meant(node):
        case ast.Subscript():
            return is_ramp(s, node.value)
        case ast.BinOp(op=ast.Add(), left=a, right=b):
            return (is_ramp(s, a) and not s.shape(b)) or (is_ramp(s, b) and not s.shape(a))
    return bool(s.call(node, "arange"))


def lowest(run: Evaluation, node: Node) -> list[int]:
    return [int(np.min(lanes)) for lanes in recorded(run, node)]


def row_updates(s: Flow) -> Iterator[tuple[Node, str, Node, Call, bool, bool]]:
    """Loops that fold in a reduction of loaded rows: the loop, the variable, the update, the reduction,
    whether they are one operation, and whether the update's other operand is the variable itself."""
    for call in s.calls(*REDUCTIONS):
        tile, loop = s.tile(rows := first(call)), s.loop_of(call.node)
        if not (loop and tile and s.call(rows, "load") and tile.dtype.name == "float32" and tile.rank > 1):
            continue
        if s.axis(call) != tile.rank - 1 or tile.size < 2 * s.threads or s.option(call.node, "keep_dims"):
            continue
        for name, update in s.carried(loop):
            value = update if isinstance(update, ast.AugAssign) else update.value
            parts = [getattr(value, field, None) for field in ("left", "right", "target", "value")]
            parts = [part for part in parts if part] or getattr(value, "args", [])
            if len(parts) == 2 and call.node in map(s.meant, parts) and s.loop_of(update) is loop:
                op = type(value.op).__name__ if hasattr(value, "op") else ast.unparse(value.func)
                alike = op == {"sum": "Add", "max": "tl.maximum", "min": "tl.minimum"}[call.name]
                yield loop, name, update, call, alike, name in map(ast.unparse, parts)


def uses_after(s: Flow, loop: Node, name: str) -> int:
    return sum(loop not in s.around(use) for use in s.uses(name))


def operands(call: Call) -> list[Node]:
    return list(call.arguments.values())[:2]


def chained(s: Flow) -> Iterator[tuple[Call, Call]]:
    for second in s.calls("dot"):
        yield from ((one, second) for one in s.feeding(first(second), "dot") if one is not second)
