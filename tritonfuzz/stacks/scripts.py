"""Running a standalone reproducer in a fresh process of a stack."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ..errors import CannotRun
from .stack import NO_DEVICE, Stack

_SECONDS = 600
"""A reproducer ends its own hangs well before this."""


class Replay(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    CANNOT_RUN = "cannot run"


@dataclass(frozen=True)
class ScriptResult:
    replay: Replay
    output: str

    @property
    def last_line(self) -> str:
        return (self.output.strip().splitlines() or ["it printed nothing"])[-1]


def run_script(script: Path, stack: Stack, cache: Path | None = None) -> ScriptResult:
    """With no `cache`, nothing that was compiled before is reused."""
    with tempfile.TemporaryDirectory(prefix="tritonfuzz-") as scratch, tempfile.TemporaryFile() as log:
        environ = stack.environ() | {"TRITON_CACHE_DIR": str(cache or scratch), "PYTHONUNBUFFERED": "1"}
        if paths := environ.get("PYTHONPATH"):  # The script runs in another folder.
            environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
        if stack.device == NO_DEVICE:
            environ |= {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}
        try:
            process = subprocess.Popen(
                [stack.python, script.resolve()],
                env=environ,
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotRun(f"Cannot run {stack.python}: {error.strerror}.") from error
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        status = process.wait()
        log.seek(0)
        output = log.read().decode(errors="replace")
    if status < 0:
        return ScriptResult(Replay.FAIL, f"{output}\nThe script died of {signal.Signals(-status).name}.")
    # An exception exits with 1 too, so the script must have said FAIL itself.
    failed = status == 1 and any(line.startswith("FAIL") for line in output.splitlines())
    return ScriptResult(Replay.FAIL if failed else Replay.CANNOT_RUN if status else Replay.PASS, output)
