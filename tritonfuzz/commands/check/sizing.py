"""How much of a real launch the reference evaluates, and which parts of it every executor runs.

Work is counted, not timed, so that a verdict does not depend on how busy the machine is.
"""

import ast
import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from ...case import Case
from ...executors import Failure
from ...oracle import Oracle
from ...reduce.passes.cutting import Point, fraction, full_grid, part_of_grid, without_idle_memory
from ...reference import (
    Analysis,
    Capabilities,
    Evaluation,
    MustCooperate,
    ProgramId,
    TooLong,
    Unevaluable,
    analyse,
    evaluate,
    sample_programs,
)

MOST_ELEMENTS = 2**26
"""The limit for all buffers of a launch together. Of a larger launch, only the addresses are checked."""
MOST_WORK = 2**27
"""Work is the statements executed, times the elements of the largest tile. This much takes a few seconds."""
PIECE_WORK = 2**21
"""The limit on the work of a piece of a launch, which is evaluated and interpreted many times."""
_FUZZED_ELEMENTS = 2**17
_STATEMENT_COST = 4096
"""The fixed cost of a statement, as a number of elements."""
_LEAST_STEPS = 2000
_LEAST_PROGRAMS = 4
"""The first, the last and a neighbour of each, between which most races lie."""
_WALKED_PROGRAMS = (2, 12, 64)
_WALK_SHARE = 2


@dataclass(frozen=True)
class Extent:
    """The programs of a launch that are looked at."""

    grid: Point
    steps: int
    """The most statements that they may execute."""
    sampled: int
    piece: Point
    """The sizes of a box of programs that is cheap to evaluate."""

    @classmethod
    def of(cls, case: Case, analysis: Analysis) -> "Extent":
        """Raises `Unevaluable` if the reference cannot evaluate the first program."""
        step_cost = _step_cost(case, analysis)
        grid, steps = full_grid(case), _steps(step_cost)
        try:
            each = max(1, evaluate(case, analysis.capabilities, programs=[(0, 0, 0)], steps=steps).steps)
        except MustCooperate:
            if prod(grid) * _steps_each(case, analysis, steps) > 2 * steps:
                raise
            return cls(grid, steps, prod(grid), grid)
        sampled = min(prod(grid), max(steps // each, _LEAST_PROGRAMS))
        return cls(grid, max(steps, sampled * each), sampled, _box(grid, PIECE_WORK // (step_cost * each)))

    @property
    def corners(self) -> list[Point]:
        """Where pieces begin: the first programs, and the last, whose masks matter most."""
        last = tuple(whole - part for whole, part in zip(self.grid, self.piece, strict=True))
        return list(dict.fromkeys([(0, 0, 0), last]))

    def corners_with(self, programs: Iterable[ProgramId]) -> list[Point]:
        """The corners, and the start of a further piece for each of those programs that none holds."""
        firsts = self.corners
        for program in programs:
            if not any(
                all(0 <= p - f < n for p, f, n in zip(program, at, self.piece, strict=True)) for at in firsts
            ):
                firsts.append(tuple(map(min, program, self.corners[-1])))
        return firsts

    def programs(self, case: Case) -> list[ProgramId] | None:
        """Returns the programs to evaluate, or None for all of them."""
        if self.sampled >= prod(self.grid):
            return None
        boxes = (
            itertools.product(*(range(at, at + size) for at, size in zip(first, self.piece, strict=True)))
            for first in self.corners
        )
        pieces = ((x, y, z) for box in boxes for x, y, z in box)
        return sorted({*sample_programs(case.launch, self.sampled), *pieces})


@dataclass(frozen=True)
class LaunchSample:
    """A launch, and what the reference makes of as many of its programs as it can afford."""

    case: Case
    analysis: Analysis
    extent: Extent
    evaluation: Evaluation

    @cached_property
    def programs(self) -> list[ProgramId] | None:
        """Those that were evaluated, or None for all."""
        return self.extent.programs(self.case) if self.evaluation.partial else None

    @property
    def is_one_piece(self) -> bool:
        return self.extent.piece == self.extent.grid

    def piece_at(self, first: Point) -> tuple[Case, Evaluation]:
        """Returns a piece as a launch of its own, and its evaluation from before its buffers were cut."""
        if self.is_one_piece and not self.programs:
            return without_idle_memory(self.case, self.evaluation), self.evaluation
        return _piece_of(self.case, self.analysis, first, self.extent.piece)


def _steps_each(case: Case, analysis: Analysis, most: int) -> int:
    """The statements of one program when the first two are a launch of their own, or 0 if they need more."""
    pair = _box(full_grid(case), 2)
    with suppress(Unevaluable):
        part = part_of_grid(case, analysis, (0, 0, 0), pair)
        return evaluate(part, analysis.capabilities, steps=most, schedules=1).steps // prod(pair)
    return 0


def first_programs(case: Case, analysis: Analysis) -> LaunchSample | None:
    """Returns a piece of a launch whose programs cooperate, if that piece is a valid launch by itself."""
    step_cost = _step_cost(case, analysis)
    if each := _steps_each(case, analysis, _steps(step_cost)):
        sizes = _box(full_grid(case), max(2, PIECE_WORK // (step_cost * each)))
        with suppress(Unevaluable):
            # Each schedule costs as much as the buffers are large, so they are cut after the first.
            part = part_of_grid(case, analysis, (0, 0, 0), sizes)
            piece = without_idle_memory(part, evaluate(part, analysis.capabilities, schedules=1))
            evaluation = evaluate(piece, analysis.capabilities)
            extent = Extent(sizes, evaluation.steps, prod(sizes), sizes)
            return LaunchSample(piece, analyse(piece, analysis.capabilities), extent, evaluation)
    return None


def _box(grid: Point, most: int) -> Point:
    sizes = [1, 1, 1]
    for axis in [0, 1, 2] * max(grid).bit_length():
        grown = min(2 * sizes[axis], grid[axis])
        if prod(sizes) // sizes[axis] * grown <= most:
            sizes[axis] = grown
    return tuple(sizes)


def elements(case: Case) -> int:
    return sum(buffer.span for buffer in case.launch.buffers.values())


def is_evaluable(case: Case) -> bool:
    """Whether the reference can hold the launch's memory."""
    return elements(case) <= MOST_ELEMENTS and not any(b.is_omitted for b in case.launch.buffers.values())


def walk_order(case: Case) -> list[ProgramId]:
    """The programs whose addresses are checked where no more can be, with the grid's far corner first."""
    samples = (sample_programs(case.launch, count)[::-1] for count in _WALKED_PROGRAMS)
    return list(dict.fromkeys(program for sample in samples for program in sample))


def walk_steps(case: Case, capabilities: Capabilities) -> int:
    """The statements that those programs may execute. Tiles are taken to be small if they are not known."""
    with suppress(Unevaluable):
        return _steps(_step_cost(case, analyse(case, capabilities))) // _WALK_SHARE
    return _LEAST_STEPS


def largest_tile(case: Case, analysis: Analysis) -> int:
    tiles = (analysis.tile(node) for node in case.program.nodes if isinstance(node, ast.expr))
    return max((tile.size for tile in tiles if tile), default=1)


def _step_cost(case: Case, analysis: Analysis) -> int:
    return _STATEMENT_COST + largest_tile(case, analysis)


def _steps(step_cost: int) -> int:
    return max(MOST_WORK // step_cost, _LEAST_STEPS)


def evaluate_sample(case: Case, analysis: Analysis) -> LaunchSample:
    """Fewer programs are taken where later ones turn out longer than the first."""
    extent = Extent.of(case, analysis)
    while True:
        try:
            evaluation = evaluate(
                case, analysis.capabilities, programs=extent.programs(case), steps=2 * extent.steps
            )
            return LaunchSample(case, analysis, extent, evaluation)
        except TooLong:
            if extent.sampled <= 1:
                raise
            extent = replace(extent, sampled=max(1, extent.sampled // 4), piece=(1, 1, 1))


def _piece_of(case: Case, analysis: Analysis, first: Point, sizes: Point) -> tuple[Case, Evaluation]:
    """Returns a box of programs as a launch of its own. Raises `Unevaluable` if it has no meaning."""
    part = part_of_grid(case, analysis, first, sizes)
    evaluation = evaluate(part, analysis.capabilities)
    return without_idle_memory(part, evaluation, moving=any(first)), evaluation


def lightened(piece: Case, capabilities: Capabilities) -> Case:
    """Real strides spread even one program over megabytes. Sizes and strides shrink together, while valid."""
    lightest = piece
    for by in (2**power for power in range(1, 10)):
        if elements(lightest) <= _FUZZED_ELEMENTS:
            break
        numbers = (scalar for scalar in piece.launch.scalars.values() if type(scalar.value) is int)
        smaller = piece.with_arguments(*(replace(s, value=fraction(int(s.value), by)) for s in numbers))
        with suppress(Unevaluable):
            evaluation = evaluate(smaller, capabilities, explain=False)
            if evaluation.written_elements:
                lightest = min(lightest, without_idle_memory(smaller, evaluation), key=elements)
    return lightest


def narrowed(failure: Failure, case: Case, analysis: Analysis, oracle: Oracle) -> Failure:
    """Halves the grid of a launch that fails, for as long as one half fails too."""
    box: tuple[Point, Point] = (0, 0, 0), full_grid(case)
    while True:
        for half in _halves(*box):
            with suppress(Unevaluable):
                piece, _ = _piece_of(case, analysis, *half)
                again = oracle.rerun(failure, oracle.inputs(piece)).failure
                if again and again.identity == failure.identity:
                    failure, box = again, half
                    break
        else:
            return failure


def _halves(first: Point, sizes: Point) -> Iterator[tuple[Point, Point]]:
    def along(axis: int, point: Point, value: int) -> Point:
        return (*point[:axis], value, *point[axis + 1 :])

    for axis, size in enumerate(sizes):
        if half := size // 2:
            yield first, along(axis, sizes, half)
            yield along(axis, first, first[axis] + half), along(axis, sizes, size - half)
