"""Keeps binutils' `addr2line` running, to name the addresses of a crash's stack.

A recent one takes seconds and over a gigabyte to read Triton's debug information, and no time after that.
So all runners of a machine share one, which ends once no question has come for a while.
"""

import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

_ANSWER_SECONDS, _IDLE_SECONDS = 30.0, 120.0
_END = 0
"""This address is in no section, so its answer is at hand, and marks the end of the others'."""


@dataclass(frozen=True)
class Addresses:
    library: str
    offsets: tuple[int, ...]


Symbolise: TypeAlias = Callable[[Addresses], list[tuple[str, str]]]


class Symboliser:
    """Any thread may ask."""

    def __init__(self) -> None:
        self._processes: dict[str, subprocess.Popen[str]] = {}
        self._asking = threading.Lock()
        self._idle_timer: threading.Timer | None = None

    def look_up(self, addresses: Addresses) -> list[tuple[str, str]]:
        """Returns each frame's function and place, inlined ones too; or none if `addr2line` does not work."""
        with self._asking:
            if self._idle_timer:
                self._idle_timer.cancel()
            try:
                return self._exchange(addresses)
            except (OSError, EOFError):
                self._end(addresses.library)
                return []
            finally:
                self._idle_timer = _after(_IDLE_SECONDS, self.close)

    def _exchange(self, addresses: Addresses) -> list[tuple[str, str]]:
        library = addresses.library
        if library not in self._processes or self._processes[library].poll() is not None:
            self._end(library)
            self._processes[library] = subprocess.Popen(
                ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", "-e", library],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                errors="replace",
                start_new_session=True,  # Ctrl-C is for the host to handle.
            )
        process = self._processes[library]
        assert process.stdin and process.stdout
        watchdog, lines, frames = _after(_ANSWER_SECONDS, process.kill), map(str.rstrip, process.stdout), []
        try:
            print(*map(hex, [*addresses.offsets, _END]), sep="\n", file=process.stdin, flush=True)
            is_last = False
            for line in lines:
                if line.startswith("0x"):
                    is_last = int(line, 16) == _END
                    continue
                frames.append((line, next(lines, "")))
                if is_last:
                    return frames[:-1]
            raise EOFError
        finally:
            watchdog.cancel()

    def _end(self, library: str) -> None:
        if process := self._processes.pop(library, None):
            with suppress(OSError), process:
                process.kill()

    def close(self) -> None:
        """Frees its memory. The next question starts it again."""
        with self._asking:
            for library in list(self._processes):
                self._end(library)


def _after(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer
