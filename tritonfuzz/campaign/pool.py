"""The runner processes, and the few device workers that they share."""

import multiprocessing
import os
import queue
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Self

from ..errors import CannotRun
from ..stacks import Profile, Worker, Workers
from .plan import Plan, Reporter
from .runner import Done, Fuzz, Launch, Triage, serve

_JOBS_PER_DEVICE_WORKER = 4
_CACHE_SECONDS = 120
"""A compiled kernel is launched within moments, and never wanted again."""


class Runner:
    def __init__(self, plan: Plan, cache: Path, reporter: Reporter) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("spawn").Process(
            target=serve, args=(theirs, plan, cache, reporter)
        )
        self.process.start()
        theirs.close()
        self.task: Fuzz | Triage | None = None
        self.started = 0.0

    def send(self, message: Any) -> None:
        with suppress(OSError):  # Its death shows when it is next read.
            self.connection.send(message)

    def assign(self, task: Fuzz | Triage) -> None:
        self.task, self.started = task, time.time()
        self.send(task)

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


class Pool:
    def __init__(self, plan: Plan, reporter: Reporter) -> None:
        self._plan, self._reporter = plan, reporter
        self._cache = plan.folder.resolve() / ".cache"
        self._devices: list[Worker] = []
        self._free: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(plan.jobs)
        self._swept = time.time()
        self._device_problem = ""
        self.runners: list[Runner] = []
        self.profile: Profile

    def __enter__(self) -> Self:
        shutil.rmtree(self._cache, ignore_errors=True)
        self._cache.mkdir()
        # Each runner has one core, and must know it before it imports NumPy.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        return self

    def start(self) -> None:
        """Raises `CannotRun` if the stack is unusable."""
        plan = self._plan
        self._add_device()
        with Workers(plan.stack, plan.limits, self._cache, self._devices[0].call) as workers:
            probing = self._threads.submit(workers.probe, plan.targets)
            self.runners += (self._new_runner() for _ in range(plan.jobs))
            self.profile = probing.result()
        if self.profile.device is None:
            self._devices[0].close()
        else:
            for _ in range(plan.jobs // _JOBS_PER_DEVICE_WORKER - 1):
                self._add_device().start()
        for runner in self.runners:
            runner.send(self.profile)

    def __exit__(self, *exception: object) -> None:
        # A context takes a second or so to tear down, so all go at once.
        with ThreadPoolExecutor(len(self.runners) + len(self._devices) + 1) as threads:
            for close in [
                *(runner.stop for runner in self.runners),
                *(device.close for device in self._devices),
            ]:
                threads.submit(close)
        self._threads.shutdown(wait=False, cancel_futures=True)
        shutil.rmtree(self._cache, ignore_errors=True)

    def _new_runner(self) -> Runner:
        return Runner(self._plan, self._cache, self._reporter)

    def _add_device(self) -> Worker:
        self._devices.append(Worker(self._plan.stack, "device", self._cache))
        self._free.put(self._devices[-1])
        return self._devices[-1]

    def finished(self, timeout: float) -> Iterator[tuple[Fuzz | Triage, float, Done | None]]:
        """Tasks that have ended, each with its duration and its result; None if its runner died."""
        busy: dict[Connection, Runner] = {runner.connection: runner for runner in self.runners if runner.task}
        ready = wait(list(busy), timeout)
        if self._device_problem:
            raise CannotRun(self._device_problem)
        for runner in (runner for connection, runner in busy.items() if connection in ready):
            try:
                message = runner.connection.recv()
            except (EOFError, OSError):
                message = None
                runner.stop()
                self.runners[self.runners.index(runner)] = replacement = self._new_runner()
                replacement.send(self.profile)
            if isinstance(message, Launch):
                self._threads.submit(self._launch, runner, message.request)
            elif task := runner.task:
                runner.task = None
                yield task, time.time() - runner.started, message
        self._sweep()

    def _launch(self, runner: Runner, request: dict[str, Any]) -> None:
        device = self._free.get()
        try:
            runner.send(device.call(request))
        except CannotRun as error:
            self._device_problem = str(error)
        finally:
            self._free.put(device)

    def _sweep(self) -> None:
        """Removes old kernels from Triton's cache, and leaves its launchers."""
        if (now := time.time()) - self._swept > _CACHE_SECONDS / 4:
            self._swept = now
            for index in list(self._cache.glob("*/__grp__*")):
                with suppress(OSError):
                    if now - index.stat().st_mtime > _CACHE_SECONDS:
                        index.unlink()
                        shutil.rmtree(index.parent)
