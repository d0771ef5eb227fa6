"""Looking next to a campaign's findings, since a rewrite that is wrong for one operator or type often is for
another.

Most neighbours of a finding hit its own bug again, and each hit costs triage. So their share is small, does
not follow its reward, and falls to nothing as the findings are used.
"""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ...choices import Choices
from ...engine import Store
from ...errors import CannotRun
from ...executors import Kind
from ...triage import FindingRecord
from ...triage.records import load_stored
from .plan import Plan
from .variants import pack

MOST_SHARE = 0.015
MOST_USES = 24
"""The neighbours that one finding gets, over all runs in the folder."""
_USES_IF_KNOWN = 2
"""Earlier campaigns have looked beside a known bug already."""
_BARREN = (Kind.INTERPRETER, Kind.SLOW_CODE, Kind.COMPILE_HANG)
"""Each neighbour of a hang that hangs too would cost the whole compile limit."""


class Siblings:
    def __init__(self, plan: Plan, store: Store) -> None:
        self._store = store
        # A run that was asked for certain kernels may share its folder with the findings of others.
        self._wanted = not plan.kernels and not plan.corpus
        self._uses = Counter[str](store.get("sibling_uses", {}, _read_uses))

    def parent(self, choices: Choices) -> bytes:
        """Returns a finding's packed case if the next variant is to be its neighbour, and else nothing."""
        if not self._wanted or not choices.chance(MOST_SHARE):
            return b""
        findings = self._store.findings
        left = {id: max(_due(each) - self._uses[id], 0) for id, each in findings.items()}
        if choices.below(MOST_USES) >= max(left.values(), default=0):
            return b""
        id = choices.weighted(left)
        packed = self._packed(findings[id])
        self._uses[id] = self._uses[id] + 1 if packed else MOST_USES
        return packed

    def _packed(self, finding: FindingRecord) -> bytes:
        with suppress(CannotRun):  # Its files are gone.
            stored = load_stored(self._store.folder / finding.folder)
            case, target = stored.variant.case, stored.record and stored.record.target
            if not case.is_captured:
                # On every other target, a neighbour would cost as much again and mostly repeat itself.
                return pack(replace(case, written_for=str(target)) if target else case)
        return b""

    def save(self) -> None:
        self._store.set(sibling_uses=self._uses)


def _read_uses(stored: Mapping[str, int]) -> dict[str, int]:
    return {id: min(int(uses), MOST_USES) for id, uses in stored.items()}


def _due(finding: FindingRecord) -> int:
    if finding.key.identity.kind in _BARREN or finding.key.is_minor or finding.facts.unfinished:
        return 0
    return _USES_IF_KNOWN if finding.known else MOST_USES
