"""Real kernels: how many `check` evaluates in full, and whether it raises a false alarm on them.

Each workload calls a library's public operators, or torch.compile, and goes through `check` as a user's
script would, without the interpreter and the search for slow code. A kernel is evaluated in full if the
reference judges each of its launches: it finds either a value for every result, or a mistake. An alarm counts
as false unless it is a shipped bug, or one in `workloads/bugs.py`.
"""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tritonfuzz.commands.check import Request, run_check
from tritonfuzz.engine import EngineOptions
from tritonfuzz.executors.failure import INTERPRETER
from tritonfuzz.executors.performance.search import PERFORMANCE
from tritonfuzz.stacks import Stack, Target
from tritonfuzz.triage.known import shipped_bugs

from .harness import figure, share, stacks
from .workloads import SCRIPTS, install
from .workloads.bugs import LIBRARY_BUGS

_GOALS = {("liger", "fla"): 40, ("compiled",): 8, ("mamba", "torchao", "sage", "gems", "conch", "bnb"): 100}
"""The fewest kernels for each group of workloads."""
_EVALUATED = 0.97
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tritonfuzz" / "libraries"


class _Silent:
    """A `CheckListener` that shows nothing."""

    def _ignore(self, *args: Any, **kwargs: Any) -> None:
        pass

    probed = progress = note = verdict = _ignore


def _check(workload: str, stack: Stack, options: argparse.Namespace) -> dict[str, Any]:
    """Returns what the check writes to `summary.json`."""
    path = [str(install(workload, options.libraries)), *filter(None, [os.environ.get("PYTHONPATH")])]
    engine = EngineOptions(
        replace(stack, device=options.device, environment={"PYTHONPATH": os.pathsep.join(path)}),
        tuple(options.target),
        jobs=options.jobs,
        disabled=frozenset([INTERPRETER, PERFORMANCE]),
        known=tuple(shipped_bugs()),
    )
    request = Request(
        (str(SCRIPTS[workload]),),
        options.out / workload,
        engine,
        variants=options.variants,
        configurations=options.configurations,
    )
    return run_check(request, _Silent()).as_json()


def _explanation(workload: str, finding: dict[str, Any]) -> str | None:
    """Why an alarm is true, if it is."""
    listed = (bug for bug in LIBRARY_BUGS if bug.workload == workload and bug.is_reported_by(finding))
    return finding["known"] or next((bug.mistake for bug in listed), None)


def describe(workload: str, summary: dict[str, Any]) -> None:
    kernels = summary["kernels"]
    verdicts = Counter(kernel["verdict"] for kernel in kernels)
    evaluated = sum(kernel["evaluated_in_full"] for kernel in kernels)
    listed = ", ".join(f"{verdict}: {count}" for verdict, count in verdicts.most_common())
    figure(workload, f"{evaluated} of {len(kernels)} kernels evaluated in full; {listed}")
    if summary["script"]:
        print(f"    {summary['script']}")
    for kernel in kernels:
        if not kernel["evaluated_in_full"]:
            notes = dict.fromkeys(note for case in kernel["cases"] for note in case["notes"])
            print(f"    {kernel['name']}: {kernel['verdict']}", *kernel["skipped"], *notes, sep="\n      ")
    for finding in summary["findings"]:
        print(f"    {finding['title']}\n      {_explanation(workload, finding) or 'NOT EXPLAINED'}")
    for bug in LIBRARY_BUGS:
        if bug.workload == workload and not any(map(bug.is_reported_by, summary["findings"])):
            print(f"    the bug at {bug.file}:{bug.line} was not found")
    sys.stdout.flush()


def meets_goals(summaries: Mapping[str, dict[str, Any]], fewest_kernels: int) -> bool:
    """Prints the figures of some workloads together."""
    kernels = [kernel for summary in summaries.values() for kernel in summary["kernels"]]
    label, count = f"kernels of {', '.join(summaries)}", len(kernels)
    met = figure(label, f" {count}", f"at least {fewest_kernels}", count >= fewest_kernels)
    met &= share("evaluated in full", sum(k["evaluated_in_full"] for k in kernels), count, _EVALUATED)
    parts = {part: sum(k[part] for k in kernels) for part in ("launches", "configurations", "variants")}
    figure(", ".join(parts), ", ".join(map(str, parts.values())))
    shares = [kernel["checked_share"] for kernel in kernels if kernel["checked_share"] is not None]
    figure("written elements checked, mean of kernels", f"{sum(shares) / max(1, len(shares)):.1%}")
    alarms = [_explanation(name, each) for name, summary in summaries.items() for each in summary["findings"]]
    figure("true alarms", str(len(alarms) - alarms.count(None)))
    unwanted = {
        "false alarms": alarms.count(None),
        "tool errors": sum(summary["tool_errors"] for summary in summaries.values()),
        "workloads that did not end well": sum(
            bool(summary["script"] or summary["interrupted"]) for summary in summaries.values()
        ),
    }
    for label, count in unwanted.items():
        met &= figure(label, str(count), "none", not count)
    return met


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--libraries", type=Path, default=_CACHE, help="a folder that has them, or gets them")
    parser.add_argument("--only", action="append", choices=SCRIPTS, help="a workload; repeatable")
    parser.add_argument("--device", default="auto", help="a torch device, or `none`")
    parser.add_argument("--target", action="append", type=Target.parse, default=[], help="repeatable")
    parser.add_argument("--triton", metavar="VERSION|FOLDER")
    parser.add_argument("--configurations", type=int, default=1, metavar="N", help="others of each launch")
    parser.add_argument("--variants", type=int, default=0, metavar="N", help="of each kernel")
    parser.add_argument("--out", type=Path, default=Path("checked"), help="holds each check")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N")
    options, met = parser.parse_args(argv), True
    stack = next(stacks([options.triton] if options.triton else []))
    for group, fewest in _GOALS.items():
        summaries = {}
        for workload in (each for each in group if each in (options.only or group)):
            describe(workload, summaries.setdefault(workload, _check(workload, stack, options)))
            if summaries[workload]["interrupted"]:
                return 2
        if summaries:
            met &= meets_goals(summaries, fewest if len(summaries) == len(group) else 1)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
