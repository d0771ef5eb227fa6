"""A process that keeps one core busy with tasks.

It owns a compiler worker and an interpreter worker, and only one of the three runs at a time.
"""

import gc
import logging
import os
import pickle
import queue
import time
from contextlib import nullcontext, suppress
from functools import partial
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ..errors import CannotRun
from ..executors.failure import INTERPRETER
from ..log import logger
from ..processes import follow_parent
from ..stacks import Workers
from .context import WorkerContext
from .devices import base_workers
from .memory import MemoryWatch
from .options import EngineOptions
from .pool import drained
from .tasks import Task, TaskResult


def serve(
    connection: Connection,
    environ: dict[str, str],
    options: EngineOptions,
    cache: Path,
    log_level: int,
) -> None:
    """Receives the stack's profile and says that it is ready, and then receives tasks.

    It answers each with a `TaskResult` or a `CannotRun`. Before that it may send requests for a device,
    as dictionaries, questions for JAX, and addresses to be named.
    """
    follow_parent()
    os.environ.clear()
    os.environ.update(environ)
    records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    logger.addHandler(QueueHandler(records))
    logger.setLevel(log_level)
    device, ask_pool = _SharedDevice(connection), partial(_ask_pool, connection)
    with (
        suppress(EOFError, ConnectionError),
        Workers(options.stack, options.limits, cache, device.call, ask_pool) as workers,
        base_workers(options.base, options.limits, cache, device.call)
        if options.base
        else nullcontext() as base,
    ):
        workers.compiler.start()
        if base:
            base.compiler.start()
        if options.warm and INTERPRETER not in options.disabled:
            workers.interpreter.start()
        # Syntax trees are many small objects, and die without the collector's help.
        gc.freeze()
        gc.set_threshold(50_000)
        context = WorkerContext(options, workers, connection.recv(), base, ask_pool)
        connection.send("ready")
        memory, is_last = MemoryWatch(), False
        while not is_last:
            task = connection.recv()
            try:
                result = perform(task, context)
            except CannotRun as error:
                connection.send(error)
                continue
            result.device_wait, result.log = device.take_waited(), drained(records, 0)
            result.is_runners_last = memory.has_outgrown()
            try:
                message = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
                is_last = result.is_runners_last
            except Exception as error:
                context.after_delivery.clear()
                lost: TaskResult[Any] = TaskResult.of_error(error, str(task), task.variant)
                lost.log = result.log + drained(records, 0)
                message = pickle.dumps(lost)
            connection.send_bytes(message)
            while context.after_delivery:
                context.after_delivery.pop()()


def perform(task: Task[Any], context: WorkerContext) -> TaskResult[Any]:
    """Runs a task, and accounts for its time. It raises only `CannotRun`."""
    result: TaskResult[Any] = TaskResult(broke=True)
    started, ended = time.process_time(), _confirming_seconds(context)
    toolchains = [each.toolchain for each in (context.oracle, context.oracle.base) if each]
    for toolchain in toolchains:
        toolchain.cpu_seconds.clear()
        toolchain.own_seconds = 0.0
    try:
        with result.surviving(str(task), task.variant):
            task.run(context, result)
            result.broke = False
    finally:
        for toolchain in toolchains:
            toolchain.workers.forget()
    seconds, own = result.seconds, sum(toolchain.own_seconds for toolchain in toolchains)
    # Whatever of the runner's own time the task has not put under another heading went into the reference.
    seconds["reference"] += time.process_time() - started - sum(seconds.values()) - own
    seconds["confirm"] += _confirming_seconds(context) - ended
    for toolchain in toolchains:
        for executor, spent in toolchain.cpu_seconds.items():
            seconds[executor] += spent
    return result


def _confirming_seconds(context: WorkerContext) -> float:
    """Returns the time of reproducers and of JAX. Workers live as long as their runner, and so add none."""
    times = os.times()
    return times.children_user + times.children_system + context.cross_check.cpu_seconds


def _ask_pool(connection: Connection, request: object) -> Any:
    connection.send(request)
    return connection.recv()


class _SharedDevice:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._waited = connection, 0.0

    def call(self, request: dict[str, Any]) -> dict[str, Any]:
        began = time.monotonic()
        try:
            reply: dict[str, Any] = _ask_pool(self._connection, request)
            return reply
        finally:
            self._waited += time.monotonic() - began

    def take_waited(self) -> float:
        """Returns the seconds since it was last asked that went into the queue, launches and restarts."""
        waited, self._waited = self._waited, 0.0
        return waited
