"""A runner's part in line coverage: it records which lines of the compiler each variant reaches."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ...engine import Task, TaskResult, WorkerContext
from ...lines import Focus, Line, LineRecorder, NoLines
from ...lines.focus import near

FRONT_END_PERIOD = 16
"""Before Python 3.12, the front end is traced for one variant in so many, unless it is in focus."""


@dataclass(frozen=True)
class LineOptions:
    twin: Path | None = None
    """An unstripped `libtriton.so` of the same build as the stack's."""
    focus: Focus | None = None


class RunnerLines:
    def __init__(self, context: WorkerContext) -> None:
        self._workers = context.oracle.workers
        self._recorder: LineRecorder | None = None
        self._period = FRONT_END_PERIOD
        self.focus_files: frozenset[str] = frozenset()
        self.lack = ""
        """Why this stack's lines cannot be measured."""

    def recorder(self, options: LineOptions, wait: bool) -> LineRecorder | None:
        """Unless `wait`, it returns None for as long as another runner is reading the build's line tables."""
        if self._recorder is None and not self.lack:
            try:
                with suppress(BlockingIOError):
                    self._recorder = self._focused(
                        LineRecorder(self._workers, options.twin, wait), options.focus
                    )
            except NoLines as lack:
                self.lack = str(lack)
        return self._recorder

    def _focused(self, recorder: LineRecorder, focus: Focus | None) -> LineRecorder:
        if focus:
            lines = focus.among(recorder.table.lines)
            self.focus_files = frozenset(line.file for line in lines)
            recorder.never_retire(near(lines, recorder.table.lines))
            self._period = 1 if any(line.is_python for line in lines) else self._period
        return recorder

    @contextmanager
    def recording(self, options: LineOptions | None, index: int) -> Iterator[list[Line]]:
        if options and (recorder := self.recorder(options, wait=bool(options.focus))):
            with recorder.recording(in_front_end=not index % self._period) as reached:
                yield reached
        else:
            yield []


@dataclass(frozen=True, eq=False)
class LineTableTask(Task[list[Line] | str]):
    """Brings the build's lines to the campaign, which may be on another machine; or why there are none."""

    retries_errors = True

    options: LineOptions

    def __str__(self) -> str:
        return "reading the compiler's line tables"

    def run(self, context: WorkerContext, result: TaskResult[list[Line] | str]) -> None:
        own = context.state(RunnerLines)
        recorder = own.recorder(self.options, wait=True)
        result.product = recorder.table.lines if recorder else own.lack
