"""Which of the known bugs share a cause, and which of those holds the cause's folder.

A bug's `notes` may have these keys:

    first_shipped   the first release of tritonfuzz that held it
    founding        true if it is the bug of a report that tritonfuzz was conceived from
    same_as         the id of a bug that has the same cause, although blame tells the two apart
    apart           true if it has a cause of its own, although blame gives it that of another
    cause, blamed   what its case shows on `surveyed`, a release of Triton
    facts           what triage measured when its folder was written
    written         the release on which its folder was written, and whether a GPU ran it then
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tritonfuzz.report.ranking import importance
from tritonfuzz.stacks.releases import LATEST_KNOWN
from tritonfuzz.triage.documented import limits_met
from tritonfuzz.triage.history import Answer, History
from tritonfuzz.triage.priority import Facts, Priority
from tritonfuzz.triage.shipped import ShippedBug


def noted(bug: ShippedBug, **notes: Any) -> ShippedBug:
    return replace(bug, notes={**bug.notes, **notes})


def is_alive(bug: ShippedBug) -> bool:
    return bug.releases.get(LATEST_KNOWN) is Answer.FAILS


def priority(bug: ShippedBug) -> Priority:
    facts = Facts.load(bug.notes.get("facts", {}))
    if facts.limits is None:
        limits = limits_met(bug.record.failure.case, bug.record.target)
        facts = replace(facts, minor=bug.key.is_minor, limits=limits)
    return Priority(bug.key.identity.kind, facts, History(bug.releases))


def _rank(bug: ShippedBug) -> tuple[Any, ...]:
    """The order of a campaign's findings."""
    own = priority(bug)
    entry = {
        "priority": own.level,
        "do_not_file": own.objections,
        "in_latest": own.history.in_latest,
        "regression": own.history.is_regression,
        "kind": own.kind,
        "facts": own.facts.dump(),
        "statements": len(bug.record.failure.case.program.statements),
    }
    return *importance(entry), bug.id


@dataclass(frozen=True)
class Cause:
    bugs: tuple[ShippedBug, ...]

    @cached_property
    def holder(self) -> ShippedBug:
        """A folder that has been written stays with its bug, so that links to it last."""
        living = [bug for bug in self.bugs if is_alive(bug)] or self.bugs
        return min(living, key=lambda bug: ("written" not in bug.notes, _rank(bug)))

    @property
    def release(self) -> str:
        """The release that its folder is for."""
        return LATEST_KNOWN if is_alive(self.holder) else self.holder.found_on

    @property
    def upstream(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(link for bug in (self.holder, *self.bugs) for link in bug.upstream))

    @property
    def is_new(self) -> bool:
        """Whether no release of tritonfuzz has shipped it, under any id."""
        return not any("first_shipped" in bug.notes for bug in self.bugs)


def causes_with_folders(bugs: Mapping[str, ShippedBug]) -> list[Cause]:
    """Returns the causes that are alive or founding, the most important first."""
    groups = defaultdict(list)
    for bug in bugs.values():
        groups[_cause_of(bug, bugs)].append(bug)
    kept = (
        Cause(tuple(group))
        for group in groups.values()
        if any(is_alive(bug) or bug.notes.get("founding") for bug in group)
    )
    return sorted(kept, key=lambda cause: _rank(cause.holder))


def _cause_of(bug: ShippedBug, bugs: Mapping[str, ShippedBug]) -> str:
    bug = bugs[bug.notes.get("same_as", bug.id)]
    is_told = is_alive(bug) and bug.notes.get("surveyed") == LATEST_KNOWN and not bug.notes.get("apart")
    return bug.notes["cause"] if is_told else bug.id
