"""Naming a kernel's accesses, and the memory that they reach, as their author does."""

import ast
from collections.abc import Iterator, Mapping

import numpy as np

from ....capture import View
from ....case import Array, Case, Site
from ....case.flow import called_name
from ....case.launch import strided_positions
from ....case.program import walk
from ....mutations.code import feeding
from ....reference import Call, Evaluation, Traffic


def accesses_in(root: ast.AST) -> Iterator[Call]:
    """Yields the loads, stores and atomics that are written as functions, which needs no analysis."""
    for node in walk(root):
        if isinstance(node, ast.Call) and ast.unparse(node.func).startswith(("tl.", "gl.")):
            name = called_name(node)
            is_access = name in ("load", "store") or name.startswith("atomic_")
            if is_access and "pointer" in (call := Call(node, name, False)).arguments:
                yield call


def access_at(case: Case, site: Site | None) -> Call | None:
    found = accesses_in(case.program[site]) if site else ()
    return next((call for call in found if call.site == site), None)


def noun(call: Call) -> str:
    return "atomic" if call.name.startswith("atomic_") else call.name


def writers(case: Case, evaluation: Evaluation, buffer: str) -> list[Traffic]:
    number = list(case.launch.buffers).index(buffer)
    return [each for each in evaluation.traffic if number in each.written]


def parameters_into(case: Case, buffer: str) -> list[str]:
    names = [buffer, *(alias.name for alias in case.launch.aliases.values() if alias.of == buffer)]
    return [name for name in names if name in case.program.parameters]


def parameter_of(case: Case, buffer: str, site: Site) -> str:
    """The parameter through which an access reaches a buffer, which may be an allocation with no name."""
    call, program = access_at(case, site), case.program
    sources = feeding(program.function_of(site), call.arguments["pointer"]) if call else set()
    names = parameters_into(case, buffer)
    return next((name for name in names if name in sources), names[0] if names else buffer)


def view_positions(case: Case, name: str, views: Mapping[str, View]) -> Array:
    """The elements of its allocation that a parameter's tensor covers, counted in the parameter's type."""
    alias, view = case.launch.aliases.get(name), views[name]
    first = alias.offset // alias.dtype.numpy.itemsize if alias else 0
    return np.asarray(first + strided_positions(view.shape, view.strides))
