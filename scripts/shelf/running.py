"""Running stored bugs on a stack, many to a process, since probing a stack takes longer than most runs."""

import hashlib
import itertools
import math
import multiprocessing
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field, replace

from tritonfuzz.engine import Engine, EngineOptions, WorkerContext
from tritonfuzz.errors import CannotRun, Disagreement
from tritonfuzz.executors import Failure, executor_class
from tritonfuzz.executors.failure import EMULATOR, WITHOUT_DEVICE
from tritonfuzz.reference import Unevaluable
from tritonfuzz.report.tensors import to_watch
from tritonfuzz.stacks import Stack, Workers
from tritonfuzz.stacks.probes import BasicProfile, find_basics
from tritonfuzz.triage import DedupKey
from tritonfuzz.triage.history import Answer
from tritonfuzz.triage.investigate import finding_of
from tritonfuzz.triage.shipped import ShippedBug

from .causes import noted

_MOST_IN_A_BATCH = 12
"""What a batch has done is saved when it ends, so this bounds what a killed run loses."""


@dataclass(frozen=True)
class Outcome:
    bug: ShippedBug
    """The bug, with what has been learnt of it."""
    remark: str
    files: dict[str, bytes] | None = None
    """Its new folder."""
    is_new: bool = False
    """Whether a finding has proved to be none of the shipped bugs."""


Step = Callable[[ShippedBug, WorkerContext], Outcome]


def basics_of(stack: Stack) -> BasicProfile:
    with Workers(stack) as workers:
        return find_basics(workers, ())


def each_bug(step: Step, bugs: Sequence[ShippedBug], stack: Stack, jobs: int) -> Iterator[Outcome]:
    size = max(1, min(_MOST_IN_A_BATCH, math.ceil(len(bugs) / (2 * jobs - 1))))
    by_target = itertools.groupby(sorted(bugs, key=_target), _target)
    groups = [list(group) for _, group in by_target]
    batches = [group[start : start + size] for group in groups for start in range(0, len(group), size)]
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        for done in as_completed([pool.submit(_run_batch, step, batch, stack) for batch in batches]):
            yield from done.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _target(bug: ShippedBug) -> str:
    return str(bug.record.target)


def _run_batch(step: Step, bugs: Sequence[ShippedBug], stack: Stack) -> list[Outcome]:
    target = bugs[0].record.target
    try:
        with Engine(EngineOptions(stack, (target,) if target else ())) as engine:
            context = engine.worker_context()
            return [_tried(step, bug, context) for bug in bugs]
    except CannotRun as error:
        return [Outcome(bug, str(error)) for bug in bugs]


def _tried(step: Step, bug: ShippedBug, context: WorkerContext) -> Outcome:
    try:
        return step(bug, context)
    except (CannotRun, Unevaluable, Disagreement) as error:
        return Outcome(bug, f"cannot run: {error}")


@dataclass(frozen=True)
class Shown:
    """What a bug's stored case does on a stack."""

    answer: Answer
    failure: Failure | None = None
    key: DedupKey | None = None
    watch: Mapping[str, str] = field(default_factory=dict)


def shown(bug: ShippedBug, context: WorkerContext) -> Shown:
    """The emulator stands in for a missing GPU. Its pass counts only for a bug that it has shown."""
    oracle, like = context.oracle, bug.record.failure
    stands_in = executor_class(like.executor).needs_device and not context.profile.device
    if stands_in:
        like = replace(like, identity=replace(like.identity, executor=EMULATOR))
    verdict = oracle.rerun(like, oracle.inputs(like.case))
    if (failure := verdict.failure) and failure.executor == like.executor:
        found = finding_of(failure, oracle, math.inf, brief=True)
        watch = to_watch(failure.case, found.inputs.evaluation, failure.mismatch) if failure.mismatch else {}
        return Shown(Answer.FAILS, failure, found.key, watch)
    can_tell = not stands_in or WITHOUT_DEVICE & set(bug.record.seen_in)
    return Shown(Answer.PASSES if verdict.ran_clean and can_tell else Answer.CANNOT_RUN)


def with_cause(bug: ShippedBug, key: DedupKey, release: str) -> ShippedBug:
    cause = hashlib.sha256(key.cause.encode()).hexdigest()[:8]
    return noted(bug, surveyed=release, cause=cause, blamed=key.blamed)


def surveyed(bug: ShippedBug, context: WorkerContext) -> Outcome:
    """Records whether the stack's release has the bug, and with which cause."""
    release, now = context.profile.versions["Triton"], shown(bug, context)
    if now.answer is Answer.CANNOT_RUN:
        return Outcome(bug, "this stack cannot tell")
    if now.answer is Answer.PASSES and bug.releases.get(release) is Answer.FAILS:
        return Outcome(bug, "it passes here, but is on record as failing, which stands")
    bug = replace(bug, releases={**bug.releases, release: now.answer})
    if now.key is None:
        return Outcome(bug, now.answer)
    is_own = release == bug.found_on and now.key.identity.executor == bug.key.identity.executor
    if is_own and not bug.key.is_current:  # A campaign knows a bug at first sight only by a key with a cause.
        bug = replace(bug, finding={**bug.finding, "signature": now.key.dump()})
    elif bug.key.stage and (bug.key.stage, bug.key.blamed) == (now.key.stage, now.key.blamed):
        renamed = replace(bug.key, culprit=now.key.culprit, constructs=now.key.constructs)
        if renamed != bug.key and bug.key.identity.is_miscompile:
            bug = replace(bug, finding={**bug.finding, "signature": renamed.dump()})
    return Outcome(
        with_cause(replace(bug, watch=now.watch), now.key, release), f"{now.answer}: {now.key.cause}"
    )
