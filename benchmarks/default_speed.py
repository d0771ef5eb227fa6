"""The rate of a default campaign, triage and all, as a share of a bare loop's on the same variants.

The campaign starts in an empty folder and draws for --seconds. Its rate is that of the verdicts in that time.
The failures that still wait then get the usual overtime, and a second figure counts that too.

The bare loop takes every variant, or with --sample a share of them. Its time for all is then its time for
the sample, scaled by the campaign's own compile times, so that one hang does not decide the figure.
"""

import argparse
import os
import random
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tritonfuzz.commands.fuzz import Plan
from tritonfuzz.engine import EngineOptions
from tritonfuzz.errors import CannotRun
from tritonfuzz.stacks import Limits
from tritonfuzz.triage.known import shipped_bugs

from .bare_loop import bare_seconds
from .harness import figure, stacks
from .watching import watch

_GOAL_WITH_A_GPU, _GOAL_WITH_NONE, _GOAL_WITH_NO_BUG_KNOWN = 0.55, 0.5, 0.4


def measure(plan: Plan, sample: float) -> bool:
    assert plan.seconds
    watched = watch(plan)
    summary, whole_seconds = watched.summary, time.time() - watched.began
    assert summary
    tasks = [task for when, task in watched.ran if when <= watched.began + plan.seconds]
    if not (sampled := random.Random(0).sample(tasks, round(sample * len(tasks)))):
        raise CannotRun("Too few variants ran: give more --seconds.")
    variants, device = summary.count("variants"), summary.profile.device
    for account in ("fuzzing", "triage"):
        parts = ", ".join(f"{name} {1000 * n / variants:.0f}" for name, n in summary.under(account).items())
        print(f"  {account}, in ms for each of {variants} variants: {parts}")
    known = sum(bool(each.known) for each in summary.findings)
    figure("findings", f"{len(summary.findings)}, {known} known; {summary.count('steered')} variants skipped")
    met = figure("failures left waiting", str(summary.untriaged), "none", not summary.untriaged)

    in_all, in_sample = (sum(watched.compile_seconds[t.index] for t in each) for each in (tasks, sampled))
    bare = bare_seconds(plan.engine, summary.profile, sampled) * in_all / in_sample
    goal = _GOAL_WITH_A_GPU if device else _GOAL_WITH_NONE
    goal = goal if plan.engine.known else _GOAL_WITH_NO_BUG_KNOWN
    rates = f"{len(tasks) / plan.seconds:.1f} against {len(tasks) / bare:.1f} a second"
    label = f"{plan.engine.jobs} cores, {device.model if device else 'no GPU'}"
    met &= figure(
        label, f"{bare / plan.seconds:.0%} ({rates})", f"at least {goal:.0%}", bare >= goal * plan.seconds
    )
    figure(f"with {whole_seconds - plan.seconds:.0f} s of overtime", f"{bare / whole_seconds:.0%}")
    return met


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--sample", type=float, default=1, metavar="SHARE")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--triton", metavar="VERSION|FOLDER")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--no-shipped", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the campaign; it must not exist")
    options = parser.parse_args(argv)
    if options.keep and options.keep.exists():
        raise CannotRun(f"{options.keep} exists, and the campaign has to start with nothing.")
    stack = replace(next(stacks([options.triton] if options.triton else [])), device=options.device)
    engine = EngineOptions(
        stack, (), Limits(), options.jobs, known=() if options.no_shipped else tuple(shipped_bugs())
    )
    with tempfile.TemporaryDirectory() as scratch:
        plan = Plan(options.keep or Path(scratch), engine, seconds=options.seconds, seed=options.seed)
        return int(not measure(plan, options.sample))
