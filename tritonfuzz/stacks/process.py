"""The host's end of one worker process."""

import json
import pickle
import subprocess
import tempfile
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ..errors import CannotRun
from .stack import Stack

# The worker package loads under a name of its own, so that the stack's Python sees nothing else of ours.
_BOOTSTRAP = """
import importlib.util, sys
del sys.path[0]
spec = importlib.util.spec_from_file_location("tritonfuzz_worker", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
importlib.import_module("tritonfuzz_worker.supervisor").main(sys.argv[2])
"""
_PACKAGE = Path(__file__).parent / "worker" / "__init__.py"
_START_SECONDS = 300


class Worker:
    """Starts on first use, and again after any death. One thread at a time may call it."""

    def __init__(self, stack: Stack, role: str, cache: Path) -> None:
        self._stack, self._role, self._cache = stack, role, cache
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection
        self._ready = False

    def start(self) -> None:
        """Begins to warm up, without waiting."""
        if self._process and self._process.poll() is None:
            return
        self.close()
        stack = self._stack
        environ = stack.environ() | {"TRITON_CACHE_DIR": str(self._cache)}
        if self._role == "interpreter":
            environ["TRITON_INTERPRET"] = "1"
        self._connection, theirs = Pipe()
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        settings = {
            "role": self._role,
            "fd": theirs.fileno(),
            "imports": stack.imports,
            "setup": stack.setup,
            "device": stack.device,
        }
        try:
            self._process = subprocess.Popen(
                [stack.python, "-c", _BOOTSTRAP, _PACKAGE, json.dumps(settings)],
                env=environ,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the host to handle.
            )
        except OSError as error:
            raise CannotRun(f"Cannot run {stack.python}: {error.strerror}.") from error
        finally:
            theirs.close()

    def call(self, request: dict[str, Any]) -> dict[str, Any]:
        """Returns the fields of an `Outcome`, or what a `describe` request asks for."""
        self.start()
        if not self._ready:
            greeting = self._receive(_START_SECONDS) or {"fatal": self._last_words()}
            self._check(greeting)
            self._ready = True
        try:
            self._connection.send_bytes(pickle.dumps(request, protocol=4))
            reply = self._receive(request["seconds"] + _START_SECONDS)
        except OSError:
            reply = None
        if reply is None:
            self.close()
            return {"status": "died", "message": "the worker was killed from outside"}
        return self._check(reply)

    def _check(self, reply: dict[str, Any]) -> dict[str, Any]:
        if "fatal" in reply:
            self.close()
            raise CannotRun(f"The {self._role} worker cannot start: {reply['fatal'].rstrip('.')}.")
        return reply

    def _receive(self, seconds: float) -> dict[str, Any] | None:
        try:
            return pickle.loads(self._connection.recv_bytes()) if self._connection.poll(seconds) else None
        except (EOFError, OSError):
            return None

    def _last_words(self) -> str:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else f"{self._stack.python} ended without a word"

    def close(self) -> None:
        if process := self._process:
            self._process, self._ready = None, False
            self._connection.close()
            process.terminate()
            process.wait()
            self._log.close()
