"""The processes in which JAX runs, on the CPU.

JAX takes seconds to start and holds hundreds of megabytes. So all runners of a machine share these
processes, and each stays warm only while questions keep coming.
"""

import itertools
import multiprocessing
import os
import queue
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from ..case import Array, Case
from ..processes import follow_parent
from ..reference import Capabilities

_IDLE_SECONDS = 120.0
_QUESTIONS_PER_CACHE = 25


@dataclass(frozen=True, eq=False)
class JaxQuestion:
    function: Callable[[Case, Capabilities], dict[str, Array]]
    case: Case
    capabilities: Capabilities


@dataclass(frozen=True, eq=False)
class JaxAnswer:
    outputs: dict[str, Array] | str
    """The outputs by name, or the traceback of what went wrong."""
    cpu_seconds: float = 0.0


class JaxProcesses:
    """Any thread may ask. A process starts only if every other one is busy."""

    def __init__(self, idle_seconds: float = _IDLE_SECONDS) -> None:
        self._idle_seconds = idle_seconds
        self._all: list[_JaxProcess] = []
        self._free: queue.LifoQueue[_JaxProcess] = queue.LifoQueue()
        self._closed = False

    def ask(self, question: JaxQuestion) -> JaxAnswer | None:
        """Returns None if the process is killed twice over it, or once this is closed."""
        try:
            process = self._free.get_nowait()
        except queue.Empty:
            self._all.append(process := _JaxProcess(self._idle_seconds))
        try:
            for _ in range(2):
                with suppress(EOFError, ConnectionError):
                    return None if self._closed else process.exchange(question)
                process.end()
            return None
        finally:
            self._free.put(process)

    def close(self) -> None:
        self._closed = True
        for process in self._all:
            process.end()


class _JaxProcess:
    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._process: BaseProcess | None = None
        self._connection: Connection

    def exchange(self, question: JaxQuestion) -> JaxAnswer:
        if self._process is None or not self._process.is_alive():
            self._connection, theirs = multiprocessing.Pipe()
            context = multiprocessing.get_context("spawn")
            process = context.Process(target=_serve, args=(theirs, self._idle_seconds), daemon=True)
            with theirs:
                process.start()
            self._process = process
        self._connection.send(question)
        answer: JaxAnswer = self._connection.recv()
        return answer

    def end(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()


def _serve(connection: Connection, idle_seconds: float) -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    follow_parent()
    charged = 0.0
    with suppress(EOFError, ConnectionError):
        for asked in itertools.count(1):
            question: JaxQuestion = connection.recv()
            outputs: dict[str, Array] | str
            try:
                outputs = question.function(question.case, question.capabilities)
            except Exception:
                outputs = traceback.format_exc()
            spent = time.process_time()
            connection.send(JaxAnswer(outputs, spent - charged))
            charged = spent
            # JAX keeps a compiled program for every shape that it has seen.
            if not asked % _QUESTIONS_PER_CACHE and "jax" in sys.modules:
                sys.modules["jax"].clear_caches()
            if not connection.poll(idle_seconds):
                return
