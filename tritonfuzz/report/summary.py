"""A campaign or a check in figures: what the terminal shows, and what `summary.json` holds."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..executors import Result, Stage, executor_class, executor_classes
from ..executors.emulator import REPAIRED, SAMPLED
from ..executors.failure import EMULATOR, INTERPRETER
from ..files import write_whole
from ..lines import LineTotals
from ..oracle.comparison import DIFFERING, IDENTICAL, SCREENED, SHARED
from ..oracle.self_check import SelfCheck
from ..stacks import Profile
from ..triage import FindingRecord
from .ranking import NOT_THE_COMPILER, ranked

FORMAT = 1
SUMMARY_FILE = "summary.json"

_STATISTICS = ("applied", "unsupported", "failed", "new_features", "new_lines")
_OWN_TIMES = ("generate", "reference", "confirm", "total")
_COUNTS = (
    "variants",
    "unsupported",
    "tool_errors",
    "unconfirmed",
    "overflow",
    "audited",
    "steered",
    "duplicates",
    "features",
)


@dataclass(frozen=True)
class StackId:
    """What a result is a result of. Counts are kept apart for stacks that differ in any of this."""

    compiler: str
    """Such as `Triton 3.6.0`. A fork's own name and version follow."""
    device: str | None
    targets: tuple[str, ...]

    @classmethod
    def of(cls, versions: Mapping[str, str], device: str | None, targets: Iterable[object]) -> StackId:
        names = (f"{name} {version}" for name, version in versions.items() if name not in NOT_THE_COMPILER)
        return cls(", ".join(names), device, tuple(sorted(map(str, targets))))

    @classmethod
    def of_profile(cls, profile: Profile) -> StackId:
        return cls.of(profile.versions, profile.device.model if profile.device else None, profile.targets)

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> StackId:
        return cls(stored["compiler"], stored["device"], tuple(stored["targets"]))

    def dump(self) -> dict[str, Any]:
        return {"compiler": self.compiler, "device": self.device, "targets": list(self.targets)}

    def is_version(self, triton: str) -> bool:
        return f"Triton {triton}" in self.compiler.split(", ")

    def __str__(self) -> str:
        device = f"on {self.device}" if self.device else "with no GPU"
        return f"{self.compiler} {device}, for {', '.join(self.targets) or 'no target'}"


def fails_run(finding: FindingRecord, fail_on_slow: bool) -> bool:
    """Whether a finding makes a command exit with 1."""
    executor = finding.key.identity.executor
    return finding.new and (fail_on_slow or executor is None or not executor_class(executor).advisory)


@dataclass(frozen=True)
class Summary:
    profile: Profile
    seed: int
    counts: Mapping[str, float]
    """The counts of every run in the folder on this stack."""
    findings: list[FindingRecord]
    untriaged: int
    """How many failures wait to be reduced. The next run takes them up."""
    timeline: Sequence[Mapping[str, float]] = ()
    executors: Sequence[str] = ()
    """The names of the executors in use that have a row of results."""
    other_stacks: Mapping[StackId, Mapping[str, float]] = field(default_factory=dict)
    """The counts of earlier runs in the folder on other stacks."""
    self_checks: Sequence[SelfCheck] = ()
    this_run: Mapping[str, float] = field(default_factory=dict)
    """The part of `counts` that the present run has added."""
    untested: str = ""
    """Why the present run tested nothing. It is empty if it tested anything."""
    interrupted: bool = False
    """Whether a signal stopped the run."""
    lines: LineTotals | None = None
    """None where the compiler's lines are not measured."""
    fixed: Sequence[Mapping[str, Any]] = ()
    """In a diff, the failures that only the base has."""

    @property
    def stack(self) -> StackId:
        return StackId.of_profile(self.profile)

    def count(self, name: str) -> int:
        return int(self.counts.get(name, 0))

    def under(self, prefix: str) -> dict[str, float]:
        start = f"{prefix}/"
        return {
            name.removeprefix(start): n for name, n in sorted(self.counts.items()) if name.startswith(start)
        }

    def results(self, executor: str) -> dict[str, int]:
        return _results(self.counts, executor)

    def statistics(self, makers: str) -> dict[str, dict[str, int]]:
        """Returns the figures of each `mutation`, `rule`, `seed` or `source`."""
        table: dict[str, dict[str, int]] = {}
        for key, count in self.under(f"by/{makers}").items():
            name, _, column = key.rpartition("/")
            table.setdefault(name, dict.fromkeys(_STATISTICS, 0))[column] = int(count)
        return table

    def fails(self, on_slow: bool) -> bool:
        return any(fails_run(finding, on_slow) for finding in self.findings)

    def as_json(self) -> dict[str, Any]:
        profile, tallied = self.profile, [each.name for each in executor_classes() if not each.advisory]
        triage = {"triage": round(self.counts.get("triage/total", 0), 2)}
        return {
            "format": FORMAT,
            "seed": self.seed,
            "versions": profile.versions,
            "device": profile.device and profile.device.model,
            "targets": [str(target) for target in profile.targets],
            "stack": str(self.stack),
            "seconds": round(self.counts.get("seconds", 0), 1),
            **{name: self.count(name) for name in _COUNTS},
            "compiler_lines": self.lines and self.lines.share(),
            "front_end_lines": self.lines and self.lines.share(python=True),
            "lines_by_file": self.lines and self.lines.by_file(),
            "focus": self.lines and self.lines.of_focus(),
            "untriaged": self.untriaged,
            "untested": self.untested or None,
            "device_inputs": self.count("inputs"),
            "cpu_seconds": self._times("cpu", tallied) | triage,
            "fuzzing_cpu_seconds": self._times("fuzzing", tallied),
            "device_wait_seconds": round(self.counts.get("device_wait", 0), 2),
            "lanes": {name: self.results(name) for name in tallied},
            "interpreter_abstains": profile.interpreter_problem or None,
            "compile_abstains": profile.compile_problem or None,
            "interpreter_skipped": self._tally(f"skipped/{INTERPRETER}"),
            "emulator_skipped": self._tally(f"skipped/{EMULATOR}"),
            "emulator_repaired": self.count(REPAIRED),
            "emulator_sampled": self.count(SAMPLED),
            "slow_code": self._tally("slow"),
            "unsupported_reasons": self._tally("unsupported"),
            "mutations": self._tally("mutation"),
            **{
                f"{kind}_statistics": self.statistics(kind) for kind in ("mutation", "rule", "seed", "source")
            },
            "self_check": {check.claim: check.problem or "ok" for check in self.self_checks},
            "other_stacks": [
                {
                    "stack": str(stack),
                    "seconds": round(counts.get("seconds", 0), 1),
                    "variants": int(counts.get("variants", 0)),
                    "lanes": {name: _results(counts, name) for name in tallied},
                }
                for stack, counts in self.other_stacks.items()
            ],
            "timeline": list(self.timeline),
            "findings": [self._finding(finding) for finding in self.findings],
            **(self._comparison(profile.base) if profile.base else {}),
        }

    def _comparison(self, base: Profile) -> dict[str, Any]:
        return {
            "base": StackId.of_profile(base).compiler,
            "base_versions": base.versions,
            "stored_cases": self.count("stored_cases"),
            "compiles": {"identical": self.count(IDENTICAL), "differing": self.count(DIFFERING)},
            "screened": self.count(SCREENED),
            "shared_failures": self.count(SHARED),
            "fixed": list(self.fixed),
        }

    def _tally(self, prefix: str) -> dict[str, int]:
        return {name: int(count) for name, count in self.under(prefix).items()}

    def _times(self, account: str, executors: Sequence[str]) -> dict[str, float]:
        return {
            name: round(self.counts.get(f"{account}/{name}", 0.0), 3) for name in (*executors, *_OWN_TIMES)
        }

    def _finding(self, finding: FindingRecord) -> dict[str, Any]:
        return {
            "id": finding.id,
            "kind": finding.key.identity.kind.value,
            "executor": finding.key.identity.executor,
            "seen_in": list(finding.seen_in or filter(None, [finding.key.identity.executor])),
            "title": finding.title,
            "new": finding.new,
            "hits": finding.hits,
            "hits_on_this_stack": self.count(f"hits/{finding.id}"),
            "reproducer": finding.reproducer,
            "known": finding.known or None,
            "blamed": finding.key.blamed if finding.key.blamed not in ("", Stage.NOT_KNOWN) else None,
            "stage": finding.key.stage if finding.key.stage is not Stage.NOT_KNOWN else None,
            "unfinished": finding.facts.unfinished,
            "facts": replace(finding.facts, minor=finding.is_harmless).dump(),
            "statements": finding.statements,
            "triton": finding.triton,
            "stack": finding.stack,
        }


def in_listing_order(findings: Iterable[FindingRecord]) -> list[FindingRecord]:
    return sorted(findings, key=lambda finding: (not finding.new, finding.is_harmless, finding.id))


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    written = ranked(summary, folder)
    written["findings"].sort(key=lambda entry: entry["priority"] or 0)
    write_whole(folder / SUMMARY_FILE, f"{json.dumps(written, indent=2)}\n".encode())


def is_from_check(folder: Path) -> bool:
    """Whether the folder's summary is that of a check, which alone lists kernels."""
    try:
        return "kernels" in json.loads((folder / SUMMARY_FILE).read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def _results(counts: Mapping[str, float], executor: str) -> dict[str, int]:
    return {result.value: int(counts.get(f"{executor}/{result}", 0)) for result in Result}
