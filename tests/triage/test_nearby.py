import time
from dataclasses import replace

import pytest

from tests.executors.running import compiled
from tests.known_bugs.cases import KNOWN_BUGS
from tests.known_bugs.kit import case, reads, writes
from tritonfuzz.executors import Failure, Identity, Result, Symptom, Verdict
from tritonfuzz.oracle import Oracle
from tritonfuzz.stacks import Target
from tritonfuzz.triage.nearby import nearby

TRANSPOSE = """
@triton.jit
def kernel(x, out):
    rows, columns = tl.arange(0, 4)[:, None], tl.arange(0, 16)[None, :]
    tl.store(out + columns * 4 + rows, tl.load(x + rows * 16 + columns).to(tl.float32))
"""


class Recording(Oracle):
    """A device on which every kernel but those of 8 warps comes out wrong."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.seen = []
        self.executor("device").rerun = self._rerun

    def _rerun(self, failure, inputs, effort):
        self.seen.append((inputs.case, inputs.evaluation))
        return Verdict(Result.PASSED if inputs.case.launch.options.get("num_warps") == 8 else Result.FAILED)


@pytest.fixture
def wrong():
    transpose = case(TRANSPOSE, x=reads("float32", 64), out=writes("float32", 64))
    return Failure(Identity("device", Symptom.WRONG_RESULT), transpose, Target.parse("cuda:90"))


def settings(failure, oracle, seconds=600):
    return {near.setting: near.passes for near in nearby(failure, oracle, time.time() + seconds)}


def test_real_crash_has_its_workarounds(workers, profile):
    if profile.versions["Triton"] != "3.6.0":
        pytest.skip("the answers were measured on 3.6.0")
    bug, oracle = KNOWN_BUGS["7817_cumsum_column_broadcast"], Oracle(workers, profile)
    found = settings(compiled(oracle, bug.case, bug.target).failure, oracle)
    assert {setting for setting, passes in found.items() if passes} == {
        "num_warps=8",
        "tile length 8 for 16",
        "target hip:gfx942",
    }
    assert {"num_warps=1", "float16 for float32", "target cuda:90"} <= found.keys()
    assert oracle.toolchain.compiles <= 1 + 8


def test_wrong_result_tries_warps_sizes_and_types_but_no_other_target(wrong, workers, profile):
    assert settings(wrong, Recording(workers, profile)) == {
        "num_warps=1": False,
        "num_warps=8": True,
        "tile lengths 4, 8 for 4, 16": False,
        "tile lengths 4, 32 for 4, 16": False,
        "float16 for float32": False,
    }


def test_scaled_tile_keeps_its_stride_and_gets_room(wrong, workers, profile):
    oracle = Recording(workers, profile)
    settings(wrong, oracle)
    doubled, evaluation = next(run for run in oracle.seen if "(0, 32)" in run[0].program.text)
    assert "rows * 32" in doubled.program.text
    assert evaluation.written_elements == 128


def test_interpreter_ignores_compile_options(wrong, workers, profile):
    failure = replace(wrong, identity=Identity("interpreter", Symptom.WRONG_RESULT), target=None)
    found = settings(failure, Oracle(workers, profile))
    assert len(found) == 3 and not any(setting.startswith(("num_", "target")) for setting in found)


def test_nothing_is_tried_after_the_deadline(wrong, workers, profile):
    assert settings(wrong, Recording(workers, profile), seconds=-1) == {}


@pytest.mark.parametrize(
    ("symptom", "is_listed"), [(Symptom.COMPILE_CRASH, False), (Symptom.FAULT, True), (Symptom.RACE, True)]
)
def test_a_setting_that_meets_another_kind_of_bug_is_left_out(workers, profile, wrong, symptom, is_listed):
    oracle, other = Oracle(workers, profile), replace(wrong, identity=Identity("device", symptom))
    oracle.executor("device").rerun = lambda *arguments: Verdict.failed(other)
    assert ("num_warps=8" in settings(wrong, oracle)) is is_listed
