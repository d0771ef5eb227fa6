"""What the page shows of one finding, from whichever files its folder has."""

import difflib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markupsafe import Markup

from ...executors import Kind
from ...executors.blame import WrongValue
from ...files import require_format
from ...text import printable
from ...triage.shipped import where_known
from .. import details
from ..folder import ATTACHMENTS
from ..ranking import folder_of
from .elements import Picture, picture
from .prose import Section, code, sections

_ATTACHMENTS = ("repro.py", *ATTACHMENTS)
_MOST_CHARACTERS = 300_000
"""A longer file stays out of the page: half a reproducer is of no use."""
_MOST_DIFF_LINES = 300


@dataclass
class Card:
    id: str
    kind: str
    title: str
    status: str
    known: str
    hits: int
    blamed: str
    executor: str = ""
    other_stack: str = ""
    """The stack on which it was found, if the page's figures are those of another."""
    hits_on_this_stack: int = 0
    priority: int | None = None
    reasons: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    """Why it should not be filed."""
    upstream: list[str] = field(default_factory=list)
    file_with: str | None = None
    stage: str = ""
    wrong_value: WrongValue | None = None
    elements: Picture | None = None
    sections: list[Section] = field(default_factory=list)
    files: dict[str, Markup] = field(default_factory=dict)
    ir_diff: Markup | None = None
    notes: list[str] = field(default_factory=list)
    """Each note says what is missing from the card, and why."""

    @property
    def has_wrong_values(self) -> bool:
        return self.kind in (Kind.WRONG_RESULT, Kind.RACE, Kind.DEVICE_FAULT)


def card(entry: dict[str, Any], campaign: Path, stack: str) -> Card:
    """`entry` has been ranked. `stack` is the one that the folder's latest run used."""
    status = "new" if entry.get("new", True) else "known" if entry.get("known") else "seen"
    known, hits, blamed = entry.get("known", ""), entry.get("hits", 1), entry.get("blamed", "")
    card = Card(entry["id"], entry["kind"], entry["title"], status, where_known(known or ""), hits, blamed)
    card.executor, card.hits_on_this_stack = entry.get("executor", ""), entry.get("hits_on_this_stack", 0)
    if entry.get("stack", stack) != stack:
        card.other_stack = entry["stack"]
    card.priority, card.reasons = entry["priority"], entry["priority_reasons"]
    card.objections, card.upstream, card.file_with = (
        entry["do_not_file"],
        entry["upstream"],
        entry["file_with"],
    )
    folder = folder_of(entry, campaign)

    def read(name: str) -> str:
        """A folder may be a download, and the page may be published: nothing outside it is read."""
        file = folder / name
        try:
            if not file.resolve().is_relative_to(campaign.resolve()):
                raise ValueError("it lies outside the folder")
            text = file.read_text(encoding="utf-8", errors="replace")
            if len(text) > _MOST_CHARACTERS:
                raise ValueError("it is too long for the page")
        except FileNotFoundError:
            return ""
        except (OSError, ValueError) as error:
            card.notes.append(f"{name} is left out: {getattr(error, 'strerror', error)}.")
            return ""
        return str(text)

    card.files = {name: code(text) for name in _ATTACHMENTS if (text := read(name))}
    if after := read("after.ir"):
        card.ir_diff = _ir_diff(read("before.ir"), after)
    diff = ""
    if stored := read(details.FILE):
        try:
            diff = _add_details(card, json.loads(stored))
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            card.notes.append(f"{details.FILE} is left out: {error}.")
    elif card.kind in (Kind.WRONG_RESULT, Kind.INTERPRETER):
        card.notes.append(f"No picture of the elements: this finding has no {details.FILE}.")
    card.sections = sections(printable(read("report.md")), _ATTACHMENTS, card.wrong_value is not None)
    if not card.sections:
        card.notes.append("There is no report.md to show.")
    # A diff in the report comes with the reason why both kernels mean the same.
    if diff and not _has_diff(card):
        card.sections.append(Section("Kernel diff", code(diff, "diff"), frozenset({"diff"})))
    if not _has_diff(card) and card.kind != Kind.KERNEL_BUG:
        card.notes.append("No kernel diff: no equivalent kernel was recorded.")
    return card


def _has_diff(card: Card) -> bool:
    return any("diff" in section.languages for section in card.sections)


def _add_details(card: Card, stored: dict[str, Any]) -> str:
    """Returns the kernel diff, if there is one."""
    require_format(stored, details.FORMAT)
    if blame := stored["blame"]:
        card.stage, card.blamed = str(blame["stage"]), card.blamed or str(blame["pass"])
    if stored["lanes"]:
        card.elements = picture(stored["lanes"])
    if value := stored.get("wrong_value"):
        card.wrong_value = WrongValue(**{name: str(text) for name, text in value.items()})
    return str(stored["diff"] or "")


def _ir_diff(before: str, after: str) -> Markup:
    lines = list(
        difflib.unified_diff(before.splitlines(), after.splitlines(), "before.ir", "after.ir", lineterm="")
    )
    if len(lines) > _MOST_DIFF_LINES:
        lines[_MOST_DIFF_LINES:] = [f"@@ {len(lines) - _MOST_DIFF_LINES:,} more lines @@"]
    return code("\n".join(lines), "diff")
