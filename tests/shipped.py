"""Shipped bugs as test data. Their folders come and go with Triton's releases, and their records stay."""

import json
from pathlib import Path

from tritonfuzz.triage.shipped import shipped_by_id

OLD_FINDINGS = Path(__file__).parent / "old_findings"
"""Folders as an early version of tritonfuzz wrote them."""


def shipped_record(id):
    return shipped_by_id()[id].record


def shipped_json(id):
    """A copy of what the bug's `repro.json` would hold."""
    return json.loads(json.dumps(shipped_by_id()[id].finding))


def with_shipped_json(id, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "repro.json").write_text(json.dumps(shipped_json(id)))
    return folder
