import json
import math
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from tests.cli.command import tritonfuzz
from tests.executors.running import compiled
from tests.shipped import with_shipped_json
from tritonfuzz.errors import CannotRun
from tritonfuzz.executors import Identity, Symptom
from tritonfuzz.oracle import Oracle
from tritonfuzz.reference import Capabilities, Unevaluable, analyse, evaluate
from tritonfuzz.report import filing_command
from tritonfuzz.triage import DedupKey
from tritonfuzz.triage.blaming import blame
from tritonfuzz.triage.features import features_of
from tritonfuzz.triage.known import KnownBug, listed_bugs, mark_known, shipped_bugs
from tritonfuzz.triage.recogniser import Recogniser

# A cache modifier with an eviction policy, which ptxas refuses under every release.
CRASH = "compile-crash-1ea22f67"


def shipped(name):
    return next(bug for bug in shipped_bugs() if bug.link.endswith(name))


@pytest.fixture(scope="module")
def oracle(workers, profile):
    return Oracle(workers, profile)


@pytest.fixture(scope="module")
def found(oracle):
    record = shipped(CRASH).record
    failure = compiled(oracle, record.variant.case, record.target).failure
    blamed = blame(failure, oracle.inputs(failure.case), oracle, math.inf)
    return replace(
        record, key=DedupKey.of_blamed(failure, blamed, features_of(failure.case, oracle.capabilities))
    )


def recognised(bugs, oracle, found):
    return Recogniser(oracle).find(bugs, found.key, found.failure)


def is_valid(case, capabilities):
    """A bug of a later release may need a feature that this one lacks."""
    try:
        analyse(case, capabilities)
        evaluate(case, capabilities)
    except Unevaluable:
        return False
    return True


def test_every_shipped_bug_opens_and_is_valid(capabilities):
    bugs = shipped_bugs()
    assert len(bugs) > 200
    for bug in bugs:
        assert any(is_valid(bug.record.variant.case, each) for each in (capabilities, Capabilities())), (
            bug.link
        )


def test_a_shipped_bug_is_recognised(oracle, found):
    assert recognised(shipped_bugs(), oracle, found).link == f"reproducers/{CRASH}"


def test_a_bug_is_recognised_though_its_message_has_changed(oracle, found):
    older = replace(found.key, identity=Identity("compile", Symptom.COMPILE_CRASH, "cubin", "other words"))
    bug = KnownBug.of("link", replace(found, key=older))
    assert recognised([bug], oracle, found) is bug


def test_a_bug_that_the_stack_has_fixed_hides_nothing(oracle, found):
    compiles = shipped("wrong-result-edab5df9").record.variant
    bug = KnownBug.of("link", replace(found, variant=compiles))
    assert recognised([bug], oracle, found) is None


def test_marking_again_replaces_the_link(tmp_path, found):
    path = tmp_path / "known.json"
    mark_known(path, found, "first")
    mark_known(path, shipped("wrong-result-edab5df9").record, "another")
    mark_known(path, found, "second")
    assert [bug.link for bug in listed_bugs(path)] == ["second", "another"]


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2, "bugs": []}', '{"format": 1, "bugs": [{}]}'])
def test_a_damaged_list_is_refused_and_left_as_it_is(tmp_path, found, text):
    path = tmp_path / "known.json"
    path.write_text(text)
    with pytest.raises(CannotRun, match=r"known\.json"):
        mark_known(path, found, "link")
    assert path.read_text() == text


def test_the_command_line_marks_and_lists(tmp_path):
    path, link = tmp_path / "known.json", "https://example.org/issues/1"
    folder = with_shipped_json(CRASH, tmp_path / CRASH)
    assert tritonfuzz("known", folder, "--link", link, "--known", path).returncode == 0
    assert json.loads(path.read_text())["format"] == 1
    assert link in tritonfuzz("known", "--known", path).stdout
    assert tritonfuzz("known", folder, "--known", path).returncode == 2


def test_git_bisect_skips_a_script_that_cannot_run(tmp_path):
    scripts = {"print('PASS')": 0, "print('FAIL'); raise SystemExit(1)": 1, "import no_such_module": 125}
    for text, status in scripts.items():
        (tmp_path / "repro.py").write_text(text)
        assert tritonfuzz("replay", "--git-bisect", tmp_path / "repro.py").returncode == status


def test_a_title_stays_one_word_of_the_filing_command():
    title = "--web `touch x`; $(y) 'z' \"w\""
    words = shlex.split(filing_command(title, Path("a b")))
    assert words[-3:] == [f"--title={title}", "--body-file", "a b/report.md"]
