"""The pass that gives each input contents which a script can list in a line or two."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...case import Array, Role
from ..problem import Problem
from .cutting import PERIOD, reached

_LISTED = 256
"""Elements that a script can list one by one, and stay readable."""
_ONE_LINE = 8


def simplify_data(problem: Problem) -> None:
    """Tries 1, 2, 3, ... and other patterns in each input. If the failure needs some of the values that the
    input has, it keeps only the stretch that holds those."""
    if not problem.executor.checks_results:
        return
    for name, buffer in problem.case.launch.buffers.items():
        if buffer.role is Role.OUTPUT or buffer.data is None:
            continue
        with np.errstate(all="ignore"):
            if not any(_fill(problem, name, pattern) for pattern in _patterns(buffer.data.ravel())):
                any(_fill(problem, name, tidied) for tidied in _tidied(problem, name))
                _narrow(problem, name)


def _patterns(data: Array) -> Iterator[Array]:
    ramp = np.arange(data.size)
    yield from (ramp + 1, ramp, ramp % 7, ramp * 0 + 1, ramp % 2)
    if data.size > _LISTED:
        yield from (np.resize(part[:PERIOD], data.size) for part in (_whole_numbers(data), data))


def _tidied(problem: Problem, name: str) -> Iterator[Array]:
    """Yields the contents with zero where the kernel does not reach, and rounded to whole numbers."""
    data = _contents(problem, name)
    if data.size > _LISTED:
        needed = reached(problem.case.launch.buffers[name], problem.evaluation).ravel()
        yield from (np.where(needed, part, part.dtype.type(0)) for part in (_whole_numbers(data), data))
    yield _whole_numbers(data)


def _narrow(problem: Problem, name: str) -> None:
    """Bisects for the elements that matter. The others become 1, since a zero has bugs of its own."""
    data = _contents(problem, name)

    def suffices(places: Array) -> bool:
        narrowed = np.ones_like(data)
        narrowed[places] = data[places]
        return _fill(problem, name, narrowed)

    kept = np.arange(data.size)
    while data.size > _ONE_LINE and kept.size > 1:
        if (half := next(filter(suffices, np.array_split(kept, 2)), None)) is None:
            return
        kept = half


def _contents(problem: Problem, name: str) -> Array:
    data = problem.case.launch.buffers[name].data
    assert data is not None
    return data.ravel()


def _whole_numbers(data: Array) -> Array:
    return np.asarray(np.rint(data.astype(np.float64)))


def _fill(problem: Problem, name: str, values: Array) -> bool:
    """Adopts these contents if the buffer's type holds them exactly, and the case still fails."""
    filled = replace(problem.case.launch.buffers[name], data=values)
    assert filled.data is not None
    held, meant = filled.data.astype(np.float64).ravel(), values.astype(np.float64)
    is_exact = np.array_equal(held, meant, equal_nan=True)
    return is_exact and problem.adopt_if_failing(problem.case.with_arguments(filled))
