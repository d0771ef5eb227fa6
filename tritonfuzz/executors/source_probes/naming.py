"""Naming a wrong expression in terms that are the same in every kernel with the same bug."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...case import Array, Program, site_of
from ...case.program import children, walk
from ...case.syntax import writes
from ...reference import Analysis
from ..blame import Culprit, WrongValue, type_words
from ..inputs import InputSet
from .probers import Probed, SourceProbe

_PLAIN, _BY_WALRUS, _LOOPS_OWN = "that is assigned plainly", "that `:=` assigns", "that is a loop's own"
_UNBOUND = re.compile(r"UnboundLocalError: .*?variable '(\w+)'")
_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"}
_SYMBOLS |= {ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}
_UNARY = {ast.USub: "-x", ast.Invert: "~x", ast.Not: "not x", ast.UAdd: "+x"}
_CONSTRUCTS = {
    ast.For: "a `for` loop's range",
    ast.While: "a `while` loop's condition",
    ast.If: "an `if`",
    ast.IfExp: "a conditional expression",
    ast.BoolOp: "`and` or `or`",
    ast.Compare: "a comparison",
    ast.ListComp: "a comprehension",
    ast.NamedExpr: "`:=`",
    ast.Subscript: "a subscript",
}


@dataclass(frozen=True)
class ProbeMiss:
    trip: int
    number: int
    expected: Array
    actual: Array


def named(probe: SourceProbe, miss: ProbeMiss, inputs: InputSet) -> tuple[Culprit, WrongValue]:
    node, analysis, program = probe.node, inputs.analysis, inputs.case.program
    line = ast.unparse(program.statement_of(site_of(node))).partition("\n")[0]
    if isinstance(node, ast.Assign):
        is_target = probe.variable in writes(*node.targets)
        node = node.value if is_target else ast.Name(probe.variable)
    if probe.of is Probed.VALUE and (pointer := _roving_pointer(node, inputs)):
        culprit = _variable(pointer.id, program)
        return culprit, WrongValue(f"the pointer `{pointer.id}`, or the load through it", line)
    if probe.of is Probed.LITERAL:
        culprit = Culprit("a float literal", _manner(miss) or type_words([probe.buffer.dtype]))
    elif isinstance(node, ast.Name):
        culprit = _variable(node.id, program)
    else:
        parts = [node.iter] if isinstance(node, ast.For) else [] if probe.of is Probed.ENTRY else [node]
        operands = [each for part in parts for each in (part, *children(part)) if isinstance(each, ast.expr)]
        if call := analysis.calls.get(site_of(node)):
            operands += call.arguments.values()
        details = _manner(miss) or type_words(tile.dtype for tile in map(analysis.tile, operands) if tile)
        options = (
            (name for name, value in call.arguments.items() if analysis.const(value) is True) if call else ()
        )
        culprit = Culprit(operation_name(node, probe.of, analysis), details | frozenset(options))
    if probe.of in (Probed.ADDRESS, Probed.ENTRY):
        return culprit, WrongValue(culprit.operation, line)
    return culprit, WrongValue(culprit.operation, line, str(miss.expected[0]), str(miss.actual[0]))


def _roving_pointer(node: ast.AST, inputs: InputSet) -> ast.Name | None:
    """Pointers have no probes. One that control flow assigns is likelier to be wrong than the load."""
    call, kernel = inputs.analysis.calls.get(site_of(node)), inputs.case.program.kernel
    address = call.arguments.get("pointer") if call and call.name == "load" else None
    for name in (each for each in walk(address) if isinstance(each, ast.Name)) if address else ():
        if (tile := inputs.analysis.tile(name)) and tile.dtype.is_pointer and _bindings(name.id, kernel):
            return name
    return None


def operation_name(node: ast.AST, of: Probed, analysis: Analysis) -> str:
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op):
            return f"`{'pointer' if of is Probed.ADDRESS else 'x'} {_SYMBOLS.get(type(op), '?')} y`"
        case ast.UnaryOp(op=sign):
            return f"`{_UNARY[type(sign)]}`"
        case ast.Attribute(attr=name):
            return f"`x.{name}`"
        case ast.Call(func=ast.Name(id="min" | "max" as name)):
            return f"Python's `{name}`"
        case ast.Call():
            call = analysis.calls.get(site_of(node))
            return f"`{analysis.language.qualified(call.name)}`" if call else "a call of a helper"
    return _CONSTRUCTS.get(type(node), "an expression")


def _manner(miss: ProbeMiss) -> frozenset[str]:
    """Says so where only special values are wrong, which such a bug gets wrong in every type."""
    if miss.expected.dtype.kind != "f":
        return frozenset()
    expected, actual = miss.expected, miss.actual.astype(np.float64)
    if (expected == actual).all():
        return frozenset(["the sign of zero"])
    return frozenset([] if (np.isfinite(expected) & np.isfinite(actual)).any() else ["NaN or infinity"])


def unbound_variable(message: str, program: Program) -> tuple[Culprit, WrongValue] | None:
    """An assignment that the interpreter loses gives a wrong value, or an exception if it was the first."""
    if not (found := _UNBOUND.match(message)):
        return None
    return _variable(found[1], program), WrongValue(f"the variable `{found[1]}`")


def _variable(name: str, program: Program) -> Culprit:
    """Each construct that opens a scope has code of its own to bring out what `:=` assigns within it.

    Outside those, `:=` is one more assignment, which matters less than that the variable is a loop's own.
    """
    ways = _bindings(name, program.kernel)
    way = ways[0] if ways else _PLAIN
    binders = [n for n in walk(program.kernel) if isinstance(n, ast.NamedExpr) and n.target.id == name]
    places = {_scope_of(each, program) for each in binders if way == _BY_WALRUS} - {""}
    if way == _BY_WALRUS and not places and _LOOPS_OWN in ways:
        way = _LOOPS_OWN
    return Culprit("a variable", frozenset({f"{way} in {place}" for place in places} or {way}))


def _scope_of(node: ast.expr, program: Program) -> str:
    """Names the innermost construct of its statement that may evaluate it never, or more than once."""
    for outer in program.ancestors(site_of(node)):
        if isinstance(outer, ast.IfExp | ast.BoolOp | ast.ListComp | ast.While):
            return _CONSTRUCTS[type(outer)]
        if isinstance(outer, ast.stmt):
            break
    return ""


def _bindings(name: str, kernel: ast.FunctionDef) -> list[str]:
    """Names the ways other than a plain assignment in which a variable gets values, the least plain first."""
    nodes = list(ast.walk(kernel))
    ways: dict[str, Sequence[ast.AST]] = {
        "that a comprehension also binds": [n.target for n in nodes if isinstance(n, ast.comprehension)],
        _BY_WALRUS: [n.target for n in nodes if isinstance(n, ast.NamedExpr)],
        _LOOPS_OWN: [n.target for n in nodes if isinstance(n, ast.For)],
        "that a loop carries": [n for n in nodes if isinstance(n, ast.For | ast.While)],
        "that a branch assigns": [n for n in nodes if isinstance(n, ast.If)],
    }
    return [way for way, binders in ways.items() if name in writes(*binders)]
