"""A warm process that forks a child to do the work, and forks another when that one crashes or hangs.

A role is a module with `warm_up(settings)`, which runs once before any fork, and `serve(request)`.
A request that names a `job` is served by the module of that name instead.

Some stacks touch the device as they are imported, and no fork can use it after that. With `spawns` this
process imports nothing of the stack's, and each child is a new Python that warms itself up.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import json
import os
import pickle
import resource
import signal
import sys
import time
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from typing import Any, NoReturn

from .cache import use_folder
from .kernels import STAGE_MARK, describe_error

_LOG_BYTES = 60_000
_REQUESTS_PER_CHILD = {"compiler": 200, "interpreter": 500, "device": 2_000}
"""A child leaks with every kernel, so it is replaced. Device workers last longest, as a context is slow."""
_LEAK_BYTES = 400 * 2**20
"""A child that has grown this much since its first request is replaced too."""
_WATCH_SECONDS = 0.2
_STUCK_SECONDS = 10
"""A process inside a dead device's driver cannot be killed, and is left behind."""
_START_SECONDS = 240
"""This is less than the host's own limit, so that the host hears why a child did not start."""
_PR_SET_PDEATHSIG = 1


def main(encoded: str) -> None:
    settings = json.loads(encoded)
    host = Connection(settings["fd"])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if settings.get("is_child"):
        _end_with_parent()
        role = _warm_role(settings, host)
        _send(host, {"cpu_seconds": _cpu_seconds()})
        _serve(role, host)
    _supervise(None if settings["spawns"] else _warm_role(settings, host), settings, host)


def _warm_role(settings: dict[str, Any], host: Connection) -> Any:
    if settings["tuned"]:
        gc.set_threshold(20_000)  # It comes first, since collecting takes a tenth of torch's import.
    try:
        for name in settings["imports"]:
            importlib.import_module(name)
        exec(compile(settings["setup"], "the set-up hook", "exec", dont_inherit=True), {})
        role = importlib.import_module(f"{__package__}.{settings['role']}")
        role.warm_up(settings)
    except Exception as error:
        _send(host, {"fatal": describe_error(error).splitlines()[-1]})
        sys.exit()
    # Triton 3.0 and 3.1 leave threads behind, and a child that collected their owners would hang.
    gc.collect()
    gc.freeze()
    return role


def _supervise(role: Any, settings: dict[str, Any], host: Connection) -> NoReturn:
    """With no `role`, children are spawned."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    child = None
    try:
        child = None if role else _Child(role, settings, host)
        _send(host, {"ready": True})
        while True:
            request = pickle.loads(host.recv_bytes())
            child = child or _Child(role, settings, host)
            reply = child.call(request)
            if role and reply.get("unusable") and request.get("may_spawn"):
                # This process was not forked and has the imports already, so it can tell at no cost.
                reply["spoilt_by_fork"] = not role.describe().get("unusable")
            if reply.pop("retire", False) or child.should_retire(_REQUESTS_PER_CHILD[settings["role"]]):
                child.kill()
                child = None
            _send(host, reply)
    except (EOFError, OSError, SystemExit):
        if child:
            child.kill()
        os._exit(0)


def _send(connection: Connection, message: dict[str, Any]) -> None:
    connection.send_bytes(pickle.dumps(message, protocol=4))


class _Child:
    def __init__(self, role: Any, settings: dict[str, Any], host: Connection) -> None:
        self._host = host
        self._connection, theirs = Pipe()
        self._ending: int | None = None
        self._cpu_seconds = 0.0
        self._served = self._first_bytes = 0
        self._is_warm = role is not None
        self._pid = os.fork() if role else _spawn(settings, host, theirs)
        if not self._pid:
            host.close()
            self._connection.close()
            _end_with_parent()
            _serve(role, theirs)
        theirs.close()

    def call(self, request: dict[str, Any]) -> dict[str, Any]:
        if not self._is_warm and "fatal" in (greeting := self._greeting()):
            return greeting | {"retire": True}
        os.ftruncate(2, 0)
        os.lseek(2, 0, os.SEEK_SET)  # Or the log would begin with a hole as long as all earlier ones.
        self._served += 1
        before = self._cpu_seconds
        reply: dict[str, Any]
        try:
            _send(self._connection, request)
            # The first request also pays for the child's own start, such as a CUDA context.
            if exceeded := self._wait(request, 4 if self._served == 1 else 1):
                self.kill()
                reply = {"status": "timeout", "message": exceeded, "retire": True}
            else:
                reply, self._cpu_seconds = pickle.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            reply = {**_death(self.kill(), request), "retire": True}
        if "status" in reply:
            reply["cpu_seconds"] = max(self._cpu_seconds - before, 0.0)
            if reply["status"] not in ("ok", "repeated"):
                reply["stage"], reply["log"] = _read_log()
        return reply

    def _greeting(self) -> dict[str, Any]:
        """Waits for a spawned child's imports, which must not count against a request's limits."""
        try:
            if exceeded := self._wait({"seconds": _START_SECONDS}):
                return {"fatal": exceeded}
            greeting: dict[str, Any] = pickle.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            death = _death(self.kill(), {"cpu_seconds": _START_SECONDS})
            return {"fatal": death["message"], "killed": death.get("killed", False)}
        self._is_warm, self._cpu_seconds = True, greeting.get("cpu_seconds", 0.0)
        return greeting

    def _wait(self, request: dict[str, Any], factor: int = 1) -> str:
        """Returns an empty string once the child has answered or died, or else the limit that it exceeded."""
        end = time.monotonic() + request["seconds"] * factor
        while not (ready := wait([self._connection, self._host], _WATCH_SECONDS)):
            if time.monotonic() > end:
                return f"no end after {request['seconds']:g} s"
            if "bytes" in request and _resident_bytes(self._pid) > request["bytes"]:
                return f"more than {request['bytes'] / 2**30:g} GiB of memory"
        if self._host in ready:
            sys.exit()
        return ""

    def should_retire(self, requests: int) -> bool:
        if self._served % 20 != 1:
            return self._served >= requests
        resident = _resident_bytes(self._pid)
        self._first_bytes = self._first_bytes or resident
        return resident > self._first_bytes + _LEAK_BYTES

    def kill(self) -> int:
        """Ends the child and whatever it started, such as ptxas. Returns its wait status."""
        if self._ending is None:
            for kill in (os.killpg, os.kill):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    kill(self._pid, signal.SIGKILL)
            end = time.monotonic() + _STUCK_SECONDS
            while not (ended := os.wait4(self._pid, os.WNOHANG))[0] and time.monotonic() < end:
                time.sleep(0.002)
            _, self._ending, usage = ended
            self._cpu_seconds = usage.ru_utime + usage.ru_stime
            self._connection.close()
        return self._ending


def _spawn(settings: dict[str, Any], host: Connection, theirs: Connection) -> int:
    """Runs this process's own command again, as a child. Returns its id."""
    os.set_inheritable(host.fileno(), False)
    os.set_inheritable(theirs.fileno(), True)
    encoded = json.dumps(settings | {"fd": theirs.fileno(), "is_child": True})
    return os.posix_spawn(sys.executable, [sys.executable, *sys.orig_argv[1:-1], encoded], os.environ)


def _resident_bytes(pid: int) -> int:
    """The resident memory of a process and of its descendants, such as ptxas."""
    total = 0
    with contextlib.suppress(OSError):
        with open(f"/proc/{pid}/statm") as statm:
            total = int(statm.read().split()[1]) * resource.getpagesize()
        with open(f"/proc/{pid}/task/{pid}/children") as children:
            total += sum(_resident_bytes(int(child)) for child in children.read().split())
    return total


def _death(ending: int, request: dict[str, Any]) -> dict[str, Any]:
    if not os.WIFSIGNALED(ending):
        return {"status": "died", "message": f"the process exited with status {os.WEXITSTATUS(ending)}"}
    if os.WTERMSIG(ending) == signal.SIGPROF:
        return {"status": "timeout", "message": f"no end after {request['cpu_seconds']:g} s"}
    cause = signal.Signals(os.WTERMSIG(ending))
    killed = cause in (signal.SIGKILL, signal.SIGTERM)
    return {"status": "died", "message": f"the process died of {cause.name}", "killed": killed}


def _read_log() -> tuple[str, str]:
    """The last stage that began, and the rest of what the child printed."""
    size = os.fstat(2).st_size
    text = os.pread(2, min(size, 2 * _LOG_BYTES), 0)
    if size > 2 * _LOG_BYTES:
        text = text[:_LOG_BYTES] + b"\n...\n" + os.pread(2, _LOG_BYTES, size - _LOG_BYTES)
    lines = text.decode(errors="replace").splitlines()
    stages = [line[len(STAGE_MARK) :] for line in lines if line.startswith(STAGE_MARK)]
    printed = "\n".join(line for line in lines if not line.startswith(STAGE_MARK))
    return (stages[-1] if stages else ""), printed.strip()


def _cpu_seconds() -> float:
    """`os.times` counts in steps of 10 ms, in which a short job may take no time at all."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usages)


def _end_with_parent() -> None:
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _serve(role: Any, connection: Connection) -> NoReturn:
    try:
        while True:
            request = pickle.loads(connection.recv_bytes())
            # SIGPROF's default action ends the process even while it spins in C++.
            signal.setitimer(signal.ITIMER_PROF, request.get("cpu_seconds", 0))
            use_folder(request.get("kernel_folder"))
            server = importlib.import_module(f"{__package__}.{request['job']}") if "job" in request else role
            reply = server.describe() if request.get("describe") else server.serve(request)
            signal.setitimer(signal.ITIMER_PROF, 0)
            sys.stdout.flush()
            sys.stderr.flush()
            connection.send_bytes(pickle.dumps((reply, _cpu_seconds()), protocol=4))
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)
