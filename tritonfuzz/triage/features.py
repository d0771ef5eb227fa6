"""The operations of a kernel's source, which say what a bug's trigger looks like before it is compiled."""

import ast
from collections.abc import Container, Iterator

from ..case import Case, Language, site_of
from ..case.layouts import layout_kind, unusual_layouts
from ..reduce.size import is_literal, is_ramp
from ..reference import Analysis, Capabilities, Unevaluable, analyse

_PLUMBING = {"load", "store", "arange", "full", "zeros", "zeros_like", "program_id", "num_programs"}
_PLUMBING |= {"range", "static_range", "debug_barrier"}
_PLUMBING |= {f"gl.{name}" for name in ("arange", "full", "zeros", "zeros_like", "num_warps", "num_ctas")}
_PLUMBING |= {"gl.set_auto_layout", "gl.barrier", "gl.thread_barrier", "shared_memory_descriptor.load"}
_PLUMBING |= {"shared_memory_descriptor.store"}
_SYNTAX = {ast.If: "a branch", ast.IfExp: "a branch", ast.For: "a loop", ast.While: "a loop"}
CONTROL_FLOW = frozenset(_SYNTAX.values())
_CONSTRUCTS: dict[type, str] = {
    ast.Starred: "`*`",
    ast.NamedExpr: "`:=`",
    ast.BoolOp: "`and` or `or`",
    ast.IfExp: "conditional expressions",
    ast.AugAssign: "augmented assignments",
}
_LOOP_OPTIONS = ("flatten", "warp_specialize", "loop_unroll_factor")
ARITHMETIC = "arithmetic"
EXTREME_BOUND = "extreme bounds"
_LIMITS, _NEAR_A_LIMIT = (2**31, 2**32, 2**63, 2**64), 2**16


def features(case: Case, analysis: Analysis) -> frozenset[str]:
    return frozenset(_features(case, analysis))


def features_of(case: Case, capabilities: Capabilities) -> frozenset[str]:
    """For a kernel that the reference cannot read, the names that it calls stand in for its features."""
    try:
        return features(case, analyse(case, capabilities))
    except Unevaluable:
        called = (node.func for node in case.program.nodes if isinstance(node, ast.Call))
        return frozenset(each.attr for each in called if isinstance(each, ast.Attribute)) - _PLUMBING


def listed(features: frozenset[str]) -> list[str]:
    """Returns the operations in order. Any kernel may keep some arithmetic, so that counts only alone."""
    operations = features - {EXTREME_BOUND}
    return sorted(operations - {ARITHMETIC} or operations)


def constructs(case: Case) -> frozenset[str]:
    """Returns the less plain forms of Python in a kernel. The front end has code of its own for each."""
    helpers = case.program.functions
    return frozenset(filter(None, (_construct(node, helpers) for node in case.program.nodes)))


def _construct(node: ast.AST, helpers: Container[str]) -> str:
    match node:
        case ast.AnnAssign(annotation=annotation) if "constexpr" not in ast.unparse(annotation):
            return "an annotated assignment"
        case ast.Call(func=ast.Name(id=name), keywords=[_, *_]) if name in helpers:
            return "keyword arguments"
        case ast.FunctionDef(args=ast.arguments(defaults=[_, *_])):
            return "default arguments"
        case ast.ListComp(generators=generators):
            return "filtered comprehensions" if any(each.ifs for each in generators) else "comprehensions"
        case ast.Slice() if node.lower or node.upper or node.step:
            return "slices"
        case ast.Assign(targets=[ast.Tuple() | ast.List()]):
            return "unpacking"
    return _CONSTRUCTS.get(type(node), "")


def _named(operation: str, language: Language) -> str:
    return (
        language.qualified(operation)
        .replace("shared_memory_descriptor", "smem")
        .replace("tensor_memory_descriptor", "tmem")
    )


def _has_extreme_bound(loop: ast.For, case: Case, analysis: Analysis) -> bool:
    """Whether a constant or an argument in the loop's range is a few steps from overflowing."""
    parts, scalars = [node for node in ast.walk(loop.iter) if isinstance(node, ast.expr)], case.launch.scalars
    values = [analysis.const(node) for node in parts if analysis.visited(node)]
    values += [scalars[node.id].value for node in parts if isinstance(node, ast.Name) and node.id in scalars]
    sizes = (abs(value) for value in values if isinstance(value, int))
    return any(abs(size - limit) <= _NEAR_A_LIMIT for size in sizes for limit in _LIMITS)


def _features(case: Case, analysis: Analysis) -> Iterator[str]:
    if case.launch.options.get("num_ctas", 1) != 1:
        yield "num_ctas"
    if case.launch.descriptors:
        yield "a descriptor from the host"
    if len(case.program.functions.keys() - analysis.combiners) > 1:
        yield "a helper"
    kinds = {layout_kind(node) for node in unusual_layouts(case.program) if analysis.visited(node)}
    yield from kinds - {"BlockedLayout"}
    for node in filter(analysis.visited, case.program.nodes):
        if isinstance(node, ast.For) and _has_extreme_bound(node, case, analysis):
            yield EXTREME_BOUND
        if type(node) in _SYNTAX:
            yield _SYNTAX[type(node)]
        elif call := analysis.calls.get(site_of(node)):
            yield from [] if call.name in _PLUMBING else [_named(call.name, case.program.language)]
            yield from (name for name in _LOOP_OPTIONS if analysis.const(call.arguments.get(name)))
        elif isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare) and not (
            is_ramp(node) or is_literal(node)
        ):
            yield ARITHMETIC
