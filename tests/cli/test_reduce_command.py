"""`reduce` when it is interrupted, when a script fails only now and then, and when it lacks a GPU."""

import json
import os
import signal
import time
from dataclasses import replace

import pytest

from tests.cli.command import PLANTED_FOLDER, SECONDS, tritonfuzz
from tests.cli.processes import started
from tests.commands.fuzz import triggers
from tests.shipped import shipped_json
from tritonfuzz.engine import triaging
from tritonfuzz.executors import executor
from tritonfuzz.stacks import Replay, ScriptResult
from tritonfuzz.triage.records import load_stored

STACK = ("--import", "planted_backend", "--device", "none", "--jobs", 1)
NOTES_ITS_PROGRESS = """
from triton.backends.nvidia.compiler import CUDABackend
def note():
    with open({!r}, "a") as notes:
        notes.write(".")
def make_ttgir(*arguments, planted=CUDABackend.make_ttgir):
    note()
    return planted(*arguments)
CUDABackend.make_ttgir = staticmethod(make_ttgir)
note()
"""


@pytest.fixture(scope="module")
def script(tmp_path_factory, capabilities):
    folder, seed = tmp_path_factory.mktemp("gen"), triggers.seed_for(triggers.while_loop, None, capabilities)
    tritonfuzz("gen", "--count", 1, "--seed", seed, "--source", "corpus", "--out", folder, "--device", "none")
    (script,) = folder.glob("*.py")
    return script


@pytest.mark.parametrize(("notes", "shrinks"), [(1, False), (14, True)], ids=["at start-up", "under way"])
def test_ctrl_c_leaves_the_best_case_so_far(script, tmp_path, notes, shrinks):
    (progress := tmp_path / "progress").touch()
    hook, out = NOTES_ITS_PROGRESS.format(str(progress)), tmp_path / "out"
    with started("reduce", script, *STACK, "--setup", hook, "--out", out) as process:
        while progress.stat().st_size < notes and process.poll() is None:
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGINT)
        stderr = process.communicate(timeout=SECONDS)[1]
    assert (process.returncode, stderr) == (1, "")
    before, after = (load_stored(path).variant.case.program for path in (script, out))
    assert "while " in after.text and after.text in (out / "repro.py").read_text()
    assert (len(after.statements) < len(before.statements)) == shrinks


@pytest.mark.parametrize(("failing_try", "status"), [(5, 1), (6, 2)])
def test_a_flaky_script_gets_five_tries_as_in_a_campaign(
    cli, script, tmp_path, monkeypatch, failing_try, status
):
    tries, reduce = [], triaging.reduce

    def run_script(path, stack):
        tries.append(path)
        return ScriptResult(Replay.FAIL if len(tries) == failing_try else Replay.PASS, "")

    monkeypatch.setattr(triaging, "reduce", lambda *arguments: replace(reduce(*arguments), rate=(6, 10)))
    monkeypatch.setattr(executor, "run_script", run_script)
    planted = ("--env", "PLANTED=abort", "--env", f"PYTHONPATH={PLANTED_FOLDER}")
    done = cli("reduce", script, *STACK, *planted, "--time", "0.1s", "--out", tmp_path)
    assert (done.returncode, len(tries)) == (status, 5) and (tmp_path / "repro.py").is_file()


def test_a_gpus_finding_is_reduced_by_emulating_its_own_target(cli, tmp_path):
    stored = shipped_json("wrong-result-4fdbf86e")
    (file := tmp_path / "repro.json").write_text(json.dumps(stored | {"target": ["cuda", 80, 32]}))
    assert load_stored(file).record.failure.executor == "device"
    done = cli("reduce", file, "--device", "none", "--jobs", 1, "--time", "1s", "--out", tmp_path / "out")
    assert (done.returncode, done.stderr) == (1, "") and done.stdout.startswith("The front end miscompiles")
    assert load_stored(tmp_path / "out").record.seen_in == ("emulator",)
    assert "by emulating the PTX for cuda:80" in (tmp_path / "out/report.md").read_text()


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ((), "Emulating its PTX does not show the failure"),
        (("--target", "hip:gfx942"), "Emulating its LLVM IR does not show the failure"),
        (("--target", "hip:gfx908"), "It cannot be emulated"),
    ],
    ids=["a bug in ptxas", "another vendor", "no emulator"],
)
def test_a_gpus_finding_that_emulation_does_not_show_is_not_called_fixed(cli, tmp_path, options, why):
    finding, out = "wrong-result-15f19296", tmp_path / "out"
    done = cli("reduce", finding, "--device", "none", "--jobs", 1, "--out", out, *options)
    assert (done.returncode, done.stdout, out.exists()) == (2, "", False)
    assert why in done.stderr and "it needs a GPU" in done.stderr
