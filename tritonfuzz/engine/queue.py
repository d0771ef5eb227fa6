"""The queue of failures that wait for triage, and keeping one finding for each bug.

A failure counts as a hit on a finding only on evidence. A decisive message is evidence at once. Any other
failure waits until triage has located it, which takes a few compiles: if it first goes wrong at a finding's
operation it is a hit, and otherwise it is reduced. Where the operation has unusual details that the
finding's lacks, the hit is provisional: in a campaign the failure waits on, last in line, to be reduced.

In a check, each failure has a scope, which is the user's kernel, and a verdict hangs on it.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

from ..errors import CannotRun
from ..executors import Identity, Kind
from ..report import OPTIONAL_FILES
from ..triage import DedupKey, FailureRecord, FindingRecord
from ..triage.known import KnownBug
from ..triage.records import load_stored
from .leads import Familiarity, Leads, OnLocated
from .store import QueueEntry, Store
from .tasks import TaskResult
from .triage_shares import Tier, TriageShares
from .triage_task import TriageTask
from .triaging import FindingFiles, Triaged, TriagePolicy, same_bug

MOST_ALIKE = 1000
"""The most failures of a campaign with one symptom and message that wait. Further ones are only counted."""
_MOST_PROVISIONAL = 25
"""The most provisional hits on one finding that wait to be reduced."""
_FINISHING = "finishing "
"""Before a finding's id, it makes the id of the entry from which that finding's reduction goes on."""
_FINISHING_TIME = 4
"""An unfinished reduction gets this many times the usual time, in case a single pass takes longer."""

OnSettled: TypeAlias = Callable[[FindingRecord | None, Mapping[str, int]], None]
"""Learns which finding a failure proved to be, if any, and the counts of its triage."""


@dataclass(frozen=True, order=True)
class _Rank:
    """The entry with the least rank is taken next. The fields are in order of weight."""

    is_no_finding: bool
    """The reduction that an earlier run left unfinished goes first."""
    explained: bool
    trust: float
    """For an explained entry: how far its finding's hits are trusted to have that finding's cause."""
    time_of_its_tier: float
    familiarity: Familiarity
    turns_of_its_kind: int
    is_loud: bool
    """A crash announces itself, so a miscompile goes first."""


class FailureQueue:
    def __init__(self, store: Store, executors: Collection[str]) -> None:
        """`executors` names those in use."""
        self.store, self._executors = store, executors
        self.busy: set[str] = set()
        """The ids of the entries that are being triaged."""
        self.bugs_among_hits = 0
        """How many failures that had been counted as hits have proved to be findings of their own."""
        self._shares, self._leads = TriageShares(), Leads()
        self._listeners: defaultdict[str, list[OnSettled]] = defaultdict(list)
        self._precedents: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """`TriagePolicy.precedents`, for each scope."""
        self._resting: set[str] = set()
        """The entries of findings that this run has left unfinished."""
        for entry in list(store.queue.values()):
            if entry.counted_for and entry.counted_for not in store.findings:
                store.put_entry(replace(entry, counted_for=None))
        self._outdated = {
            each.id: self._case_of(each) for each in store.findings.values() if not each.key.is_current
        }

    def _case_of(self, finding: FindingRecord) -> KnownBug | None:
        with suppress(CannotRun):  # Its files are gone.
            if record := load_stored(self.store.folder / finding.folder).record:
                return KnownBug.of("", replace(record, key=finding.key))
        return None

    @property
    def untriaged(self) -> int:
        """How many failures of the present stack wait that no finding may explain."""
        return sum(entry.hits for entry in self._ours() if not entry.counted_for)

    def admit(
        self,
        record: FailureRecord,
        scope: str = "",
        on_settled: OnSettled | None = None,
        on_located: OnLocated | None = None,
    ) -> None:
        store, key, stack = self.store, record.key, str(self.store.stack)
        id = json.dumps([stack, scope, key.dump()])
        entry = store.queue.get(id)
        if entry and entry.counted_for and not store.has_files(store.findings[entry.counted_for]):
            store.add_hits(entry.counted_for, -entry.hits)
            entry = replace(entry, counted_for=None)
        explained = entry.counted_for if entry else self._with_the_message(key)
        if explained:
            store.add_hits(explained, 1)
        if on_settled and explained:
            on_settled(store.findings[explained], {})
        elif on_settled:
            self._listeners[id].append(on_settled)
        if on_located and key.decisive:
            on_located(key)
        if entry:
            store.put_entry(replace(entry, hits=entry.hits + 1))
        elif explained and (scope or not key.identity.known_bug):
            return
        elif scope or sum(each.key.identity == key.identity for each in self._ours()) < MOST_ALIKE:
            store.put_entry(QueueEntry(id, key, 1, explained, stack, scope), record)
            if on_located and not key.decisive:
                self._leads.await_location(id, on_located)
        else:
            store.add({"overflow": 1})

    def _with_the_message(self, key: DedupKey) -> str | None:
        alike = (each for each in self.store.findings.values() if key.decisive and each.key.explains(key))
        return next((each.id for each in alike if self._can_explain(each)), None)

    def _can_explain(self, finding: FindingRecord) -> bool:
        """Another compiler's bug may be fixed in this one, and a finding with no files needs new ones."""
        store = self.store
        is_here = store.stack.is_version(finding.triton) or store.counts.get(f"hits/{finding.id}", 0) > 0
        return is_here and store.has_files(finding)

    def _ours(self) -> list[QueueEntry]:
        stack = str(self.store.stack)
        return [entry for entry in self.store.queue.values() if entry.stack == stack]

    def next_entry(
        self,
        explained_too: bool = False,
        unlike_only: bool = False,
        trust: Callable[[FindingRecord], float] = lambda finding: 0,
    ) -> QueueEntry | None:
        """Returns the entry to triage next, by `_Rank`. `unlike_only` asks for a kind that has no finding."""
        store, busy = self.store, [self.store.queue[id] for id in self.busy]
        seen = Counter(finding.key.identity for finding in store.findings.values())
        seen.update(entry.key.identity for entry in busy)
        busy_groups = {_group(entry) for entry in busy if entry.scope}
        trusted, used = cache(lambda id: trust(store.findings[id])), self._shares.used()

        def is_free(entry: QueueEntry) -> bool:
            identity = entry.key.identity
            if entry.id in self.busy or entry.id in self._resting or identity.executor not in self._executors:
                return False
            if (entry.counted_for and not explained_too) or (unlike_only and seen[identity]):
                return False
            if entry.scope:
                return _group(entry) not in busy_groups
            return not self._leads.must_wait(entry.id, self.busy)

        def rank(entry: QueueEntry) -> _Rank:
            identity, explained = entry.key.identity, entry.counted_for is not None
            return _Rank(
                not entry.id.startswith(_FINISHING),
                explained,
                trusted(entry.counted_for) if explained else 0,
                used[self._tier(entry)],
                self._leads.familiarity(entry.id),
                max(seen[identity], self._shares.turns[identity]),
                not identity.is_miscompile,
            )

        return min(filter(is_free, self._ours()), key=rank, default=None)

    def _tier(self, entry: QueueEntry) -> Tier:
        """Locating a hang takes as long as reducing it, so a hang gets no first look."""
        identity = entry.key.identity
        is_unseen = entry.hits and not (entry.id in self._leads or entry.counted_for or entry.scope)
        is_quick = identity.is_miscompile or identity.kind is Kind.COMPILE_CRASH
        return Tier.FIRST_LOOK if is_unseen and is_quick else Tier.of(identity)

    def task_for(
        self, entry: QueueEntry, policy: TriagePolicy, reduce_seconds: float, most_seconds: float = math.inf
    ) -> TriageTask:
        """Returns the task that triages an entry, which is busy until `settle` has had its result."""
        store = self.store
        findings = {id: finding for id, finding in store.findings.items() if store.has_files(finding)}
        finishes = entry.id.removeprefix(_FINISHING) if entry.id.startswith(_FINISHING) else ""
        reduce_all = policy.reduce_all or bool(entry.counted_for or finishes)
        tier = self._tier(entry)
        policy = replace(
            policy,
            findings=findings,
            outdated=[bug for id, bug in self._outdated.items() if bug and id in findings],
            precedents=dict(self._precedents[entry.scope]),
            reduce_all=reduce_all,
            only_locates=policy.only_locates and tier is Tier.FIRST_LOOK and not reduce_all,
            finishes=finishes,
        )
        seconds = reduce_seconds * _FINISHING_TIME if finishes else reduce_seconds
        self.busy.add(entry.id)
        self._leads.take_up(entry.id)
        self._shares.begin(entry.id, entry.key.identity, tier)
        return TriageTask(entry.id, store.example(entry.id), policy, seconds, most_seconds)

    def settle(self, task: TriageTask, result: TaskResult[Triaged]) -> FindingRecord | None:
        """Records what became of an entry. It returns the finding if this is the first sight of its bug."""
        store, triaged = self.store, result.product or Triaged()
        self.busy.remove(task.entry)
        self._shares.end(task.entry)
        entry, finding, first = store.queue[task.entry], None, False
        self._leads.announce(entry.id, triaged.located)
        if triaged.is_deferred and triaged.located:
            self._leads.add(entry.id, triaged.located, len(task.record.failure.case.program.text))
        elif triaged.postponed and not triaged.finding:
            store.put_entry(entry, triaged.postponed)
        else:
            if entry.counted_for:
                store.add_hits(entry.counted_for, -entry.hits)
            if triaged.finding:
                first = same_bug(store.findings, triaged.finding.record.key) is None
                finding = self.add_finding(triaged.finding, entry.hits, task.policy.finishes)
            self._retire(entry, finding, result.counts)
        if finding:
            self._keep_for_later(entry, triaged, finding, task.record)
            self._note_precedent(entry, triaged.located, finding)
            self._explain_others(finding)
        if finding and first:
            self._settle_leads(finding)
            self.bugs_among_hits += bool(entry.counted_for)
        # What a reduction of a user's kernel meets on the way is nothing that the user runs.
        for other in result.failures if not entry.scope else ():
            self.admit(other)
        return store.findings[finding.id] if finding and first else None

    def _settle_leads(self, finding: FindingRecord) -> None:
        """Counts the located failures that a new finding explains, as their own triage would now."""
        store = self.store
        for id, located in self._leads.explained_by(finding.key).items():
            if id in self.busy or (finding.key.is_minor and not located.is_minor):
                continue
            entry, example = store.queue[id], store.example(id)
            store.add_hits(finding.id, entry.hits)
            self._retire(entry, finding, {})
            self._keep_for_later(
                entry, Triaged(is_provisional=not finding.key.explains(located)), finding, example
            )

    def _keep_for_later(
        self, entry: QueueEntry, triaged: Triaged, finding: FindingRecord, example: FailureRecord
    ) -> None:
        """Puts back what a campaign has still to reduce."""
        store = self.store
        if triaged.postponed and finding.facts.unfinished:
            unfinished = QueueEntry(_FINISHING + finding.id, entry.key, 0, None, entry.stack)
            store.put_entry(unfinished, triaged.postponed)
            self._resting.add(unfinished.id)
        elif entry.scope or entry.counted_for:
            return
        # A known interpreter bug's finding shows only its probe. The example may hold another bug.
        elif triaged.is_provisional or entry.key.identity.known_bug:
            waiting = sum(each.counted_for == finding.id for each in store.queue.values())
            if waiting < _MOST_PROVISIONAL:
                store.put_entry(replace(entry, counted_for=finding.id), example)

    def _note_precedent(self, entry: QueueEntry, located: DedupKey | None, finding: FindingRecord) -> None:
        """With no operation to go by, failures are taken to be alike only within one kernel of a user's."""
        if located and entry.scope and not located.culprit:
            self._precedents[entry.scope][located.cause] = finding.id
        elif located and located.culprit and located.is_at_the_place_of(finding.key):
            self._precedents[entry.scope].setdefault(located.cause, finding.id)

    def add_finding(self, found: FindingFiles, hits: int, finishes: str = "") -> FindingRecord:
        """Lists a finding, or adds to the hits of the one that it repeats. The better files are kept."""
        store, record = self.store, replace(found.record, stack=str(self.store.stack))
        others = {id: each for id, each in store.findings.items() if id != finishes}
        earlier = same_bug(others, record.key) or store.findings.get(finishes)
        if earlier is None:
            kept, replaces = record, True
        elif earlier.id != record.id:
            # Another runner has named the same bug meanwhile. These files only make up for lost ones.
            kept, replaces = earlier, bool(found.files) and not store.has_files(earlier)
        else:
            is_better = (
                earlier.id == finishes or record.is_better_than(earlier) or not store.has_files(earlier)
            )
            replaces = bool(found.files) and is_better
            kept = replace(record, new=earlier.new and record.new, hits=earlier.hits) if replaces else earlier
            if self._outdated.pop(earlier.id, None):
                kept = replace(kept, key=record.key)
        if replaces:
            for name in OPTIONAL_FILES | found.files.keys():
                store.put_file(f"{kept.folder}/{name}", found.files.get(name))
        store.put_finding(kept)
        store.add_hits(kept.id, hits)
        if finishes in store.findings and finishes != kept.id:
            self._merge(finishes, kept.id)
        return store.findings[kept.id]

    def _merge(self, unfinished: str, into: str) -> None:
        store = self.store
        store.add_hits(into, store.drop_finding(unfinished).hits)
        for entry in [each for each in store.queue.values() if each.counted_for == unfinished]:
            store.put_entry(replace(entry, counted_for=into))

    def _retire(self, entry: QueueEntry, finding: FindingRecord | None, counts: Mapping[str, int]) -> None:
        self.store.drop_entry(entry.id)
        self._leads.drop(entry.id)
        for listener in self._listeners.pop(entry.id, []):
            listener(finding, counts)

    def _explain_others(self, finding: FindingRecord) -> None:
        """Settles the entries that have the finding's decisive message, and makes none wait to finish it."""
        store = self.store
        for other in [each for each in self._ours() if each.id not in self.busy and not each.counted_for]:
            if other.id == _FINISHING + finding.id and not finding.facts.unfinished:
                store.drop_entry(other.id)
            elif other.hits and other.key.decisive and finding.key.explains(other.key):
                store.add_hits(finding.id, other.hits)
                self._retire(other, finding, {})


def _group(entry: QueueEntry) -> tuple[Identity, str]:
    """Failures that may well be one bug are triaged in turn, so that the first can explain the rest."""
    return entry.key.identity, "" if entry.key.decisive else entry.scope
