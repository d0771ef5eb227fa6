"""Bugs that need no new report: those that ship with the package, and those in the user's own list."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import CannotRun
from ..executors import Failure
from ..files import DAMAGE, describe_damage, require_format, write_whole
from ..stacks import Profile
from ..stacks.releases import release_order
from .dedup_key import DedupKey
from .history import Answer
from .records import FailureRecord
from .shipped import shipped_by_id, upstream_of

FORMAT = 1
_RELEASE = re.compile(r"\d+\.\d+\.\d+")


@dataclass(frozen=True, eq=False)
class KnownBug:
    link: str
    """Where it is recorded: the user's link, or `reproducers/<id>` for a shipped one."""
    key: DedupKey
    stored: bytes
    """Its reduced case as JSON. Every runner is sent hundreds of bugs, and reads few."""
    shipped: bool = False

    @classmethod
    def of(cls, link: str, record: FailureRecord, shipped: bool = False) -> KnownBug:
        return cls(link, record.key, json.dumps(record.dump()).encode(), shipped)

    @property
    def record(self) -> FailureRecord:
        return FailureRecord.load(json.loads(self.stored), self.key.id)


def is_back(bug: KnownBug, failure: Failure, profile: Profile) -> bool:
    """Whether the last release up to the stack's own had fixed a shipped bug that the stack shows.

    The releases were tried for the bug's own target, so that is all that they speak for.
    """
    answers = upstream_of(bug.link).releases
    if (
        profile.fork
        or failure.target != bug.record.target
        or not (own := _RELEASE.match(profile.versions["Triton"]))
    ):
        return False
    earlier = sorted(
        (each for each in answers if release_order(each) <= release_order(own[0])), key=release_order
    )
    said = [answers[each] for each in earlier if answers[each] in (Answer.FAILS, Answer.PASSES)]
    return Answer.FAILS in said and said[-1] is Answer.PASSES


def shipped_bugs() -> list[KnownBug]:
    bugs = shipped_by_id().values()
    return [KnownBug(bug.link, bug.key, json.dumps(bug.finding).encode(), shipped=True) for bug in bugs]


def listed_bugs(path: Path) -> list[KnownBug]:
    """Reads the user's list. One that does not exist yet is empty."""
    try:
        return [
            KnownBug.of(entry["link"], FailureRecord.load(entry["finding"], entry.get("id", "")))
            for entry in _entries(path)
        ]
    except DAMAGE as error:
        raise CannotRun(f"Cannot read the list of known bugs {path}: {describe_damage(error)}.") from error


def mark_known(path: Path, record: FailureRecord, link: str) -> None:
    bugs = {bug.key.id: bug for bug in [*listed_bugs(path), KnownBug.of(link, record)]}
    entries = [{"id": id, "link": bug.link, "finding": bug.record.dump()} for id, bug in bugs.items()]
    write_whole(path, (json.dumps({"format": FORMAT, "bugs": entries}, indent=1) + "\n").encode())


def _entries(path: Path) -> Any:
    if not path.exists():
        return []
    stored = json.loads(path.read_bytes())
    require_format(stored, FORMAT)
    return stored["bugs"]
