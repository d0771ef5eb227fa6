"""Passes over the partitions of `gl.warp_specialize`.

The other passes see a partition as a function that nothing calls, and blame probes no value inside one.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace

from ...case import Case, site_of
from ...case.syntax import changed
from ...reference import Call
from ..problem import Problem

_SEQUENCES = (ast.List, ast.Tuple)
_FOR_EACH_WORKER = ("worker_num_warps", "worker_num_regs")


def simplify_partitions(problem: Problem) -> None:
    """Runs one partition as a plain call, and failing that, drops the workers that the failure can spare."""
    for site in [call.site for call in problem.analysis.calls_to({"gl.warp_specialize"})]:
        while (call := problem.analysis.calls.get(site)) and any(
            map(problem.attempt, _simpler(problem, call))
        ):
            pass


def _simpler(problem: Problem, call: Call) -> Iterator[Case]:
    case, partitions = problem.case, call.arguments["functions_and_args"]
    warps = problem.analysis.const(call.arguments["worker_num_warps"])
    if not (isinstance(partitions, _SEQUENCES) and warps):
        return
    for partition, count in zip(partitions.elts, (None, *warps), strict=True):
        match partition:
            case ast.Tuple(elts=[function, ast.Tuple(elts=arguments) | ast.List(elts=arguments)]):
                alone = case.edited({call.site: ast.Call(function, arguments, [])})
                # A worker's layouts are written for its own number of warps.
                options = {**case.launch.options, "num_warps": count} if count else case.launch.options
                yield alone.with_launch(replace(alone.launch, options=options))
    settings = [call.arguments[name] for name in _FOR_EACH_WORKER if name in call.arguments]
    lists = [each for each in (partitions, *settings) if isinstance(each, _SEQUENCES)]
    if len(warps) > 1:
        # Counted from the end, a worker has the same place in each list.
        for place in range(-len(warps), 0):
            yield case.edited({site_of(each): _without(each, place) for each in lists})


def _without(sequence: ast.List | ast.Tuple, place: int) -> ast.expr:
    kept = list(sequence.elts)
    del kept[place]
    return changed(sequence, elts=kept)
