"""How much sooner `diff` finds a fault that is planted in one pass than `run` does.

Each fault of `planted_passes.py` is planted in Triton 3.9.0, for cuda:90 with no GPU. `run` tests that stack,
and `diff` holds it against the plain release. Both have their default options, one job and a fresh folder.
The first fault has the seed `--seed`, and each further one the next.

The event is the same for both: the campaign's queue is given a failure that is due to the fault. That is one
which, run again here, fails with the fault and passes without it. It need not have been reduced. The time is
the processor time of the command and all its processes until then, with start-up and with the triage of other
failures. A command that reaches `--cap` counts as the cap, so a ratio with a capped `run` is a lower bound.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tritonfuzz.cli import main as command_line
from tritonfuzz.engine import FailureQueue
from tritonfuzz.executors import Effort
from tritonfuzz.oracle import Oracle
from tritonfuzz.oracle.comparison import passes_on_base
from tritonfuzz.reference import Unevaluable
from tritonfuzz.report.summary import SUMMARY_FILE
from tritonfuzz.stacks import Workers, probe
from tritonfuzz.triage import FailureRecord

from .harness import TARGET, figure, stacks
from .planted_passes import FAULTS

RELEASE, GOAL = "3.9.0", 5
_HOOK = Path(__file__).with_name("planted_passes.py")
_SETTINGS = """
[stacks.plain]
triton = "{triton}"
[stacks.planted]
triton = "{triton}"
setup = "{hook}"
environment = {{ PLANTED_FAULT = "{fault}" }}
"""
_COMMANDS = {"run": ("run", "--stack", "planted"), "diff": ("diff", "--base", "plain", "--head", "planted")}
_FAILURES, _OUT = "failures", "out"


def tree_seconds(pid: int) -> float:
    """The processor time of a process and of its descendants, with those that have ended."""
    seconds = 0.0
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                seconds += sum(tree_seconds(int(each)) for each in (thread / "children").read_text().split())
    return seconds


def _watched_command() -> None:
    """Is the command itself, but leaves each failure in a file, with the time at which it came."""
    admit = FailureQueue.admit

    def noting(queue: FailureQueue, record: FailureRecord, *rest: Any, **keywords: Any) -> Any:
        file = Path(_FAILURES, str(time.time_ns()))
        note = {"seconds": tree_seconds(os.getpid()), "variants": queue.store.counts.get("variants", 0)}
        file.write_text(json.dumps(note | {"record": record.dump()}))
        file.rename(file.with_suffix(".json"))
        return admit(queue, record, *rest, **keywords)

    FailureQueue.admit = noting  # type: ignore[method-assign,assignment]
    command_line()


def is_due_to_fault(record: FailureRecord, planted: Oracle) -> bool:
    failure = record.failure
    if not failure.target:
        return False
    with suppress(Unevaluable):
        inputs = planted.inputs(failure.case)
        return bool(planted.rerun(failure, inputs).failure) and passes_on_base(
            failure, inputs, planted, Effort()
        )
    return False


def _progress(folder: Path) -> str:
    if not (file := folder / _OUT / SUMMARY_FILE).exists():
        return "no variant"
    summary = json.loads(file.read_bytes())
    differing = f", {summary['compiles']['differing']} differing" if "compiles" in summary else ""
    return f"{summary['variants']:,} variants{differing}"


def time_to_fault(command: str, fault: str, seed: int, cap: float, planted: Oracle) -> tuple[float, str]:
    """Returns the seconds, and how far the command had come."""
    with tempfile.TemporaryDirectory(prefix="tritonfuzz-") as name:
        folder, triton = Path(name), planted.workers.stack.triton
        (folder / _FAILURES).mkdir()
        (folder / "tritonfuzz.toml").write_text(_SETTINGS.format(triton=triton, hook=_HOOK, fault=fault))
        options = ["--device", "none", "--target", TARGET, "--jobs", "1", "--time", "2h", "--seed", str(seed)]
        options += ["--out", _OUT]
        process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.planted", *_COMMANDS[command], *options],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(_HOOK.parents[1])},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            while process.poll() is None:
                is_over = tree_seconds(process.pid) > cap
                for file in sorted((folder / _FAILURES).glob("*.json")):
                    note = json.loads(file.read_text())
                    file.unlink()
                    if note["seconds"] <= cap and is_due_to_fault(
                        FailureRecord.load(note["record"]), planted
                    ):
                        return note["seconds"], f"{note['variants']:,.0f} variants"
                if is_over:
                    return cap, f"the cap, {_progress(folder)}"
                time.sleep(0.5)
        finally:
            process.terminate()
            process.wait()
    raise RuntimeError(f"`{command}` ended early, with status {process.returncode}.")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cap", type=float, default=300, metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=1, metavar="N")
    parser.add_argument(
        "--fault", action="append", choices=list(FAULTS), help="repeatable; the default is all"
    )
    parser.add_argument("--only", choices=list(_COMMANDS), help="time one command, and give no ratio")
    options, ratios = parser.parse_args(argv), []
    (plain,) = stacks([RELEASE])
    with Workers(plain) as base_workers:
        profile = probe(base_workers, [TARGET])
        for seed, fault in enumerate(FAULTS, options.seed):
            if fault not in (options.fault or FAULTS):
                continue
            stack, seconds = replace(plain, setup=_HOOK.read_text(), environment={"PLANTED_FAULT": fault}), {}
            with Workers(stack) as workers:
                planted = Oracle(workers, profile, base=Oracle(base_workers, profile))
                for command in [options.only] if options.only else _COMMANDS:
                    seconds[command], how = time_to_fault(command, fault, seed, options.cap, planted)
                    figure(f"{fault}, seed {seed}: {command}", f"{seconds[command]:.0f} s ({how})")
            if not options.only:
                ratios.append(seconds["run"] / seconds["diff"])
    if not ratios:
        return 0
    median = statistics.median(ratios)
    return int(not figure("times sooner, median", f"{median:.1f}", f"at least {GOAL}", median >= GOAL))


if __name__ == "__main__":
    _watched_command()
