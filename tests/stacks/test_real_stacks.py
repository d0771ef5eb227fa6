"""Real environments, each tested where a variable names its Python. See docs/development.md."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.cli.command import summary_of, tritonfuzz

NEGATIVE_AXIS = """\
import torch
import triton
import triton.language as tl


@triton.jit
def row_max(x, out):
    i = tl.arange(0, 4)
    tl.store(out + i, tl.max(tl.load(x + i[:, None] * 8 + tl.arange(0, 8)[None, :]), -1))


row_max[(1,)](torch.arange(32.0, device="cuda"), torch.empty(4, device="cuda"))
"""


def environment(variable):
    """Yields the stack options, and fails if anything in that environment has changed meanwhile."""
    python = os.environ.get(variable) or pytest.skip(f"{variable} is not set")
    prefix = subprocess.check_output([python, "-B", "-c", "import sys; print(sys.prefix)"], text=True).strip()

    def files():
        return {path: path.lstat().st_mtime_ns for path in Path(prefix).rglob("*")}

    before = files()
    yield "--python", python, "--device", "none"
    assert sorted({path for path, _ in files().items() ^ before.items()})[:5] == []


@pytest.fixture(scope="module")
def ascend():
    yield from environment("TRITONFUZZ_ASCEND_PYTHON")


@pytest.fixture(scope="module")
def py310():
    yield from environment("TRITONFUZZ_PY310_PYTHON")


def doctor(stack):
    done = tritonfuzz("doctor", *stack)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return " ".join(done.stdout.split())


def short_run(stack, folder):
    done = tritonfuzz("run", *stack, "--count", 12, "--seed", 1, "--jobs", 1, "--out", folder)
    assert done.returncode in (0, 1) and not done.stderr, done.stdout + done.stderr
    summary = summary_of(folder)
    assert summary["tool_errors"] == 0 and summary["lanes"]["interpreter"]["passed"]
    return summary


def check(stack, folder):
    (folder / "row_max.py").write_text(NEGATIVE_AXIS)
    return tritonfuzz("check", folder / "row_max.py", *stack, "--jobs", 1, "--out", folder / "out")


def test_doctor_knows_triton_ascend(ascend):
    said = doctor(ascend)
    assert "triton-ascend 3.2.0" in said and "Executors interpreter Seeds" in said


def test_a_campaign_runs_in_the_interpreter_of_triton_ascend(ascend, tmp_path):
    assert short_run(ascend, tmp_path)["targets"] == []


def test_check_finds_that_triton_ascend_reduces_a_negative_axis_wrongly(ascend, tmp_path):
    done = check(ascend, tmp_path)
    assert done.returncode == 1 and "Only the interpreter runs" in done.stdout, done.stdout + done.stderr
    assert {finding["kind"] for finding in summary_of(tmp_path / "out")["findings"]} == {"interpreter"}


def test_doctor_runs_on_python_3_10(py310):
    said = doctor(py310)
    assert "Python 3.10." in said and "Executors compile, interpreter" in said


def test_a_campaign_runs_on_python_3_10(py310, tmp_path):
    assert short_run(py310, tmp_path)["lanes"]["compile"]["passed"]


def test_check_runs_on_python_3_10(py310, tmp_path):
    if subprocess.run([py310[1], "-B", "-c", "import torch"], capture_output=True).returncode:
        pytest.skip("that Python has no torch")
    done = check(py310, tmp_path)
    assert done.returncode == 0 and "row_max" in done.stdout, done.stdout + done.stderr
