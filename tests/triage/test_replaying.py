"""Which scripts are emulated, and what the emulator's verdict on one is worth."""

import json
from pathlib import Path

import pytest

from tests.shipped import OLD_FINDINGS, shipped_json
from tritonfuzz.executors.emulator.scripts import EmulatedScript
from tritonfuzz.stacks import Device, Replay, ScriptResult, Stack, Target, replays
from tritonfuzz.triage import bisect, replaying
from tritonfuzz.triage.records import load_stored
from tritonfuzz.triage.replaying import script_runner

HOPPER, BLACKWELL, AMD = map(Target.parse, ["cuda:90", "cuda:100", "gfx942"])
UNKNOWN_AMD = Target.parse("gfx906")
POISON = {"executor": "emulator", "symptom": "wrong result", "place": "poison from `add nsw`"}
RACE = {"executor": "emulator", "symptom": "race", "kind": "race"}


def finding(folder, target=HOPPER, signature=None, seen_in=()):
    """A wrong result that only a device has shown, unless told otherwise."""
    stored = shipped_json("wrong-result-d5f251b7")
    stored |= {"target": [target.backend, target.arch, target.warp_size], "seen_in": list(seen_in)}
    stored["signature"] |= signature or {}
    (folder / "repro.json").write_text(json.dumps(stored))
    (folder / "repro.py").write_text((OLD_FINDINGS / "wrong-result-01dad635/repro.py").read_text())
    return folder / "repro.py"


@pytest.fixture(autouse=True)
def runs_nothing(monkeypatch):
    """Every script passes, except in emulation on a Triton in the folder `bad`."""

    def emulate(script, stack, place, stop):
        return ScriptResult(Replay.FAIL if stack.triton == Path("bad") else Replay.PASS, "", script.target)

    monkeypatch.setattr(EmulatedScript, "run", emulate)
    monkeypatch.setattr(replays, "run_script", lambda *args, **kwargs: ScriptResult(Replay.PASS, ""))


@pytest.mark.parametrize(
    ("device", "own", "asked", "signature", "emulated"),
    [
        (None, BLACKWELL, [], None, BLACKWELL),
        (None, HOPPER, [BLACKWELL], None, BLACKWELL),
        (None, HOPPER, [BLACKWELL, HOPPER], None, HOPPER),
        (None, AMD, [], None, AMD),
        (None, UNKNOWN_AMD, [], None, None),
        (None, UNKNOWN_AMD, [], {"executor": "ir", "symptom": "wrong result"}, UNKNOWN_AMD),
        (AMD, AMD, [], None, None),
        (AMD, AMD, [], RACE, AMD),
        (AMD, AMD, [], POISON, AMD),
        (UNKNOWN_AMD, AMD, [], None, AMD),
        (HOPPER, HOPPER, [], None, None),
        (HOPPER, HOPPER, [], RACE, HOPPER),
        (HOPPER, BLACKWELL, [], None, BLACKWELL),
        (HOPPER, BLACKWELL, [HOPPER], None, None),
        (AMD, HOPPER, [], None, None),
        (AMD, HOPPER, [HOPPER], None, HOPPER),
    ],
)
def test_a_script_is_emulated_where_the_device_cannot_show_it(
    tmp_path, monkeypatch, device, own, asked, signature, emulated
):
    monkeypatch.setattr(replaying, "find_device", lambda workers: device and Device("cuda", "", "", device))
    result = script_runner(Stack(), targets=asked).run(finding(tmp_path, own, signature))
    assert result.emulated == emulated


def test_only_shipped_scripts_that_launch_on_a_gpu_are_emulated():
    runner = script_runner(Stack())
    for script in (Path(__file__).parents[2] / "reproducers").glob("*/repro.py"):
        launches = script.parent.name.startswith(("wrong-result", "device-fault", "race"))
        assert bool(runner.run(script).emulated) == launches, script


def test_the_emulator_can_be_turned_off(tmp_path):
    assert script_runner(Stack(), emulator=False).run(finding(tmp_path)).emulated is None


@pytest.mark.parametrize(
    ("signature", "seen_in", "replay"),
    [
        (None, [], Replay.CANNOT_RUN),
        (None, ["device", "emulator"], Replay.PASS),
        (RACE, [], Replay.PASS),
    ],
)
def test_a_pass_counts_only_for_a_bug_that_the_emulator_has_shown(tmp_path, signature, seen_in, replay):
    script = finding(tmp_path, signature=signature, seen_in=seen_in)
    assert script_runner(Stack()).run(script).replay is replay
    assert load_stored(script).record.dump().get("seen_in", []) == seen_in


def test_a_generated_script_passes_and_a_persons_cannot_run(tmp_path):
    script, file = finding(tmp_path), tmp_path / "repro.json"
    file.write_text(json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k != "signature"}))
    assert script_runner(Stack()).run(script).replay is Replay.PASS
    file.unlink()
    result = script_runner(Stack()).run(script)
    assert (result.replay, result.emulated) == (Replay.CANNOT_RUN, HOPPER)


@pytest.mark.parametrize(
    ("names", "answers"),
    [("good bad good", ["passes", "fails", "passes"]), ("good good", ["cannot run", "cannot run"])],
)
def test_a_bisection_trusts_its_passes_if_some_release_fails(tmp_path, names, answers):
    rows = bisect.bisect(finding(tmp_path), names.split(), lambda name: Stack(triton=Path(name)))
    assert [row.answer for row in rows] == answers
