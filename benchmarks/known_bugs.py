"""Whether blame and bisect give the known answers for bugs from public reports.

Each crash is compiled, unreduced, on the newest release that has it. Blame must name the listed pass, or
the listed stage where only that is known. Its reproducer is then written as a campaign writes one, and
must fail on exactly the listed releases.

With --gpu the wrong results run instead, on the releases on which they were measured (on a Hopper GPU).
Each must fail where it is listed as wrong and pass where it is listed as right, and each failure is blamed.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.known_bugs.cases import KNOWN_BUGS
from tests.known_bugs.kit import RELEASES, KnownBug
from tritonfuzz.errors import CannotRun
from tritonfuzz.executors import Build, Kind, Result
from tritonfuzz.oracle import Oracle
from tritonfuzz.report import Setting, finding_files, write_files
from tritonfuzz.stacks import Stack, Workers, probe
from tritonfuzz.stacks.releases import locate_triton
from tritonfuzz.triage.bisect import Answer, bisect
from tritonfuzz.triage.investigate import finding_of
from tritonfuzz.triage.nearby import nearby

from .harness import figure, share

_SECONDS = 60
_MARKS = {Answer.FAILS: "F", Answer.PASSES: ".", Answer.LACKS: "-", Answer.CANNOT_RUN: "?"}


@dataclass(frozen=True)
class Run:
    text: str
    as_listed: bool
    blamed_rightly: bool | None = None
    """None where no culprit is listed."""
    compiles: int = 0


def crashes(bugs: list[KnownBug], stack_of: Callable[[str], Stack], jobs: int, bisects: bool) -> bool:
    print(f"  From {RELEASES[0]} to {RELEASES[-1]}: F fails, . passes, - lacks the feature, ? cannot run")
    blamed = bisected = 0
    for bug in bugs:
        stack = stack_of(bug.bad[-1])
        with Workers(stack) as workers, tempfile.TemporaryDirectory() as folder:
            oracle = Oracle(workers, probe(workers, [bug.target]))
            failure = Build(oracle.toolchain, bug.case, bug.target).verdict.failure
            if failure is None:
                print(f"  {bug.name:40}MISSED: it compiles on {bug.bad[-1]}", flush=True)
                continue
            finding = finding_of(failure, oracle, time.time() + _SECONDS)
            found = finding.blame
            write_files(finding_files(finding, Setting(stack, oracle.profile, workers.limits)), Path(folder))
            rows = list(bisect(Path(folder, "repro.py"), RELEASES if bisects else (), stack_of, jobs))
        window = tuple(row.name for row in rows if row.answer is Answer.FAILS) == bug.bad
        blamed, bisected = blamed + bug.blames(found), bisected + window
        marks = "".join(_MARKS[row.answer] for row in rows)
        print(f"  {bug.name:40}{marks:12}{found.stage:7}{found.pass_name}".rstrip(), flush=True)
        if not bug.blames(found):
            print(f"    MISSED {bug.culprit}: {found.how}")
        if bisects and not window:
            print(f"    MISSED {bug.bad[0]} to {bug.bad[-1]}")
            for row in rows:
                if (row.answer is Answer.FAILS) != (row.name in bug.bad):
                    print(f"      {row.name} {row.answer}: {row.note[:120]}")
    met = share("crashes blamed as listed", blamed, len(bugs), 1)
    return met & (not bisects or share("crashes with the listed releases", bisected, len(bugs), 1))


def _on_device(bugs: list[KnownBug], release: str, stack: Stack) -> Iterator[Run]:
    with Workers(stack) as workers:
        oracle = Oracle(workers, probe(workers))
        if oracle.profile.device is None:
            raise CannotRun("--gpu needs a GPU, and torch finds none.")
        for bug in (bug for bug in bugs if release in bug.bad + bug.good):
            inputs = oracle.inputs(bug.case)
            verdict = oracle.rerun(bug.failure, inputs)
            as_listed = verdict.result is (Result.FAILED if release in bug.bad else Result.PASSED)
            text = f"  {release}  {bug.name:40}{verdict.result} {verdict.reason}".rstrip()
            text += "" if as_listed else "  NOT AS LISTED"
            if verdict.failure is None:
                yield Run(text, as_listed, False if bug.culprit and release in bug.bad else None)
                continue
            before, started = oracle.toolchain.compiles, time.time()
            found = oracle.executor(verdict.failure.executor).blame(
                verdict.failure, inputs, started + _SECONDS
            )
            compiles, seconds = oracle.toolchain.compiles - before, time.time() - started
            settings = nearby(verdict.failure, oracle, time.time() + _SECONDS)
            details = [
                f"{found.stage} {found.pass_name} ({compiles} compiles, {seconds:.0f} s): {found.how}",
                f"other workarounds: {', '.join(found.other_workarounds) or 'nothing'}",
                f"passes with: {'; '.join(n.setting for n in settings if n.passes) or 'nothing nearby'}",
            ]
            rightly = bug.blames(found) if bug.culprit else None
            yield Run("\n           ".join([text, *details]), as_listed, rightly, compiles)


def wrong_results(
    bugs: list[KnownBug], stack_of: Callable[[str], Stack], jobs: int, among: list[str]
) -> bool:
    def measure(release: str) -> list[Run]:
        runs = []
        for run in _on_device(bugs, release, stack_of(release)):
            print(run.text, flush=True)
            runs.append(run)
        return runs

    releases = [release for release in among if any(release in bug.bad + bug.good for bug in bugs)]
    with ThreadPoolExecutor(jobs) as threads:
        runs = [run for part in threads.map(measure, releases) for run in part]
    met = share("runs that end as listed", sum(run.as_listed for run in runs), len(runs), 1)
    if blamed := [run.blamed_rightly for run in runs if run.blamed_rightly is not None]:
        met &= share("blamed as listed", sum(blamed), len(blamed), 1)
    if compiles := [run.compiles for run in runs if run.compiles]:
        figure("compiles for one blame", f"median {median(compiles):g}, most {max(compiles)}")
    return met


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--releases", type=Path, metavar="DIR", help="holds 3.0.0/triton/ and so on")
    parser.add_argument("--gpu", action="store_true", help="run the wrong results")
    parser.add_argument("--release", action="append", help="with --gpu, only this one; repeatable")
    parser.add_argument("--no-bisect", action="store_true", help="only blame, which is ten times as quick")
    parser.add_argument("--only", action="append", metavar="PREFIX", help="of a bug's name; repeatable")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N")
    options = parser.parse_args(argv)
    kind = Kind.WRONG_RESULT if options.gpu else Kind.COMPILE_CRASH
    prefixes = tuple(options.only or [""])
    bugs = [bug for bug in KNOWN_BUGS.values() if bug.kind is kind and bug.name.startswith(prefixes)]
    if not bugs or options.jobs < 1:
        parser.error("--jobs must be positive" if bugs else "no bug has such a name")

    def stack_of(release: str) -> Stack:
        name = str(options.releases / release) if options.releases else release
        folder = locate_triton(name, Path(sys.executable), print)
        return Stack(triton=folder, device="auto" if options.gpu else "none")

    if options.gpu:
        return int(not wrong_results(bugs, stack_of, options.jobs, options.release or list(RELEASES)))
    return int(not crashes(bugs, stack_of, options.jobs, not options.no_bisect))
