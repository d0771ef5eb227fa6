"""The files that make up a finding, or a generated case."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from ..executors.blame import OPTIMISED_FILE, UNOPTIMISED_FILE
from ..files import write_whole
from ..mutations import Variant
from ..reference import evaluate
from ..text import printable
from ..triage import Finding
from ..triage.history import RELEASES_FILE
from ..triage.records import dump_variant
from ..triage.shipped import ShippedBug
from . import details
from .filing import filing_facts, with_priority
from .markdown import report
from .ranking import NVIDIA_REPORT
from .script import case_script, finding_script, shipped_script
from .setting import Setting

ATTACHMENTS = ("reproducer.mlir", "test.mlir", "kernel.ptx", "repro_ptx.py", NVIDIA_REPORT)
OPTIONAL_FILES = {"before.ir", "after.ir", OPTIMISED_FILE, UNOPTIMISED_FILE, *ATTACHMENTS, RELEASES_FILE}
"""One report of a bug may have these files, and a shorter one that replaces it may lack them."""


def finding_files(finding: Finding, setting: Setting) -> dict[str, bytes]:
    """Returns the files by name. The two in JSON are for tritonfuzz, and the rest are for people."""
    script, blame = finding_script(finding, setting), finding.blame
    drawn = details.details(finding, setting.profile.capabilities)
    files = {
        "repro.py": script,
        "report.md": report(finding, setting, script),
        "repro.json": json.dumps(finding.record.dump(), indent=1) + "\n",
        details.FILE: json.dumps(drawn | {"filing": filing_facts(finding, setting)}, indent=1) + "\n",
        _test_file(finding.key.id): finding_script(finding, setting, as_test=True),
        "reproducer.mlir": blame and blame.mlir_reproducer,
        "before.ir": blame and blame.ir_before,
        "after.ir": blame and blame.ir_after,
        **{each.file: each.text for each in (blame.listings if blame else ())},
        **{each.name: each.text for each in finding.attachments},
    }
    return {name: text.encode() for name, text in files.items() if text}


def shipped_files(bug: ShippedBug, setting: Setting) -> dict[str, bytes]:
    """Returns those of a finding's files that can be written with no run of its kernel."""
    files = {
        "repro.py": shipped_script(bug, setting),
        "repro.json": json.dumps(bug.record.dump(), indent=1) + "\n",
        _test_file(bug.id): shipped_script(bug, setting, as_test=True),
    }
    return {name: text.encode() for name, text in files.items()}


def _test_file(id: str) -> str:
    return f"test_{id.replace('-', '_')}.py"


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in OPTIONAL_FILES - files.keys():
        (folder / name).unlink(missing_ok=True)
    for name, data in files.items():
        write_whole(folder / name, data)


def refresh_report(folder: Path) -> bool:
    """Brings a finding's report up to date with its `releases.json`.

    It returns False for a report that an earlier version wrote, which has no such parts.
    """
    file, stored = folder / "report.md", folder / details.FILE
    if not (file.is_file() and stored.is_file()):
        return False
    if not (filing := json.loads(stored.read_bytes()).get("filing")):
        return False
    write_whole(file, with_priority(file.read_bytes().decode(), filing, folder).encode())
    return True


def filing_command(title: str, folder: Path) -> str:
    """The command that would file a finding. tritonfuzz never runs it."""
    options = ["--repo", "triton-lang/triton", f"--title={' '.join(printable(title).split())}", "--body-file"]
    return shlex.join(["gh", "issue", "create", *options, str(folder / "report.md")])


def write_case(variant: Variant, setting: Setting, script: Path) -> None:
    evaluation = evaluate(variant.case, setting.profile.capabilities)
    script.write_text(case_script(variant, evaluation, setting), encoding="utf-8")
    script.with_suffix(".json").write_text(
        json.dumps(dump_variant(variant), indent=1) + "\n", encoding="utf-8"
    )
