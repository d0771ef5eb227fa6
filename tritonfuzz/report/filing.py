"""The parts of a report that say whether to file it. They are rewritten when `bisect` learns more."""

from pathlib import Path
from typing import Any

from ..triage import Finding
from ..triage.history import read_releases
from ..triage.priority import LOWEST, Priority
from ..triage.shipped import where_known
from .markup import escaped
from .ranking import NVIDIA_REPORT, is_fork, priority_of
from .setting import Setting

PRIORITY = "Priority"
_FIRST_SECTION, _ENVIRONMENT = "\n\n#### ", "\n\n### Environment details"
_PRIORITY = f"\n\n#### {PRIORITY}\n\n"


def filing_facts(finding: Finding, setting: Setting) -> dict[str, Any]:
    """Returns all that those parts are made from, which `details.json` keeps."""
    versions = setting.profile.versions
    return {
        "kind": finding.failure.kind.value,
        "facts": finding.facts.dump(),
        "known": finding.known,
        "triton": versions.get("Triton"),
        "fork": is_fork(versions),
        "nvidia": any(each.name == NVIDIA_REPORT for each in finding.attachments),
    }


def with_priority(report: str, filing: dict[str, Any], folder: Path | None = None) -> str:
    """Puts any warning below the report's title, and the priority after its last section.

    A compiler's words stand only between the first section and the last, so they cannot move either part.
    """
    priority = priority_of(filing, filing["fork"], read_releases(folder) if folder else None)
    head, first, rest = report.partition(_FIRST_SECTION)
    body, environment, versions = rest.rpartition(_ENVIRONMENT)
    if not environment:
        raise ValueError("it has lost the headings that tritonfuzz wrote")
    earlier, heading, last = body.rpartition(_PRIORITY)
    if heading and "\n" not in last:
        body = earlier
    lead = [paragraph for paragraph in head.split("\n\n") if not paragraph.startswith("> ")]
    section = (
        f"{_PRIORITY}{priority.level} on a scale of 1 (highest) to {LOWEST}. {' '.join(priority.reasons)}"
    )
    warnings = [f"> {warning}" for warning in _warnings(priority, filing["nvidia"])]
    return "".join(["\n\n".join([*lead, *warnings]), first, body, section, environment, versions])


def _warnings(priority: Priority, is_for_nvidia: bool) -> list[str]:
    if objections := priority.objections:
        places = ", ".join(map(escaped, priority.upstream or [where_known(priority.known)]))
        see = f" See: {places}" if priority.known else ""
        return [f"**Do not file this.** {' '.join(objections)}{see}"]
    if is_for_nvidia:
        return [f"**File this with NVIDIA, not with Triton.** `{NVIDIA_REPORT}` is the report for them."]
    return []
