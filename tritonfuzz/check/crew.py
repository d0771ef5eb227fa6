"""Processes that take tasks, one a core, and the few device workers that they share."""

import multiprocessing
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self

from ..errors import CannotRun
from ..oracle.opinions import follow_parent
from ..stacks import Profile, Worker, Workers
from .bench import Bench, Work
from .request import Request

Task = Callable[[Bench, Work], None]
"""Fills in the `Work`. It must pickle."""

_JOBS_PER_DEVICE_WORKER = 4


def _serve(connection: Connection, request: Request, profile: Profile, cache: Path) -> None:
    follow_parent()

    def shared_device(message: dict[str, Any]) -> dict[str, Any]:
        connection.send(message)
        reply: dict[str, Any] = connection.recv()
        return reply

    with (
        suppress(EOFError, ConnectionError),
        Workers(request.stack, request.limits, cache, shared_device) as workers,
        Bench(request, workers, profile) as bench,
    ):
        workers.compiler.start()
        while True:
            task, work = connection.recv(), Work()
            try:
                with bench.timing(work), work.surviving():
                    task(bench, work)
            except OSError as error:
                connection.send(CannotRun(f"The check cannot go on: {error.strerror or error}."))
            except CannotRun as error:
                connection.send(error)
            else:
                connection.send(work)


class Crew:
    """A process starts when a task finds none idle, so a small script pays for few."""

    def __init__(self, request: Request, cache: Path) -> None:
        self._request, self._cache = request, cache
        self._threads = ThreadPoolExecutor(request.jobs)
        self._processes: list[BaseProcess] = []
        self._idle: queue.LifoQueue[Connection] = queue.LifoQueue()
        count = max(1, request.jobs // _JOBS_PER_DEVICE_WORKER)
        self._devices = [Worker(request.stack, "device", cache) for _ in range(count)]
        # The last one used is warm.
        self._free: queue.LifoQueue[Worker] = queue.LifoQueue()
        for device in self._devices:
            self._free.put(device)
        self._taking, self._starting = threading.Lock(), threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        # Each process has one core, and must know it before it imports NumPy.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        return self

    def __exit__(self, *exception: object) -> None:
        with self._starting:
            self._closed = True
        for process in self._processes:
            process.kill()
        with ThreadPoolExecutor(len(self._devices)) as threads:
            threads.map(Worker.close, self._devices)
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.join()
        for device in self._devices:
            device.close()

    def probe(self) -> Profile:
        """Raises `CannotRun` if the stack is unusable."""
        request = self._request
        with Workers(request.stack, request.limits, self._cache, self._call_device) as workers:
            profile = workers.probe(request.targets)
        if profile.device is None:
            self._devices[-1].close()
        return profile

    def submit(self, task: Task, profile: Profile) -> Future[Work]:
        return self._threads.submit(self._perform, task, profile)

    def _perform(self, task: Task, profile: Profile) -> Work:
        try:
            connection = self._idle.get_nowait()
        except queue.Empty:
            connection = self._start(profile)
        try:
            connection.send(task)
            while isinstance(message := connection.recv(), dict):
                connection.send(self._call_device(message))
        except (EOFError, OSError):
            return Work(errors=["A process of the check died, perhaps for want of memory."])
        self._idle.put(connection)
        if isinstance(message, CannotRun):
            raise message
        assert isinstance(message, Work)
        return message

    def _start(self, profile: Profile) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        arguments = theirs, self._request, profile, self._cache
        with self._starting, theirs:
            if not self._closed:
                self._processes.append(
                    multiprocessing.get_context("spawn").Process(None, _serve, args=arguments)
                )
                self._processes[-1].start()
        return ours

    def _call_device(self, message: dict[str, Any]) -> dict[str, Any]:
        with self._taking:
            taken = [self._free.get() for _ in range(len(self._devices) if message.get("exclusive") else 1)]
        try:
            return taken[0].call(message)
        finally:
            for device in reversed(taken):
                self._free.put(device)
