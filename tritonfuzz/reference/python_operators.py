"""Python's operators on values that are not tensors: compile-time values, and aggregates that define them."""

import ast
import operator
from collections.abc import Callable

from ..semantics.errors import Unknown
from .aggregates import Aggregate
from .errors import python_errors, require
from .python_library import printed
from .run import KernelRun
from .type_objects import is_open_type
from .values import INFERRED, KernelValue, frozen

_MEANINGS: dict[type[ast.AST], Callable[..., KernelValue]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
}
_PLAIN_MEANINGS = _MEANINGS | {ast.In: lambda a, b: a in b, ast.NotIn: lambda a, b: a not in b}
"""Membership can be tested only in plain Python."""

_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def on_constants(run: KernelRun, kind: type[ast.AST], *operands: KernelValue) -> KernelValue:
    if operands[0] is INFERRED or operands[-1] is INFERRED:
        return INFERRED
    meanings = _PLAIN_MEANINGS if run.folding else _MEANINGS
    require(kind in meanings, f"{kind.__name__} does not apply here")
    if kind in (ast.Eq, ast.NotEq) and any(map(is_open_type, operands)):
        raise Unknown("the type of a tuple of constants depends on how the kernel came by it")
    if kind is ast.Mod and isinstance(operands[0], str):
        text, given = operands
        operands = text, tuple(map(printed, given)) if isinstance(given, tuple) else printed(given)
    elif run.folding and {type(operands[0]), type(operands[-1])} == {tuple, list}:
        operands = frozen(operands)  # The tuple may stand for a list.
    with python_errors(run.folding):
        return meanings[kind](*operands)


def on_aggregates(run: KernelRun, kind: type[ast.AST], *operands: KernelValue) -> KernelValue:
    """The result of the first operand's method, or else of the second's reflected one, or NotImplemented."""
    if kind in (ast.And, ast.Or):
        names = [f"logical_{kind.__name__.lower()}"] * 2
    elif kind in _MEANINGS:
        word = _MEANINGS[kind].__name__.rstrip("_")
        names = [f"__{word}__", f"__{_MIRRORED.get(word, f'r{word}')}__"]
    else:
        return NotImplemented
    for name, (owner, *others) in zip(names[: len(operands)], (operands, operands[::-1]), strict=False):
        if isinstance(owner, Aggregate) and owner.has(name):
            result = run.apply(owner.attribute(name), *others)
            if result is not NotImplemented:
                return result
    return NotImplemented
