"""Reduction of Gluon kernels, against a compiler that has Triton's front end and a planted fault."""

import re
import time

import numpy as np
import pytest

from tests.reduce.test_reduce import CRASH, OTHER, TARGET, Compiler
from tritonfuzz.case import Buffer, Case, Launch, Program, Role, dtypes
from tritonfuzz.case.dead_code import without_dead_code
from tritonfuzz.executors import Failure
from tritonfuzz.neighbours.warps import with_warps
from tritonfuzz.reduce.passes.layouts import merge_layouts
from tritonfuzz.reduce.problem import Budget, Problem
from tritonfuzz.reduce.shrink import shrink_case
from tritonfuzz.reference import Capabilities, Rejected, analyse
from tritonfuzz.stacks import Status

SOURCE = """
@gluon.jit
def kernel(x_ptr, out_ptr):
    rows: gl.constexpr = gl.BlockedLayout([2, 1], [4, 8], [2, 1], [0, 1])
    odd: gl.constexpr = gl.DistributedLinearLayout([], [[1, 0], [0, 1], [2, 0], [0, 2], [4, 0]], [[0, 4]], [], [8, 8])
    at = gl.arange(0, 8, gl.SliceLayout(1, rows))[:, None] * 8 + gl.arange(0, 8, gl.SliceLayout(0, rows))[None, :]
    smem = gl.allocate_shared_memory(gl.float32, [8, 8], gl.SwizzledSharedLayout(2, 1, 4, [0, 1]))
    smem.store(gl.load(x_ptr + at))
    gl.thread_barrier()
    y = gl.exp(smem.permute([1, 0]).load(odd))
    gl.store(out_ptr + at, gl.convert_layout(y, rows))
"""  # noqa: E501


def case_of(source=SOURCE):
    x = Buffer("x_ptr", dtypes.float32, (64,), data=np.arange(64) / 64)
    launch = Launch((x, Buffer("out_ptr", dtypes.float32, (64,), Role.OUTPUT)), options={"num_warps": 2})
    return Case(Program.parse(source), launch, written_for="cuda:90")


def test_layouts_conversions_and_shared_memory_go_unless_the_failure_needs_them(workers):
    def fault(case):
        if workers.compile(case, TARGET, front_end_only=True).status is not Status.OK:
            return OTHER
        return CRASH if "exp(" in case.program.text and "arange" in case.program.text else None

    problem = Problem(Compiler(fault), Failure(CRASH, case_of(), TARGET), Budget(time.time() + 60))
    assert shrink_case(problem)
    assert (problem.errors, problem.others, problem.case.launch.options) == ({}, {}, {})
    assert not re.search(r"Linear|shared|convert_layout|\btl\.", problem.case.program.text)


@pytest.mark.parametrize("value", ["gl.max(x, 1)", "gl.sum(x, 1) + 1"])
def test_the_conversion_of_a_reduction_merges_into_a_layout_that_is_written_nowhere(value):
    source = f"""
@gluon.jit
def kernel(x_ptr, out_ptr):
    rows: gl.constexpr = gl.BlockedLayout([2, 1], [4, 8], [2, 1], [0, 1])
    flat: gl.constexpr = gl.BlockedLayout([1], [32], [2], [0])
    x = gl.full([64, 8], 1.0, gl.float32, rows)
    gl.store(out_ptr + gl.arange(0, 64, flat), gl.convert_layout({value}, flat))
"""
    tried = []

    def fault(case):
        tried.append(case.program.text)

    merge_layouts(Problem(Compiler(fault), Failure(CRASH, case_of(source), TARGET), Budget(time.time() + 60)))
    assert any("gl.SliceLayout(1, rows)" in text and "convert_layout" not in text for text in tried)


def test_calls_without_results_are_not_dead_code():
    assert without_dead_code(case_of()).program.text == case_of().program.text


@pytest.mark.parametrize("warps", [1, 8])
def test_layouts_follow_the_number_of_warps(workers, warps):
    case = with_warps(case_of(), warps)
    analyse(case, Capabilities())
    assert workers.compile(case, TARGET, front_end_only=True).status is Status.OK


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("[2, 1], [0, 1])", "[4, 1], [0, 1])", "4 warps"),
        ("[4, 8]", "[2, 8]", "16 lanes"),
        ("gl.SliceLayout(1, rows)", "rows", "rank 1"),
        ("SwizzledSharedLayout(2, 1, 4, [0, 1])", "NVMMASharedLayout(128, 32)", "smaller than its swizzle"),
        ("SwizzledSharedLayout(2, 1, 4, [0, 1])", "SharedLinearLayout([[0, 1], [1, 0]])", "another shape"),
    ],
)
def test_a_layout_that_does_not_fit_is_refused(old, new, reason):
    with pytest.raises(Rejected, match=reason):
        analyse(case_of(SOURCE.replace(old, new)), Capabilities())
