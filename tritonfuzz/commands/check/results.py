"""What a check has found: what the display shows, what `summary.json` holds, and the exit status."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...executors import Kind, Level, executors_in_use
from ...report.kernel_bug import KernelBug
from ...report.summary import Summary, fails_run, in_listing_order
from ...stacks import Profile
from ...triage import FindingRecord
from .baseline import Accepted
from .folder import SCRIPT_LOG
from .kernels import CheckedKernel, Conclusion, Part, Subject, located
from .request import Request

_GAPS = (Conclusion.INCONCLUSIVE, Conclusion.REFUSED, Conclusion.UNCHECKED)


@dataclass(eq=False)
class Results:
    profile: Profile
    request: Request
    kernels: list[CheckedKernel] = field(default_factory=list)
    findings: dict[str, FindingRecord] = field(default_factory=dict)
    """The findings by id. Each is `new` unless it is accepted, or known and harmless to the user."""
    bugs: dict[str, KernelBug] = field(default_factory=dict)
    counts: Mapping[str, float] = field(default_factory=dict)
    trouble: str = ""
    """How the script ended, if badly."""
    script_failed: bool = False
    """Whether it ended so by itself, and was not stopped."""
    failed_tests: dict[str, str] = field(default_factory=dict)
    """Why each test failed by itself, by its id."""
    output: str = ""
    """The last part of what it printed."""
    not_selected: int = 0
    """How many kernels the selection leaves out."""
    untriaged: int = 0
    saved: int = 0
    newly_accepted: int = 0
    interrupted: bool = True
    """It stays true until the last task has ended."""

    def tolerates(self, finding: FindingRecord) -> bool:
        """A known bug of the interpreter says nothing of the kernel, nor of its compiled code."""
        is_interpreters = finding.key.identity.kind is Kind.INTERPRETER
        return is_interpreters and bool(finding.known) and not self.request.fail_on_interpreter

    def entry(self, kernel: CheckedKernel, finding: FindingRecord) -> Accepted:
        """A baseline names a finding by its mistake and line of code, its message or its pass."""
        key = finding.key
        if bug := self.bugs.get(finding.id):
            return kernel.entry(key.identity.kind.value, f"{bug.what}: {bug.place.text}")
        kind = Kind.WRONG_RESULT if key.identity.is_miscompile else key.identity.kind
        message = key.identity.known_bug or key.identity.cause
        return kernel.entry(kind.value, message if key.decisive else key.blamed)

    def is_at_issue(self, subject: Subject, finding: FindingRecord) -> bool:
        """A known bug is this user's failure all the same, unless it takes a mutation to meet it."""
        return not self.tolerates(finding) and (subject.part is not Part.VARIANT or not finding.known)

    def is_accepted(self, kernel: CheckedKernel, finding: FindingRecord) -> bool:
        return self.request.baseline.accepts(self.entry(kernel, finding))

    def fails(self, finding: FindingRecord) -> bool:
        return not finding.is_harmless and fails_run(finding, self.request.fail_on_slow)

    def failing(self, kernel: CheckedKernel) -> list[FindingRecord]:
        """Returns the kernel's findings that fail the check."""
        return [
            each for each in self._at_issue(kernel) if self.fails(each) and not self.is_accepted(kernel, each)
        ]

    def _at_issue(self, kernel: CheckedKernel) -> list[FindingRecord]:
        met = ((subject, self.findings[id]) for subject in kernel.subjects for id in subject.findings)
        return list({each.id: each for subject, each in met if self.is_at_issue(subject, each)}.values())

    def _gap(self, kernel: CheckedKernel) -> Conclusion | None:
        extent = kernel.extent
        if all(subject.is_expected for subject in kernel.own) and extent is Conclusion.REFUSED:
            return None
        if extent not in _GAPS and any(subject.examined.is_too_large for subject in kernel.own):
            return Conclusion.UNCHECKED
        if extent is Conclusion.COMPILED:
            in_use = executors_in_use(self.profile, self.request.engine.disabled)
            could_run = any(each.checks_results and each.level is Level.CODE for each in in_use)
            writes = any(subject.examined.written for subject in kernel.own)
            return extent if could_run and writes else None
        return extent if extent in _GAPS else None

    def gaps(self, kernels: Sequence[CheckedKernel]) -> Iterator[str]:
        """Yields a clause for each thing about these kernels that fails a strict check."""
        for kernel in kernels:
            if (gap := self._gap(kernel)) and not self.request.baseline.accepts(kernel.entry(gap.value)):
                yield f"{kernel.name} {'only compiles' if gap is Conclusion.COMPILED else f'is {gap}'}"
            elif kernel.out_of_time:
                yield f"time ran out for {kernel.name}"

    @property
    def strict_failures(self) -> list[str]:
        ending = ["the script did not end well"] if self.trouble else []
        return [*self.gaps(self.kernels), *ending] if self.request.strict else []

    @property
    def met(self) -> set[Accepted]:
        """The entries of a baseline that would accept all that was found."""
        found = {
            self.entry(kernel, finding)
            for kernel in self.kernels
            for finding in self._at_issue(kernel)
            if not finding.is_harmless
            and (self.request.fail_on_slow or finding.key.identity.kind is not Kind.SLOW_CODE)
        }
        return found | {kernel.entry(gap.value) for kernel in self.kernels if (gap := self._gap(kernel))}

    @property
    def outdated(self) -> list[Accepted]:
        """The baseline's entries for kernels that were checked, and did not show them."""
        checked = {kernel.entry("") for kernel in self.kernels if kernel.subjects}
        unmet = self.request.baseline.entries - self.met
        return sorted(each for each in unmet if Accepted(each.file, each.kernel, "") in checked)

    @property
    def status(self) -> int:
        """A check that was stopped, or that got nowhere with any kernel, has not passed."""
        if any(map(self.fails, self.findings.values())) or self.strict_failures:
            return 1
        idle = all(k.conclusion is Conclusion.INCONCLUSIVE or not k.subjects for k in self.kernels)
        is_waiting = any(subject.is_undecided for kernel in self.kernels for subject in kernel.own)
        return 2 if self.interrupted or idle or is_waiting else 0

    def as_json(self) -> dict[str, Any]:
        findings = in_listing_order(self.findings.values())
        summary = Summary(self.profile, self.request.seed, self.counts, findings, self.untriaged).as_json()
        for entry in summary["findings"]:
            id = entry["id"]
            having = [kernel for kernel in self.kernels if id in kernel.findings]
            tests = (s.test for kernel in having for s in kernel.subjects if s.test and id in s.findings)
            entry["kernels"], entry["tests"] = [kernel.name for kernel in having], list(dict.fromkeys(tests))
            entry["accepted"] = bool(having) and all(self.is_accepted(k, self.findings[id]) for k in having)
            entry |= located(self.bugs[id]) if id in self.bugs else {}
        return summary | {
            "script": self.trouble or None,
            "script_output": SCRIPT_LOG if self.request.command else None,
            "interrupted": self.interrupted,
            "strict_failures": self.strict_failures,
            "reused": sum(subject.is_reused for kernel in self.kernels for subject in kernel.subjects),
            "kernels_not_selected": self.not_selected,
            "kernels": [kernel.as_json() for kernel in self.kernels],
        }
