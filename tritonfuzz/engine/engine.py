"""The loop that keeps a pool supplied with a command's tasks, and records what comes back."""

import itertools
import logging
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self

from ..errors import CannotRun
from ..executors import Executor, executors_in_use
from ..log import logger
from ..report.summary import StackId
from ..stacks import Profile
from ..triage import FindingRecord
from .context import WorkerContext
from .folder import require_space
from .local_pool import LocalPool
from .options import EngineOptions
from .pool import Ended, Pool, Submitted, tasks_in_hand
from .queue import FailureQueue
from .ray_pool import RayPool
from .store import Store
from .tasks import TOOL_ERRORS, Task, TaskResult
from .triage_task import TriageTask

_log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_ATTEMPTS = 3
"""How often a task is tried whose runner is lost, or that asks for it after a tool error."""


class WorkSource(Protocol):
    """What a command adds to the engine: the tasks, in its own order of urgency, and when to stop."""

    @property
    def deadline(self) -> float:
        """When the run ends by `time.time()`, whatever is under way."""

    def next_task(self) -> Task[Any] | None:
        """Returns a task of the command's own, or one from the queue. The run ends once none is left."""

    def record(self, task: Task[Any], result: TaskResult[Any]) -> None:
        """Takes the result of one of the command's own tasks, and puts its failures into the queue."""

    def found(self, finding: FindingRecord) -> None:
        """Is told of the first sight of a bug."""

    def tick(self) -> None:
        """Is called a few times a second, to commit the store and to show progress."""


@dataclass(frozen=True)
class _Attempt:
    task: Task[Any]
    number: int = 1


class Engine:
    """A probed stack with a pool of workers.

    A command with many cases hands `run` a source of tasks. One with a single case at a time takes a
    `worker_context`, and calls the same `run_case` and `triage` in its own process.
    """

    def __init__(
        self, options: EngineOptions, folder: Path | None = None, notify: Callable[[str], None] = _log.info
    ) -> None:
        """Triton's cache goes into `folder`, or else a temporary one. `notify` gets news of a cluster."""
        self.options, self._folder, self._notify = options, folder, notify
        self._cleanup = ExitStack()
        self._pool: Pool
        self._running: dict[int, _Attempt] = {}
        self._tickets = itertools.count()
        self.profile: Profile
        self.executors: list[type[Executor]]
        """The executors that are in use."""

    def __enter__(self) -> Self:
        """Raises `CannotRun` if the stack is unusable."""
        with ExitStack() as starting:
            self._pool = self._open_pool(starting)
            self.profile = self._pool.profile
            self.executors = executors_in_use(self.profile, self.options.disabled)
            if all(each.advisory for each in self.executors):
                raise CannotRun(
                    "This stack has only its interpreter, so --no-interpreter leaves nothing to run."
                )
            names = ", ".join(each.name for each in self.executors)
            _log.info("The stack is %s. Executors: %s.", StackId.of_profile(self.profile), names)
            self._cleanup = starting.pop_all()
        return self

    def _open_pool(self, cleanup: ExitStack) -> Pool:
        level = logger.getEffectiveLevel()
        if self.options.ray:
            return cleanup.enter_context(RayPool(self.options, level, self._notify))
        folder = self._folder or Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tritonfuzz-"))
        )
        return cleanup.enter_context(LocalPool(self.options, folder.resolve() / ".cache", level))

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @property
    def jobs(self) -> int:
        return max(self._pool.jobs, 1)

    def worker_context(self) -> WorkerContext:
        """Returns a new context in this process. It lasts as long as the engine."""
        assert isinstance(self._pool, LocalPool)
        return self._pool.worker_context()

    def run(self, source: WorkSource, queue: FailureQueue, stop: threading.Event) -> None:
        """Runs until the source has no task left, its deadline has come, or `stop` is set.

        A failure whose triage is cut off stays in the queue.
        """
        ticked = 0.0
        while not stop.is_set() and time.time() < source.deadline:
            while len(self._running) < tasks_in_hand(self.jobs) and (task := source.next_task()):
                self._submit(_Attempt(task))
            if not self._running:
                return
            if time.time() - ticked > _TICK_SECONDS:
                ticked = time.time()
                require_space(queue.store.folder)
                source.tick()
            for ended in self._pool.finished(_TICK_SECONDS):
                self._record(ended, source, queue)
        why = "A signal stops the run" if stop.is_set() else "The time is up"
        _log.info("%s, with %d tasks under way.", why, len(self._running))

    def _submit(self, attempt: _Attempt) -> None:
        ticket = next(self._tickets)
        _log.debug("Starting %s.", attempt.task)
        self._running[ticket] = attempt
        self._pool.submit(Submitted(ticket, attempt.task))

    def _record(self, ended: Ended, source: WorkSource, queue: FailureQueue) -> None:
        attempt, result = self._running.pop(ended.ticket), ended.result
        task = attempt.task
        for record in result.log if result else ():
            logging.getLogger(record.name).handle(record)
        if (result is None or (result.broke and task.retries_errors)) and attempt.number < _ATTEMPTS:
            self._submit(replace(attempt, number=attempt.number + 1))
            return
        if result is None:
            lost = ChildProcessError("its process died each time, perhaps for want of memory")
            result = TaskResult.of_error(lost, str(task), task.variant)
        _account(queue.store, task, result)
        if not isinstance(task, TriageTask):
            source.record(task, result)
        elif finding := queue.settle(task, result):
            _log.info("Finding %s: %s", finding.id, finding.title)
            source.found(finding)


def _account(store: Store, task: Task[Any], result: TaskResult[Any]) -> None:
    seconds = {**result.seconds, "total": sum(result.seconds.values())}
    store.add(result.counts)
    store.add({f"cpu/{name}": spent for name, spent in seconds.items()} | {"device_wait": result.device_wait})
    if task.account:
        store.add({f"{task.account}/{name}": spent for name, spent in seconds.items()})
    for path, data in result.files.items():
        # The first example of each kind of tool error is enough.
        if not (path.startswith(f"{TOOL_ERRORS}/") and (store.folder / path).exists()):
            store.put_file(path, data)
