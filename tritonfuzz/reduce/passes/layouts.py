"""Passes over Gluon's layouts. Each writes whole layouts that are legal, and never a single number of one."""

import ast
from collections.abc import Iterator

from ...case import Case, Language, Site, site_of
from ...case.layouts import layout_kind, plain_register_layout, plain_shared_layout, unusual_layouts
from ...case.program import Edit, walk
from ...case.syntax import changed, expression, writes
from ...mutations.mutation import uses_vendor_operations
from ...reference import Call
from ...reference.gluon.layouts import GivenLayout
from ...reference.gluon.names import is_as_in_tl
from ..problem import Problem
from ..value_layouts import layout_of
from .inlining import substituted

_ALLOCATE, _STORE, _LOAD = (
    "gl.allocate_shared_memory",
    "shared_memory_descriptor.store",
    "shared_memory_descriptor.load",
)
_CONVERSIONS = {"gl.convert_layout", "gl.set_auto_layout"}


def use_plain_layouts(problem: Problem) -> None:
    """Tries the plain layout of its rank for all layouts at once, and then for each by itself."""
    if not _are_free(problem.case) or problem.attempt(_made_plain(problem, None)):
        return
    for text in dict.fromkeys(map(ast.unparse, unusual_layouts(problem.case.program))):
        problem.attempt(_made_plain(problem, text))


def _are_free(case: Case) -> bool:
    """A vendor's operation needs certain layouts, and so does a cluster."""
    return not uses_vendor_operations(case) and case.launch.options.get("num_ctas", 1) == 1


def _made_plain(problem: Problem, only: str | None) -> Case:
    case, target, edits = problem.case, problem.failure.target, dict[Site, Edit]()
    warps = int(case.launch.options.get("num_warps", 4))
    for node in unusual_layouts(case.program):
        if target and only in (None, ast.unparse(node)) and (rank := _rank(problem, node)):
            is_shared = "Shared" in layout_kind(node)
            plain = (
                plain_shared_layout(rank)
                if is_shared
                else plain_register_layout(rank, target.warp_size, warps)
            )
            edits[site_of(node)] = expression(plain)
    return case.edited(edits)


def _rank(problem: Problem, node: ast.Call) -> int | None:
    layout = problem.analysis.const(node)
    if not isinstance(layout, GivenLayout):
        return None
    bases = dict(layout.fields).get("offset_bases")
    rank = len(bases[0]) if bases else layout.attribute("rank")
    return rank if isinstance(rank, int) else None


def merge_layouts(problem: Problem) -> None:
    """Gives the operand of each conversion the result's layout and the reverse, wherever that is written."""
    for site in [call.site for call in problem.analysis.calls_to(_CONVERSIONS)]:
        if _are_free(problem.case) and (call := problem.analysis.calls.get(site)):
            any(map(problem.attempt, _merged(problem, call)))


def _merged(problem: Problem, call: Call) -> Iterator[Case]:
    case, analysis, value = problem.case, problem.analysis, call.arguments["value"]
    source, result = layout_of(value, case, analysis), call.arguments["layout"]
    for old, new in ((result, source), (source, result)) if source else ():
        # The layout of a reduction's result is made up, and so the analysis has not seen it.
        if old in case.program.nodes and isinstance(meant := analysis.const(old), GivenLayout):
            uses = (
                n for n in walk(case.program.function_of(call.site)) if isinstance(n, ast.Name | ast.Call)
            )
            edits: dict[Site, Edit] = {site_of(n): new for n in uses if analysis.const(n) == meant}
            yield case.edited({call.site: value}).edited(edits)


def bypass_shared_memory(problem: Problem) -> None:
    """Replaces a load from shared memory by a conversion of a value that is stored there.

    The buffer goes with its last load.
    """
    for site in [call.site for call in problem.analysis.calls_to({_LOAD})]:
        if load := problem.analysis.calls.get(site):
            any(map(problem.attempt, _bypassed(problem, load)))


def _bypassed(problem: Problem, load: Call) -> Iterator[Case]:
    case, analysis = problem.case, problem.analysis
    buffer = _buffer(load.node)
    for write in analysis.calls_to({_ALLOCATE, _STORE}):
        statement, value = case.program.statement_of(write.site), write.arguments.get("value")
        names = writes(statement) if write.name == _ALLOCATE else {_buffer(write.node)}
        is_ours = buffer in names or write.node in walk(load.node)
        if value and is_ours and analysis.tile(value) == analysis.tile(load.node):
            converted = expression("gl.convert_layout(X, LAYOUT)", X=value, LAYOUT=load.arguments["layout"])
            edits: dict[Site, Edit] = {load.site: converted}
            yield case.edited(edits | {site_of(statement): []} if write.name == _STORE else edits)


def _buffer(node: ast.expr) -> str:
    """The variable at the start of a chain of methods, such as `smem` in `smem.index(0).load(layout)`."""
    while isinstance(node, ast.Call | ast.Attribute):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) and node.id != "gl" else ""


def drop_views(problem: Problem) -> None:
    """Drops each view of shared memory that keeps the shape, and allocates a buffer in its view's shape."""
    for node in problem.each(ast.Call, reverse=True):
        call = problem.analysis.calls.get(site_of(node))
        if call and call.name.startswith("shared_memory_descriptor."):
            any(map(problem.attempt, _without_view(problem, call)))


def _without_view(problem: Problem, view: Call) -> Iterator[Case]:
    case, analysis, source = problem.case, problem.analysis, view.arguments["self"]
    if analysis.type_of(view.node) == analysis.type_of(source):
        yield case.edited({view.site: source})
    match analysis.type_of(view.node), analysis.calls.get(site_of(source)):
        case (_, _, tuple(shape)), Call(name="gl.allocate_shared_memory") as allocation:
            yield case.edited({view.site: allocation.with_arguments(shape=shape)})
            if _are_free(case):
                layout = expression(plain_shared_layout(len(shape)))
                yield case.edited({view.site: allocation.with_arguments(shape=shape, layout=layout)})


def in_gluon_spelling(case: Case) -> Case:
    """Writes `gl` for `tl` wherever Gluon has the name, since mutations and passes write `tl` for both."""
    if case.program.language is not Language.GLUON:
        return case
    edits: dict[Site, Edit] = {}
    for node in case.program.nodes:
        match node:
            case ast.Attribute(ast.Name("tl") as module, name) if is_as_in_tl(name):
                edits[site_of(module)] = changed(module, id="gl")
    return case.edited(edits)


def share_layouts(problem: Problem) -> None:
    """Keeps one name for the layouts that a function has defined alike."""
    for function in problem.each(ast.FunctionDef):
        first: dict[str, ast.expr] = {}
        repeats: dict[str, ast.expr] = {}
        for node in function.body:
            if isinstance(node, ast.AnnAssign) and node.value and layout_kind(node.value):
                name = expression(ast.unparse(node.target))
                if (earlier := first.setdefault(ast.unparse(node.value), name)) is not name:
                    repeats[ast.unparse(name)] = earlier
        if repeats:
            problem.attempt(problem.case.edited(substituted(function, repeats)))
