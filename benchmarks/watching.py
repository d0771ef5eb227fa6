"""Watching a campaign: from inside, through its pool, or from outside, through its store."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

from tritonfuzz.commands.fuzz import Plan, run_campaign
from tritonfuzz.commands.fuzz.task import VariantTask
from tritonfuzz.engine.local_pool import LocalPool
from tritonfuzz.engine.pool import Ended, Submitted
from tritonfuzz.report.summary import Summary
from tritonfuzz.triage import FindingRecord


class Quiet:
    def progress(self, summary: Summary) -> None:
        pass

    def found(self, finding: FindingRecord) -> None:
        pass

    def note(self, text: str) -> None:
        print(f"  {text}")

    def finish(self, summary: Summary) -> None:
        pass


@dataclass
class Watched:
    began: float = 0.0
    """When the first task was handed out."""
    ran: list[tuple[float, VariantTask]] = field(default_factory=list)
    """The variants that were not skipped, each with the time of its verdict."""
    compile_seconds: dict[int, float] = field(default_factory=dict)
    """The processor time that the compiler took for each of them, by its index."""
    summary: Summary | None = None


def watch(plan: Plan) -> Watched:
    watched, tasks = Watched(), {}

    class WatchedPool(LocalPool):
        def submit(self, submitted: Submitted) -> None:
            watched.began = watched.began or time.time()
            tasks[submitted.ticket] = submitted.task
            super().submit(submitted)

        def finished(self, timeout: float) -> list[Ended]:
            ended = super().finished(timeout)
            for each in ended:
                task = tasks.pop(each.ticket)
                if isinstance(task, VariantTask) and each.result and each.result.product:
                    watched.ran.append((time.time(), task))
                    watched.compile_seconds[task.index] = each.result.seconds["compile"]
            return ended

    with patch("tritonfuzz.engine.engine.LocalPool", WatchedPool):
        watched.summary = run_campaign(plan, Quiet())
    return watched


@contextlib.contextmanager
def pinned(cores: Sequence[int]) -> Iterator[None]:
    """Every thread and process that starts inside this stays on those cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def count(folder: Path, name: str) -> float:
    """Reads a count from a running campaign's store, which is never more than a moment behind."""
    address = f"file:{folder / 'campaign.sqlite'}?mode=ro"
    with (
        contextlib.suppress(sqlite3.Error, TypeError),
        contextlib.closing(sqlite3.connect(address, uri=True)) as database,
    ):
        return database.execute("SELECT value FROM counts WHERE name = ?", [name]).fetchone()[0]
    return 0
