"""Writing a shipped bug out as a script, and replaying it that way."""

import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import CannotRun
from ..executors import executor_class
from ..reference import Unevaluable
from ..report import Setting, write_files
from ..report.folder import shipped_files
from ..stacks import Limits, Profile, Replay, ScriptResult, Stack, Target, Workers
from ..stacks.probes import probe
from ..stacks.replays import ScriptRunner
from ..triage.shipped import ShippedBug


class ShippedWriter:
    """Writes scripts for one stack, since what a kernel must give depends on the release and the target."""

    def __init__(self, stack: Stack) -> None:
        self._stack, self._lock = stack, threading.Lock()
        self._probed: dict[Target | None, Profile | CannotRun] = {}

    def write(self, bug: ShippedBug, folder: Path) -> None:
        """Raises `CannotRun` if the stack lacks the bug's target, or something that its kernel needs."""
        has_results = executor_class(bug.key.identity.executor).checks_results
        with self._lock:
            profile = self._profile(bug.record.target if has_results else None)
            try:
                files = shipped_files(bug, Setting(self._stack, profile, Limits()))
            except Unevaluable as error:
                raise CannotRun(f"The kernel of {bug.id} is not valid on this stack: {error}.") from error
        write_files(files, folder)

    def _profile(self, target: Target | None) -> Profile:
        if target not in self._probed:
            try:
                with Workers(self._stack) as workers:
                    self._probed[target] = probe(workers, [target] if target else [])
            except CannotRun as error:
                self._probed[target] = error
        if isinstance(found := self._probed[target], CannotRun):
            raise found
        return found


@dataclass(frozen=True, kw_only=True)
class ShippedRunner(ScriptRunner):
    """Takes some paths as the names of shipped bugs, and writes each one's script when its turn comes."""

    runner: ScriptRunner
    bugs: Mapping[Path, ShippedBug]
    writer: ShippedWriter

    @classmethod
    def around(cls, runner: ScriptRunner, bugs: Mapping[Path, ShippedBug]) -> ScriptRunner:
        writer = ShippedWriter(runner.stack)
        wrapped = cls(runner.stack, runner=runner, bugs=bugs, writer=writer)
        return replace(wrapped, about=runner.about, problem=runner.problem)

    def run(self, script: Path, stop: threading.Event | None = None) -> ScriptResult:
        if self.problem or script not in self.bugs:
            return self.runner.run(script, stop)
        with tempfile.TemporaryDirectory(prefix="tritonfuzz-") as scratch:
            folder = Path(scratch, self.bugs[script].id)
            try:
                self.writer.write(self.bugs[script], folder)
            except CannotRun as error:
                return ScriptResult(Replay.CANNOT_RUN, str(error))
            return self.runner.run(folder / "repro.py", stop)
