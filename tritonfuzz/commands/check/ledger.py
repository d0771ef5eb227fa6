"""Entering what each case came to: under its kernel, in the store, and in the cache."""

import bisect
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from ...engine import FailureQueue, FindingFiles, TaskResult
from ...executors import Identity
from ...report.kernel_bug import KernelBug
from ...triage import FindingRecord
from .folder import save_case
from .kernels import CheckedKernel, Part, Subject
from .results import Results
from .reuse import CaseOutcome, ResultCache
from .work import CheckProduct
from .work_list import WorkItem


class CaseLedger:
    def __init__(self, results: Results, queue: FailureQueue, on_settled: Callable[[WorkItem], None]) -> None:
        """`on_settled` is told of each item once none of its failures waits for triage."""
        self._results, self._queue, self._store, self._on_settled = results, queue, queue.store, on_settled
        self._failing: set[str] = set()
        """The ids of the findings that count against some kernel."""
        self.cache: ResultCache | None = None

    def enter(self, item: WorkItem, result: TaskResult[CheckProduct]) -> None:
        product, subject = result.product or CheckProduct(), item.subject
        product.notes += [f"A fault of tritonfuzz: {error}." for error in result.errors]
        self._enter(item, product, result.counts)
        settle = partial(self._settle, item, product, sum(result.seconds.values()))
        # One more is counted while they are admitted, since a failure may be settled at once.
        subject.waiting = len(result.failures) + 1
        scope = f"{item.kernel.name}-{self._results.kernels.index(item.kernel) + 1}"
        for record in result.failures:
            identity = record.failure.identity
            is_known = identity in product.known_of_interpreter
            is_harmless = identity.is_minor or (is_known and not self._results.request.fail_on_interpreter)
            subject.waiting_harmless += [identity] if is_harmless else []
            self._queue.admit(record, scope, partial(settle, harmless=identity if is_harmless else None))
        settle(None, {})

    def enter_reused(self, item: WorkItem, outcome: CaseOutcome) -> None:
        item.subject.is_reused = True
        self._enter(item, outcome.product, outcome.counts)
        self._on_settled(item)

    def _enter(self, item: WorkItem, product: CheckProduct, counts: Counter[str]) -> None:
        subject, save = item.subject, self._results.request.save
        subject.counts, subject.label, subject.examined = Counter(counts), product.recipe, product.examined
        subject.notes, subject.refusals, subject.warnings = (
            [*product.notes],
            product.refusals,
            product.warnings,
        )
        for kernel in item.kernels:
            if subject not in kernel.subjects:
                bisect.insort(kernel.subjects, subject, key=lambda each: each.order)
        for found in product.findings:
            self.add_finding(found, product.bugs.get(found.record.id), [(item.kernel, subject)])
        if save and subject.part is Part.LAUNCH and product.base:
            save_case(product.base, item.kernel.name, save)
            self._results.saved += 1
        elif save and subject.part is Part.LAUNCH:
            subject.notes.append("Not saved: a campaign needs a launch that the reference finds valid.")

    def add_finding(
        self, found: FindingFiles, bug: KernelBug | None, cases: list[tuple[CheckedKernel, Subject]]
    ) -> None:
        finding = self._queue.add_finding(found, hits=1)
        if bug:
            self._results.bugs.setdefault(finding.id, bug)
        for kernel, subject in cases:
            self._hit(kernel, subject, finding)

    def _hit(self, kernel: CheckedKernel, subject: Subject, finding: FindingRecord) -> None:
        results, id = self._results, finding.id
        identity = finding.key.identity
        subject.findings[id] = identity if finding.is_harmless else identity.with_harm
        if results.tolerates(finding):
            subject.tolerated.add(id)
        if results.is_at_issue(subject, finding) and not results.is_accepted(kernel, finding):
            self._failing.add(id)
        self._store.put_finding(replace(self._store.findings[id], new=id in self._failing))

    def _settle(
        self,
        item: WorkItem,
        product: CheckProduct,
        seconds: float,
        finding: FindingRecord | None,
        counts: Mapping[str, int],
        harmless: Identity | None = None,
    ) -> None:
        subject = item.subject
        subject.waiting -= 1
        if harmless:
            subject.waiting_harmless.remove(harmless)
        subject.counts.update(counts)
        if finding:
            self._hit(item.kernel, subject, finding)
        if subject.waiting:
            return
        # What went wrong on our side, or did not show again, may go otherwise next time.
        if (
            self.cache
            and item.digest
            and not (subject.counts["tool_errors"] or subject.counts["unconfirmed"])
        ):
            bugs = {id: self._results.bugs[id] for id in subject.findings if id in self._results.bugs}
            product = replace(product, findings=list(map(self._with_files, subject.findings)), bugs=bugs)
            self.cache.put(item.digest, CaseOutcome(product, subject.counts, seconds, item.digest.exact))
        self._on_settled(item)

    def _with_files(self, id: str) -> FindingFiles:
        store = self._store
        store.commit()
        files = (store.folder / store.findings[id].folder).iterdir()
        return FindingFiles(
            store.findings[id], {file.name: file.read_bytes() for file in files if file.is_file()}
        )
