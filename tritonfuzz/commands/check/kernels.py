"""A kernel's verdict, from the cases of it that went through the executors."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from math import floor
from pathlib import Path
from typing import Any

from ...capture import Place
from ...executors import Executor, Identity, Kind, Level, Result, executor_classes
from ...executors.failure import COMPILE
from ...report.kernel_bug import KernelBug
from .baseline import Accepted
from .labels import CaseSettings, labels


class Conclusion(StrEnum):
    """The verdicts of a check, from the gravest down."""

    KERNEL_BUG = "kernel bug"
    COMPILER_BUG = "compiler bug"
    INTERPRETER_BUG = "interpreter bug"
    UNREDUCED = "fails"
    """The check was stopped before the failure had been confirmed."""
    VARIANT_FAILS = "a variant fails"
    MINOR_RACE = "race with no harm shown"
    FALSE_ALIGNMENT = "false alignment with no harm shown"
    SLOW = "slow code"
    INCONCLUSIVE = "inconclusive"
    """It was skipped, a failure did not show again, or tritonfuzz broke."""
    REFUSED = "refused"
    UNCHECKED = "unchecked"
    """The reference gave up, or the check did not come to it."""
    COMPILED = "compiles"
    """The reference found it valid, and nothing could run its compiled code."""
    PASSED = "passed"


_GRAVITY = list(Conclusion).index
_BY_KIND = {
    Kind.KERNEL_BUG: Conclusion.KERNEL_BUG,
    Kind.INTERPRETER: Conclusion.INTERPRETER_BUG,
    Kind.SLOW_CODE: Conclusion.SLOW,
}


def _conclusion(identity: Identity) -> Conclusion:
    if identity.is_minor:
        return Conclusion.MINOR_RACE if identity.kind is Kind.RACE else Conclusion.FALSE_ALIGNMENT
    return _BY_KIND.get(identity.kind, Conclusion.COMPILER_BUG)


class Part(StrEnum):
    LAUNCH = "launch"
    CONFIGURATION = "configuration"
    VARIANT = "variant"


@dataclass
class Examined:
    """How far the reference and the executors came with one case."""

    gave_up: bool = False
    """Whether the reference has no value for some or all of the results."""
    is_too_large: bool = False
    """Whether that is for the launch's size alone."""
    written: int = 0
    """How many elements it writes. For a launch that is evaluated in part, that is an estimate."""
    checked: int = 0
    """How many of them compiled code was seen to get right, exactly or within 1%."""
    ran_whole: bool = False
    """Whether compiled code ran every program on the case's own data."""
    sought_slow_code: bool = False


@dataclass(eq=False)
class Subject:
    """One case that went through the executors."""

    part: Part
    label: str = ""
    """For a variant, its mutations. Other cases are labelled by their settings."""
    counts: Counter[str] = field(default_factory=Counter)
    findings: dict[str, Identity] = field(default_factory=dict)
    """The identity of each of its findings, by id."""
    tolerated: set[str] = field(default_factory=set)
    """The ids of those that are only listed, and have no part in its verdict."""
    waiting: int = 0
    """How many of its failures still wait for triage."""
    waiting_harmless: list[Identity] = field(default_factory=list)
    """Those of them that would fail nothing: known bugs of the interpreter, and those with no harm shown."""
    notes: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    warnings: list[KernelBug] = field(default_factory=list)
    examined: Examined = field(default_factory=Examined)
    settings: CaseSettings = ()
    test: str = ""
    """The id of the test that launched it."""
    order: int = 0
    is_reused: bool = False
    is_expected: bool = False
    """Whether Triton refused it with an error that its test went on to catch."""

    @property
    def is_undecided(self) -> bool:
        return self.waiting > len(self.waiting_harmless)

    @property
    def fails(self) -> bool:
        return bool(self._at_issue) or self.is_undecided

    @property
    def _at_issue(self) -> list[Identity]:
        found = [each for id, each in self.findings.items() if id not in self.tolerated]
        return found + [each for each in self.waiting_harmless if each.is_minor]

    @property
    def conclusion(self) -> Conclusion:
        found = list(map(_conclusion, self._at_issue))
        if self.is_undecided:
            found.append(Conclusion.UNREDUCED)
        if found:
            gravest = min(found, key=_GRAVITY)
            return Conclusion.VARIANT_FAILS if self.part is Part.VARIANT else gravest
        return self.extent

    @property
    def extent(self) -> Conclusion:
        """How far it was checked: the verdict that it would have with no finding."""
        if self.counts["tool_errors"] or self.counts["unconfirmed"]:
            return Conclusion.INCONCLUSIVE
        running = [each for each in executor_classes() if each.checks_results]
        compiled = [each for each in running if each.level is Level.CODE]
        devices = [each for each in compiled if each.needs_device]
        if self._count(compiled, Result.PASSED):
            reached = Conclusion.PASSED
        elif self.counts[f"{COMPILE}/{Result.PASSED}"] and not self._count(devices, Result.UNSUPPORTED):
            reached = Conclusion.COMPILED
        elif self.refusals or self.counts["unsupported"]:
            return Conclusion.REFUSED
        else:
            reached = Conclusion.PASSED if self._count(running, Result.PASSED) else Conclusion.INCONCLUSIVE
        return Conclusion.UNCHECKED if self.examined.gave_up else reached

    def _count(self, executors: list[type[Executor]], result: Result) -> int:
        return sum(self.counts[f"{each.name}/{result}"] for each in executors)


@dataclass(eq=False)
class CheckedKernel:
    """A kernel over the whole script, or within one test."""

    name: str
    place: Place | None
    subjects: list[Subject] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Why launches or configurations of it were not captured."""
    launched: int = 0
    """How often the script launched it."""
    distinct: int = 0
    """How many of those launches differ in their compiled code or their sizes."""
    configured: int = 0
    """How many other autotune configurations the launches that were kept have."""
    out_of_time: int = 0
    """How many kept launches and configurations the check did not come to."""

    def of(self, part: Part) -> list[Subject]:
        return [subject for subject in self.subjects if subject.part is part]

    @property
    def own(self) -> list[Subject]:
        """The cases that the user may really run: all but the variants."""
        return [subject for subject in self.subjects if subject.part is not Part.VARIANT]

    @property
    def labels(self) -> dict[Subject, str]:
        described = [subject for subject in self.subjects if subject.settings]
        named = zip(described, labels([subject.settings for subject in described]), strict=True)
        return {subject: subject.label for subject in self.subjects} | dict(named)

    @property
    def conclusion(self) -> Conclusion:
        failing = [subject.conclusion for subject in self.subjects if subject.fails]
        return min([*failing, self.extent or Conclusion.PASSED], key=_GRAVITY)

    @property
    def extent(self) -> Conclusion | None:
        """The verdict of its cases that have no grave finding. It is None if all have one.

        An autotuner passes over a configuration that Triton refuses, and a test may expect a refusal. So
        those count only if there is nothing else, as does a launch that is too large.
        """
        own = self.own
        if not own:
            return Conclusion.INCONCLUSIVE if self.skipped else Conclusion.UNCHECKED
        has_other = any(s.extent is not Conclusion.REFUSED for s in self.of(Part.CONFIGURATION))

        def is_aside(subject: Subject) -> bool:
            is_refused = subject.extent is Conclusion.REFUSED
            return subject.examined.is_too_large or (
                is_refused and (subject.is_expected or has_other or subject.part is not Part.LAUNCH)
            )

        counted = [subject for subject in own if not is_aside(subject)] or own
        found = [s.extent for s in counted if _GRAVITY(s.conclusion) > _GRAVITY(Conclusion.UNREDUCED)]
        return min([*found, *([Conclusion.UNCHECKED] if self.skipped else [])], key=_GRAVITY, default=None)

    @property
    def findings(self) -> list[str]:
        return list(dict.fromkeys(id for subject in self.subjects for id in subject.findings))

    @property
    def warnings(self) -> list[KernelBug]:
        found = {warning.title: warning for s in reversed(self.subjects) for warning in s.warnings}
        return sorted(found.values(), key=lambda warning: (warning.place.file, warning.place.line))

    @property
    def checked_share(self) -> float | None:
        """The share of the elements that its examined launches write. It is None if they write none.

        Each launch weighs the same, since one that the reference gave up on has no count of elements.
        """
        launches = [subject.examined for subject in self.of(Part.LAUNCH) if not subject.fails]
        shares = [
            min(1, e.checked / e.written) if e.written else 0 for e in launches if e.written or e.gave_up
        ]
        # It is rounded down, so that 100% means all.
        return floor(10_000 * sum(shares) / len(shares)) / 10_000 if shares else None

    def entry(self, kind: str, cause: str = "") -> Accepted:
        """Returns the entry of a baseline that would accept this of the kernel."""
        return Accepted(
            Path(self.place.file).name if self.place else "", self.name, kind, " ".join(cause.split())
        )

    def as_json(self) -> dict[str, Any]:
        named = self.labels

        def listed(subject: Subject) -> dict[str, Any]:
            return {
                "part": subject.part.value,
                "label": named[subject],
                "verdict": subject.conclusion.value,
                "findings": list(subject.findings),
                "notes": subject.refusals + subject.notes,
                "test": subject.test or None,
                "written_elements": subject.examined.written,
                "checked_elements": subject.examined.checked,
                "reused": subject.is_reused,
            }

        return {
            "name": self.name,
            "file": self.place and str(self.place.file),
            "line": self.place and self.place.line,
            "verdict": self.conclusion.value,
            "findings": self.findings,
            "warnings": [located(warning) for warning in self.warnings],
            "skipped": self.skipped,
            "launches": len(self.of(Part.LAUNCH)),
            "launches_made": self.launched,
            "distinct_launches": self.distinct,
            "configurations": len(self.of(Part.CONFIGURATION)),
            "configurations_offered": self.configured,
            "out_of_time": self.out_of_time,
            "checked_share": self.checked_share,
            "evaluated_in_full": self.is_evaluated,
            "variants": len(self.of(Part.VARIANT)),
            "cases": [listed(s) for s in self.subjects if s.part is not Part.VARIANT or s.fails],
        }

    @property
    def is_evaluated(self) -> bool:
        """Whether the reference came to a judgement on each kept launch, and none was skipped."""
        launches = [s for s in self.of(Part.LAUNCH) if s.extent is not Conclusion.REFUSED]
        is_short = any(s.examined.gave_up or s.counts["tool_errors"] for s in launches)
        return bool(launches) and not (self.skipped or is_short)


def located(bug: KernelBug) -> dict[str, Any]:
    related = [{"file": str(place.file), "line": place.line, "message": part} for part, place in bug.related]
    return {"file": str(bug.place.file), "line": bug.place.line, "message": bug.message, "related": related}
