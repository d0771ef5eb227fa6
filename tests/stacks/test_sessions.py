import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest

from tritonfuzz.stacks import Stack, run_script

# As the reproducer of a hang does, it works in a process group of its own.
ENDLESS = """
import os, time
parent = os.getpid()
if not os.fork():
    os.setpgid(0, 0)
    with open(__file__ + ".part", "w") as file:
        file.write(f"{parent} {os.getpid()}")
    os.rename(__file__ + ".part", __file__ + ".pids")
time.sleep(120)
"""
HOST = """
import pathlib, sys
from tritonfuzz.stacks import Stack, run_script
run_script(pathlib.Path(sys.argv[1]), Stack())
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "repro.py").write_text(ENDLESS)
    return tmp_path / "repro.py"


def processes_of(script):
    pids, end = script.with_suffix(".py.pids"), time.time() + 60
    while not pids.exists() and time.time() < end:
        time.sleep(0.05)
    return [psutil.Process(int(pid)) for pid in pids.read_text().split()]


def survivors(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    end = time.time() + 20
    while any(map(lives, processes)) and time.time() < end:
        time.sleep(0.05)
    return list(filter(lives, processes))


def test_a_script_does_not_outlive_a_host_that_is_killed(script):
    with subprocess.Popen([sys.executable, "-c", HOST, script]) as host:
        processes = processes_of(script)
        time.sleep(1)  # Its guard starts just after it.
        host.kill()
    assert survivors(processes) == []


def test_a_script_that_is_stopped_leaves_no_child(script):
    stop = threading.Event()
    thread = threading.Thread(target=run_script, args=[script, Stack()], kwargs={"stop": stop})
    thread.start()
    processes = processes_of(script)
    stop.set()
    thread.join()
    assert survivors(processes) == []
