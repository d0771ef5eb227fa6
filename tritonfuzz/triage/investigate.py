"""The steps that turn a failure into a finding: reduce it, blame it, and gather what its report needs."""

import itertools
import time
from dataclasses import dataclass, replace

from ..case import Case, Language
from ..case.dead_code import without_unused
from ..executors import Blame, Effort, Failure, InputSet, Kind, Result, Stage, Symptom
from ..executors.failure import EMULATOR, INTERPRETER
from ..mutations import Variant, replay
from ..oracle import CrossCheck, Oracle
from ..oracle.comparison import passes_on_base
from ..reduce.passes.isolate import each_operation_alone
from ..reduce.problem import Budget, Problem
from ..reduce.shrink import shrink_case, shrink_recipe
from ..reference import evaluate
from ..stacks.pipeline import EMULATED_CODE, PassRun
from .blaming import blame
from .dedup_key import DedupKey
from .features import features, features_of
from .finding import Finding
from .lit_attachment import lit_attachment
from .nearby import nearby
from .ordinary import survival
from .passing_variant import PassingVariant, find_passing_variant
from .ptx_attachments import ptx_attachments
from .records import FailureRecord
from .sightings import with_sightings

BLAME_SECONDS = 20
_EVIDENCE_SECONDS = 10
"""Both come on top of the time for reduction, since a report without them is half a report."""
_LIT_SECONDS, _PTX_SECONDS = 15, 60
_FAULT_RERUNS = 2
"""Each fault costs a device worker its context, so faults are run again less often than wrong results."""
_MOST_REPEATS = 20


@dataclass(frozen=True, eq=False)
class Located:
    """A failure that has been seen again, with as much of its cause as shows before reduction."""

    failure: Failure
    key: DedupKey
    rate: tuple[int, int]
    blame: Blame | None = None


@dataclass(frozen=True, eq=False)
class Reduction:
    problem: Problem
    variant: Variant
    """The unreduced variant, with only the mutations that the failure needs."""
    rate: tuple[int, int]
    minimal: bool
    compiles: int

    @property
    def others(self) -> list[FailureRecord]:
        """The different failures that candidates ran into."""
        return [FailureRecord.of(other) for other in self.problem.others.values()]

    @property
    def unfinished(self) -> FailureRecord:
        """The record from which a later reduction goes on."""
        failure = self.problem.failure
        return replace(FailureRecord.of(failure), variant=self.variant, best=failure.case)


def reproduce(failure: Failure, oracle: Oracle) -> tuple[list[Failure], int]:
    """Runs a failure again. It returns the runs that failed in the same way, and the number of runs."""
    executor, inputs = oracle.executor(failure.executor), oracle.inputs(failure.case)
    most = {Symptom.COMPILE_HANG: 1, Symptom.FAULT: _FAULT_RERUNS}.get(failure.symptom, executor.reruns)
    runs = min(most, executor.reruns)
    again = (oracle.rerun(failure, inputs).failure for _ in range(runs))
    return [other for other in again if other and other.identity.matches(failure.identity)], runs


def is_only_slow(hang: Failure, oracle: Oracle) -> bool:
    """Whether a compile that has passed its limit ends within the longer one that its script would have."""
    effort = Effort(seconds=oracle.workers.limits.hang_seconds)
    return oracle.rerun(hang, oracle.inputs(hang.case), effort).result is Result.PASSED


def finding_of(failure: Failure, oracle: Oracle, deadline: float, brief: bool = False) -> Finding:
    """Blames a failure's own case, and gives it the key of that blame. `brief` is as for `blame`."""
    case, inputs = failure.case, oracle.inputs(failure.case)
    found = blame(failure, inputs, oracle, deadline, brief=brief)
    key = DedupKey.of_blamed(failure, found, features_of(case, oracle.capabilities))
    return Finding(key, failure, inputs, Variant(case, (), case), blame=found)


def locate(record: FailureRecord, oracle: Oracle, budget: Budget) -> Located | None:
    """Finds where an unreduced failure first goes wrong. It returns None if that does not come back."""
    # A limit on processor time gives the same answer every time, and a slow one.
    hangs = record.failure.symptom is Symptom.COMPILE_HANG
    failures, runs = ([record.failure], 1) if hangs else reproduce(record.failure, oracle)
    if not failures:
        return None
    failure, rate = failures[0], (len(failures), runs)
    # What comes and goes on the head may have passed on the base by luck.
    repeats = 1 if len(failures) == runs else _MOST_REPEATS
    if oracle.base and not passes_on_base(failure, oracle.inputs(failure.case), oracle, Effort(), repeats):
        return None
    if record.key.decisive:
        return Located(failure, DedupKey(failure.identity), rate)
    found = finding_of(failure, oracle, budget.extra(BLAME_SECONDS), brief=True)
    return Located(failure, found.key, rate, found.blame)


def locate_in_emulation(record: FailureRecord, oracle: Oracle, budget: Budget) -> Located | None:
    """Locates a device's failure without the device, if the emulator shows it too. That spares ten launches
    with a launcher of their own, and for a fault or a hang the device's recovery."""
    failure, inputs = record.failure, oracle.inputs(record.failure.case)
    if record.key.decisive or not (shown := in_emulation(failure, inputs, oracle)):
        return None
    found = blame(shown, inputs, oracle, budget.extra(BLAME_SECONDS), brief=True)
    return Located(
        shown,
        DedupKey.of_blamed(failure, found, features_of(failure.case, oracle.capabilities)),
        (1, 1),
        found,
    )


def in_emulation(failure: Failure, inputs: InputSet, oracle: Oracle) -> Failure | None:
    """Returns what the emulator makes of a failure, if that is a device's and does harm there too."""
    if not oracle.executor(failure.executor).needs_device:
        return None
    emulator = next((each for each in oracle.executors if each.name == EMULATOR), None)
    if not (emulator and failure.target and emulator.supports(oracle.profile, failure.target)):
        return None
    shown = emulator.rerun(failure, inputs, Effort(stop_after=EMULATED_CODE)).failure
    return shown if shown and shown.executor == EMULATOR and not shown.identity.is_minor else None


def reduce(record: FailureRecord, located: Located, oracle: Oracle, budget: Budget) -> Reduction | None:
    """Returns None if the failure does not survive its executor's last check."""
    compiles, unreduced, (failed, runs) = oracle.toolchain.compiles, located.failure, located.rate
    hangs = unreduced.symptom is Symptom.COMPILE_HANG
    repeats = 1 if failed == runs else min(_MOST_REPEATS, 3 * runs // failed)
    for failure, level in filter(None, [_cheapest_way(located, oracle, budget), (located.failure, None)]):
        problem = Problem(oracle, failure, budget, 1 if level else repeats, level)
        variant = record.variant if record.best else shrink_recipe(problem, record.variant)
        unreduced = problem.failure
        minimal = shrink_case(problem)
        # IR that is wrong may still give right code, and the script has to fail on a GPU.
        if level and (whole := _in_full(problem, located.failure, repeats)):
            problem = whole
            break
    compiles = problem.compiles - compiles
    if hangs and problem.failure is not unreduced and not reproduce(problem.failure, oracle)[0]:
        # The reducer, with its shorter limit, took slowness for a hang.
        problem, minimal = Problem(oracle, unreduced, budget), False
    if verified := problem.executor.verified(problem.failure):
        problem.failure = verified
    elif unreduced is not problem.failure and (verified := problem.executor.verified(unreduced)):
        problem, minimal = Problem(oracle, verified, budget), False
    else:
        return None
    return Reduction(problem, variant, located.rate, minimal, compiles)


def _cheapest_way(located: Located, oracle: Oracle, budget: Budget) -> tuple[Failure, PassRun] | None:
    """Returns a failure that can be reduced in place of this one, and how far its compiles have to go."""
    failure = located.failure
    if level := _cheapest_level(located, oracle, budget):
        return failure, level
    if failure.executor == EMULATOR:
        return failure, EMULATED_CODE
    shown = None if failure.identity.cause else in_emulation(failure, oracle.inputs(failure.case), oracle)
    return (shown, EMULATED_CODE) if shown else None


def _cheapest_level(located: Located, oracle: Oracle, budget: Budget) -> PassRun | None:
    """Returns the pass at which a candidate's compile may end, having seen that the failure shows there."""
    failure, found = located.failure, located.blame
    if failure.symptom is Symptom.COMPILE_HANG:
        return None
    if failure.case.program.language is Language.GLUON:
        return None  # Only later passes tell whether a candidate's layouts can be inferred and lowered.
    inputs = oracle.inputs(failure.case)
    if failure.symptom is Symptom.COMPILE_CRASH and failure.stage in (Stage.TTIR, Stage.TTGIR):
        found = blame(failure, inputs, oracle, budget.extra(BLAME_SECONDS))
    if not (level := found and found.cheapest_level):
        return None
    there = oracle.rerun(failure, inputs, Effort(stop_after=level)).failure
    return level if there and there.identity.matches(failure.identity) else None


def _in_full(problem: Problem, original: Failure, repeats: int) -> Problem | None:
    """Returns the problem with its case run as the original failure was, unless it then passes."""
    oracle, ours = problem.oracle, original.identity
    for _ in range(repeats):
        failure = oracle.rerun(original, oracle.inputs(problem.case, problem.evaluation)).failure
        if failure and (failure.identity == ours or (ours.is_miscompile and failure.identity.is_miscompile)):
            whole = Problem(oracle, failure, problem.budget, repeats)
            whole.others, whole.errors = problem.others, problem.errors
            return whole
    return None


def hidden_failures(record: FailureRecord, oracle: Oracle, budget: Budget) -> list[FailureRecord]:
    """Searches a kernel that holds a known bug's trigger for failures that need no trigger.

    A reduction heads for the trigger, and drops the rest of the kernel untried. So each operation first
    runs alone, on the operands that it had. The reduction may then still meet a bug that needs more.
    """
    failures, _ = reproduce(record.failure, oracle)
    if not failures:
        return []
    problem = Problem(oracle, failures[0], budget)
    for alone in map(without_unused, each_operation_alone(problem)):
        if time.time() > budget.deadline:
            break
        if evaluation := problem.valid(alone):
            problem.fails(alone, evaluation)
    if not problem.others:
        shrink_case(problem)
    return [FailureRecord.of(other) for other in problem.others.values()]


def blamed(reduction: Reduction) -> Finding:
    """Returns a finding with its id, and with no more evidence than the id takes."""
    problem = reduction.problem
    failure, inputs = problem.failure, problem.oracle.inputs(problem.failure.case, problem.evaluation)
    found = blame(failure, inputs, problem.oracle, problem.budget.extra(BLAME_SECONDS))
    return Finding(
        DedupKey.of_blamed(failure, found, features(failure.case, problem.analysis)),
        failure,
        inputs,
        reduction.variant,
        reduction.rate,
        reduction.minimal,
        reduction.compiles,
        found,
    )


def in_the_front_end(finding: Finding, reduction: Reduction) -> tuple[Finding, Reduction] | None:
    """Returns the miscompile that an interpreter's failure really is, since both run `triton.language`."""
    oracle, culprit = reduction.problem.oracle, finding.key.culprit
    if finding.failure.kind is not Kind.INTERPRETER or finding.key.decisive or not finding.minimal:
        return None
    compiled = (each for each in oracle.executors if each.runs_compiled_code())
    targets = list(filter(finding.failure.case.suits, oracle.profile.targets))
    pairs = ((each, t) for each in compiled for t in targets if each.supports(oracle.profile, t))
    for executor, target in itertools.islice(pairs, 1):
        build = executor.build(finding.failure.case, target)
        failure = executor.execute_alone(build, finding.inputs, Effort()).failure
        if failure and failure.identity.is_miscompile:
            shared = replace(reduction, problem=Problem(oracle, failure, reduction.problem.budget))
            if (found := blamed(shared)).key.stage is Stage.FRONT_END and culprit in (
                None,
                found.key.culprit,
            ):
                return found, shared
    return None


def with_evidence(finding: Finding, reduction: Reduction, cross_check: CrossCheck) -> Finding:
    """Raises `Disagreement` if JAX does not bear the reference out."""
    problem, failure, variant = reduction.problem, finding.failure, finding.variant
    oracle, budget = problem.oracle, problem.budget
    if gap := failure.gap:
        fast = PassingVariant(gap.fast.case, gap.why) if gap.fast else None
        near = nearby(failure, oracle, budget.extra(_EVIDENCE_SECONDS))
        return replace(finding, passing_variant=fast, nearby=tuple(near))
    if failure.symptom is not Symptom.COMPILE_HANG:
        finding = replace(
            finding,
            passing=_passing_parent(problem, variant),
            passing_variant=find_passing_variant(
                problem, variant.recipe, budget.extra(_EVIDENCE_SECONDS / 2)
            ),
            nearby=tuple(nearby(failure, oracle, budget.extra(_EVIDENCE_SECONDS / 2))),
        )
    if finding.minimal and failure.symptom is not Symptom.COMPILE_HANG:
        finding = replace(finding, survival=survival(failure, oracle, budget.extra(_EVIDENCE_SECONDS / 2)))
    finding = with_sightings(finding, oracle)
    if finding.blame and finding.blame.stage in (Stage.NOT_KNOWN, Stage.PTXAS, Stage.AMDGPU):
        workarounds = problem.executor.workarounds(failure, finding.inputs, budget.extra(BLAME_SECONDS))
        finding = replace(finding, blame=replace(finding.blame, workarounds=workarounds))
    interpreter = oracle.executor(INTERPRETER)
    can_interpret = (
        interpreter.is_available(oracle.profile) and failure.case.program.language in interpreter.languages
    )
    if failure.identity.is_miscompile and can_interpret:
        verdict = interpreter.run(interpreter.build(failure.case, None), [finding.inputs], Effort())
        finding = replace(finding, interpreter=verdict)
    if failure.mismatch:
        finding = replace(finding, jax=cross_check.jax(failure.case), seed=cross_check.seed(variant.base))
    return finding


def with_attachments(finding: Finding, oracle: Oracle, budget: Budget) -> Finding:
    """Adds reproducers in the terms of the stage at fault, which take a reduction of their own."""
    if not finding.minimal:
        return finding
    test = lit_attachment(finding, oracle, budget.extra(_LIT_SECONDS))
    files = (test,) if test else ptx_attachments(finding, oracle, budget.extra(_PTX_SECONDS))
    return replace(finding, attachments=files)


def _passing_parent(problem: Problem, variant: Variant) -> Case | None:
    if not variant.recipe:
        return None
    parent = replay(variant.base, variant.recipe[:-1], problem.capabilities).case
    return parent if problem.passes(parent, evaluate(parent, problem.capabilities)) else None
