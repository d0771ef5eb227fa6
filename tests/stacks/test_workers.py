"""What a worker makes of a case, and that a failure costs one job."""

import os
import signal
from pathlib import Path

import pytest

from tests.cli.command import PLANTED_FOLDER
from tests.stacks.cases import COPY, copying, result_of
from tritonfuzz.case import Scalar
from tritonfuzz.errors import CannotRun
from tritonfuzz.stacks import Limits, Stack, Status, Target, Workers

WHILE = copying("k = 0\nwhile k < n:\n    k += 1\n" + COPY.format("x + k"))
JOIN = copying(COPY.format("tl.sum(tl.join(x, x), 1)"))
FLIP = copying(COPY.format("tl.flip(x, 0)"))
PLAIN = copying(COPY.format("x + n"))

# A module for `imports`: it records the worker's process, and makes some kernels fail in the compiler.
SABOTEUR = """
import os
from triton.backends.nvidia.compiler import CUDABackend
import planted_backend

with open(os.environ["PIDS"], "a") as file:
    print(os.getpid(), file=file)


def make_ttgir(module, *rest):
    if "arith.xori" in str(module):
        raise RuntimeError("PassManager::run failed")
    return planted_backend.make_ttgir(module, *rest)


CUDABackend.make_ttgir = staticmethod(make_ttgir)
"""


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    (folder / "saboteur.py").write_text(SABOTEUR)
    environment = {
        "PLANTED": "abort,hang,fault",
        "PYTHONPATH": f"{PLANTED_FOLDER}{os.pathsep}{folder}",
        "PIDS": str(folder / "pids"),
    }
    with Workers(Stack(device="cpu", imports=("saboteur",), environment=environment)) as workers:
        yield workers


def compiles(workers):
    return workers.compile(PLAIN, "cuda:90").status is Status.OK


def test_an_abort_costs_one_job(faulty):
    outcome = faulty.compile(WHILE, "cuda:90")
    assert (outcome.status, outcome.stage) == (Status.DIED, "ttgir")
    assert "SIGABRT" in outcome.message
    assert "!isa<WhileOp>(op)" in outcome.log
    assert compiles(faulty)


def test_a_hang_costs_one_job(faulty):
    outcome = faulty.compile(JOIN, "cuda:90", seconds=0.5)
    assert (outcome.status, outcome.stage) == (Status.TIMEOUT, "ttgir")
    assert 0.4 < outcome.cpu_seconds < 5
    assert compiles(faulty)


def test_one_failure_does_not_show_in_the_log_of_the_next(faulty):
    faulty.compile(WHILE, "cuda:90")
    assert "WhileOp" not in faulty.compile(copying(COPY.format("x ^ n")), "cuda:90").log


def test_a_killed_worker_costs_at_most_one_job(faulty):
    pids = Path(faulty.stack.environment["PIDS"])
    faulty.compiler.close()
    assert compiles(faulty)
    os.kill(int(pids.read_text().split()[-1]), signal.SIGKILL)
    assert faulty.compile(PLAIN, "cuda:90").status in (Status.DIED, Status.OK)
    assert compiles(faulty)


def test_a_device_fault_costs_one_job(faulty):
    outcome = faulty.launch([FLIP])
    assert outcome.status is Status.ERROR and "illegal memory access" in outcome.message
    assert result_of(PLAIN, faulty.launch([PLAIN])) == list(range(3, 35))


def test_a_launch_runs_each_input_set(faulty):
    other = PLAIN.with_arguments(Scalar("n", 5))
    outcome = faulty.launch([PLAIN, other])
    assert [result_of(PLAIN, outcome, index)[0] for index in range(2)] == [3, 5]


def test_an_exception_after_the_front_end_is_an_error(faulty):
    outcome = faulty.compile(copying(COPY.format("x ^ n")), "cuda:90")
    assert (outcome.status, outcome.stage) == (Status.ERROR, "ttgir")


def test_an_exception_in_the_front_end_is_a_rejection(workers):
    outcome = workers.compile(copying(COPY.format("x + tl.arange(0, 33)")), "cuda:90")
    assert outcome.status is Status.REJECTED
    assert "power of 2" in outcome.message


def signature(workers, case):
    outcome = workers.compile(case, "cuda:90", front_end_only=True)
    return next(line for line in outcome.ir.splitlines() if "tt.func" in line)


@pytest.mark.parametrize(
    ("offset", "n", "aligned", "integer"),
    [(0, 3, 2, "i32"), (1, 3, 1, "i32"), (4, 3, 2, "i32"), (0, 48, 3, "i32"), (0, 2**40 + 1, 2, "i64")],
)
def test_alignment_and_width_reach_the_compiler(workers, offset, n, aligned, integer):
    line = signature(workers, copying(COPY.format("x + n"), n=n, offset=offset))
    assert line.count("tt.divisibility = 16") == aligned
    assert f": {integer}" in line


def test_an_argument_of_one_becomes_a_constant(workers):
    assert ": i32 " not in signature(workers, copying(COPY.format("x + n"), n=1)).replace("16 : i32", "")
    assert ": i32 " in signature(workers, PLAIN).replace("16 : i32", "")


def test_an_amd_target_compiles_with_its_own_backend(workers):
    assert "s_endpgm" in workers.compile(PLAIN, "hip:gfx942").code.assembly


def test_the_interpreter_recovers_from_an_exception(workers):
    assert workers.interpret(copying(COPY.format("x + missing"))).status is Status.ERROR
    assert result_of(WHILE, workers.interpret(WHILE)) == list(range(3, 35))


def test_an_endless_kernel_costs_the_interpreter_one_job(workers, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(workers, "limits", Limits(interpret_seconds=0.3))
        assert workers.interpret(copying("while n > 0:\n    x += 1")).status is Status.TIMEOUT
    assert workers.interpret(PLAIN).status is Status.OK


def test_a_missing_import_cannot_run():
    with Workers(Stack(imports=("no_such_vendor",))) as workers, pytest.raises(CannotRun, match="no_such_v"):
        workers.compile(PLAIN, "cuda:90")


@pytest.mark.parametrize(("text", "warp"), [("cuda:90", 32), ("hip:gfx942", 64), ("hip:gfx1100", 32)])
def test_a_target_knows_its_warp_size(text, warp):
    assert (str(Target.parse(text)), Target.parse(text).warp_size) == (text, warp)
