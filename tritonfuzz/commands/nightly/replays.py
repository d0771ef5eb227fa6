"""Replaying reproducers, and holding each result against that of earlier nights."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from ...executors import Kind
from ...stacks import Replay, ScriptResult
from ...triage import FailureRecord
from ...triage.records import load_stored
from ...triage.shipped import ShippedBug, without_folder
from .ledger import Record

_CONFIRMATIONS = 4
"""A script whose result has changed is run this many more times."""


class Change(StrEnum):
    BACK = "back"
    FIXED = "fixed"
    FLAKY = "comes and goes"
    FAILS = "fails"
    PASSES = "passes"
    CANNOT_RUN = "cannot run"


@dataclass(frozen=True, eq=False)
class Script:
    name: str
    """Such as `reproducers/<id>`. It names the script from night to night."""
    path: Path
    digest: str
    record: FailureRecord | None
    """Its case, if tritonfuzz wrote it."""
    bug: ShippedBug | None = None
    """The bug from which it is written when it runs, if it has no file. `path` then only names it."""

    @property
    def kind(self) -> Kind | None:
        return self.record.key.identity.kind if self.record else None


@dataclass(frozen=True, eq=False)
class Replayed:
    script: Script
    change: Change
    result: ScriptResult
    before: Record | None
    after: Record | None

    @property
    def remark(self) -> str:
        change = f"{self.change} (emulated)" if self.result.emulated else self.change
        if self.before and self.change in (Change.BACK, Change.FIXED):
            was = "failed" if self.before.fails else "passed"
            return f"{change}: it {was} under {self.before.stack}"
        return f"{change}: {self.result.last_line}" if self.change is Change.CANNOT_RUN else change


def digest_of(script: Path) -> str:
    return _digest(script.read_bytes())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def scripts_in(folder: Path, label: str) -> Iterator[Script]:
    for path in sorted(folder.rglob("*.py")):
        relative = path.relative_to(folder)
        if path.name.startswith("test_") or any(part.startswith(".") for part in relative.parts):
            continue
        name = (label / (relative.parent if path.name == "repro.py" else relative)).as_posix()
        has_case = path.name == "repro.py" and path.with_suffix(".json").is_file()
        record = load_stored(path).record if has_case else None
        yield Script(name, path, digest_of(path), record)
    for bug in without_folder(folder):
        digest = _digest(json.dumps(bug.finding["case"]).encode())
        yield Script(f"{label}/{bug.id}", folder / bug.id, digest, bug.record, bug)


def replay(
    scripts: Sequence[Script],
    records: Mapping[str, Record],
    stack: str,
    run: Callable[[list[Path]], list[ScriptResult]],
) -> list[Replayed]:
    before = {s: r if (r := records.get(s.name)) and r.digest == s.digest else None for s in scripts}
    results: dict[Script, list[ScriptResult]] = {script: [] for script in scripts}
    doubtful = list(scripts)
    for _ in range(1 + _CONFIRMATIONS):
        for script, result in zip(doubtful, run([script.path for script in doubtful]), strict=True):
            record = before[script]
            results[script].append(
                result.withheld if result.withheld and record and record.emulated else result
            )
        doubtful = [script for script in doubtful if _has_turned(before[script], results[script], stack)]
    return [_judged(script, before[script], results[script], stack) for script in scripts]


def _is_comparable(before: Record, result: ScriptResult) -> bool:
    """Whether a change between the two says that the compiler has changed.

    The emulator sees races that do not fire and targets that the machine lacks, so a pass on a device
    and a failure in emulation do not contradict each other, in either order.
    """
    if before.fails:
        return not (before.emulated and not result.emulated and result.replay is Replay.PASS)
    return not (not before.emulated and result.emulated and result.replay is Replay.FAIL)


def _has_turned(before: Record | None, results: list[ScriptResult], stack: str) -> bool:
    """Whether every run so far contradicts the record."""
    if before is None or (before.fails and before.flaky and before.stack == stack):
        return False
    if not _is_comparable(before, results[0]):
        return False
    return all(result.replay is (Replay.PASS if before.fails else Replay.FAIL) for result in results)


def _judged(script: Script, before: Record | None, results: list[ScriptResult], stack: str) -> Replayed:
    ran = [result for result in results if result.replay is not Replay.CANNOT_RUN]
    if not ran:
        return Replayed(script, Change.CANNOT_RUN, results[0], before, before)
    failure = next((result for result in ran if result.replay is Replay.FAIL), None)
    if before and not _is_comparable(before, failure or ran[0]):
        before = None
    mixed = len({result.replay for result in ran}) > 1
    same_stack = before is not None and before.stack == stack
    flaky = mixed or bool(before and before.flaky and same_stack)
    after = Record(bool(failure), stack, script.digest, flaky, bool((failure or ran[0]).emulated))
    if before is None or before.fails == after.fails:
        change = (
            Change.FLAKY if after.flaky and after.fails else Change.FAILS if after.fails else Change.PASSES
        )
    elif same_stack and (mixed or (before.fails and before.flaky)):
        # Nothing says that the compiler has changed, so this is chance.
        change, after = Change.FLAKY, replace(after, fails=before.fails)
    else:
        change = Change.BACK if after.fails else Change.FIXED
    return Replayed(script, change, failure or ran[0], before, after)
