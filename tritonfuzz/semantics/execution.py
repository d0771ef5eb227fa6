"""One launch as an evaluator runs it: its programs in turn, and the restarts that it may need."""

from __future__ import annotations

import itertools
import random
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any, TypeVar

import numpy as np

from ..case import Launch, Site
from .atomics import Atomics
from .errors import Access, Invalid, Mistake, MustCooperate, ProgramId, UndefinedUse, Unevaluable, unknown_at
from .handoffs import HandoffAtomics, HandoffMemory
from .memory import FinerCells, LaunchMemory, PriorKnowledge
from .origins import Origin, OriginTracker
from .regions import Expected
from .schedules import ProgramOrder, keep_what_agrees, program_orders
from .summation import RecentSums
from .turns import Turns


class Execution(ABC):
    """The state of one attempt at a launch. A subclass supplies the code that the programs run."""

    partial = False
    """True if only some of the grid's programs run."""
    cooperates = False
    """True if the programs hand work to each other, so that only the whole grid has a meaning."""
    waits = False
    """True if running the programs in order, each to its end, would leave one waiting for ever."""
    OF_THE_LAUNCH = frozenset({"steps", "polls", "waits"})
    """The attributes that are rebound as a launch goes on. Any other that is rebound is a program's own."""
    tracker: OriginTracker
    """The places where the kernel made a value undefined. `run_launch` sets it."""

    def __init__(self, launch: Launch, known: PriorKnowledge) -> None:
        self.grid = (*launch.grid_size, 1, 1)[:3]
        self.program_id: ProgramId = (0, 0, 0)
        self.sums = RecentSums()
        self.steps = 0
        """How many statements or operations have begun, if the subclass counts them."""
        self.polls = False
        """Whether a volatile load has run, with which programs may signal to each other."""
        self.at_exit: list[Callable[[], None]] = []
        """Checks that wait for the end of the current program."""
        self._launch, self._known = launch, known
        self._chosen: list[ProgramId] | None = None

    @property
    @abstractmethod
    def site(self) -> Site:
        """The name of the statement or operation that is running, which errors and races cite."""

    @abstractmethod
    def run_programs(self) -> None:
        """Runs the kernel once for each item of `each_program()`."""

    @cached_property
    def memory(self) -> LaunchMemory:
        return LaunchMemory(self._launch, self._known.cells)

    @cached_property
    def atomics(self) -> Atomics:
        return Atomics(self.memory, self._known.contended, self.partial)

    @property
    def here(self) -> Access:
        """What to pass as `by` to an access of `memory` or `atomics` that is made now."""
        return Access(self.site, self.program_id)

    def each_program(self) -> Iterator[ProgramId]:
        """Makes each program the current one in turn, and runs its `at_exit` checks once it has ended."""
        for x, y, z in itertools.product(*map(range, self.grid)) if self._chosen is None else self._chosen:
            self.program_id = x, y, z
            self.memory.start_program(self.program_id)
            yield self.program_id
            while self.at_exit:
                self.at_exit.pop()()

    def outputs(self) -> dict[str, Expected]:
        """What each writable buffer holds, by name."""
        self.memory.require_constants_unchanged()
        with np.errstate(all="ignore"):
            return {r.buffer.name: r.expected(self.partial) for r in self.memory.regions if r.buffer.writable}

    def _run_in_turns(self, order: ProgramOrder) -> None:
        programs = [(x, y, z) for x, y, z in itertools.product(*map(range, self.grid))]
        dice = random.Random(0)

        def own_state() -> dict[str, Any]:
            return {name: value for name, value in vars(self).items() if name not in self.OF_THE_LAUNCH}

        def pause(spins: bool) -> None:
            self.waits |= spins
            if spins or dice.random() < order.interleaving:
                state = own_state()
                turns.give_way()
                vars(self).update(state)
                self.memory.start_program(self.program_id)

        def run_those_left() -> None:
            for number in waiting:
                vars(self).update(fresh, _chosen=[programs[number]], at_exit=[])
                try:
                    self.run_programs()
                except Unevaluable as error:
                    error.program_id = programs[number]
                    raise
                memory.end_program()

        self.memory = memory = HandoffMemory(self._launch, self._known.cells, programs)
        self.atomics, self.cooperates = HandoffAtomics(memory, self._known.contended, pause), True
        fresh, waiting = own_state(), iter(order.order)
        turns = Turns([run_those_left] * min(len(programs), order.resident))
        turns.run()

    def _attempt(
        self,
        programs: Sequence[ProgramId] | None,
        enabled: Container[Origin] | None,
        order: ProgramOrder | None,
    ) -> None:
        if programs is not None:
            self._chosen = list(dict.fromkeys(programs))
            if not all(0 <= at < n for ids in self._chosen for at, n in zip(ids, self.grid, strict=True)):
                raise ValueError("a chosen program is outside the grid")
            self.partial = len(self._chosen) < prod(self.grid)
        # A cycle would keep all of the launch's arrays until the collector runs, which they do not hasten.
        execution = weakref.proxy(self)
        self.tracker = OriginTracker(lambda: execution.site, enabled)
        try:
            with np.errstate(all="ignore"), self.tracker.active():
                if order:
                    self._run_in_turns(order)
                else:
                    self.run_programs()
        except Unevaluable as error:
            error.program_id = error.program_id or self.program_id
            if isinstance(error, UndefinedUse):
                error.step, error.candidates = self.steps, list(self.tracker.origins)
            other = error.other if isinstance(error, Invalid) else None
            if other and other.program_id != error.program_id and self.polls:
                reason = "the reference does not know programs that signal by volatile loads"
                raise unknown_at(reason, error) from None
            raise


E = TypeVar("E", bound=Execution)


def run_launch(
    create: Callable[[PriorKnowledge], E],
    programs: Sequence[ProgramId] | None = None,
    enabled: Container[Origin] | None = None,
    schedules: int | None = None,
) -> E:
    """Runs a launch to its end, and returns the execution that got there.

    Two things may show too late: that a later program contends for an atomic whose result was already
    used, and that a buffer is accessed in units narrower than its elements. The launch then starts again,
    in a new execution from `create` that knows this from the start.

    If the programs turn out to signal to each other through atomics, the launch is run under several
    schedules, and only what they agree on is defined. `schedules` limits their number.

    `programs` runs only those of the grid. If `enabled` is given, only those origins make values undefined.
    """
    attempts: list[E] = []

    def watched(known: PriorKnowledge) -> E:
        attempts.append(create(known))
        return attempts[-1]

    try:
        return _restarted(watched, programs, enabled)[0]
    except Unevaluable as error:
        alone, count = attempts[-1], prod(attempts[-1].grid)
        # A lone program has nobody to hand work to, but it may still spin on a flag or take a lock.
        has_reason = count > 1 or (isinstance(error, UndefinedUse) and error.place == "a branch")
        if not (has_reason and alone.atomics.signals and _may_be_cooperation(error)):
            raise
        if obstacle := _obstacle_to_cooperation(alone):
            unknown = MustCooperate(obstacle)
            unknown.site, unknown.program_id = error.site, error.program_id
            raise unknown from None
        return _cooperating(create, enabled, count, replace(alone._known, contended={}), error, schedules)


def _restarted(
    create: Callable[[PriorKnowledge], E],
    programs: Sequence[ProgramId] | None,
    enabled: Container[Origin] | None,
    order: ProgramOrder | None = None,
    known: PriorKnowledge = PriorKnowledge(),  # noqa: B008
) -> tuple[E, PriorKnowledge]:
    while True:
        execution = create(known)
        try:
            execution._attempt(programs, enabled, order)
        except FinerCells as finer:
            known = PriorKnowledge(cells={**known.cells, **finer.cells})
            continue
        if not execution.atomics.needs_restart():
            return execution, known
        known = replace(known, contended=execution.atomics.contended())


def _may_be_cooperation(error: Unevaluable) -> bool:
    is_race = isinstance(error, Invalid) and error.mistake is Mistake.RACE
    return is_race or isinstance(error, UndefinedUse | MustCooperate)


def _obstacle_to_cooperation(alone: Execution) -> str:
    if alone._launch.options.get("num_ctas", 1) != 1:
        return "programs of several CTAs signal to each other"
    return "programs that signal to each other have no meaning in part" if alone.partial else ""


def _cooperating(
    create: Callable[[PriorKnowledge], E],
    enabled: Container[Origin] | None,
    count: int,
    known: PriorKnowledge,
    plain_error: Unevaluable,
    schedules: int | None,
) -> E:
    executions: list[E] = []
    orders = program_orders(count, lambda: any(each.waits for each in executions))
    for order in itertools.islice(orders, schedules):
        try:
            execution, found = _restarted(create, None, enabled, order, known)
        except Invalid as error:
            # A program's own order is judged more strictly here, and relaxed signals often work in practice.
            is_own = error.other and error.other.program_id == error.program_id
            was_race = isinstance(plain_error, Invalid) and plain_error.mistake is Mistake.RACE
            if error.mistake is Mistake.RACE and (is_own or not was_race):
                raise unknown_at(f"programs signal to each other, and {error.reason}", error) from None
            raise
        if found.cells != known.cells:
            return _cooperating(
                create, enabled, count, PriorKnowledge(cells=found.cells), plain_error, schedules
            )
        executions.append(execution)
    first, *others = executions
    keep_what_agrees(first.memory, [each.memory for each in others])
    return first
