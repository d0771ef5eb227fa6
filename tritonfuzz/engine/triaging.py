"""The whole of triage for one failure: reduce it, name it, write its files, and see its script fail."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..errors import CannotRun, Disagreement
from ..executors import Failure, Symptom
from ..executors.compiled.instructions import is_ptx
from ..mutations import Variant
from ..reduce.problem import Budget
from ..reduce.size import size
from ..reduce.syntax_only import is_understood, shrink_by_syntax
from ..report import finding_files
from ..report.script import finding_script
from ..stacks import Replay, ScriptResult
from ..triage import DedupKey, FailureRecord, Finding, FindingRecord
from ..triage.investigate import (
    BLAME_SECONDS,
    Located,
    Reduction,
    blamed,
    hidden_failures,
    in_emulation,
    in_the_front_end,
    is_only_slow,
    locate,
    locate_in_emulation,
    reduce,
    with_attachments,
    with_evidence,
)
from ..triage.known import KnownBug, is_back
from ..triage.unreduced import as_it_stands, probe_finding, unreduced_finding
from .confirmation import confirm
from .context import WorkerContext
from .racecheck import racecheck_reports
from .tasks import TaskResult

_HIDDEN_BUG_SECONDS = 10


@dataclass(frozen=True)
class TriagePolicy:
    findings: Mapping[str, FindingRecord] = field(default_factory=dict)
    """The findings so far, by id. A failure that proves to be one of them needs no new report."""
    outdated: Sequence[KnownBug] = ()
    """The cases of those among them that were stored with no cause, and so have to be blamed again."""
    precedents: Mapping[str, str] = field(default_factory=dict)
    """By the cause that a failure showed before it was reduced, the id of the finding that it came to."""
    reduces: bool = True
    reduce_all: bool = False
    """Whether to reduce even a failure that shows the cause of a finding."""
    may_postpone: bool = False
    """Whether the failure can wait for another turn, as in a campaign. If not, one that runs out of time or
    breaks the reducer is reported as far as it came."""
    confirms_known: bool = True
    """Whether even a known bug is reduced, given its evidence and confirmed. That all serves a report that
    someone will read or file."""
    only_locates: bool = False
    """Whether a failure that no finding explains goes back to the queue, to wait its turn."""
    finishes: str = ""
    """The id of the unfinished finding whose reduction this goes on with."""


@dataclass(frozen=True)
class FindingFiles:
    record: FindingRecord
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Its files by name. There are none if the folder's own are as good."""


@dataclass(frozen=True)
class Triaged:
    """What became of a failure. With no field set, it did not come back."""

    finding: FindingFiles | None = None
    postponed: FailureRecord | None = None
    """A reduction that needs more time. With a finding, it is that finding's own."""
    unconfirmed: FindingFiles | None = None
    """A finding whose script did not fail in a fresh process."""
    script_result: ScriptResult | None = None
    compiles: int = 0
    located: DedupKey | None = None
    """The cause that the failure showed before it was reduced."""
    is_provisional: bool = False
    """Whether it only goes wrong where the finding does, so that a reduction could still tell them apart."""
    is_deferred: bool = False
    """Whether it has only been located."""


def same_bug(findings: Mapping[str, FindingRecord], key: DedupKey) -> FindingRecord | None:
    """Returns the finding with a reduced failure's cause, or else with its id."""
    alike = (finding for finding in findings.values() if finding.key.is_same_bug(key))
    return next(alike, findings.get(key.id))


def explaining(
    findings: Mapping[str, FindingRecord], located: DedupKey, precedents: Mapping[str, str]
) -> FindingRecord | None:
    """Returns the finding that an unreduced failure most likely is, if anything speaks for one."""
    # A race that does harm is worth a report in place of one that was shown to do none.
    findings = {id: each for id, each in findings.items() if located.is_minor or not each.key.is_minor}
    if precedent := findings.get(precedents.get(located.cause, "")):
        return precedent
    alike = [
        each for each in findings.values() if each.key.explains(located) or each.key.may_explain(located)
    ]
    return max(alike, key=lambda each: len(each.key.details), default=None)


def triage(
    record: FailureRecord,
    context: WorkerContext,
    budget: Budget,
    policy: TriagePolicy,
    result: TaskResult[Triaged],
) -> Triaged:
    """Adds to `result` the other failures and the tool errors that it meets on the way.

    It raises `Disagreement` if our own references differ on the case.
    """
    triaged = _Triage(context, budget, policy, result).run(record)
    failure, oracle = record.failure, context.oracle
    is_lost = policy.may_postpone and not (triaged.finding or triaged.postponed or triaged.is_deferred)
    # A race may fire on a device only once, and the emulator shows it every time.
    if is_lost and (shown := in_emulation(failure, oracle.inputs(failure.case), oracle)):
        result.failures.append(FailureRecord.of(shown, record.variant))
    return triaged


class _Triage:
    def __init__(
        self,
        context: WorkerContext,
        budget: Budget,
        policy: TriagePolicy,
        result: TaskResult[Triaged],
    ) -> None:
        self._context, self._oracle, self._budget = context, context.oracle, budget
        self._policy, self._result, self._cross_check = policy, result, context.cross_check

    def run(self, record: FailureRecord) -> Triaged:
        oracle, budget, policy = self._oracle, self._budget, self._policy
        if record.key.identity.known_bug:
            return self._known_bug(record)
        if record.key.decisive and (known := self._at_first_sight(record.key, record.failure)):
            return known
        if record.key.decisive and policy.only_locates:
            return Triaged(located=record.key, is_deferred=True)
        located = locate_in_emulation(record, oracle, budget) if policy.only_locates else None
        if (located := located or locate(record, oracle, budget)) is None:
            return Triaged()
        earlier = None if policy.reduce_all else explaining(policy.findings, located.key, policy.precedents)
        if earlier:
            is_provisional = not earlier.key.explains(located.key)
            return Triaged(FindingFiles(earlier), located=located.key, is_provisional=is_provisional)
        if not record.key.decisive and (
            known := self._at_first_sight(located.key, located.failure, record.failure)
        ):
            return known
        if policy.only_locates:
            return Triaged(located=located.key, is_deferred=True)
        if self._is_only_slow(record):
            return Triaged()
        return replace(self._investigated(record, located), located=located.key)

    def _is_only_slow(self, record: FailureRecord) -> bool:
        """Spares a campaign the minutes that it takes to reduce a hang whose script will then pass.

        The wait does not come out of a true hang's time for reduction.
        """
        budget, policy, began = self._budget, self._policy, time.time()
        is_first_turn = policy.may_postpone and not (policy.reduce_all or record.best)
        has_time = budget.deadline + self._oracle.workers.limits.hang_seconds < budget.final_deadline
        if not (record.failure.symptom is Symptom.COMPILE_HANG and is_first_turn and has_time):
            return False
        is_slow = is_only_slow(record.failure, self._oracle)
        self._budget = replace(budget, deadline=budget.deadline + time.time() - began)
        return is_slow

    def _at_first_sight(
        self, located: DedupKey, shown: Failure, seen: Failure | None = None
    ) -> Triaged | None:
        """Lists a known bug with no reduction. `shown` was located, where a device may have `seen` it first.

        A bug that is back, and every failure of a diff, is for someone to mend, and so gets a whole report.
        """
        context, policy = self._context, self._policy
        if policy.confirms_known or policy.reduce_all or self._oracle.base:
            return None
        bug = context.recogniser.at_first_sight(context.options.known, located, shown)
        if bug is None or (bug.shipped and is_back(bug, shown, context.profile)):
            return None
        if listed := policy.findings.get(bug.key.id):
            found = FindingFiles(listed)
        else:
            likes = {each.executor: each for each in (seen or shown, shown)}.values()
            if not (finding := next(filter(None, (context.recogniser.finding(bug, e) for e in likes)), None)):
                return None
            finding = replace(finding, known=bug.link)
            found = FindingFiles(self._record_of(finding), finding_files(finding, context.setting))
        is_certain = located.decisive or found.record.key.explains(located)
        return Triaged(found, located=located, is_provisional=not is_certain)

    def _investigated(self, record: FailureRecord, located: Located) -> Triaged:
        oracle, budget = self._oracle, self._budget
        if not is_understood(record.failure.case, oracle.capabilities):
            failure = shrink_by_syntax(record.failure, oracle, budget)
            if not is_understood(failure.case, oracle.capabilities):
                minimal = time.time() < budget.deadline and not budget.stop.is_set()
                finding = unreduced_finding(failure, oracle, budget.extra(BLAME_SECONDS))
                return self._reported(finding and replace(finding, minimal=minimal))
            record = replace(record, variant=Variant(failure.case, (), failure.case), best=None)
            located = replace(located, failure=failure)
        # Slow code is verified by the clock only after a reduction, so it gets one with no time.
        if self._policy.reduces or oracle.executor(record.failure.executor).advisory:
            try:
                return self._reduced(record, located)
            except Exception as error:
                if self._policy.may_postpone or isinstance(error, CannotRun | OSError | Disagreement):
                    raise
                self._result.note_error(error, "a reduction", record.variant)
        return self._reported(as_it_stands(record, oracle, self._cross_check, budget.extra(BLAME_SECONDS)))

    def _known_bug(self, record: FailureRecord) -> Triaged:
        """The first failure brings the known bug's report. Later ones are searched for a bug beside it."""
        earlier = self._policy.findings.get(record.key.id)
        if earlier is None:
            return self._reported(probe_finding(record.key.identity, self._oracle))
        deadline = min(self._budget.deadline, time.time() + _HIDDEN_BUG_SECONDS)
        brief = replace(self._budget, deadline=deadline, final_deadline=deadline)
        self._result.failures += hidden_failures(record, self._oracle, brief)
        return Triaged(FindingFiles(earlier))

    def _reduced(self, record: FailureRecord, located: Located) -> Triaged:
        policy = self._policy
        reduction = reduce(record, located, self._oracle, self._budget)
        if reduction is None:
            return Triaged()
        for step, error in reduction.problem.errors.items():
            self._result.note_error(error, f"the reduction pass {step}", record.variant)
        self._result.failures += reduction.others
        if reduction.minimal or not policy.may_postpone or time.time() < self._budget.deadline:
            finding = blamed(reduction)
            # In a check, the user's own kernel may well compile rightly.
            shared = in_the_front_end(finding, reduction) if policy.may_postpone else None
            return self._reported(*(shared or (finding, reduction)))
        others = (each for each in policy.findings.values() if each.id != policy.finishes)
        is_familiar = any(
            each.key.identity == record.key.identity
            and (not located.key.identity.is_miscompile or each.key.first_wrong == located.key.first_wrong)
            for each in others
        )
        # What is left of the kernel would set it apart from a finding whose bug it may well be.
        if is_familiar and not policy.finishes and reduction.problem.size < size(record.failure.case):
            return Triaged(postponed=reduction.unfinished)
        triaged = self._reported(blamed(reduction), reduction)
        is_unfinished = triaged.finding and triaged.finding.record.facts.unfinished
        return replace(triaged, postponed=reduction.unfinished if is_unfinished else None)

    def _reported(self, finding: Finding | None, reduction: Reduction | None = None) -> Triaged:
        """Gives a finding the id that its bug has already, and files unless the earlier ones are as good."""
        if finding is None:
            return Triaged()
        policy, key, failure = self._policy, finding.key, finding.failure
        find = partial(self._context.recogniser.find, key=key, failure=failure)
        earlier = same_bug({id: each for id, each in policy.findings.items() if id != policy.finishes}, key)
        if earlier is None and (outdated := find(policy.outdated)):
            earlier = policy.findings[outdated.key.id]
        if earlier and not self._record_of(finding).is_better_than(earlier):
            upgraded = earlier.key if earlier.key.is_current else replace(key, stored_id=earlier.id)
            return Triaged(FindingFiles(replace(earlier, key=upgraded)))
        own = self._oracle.executor(failure.executor).known_as(key.identity)
        # A nightly job knows its own earlier copy of an unfinished finding.
        bug = (
            None
            if own
            else find([bug for bug in self._context.options.known if bug.key.id != policy.finishes])
        )
        shipped = {each.key.id for each in self._context.options.known if each.shipped}
        id = earlier.id if earlier else policy.finishes or (bug.key.id if bug else key.id_apart_from(shipped))
        finding, known = replace(finding, key=replace(key, stored_id=id)), own or (bug.link if bug else "")
        if bug and bug.shipped and (self._oracle.base or is_back(bug, failure, self._context.profile)):
            finding = replace(finding, is_back=True)
        if reduction and (policy.confirms_known or not known or finding.is_back):
            finding = with_evidence(finding, reduction, self._cross_check)
            finding = with_attachments(finding, self._oracle, self._budget)
        return self._confirmed(replace(finding, known=known))

    def _record_of(self, finding: Finding) -> FindingRecord:
        version = self._context.profile.versions["Triton"]
        record = FindingRecord.of(finding.key, finding.title, finding.failure.case, version, finding.known)
        return replace(
            record, new=record.new or finding.is_back, seen_in=finding.seen_in, facts=finding.facts
        )

    def _confirmed(self, finding: Finding) -> Triaged:
        context = self._context
        if finding.known and not (self._policy.confirms_known or finding.is_back or context.oracle.base):
            return Triaged(FindingFiles(self._record_of(finding), finding_files(finding, context.setting)))
        race = finding.failure.race
        if race and is_ptx(race.first) and finding.sightings:  # Only then is there an NVIDIA GPU for it.
            script = finding_script(finding, context.setting).encode()
            finding = replace(finding, racecheck=racecheck_reports(script, context.options.stack))
        written = FindingFiles(self._record_of(finding), finding_files(finding, context.setting))
        replayed = confirm(written.files, finding.failure, context, finding.is_steady)
        if replayed.replay is Replay.FAIL:
            return Triaged(written, compiles=finding.compiles)
        return Triaged(unconfirmed=written, script_result=replayed)
