"""Blaming a form of Python, by writing it in a plainer way that means the same.

A front end that evaluates something twice, or out of turn, gets no single expression wrong. The kernel's side
effects, whichever they are, then only make the bug visible.
"""

import ast
from collections.abc import Callable

from ...case import Case, Program, site_of
from ...case.syntax import changed, is_constexpr
from ..blame import Culprit, WrongValue
from ..inputs import InputSet


def _without_annotation(node: ast.AST, program: Program) -> ast.AST | None:
    if isinstance(node, ast.AnnAssign) and node.value and not is_constexpr(node.annotation):
        return ast.Assign([node.target], node.value, lineno=0)
    return None


def _written_out(node: ast.AST, program: Program) -> ast.AST | None:
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return ast.Assign([node.target], value, lineno=0)
    return None


def _all_by_keyword(node: ast.AST, program: Program) -> ast.AST | None:
    """Keywords keep their written order, which putting them all in their places would not."""
    match node:
        case ast.Call(ast.Name(name), [_, *_] as given, [_, *_] as keywords) if name in program.functions:
            parameters = program.functions[name].args.args
            if len(given) <= len(parameters) and not any(isinstance(each, ast.Starred) for each in given):
                named = [ast.keyword(each.arg, value) for each, value in zip(parameters, given, strict=False)]
                return changed(node, args=[], keywords=[*named, *keywords])
    return None


_RESPELLINGS = {
    "an annotated assignment": _without_annotation,
    "an augmented assignment": _written_out,
    "a call with keyword arguments": _all_by_keyword,
}


def wrong_form(inputs: InputSet, is_right: Callable[[InputSet], bool]) -> tuple[Culprit, WrongValue] | None:
    """Returns the form without which the kernel is right. Each form that it has costs one run."""
    for form, respell in _RESPELLINGS.items():
        case, lines = respelt(inputs.case, respell)
        if lines and is_right(InputSet(case, inputs.capabilities, inputs.evaluation)):
            return Culprit(form), WrongValue(form, lines[0] if len(lines) == 1 else "")
    return None


def respelt(case: Case, respell: Callable[[ast.AST, Program], ast.AST | None]) -> tuple[Case, list[str]]:
    """Returns the case with no use of a form left, and the lines that had one. Uses may be nested."""
    program = case.program
    sites = [site_of(node) for node in program.nodes if respell(node, program)]
    lines = [ast.unparse(program.statement_of(site)).partition("\n")[0] for site in sites]
    for _ in sites:
        program = case.program
        if not (edits := {site_of(node): new for node in program.nodes if (new := respell(node, program))}):
            break
        case = case.edited(edits)
    return case, lines
