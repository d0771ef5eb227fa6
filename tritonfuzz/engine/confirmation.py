"""Seeing a finding's script fail in a fresh process, and keeping the failures that do not."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..executors import Failure
from ..oracle.comparison import passes_afresh
from ..stacks import Replay, ScriptResult
from .context import WorkerContext
from .tasks import TaskResult

_STEADY_TRIES, _FLAKY_TRIES = 2, 5
"""How often a script is run before it counts as not failing. The first run may be killed from outside."""


def confirm(
    files: Mapping[str, bytes], failure: Failure, context: WorkerContext, steady: bool = True
) -> ScriptResult:
    """Runs a finding's `repro.py` in a fresh process until it fails, or has had its tries.

    In a diff it must then pass on the base, or its failure counts for nothing.
    """
    executor = context.oracle.executor(failure.executor)
    with tempfile.TemporaryDirectory(dir=context.oracle.workers.cache) as scratch:
        script = Path(scratch, "repro.py")
        script.write_bytes(files["repro.py"])
        for _ in range(_STEADY_TRIES if steady else _FLAKY_TRIES):
            if (replayed := executor.run_reproducer(script, failure)).replay is Replay.FAIL:
                break
        if replayed.replay is Replay.FAIL and (base := context.oracle.base):
            other = base.executor(failure.executor).run_reproducer(script, failure)
            if other.replay is not Replay.PASS:
                return other.overruled(Replay.CANNOT_RUN, "The script does not pass on the base.")
            if not passes_afresh(failure, context.oracle):
                return other.overruled(Replay.CANNOT_RUN, "The base fails too, in some of its compiles.")
    return replayed


def set_aside(name: str, files: Mapping[str, bytes], output: str, result: TaskResult[Any]) -> None:
    """Keeps the files of a failure that did not show again. It is counted, and is no finding."""
    result.counts["unconfirmed"] += 1
    kept = {**files, "output.txt": output.encode()} if output else files
    result.files |= {f"unconfirmed/{name}/{file}": data for file, data in kept.items()}
