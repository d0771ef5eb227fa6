"""The text of `reproducers/README.md`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from tritonfuzz.case import Language
from tritonfuzz.executors import Kind
from tritonfuzz.stacks.releases import LATEST_KNOWN, release_order
from tritonfuzz.triage.history import History
from tritonfuzz.triage.shipped import ShippedBug

from .causes import Cause, causes_with_folders, is_alive, priority

LAST_RELEASE = "939a3db"
"""The last release of tritonfuzz. A bug that has no `first_shipped` came after it."""

_HEAD = """\
# Reproducers

tritonfuzz has found {causes} causes of bugs that are alive in Triton {latest}. Each has a folder, as tritonfuzz wrote it
([the files](../docs/findings.md#files)). [`known.jsonl`](known.jsonl) holds all {bugs} [shipped bugs](../docs/findings.md#shipped-bugs),
with those that are fixed and those that repeat a cause. Campaigns list them all as known.

    tritonfuzz replay reproducers/*/        which of the folders' bugs does this stack have?
    tritonfuzz replay reproducers/          which of all the shipped bugs?
    tritonfuzz bisect reproducers/<id>      which releases have this one?
    tritonfuzz known <id>                   show one that has no folder

## Causes by kind and target

In brackets are the {new} that tritonfuzz {last} did not ship under any id. A cause counts for the target of its folder, and may show on others.
"""
_LIST = """
## Alive in {latest}

The order is that of [priority](../docs/priority.md), which is the first column. **New** marks a cause that tritonfuzz {last} did not ship.
Bugs share a row if [blame](../docs/findings.md#grouping) gives them one cause on {latest}; two rows may still have one fix, most likely among the
crashes of one pass. The descriptions and the matches with upstream's reports are model-labelled, and a row with no link may have
a report that was not found. A GPU's name means that this GPU has shown the bug, in this kernel or in the one that it was reduced from.
"""
_FOUNDING = """
## From the founding reports

tritonfuzz was conceived from five public reports. Only one is of a miscompile in Triton itself. The others are about a vendor's fork, another back end, and speed.
"""
_TAIL = """
## Keeping this folder

This page is generated. In a checkout, `python -m scripts.shelf COMMAND` does the following, and then writes the page again.

| Command | Does |
|---|---|
| `add CAMPAIGN... --triton {latest}` | Adds the findings that are no shipped bug, with their folders. For one finding, it takes `--title` and `--upstream`. `--apart` adds one that blame mistakes for a shipped bug |
| `survey --triton {latest}` | Runs each bug whose cause on that release is not on record. After a change to the keys, `--again` also runs the miscompiles on record |
| `write --triton {latest}` | Writes the folders that are missing or stale. With a GPU, those that only emulation has shown are stale too |
| `index` | Removes the folders that no longer belong. Run it after editing a title or a link in `known.jsonl` |

The first three take `--jobs` and the [stack options](../docs/stacks.md), so with `--triton FOLDER` they need no network.
"""


def index_text(bugs: Mapping[str, ShippedBug], folder: Path) -> str:
    causes = causes_with_folders(bugs)
    alive = [cause for cause in causes if is_alive(cause.holder)]
    founding = [cause for cause in causes if any(bug.notes.get("founding") for bug in cause.bugs)]
    words = {"latest": LATEST_KNOWN, "last": LAST_RELEASE}
    new = sum(cause.is_new for cause in alive)
    columns = ("", "Bug", "Kind", "Target", "Blamed", "Confirmed", "Upstream")
    parts = [
        _HEAD.format(causes=len(alive), bugs=len(bugs), new=new, **words),
        *_counts(alive),
        _LIST.format(**words),
        *_table(columns, ((str(priority(cause.holder).level), *_cells(cause, folder)) for cause in alive)),
        _FOUNDING,
        *_table((*columns[1:], "Releases"), ((*_cells(c, folder), _releases(c.holder)) for c in founding)),
        _TAIL.format(**words),
    ]
    return "\n".join(parts)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield f"| {' | '.join(heads)} |"
    yield "|" + "---|" * len(heads)
    yield from ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def _counts(causes: Sequence[Cause]) -> Iterator[str]:
    present = Counter(cause.holder.key.identity.kind for cause in causes)
    kinds = [kind for kind in Kind if present[kind]]

    def row(name: str, some: Sequence[Cause]) -> list[str]:
        groups = [[cause for cause in some if cause.holder.key.identity.kind is kind] for kind in kinds]
        return [name, *map(_count, [*groups, some])]

    targets = sorted(
        {_target(cause.holder) for cause in causes}, key=lambda name: (name[:3], len(name), name)
    )
    rows = [row(name, [cause for cause in causes if _target(cause.holder) == name]) for name in targets]
    rows += [row("**All**", causes), row("Of those, in Gluon", [c for c in causes if _is_gluon(c.holder)])]
    return _table(("Target", *kinds, "All"), rows)


def _count(causes: Sequence[Cause]) -> str:
    new = sum(cause.is_new for cause in causes)
    return f"{len(causes)} ({new})" if new else str(len(causes) or "")


def _target(bug: ShippedBug) -> str:
    return str(bug.record.target or "none")


def _is_gluon(bug: ShippedBug) -> bool:
    return bug.record.failure.case.program.language is Language.GLUON


def _since(bug: ShippedBug) -> str:
    last_good = History(bug.releases).last_good
    return f" (a regression from {last_good})" if last_good else ""


def _cells(cause: Cause, folder: Path) -> tuple[str, ...]:
    bug = cause.holder
    has_report = (folder / bug.id / "report.md").is_file()
    named = f"[{bug.title}]({bug.id}/report.md)" if has_report else f"{bug.title} (`{bug.id}`, no folder yet)"
    others = ", ".join(f"`{each.id}`{_since(each)}" for each in cause.bugs if each is not bug)
    return (
        ("**New.** " if cause.is_new else "") + named + _since(bug) + (f". Also {others}" if others else ""),
        bug.key.identity.kind,
        _target(bug),
        bug.notes.get("blamed", bug.key.blamed),
        bug.where_seen,
        ", ".join(f"[{re.split('[/#]', link.rstrip('/'))[-1]}]({link})" for link in cause.upstream),
    )


def _releases(bug: ShippedBug) -> str:
    return ", ".join(f"{name} {bug.releases[name]}" for name in sorted(bug.releases, key=release_order))
