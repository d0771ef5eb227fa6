"""A campaign's rate, against a bare loop that compiles the same variants on the same cores.

A campaign runs for --warm-up and --seconds, and its rate is that of the verdicts in the second part. Then one
warm compile worker for each core takes those variants, written out beforehand, and does nothing else. It
leaves malloc and Python's collector at their defaults. Variants that the campaign skipped count for neither.
Those that it stopped early, the loop compiles whole. A machine's speed drifts, so the two take turns for
--rounds rounds, each on a seed of its own, and the rates are over all rounds.

  lean      one input, with the interpreter and triage off
  full      all executors and all inputs, with triage off; `default_speed` has it on

`scaling` holds the lean rate against that of one core, which runs twice as long. `ceiling` is the most
that the machine allows: every core compiles the same 24 variants at once, and then one core alone does.
Every process is pinned to the first --jobs cores, or to those of --cores.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from tritonfuzz.commands.fuzz import Plan
from tritonfuzz.commands.fuzz.task import VariantTask
from tritonfuzz.commands.fuzz.variants import Guide
from tritonfuzz.engine import EngineOptions
from tritonfuzz.errors import CannotRun
from tritonfuzz.executors.failure import INTERPRETER
from tritonfuzz.report.summary import Summary
from tritonfuzz.stacks import Limits, Stack, Worker, Workers, probe
from tritonfuzz.triage.known import shipped_bugs

from .bare_loop import bare_seconds, request_of
from .harness import figure
from .watching import pinned, watch

MODES = {
    "lean": ({"inputs": 1, "triage": False}, 0.85),
    "full": ({"triage": False}, 0.6),
}
LIMITS = Limits(compile_seconds=5)
"""For both sides. With the usual 20 s, one hang would decide a short run."""


def ceiling(stack: Stack, cores: Sequence[int], seed: int) -> float:
    """How many times one core's work the cores do together, with nothing but compiles to do."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        with Workers(stack, LIMITS, Path(scratch)) as probing:
            profile = probe(probing, ())
        warming, *requests = (request_of(profile, LIMITS, seed, index, Guide()) for index in range(25))
        workers = [
            Worker(stack, "compiler", Path(scratch, str(n)), tuned=False) for n in range(len(cores) + 1)
        ]
        threads = cleanup.enter_context(ThreadPoolExecutor(len(workers)))
        for worker in workers:
            cleanup.callback(worker.close)
        list(threads.map(lambda worker: worker.call(warming), workers))

        def seconds(worker: Worker) -> float:
            began = time.time()
            for request in requests:
                worker.call(request)
            return time.time() - began

        return seconds(workers[0]) * sum(1 / each for each in threads.map(seconds, workers[1:]))


def warm_campaign(plan: Plan, mode: str, warm_up: float) -> tuple[list[VariantTask], Summary]:
    """The variants that ended in `plan.seconds` after the warm-up."""
    if mode == "lean":
        plan = replace(plan, engine=replace(plan.engine, disabled=frozenset([INTERPRETER])))
    with tempfile.TemporaryDirectory() as folder:
        watched = watch(replace(plan, folder=Path(folder), seconds=warm_up + plan.seconds, **MODES[mode][0]))
    began = watched.began + warm_up
    tasks = [task for when, task in watched.ran if began < when <= began + plan.seconds]
    if not tasks:
        raise CannotRun("Too few variants ran: give more --warm-up or --seconds.")
    return sorted(tasks, key=lambda task: task.index), watched.summary


def measure(plan: Plan, mode: str, warm_up: float, rounds: int) -> tuple[float, bool]:
    """Returns the campaign's rate, and whether it meets its goal."""
    variants, bare = 0, 0.0
    for number in range(rounds):
        tasks, summary = warm_campaign(replace(plan, seed=plan.seed + number), mode, warm_up)
        seconds = bare_seconds(plan.engine, summary.profile, tasks)
        variants, bare = variants + len(tasks), bare + seconds
        figure(f"  round {number + 1}", f"{seconds / plan.seconds:.0%}")
        _show_time(summary)
    ours, theirs = variants / (rounds * plan.seconds), variants / bare
    goal, device = MODES[mode][1], summary.profile.device
    value = f"{ours / theirs:.0%} ({ours:.1f} against {theirs:.1f} a second)"
    label = f"{mode}, {plan.engine.jobs} cores, {device.model if device else 'no GPU'}"
    return ours, figure(label, value, f"at least {goal:.0%}", ours >= goal * theirs)


def _show_time(summary: Summary) -> None:
    variants, cpu = summary.count("variants"), summary.under("fuzzing")
    cpu["waiting for the device"] = summary.counts.get("device_wait", 0)
    parts = ", ".join(f"{name} {1000 * seconds / variants:.0f}" for name, seconds in cpu.items())
    interpreted = sum(summary.results(INTERPRETER).values())
    launched = sum(summary.results("device").values())
    print(f"    {variants} variants, {summary.count('duplicates')} stopped early; ms for each: {parts}")
    print(
        f"    {summary.count('inputs') / max(launched, 1):.1f} inputs a launch; {summary.under('slow')}",
        end="",
    )
    print(f"; the interpreter ran {interpreted}, less {summary.under(f'skipped/{INTERPRETER}')}")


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
    parser.add_argument("--warm-up", type=float, default=15, metavar="SECONDS")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--device", default="auto")
    parts = [*MODES, "scaling", "ceiling", "start"]
    parser.add_argument("--only", action="append", choices=parts, help="repeatable")
    options = parser.parse_args(argv)
    cores, wanted, met = options.cores or available[: options.jobs], options.only or parts, True
    engine = EngineOptions(Stack(device=options.device), (), LIMITS, len(cores), known=tuple(shipped_bugs()))
    plan = Plan(Path(), engine, seconds=options.seconds, seed=options.seed, reduce_seconds=20)
    rates = {}
    with pinned(cores):
        if "start" in wanted:
            seconds = first_verdict(options.device)
            met &= figure("first verdict", f"{seconds:.1f} s", "at most 10 s", seconds <= 10)
        for mode in (mode for mode in MODES if mode in wanted):
            rates[mode], reached = measure(plan, mode, options.warm_up, options.rounds)
            met &= reached
        if "ceiling" in wanted:
            times = ceiling(Stack(device="none"), cores, options.seed)
            figure(f"{len(cores)} cores against one, compiling alone", f"{times:.1f} times")
    if "scaling" in wanted and "lean" in rates and len(cores) > 1:
        with pinned(cores[:1]):
            alone = replace(plan, engine=replace(engine, jobs=1), seconds=2 * plan.seconds)
            one = len(warm_campaign(alone, "lean", options.warm_up)[0]) / alone.seconds
        times = rates["lean"] / one
        figure("lean, 1 core", f"{one:.2f} a second")
        goal = 13 / 16 * len(cores)
        met &= figure(
            f"{len(cores)} cores against one", f"{times:.1f} times", f"at least {goal:g}", times >= goal
        )
    return int(not met)
