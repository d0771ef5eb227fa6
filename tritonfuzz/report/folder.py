"""The files that make up a finding, or a generated case."""

import json
from pathlib import Path

from ..campaign import Setting
from ..mutations import Variant
from ..reference import evaluate
from ..triage import Finding
from ..triage.finding import dump_variant
from .markdown import report
from .script import case_script, finding_script


def write_finding(finding: Finding, setting: Setting, folder: Path) -> None:
    """`repro.py` and `report.md` for people; `repro.json` is the same case for `tritonfuzz reduce`."""
    script = finding_script(finding, setting)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "repro.py").write_text(script, encoding="utf-8")
    (folder / "report.md").write_text(report(finding, setting, script), encoding="utf-8")
    (folder / "repro.json").write_text(json.dumps(finding.suspect.dump(), indent=1) + "\n", encoding="utf-8")


def write_case(variant: Variant, setting: Setting, script: Path) -> None:
    evaluation = evaluate(variant.case, setting.profile.dialect)
    script.write_text(case_script(variant, evaluation, setting), encoding="utf-8")
    script.with_suffix(".json").write_text(
        json.dumps(dump_variant(variant), indent=1) + "\n", encoding="utf-8"
    )
