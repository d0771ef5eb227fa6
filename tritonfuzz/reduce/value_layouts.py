"""The layout of a Gluon value, where it can be read off the source. The reference infers none."""

import ast

from ..case import Case, site_of
from ..case.program import children, walk
from ..case.syntax import expression
from ..reference import Analysis

_REDUCTIONS = {"sum", "max", "min", "xor_sum", "reduce", "reduce_or"}
_REARRANGING = {"reshape", "permute", "trans", "split", "join", "ravel", "gl.fp4_to_fp"}


def layout_of(node: ast.expr, case: Case, analysis: Analysis) -> ast.expr | None:
    """Returns an expression for the layout that holds in the node's own function.

    It is a guess, and the front end refuses a candidate for which it is wrong. It may be no node of
    the program, and then has no site.
    """
    if not (tile := analysis.tile(node)) or not tile.shape:
        return None
    if isinstance(node, ast.Name):
        return (value := _definition(node, case)) and layout_of(value, case, analysis)
    call = analysis.calls.get(site_of(node))
    operands = [part for part in children(node) if isinstance(part, ast.expr)]
    if isinstance(node, ast.Call):
        if call is None or call.name in _REARRANGING:
            return None
        if call.takes("layout"):
            return call.arguments.get("layout")
        operands = list(call.arguments.values())
        operands = [part for each in operands for part in getattr(each, "elts", [each])]
        if call.name == "gather":
            operands.reverse()
    for operand in operands:
        if not (theirs := analysis.tile(operand)) or not (layout := layout_of(operand, case, analysis)):
            continue
        if call and call.name in _REDUCTIONS and theirs.rank > tile.rank:
            axis = analysis.const(call.arguments.get("axis"), 0) or 0
            return expression("gl.SliceLayout(AXIS, PARENT)", AXIS=axis % theirs.rank, PARENT=layout)
        for _ in range(tile.rank - theirs.rank):
            layout = layout and _parent(layout, case)
        if layout:
            return layout
    return None


def _definition(name: ast.Name, case: Case) -> ast.expr | None:
    """The value of the last assignment to a variable that stands before this use of it."""
    found, user = None, case.program.statement_of(site_of(name))
    *_, outermost = name, *case.program.ancestors(site_of(name))
    for node in (*case.program.tree.body, *walk(outermost)):
        match node:
            case _ if node is user:
                break
            case ast.Assign([ast.Name(name.id)], value) | ast.AnnAssign(ast.Name(name.id), _, value):
                found = value
    return found


def _parent(layout: ast.expr, case: Case) -> ast.expr | None:
    match layout:
        case ast.Name():
            return (value := _definition(layout, case)) and _parent(value, case)
        case ast.Call(ast.Attribute(_, "constexpr"), [value]):
            return _parent(value, case)
        case ast.Call(ast.Attribute(_, "SliceLayout")):
            return children(layout)[-1]  # type: ignore[return-value]
    return None
