"""A check's verdicts in words, for the terminal and for the report of a test."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..commands.check import CheckedKernel, Conclusion, Results
from ..commands.check.folder import SCRIPT_LOG
from ..commands.check.kernels import Part, Subject
from ..report.kernel_bug import KernelBug, where
from ..text import printable
from ..triage import FindingRecord
from ..triage.shipped import where_known
from .display import unchecked_notes
from .filing_advice import FilingAdvice

_MOST_LABELS = 5
_OUTPUT_LINES = 15
_GRAVE = (Conclusion.KERNEL_BUG, Conclusion.COMPILER_BUG, Conclusion.INTERPRETER_BUG, Conclusion.UNREDUCED)


@dataclass(frozen=True)
class StyledLine:
    text: str
    style: str = ""
    indent: int = 0

    def __str__(self) -> str:
        return " " * self.indent + printable(self.text)


class CheckText:
    def __init__(self, results: Results) -> None:
        self._results, self._request = results, results.request

    @cached_property
    def _advice(self) -> FilingAdvice:
        return FilingAdvice(self._results.as_json(), self._request.folder)

    def file_first(self) -> Iterator[StyledLine]:
        return (StyledLine(line, style) for line, style in self._advice.file_first())

    def kernel(self, kernel: CheckedKernel) -> Iterator[StyledLine]:
        conclusion, place = kernel.conclusion, f" ({where(kernel.place)})" if kernel.place else ""
        is_accepted = conclusion in _GRAVE[:3] and not self._results.failing(kernel)
        style = "red" if conclusion in _GRAVE and not is_accepted else "yellow"
        is_good = conclusion in (Conclusion.PASSED, Conclusion.COMPILED)
        yield StyledLine(f"{kernel.name}{place}: {conclusion}", f"bold {'green' if is_good else style}")
        yield StyledLine("; ".join(_tallies(kernel)), "dim", 2)
        own, labels = kernel.own, kernel.labels
        for id in kernel.findings:
            yield from self._finding(self._results.findings[id], kernel, labels)
        for warning in kernel.warnings:
            yield StyledLine(f"warning: {warning.what}", "yellow", 2)
            yield from _mistake(warning)
        for note in dict.fromkeys(note for subject in own for note in subject.refusals + subject.notes):
            having = [labels[subject] for subject in own if note in subject.refusals + subject.notes]
            yield StyledLine(note + (f" [{_listed(having)}]" if len(having) < len(own) else ""), "yellow", 2)
        for reason in kernel.skipped:
            yield StyledLine(f"A launch was skipped, since {reason}.", "yellow", 2)
        if kernel.out_of_time:
            yield StyledLine(f"The check did not come to {counted(kernel.out_of_time, 'case')}.", "yellow", 2)

    def _finding(
        self, finding: FindingRecord, kernel: CheckedKernel, labels: dict[Subject, str]
    ) -> Iterator[StyledLine]:
        results, path = self._results, self._request.folder / finding.reproducer
        is_failing = finding in results.failing(kernel)
        yield StyledLine(
            f"{finding.key.identity.kind}: {finding.title}", "red" if is_failing else "yellow", 2
        )
        if results.tolerates(finding):
            yield StyledLine(
                "It shows only under TRITON_INTERPRET=1, and fails only with --fail-on-interpreter.", "", 4
            )
        elif results.is_accepted(kernel, finding):
            yield StyledLine("The baseline accepts it.", "", 4)
        if bug := results.bugs.get(finding.id):
            yield from _mistake(bug)
        having = [subject for subject in kernel.subjects if finding.id in subject.findings]
        for part in Part if len(kernel.subjects) > 1 else ():
            if named := [labels[subject] for subject in having if subject.part is part]:
                which = counted(len(named), part).removeprefix("1 ")
                yield StyledLine(f"In the {which} with {_listed(named)}".removesuffix(" with "), "", 4)
        if tests := list(dict.fromkeys(subject.test for subject in having if subject.test)):
            yield StyledLine(f"In {_listed(tests)}", "", 4)
        known = f" (known: {where_known(finding.known)})" if finding.known else ""
        yield StyledLine(f"{path}{known}", "dim", 4)
        if finding.key.identity.executor and (line := self._advice.about(finding.id)):
            yield StyledLine(line, "dim", 4)

    def closing(self) -> Iterator[StyledLine]:
        results, request = self._results, self._request
        if results.script_failed and (printed := results.output.splitlines()[-_OUTPUT_LINES:]):
            yield StyledLine(f"The script's last lines, from {request.folder / SCRIPT_LOG}:", "bold")
            yield from (StyledLine(line, "dim", 2) for line in printed)
        for note in [*self._asides(), *unchecked_notes(results.profile, request.engine.disabled)]:
            yield StyledLine(note, "yellow")
        if failures := results.strict_failures:
            yield StyledLine(f"--strict fails, since {_listed(failures)}.", "bold red")
        tally = Counter(kernel.conclusion for kernel in results.kernels)
        verdicts = ", ".join(
            f"{conclusion}: {tally[conclusion]}" for conclusion in Conclusion if tally[conclusion]
        )
        kernels = counted(len(results.kernels), "kernel") + (f" ({verdicts})" if verdicts else "")
        yield StyledLine(f"{kernels}. See {request.folder / 'summary.json'}", "bold")

    def _asides(self) -> Iterator[str]:
        results, request = self._results, self._request
        kept = {
            "unreduced": (results.untriaged, "Failures that wait for `tritonfuzz reduce`"),
            "unconfirmed": (
                results.counts.get("unconfirmed"),
                "Failures that did not show again, or not from a script",
            ),
            "tool-errors": (
                results.counts.get("tool_errors"),
                "Faults of tritonfuzz, not of Triton or your kernels",
            ),
        }
        yield from (f"{what}: {n:.0f}. See {request.folder / part}" for part, (n, what) in kept.items() if n)
        if results.trouble:
            yield f"{results.trouble} Its launches up to then were checked."
        if results.interrupted:
            yield "The check was stopped before its end."
        if results.not_selected:
            yield f"The selection leaves out {counted(results.not_selected, 'kernel')}."
        if request.baseline.accepts_all:
            yield f"Added {counted(results.newly_accepted, 'entry')} to {request.baseline.file}."
        # A test run sees only some launches of a kernel, if it is one of xdist's or was given a selection.
        for each in results.outdated if request.command else ():
            yield f"The baseline accepts what was not met: {each.kind} in {each.kernel}. {each.cause}".strip()
        if request.save:
            yield f"Saved {counted(results.saved, 'case')} in {request.save}."


def counted(count: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("ch") else f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def _tallies(kernel: CheckedKernel) -> Iterator[str]:
    wholes = {Part.LAUNCH: kernel.launched, Part.CONFIGURATION: kernel.configured, Part.VARIANT: 0}
    for part, whole in wholes.items():
        subjects, noun = kernel.of(part), "other configuration" if part is Part.CONFIGURATION else part
        text = (
            f"{len(subjects):,} of {counted(whole, noun)}"
            if len(subjects) < whole
            else counted(len(subjects), noun)
        )
        if part is Part.LAUNCH and len(subjects) < whole:
            text += f" ({kernel.distinct:,} distinct)"
        if failing := sum(subject.fails for subject in subjects):
            text += f", {failing} failing"
        if subjects or whole:
            yield text
    if (share := kernel.checked_share) is not None:
        yield f"{100 * share:g}% of elements checked"
    launches = [subject.examined for subject in kernel.of(Part.LAUNCH) if subject.examined.written]
    if 0 < (sought := sum(each.sought_slow_code for each in launches)) < len(launches):
        yield f"slow code sought in {counted(sought, 'launch')}"
    if reused := sum(subject.is_reused for subject in kernel.subjects):
        yield f"{counted(reused, 'result')} reused"


def _mistake(bug: KernelBug) -> Iterator[StyledLine]:
    return (StyledLine(line, "", 4) for line in [*bug.lines(), bug.advice])


def _listed(texts: list[str]) -> str:
    more = len(texts) - _MOST_LABELS
    shown = "; ".join(texts[:_MOST_LABELS])
    return f"{shown}; and {more} more" if more > 0 else shown
