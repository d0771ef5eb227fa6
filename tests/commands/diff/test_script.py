"""What counts as a regression between two checks of a user's code."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cli.command import summary_of
from tritonfuzz.capture import Place
from tritonfuzz.commands.check import CheckedKernel, Request, Results
from tritonfuzz.commands.check.kernels import Part, Subject
from tritonfuzz.commands.check.session import NothingLaunched
from tritonfuzz.commands.diff.outputs import write_outputs
from tritonfuzz.commands.diff.script import diff_script
from tritonfuzz.engine import EngineOptions
from tritonfuzz.executors import Identity, Symptom
from tritonfuzz.stacks import Stack
from tritonfuzz.stacks.worker.capture.pytest_hooks import UnderCheck
from tritonfuzz.triage import DedupKey, FindingRecord


def crash(message):
    key = DedupKey(Identity("compile", Symptom.COMPILE_CRASH, "Pass", message))
    return FindingRecord(key.id, f"Pass fails: {message}", key, 1, 1, "3.6.0", True, "")


def results(profile, outcomes, **fields):
    kernels, findings = [], {}
    for name, outcome in outcomes.items():
        subject = Subject(Part.LAUNCH, counts=Counter(["compile/passed", "emulator/passed"]))
        if outcome == "refused":
            subject = Subject(Part.LAUNCH, refusals=["Triton refuses it: no"])
        elif outcome:
            findings[outcome.id], subject.findings[outcome.id] = outcome, outcome.key.identity
        kernels.append(CheckedKernel(name, Place("ops.py", 1, ""), [subject]))
    return Results(
        profile,
        Request(("s.py",), Path(), EngineOptions(Stack())),
        kernels,
        findings,
        interrupted=False,
        **fields,
    )


@pytest.fixture
def titles(tmp_path):
    def compare(before, after):
        def check(request):
            request.folder.mkdir(exist_ok=True)
            if isinstance(outcome := before if request.folder.name == "base" else after, Exception):
                raise outcome
            return outcome

        diff_script(replace(before.request, folder=tmp_path), Stack(), check)
        return sorted(entry["title"] for entry in write_outputs(tmp_path, fail_on_slow=False))

    return compare


def test_only_what_is_new_on_the_head_is_a_regression(profile, titles, tmp_path):
    before = {"both": crash("old words"), "breaks": None, "mended": crash("gone"), "declined": None}
    after = {"both": crash("new words"), "breaks": crash("fresh"), "mended": None, "declined": "refused"}
    old, new = {"t.py::a": "KeyError"}, {"t.py::a": "KeyError", "t.py::b": "ImportError"}
    found = titles(results(profile, before, failed_tests=old), results(profile, after, failed_tests=new))
    assert found == ["Pass fails: fresh", "declined no longer compiles", "t.py::b fails: ImportError"]
    summary = summary_of(tmp_path)
    assert [each["title"] for each in summary["on_both"] + summary["fixed"]] == [
        "Pass fails: new words",
        "Pass fails: gone",
    ]


def test_a_script_that_no_longer_imports_is_a_regression(profile, titles):
    gone = NothingLaunched("The script raised ImportError.", profile, "Traceback")
    assert titles(results(profile, {"k": None}), gone) == ["The script raised ImportError"]


def test_a_script_that_fails_on_both_is_a_regression_only_if_it_ends_sooner(profile, titles):
    before = results(profile, {"first": None, "second": None}, script_failed=True, trouble="It raised late.")
    assert titles(before, before) == []
    after = results(profile, {"first": None}, script_failed=True, trouble="It raised early.")
    assert titles(before, after) == ["It raised early"]


def test_a_test_whose_file_the_base_cannot_import_is_no_regression(profile, titles):
    before = results(profile, {"k": None}, failed_tests={"new.py": "ImportError"})
    after = results(profile, {"k": None}, failed_tests={"new.py::a": "KeyError", "old.py": "ImportError"})
    assert titles(before, after) == ["old.py fails: ImportError"]


def test_a_failure_that_still_waits_leaves_the_comparison_undecided(profile, titles, tmp_path):
    after = results(profile, {"k": None})
    after.kernels[0].subjects[0].waiting = 1
    assert titles(results(profile, {"k": None}), after) == []
    assert summary_of(tmp_path)["untested"].startswith("Time ran out")


def test_a_file_that_pytest_cannot_import_is_reported_as_a_failed_test(tmp_path, monkeypatch):
    (tmp_path / "test_gone.py").write_text("from os import gone")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    said = []
    hooks = UnderCheck(
        SimpleNamespace(reporter=SimpleNamespace(begin_test=said.append, note_error=said.append))
    )
    pytest.main([str(tmp_path), f"--rootdir={tmp_path}", "--import-mode=importlib"], [hooks])
    test, error, afterwards = said
    assert (test, type(error), afterwards) == ("test_gone.py", ImportError, "")
