"""The few device workers that a machine's runners share, spread over its GPUs."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import CannotRun
from ..stacks import Limits, Stack, Worker, Workers
from ..stacks.process import Message

_JOBS_PER_WORKER = 4
_CLEARING_SECONDS = 0.5
_HEALTHY = ("ok", "rejected")
_BASE = "base"


def base_workers(base: Stack, limits: Limits, cache: Path, call: Callable[[Message], Message]) -> Workers:
    """Returns workers for the base of a diff. `call` reaches the head's `Devices`, which passes it on."""
    (cache / _BASE).mkdir(exist_ok=True)
    return Workers(base, limits, cache / _BASE, lambda request: call({**request, _BASE: True}))


class Devices:
    """The device workers of one machine. Any thread may call it."""

    def __init__(self, stack: Stack, limits: Limits, cache: Path, base: Stack | None = None) -> None:
        self._stack, self._cache = stack, cache
        self._base = Devices(base, limits, cache / _BASE) if base else None
        self._greeting = {"describe": True, "seconds": limits.launch_seconds}
        self._siblings: list[str] = []
        self._gpus: dict[Worker, str] = {}
        self._free = [self._add(stack.device)]
        self._busy: Counter[str] = Counter()
        self._reserved: set[str] = set()
        self._changed = threading.Condition()
        self._closed = False

    @property
    def workers(self) -> list[Worker]:
        return [*self._gpus, *(self._base.workers if self._base else ())]

    def _add(self, gpu: str) -> Worker:
        worker = Worker(replace(self._stack, device=gpu), "device", self._cache)
        self._gpus[worker] = gpu
        return worker

    def grow(self, jobs: int) -> None:
        """Adds the workers that so many runners need. Each joins once it is warm.

        It must follow the probe, which shows what GPUs there are.
        """
        if self._base:
            self._base.grow(jobs)
        gpus = [self._stack.device, *self._siblings]
        with self._changed:
            for number in range(len(self._gpus), max(jobs // _JOBS_PER_WORKER, len(gpus))):
                worker = self._add(gpus[number % len(gpus)])
                threading.Thread(target=self._warm, args=[worker], daemon=True).start()

    def _warm(self, worker: Worker) -> None:
        """Starts a worker. One that cannot start, as on a GPU whose memory is taken, is left out."""
        if self._answers(worker):
            with self._changed:
                self._free.append(worker)
                self._changed.notify_all()

    def call(self, request: dict[str, Any]) -> dict[str, Any]:
        """Raises `CannotRun` if the device has stopped answering, so that no kernel is blamed for that."""
        if self._base and request.pop(_BASE, False):
            return self._base.call(request)
        with self._turn(bool(request.get("exclusive"))) as worker:
            reply = worker.call(request)
            self._siblings = reply.get("siblings", self._siblings)
            failed = reply.get("status", "ok") not in _HEALTHY and "describe" not in request
            if failed and not (self._answers(worker) or self._answers(worker)):
                gpu = self._gpus[worker].replace("auto", "0")
                last = (reply.get("message", "").splitlines() or ["no message"])[0].rstrip(".")
                raise CannotRun(f"The device ({gpu}) has stopped answering, after: {last}.")
            return reply

    def _answers(self, worker: Worker) -> bool:
        with suppress(CannotRun, OSError):
            if not self._closed and "target" in worker.call(self._greeting):
                return True
        worker.close()
        return False

    @contextmanager
    def _turn(self, exclusive: bool) -> Iterator[Worker]:
        """An exclusive turn waits for the others on its GPU to end, and lets none begin."""

        def usable() -> Worker | None:
            return next((worker for worker in self._free if self._gpus[worker] not in self._reserved), None)

        with self._changed:
            worker = self._changed.wait_for(usable)
            assert worker
            gpu = self._gpus[worker]
            self._free.remove(worker)
            if exclusive:
                self._clear(gpu)
            self._busy[gpu] += 1
        try:
            if self._closed:
                raise CannotRun("The run has ended.")
            yield worker
        finally:
            with self._changed:
                self._busy[gpu] -= 1
                self._reserved -= {gpu} if exclusive else set()
                self._free.append(worker)
                self._changed.notify_all()

    def _clear(self, gpu: str) -> None:
        """Returns with the GPU reserved and idle.

        While a kernel hangs there, the reservation is given up for most of the time, so that others can
        launch.
        """
        while True:
            self._changed.wait_for(lambda: gpu not in self._reserved)
            self._reserved.add(gpu)
            if self._changed.wait_for(lambda: not self._busy[gpu], _CLEARING_SECONDS):
                return
            self._reserved.remove(gpu)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._closed, 4 * _CLEARING_SECONDS)

    def refuse_calls(self) -> None:
        self._closed = True
        if self._base:
            self._base.refuse_calls()
