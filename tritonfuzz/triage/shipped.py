"""The bugs that ship with the package, which `reproducers/known.jsonl` holds one to a line."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ..errors import CannotRun
from ..executors.failure import COMPILE, EMULATOR, INTERPRETER, IR
from ..files import DAMAGE, describe_damage, write_whole
from .dedup_key import DedupKey
from .history import Answer, load_answers
from .records import FailureRecord

SHIPPED_FILE = "known.jsonl"
_PACKAGE = Path(__file__).parent.parent
_FILES = (_PACKAGE / "_data" / SHIPPED_FILE, _PACKAGE.parent / "reproducers" / SHIPPED_FILE)
_PREFIX = "reproducers/"
_WITHOUT_GPU = {
    COMPILE: "compile only",
    EMULATOR: "emulation only",
    IR: "emulation only",
    INTERPRETER: "interpreter",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class ShippedBug:
    id: str
    title: str
    found_on: str
    """The release that first showed it."""
    gpu: str = ""
    """The model of a GPU on which it has been seen, if any."""
    releases: Mapping[str, Answer] = field(default_factory=dict)
    upstream: tuple[str, ...] = ()
    """The addresses of its public reports."""
    watch: Mapping[str, str] = field(default_factory=dict)
    """What its script has to check of a buffer beyond the values, such as the memory beside it."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What `scripts/shelf` keeps for the index and the folders. The package does not read it."""
    finding: Mapping[str, Any]
    """Its key, case and target, as in a `repro.json`."""

    @property
    def link(self) -> str:
        """Its name in stored campaigns and nights. It stays the same whether or not the bug has a folder."""
        return _PREFIX + self.id

    @cached_property
    def key(self) -> DedupKey:
        return DedupKey.load(self.finding["signature"], self.id)

    @cached_property
    def record(self) -> FailureRecord:
        return FailureRecord.load(dict(self.finding), self.id)

    @property
    def where_seen(self) -> str:
        """The best evidence that there is for it."""
        if self.gpu:
            return self.gpu
        executor = self.key.identity.executor
        return _WITHOUT_GPU.get(executor or "", f"the {executor} executor")

    def dump(self) -> dict[str, Any]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name))}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> ShippedBug:
        bug = cls(**stored)
        return replace(bug, releases=load_answers(bug.releases), upstream=tuple(bug.upstream))


@dataclass(frozen=True)
class Upstream:
    links: tuple[str, ...] = ()
    """The public reports of the bug."""
    releases: Mapping[str, Answer] = field(default_factory=dict)


def read_shipped(file: Path) -> dict[str, ShippedBug]:
    """Returns the bugs by id."""
    try:
        bugs = [ShippedBug.load(json.loads(line)) for line in file.read_bytes().splitlines()]
    except DAMAGE as error:
        raise CannotRun(f"Cannot read the known bugs in {file}: {describe_damage(error)}.") from error
    return {bug.id: bug for bug in bugs}


def write_shipped(file: Path, bugs: Iterable[ShippedBug]) -> None:
    """Sorts the lines by id, so that two branches which add bugs can be merged."""
    ordered = sorted(bugs, key=lambda bug: bug.id)
    write_whole(file, "".join(json.dumps(b.dump(), separators=(",", ":")) + "\n" for b in ordered).encode())


@cache
def shipped_by_id() -> Mapping[str, ShippedBug]:
    return next((read_shipped(file) for file in _FILES if file.is_file()), {})


def shipped_named(name: str) -> ShippedBug | None:
    """`name` is an id, or a link such as `reproducers/<id>`."""
    return shipped_by_id().get(name.removeprefix(_PREFIX).removesuffix("/"))


def without_folder(folder: Path) -> list[ShippedBug]:
    """Returns the bugs that a folder holds only as lines of its `known.jsonl`."""
    file = folder / SHIPPED_FILE
    bugs = read_shipped(file).values() if file.is_file() else ()
    return [bug for bug in bugs if not (folder / bug.id / "repro.py").is_file()]


def upstream_of(known: str) -> Upstream:
    """`known` says where a bug is recorded. A web address from the user's list is its own link."""
    if known.startswith(("https://", "http://")):
        return Upstream((known,))
    bug = _linked(known)
    return Upstream(bug.upstream, bug.releases) if bug else Upstream()


def where_known(known: str) -> str:
    """Says for a reader where a bug is recorded. An installed package has no folder for a link to name."""
    bug = _linked(known)
    return f"tritonfuzz known {bug.id}" if bug else known


def _linked(known: str) -> ShippedBug | None:
    return shipped_named(known) if known.startswith(_PREFIX) else None
