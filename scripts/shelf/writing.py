"""Writing a known bug's folder afresh, as `reduce` does, under the id that it has."""

import json
import re
import shutil
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tritonfuzz.commands.reduce import triage_stored
from tritonfuzz.engine import TriagePolicy, WorkerContext
from tritonfuzz.executors import executor_class
from tritonfuzz.reduce.problem import Budget
from tritonfuzz.report import details, write_files
from tritonfuzz.report.folder import refresh_report
from tritonfuzz.report.sightings import UNCONFIRMED
from tritonfuzz.stacks.probes import Device
from tritonfuzz.triage.history import record_releases
from tritonfuzz.triage.records import StoredCase
from tritonfuzz.triage.shipped import ShippedBug

from .adding import short_name
from .causes import Cause, noted
from .running import Outcome

_NO_GPU_AT_HAND = re.compile(rf"It is \*\*{UNCONFIRMED}\*\*, since no GPU for \S+ was at hand\.")


def is_stale(bug: ShippedBug, release: str, device: Device | None) -> bool:
    """A folder that was written in emulation is written again by a GPU that can confirm it."""
    written = bug.notes.get("written", {})
    can_confirm = bool(device and device.target == bug.record.target and bug.key.identity.is_miscompile)
    return written.get("triton") != release or (can_confirm and not written["gpu"])


def rewritten(seconds: float, bug: ShippedBug, context: WorkerContext) -> Outcome:
    """The stored case stays as it is, since it is what tells the bug on earlier releases."""
    record, profile, began = bug.record, context.profile, time.time()
    stored, policy = StoredCase(record.variant, record), TriagePolicy(finishes=bug.id)
    triaged = triage_stored(stored, context, lambda: Budget(time.time() + seconds), policy)
    if triaged.finding is None:
        result = triaged.script_result
        return Outcome(bug, f"its script does not fail: {result.last_line}" if result else "it does not fail")
    found = triaged.finding.record
    ours, theirs = found.key.identity, bug.key.identity
    if ours.kind is not theirs.kind and not (ours.is_miscompile and theirs.is_miscompile):
        return Outcome(bug, f"it shows another bug: {found.title}")
    if found.facts.unfinished:
        return Outcome(bug, "its reduction needs more --time")
    device = profile.device if profile.device and profile.device.target == record.target else None
    if device and any(executor_class(name).needs_device for name in found.seen_in):
        bug = replace(bug, gpu=short_name(device.model))
    written = {"triton": found.triton, "gpu": bool(device)}
    bug = noted(bug, blamed=found.key.blamed, facts=found.facts.dump(), written=written)
    return Outcome(bug, f"written in {time.time() - began:.0f} s: {found.title}", dict(triaged.finding.files))


def replace_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    write_files(files, folder)


def annotate(folder: Path, cause: Cause) -> None:
    """Puts into a report what one run cannot know: other releases, upstream's reports, and an earlier GPU."""
    bug, file, report = cause.holder, folder / details.FILE, folder / "report.md"
    if "written" not in bug.notes or not file.is_file():
        return
    record_releases(folder, bug.releases)
    drawn = json.loads(file.read_bytes())
    drawn["filing"]["known"] = next(iter(cause.upstream), "")
    file.write_text(json.dumps(drawn, indent=1) + "\n")
    refresh_report(folder)
    if bug.gpu:
        earlier = f"A GPU has shown it too ({bug.gpu}), in this kernel or the one that it was reduced from."
        text = _NO_GPU_AT_HAND.sub(earlier, report.read_text())
        report.write_text(text.replace(f"; {UNCONFIRMED}", f"; seen before on a GPU ({bug.gpu})"))
