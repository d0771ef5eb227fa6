"""Reducing one stored case, outside any campaign."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..engine import Engine, EngineOptions, TaskResult, TriagePolicy, WorkerContext, triage
from ..engine.triaging import Triaged
from ..errors import CannotRun, Disagreement
from ..executors import Level, Symptom, executor_class
from ..executors.compiled.instructions import emulated_code
from ..executors.emulator import EmulatorExecutor
from ..executors.failure import EMULATOR, WITHOUT_DEVICE
from ..oracle import Policy, run_case
from ..processes import stopping_on_signals
from ..reduce.problem import Budget
from ..reference import Unevaluable
from ..report import write_files
from ..stacks import Target
from ..triage import FailureRecord
from ..triage.investigate import reproduce
from ..triage.records import StoredCase


def reduce_stored(stored: StoredCase, options: EngineOptions, seconds: float, folder: Path) -> Triaged:
    """Writes the reduced failure into the folder. The result has no finding if the case does not fail.

    A signal at any time ends the reduction with the best case so far.
    """
    record = _failure_in(stored)
    with stopping_on_signals() as stop, _engine_for(record, _for_its_target(stored, options)) as engine:
        context, *others = (engine.worker_context() for _ in range(engine.options.jobs))
        helpers = [each.oracle for each in others]
        triaged = triage_stored(
            stored, context, lambda: Budget(time.time() + seconds, stop, helpers), TriagePolicy()
        )
        if found := triaged.finding or triaged.unconfirmed:
            write_files(found.files, folder)
    if triaged.script_result:
        why = triaged.script_result.last_line
        raise CannotRun(f"{folder / 'repro.py'} does not fail in a fresh process: {why}")
    return triaged


def triage_stored(
    stored: StoredCase, context: WorkerContext, budget: Callable[[], Budget], policy: TriagePolicy
) -> Triaged:
    """Triages the failure that a stored case shows on this stack. `budget` is asked as each triage begins."""
    record = _failure_in(stored)
    executor = executor_class(record.key.identity.executor) if record else None

    def triage_of(record: FailureRecord) -> Triaged:
        return triage(record, context, budget(), policy, TaskResult())

    try:
        if executor and executor.needs_device and not executor.is_available(context.profile):
            return triage_of(_emulated_failure(stored, context))
        return _triage_first(stored, record, context, triage_of)
    except (Unevaluable, Disagreement) as error:
        raise CannotRun(f"The case cannot be held against Triton: {error}.") from error


def _failure_in(stored: StoredCase) -> FailureRecord | None:
    """A bug in a user's kernel is no failure of Triton's to begin from."""
    return stored.record if stored.record and stored.record.key.identity.executor else None


def _for_its_target(stored: StoredCase, options: EngineOptions) -> EngineOptions:
    """A case that is written for one target is compiled for that one."""
    if not (own := stored.variant.case.written_for):
        return options
    if options.targets and own not in map(str, options.targets):
        raise CannotRun(f"This case is written for {own}, so leave out --target, or name that one too.")
    return replace(options, targets=(Target.parse(own),))


@contextmanager
def _engine_for(record: FailureRecord | None, options: EngineOptions) -> Iterator[Engine]:
    """Compiles for the stored failure's target, unless the user names another or a device has its own."""
    if record and record.target and not options.targets:
        if executor_class(record.failure.executor).needs_device:
            with Engine(options) as engine:
                profile = engine.profile
                emulable = profile.targets and EmulatorExecutor.supports(profile, record.target)
                if profile.device or record.target in profile.targets or not emulable:
                    yield engine
                    return
        options = replace(options, targets=(record.target,))
    with Engine(options) as engine:
        yield engine


def _emulated_failure(stored: StoredCase, context: WorkerContext) -> FailureRecord:
    """Returns a GPU's failure as the emulator shows it, or the evaluator of IR in its place.

    A case that passes there is not known to be fixed, since the fault may lie below the emulated code.
    """
    ran = run_case(stored.variant, context.oracle, Policy(only=WITHOUT_DEVICE))
    for failure in ran.failures:
        if failure.executor in WITHOUT_DEVICE:
            return FailureRecord.of(failure, stored.variant)
    if any(verdict.ran_clean for verdict in ran.of(EMULATOR)):
        codes = (emulated_code(e.target) for e in ran.verdicts if e.executor.name == EMULATOR)
        why = f"Emulating its {' and '.join(dict.fromkeys(codes))} does not show the failure"
    else:
        reasons = (each.verdict.reason for each in ran.verdicts if each.verdict.reason)
        why = f"It cannot be emulated ({next(reasons, 'the emulator knows none of the targets')})"
    raise CannotRun(f"This case failed on a GPU, and there is none here. {why}, so it needs a GPU.")


def _triage_first(
    stored: StoredCase,
    record: FailureRecord | None,
    context: WorkerContext,
    triaged: Callable[[FailureRecord], Triaged],
) -> Triaged:
    """Takes the stored failure if it comes back, and otherwise whatever failure the case shows now."""
    if record and (again := _for_this_stack(record, context)):
        result = triaged(again)
        if result.finding or result.unconfirmed:
            return result
    failures = run_case(stored.variant, context.oracle, Policy(persistent=True)).failures
    # Slow code comes last, and what the stored failure's own executor sees comes first.
    earlier = record and record.failure.executor
    failures.sort(key=lambda each: (executor_class(each.executor).advisory, each.executor != earlier))
    if not failures:
        return Triaged()
    return triaged(FailureRecord.of(failures[0], stored.variant))


def _for_this_stack(record: FailureRecord, context: WorkerContext) -> FailureRecord | None:
    """Returns the failure with a target of this stack, or None if its executor cannot run here."""
    executor, profile = context.oracle.executor(record.failure.executor), context.profile
    if not executor.is_available(profile):
        return None
    suited = filter(record.failure.case.suits, profile.targets)
    if (
        not (targets := [t for t in suited if executor.supports(profile, t)])
        and executor.level is not Level.SOURCE
    ):
        return None
    if executor.level is not Level.SOURCE and record.target not in targets:
        record = replace(record, target=targets[0])
    # Triage takes a hang's word for it, since a campaign has just seen it. A stored one may be fixed.
    if record.failure.symptom is Symptom.COMPILE_HANG and not reproduce(record.failure, context.oracle)[0]:
        return None
    return record
