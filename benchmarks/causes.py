"""Whether a campaign gives one finding for each cause, and merges no two.

A fresh campaign runs with no GPU and no shipped bugs, and is then given the time to triage all its failures.
A sample of each finding's hits is reduced in full, with no knowledge of the findings. Each reduced hit and
each finding is run on a series of releases, for its *window*: F where it fails in the same place, x where it
fails elsewhere, . where it passes, and - where it cannot run.

A hit is listed if it reduces to another cause than its finding's, or fails on a release on which its finding
passes, or the reverse. Findings with one place and one window are listed too, as likely to be one cause. Both
lists have to be read: the kernels are in the folder.
"""

import argparse
import json
import math
import os
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest import mock

from rich.console import Console

from tritonfuzz.cli.display import Display
from tritonfuzz.commands.fuzz import Plan, campaign
from tritonfuzz.engine import EngineOptions, FailureQueue, TaskResult
from tritonfuzz.engine.leads import OnLocated
from tritonfuzz.engine.queue import OnSettled
from tritonfuzz.engine.triage_task import TriageTask
from tritonfuzz.engine.triaging import Triaged
from tritonfuzz.executors import Failure, Result
from tritonfuzz.oracle import Oracle
from tritonfuzz.reduce.problem import Budget
from tritonfuzz.reference import Unevaluable
from tritonfuzz.report.markdown import described
from tritonfuzz.stacks import Stack, Target, Workers, probe
from tritonfuzz.triage import DedupKey, FailureRecord, FindingRecord
from tritonfuzz.triage.blaming import blame
from tritonfuzz.triage.investigate import blamed, locate, reduce
from tritonfuzz.triage.records import load_stored

from .harness import TARGET, figure, stacks

_RELEASES = ("3.0.0", "3.6.0", "3.8.0", "3.9.0")
_SECONDS = 60
_HITS = "hits.jsonl"


@dataclass(frozen=True)
class Traced:
    key: DedupKey
    failure: Failure
    window: str


def run_campaign(plan: Plan) -> None:
    """Runs it, and writes each failure to a file with the id of the finding that it was counted for."""

    def note(record: FailureRecord, finding: FindingRecord | None, counts: object = None) -> None:
        if finding and not record.key.identity.known_bug:
            with (plan.folder / _HITS).open("a") as file:
                print(json.dumps([finding.id, record.dump()]), file=file)

    class Recording(FailureQueue):
        def admit(
            self,
            record: FailureRecord,
            scope: str = "",
            on_settled: OnSettled | None = None,
            on_located: OnLocated | None = None,
        ) -> None:
            super().admit(record, scope, partial(note, record), on_located)

        def settle(self, task: TriageTask, result: TaskResult[Triaged]) -> FindingRecord | None:
            # A provisional hit is written again once it has been reduced.
            if self.store.queue[task.entry].counted_for and result.product and result.product.finding:
                note(task.record, result.product.finding.record)
            return super().settle(task, result)

    with mock.patch.object(campaign, "FailureQueue", Recording):
        campaign.run_campaign(plan, Display(Console(quiet=True), plan.folder))


def window(key: DedupKey, failure: Failure, oracles: Sequence[Oracle]) -> str:
    marks = ""
    for oracle in oracles:
        try:
            verdict = oracle.rerun(failure, oracle.inputs(failure.case))
        except Unevaluable:
            marks += "-"
            continue
        if (again := verdict.failure) is None:
            marks += "." if verdict.result is Result.PASSED else "-"
        elif again.executor != failure.executor:
            marks += "-"
        else:
            found = blame(again, oracle.inputs(again.case), oracle, math.inf, brief=True)
            marks += (
                "F"
                if found.place in (key.blamed, key.identity.place)
                or again.identity.cause == key.identity.cause != ""
                else "x"
            )
    return marks


def reduced_alone(record: FailureRecord, own: Oracle, oracles: Sequence[Oracle]) -> Traced | None:
    budget = Budget(time.time() + _SECONDS)
    located = locate(record, own, budget)
    if not (reduction := located and reduce(record, located, own, budget)):
        return None
    finding = blamed(reduction)
    return Traced(finding.key, finding.failure, window(finding.key, finding.failure, oracles))


def contradict(ours: str, theirs: str) -> bool:
    return any({mine, other} == {"F", "."} for mine, other in zip(ours, theirs, strict=True))


def examine(folder: Path, sample: int, own: Oracle, oracles: Sequence[Oracle]) -> None:
    hits = defaultdict(list)
    rows = map(json.loads, (folder / _HITS).read_text().splitlines())
    for id, stored in {json.dumps(stored["case"]): (id, stored) for id, stored in rows}.values():
        hits[id].append(stored)
    alike, tried, doubtful = defaultdict(list), 0, 0
    for entry in json.loads((folder / "summary.json").read_bytes())["findings"]:
        if (id := entry["id"]) not in hits or not (record := load_stored(folder / "findings" / id).record):
            continue
        ours = window(record.key, record.failure, oracles)
        alike[record.key.blamed, ours].append(id)
        print(f"  {id:23} {ours} {entry['hits']:3}  {entry['title']}", flush=True)
        # The first is the one that was reduced to the finding.
        others = hits[id][1:]
        for number, stored in enumerate(random.Random(0).sample(others, min(sample, len(others)))):
            if hit := reduced_alone(FailureRecord.load(stored), own, oracles):
                tried += 1
                if contradict(ours, hit.window) or not hit.key.is_same_bug(record.key):
                    doubtful += 1
                    (folder / f"{id}-hit-{number}.txt").write_text(described(hit.failure.case))
                    (folder / f"{id}-hit-{number}.json").write_text(
                        json.dumps(FailureRecord.of(hit.failure).dump())
                    )
                    other = (
                        replace(hit.key, stored_id="").id
                        if not hit.key.is_same_bug(record.key)
                        else "the same cause"
                    )
                    print(f"{'':12}hit {number}{'':9}{hit.window}      {other}", flush=True)
    figure("findings", str(sum(map(len, alike.values()))))
    figure("hits reduced in full", f"{tried}, of which {doubtful} are listed")
    for (place, marks), ids in alike.items():
        if len(ids) > 1:
            print(f"  {place}, {marks}: {', '.join(ids)}")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="reused, if it has hits")
    parser.add_argument("--triton", default="3.6.0", metavar="VERSION|FOLDER")
    parser.add_argument(
        "--release", action="append", help=f"repeatable; the default is {', '.join(_RELEASES)}"
    )
    parser.add_argument("--count", type=int, default=1000, metavar="N", help="variants")
    parser.add_argument("--sample", type=int, default=3, metavar="N", help="hits of each finding")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N")
    options = parser.parse_args(argv)
    stack, *others = (
        replace(each, device="none") for each in stacks([options.triton, *(options.release or _RELEASES)])
    )
    if not (options.out / _HITS).exists():
        engine = EngineOptions(
            stack, (Target.parse(TARGET),), jobs=options.jobs, disabled=frozenset(["performance"])
        )
        run_campaign(Plan(options.out, engine, count=options.count, seed=options.seed))
    with ExitStack() as cleanup:

        def oracle_of(stack: Stack) -> Oracle:
            workers = cleanup.enter_context(Workers(stack))
            return Oracle(workers, probe(workers, [TARGET]))

        examine(options.out, options.sample, oracle_of(stack), [oracle_of(each) for each in others])
    return 0
