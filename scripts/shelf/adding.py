"""Turning the folders of findings into known bugs."""

import ast
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tritonfuzz.engine import WorkerContext
from tritonfuzz.executors import Kind, executor_class
from tritonfuzz.report import details
from tritonfuzz.stacks.releases import is_release
from tritonfuzz.triage.history import Answer, read_releases
from tritonfuzz.triage.known import KnownBug
from tritonfuzz.triage.records import load_stored
from tritonfuzz.triage.shipped import ShippedBug

from .causes import noted
from .running import Outcome, shown, with_cause

_NOT_SHIPPED = (Kind.SLOW_CODE, Kind.REFUSAL, Kind.KERNEL_BUG)
_GPU = re.compile(r"^- (.+) \(\w+:\w+\), driver", re.M)

Candidate = tuple[ShippedBug, Path]
"""A finding as it would ship, and its folder."""


def short_name(model: str) -> str:
    """Returns `H100` for `NVIDIA H100 80GB HBM3`."""
    return next(iter(re.findall(r"\b[A-Z]+\d{2,}\w*", model)), model)


def finding_folders(path: Path) -> Iterator[Path]:
    """In a campaign's folder, only the confirmed findings count."""
    root = path / "findings" if (path / "summary.json").exists() else path
    return (file.parent for file in sorted(root.rglob(details.FILE)))


def read_finding(folder: Path) -> ShippedBug | str:
    """Returns the bug that a finding would ship as, or else why it should not ship."""
    filing = json.loads((folder / details.FILE).read_bytes()).get("filing")
    record = load_stored(folder).record if filing else None
    if record is None or record.key.identity.kind in _NOT_SHIPPED or record.key.identity.known_bug:
        return "no finding of its kind is shipped"
    release, known = filing["triton"], filing["known"]
    if filing["fork"] or not is_release(release):
        return "it was not found on a release of Triton"
    if filing["facts"]["unfinished"]:
        return "its reduction is unfinished"
    on_device = any(executor_class(name).needs_device for name in record.seen_in)
    model = _GPU.search((folder / "report.md").read_text()) if on_device else None
    heading = ast.get_docstring(ast.parse((folder / "repro.py").read_bytes())) or ""
    bug = ShippedBug(
        id=record.key.id,
        title=" ".join(heading.partition("\n\n")[0].split()),
        found_on=release,
        gpu=short_name(model[1]) if model else "",
        releases={**read_releases(folder), release: Answer.FAILS},
        upstream=(known,) if known.startswith("https://") else (),
        notes={"facts": filing["facts"], "written": {"triton": release, "gpu": bool(model)}},
        finding=record.dump(),
    )
    return with_cause(bug, record.key, release)


def recognised(shipped: Mapping[str, ShippedBug], bug: ShippedBug, context: WorkerContext) -> Outcome:
    """Asks whether a campaign would take the finding for a shipped bug."""
    now, release = shown(bug, context), context.profile.versions["Triton"]
    if now.answer is Answer.PASSES:
        return Outcome(bug, "it does not fail here")
    if now.failure and now.key:
        known = [KnownBug(b.link, b.key, json.dumps(b.finding).encode(), True) for b in shipped.values()]
        found = context.recogniser.find(known, now.key, now.failure)
        bug, same = with_cause(replace(bug, watch=now.watch), now.key, release), found and found.key.id
    else:  # It needs a GPU, so the stored keys are all that there is to go by.
        same = next((each.id for each in shipped.values() if each.key.is_same_bug(bug.key)), None)
    return Outcome(bug, f"it is {same}") if same else Outcome(bug, "", is_new=True)


def one_of_each_cause(findings: Sequence[Candidate]) -> tuple[dict[str, Candidate], list[Candidate]]:
    """Returns by id those to try now, and the rest. Each of the rest may prove to be one that gets added."""
    now: dict[str, Candidate] = {}
    later = []
    for bug, folder in findings:
        if bug.id in now or any(other.key.is_same_bug(bug.key) for other, _ in now.values()):
            later.append((bug, folder))
        else:
            now[bug.id] = bug, folder
    return now, later


def as_added(bug: ShippedBug, folder: Path, shipped: Mapping[str, ShippedBug]) -> Outcome:
    """Two bugs may have the same key, as when each vendor's back end gets one operation wrong.

    The later one then needs another id, and a folder of its own.
    """
    files = {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}
    if any(each.notes.get("cause") == bug.notes["cause"] for each in shipped.values()):
        bug = noted(bug, apart=True)
    if (old := bug.id) in shipped:
        digest = hashlib.sha256(f"{bug.record.target} {bug.record.failure.case.program.text}".encode())
        id = f"{bug.key.identity.kind}-{digest.hexdigest()[:8]}"
        bug = replace(bug, id=id, finding={**bug.finding, "signature": bug.finding["signature"] | {"id": id}})
        files = {
            name.replace(old[-8:], id[-8:]): data.replace(old.encode(), id.encode())
            for name, data in files.items()
        }
    return Outcome(bug, f"added from {folder}", files)
