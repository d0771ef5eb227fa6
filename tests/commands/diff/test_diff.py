"""`tritonfuzz diff` between two stacks that each have a fault of their own planted in the PTX."""

import json
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from tests.cli.command import PLANTED_FOLDER, PLANTED_STACK, ROOT, summary_of, tritonfuzz
from tests.commands.fuzz import triggers
from tests.executors.planted_ptx import HOOK, MAXIMUM, TOTAL
from tritonfuzz.mutations import Variant
from tritonfuzz.triage.records import dump_variant

SETTINGS = """
[stacks.old]
environment = { PLANTED = "barrier" }
[stacks.new]
environment = { PLANTED = "maximum" }
"""
OPTIONS = ("--device", "none", "--jobs", 1, "--no-shipped", "--no-lines", "--setup", HOOK)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff")
    (folder / "tritonfuzz.toml").write_text(SETTINGS)
    for name, case in {"maximum": MAXIMUM, "total": TOTAL}.items():
        (folder / "stored" / name).mkdir(parents=True)
        (folder / "stored" / name / "repro.json").write_text(
            json.dumps(dump_variant(Variant(case, (), case)))
        )
    search = ("--stored", "stored", "--count", 1, "--seed", 0, "--kernel", "rope")
    ended = tritonfuzz(
        "diff", "--base", "old", "--head", "new", *OPTIONS, *search, cwd=folder, PYTHONPATH=str(ROOT)
    )
    assert (ended.returncode, ended.stderr) == (1, ""), ended.stdout
    return SimpleNamespace(folder=folder / "diff", summary=summary_of(folder / "diff"))


def test_only_what_the_head_breaks_is_a_finding(compared):
    (finding,) = compared.summary["findings"]
    assert (finding["kind"], finding["new"], compared.summary["tool_errors"]) == ("wrong-result", True, 0)
    assert "tl.maximum(" in (compared.folder / finding["reproducer"]).read_text()


def test_what_only_the_base_gets_wrong_is_listed_as_fixed(compared):
    (fixed,) = compared.summary["fixed"]
    assert fixed["kind"] == "race" and "tl.sum(" in (compared.folder / fixed["case"]).read_text()


def test_code_that_is_the_same_on_both_is_not_run(compared):
    summary = compared.summary
    assert (summary["stored_cases"], summary["compiles"]) == (2, {"identical": 1, "differing": 2})
    assert sum(summary["lanes"]["emulator"].values()) == 2


def test_it_leaves_a_comment_junit_and_the_page(compared):
    title = compared.summary["findings"][0]["title"]
    (failure,) = ElementTree.parse(compared.folder / "junit.xml").iter("failure")
    comment = (compared.folder / "comment.md").read_text()
    assert failure.get("message") == title and comment.startswith("### tritonfuzz: 1 regression\n")
    assert "Fails only on the base (1)" in comment and title in (compared.folder / "index.html").read_text()


def test_each_stack_has_a_device_of_its_own(tmp_path, capabilities):
    (tmp_path / "tritonfuzz.toml").write_text(
        '[stacks.old]\nenvironment = { PLANTED = "" }\n[stacks.new]\nenvironment = { PLANTED = "scan" }'
    )
    seed = triggers.seed_for(triggers.short_reverse_scan, "linear_recurrence", capabilities)
    search = ("--source", "corpus", "--kernel", "linear_recurrence", "--count", 1, "--seed", seed)
    stacks = ("--base", "old", "--head", "new", *PLANTED_STACK, "--jobs", 1, "--no-shipped", "--no-lines")
    ended = tritonfuzz("diff", *stacks, *search, cwd=tmp_path, PYTHONPATH=str(PLANTED_FOLDER))
    assert (ended.returncode, ended.stderr) == (1, ""), ended.stdout
    (finding,) = summary_of(tmp_path / "diff")["findings"]
    assert (finding["kind"], finding["executor"]) == ("wrong-result", "device")
