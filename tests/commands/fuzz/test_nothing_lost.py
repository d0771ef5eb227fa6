"""Campaigns under kills, on a full disk, and on devices that fail."""

import os
import random
import shlex
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from tests.cli.command import (
    PLANTED_FOLDER,
    PLANTED_STACK,
    SECONDS,
    command,
    execute,
    planted,
    summary_of,
    tritonfuzz,
)
from tests.cli.processes import descendants, read_until, started, survivors
from tests.commands.fuzz import triggers
from tests.commands.fuzz.listeners import Quiet
from tritonfuzz.commands.fuzz import Plan, Source, run_campaign
from tritonfuzz.engine import EngineOptions
from tritonfuzz.errors import CannotRun
from tritonfuzz.stacks import Limits, Stack

COUNT = 30


@pytest.fixture(scope="module")
def run(capabilities):
    seed = triggers.seed_for(triggers.while_loop, "cumsum_1d", capabilities)
    stack = ("--import", "planted_backend", "--device", "none", "--no-interpreter")
    return (
        "run",
        "--jobs",
        1,
        "--kernel",
        "cumsum_1d",
        "--count",
        COUNT,
        "--seed",
        seed,
        "--no-lines",
        *stack,
    )


@pytest.fixture(scope="module")
def undisturbed(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    assert tritonfuzz(*run, "--out", folder, **planted("abort")).returncode == 1
    return outcome(folder)


def outcome(folder):
    summary = summary_of(folder)
    findings = [(finding["id"], finding["hits"]) for finding in summary["findings"]]
    assert sorted(path.name for path in (folder / "findings").iterdir()) == [id for id, _ in findings]
    assert all((folder / finding["reproducer"]).is_file() for finding in summary["findings"])
    counts = {name: summary[name] for name in ("variants", "tool_errors", "unconfirmed", "untriaged")}
    return findings, counts, summary["lanes"]


def test_killed_workers_change_nothing(run, undisturbed, tmp_path):
    dice, killed = random.Random(0), 0
    with started(*run, "--out", tmp_path) as process:
        read_until(process, "Triton")
        # Compilers, their supervisors, runners and the process that forks those, whatever each is doing.
        for depth in (4, 3, 2, 4, 1, 3):
            time.sleep(dice.uniform(0.1, 0.4))
            generation = []
            while not generation and process.poll() is None:
                generation = [pid for pid in descendants(process.pid, depth) if not runs(pid, "tracker")]
            with suppress(ProcessLookupError, IndexError):
                os.kill(dice.choice(generation), signal.SIGKILL)
                killed += 1
        stderr = process.communicate(timeout=SECONDS)[1]
    assert (process.returncode, stderr) == (1, "") and killed >= 3
    assert outcome(tmp_path) == undisturbed


def runs(pid, *kinds):
    with suppress(OSError), open(f"/proc/{pid}/cmdline") as words:
        return any(map(words.read().__contains__, kinds))


def test_a_campaign_killed_at_any_moment_resumes_to_the_same_result(run, undisturbed, tmp_path):
    for seconds in (0, 0.7, 1.1):
        with started(*run, "--out", tmp_path) as process:
            read_until(process, "Triton")
            time.sleep(seconds)
            workers = descendants(process.pid)
            process.kill()
        assert process.wait() == -signal.SIGKILL and survivors(workers) == []
    assert tritonfuzz(*run, "--out", tmp_path, **planted("abort")).returncode == 1
    assert outcome(tmp_path) == undisturbed


FILL_THEN_RESUME = """
mount -t tmpfs -o size=40m tmpfs {disk} || exit 77
{run} 2> {kept}/stderr | while read line; do
    case "$line" in Triton*) sleep 0.5; cat /dev/zero > {disk}/filler 2> /dev/null;; esac
done
echo "${{PIPESTATUS[0]}}" > {kept}/status
rm {disk}/filler
{run}
status=$?
cp -r {disk}/campaign {kept}
exit $status
"""


def test_a_full_disk_stops_a_campaign_that_then_resumes(run, undisturbed, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    words = shlex.join(command(*run, "--out", disk / "campaign"))
    script = FILL_THEN_RESUME.format(run=words, disk=shlex.quote(str(disk)), kept=shlex.quote(str(tmp_path)))
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    done = execute(["unshare", "-rm", "bash", "-c", script], **planted("abort"))
    if done.returncode == 77:
        pytest.skip("cannot mount a small disk")
    (line,) = (tmp_path / "stderr").read_text().splitlines()
    assert (tmp_path / "status").read_text() == "2\n" and ("full" in line or "No space" in line)
    assert done.returncode == 1, done.stderr
    assert outcome(tmp_path / "campaign") == undisturbed


def test_every_gpu_is_used_with_the_inputs_that_were_asked_for(tmp_path):
    (notes := tmp_path / "notes").mkdir()
    arguments = ("--jobs", 1, "--kernel", "swiglu", "--time", "10m", "--no-interpreter", *PLANTED_STACK)
    with started(
        "run", *arguments, "--inputs", 8, "--out", tmp_path, **planted("twins"), PLANTED_NOTES=str(notes)
    ) as process:
        end = time.time() + SECONDS
        while len(list(notes.glob("*-on-1"))) < 2 and process.poll() is None and time.time() < end:
            time.sleep(0.1)
        process.terminate()
        process.wait(SECONDS)
    assert len(list(notes.glob("*-on-0"))) > 1 and len(list(notes.glob("*-on-1"))) > 1
    summary = summary_of(tmp_path)
    assert summary["device_inputs"] == 8 * sum(summary["lanes"]["device"].values()) > 0
    assert summary["device_wait_seconds"] > summary["cpu_seconds"]["device"] / 2 > 0


@pytest.mark.parametrize("fault", ["dies", "freezes"])
def test_a_device_that_stops_answering_ends_the_campaign_and_is_no_finding(fault, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    variables = {"PLANTED": fault, "PLANTED_NOTES": str(notes), "PYTHONPATH": str(PLANTED_FOLDER)}
    stack = Stack(device="cpu", imports=("planted_backend",), environment=variables)
    options = EngineOptions(stack, limits=Limits(launch_seconds=1), disabled=frozenset(["interpreter"]))
    plan = Plan(tmp_path, options, count=50, seed=0, source=Source.CORPUS, kernels=("swiglu",), inputs=1)
    before = descendants(os.getpid())
    with pytest.raises(CannotRun, match="has stopped answering"):
        run_campaign(plan, Quiet())
    summary = summary_of(tmp_path)
    assert (summary["findings"], summary["untriaged"], summary["lanes"]["device"]["failed"]) == ([], 0, 0)
    assert summary["variants"] > 0
    ours = set(descendants(os.getpid())) - set(before) - set(descendants(os.getpid(), 1))
    workers = [pid for pid in descendants(os.getpid(), 1) if runs(pid, "tritonfuzz_worker")]
    assert survivors([*ours, *(set(workers) - set(before))]) == []
