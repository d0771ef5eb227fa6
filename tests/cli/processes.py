"""Starting a campaign with a planted abort, and watching its processes."""

import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.cli.command import ROOT, command, environment, planted


@contextmanager
def started(*arguments, stdout=subprocess.PIPE, **variables):
    with subprocess.Popen(
        command(*arguments),
        cwd=ROOT,
        env=environment(**planted("abort") | variables),
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, words):
    assert any(words in line for line in process.stdout), process.stderr.read()


def descendants(pid, depth=None):
    """All of them, or those of one generation."""
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += map(int, listing.read_text().split())
    if depth == 1:
        return children
    return children * (not depth) + [
        below for child in children for below in descendants(child, depth and depth - 1)
    ]


def survivors(pids):
    def runs(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    end = time.time() + 30
    while (pids := list(filter(runs, pids))) and time.time() < end:
        time.sleep(0.1)
    return pids
