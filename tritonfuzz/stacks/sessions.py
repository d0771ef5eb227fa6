"""Ending a script and all that it has started, even if this process is killed first."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# By session and not by group, since a reproducer compiles in a group of its own.
_GUARD = """
import contextlib, os, signal, sys
sys.stdin.read()
killed = set()
while True:
    before = len(killed)
    for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - killed:
        with contextlib.suppress(OSError):
            if os.getsid(pid) == int(sys.argv[1]):
                os.kill(pid, signal.SIGKILL)
                killed.add(pid)
    if len(killed) == before:
        break
"""


@contextmanager
def guarding(leader: subprocess.Popen[bytes]) -> Iterator[None]:
    """For a process that began a new session. A guard kills that when its pipe from this process closes."""
    command = [sys.executable, "-I", "-S", "-c", _GUARD, str(leader.pid)]
    try:
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
            yield
    finally:
        leader.kill()  # The guard may have been killed too.
