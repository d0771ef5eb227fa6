import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from tritonfuzz.stacks.native import read_addresses, read_stack
from tritonfuzz.stacks.symboliser import Symboliser
from tritonfuzz.stacks.worker import native

pytestmark = pytest.mark.skipif(not (shutil.which("g++") and shutil.which("addr2line")), reason="needs g++")

SOURCE = """#include <csignal>
#include <cstdlib>
namespace mlir::triton { namespace {
template <class T> struct Pattern {
  T read(volatile T *at) const {
    return *at;
  }
};
int deeper(int n) { return deeper(n + 1) + 1; }
} }
extern "C" void run(int fault) {
  for (int number : (int[]){SIGSEGV, SIGABRT}) signal(number, [](int) { _Exit(0); });
  if (fault == 0) mlir::triton::Pattern<int>().read(nullptr);
  if (fault == 1) abort();
  if (fault == 2) mlir::triton::deeper(0);
  for (;;) {}
}
"""
CHILD = """
import ctypes, runpy, signal, sys
native = runpy.run_path(sys.argv[1])
native["record_stack"](sys.argv[2])
signal.setitimer(signal.ITIMER_PROF, 0.2)
ctypes.CDLL(sys.argv[3]).run(int(sys.argv[4]))
"""
FILE = "lib/Dialect/Pass.cpp"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    tree = tmp_path_factory.mktemp("private") / "lib" / "builds"
    (tree / FILE).parent.mkdir(parents=True)
    (tree / FILE).write_text(SOURCE)
    subprocess.run(["g++", "-g", "-shared", "-fPIC", tree / FILE, "-o", tree / "libtriton.so"], check=True)
    return tree / "libtriton.so"


@pytest.fixture
def symbolise():
    with closing(Symboliser()) as symboliser:
        yield symboliser.look_up


def died(library, fault, file):
    command = [sys.executable, "-c", CHILD, native.__file__, file, library, str(fault)]
    return -subprocess.run(command, cwd=file.parent, timeout=60).returncode


@pytest.mark.parametrize(
    ("fault", "death", "top"),
    [
        (0, signal.SIGSEGV, f"Pattern::read at {FILE}:6 < run at {FILE}:13"),
        (1, signal.SIGABRT, f"run at {FILE}:14"),
        (2, signal.SIGSEGV, f"deeper at {FILE}:9"),
        (3, signal.SIGPROF, f"run at {FILE}:16"),
    ],
)
def test_the_stack_is_kept_though_the_library_has_its_own_handlers(
    library, tmp_path, symbolise, fault, death, top
):
    assert died(library, fault, tmp_path / "stack") == death
    assert " < ".join(map(str, read_stack(tmp_path / "stack", symbolise))) == top


def test_a_stripped_library_gives_no_stack(library, tmp_path, symbolise):
    stripped = tmp_path / "libtriton.so"
    subprocess.run(["strip", library, "-o", stripped], check=True)
    assert died(stripped, 0, tmp_path / "stack") == signal.SIGSEGV
    assert read_stack(tmp_path / "stack", symbolise) == ()


def test_the_addresses_in_a_stripped_library_still_tell_two_crashes_apart(library, tmp_path):
    stripped, seen = tmp_path / "libtriton.so", []
    subprocess.run(["strip", library, "-o", stripped], check=True)
    for number, fault in enumerate([0, 0, 2]):
        assert died(stripped, fault, tmp_path / str(number)) == signal.SIGSEGV
        seen.append(read_addresses(tmp_path / str(number)))
    assert seen[0] == seen[1] != seen[2]


def test_no_addr2line_gives_no_stack(library, tmp_path, symbolise, monkeypatch):
    copy = shutil.copy(library, tmp_path)
    assert died(copy, 0, tmp_path / "stack") == signal.SIGSEGV
    monkeypatch.setenv("PATH", str(tmp_path))
    assert read_stack(tmp_path / "stack", symbolise) == ()


def test_one_addr2line_serves_every_stack_and_is_replaced_if_it_dies(library, tmp_path, symbolise):
    def running():
        return [each for each in psutil.Process().children() if str(library) in each.cmdline()]

    stacks = [tmp_path / "read", tmp_path / "abort"]
    for fault, file in enumerate(stacks):
        died(library, fault, file)
    first = read_stack(stacks[0], symbolise)
    (process,) = running()
    assert read_stack(stacks[1], symbolise) != first == read_stack(stacks[0], symbolise)
    assert running() == [process]
    process.kill()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert read_stack(stacks[0], symbolise) == first
