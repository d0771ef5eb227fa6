"""The interpreter executor, and the known bugs that it puts failures down to."""

from dataclasses import replace

import pytest

from tests.executors.running import Altered, interpreted
from tests.known_bugs.kit import case, writes
from tests.stacks.cases import COPY, copying
from tritonfuzz.case import dtypes
from tritonfuzz.executors import Effort, Kind, Result
from tritonfuzz.executors.interpreter.known_bugs import KNOWN_INTERPRETER_BUGS, triggered
from tritonfuzz.oracle import Oracle
from tritonfuzz.reference import evaluate
from tritonfuzz.stacks import Target

each_bug = pytest.mark.parametrize("bug", KNOWN_INTERPRETER_BUGS, ids=lambda bug: bug.name)


@each_bug
def test_a_probe_holds_its_own_trigger(bug, capabilities):
    assert bug in triggered(bug.probe, capabilities)
    assert evaluate(bug.probe, capabilities).checked_elements


@each_bug
def test_a_failing_probe_is_put_down_to_its_own_bug(bug, workers, profile):
    if Oracle(workers, profile).executor("interpreter").probe(bug) is None:
        pytest.skip("this Triton does not have the bug")
    assert interpreted(Oracle(workers, profile), bug.probe).failure.identity.known_bug == bug.name


def test_an_ordinary_kernel_holds_no_trigger_and_passes(workers, profile):
    case = copying(COPY.format("tl.maximum(x, 1.0) * x + tl.sum(x, 0)"), dtype=dtypes.float32)
    assert not triggered(case, profile.capabilities)
    assert interpreted(Oracle(workers, profile), case).result is Result.PASSED


@pytest.mark.parametrize("wrong", ["x - n", "x + missing"])
def test_a_failure_with_no_trigger_is_no_known_bug(workers, profile, wrong):
    failure = interpreted(
        Oracle(Altered(workers, "x + n", wrong), profile), copying(COPY.format("x + n"))
    ).failure
    assert (failure.kind, failure.identity.known_bug) == (Kind.INTERPRETER, "")


def test_a_trigger_explains_nothing_on_a_stack_that_has_fixed_the_bug(workers, profile):
    fixed = Altered(workers, "~x", "x ^ 255")
    case = copying(COPY.format("~x + x"), [1, 2], dtypes.uint8)
    assert [bug.name for bug in triggered(case, profile.capabilities)] == ["unsigned-invert"]
    # Without brackets the replacement is right in the probe and wrong here.
    assert interpreted(Oracle(fixed, profile), case).failure.identity.known_bug == ""


def test_a_run_with_no_checked_element_is_not_a_pass(workers, profile):
    undefined = copying(COPY.format("6 // x"), [0, 0])
    assert interpreted(Oracle(workers, profile), undefined).result is Result.UNCHECKED


def test_a_reduction_candidate_that_the_compiler_refuses_is_not_held_against_the_interpreter(
    workers, profile
):
    oracle = Oracle(Altered(workers, "x + n", "x - n"), profile)
    accepted, refused = (
        copying(COPY.format(f"tl.load(x_ptr + i{hint}) * 0 + x + n"))
        for hint in ("", ", cache_modifier='.no'")
    )
    failure = interpreted(oracle, accepted).failure
    results = [oracle.rerun(failure, oracle.inputs(case)).result for case in (accepted, refused)]
    assert results == [Result.FAILED, Result.UNSUPPORTED]


def test_an_operation_that_asks_for_the_driver_is_unsupported_and_no_crash(workers, profile):
    asking = Altered(
        workers, "x + n", "x + triton.runtime.driver.active.get_current_target().warp_size * 0 + n"
    )
    verdict = interpreted(Oracle(asking, profile), copying(COPY.format("x + n")))
    assert verdict.result in (Result.UNSUPPORTED, Result.PASSED)  # It passes where a driver answers.


@pytest.mark.parametrize(
    ("later", "bugs"), [("n > 1", []), ("tl.atomic_add(x_ptr, 0) > 0", ["tensor-logic"])]
)
def test_logic_on_scalars_is_a_trigger_only_if_it_may_skip_an_effect(capabilities, later, bugs):
    source = f"@triton.jit\ndef kernel(x_ptr, out_ptr, n):\n    tl.store(out_ptr, n < 0 and {later})"
    logic = case(source, x_ptr=writes("int32", 1), out_ptr=writes("int32", 1), n=3)
    assert [bug.name for bug in triggered(logic, capabilities)] == bugs


@pytest.mark.parametrize(
    ("start", "offset", "bugs"),
    [
        (-(2**31), "t * 32", ["range-variable"]),
        (2**30, "t + t + t + t", ["range-variable"]),
        (0, "t * 32", []),
    ],
)
def test_arithmetic_on_a_range_variable_is_a_trigger_only_if_it_wraps(capabilities, start, offset, bugs):
    loop = (
        f"for t in range({start}, {start + 1}):\n        tl.store(out_ptr + ({offset}) + tl.arange(0, 2), 1)"
    )
    looping = case(f"@triton.jit\ndef kernel(out_ptr):\n    {loop}", out_ptr=writes("int32", 2))
    assert [bug.name for bug in triggered(looping, capabilities)] == bugs


def test_a_failure_is_run_again_through_the_front_end_that_its_kernel_was_written_for(workers, profile):
    targets = Target.parse("cuda:90"), Target.parse("hip:gfx942")
    oracle = Oracle(Altered(workers, "x + n", "x - n"), replace(profile, targets=targets))
    case = copying(COPY.format("x + n"))
    case = replace(case, launch=case.launch.with_options(waves_per_eu=2), written_for="hip:gfx942")
    failure = interpreted(oracle, case).failure
    assert oracle.rerun(failure, oracle.inputs(case), Effort()).failure
