"""Running scripts on stacks that need not be their own, and many at once."""

import re
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Self

from ..errors import CannotRun
from .probes import Basics, find_basics
from .scripts import Replay, ScriptResult, run_script
from .stack import AUTO_DEVICE, NO_DEVICE, Stack
from .workers import Workers

_TIMERS = re.compile(rb"do_bench|elapsed_time")


@dataclass(frozen=True)
class Venue:
    """A stack, as a place for scripts to run."""

    stack: Stack
    place: Mapping[str, Any] | None = None
    """What `worker/porting.py` puts into a script. None runs scripts as they stand."""
    about: str = ""
    """Its Triton and its device, if it was asked."""
    problem: str = ""
    """Why nothing can run here."""

    @classmethod
    def of(cls, stack: Stack, describe: bool = False) -> Self:
        """A stack that says no more than which Python and Triton to use leaves a script its own set-up."""
        replaces = bool(stack.name or stack.imports or stack.setup)
        moves = replaces or stack.device not in (AUTO_DEVICE, NO_DEVICE)
        if not (moves or describe):
            return cls(stack)
        try:
            with Workers(stack) as workers:
                basics = find_basics(workers, ())
        except CannotRun as error:
            return cls(stack, problem=str(error) if moves else "")
        place = {
            "replaces": replaces,
            "imports": stack.imports,
            "setup": stack.setup,
            "device": basics.device and basics.device.name,
            "target": astuple(basics.targets[0]) if basics.targets else None,
        }
        return cls(stack, place if moves else None, _about(basics))

    def run(self, script: Path, stop: threading.Event | None = None) -> ScriptResult:
        if self.problem:
            return ScriptResult(Replay.CANNOT_RUN, self.problem)
        return run_script(script, self.stack, place=self.place, stop=stop)


def _about(basics: Basics) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in basics.versions.items())
    return f"{versions}; {basics.device.model if basics.device else 'no device'}"


def measures_time(script: Path) -> bool:
    """Such a script must have the GPU to itself."""
    with suppress(OSError):  # Running it will say what is wrong.
        return bool(_TIMERS.search(script.read_bytes()))
    return False


@contextmanager
def stoppable_threads(jobs: int, stop: threading.Event) -> Iterator[ThreadPoolExecutor]:
    """On the way out, as after Ctrl-C, it sets `stop` and drops the work that has not begun."""
    threads = ThreadPoolExecutor(jobs)
    try:
        yield threads
    finally:
        stop.set()
        threads.shutdown(cancel_futures=True)


def replay_all(runs: Sequence[tuple[Path, Venue]], jobs: int) -> Generator[ScriptResult, None, None]:
    """A result for each run, in order. Closing the iterator, or Ctrl-C, ends the scripts at once."""
    stop = threading.Event()
    with stoppable_threads(jobs, stop) as threads:
        shared = [
            None if measures_time(script) else threads.submit(venue.run, script, stop)
            for script, venue in runs
        ]
        for (script, venue), running in zip(runs, shared, strict=True):
            if running is None:
                wait(filter(None, shared))
            yield running.result() if running else venue.run(script)


def replay_scripts(scripts: Sequence[Path], stack: Stack, jobs: int) -> Generator[ScriptResult, None, None]:
    venue = Venue.of(stack)
    return replay_all([(script, venue) for script in scripts], jobs)
