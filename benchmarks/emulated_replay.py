"""How many of the shipped wrong results and faults fail with no GPU.

Each one that a GPU has shown is replayed in emulation, on the release that it was found
on. A miss is listed with its blame and its last line. A bug of ptxas or of the launcher lies below the PTX,
so it must be missed.
"""

import argparse
import os
from pathlib import Path

from tritonfuzz.commands.shipped import ShippedRunner
from tritonfuzz.stacks import Replay
from tritonfuzz.stacks.replays import replay_all
from tritonfuzz.triage.replaying import script_runner
from tritonfuzz.triage.shipped import shipped_by_id

from .harness import figure, stacks

_GOAL = 57


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", action="append", metavar="TEXT", help="a part of an id; repeatable")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N")
    options = parser.parse_args(argv)
    device = (bug for bug in shipped_by_id().values() if bug.gpu and bug.key.identity.is_miscompile)
    bugs = {Path(bug.id): bug for bug in device if any(text in bug.id for text in options.only or [""])}
    if not bugs or options.jobs < 1:
        parser.error("--jobs must be positive" if bugs else "no shipped bug has such an id")
    releases = sorted({bug.found_on for bug in bugs.values()})
    runners = {
        release: ShippedRunner.around(script_runner(stack), bugs)
        for release, stack in zip(releases, stacks(releases), strict=True)
    }
    results = replay_all([(name, runners[bug.found_on]) for name, bug in bugs.items()], options.jobs)
    failed = 0
    for bug, result in zip(bugs.values(), results, strict=True):
        if result.emulated and result.replay is Replay.FAIL:
            failed += 1
        else:
            blamed, said = bug.key.blamed or "no blame", (result.withheld or result).last_line
            print(f"  MISSED {bug.id} on {bug.found_on} ({blamed}): {said}", flush=True)
    goal = "" if options.only else f"at least {_GOAL}"
    met = figure("fail in emulation", f"{failed} of {len(bugs)}", goal, not goal or failed >= _GOAL)
    return int(not met)
