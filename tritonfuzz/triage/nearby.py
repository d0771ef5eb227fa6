"""Settings one step away from a failure. One that passes is the user's workaround."""

import ast
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

import numpy as np

from ..case import Case, Language, dtypes
from ..case.layouts import unusual_layouts
from ..executors import Effort, Executor, Failure, InputSet, Level, Result, Symptom
from ..executors.unspecified import made_specified, relies_on_unspecified
from ..mutations.mutation import uses_vendor_operations
from ..neighbours.resizing import tile_lengths, with_longer_buffers, with_scaled_numbers
from ..neighbours.retyping import retyped
from ..neighbours.warps import with_warps
from ..oracle import Oracle
from ..reduce.problem import HANG_SHARE
from ..reference import Unevaluable, analyse, evaluate
from ..stacks import Target

_MOST_COMPILES = 8
_FLAKY_RUNS = 5
"""A flaky failure is run this often, so that a lucky pass is not taken for a workaround."""
_ROOM = 8
"""Buffers this many times as long hold three doubled axes."""
_OTHER_TYPES = {dtypes.float32: dtypes.float16, dtypes.int32: dtypes.int64}
_TARGETS = tuple(map(Target.parse, ("cuda:90", "cuda:80", "hip:gfx942")))


@dataclass(frozen=True)
class Nearby:
    setting: str
    """Such as `num_warps=8` or `float16 for float32`."""
    passes: bool


@dataclass(frozen=True, eq=False)
class _Candidate:
    setting: str
    inputs: InputSet
    target: Target | None = None


def nearby(failure: Failure, oracle: Oracle, deadline: float) -> list[Nearby]:
    """Tries nearby settings. It leaves out those that the reference finds invalid or that Triton refuses."""
    executor, effort = oracle.executor(failure.executor), effort_for(failure, oracle)
    tried = []
    for candidate in islice(_Neighbours(failure, executor), _MOST_COMPILES):
        if time.time() > deadline:
            break
        moved = replace(failure, target=candidate.target or failure.target)
        verdict = executor.rerun(moved, candidate.inputs, effort)
        # Another bug says nothing of this one, nor does whatever keeps the stack from a foreign target.
        if verdict.failure and not verdict.failure.identity.is_of_a_kind_with(failure.identity):
            continue
        if verdict.result in (Result.PASSED, Result.FAILED):
            tried.append(Nearby(candidate.setting, verdict.result is Result.PASSED))
    return tried


def effort_for(failure: Failure, oracle: Oracle) -> Effort:
    """Returns the effort after which a changed kernel counts as passing."""
    limit = oracle.workers.limits.compile_seconds
    return Effort(
        seconds=limit * HANG_SHARE if failure.symptom is Symptom.COMPILE_HANG else None,
        repeats=1 if oracle.executor(failure.executor).deterministic else _FLAKY_RUNS,
    )


def valid_inputs(case: Case, executor: Executor) -> InputSet | None:
    """Returns None for a changed kernel whose failure could not be held against Triton."""
    capabilities = executor.toolchain.capabilities
    try:
        analyse(case, capabilities)
        evaluation = evaluate(case, capabilities)
        if executor.checks_results and relies_on_unspecified(evaluation):
            case = made_specified(case, evaluation, capabilities)
            evaluation = evaluate(case, capabilities)
    except Unevaluable:
        return None
    if executor.checks_results and relies_on_unspecified(evaluation):
        return None
    return InputSet(case, capabilities, evaluation)


class _Neighbours:
    def __init__(self, failure: Failure, executor: Executor) -> None:
        self._failure, self._case, self._executor = failure, failure.case, executor
        self._capabilities = executor.toolchain.capabilities

    def __iter__(self) -> Iterator[_Candidate]:
        """Yields one setting of each kind before a second of any."""
        # A vendor's operation in Gluon takes only some shapes and types, and the reference cannot tell which.
        kinds = [] if uses_vendor_operations(self._case) else [self._tiles(), self._types()]
        if self._executor.level is not Level.SOURCE:
            kinds = [self._warps(), self._other_options(), *kinds]
        if not self._executor.checks_results:
            kinds.append(self._targets())
        return (candidate for row in zip_longest(*kinds) for candidate in row if candidate)

    def _valid(self, setting: str, case: Case) -> Iterator[_Candidate]:
        if inputs := valid_inputs(case, self._executor):
            yield _Candidate(setting, inputs)

    def _option(self, name: str, value: int) -> Iterator[_Candidate]:
        launch = self._case.launch.with_options(**{name: value})
        return self._valid(f"{name}={value}", self._case.with_launch(launch))

    def _warps(self) -> Iterator[_Candidate]:
        if self._case.program.language is Language.GLUON and any(unusual_layouts(self._case.program)):
            return  # Other warps would need other layouts, which is no small step.
        now = self._case.launch.options.get("num_warps", 4)
        for warps in [count for count in (1, 8, 4) if count != now][:2]:
            if case := with_warps(self._case, warps):
                yield from self._valid(f"num_warps={warps}", case)

    def _other_options(self) -> Iterator[_Candidate]:
        options = self._case.launch.options
        if self._case.program.language is Language.GLUON:
            return  # Layouts hold the CTAs, and no pass pipelines a loop.
        if options.get("num_ctas", 1) != 1:
            yield from self._option("num_ctas", 1)
        if any(isinstance(statement, ast.For) for statement in self._case.program.statements):
            yield from self._option("num_stages", 2 if options.get("num_stages") == 1 else 1)

    def _targets(self) -> Iterator[_Candidate]:
        for target in _TARGETS:
            if target != self._failure.target and self._case.suits(target):
                yield from (replace(c, target=target) for c in self._valid(f"target {target}", self._case))

    def _types(self) -> Iterator[_Candidate]:
        for old in dict.fromkeys(buffer.dtype for buffer in self._case.launch.buffers.values()):
            new = _OTHER_TYPES.get(old, dtypes.float32 if old.is_float else dtypes.int32)
            yield from self._valid(f"{new.name} for {old.name}", retyped(self._case, old, new))

    def _tiles(self) -> Iterator[_Candidate]:
        for factor in (0.5, 2):
            yield from islice(self._scaled(factor), 1)

    def _scaled(self, factor: float) -> Iterator[_Candidate]:
        """Scales one tile length.

        Strides and bounds are literals too, so its multiples are first scaled with it.
        """
        lengths = tile_lengths(self._case, self._capabilities)
        roomy = with_longer_buffers(self._case, _ROOM) if factor > 1 else self._case
        for length in sorted(lengths, reverse=True):
            for most in (np.inf, length):
                case = with_scaled_numbers(roomy, length, most, factor)
                for candidate in self._valid("", case):
                    if (now := tile_lengths(case, self._capabilities)) != lengths:
                        yield replace(candidate, setting=_describe(lengths, now))


def _describe(old: set[int], new: set[int]) -> str:
    before, after = (", ".join(map(str, sorted(lengths))) or "1" for lengths in (old, new))
    return f"tile {'lengths' if len(new) > 1 else 'length'} {after} for {before}"
