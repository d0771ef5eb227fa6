"""Passes that shrink sizes, types, options, buffers and data."""

import ast
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...case import Buffer, Case, DType, Role, Site, dtypes, site_of
from ...case.program import Edit
from ...case.syntax import changed, expression
from ...oracle import Lane
from ..problem import Problem
from ..size import is_ramp

_SHAPED = {"arange", "full", "zeros", "reshape", "view", "broadcast_to", "histogram", "topk"}


def reset_options(problem: Problem) -> None:
    for option in list(problem.case.launch.options):
        launch = problem.case.launch
        options = {name: value for name, value in launch.options.items() if name != option}
        problem.attempt(problem.case.with_launch(replace(launch, options=options)))
    for function in problem.each(ast.FunctionDef):
        plain = changed(function, decorator_list=[expression("triton.jit")])
        problem.attempt(problem.case.edited({site_of(function): plain}))
    for name in list(problem.case.launch.buffers):
        if (buffer := problem.case.launch.buffers.get(name)) and buffer.offset:
            problem.attempt(problem.case.with_arguments(replace(buffer, offset=0)))


def _integers(problem: Problem) -> list[ast.Constant]:
    return [node for node in problem.each(ast.Constant) if type(node.value) is int]


def _sizes(problem: Problem) -> list[ast.Constant]:
    """The literals that give an axis its length."""
    program = problem.case.program

    def gives_shape(node: ast.Constant) -> bool:
        parent, *outer = program.ancestors(site_of(node))
        in_list = isinstance(parent, ast.Tuple | ast.List)
        call = problem.facts.calls.get(site_of(outer[0] if in_list else parent))
        return call is not None and call.name in _SHAPED and (in_list or call.name != "full")

    return [node for node in _integers(problem) if gives_shape(node)]


def shrink_tiles(problem: Problem) -> None:
    """Halves every axis of one length together, so that shapes still fit."""

    def divided(nodes: list[ast.Constant], chosen: Callable[[int], bool], by: int) -> Case:
        values = {site_of(node): int(str(node.value)) for node in nodes}
        edits = {site: ast.Constant(v // by) for site, v in values.items() if chosen(v) and not v % by}
        return problem.case.edited(edits)

    stuck: set[int] = set()
    while lengths := {int(str(node.value)) for node in _sizes(problem)} - stuck - {0, 1}:
        length = max(lengths)
        for by in (4, 2) if length >= 16 else (2,):
            candidates = (
                divided(_integers(problem), lambda value: value >= length, by),  # noqa: B023
                divided(_sizes(problem), lambda value: value == length, by),  # noqa: B023
                divided(_sizes(problem), lambda value: value >= length, by),  # noqa: B023
            )
            if any(map(problem.attempt, candidates)):
                break
        else:
            stuck.add(length)


def flatten_tiles(problem: Problem) -> None:
    """Makes every tile a row with as many lanes, which suits a failure that has no use for axes."""
    program, facts, edits = problem.case.program, problem.facts, dict[Site, Edit]()
    for node in problem.each((ast.BinOp, ast.Subscript, ast.Call)):
        tile, call = facts.tile(node), facts.calls.get(site_of(node))
        if (
            tile is None
            or tile.rank < 2
            or any(site_of(outer) in edits for outer in program.ancestors(site_of(node)))
        ):
            continue
        if is_ramp(node):
            edits[site_of(node)] = expression(f"tl.arange(0, {tile.size})")
        elif call and "shape" in call.arguments:
            edits[site_of(call.arguments["shape"])] = expression(f"[{tile.size}]")
    if edits:
        problem.attempt(problem.case.edited(edits))


def shrink_numbers(problem: Problem) -> None:
    for name in list(problem.case.launch.scalars):
        scalar = problem.case.launch.scalars.get(name)
        if scalar and type(scalar.value) is int:
            smaller = (value for value in (0, 2, 3, 16) if value < abs(scalar.value))
            any(problem.attempt(problem.case.with_arguments(replace(scalar, value=v))) for v in smaller)
    for loop in problem.each(ast.For):
        for bound in getattr(loop.iter, "args", []):
            if isinstance(bound, ast.Constant) and isinstance(bound.value, int) and bound.value > 2:
                problem.attempt(problem.case.edited({site_of(bound): ast.Constant(2)}))


def use_plain_types(problem: Problem) -> None:
    """int32 for each other integer type and float32 for each other float, one type at a time."""
    for dtype in dtypes.ALL[1:]:
        plain = dtypes.float32 if dtype.is_float else dtypes.int32
        if dtype is not plain:
            problem.attempt(retyped(problem.case, dtype, plain))


def retyped(case: Case, old: DType, new: DType) -> Case:
    names = (node for node in case.program.nodes if isinstance(node, ast.Attribute) and node.attr == old.name)
    case = case.edited({site_of(node): changed(node, attr=new.name) for node in names})
    with np.errstate(all="ignore"):
        return case.with_arguments(
            *(replace(b, dtype=new) for b in case.launch.buffers.values() if b.dtype is old)
        )


def _first(buffer: Buffer, count: int) -> Buffer:
    """The buffer's first elements in memory, as a row."""
    data = None
    if buffer.data is not None:
        data = np.zeros(buffer.span, buffer.dtype.numpy)
        data[buffer.positions] = buffer.data
    return replace(buffer, shape=(count,), strides=(), data=None if data is None else data[:count])


def trim_buffers(problem: Problem) -> None:
    """Cuts each buffer down to the elements that the kernel reaches."""
    for name in list(problem.case.launch.buffers):
        case = problem.case
        if buffer := case.launch.buffers.get(name):
            counts = range(1, buffer.span + 1)

            def fits(count: int, case: Case = case, buffer: Buffer = buffer) -> bool:
                return problem.valid(case.with_arguments(_first(buffer, count))) is not None

            least = buffer.span if not fits(buffer.span - 1) else 1 + bisect_left(counts, True, key=fits)
            problem.attempt(case.with_arguments(_first(buffer, min(least, buffer.span))))


def simplify_data(problem: Problem) -> None:
    """Tries 1, 2, 3, ... and then plainer patterns in each input."""
    if problem.failure.kind.lane is Lane.COMPILE:
        return
    for name, buffer in problem.case.launch.buffers.items():
        if buffer.role is Role.OUTPUT or buffer.data is None:
            continue
        ramp = np.arange(buffer.data.size)
        with np.errstate(all="ignore"):
            patterns = [
                ramp + 1,
                ramp,
                ramp % 7,
                ramp * 0 + 1,
                ramp % 2,
                np.rint(buffer.data.astype(np.float64)),
            ]
            for pattern in patterns:
                simple = replace(problem.case.launch.buffers[name], data=pattern)
                assert simple.data is not None
                exact = np.array_equal(simple.data.astype(np.float64).ravel(), pattern.ravel())
                if exact and problem.adopt_if_failing(problem.case.with_arguments(simple)):
                    break
