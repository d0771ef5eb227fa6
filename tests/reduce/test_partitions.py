import time

import pytest

from tests.known_bugs.kit import case, reads, writes
from tests.reduce.test_reduce import CRASH, TARGET, Compiler
from tritonfuzz.executors import Failure
from tritonfuzz.reduce.passes.partitions import simplify_partitions
from tritonfuzz.reduce.problem import Budget, Problem

SOURCE = """
@gluon.jit
def first(x, out):
    gl.store(out, gl.exp(gl.load(x)))

@gluon.jit
def second(x, out):
    gl.store(out + 1, gl.sin(gl.load(x)))

@gluon.jit
def third(x, out):
    gl.store(out + 2, gl.cos(gl.load(x)))

@gluon.jit
def kernel(x, out):
    gl.warp_specialize([(first, (x, out)), (second, (x, out)), (third, (x, out))], [1, 2], [24, 40])
"""


def simplified(*needed):
    def fault(candidate):
        return CRASH if all(each in candidate.program.text for each in needed) else None

    failure = Failure(CRASH, case(SOURCE, x=reads("float32", 1), out=writes("float32", 3)), TARGET)
    problem = Problem(Compiler(fault), failure, Budget(time.time() + 60))
    simplify_partitions(problem)
    return problem.case


@pytest.mark.parametrize(("needed", "options"), [("exp", {}), ("cos", {"num_warps": 2})])
def test_the_partition_that_fails_runs_alone_with_its_own_warps(needed, options):
    alone = simplified(needed)
    assert "warp_specialize" not in alone.program.text and alone.launch.options == options


def test_a_worker_that_the_failure_can_spare_goes_with_its_settings():
    assert "(third, (x, out))], [2], [40])" in simplified("exp", "cos").program.text
