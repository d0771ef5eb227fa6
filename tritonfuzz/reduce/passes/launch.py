"""Passes that shrink sizes, types, options and buffers."""

import ast
from collections.abc import Callable
from dataclasses import replace

from ...case import Case, Language, Site, dtypes, site_of
from ...case.layouts import inside_layouts
from ...case.program import Edit
from ...case.syntax import changed, expression, reads
from ...neighbours.resizing import with_descriptor_numbers
from ...neighbours.retyping import retyped
from ...neighbours.warps import DEFAULT_WARPS, with_warps
from ..problem import Problem
from ..size import is_ramp
from .cutting import (
    fraction,
    full_grid,
    is_unlaunched,
    part_of_grid,
    trimmed,
    window,
    with_room,
)

_SHAPED = {"arange", "full", "zeros", "reshape", "view", "broadcast_to", "histogram", "topk"}
_SHAPED |= {"allocate_shared_memory", "slice"}
_LARGE = 4096
_FEW_PROGRAMS = 4


def reset_options(problem: Problem) -> None:
    for option in list(problem.case.launch.options):
        launch = problem.case.launch
        options = {name: value for name, value in launch.options.items() if name != option}
        plain = problem.case.with_launch(replace(launch, options=options))
        plain = _undivided(plain) if option == "num_ctas" else plain
        problem.attempt((option == "num_warps" and with_warps(problem.case, DEFAULT_WARPS)) or plain)
    for function in problem.each(ast.FunctionDef):
        bare = [each.func if isinstance(each, ast.Call) else each for each in function.decorator_list]
        problem.attempt(problem.case.edited({site_of(function): changed(function, decorator_list=bare)}))
    for name in list(problem.case.launch.buffers):
        if (buffer := problem.case.launch.buffers.get(name)) and buffer.offset:
            problem.attempt(problem.case.with_arguments(replace(buffer, offset=0)))


def _undivided(case: Case) -> Case:
    """Takes from Gluon's layouts how several CTAs divide a tensor, with which one CTA would be refused."""
    calls = (node for node in case.program.nodes if isinstance(node, ast.Call))
    kept = {call: [each for each in call.keywords if each.arg != "cga_layout"] for call in calls}
    edits = {site_of(c): changed(c, keywords=rest) for c, rest in kept.items() if rest != c.keywords}
    return _undivided(case.edited(edits)) if edits else case


def shrink_grid(problem: Problem) -> None:
    """Cuts each long axis of the grid down to a run of programs that still fails, by bisection.

    Each program does what it did before, so this finds a wrong one anywhere, and keeps as many as a race
    needs.
    """
    for axis in range(3):
        start, first, count = (problem.case, problem.analysis), 0, full_grid(problem.case)[axis]
        while count > _FEW_PROGRAMS:
            for offset, kept in _runs_within(count):
                corner, sizes = [0, 0, 0], list(full_grid(start[0]))
                corner[axis], sizes[axis] = first + offset, kept
                if problem.adopt_if_failing(part_of_grid(*start, tuple(corner), tuple(sizes))):
                    first, count = first + offset, kept
                    break
            else:
                break


def _runs_within(count: int) -> list[tuple[int, int]]:
    """Lists the starts and lengths of shorter runs. Those that begin at zero need no new compile."""
    half = -(-count // 2)
    return [(0, 2), (count - 2, 2), (0, half), (count - half, half)]


def _integers(problem: Problem) -> list[ast.Constant]:
    fixed = inside_layouts(problem.case.program)
    return [node for node in problem.each(ast.Constant) if type(node.value) is int and node not in fixed]


def _sizes(problem: Problem) -> list[ast.Constant]:
    """Returns the literals that give an axis its length."""
    program = problem.case.program

    def gives_shape(node: ast.Constant) -> bool:
        parent, *outer = program.ancestors(site_of(node))
        in_list = isinstance(parent, ast.Tuple | ast.List)
        call = problem.analysis.calls.get(site_of(outer[0] if in_list else parent))
        name = call.name.rpartition(".")[2] if call else ""
        return name in _SHAPED and (in_list or name != "full")

    return [node for node in _integers(problem) if gives_shape(node)]


def shrink_tiles(problem: Problem) -> None:
    """Halves every axis of one length together, so that shapes still fit."""

    def divided(nodes: list[ast.Constant], chosen: Callable[[int], bool], by: int) -> Case:
        def smaller(value: int) -> int:
            return value // by if chosen(value) and not value % by else value

        values = {site_of(node): int(str(node.value)) for node in nodes}
        edits = {site: ast.Constant(smaller(v)) for site, v in values.items() if smaller(v) != v}
        return with_descriptor_numbers(problem.case.edited(edits), smaller, "block_shape")

    def present() -> set[int]:
        blocks = (each.block_shape for each in problem.case.launch.descriptors.values())
        return {int(str(node.value)) for node in _sizes(problem)}.union(*blocks)

    stuck: set[int] = set()
    while lengths := present() - stuck - {0, 1}:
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
    """Makes every tile a row with as many elements, which suits a failure that has no use for axes."""
    program, analysis, edits = problem.case.program, problem.analysis, dict[Site, Edit]()
    if program.language is Language.GLUON:
        return  # Each layout is for one rank.
    for node in problem.each((ast.BinOp, ast.Subscript, ast.Call)):
        tile, call = analysis.tile(node), analysis.calls.get(site_of(node))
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
    """Shrinks scalar arguments and the bounds of loops."""
    for name in list(problem.case.launch.scalars):
        scalar = problem.case.launch.scalars.get(name)
        if scalar and type(scalar.value) is int:
            smaller = (value for value in (0, 2, 3, 16) if value < abs(scalar.value))
            any(problem.attempt(problem.case.with_arguments(replace(scalar, value=v))) for v in smaller)
    for loop in problem.each(ast.For):
        for bound in getattr(loop.iter, "args", []):
            if isinstance(bound, ast.Constant) and isinstance(bound.value, int) and bound.value > 2:
                problem.attempt(problem.case.edited({site_of(bound): ast.Constant(2)}))


def shrink_large_numbers(problem: Problem) -> None:
    """Real strides and lengths are in the thousands, and keep large buffers alive."""
    if all(buffer.span <= _LARGE for buffer in problem.case.launch.buffers.values()):
        return
    for name in list(problem.case.launch.scalars):
        while (scalar := problem.case.launch.scalars.get(name)) and type(scalar.value) is int:
            smaller = (replace(scalar, value=value) for value in _fractions(scalar.value))
            if not any(problem.attempt(problem.case.with_arguments(other)) for other in smaller):
                break
    for site in map(site_of, _integers(problem)):
        while site in problem.case.program:
            node = problem.case.program[site]
            smaller_ones = (changed(node, value=value) for value in _fractions(node.value))
            if not any(problem.attempt(problem.case.edited({site: other})) for other in smaller_ones):
                break


def _fractions(value: int) -> list[int]:
    return [smaller for by in (16, 2) if (smaller := fraction(value, by)) != value]


def use_plain_types(problem: Problem) -> None:
    """Tries int32 for each other integer type and float32 for each other float, one type at a time."""
    for dtype in dtypes.ALL[1:]:
        plain = dtypes.float32 if dtype.is_float else dtypes.int32
        if dtype is not plain:
            problem.attempt(retyped(problem.case, dtype, plain))


def separate_aliases(problem: Problem) -> None:
    """Gives each argument that points into another's buffer a copy of its own."""
    for name in list(problem.case.launch.aliases):
        launch = problem.case.launch
        if name in launch.descriptors:
            continue
        if (alias := launch.aliases.get(name)) and (owner := launch.buffers[alias.of]).dtype is alias.dtype:
            start = alias.offset // alias.dtype.numpy.itemsize
            copy = replace(window(owner, start, owner.span), name=name, offset=(owner.offset + start) % 16)
            problem.attempt(problem.case.with_launch(launch.with_arguments(copy)))


def launch_again(problem: Problem) -> None:
    """A kernel that was reduced with no launch, for want of a valid one, may have one by now."""
    if is_unlaunched(problem.case):
        any(problem.adopt_if_failing(with_room(problem.case, count)) for count in (2**12, 2**16, 2**20))


def trim_buffers(problem: Problem) -> None:
    """Cuts each buffer down to the elements that the kernel reaches."""
    # A maintainer would first blame a descriptor that covers more than its buffer holds.
    described = reads(*(call.node for call in problem.analysis.calls_to({"make_tensor_descriptor"})))
    launch = problem.case.launch
    described |= {
        each.of for name, each in launch.aliases.items() if name in {*described, *launch.descriptors}
    }
    spared = described if problem.failure.identity.is_miscompile else set()
    for name in list(problem.case.launch.buffers):
        if name in problem.case.launch.buffers and name not in spared:
            problem.attempt(trimmed(problem.case, problem.evaluation, name))
