"""A shipped bug needs no folder to be shown, written out or replayed."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.cli.command import lint
from tritonfuzz.cli.replay import replay
from tritonfuzz.commands import shipped
from tritonfuzz.commands.nightly.replays import scripts_in
from tritonfuzz.commands.shipped import ShippedRunner, ShippedWriter
from tritonfuzz.errors import CannotRun
from tritonfuzz.stacks import Replay, ScriptResult, Stack
from tritonfuzz.triage.records import load_stored
from tritonfuzz.triage.replaying import script_runner
from tritonfuzz.triage.shipped import (
    SHIPPED_FILE,
    read_shipped,
    shipped_by_id,
    upstream_of,
    where_known,
    write_shipped,
)

CRASH, WRONG, INTERPRETER = "compile-crash-78d320f0", "wrong-result-d5f251b7", "interpreter-560daf49"
"""Bugs of Triton 3.6.0 that 3.9.0 has fixed."""


@pytest.fixture
def probed(monkeypatch, profile):
    monkeypatch.setattr(shipped, "probe", lambda workers, targets: profile)


def test_a_wrong_result_fails_when_it_is_replayed_from_its_record(probed):
    runner = ShippedRunner.around(script_runner(Stack(device="none")), {Path(WRONG): shipped_by_id()[WRONG]})
    result = runner.run(Path(WRONG))
    assert result.replay is Replay.FAIL and "elements are wrong" in result.output


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ([CRASH, f"reproducers/{WRONG}"], [CRASH, WRONG]),
        (["--shipped"], list(shipped_by_id())),
        (["."], [INTERPRETER]),
    ],
    ids=["an id and a link", "all", "a folder with the file"],
)
def test_replay_needs_no_folder_of_a_bug(tmp_path, monkeypatch, words, ids):
    monkeypatch.chdir(tmp_path)
    write_shipped(tmp_path / SHIPPED_FILE, [shipped_by_id()[INTERPRETER]])
    monkeypatch.setattr(ShippedRunner, "run", lambda self, path, stop: ScriptResult(Replay.PASS, ""))
    done = CliRunner().invoke(replay, [*words, "--jobs", "1"])
    assert [line.split()[1] for line in done.output.splitlines()[:-1]] == ids


@pytest.mark.parametrize("id", [CRASH, WRONG, INTERPRETER])
def test_a_bug_is_written_out_with_its_id_and_its_case(probed, tmp_path, id):
    bug = shipped_by_id()[id]
    ShippedWriter(Stack()).write(bug, tmp_path)
    record = load_stored(tmp_path).record
    assert (record.key.id, record.dump()) == (id, bug.record.dump())
    assert id in (tmp_path / "repro.py").read_text() and lint(tmp_path / "repro.py") == ""


def test_the_script_of_a_stray_store_watches_the_memory_beside_the_buffer(probed, tmp_path):
    ShippedWriter(Stack()).write(
        replace(shipped_by_id()[WRONG], watch={"out_ptr": "its surroundings"}), tmp_path
    )
    assert 'check("out_ptr", out_ptr_storage' in (tmp_path / "repro.py").read_text()


def test_the_script_of_a_wrong_sign_allows_for_no_rounding(probed, tmp_path):
    bounded = shipped_by_id()["wrong-result-b2cbeaf4"]
    for watch in ({}, {"out_ptr": "the signs of zeros"}):
        ShippedWriter(Stack()).write(replace(bounded, watch=watch), tmp_path)
        assert ("bounds = " in (tmp_path / "repro.py").read_text()) == (not watch)


def test_a_bug_whose_target_the_stack_lacks_cannot_run(monkeypatch):
    def refuse(workers, targets):
        raise CannotRun("No such target.")

    monkeypatch.setattr(shipped, "probe", refuse)
    runner = ShippedRunner.around(script_runner(Stack()), {Path(WRONG): shipped_by_id()[WRONG]})
    result = runner.run(Path(WRONG))
    assert (result.replay, result.last_line) == (Replay.CANNOT_RUN, "No such target.")


def test_a_night_replays_the_bugs_of_the_file_under_their_old_names_and_each_once(tmp_path):
    write_shipped(tmp_path / SHIPPED_FILE, [shipped_by_id()[id] for id in (CRASH, WRONG)])
    (tmp_path / WRONG).mkdir()
    (tmp_path / WRONG / "repro.py").write_text("print('PASS')")
    scripts = {each.name: bool(each.bug) for each in scripts_in(tmp_path, "reproducers")}
    assert scripts == {f"reproducers/{WRONG}": False, f"reproducers/{CRASH}": True}


def test_a_stored_link_resolves_and_is_shown_as_a_command():
    assert upstream_of(f"reproducers/{CRASH}").releases == {"3.6.0": "fails", "3.9.0": "passes"}
    assert where_known(f"reproducers/{CRASH}") == f"tritonfuzz known {CRASH}"
    assert where_known("reproducers/my-own") == "reproducers/my-own"


@pytest.mark.parametrize("line", ["{", "[]", json.dumps({"id": CRASH})])
def test_a_damaged_file_is_named(tmp_path, line):
    (tmp_path / SHIPPED_FILE).write_text(line)
    with pytest.raises(CannotRun, match=SHIPPED_FILE):
        read_shipped(tmp_path / SHIPPED_FILE)
