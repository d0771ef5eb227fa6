"""The yardstick of speed: one warm compile worker for each core, which does nothing else."""

import itertools
import multiprocessing
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

from tritonfuzz.choices import SeededChoices
from tritonfuzz.commands.fuzz import Source
from tritonfuzz.commands.fuzz.task import VariantTask
from tritonfuzz.commands.fuzz.variants import Guide, draw
from tritonfuzz.engine import EngineOptions
from tritonfuzz.stacks import Limits, Profile, Worker
from tritonfuzz.stacks.workers import request_for


def request_of(profile: Profile, limits: Limits, seed: int, index: int, guide: Guide) -> dict[str, Any]:
    case = draw(SeededChoices(seed, index), Source.ALL, profile.capabilities, (), guide).variant.case
    plain = {"front_end_only": False, "for_launch": False, "target": astuple(profile.targets[0])}
    bounds = {"cpu_seconds": limits.compile_seconds, "seconds": 4 * limits.compile_seconds + 10}
    return request_for([case], with_memory=False) | plain | bounds


def bare_seconds(options: EngineOptions, profile: Profile, tasks: Sequence[VariantTask]) -> float:
    """Returns the time in which the cores compile the tasks' variants, which are written out beforehand.

    It is the time on the clock of each compile, added up and shared among the cores, so that the last slow
    one leaves no core idle. Workers leave malloc and Python's collector at their defaults.
    """
    jobs = options.jobs
    drawn = [(-1, index, Guide()) for index in range(jobs)] + [(t.seed, t.index, t.guide) for t in tasks]
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as processes:
        writing = partial(request_of, profile, options.limits)
        requests = list(processes.map(writing, *zip(*drawn, strict=True), chunksize=8))
    with ExitStack() as cleanup, ThreadPoolExecutor(jobs) as threads:
        cache = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        workers = [Worker(options.stack, "compiler", cache, tuned=False) for _ in range(jobs)]
        for worker in workers:
            cleanup.callback(worker.close)
        list(threads.map(Worker.call, workers, requests))
        left = itertools.islice(requests, jobs, None)

        def loop(worker: Worker) -> float:
            began = time.time()
            for request in left:
                worker.call(request)
            return time.time() - began

        return sum(threads.map(loop, workers)) / jobs
