"""Whatever stops a command from running gets one line on stderr, and status 2."""

import json
import sqlite3
import venv
from contextlib import closing

import pytest

from tests.cli.command import ROOT, tritonfuzz


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_refused(done, words):
    assert done.returncode == 2, done.stdout + done.stderr
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert words in done.stderr


RUN = ("run", "--jobs", 1, "--count", 1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--colour"], "--colour"),
        (["fuzz"], "fuzz"),
        (["run", "--time", "soon"], "soon"),
        (["run", "--time", "0s"], "0s"),
        (["run", "--time", "-5m"], "-5m"),
        (["run", "--time", "10ms"], "10ms"),
        (["run", "--time", "1m", "--count", 3], "not both"),
        (["run", "--count", 0], "--count"),
        (["run", "--jobs", 0], "--jobs"),
        (["run", "--source", "web"], "web"),
        (["run", "--target", "cuda:0"], "cuda:90"),
        (["run", "--triton", "newest"], "newest"),
        (["run", "--python", "no/python"], "no/python"),
        (["run", "--known", "absent.json"], "absent.json"),
        (["check", "train.py", "--known", "absent.json"], "absent.json"),
        (["nightly", "--known", "absent.json"], "absent.json"),
        (["known", "--known", "tritonfuzz-known.json"], "tritonfuzz-known.json"),
        (["gen"], "--out"),
        (["replay", "absent.py"], "absent.py"),
        (["replay", "."], "no script"),
        (["replay"], "PATHS"),
        (["known", "--out", "bug"], "shipped bug"),
        (["reduce", "."], "repro.json"),
        (["known", "--link", "https://example.org/1"], "Name the finding"),
        (["check", "train.py", "--batch", 4], "after `--`"),
    ],
    ids=lambda value: " ".join(map(str, value)) if isinstance(value, list) else "",
)
def test_a_bad_option_is_refused(cli, arguments, words, tmp_path):
    assert_refused(cli(*arguments), words)
    assert not list(tmp_path.iterdir())


def test_a_campaign_that_found_nothing_has_nothing_to_replay(cli, tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    assert_refused(cli("replay", tmp_path), "lists no finding")


def test_the_default_list_of_known_bugs_may_be_absent(cli):
    assert cli("known").returncode == 0


def test_marking_a_bug_creates_the_list_that_is_named(cli, tmp_path):
    finding = min((ROOT / "reproducers").glob("*/repro.json")).parent
    assert cli("known", "--known", "new.json", finding, "--link", "ticket-1").returncode == 0
    assert "ticket-1" in (tmp_path / "new.json").read_text()


def test_the_status_reaches_the_shell():
    assert_refused(tritonfuzz("run", "--time", "soon"), "soon")


def test_a_python_without_triton_is_refused(cli):
    venv.create("bare", symlinks=True)
    assert_refused(cli(*RUN, "--python", "bare/bin/python"), "No module named")


def test_a_missing_device_is_refused(cli):
    assert_refused(cli(*RUN, "--device", "cuda:63"), "cuda:63")


def test_an_unknown_seed_kernel_is_refused(cli):
    assert_refused(cli(*RUN, "--device", "none", "--kernel", "sofmax"), "softmax")


@pytest.mark.parametrize("command", [RUN, ("gen",)], ids=["run", "gen"])
def test_an_unwritable_folder_is_refused(cli, tmp_path, command):
    (tmp_path / "file").touch()
    assert_refused(cli(*command, "--out", "file/out"), "file/out")


def test_a_corrupt_store_is_refused_and_kept(cli, tmp_path):
    store = tmp_path / "campaign.sqlite"
    store.write_text("not a database\n" * 100)
    assert_refused(cli(*RUN, "--out", tmp_path), "campaign.sqlite")
    assert store.read_text() == "not a database\n" * 100


def test_a_store_of_a_later_format_is_refused(cli, tmp_path):
    with closing(sqlite3.connect(tmp_path / "campaign.sqlite")) as database:
        database.execute("PRAGMA user_version = 999")
    assert_refused(cli(*RUN, "--out", tmp_path), "999")


@pytest.mark.parametrize(
    "text", ["", "[1]", "{}", json.dumps({"format": 1, "case": {"format": 1}, "base": None, "recipe": []})]
)
def test_a_damaged_case_is_refused(cli, tmp_path, text):
    (tmp_path / "repro.json").write_text(text)
    assert_refused(cli("reduce", tmp_path), "repro.json")


def without_cause(stored):
    return json.loads(json.dumps(stored).replace('"cause":', '"curse":'))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (without_cause, "the key 'cause' is missing"),
        (lambda stored: stored | {"format": "1"}, 'its format is "1", which should be a whole number'),
        (lambda stored: stored | {"format": 2}, "it has format 2, and this version reads 1"),
    ],
    ids=["a missing key", "a format in quotes", "a later format"],
)
def test_the_damage_to_a_case_or_a_list_of_known_bugs_is_named(cli, tmp_path, damage, words):
    finding = json.loads(min((ROOT / "reproducers").glob("*/repro.json")).read_text())
    (tmp_path / "repro.json").write_text(json.dumps(damage(finding)))
    (tmp_path / "list.json").write_text(
        json.dumps(damage({"format": 1, "bugs": [{"link": "", "finding": finding}]}))
    )
    assert_refused(cli("reduce", tmp_path), words)
    assert_refused(cli("known", "--known", "list.json"), words)
