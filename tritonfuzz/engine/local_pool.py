"""The worker pool of one machine: its runner processes, its cache, and the services that runners share."""

import logging
import multiprocessing
import os
import queue
import shutil
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from ..errors import CannotRun
from ..oracle.jax_processes import JaxProcesses, JaxQuestion
from ..report.summary import StackId
from ..stacks import Profile, Workers, probe
from ..stacks.symboliser import Addresses, Symboliser
from .context import WorkerContext
from .devices import Devices, base_workers
from .folder import require_space
from .options import EngineOptions
from .pool import Ended, Submitted, drained, pickled
from .runner import serve
from .tasks import Task, TaskResult

_log = logging.getLogger(__name__)

_FAILED_STARTS_IN_A_ROW = 10
_RETIRING_SECONDS = 10
_JOBS_PER_SPARE = 4
"""A runner that waits for the device leaves its core idle, so there are a few more runners than cores."""
_ZERO_FILLING_BACKENDS = {"cuda", "hip", "xpu"}


class _RunnerProcess:
    def __init__(self, options: EngineOptions, cache: Path, log_level: int) -> None:
        self.is_ready = False
        self.connection, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([serve.__module__, *options.preload])
        arguments = theirs, dict(os.environ), options, cache, log_level
        self._process = context.Process(target=serve, args=arguments)
        with theirs:
            self._process.start()

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


class LocalPool:
    """A `Pool`. Each task has a thread that attends to its runner, so that no runner waits for the engine."""

    def __init__(self, options: EngineOptions, cache: Path, log_level: int) -> None:
        self._options, self._cache, self._log_level = options, cache, log_level
        self._devices = Devices(options.stack, options.limits, cache, options.base)
        self._jax, self._symboliser = JaxProcesses(), Symboliser()
        self._runners: set[_RunnerProcess] = set()
        self._idle: queue.LifoQueue[_RunnerProcess] = queue.LifoQueue()
        self._results: queue.SimpleQueue[Ended | CannotRun] = queue.SimpleQueue()
        self._threads: ThreadPoolExecutor | None = None
        self._probing_workers: Workers | None = self._workers()
        """They are warm after the probe, so the first context in this process takes them over."""
        self._contexts: list[WorkerContext] = []
        self._starting, self._closed, self._failed_starts = threading.Lock(), False, 0
        self.jobs = options.jobs
        self.profile: Profile

    def __enter__(self) -> Self:
        """Probes the stack, and raises `CannotRun` if it is unusable."""
        shutil.rmtree(self._cache, ignore_errors=True)
        self._cache.mkdir(exist_ok=True)
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _start(self) -> None:
        options = self._options
        require_space(self._cache)
        assert self._probing_workers
        threads = ThreadPoolExecutor()
        probing = threads.submit(probe, self._probing_workers, options.targets)
        probing_base = threads.submit(self._probe_base)
        threads.shutdown(wait=False)
        self._warm_up()
        self.profile = _with_base(_with_assumptions(probing.result(), options), probing_base.result())
        if self.profile.device is None:
            for worker in self._devices.workers:
                worker.close()
        elif options.warm:
            self._devices.grow(options.jobs)
            self.jobs += options.jobs // _JOBS_PER_SPARE
            self._warm_up()

    def _probe_base(self) -> Profile | None:
        options = self._options
        if options.base is None:
            return None
        with base_workers(options.base, options.limits, self._cache, self._devices.call) as workers:
            return probe(workers, options.base.targets)

    def _warm_up(self) -> None:
        while self._options.warm and len(self._runners) < self.jobs:
            self._idle.put(self._new_runner())

    def __exit__(self, *exception: object) -> None:
        with self._starting:
            self._closed = True
        self._devices.refuse_calls()
        _all_at_once([*(r.stop for r in self._runners), *(w.close for w in self._devices.workers)])
        self._jax.close()
        self._symboliser.close()
        for context in self._contexts:
            context.close()
        self._close_probing_workers()
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
        for _ in range(3):  # The runners' workers are still ending, and may add a file.
            shutil.rmtree(self._cache, ignore_errors=True)
            if self._cache.exists():
                time.sleep(0.1)

    def worker_context(self) -> WorkerContext:
        """Returns a context in this process, with a compiler of its own. It shares the pool's devices."""
        workers, self._probing_workers = self._probing_workers or self._workers(), None
        workers.compiler.start()
        self._contexts.append(WorkerContext(self._options, workers, self.profile, ask_jax=self._jax.ask))
        return self._contexts[-1]

    def submit(self, submitted: Submitted) -> None:
        if self._threads is None:
            # A thread that has a task to hand on should not wait long for one that is busy.
            sys.setswitchinterval(0.0005)
            self._threads = ThreadPoolExecutor(self.jobs)
            self._close_probing_workers()
        self._threads.submit(self._attend, submitted)

    def finished(self, timeout: float) -> list[Ended]:
        results = drained(self._results, timeout)
        ended = [result for result in results if isinstance(result, Ended)]
        if stop := next((result for result in results if isinstance(result, CannotRun)), None):
            if not ended:
                raise stop
            self._results.put(stop)
        # What failed on a full disk may have failed for that reason, so none of it counts.
        require_space(self._cache)
        return ended

    def _workers(self) -> Workers:
        return Workers(
            self._options.stack,
            self._options.limits,
            self._cache,
            self._devices.call,
            self._symboliser.look_up,
        )

    def _close_probing_workers(self) -> None:
        if self._probing_workers:
            self._probing_workers.__exit__()
            self._probing_workers = None

    def _new_runner(self) -> _RunnerProcess:
        with self._starting:
            if self._closed:
                raise CannotRun("The run has ended.")
            # Each runner has one core, and must know it before it imports NumPy.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            self._runners.add(runner := _RunnerProcess(self._options, self._cache, self._log_level))
            return runner

    def _free_runner(self) -> _RunnerProcess:
        """Starts a runner only if none is idle, so that a small job pays for few."""
        with suppress(queue.Empty):
            return self._idle.get_nowait()
        runner = self._new_runner()
        if self.profile.device:
            self._devices.grow(min(len(self._runners), self._options.jobs))
        return runner

    def _attend(self, submitted: Submitted) -> None:
        try:
            runner = self._free_runner()
            result = self._perform(runner, submitted.task)
            if result is None:
                self._bury(runner, submitted.task)
            elif result.is_runners_last:
                self._retire(runner)
            else:
                self._idle.put(runner)
            self._results.put(Ended(submitted.ticket, result))
        except CannotRun as error:
            self._results.put(error)
        except Exception as error:
            self._results.put(CannotRun(f"The run cannot go on: {error!r}."))

    def _perform(self, runner: _RunnerProcess, task: Task[Any]) -> TaskResult[Any] | None:
        """Returns None if the runner died."""
        if isinstance(message := pickled(task), TaskResult):
            return message
        try:
            if not runner.is_ready:
                runner.connection.send(self.profile)
                runner.connection.recv()
                runner.is_ready, self._failed_starts = True, 0
            runner.connection.send_bytes(message)
            return self._result_from(runner.connection)
        except (EOFError, OSError):
            return None

    def _result_from(self, runner: Connection) -> TaskResult[Any]:
        """Serves a runner's requests until it sends its result, which is raised if it is a `CannotRun`."""
        while True:
            match message := runner.recv():
                case dict():
                    runner.send(self._devices.call(message))
                case JaxQuestion():
                    runner.send(self._jax.ask(message))
                case Addresses():
                    runner.send(self._symboliser.look_up(message))
                case CannotRun():
                    raise message
                case _:
                    result: TaskResult[Any] = message
                    return result

    def _retire(self, runner: _RunnerProcess) -> None:
        """Waits for the runner to end its workers and itself."""
        _log.info("A runner has grown, and is replaced.")
        with suppress(OSError):
            runner.connection.poll(_RETIRING_SECONDS)
        with self._starting:
            if not self._closed:
                self._runners.remove(runner)
                runner.stop()

    def _bury(self, runner: _RunnerProcess, task: Task[Any]) -> None:
        with self._starting:
            if self._closed:
                return
            _log.warning("A runner died in %s.", task)
            self._runners.remove(runner)
            runner.stop()
            if not runner.is_ready:
                self._failed_starts += 1
        if self._failed_starts >= _FAILED_STARTS_IN_A_ROW:
            raise CannotRun("A runner process dies as soon as it starts. Is the machine out of memory?")


def _with_assumptions(profile: Profile, options: EngineOptions) -> Profile:
    if profile.device or not options.assumes_zero_fill:
        return profile
    backends = {target.backend for target in profile.targets}
    fills = bool(backends) and backends <= _ZERO_FILLING_BACKENDS
    return replace(profile, capabilities=replace(profile.capabilities, zero_fill=fills))


def _with_base(head: Profile, base: Profile | None) -> Profile:
    if base and (head.targets, bool(head.device)) != (base.targets, bool(base.device)):
        ours, theirs = (StackId.of_profile(each) for each in (head, base))
        raise CannotRun(
            f"The head is {ours}, and the base {theirs}. Give both the same --device and --target."
        )
    return replace(head, base=base)


def _all_at_once(endings: Sequence[Callable[[], None]]) -> None:
    """A context takes a second to tear down. One alone gets no thread, which Python refuses at exit."""
    threads = [threading.Thread(target=end) for end in endings[1:]]
    for thread in threads:
        thread.start()
    endings[0]()
    for thread in threads:
        thread.join()
