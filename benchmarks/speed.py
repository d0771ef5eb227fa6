"""A campaign's rate, against a bare loop that compiles the same variants on the same cores.

A campaign runs for --seconds. Then one warm compile worker for each core takes the variants that it ran,
written out beforehand, in the same order, and does nothing else. Both rates are the number of variants over
the time from the first task to the last verdict within --seconds. Variants that the campaign skipped count
for neither. Those that it stopped early, the loop compiles in full.

  lean      one input, with the interpreter and triage off
  full      all lanes and all inputs, with triage off, whose work depends on the bugs found so far
  triage    the defaults, from an empty folder

Every process is pinned to the first --jobs cores, or to those of --cores.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

from tritonfuzz.campaign import Plan, Source, Summary
from tritonfuzz.campaign.tasks import Fuzz
from tritonfuzz.campaign.variants import draw
from tritonfuzz.choices import SeededChoices
from tritonfuzz.stacks import Limits, Profile, Stack, Worker
from tritonfuzz.stacks.workers import request_for
from tritonfuzz.triage.known import shipped_bugs

from .harness import figure
from .watching import pinned, watch

MODES = {
    "lean": ({"inputs": 1, "interpreter": False, "triage": False}, 0.85),
    "full": ({"triage": False}, 0.6),
    "triage": ({}, 0.6),
}
LIMITS = Limits(compile_seconds=5)
"""For both sides. With the usual 20 s, one hang would decide a short run."""


def _request(profile: Profile, task: Fuzz) -> dict:
    case = draw(
        SeededChoices(task.seed, task.index), Source.ALL, profile.dialect, (), task.guide
    ).variant.case
    plain = {"front_end_only": False, "for_launch": False, "target": astuple(profile.targets[0])}
    return (
        request_for([case], with_memory=False)
        | plain
        | {"cpu_seconds": LIMITS.compile_seconds, "seconds": 60}
    )


def bare_times(stack: Stack, profile: Profile, tasks: list[Fuzz], jobs: int) -> list[float]:
    """When each compile ended, from the start of the loop."""
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as processes:
        requests = list(processes.map(partial(_request, profile), tasks, chunksize=16))
    with ExitStack() as cleanup, ThreadPoolExecutor(jobs) as threads:
        cache = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        workers = [Worker(stack, "compiler", cache) for _ in range(jobs)]
        for worker in workers:
            cleanup.callback(worker.close)
        list(threads.map(lambda worker: worker.call({"describe": True, "seconds": 60}), workers))
        left, times, began = iter(requests), [], time.time()

        def loop(worker: Worker) -> None:
            for request in left:
                worker.call(request)
                times.append(time.time() - began)

        list(threads.map(loop, workers))
    return times


def measure(plan: Plan, mode: str) -> tuple[float, bool]:
    """Returns the campaign's rate, and whether it met its goal."""
    settings, goal = MODES[mode]
    with tempfile.TemporaryDirectory() as folder:
        watched = watch(replace(plan, folder=Path(folder), **settings))
    summary = watched.summary
    timely = [when - watched.began for when, _ in watched.ran if when - watched.began <= plan.seconds]
    tasks = sorted((task for _, task in watched.ran), key=lambda task: task.index)
    bare = bare_times(plan.stack, summary.profile, tasks, plan.jobs)
    ours, theirs = len(timely) / timely[-1], len(timely) / bare[len(timely) - 1]
    device = summary.profile.device
    value = f"{ours / theirs:.0%} ({ours:.1f} against {theirs:.1f} a second)"
    label = f"{mode}, {plan.jobs} cores, {device.model if device else 'no GPU'}"
    met = figure(label, value, f"at least {goal:.0%}", ours >= goal * theirs)
    _show_time(summary)
    return ours, met


def _show_time(summary: Summary) -> None:
    variants, cpu = summary.count("variants"), summary.under("fuzzing")
    parts = ", ".join(f"{name} {1000 * seconds / variants:.0f}" for name, seconds in cpu.items())
    launched = sum(summary.lane("device").values())
    print(f"    {variants} variants, {summary.count('duplicates')} stopped early; ms for each: {parts}")
    print(
        f"    {summary.count('inputs') / max(launched, 1):.1f} inputs a launch; {summary.under('slow')}",
        end="",
    )
    print(
        f"; the interpreter ran {sum(summary.lane('interpreter').values())}, less {summary.under('skipped')}"
    )


def first_verdict(device: str) -> float:
    """From the start of the command until `summary.json` counts a variant."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "tritonfuzz", "run", "--device", device, "--out", folder]
        began = time.time()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                while process.poll() is None:
                    with suppress(OSError):
                        if json.loads(Path(folder, "summary.json").read_bytes())["variants"]:
                            return time.time() - began
                    time.sleep(0.05)
            finally:
                process.terminate()
    return float("inf")


def main(argv: Sequence[str]) -> int:
    available = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--jobs", type=int, default=len(available), metavar="N")
    parser.add_argument("--cores", type=lambda text: list(map(int, text.split(","))), metavar="N,N")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--device", default="auto")
    parts = [*MODES, "scaling", "start"]
    parser.add_argument("--only", action="append", choices=parts, help="repeatable")
    options = parser.parse_args(argv)
    cores, wanted, met = options.cores or available[: options.jobs], options.only or parts, True
    plan = Plan(Path(), Stack(device=options.device), seconds=options.seconds, seed=options.seed)
    plan = replace(plan, jobs=len(cores), limits=LIMITS, known=tuple(shipped_bugs()), reduce_seconds=20)
    rates = {}
    with pinned(cores):
        if "start" in wanted:
            seconds = first_verdict(options.device)
            met &= figure("first verdict", f"{seconds:.1f} s", "at most 10 s", seconds <= 10)
        for mode in (mode for mode in MODES if mode in wanted):
            rates[mode], reached = measure(plan, mode)
            met &= reached
    if "scaling" in wanted and "lean" in rates and len(cores) > 1:
        with pinned(cores[:1]):
            times = rates["lean"] / measure(replace(plan, jobs=1), "lean")[0]
        goal = 13 / 16 * len(cores)
        met &= figure(
            f"{len(cores)} cores against one", f"{times:.1f} times", f"at least {goal:g}", times >= goal
        )
    return int(not met)
