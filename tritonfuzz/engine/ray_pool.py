"""The worker pool of a Ray cluster: one actor on each machine holds a `LocalPool`."""

import logging
import os
import queue
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from ..errors import CannotRun
from ..stacks import Profile, Stack
from .local_pool import LocalPool
from .options import EngineOptions
from .pool import Ended, Submitted, drained, pickled, tasks_in_hand
from .tasks import TaskResult

_POLL_SECONDS = 0.05
_SILENCE_SECONDS = 60
_LOOK_SECONDS = 3
"""How often to look for machines that have joined."""
_RETURNS = 3
"""How often a machine whose actor was lost gets another."""


class _Agent:
    """The Ray actor that holds one machine's pool."""

    def start(self, options: EngineOptions, log_level: int, drivers_python: Path) -> Profile | str:
        """Returns the stack's profile, or the reason why the stack is unusable on this machine."""

        def here(stack: Stack) -> Stack:
            return replace(stack, python=Path(sys.executable)) if stack.python == drivers_python else stack

        options = replace(options, stack=here(options.stack), base=options.base and here(options.base))
        self._pool = LocalPool(options, Path(tempfile.mkdtemp(prefix="tritonfuzz-")), log_level)
        try:
            return self._pool.__enter__().profile
        except CannotRun as error:
            return str(error)

    def exchange(self, tasks: list[Submitted]) -> list[Ended] | str:
        for task in tasks:
            self._pool.submit(task)
        try:
            return self._pool.finished(_POLL_SECONDS)
        except CannotRun as error:
            return str(error)

    def stop(self) -> None:
        self._pool.__exit__()


class RayPool:
    """A `Pool`. Each machine has a thread here, which takes tasks for it as it has room."""

    def __init__(self, options: EngineOptions, log_level: int, notify: Callable[[str], None]) -> None:
        self._options, self._log_level, self._notify = options, log_level, notify
        self._backlog: queue.SimpleQueue[Submitted] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[Ended | str] = queue.SimpleQueue()
        self._threads: dict[str, threading.Thread] = {}
        self._tries: dict[str, int] = {}
        self._jobs: dict[str, int] = {}
        self._problem = "no machine of the cluster has a free CPU"
        self._joining, self._closed = threading.Lock(), threading.Event()
        self._looked = 0.0
        self.profile: Profile

    @property
    def jobs(self) -> int:
        return sum(self._jobs.copy().values())

    def __enter__(self) -> Self:
        self._ray = _connect(str(self._options.ray))
        try:
            while not self._jobs:
                self.finished(0.1)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        end = time.time() + 20
        for thread in self._threads.values():
            thread.join(max(end - time.time(), 0))
        self._ray.shutdown()

    def submit(self, submitted: Submitted) -> None:
        # Ray would refuse the whole batch that holds such a task, and the machine would count as lost.
        if isinstance(failed := pickled(submitted.task), TaskResult):
            self._results.put(Ended(submitted.ticket, failed))
        else:
            self._backlog.put(submitted)

    def finished(self, timeout: float) -> list[Ended]:
        results = drained(self._results, timeout)
        ended = [result for result in results if isinstance(result, Ended)]
        for news in (result for result in results if isinstance(result, str)):
            self._notify(news)
        working = any(thread.is_alive() for thread in self._threads.values())
        if not working or time.time() - self._looked > _LOOK_SECONDS:
            self._look()
        if not ended and not any(thread.is_alive() for thread in self._threads.values()):
            raise CannotRun(f"The cluster cannot do the work: {self._problem.rstrip('.')}.")
        return ended

    def _look(self) -> None:
        self._looked = time.time()
        try:
            machines = self._ray.nodes()
        except Exception as error:
            raise CannotRun(f"The cluster at {self._options.ray} has stopped answering.") from error
        for machine in machines:
            id, thread = machine["NodeID"], self._threads.get(machine["NodeID"])
            idle = (thread is None or not thread.is_alive()) and self._tries.get(id, 0) <= _RETURNS
            if idle and machine["Alive"] and machine["Resources"].get("CPU", 0) >= 1:
                self._tries[id] = self._tries.get(id, 0) + 1
                self._threads[id] = threading.Thread(target=self._serve, args=[machine], daemon=True)
                self._threads[id].start()

    def _serve(self, machine: dict[str, Any]) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        ray, id, resources = self._ray, machine["NodeID"], machine["Resources"]
        name, jobs = f"{machine['NodeManagerHostname']} ({id[:8]})", int(resources["CPU"])
        jobs = min(jobs, self._options.jobs or jobs)
        held: dict[int, Submitted] = {}
        actor = None
        try:
            gpus = 0 if self._options.stack.device == "none" else resources.get("GPU", 0)
            placed = NodeAffinitySchedulingStrategy(id, soft=False)
            actor = (
                ray.remote(_Agent).options(num_cpus=jobs, num_gpus=gpus, scheduling_strategy=placed).remote()
            )
            problem = self._join(actor, id, jobs) or self._exchange(actor, jobs, held)
            self._tries[id] += _RETURNS
        except Exception as error:
            problem = (str(error).strip().splitlines() or [repr(error)])[
                -1 if "Traceback" in str(error) else 0
            ]
        self._jobs.pop(id, None)
        for ticket in held:
            self._results.put(Ended(ticket, None))
        if problem:
            self._problem = problem
            self._results.put(f"The machine {name} is out: {problem}")
        if actor:
            with suppress(Exception):
                ray.get(actor.stop.remote(), timeout=15)
            with suppress(Exception):
                ray.kill(actor)

    def _join(self, actor: Any, id: str, jobs: int) -> str:
        """Returns why the machine cannot take part, if it cannot. The first one decides what the stack is."""
        options = replace(self._options, jobs=jobs)
        starting = actor.start.remote(options, self._log_level, Path(sys.executable))
        end = time.time() + 5 * _SILENCE_SECONDS
        while not self._ray.wait([starting], timeout=0.2)[0]:
            if self._closed.is_set() or time.time() > end:
                self._ray.kill(actor)
                return "its CPUs are taken, or its stack does not start."
        profile = self._ray.get(starting)
        if isinstance(profile, str):
            return profile
        with self._joining:
            self.profile = getattr(self, "profile", profile)
        if (theirs := _stack_summary(profile)) != (ours := _stack_summary(self.profile)):
            return f"it has {theirs}, and the others have {ours}."
        self._jobs[id] = jobs
        machines = "1 machine works" if len(self._jobs) == 1 else f"{len(self._jobs)} machines work"
        self._results.put(f"{machines} on this run, with {self.jobs} cores in all.")
        return ""

    def _exchange(self, actor: Any, jobs: int, held: dict[int, Submitted]) -> str:
        """Passes tasks and results until the run ends, or else returns why the machine cannot go on."""
        while not self._closed.is_set():
            tasks: list[Submitted] = []
            with suppress(queue.Empty):
                while len(held) < tasks_in_hand(jobs):
                    tasks.append(self._backlog.get_nowait())
                    held[tasks[-1].ticket] = tasks[-1]
            results = self._ray.get(actor.exchange.remote(tasks), timeout=_SILENCE_SECONDS)
            if isinstance(results, str):
                return results
            for ended in results:
                del held[ended.ticket]
                self._results.put(ended)
        return ""


def _stack_summary(profile: Profile) -> str:
    """Returns what must be the same on every machine, since any may reduce what another found."""
    device = "a GPU" if profile.device else "no GPU"
    triton = profile.versions["Triton"]
    if base := profile.base:
        triton += f" (build {profile.build}) against {base.versions['Triton']} (build {base.build})"
    return f"Triton {triton} and {device}, for {', '.join(map(str, profile.targets))}"


def _connect(address: str) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise CannotRun('--ray needs Ray: run `pip install ".[ray]"` in a clone of tritonfuzz.') from None
    host, _, port = address.rpartition("//")[2].rpartition(":")
    try:
        if port.isdecimal():  # Ray itself would go on trying for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise CannotRun(f"Cannot reach a Ray cluster at {address}: {str(error).splitlines()[0]}") from error
    return ray
