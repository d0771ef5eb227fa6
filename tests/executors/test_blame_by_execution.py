"""Real bugs of Triton 3.6.0, each blamed with no GPU on the level at which it lies."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.shipped import shipped_record
from tests.stacks.cases import COPY, copying
from tritonfuzz.executors import Culprit, Effort, Result, Stage
from tritonfuzz.executors.compiled.evaluated import ModuleRun
from tritonfuzz.executors.compiled.levels import first_wrong_level
from tritonfuzz.ir import IrFault
from tritonfuzz.oracle import Oracle
from tritonfuzz.stacks import Stack, Target, Workers, probe
from tritonfuzz.stacks.pipeline import Step


def failure_of(name, executor, target, workers, profile):
    if profile.versions["Triton"] != "3.6.0":
        pytest.skip("the bugs are those of Triton 3.6.0")
    oracle = Oracle(workers, profile)
    inputs, runner = oracle.inputs(shipped_record(name).variant.case), oracle.executor(executor)
    return (
        runner,
        inputs,
        runner.execute_alone(runner.build(inputs.case, Target.parse(target)), inputs, Effort()),
    )


@pytest.mark.parametrize(
    ("name", "place", "operation"),
    [
        ("wrong-result-232139a8", Stage.FRONT_END, "a variable"),
        ("wrong-result-654a6f4b", Stage.FRONT_END, "`tl.reduce`"),
        ("wrong-result-c1415621", "TritonCombineOps", "tt.dot"),
        ("wrong-result-48167a58", "TritonGPUOptimizeThreadLocality", ""),
        ("wrong-result-d9ddbfec", Stage.AXIS_ANALYSIS, "arith.divsi"),
        ("device-fault-9a43fff3", Stage.AXIS_ANALYSIS, "arith.subi"),
        ("wrong-result-2ee7076d", Stage.LOWERING, "tt.load"),
    ],
)
def test_a_miscompile_is_blamed_on_its_level_and_operation(name, place, operation, workers, profile):
    executor, inputs, verdict = failure_of(name, "emulator", "cuda:90", workers, profile)
    blame = executor.blame(verdict.failure, inputs, math.inf)
    assert (blame.place, blame.culprit.operation) == (place, operation)
    assert blame.wrong_value.operation != "scf.for"
    assert blame.wrong_value.line and blame.wrong_value.line in inputs.case.module


def test_the_ir_executor_sees_a_pass_go_wrong_for_amd_and_not_the_lowering(workers):
    profile = probe(workers, ["hip:gfx942"])
    results = [
        failure_of(name, "ir", "hip:gfx942", workers, profile)[2].result
        for name in ("wrong-result-c1415621", "wrong-result-d9ddbfec")
    ]
    assert results == [Result.FAILED, Result.PASSED]


def levels(verdicts):
    """Each letter is a module: right, wrong or unknown. The first is the front end's."""
    runs = {"r": ModuleRun(), "w": ModuleRun(fault=IrFault("planted")), "u": ModuleRun(obstacle="planted")}
    makers = [Step(n, "ttgir", "", f"Pass{n}", "", "", 0, 0) if n else None for n in range(len(verdicts))]
    return [
        SimpleNamespace(maker=maker, run=runs[letter]) for maker, letter in zip(makers, verdicts, strict=True)
    ]


@pytest.mark.parametrize(
    ("verdicts", "level"), [("rrww", 2), ("rwrw", 3), ("rwu", 1), ("rwr", None), ("ruw", None), ("ww", 0)]
)
def test_only_a_level_that_stays_wrong_and_follows_a_right_one_is_blamed(verdicts, level):
    assert first_wrong_level(levels(verdicts)) == level


def test_exceptions_of_the_interpreter_that_follow_one_wrong_rank_have_one_culprit(profile):
    flattening = "import triton.language as tl\ntl.cumsum = lambda x, axis: tl.max(x, axis)"
    with Workers(Stack(setup=flattening)) as workers:
        oracle, culprits, messages = Oracle(workers, profile), set(), set()
        for use in ("tl.max(y, 1)", "tl.max(tl.trans(y, 1, 0), 0)"):
            case = copying("y = tl.cumsum(x[:, None], 1)\n" + COPY.format(use), range(8))
            failure = oracle.executor("interpreter").interpret(oracle.inputs(case), Effort()).failure
            culprits.add(oracle.executor("interpreter").blame(failure, oracle.inputs(case), math.inf).culprit)
            messages.add(failure.identity.cause)
    assert len(messages) == 2 and culprits == {Culprit("`tl.cumsum`", frozenset(["a wrong rank"]))}


def test_programs_that_a_fault_kept_from_starting_take_no_blame(workers, profile):
    if profile.versions["Triton"] != "3.6.0":
        pytest.skip("the bug is one of Triton 3.6.0")
    stored = "tl.store(out_ptr + i, tl.load(x_ptr + 3 - n.to(tl.uint32) + i), tl.program_id(0) == 0)"
    case = copying(stored)
    case = replace(case, launch=replace(case.launch, grid=("2",)))
    oracle = Oracle(workers, profile)
    executor, inputs = oracle.executor("emulator"), oracle.inputs(case)
    failure = executor.execute_alone(executor.build(case, Target.parse("cuda:90")), inputs, Effort()).failure
    assert executor.locate(failure, inputs, math.inf).culprit.operation == "`pointer - y`"


def test_a_second_trace_shows_the_passes_as_the_first_one_does(profile):
    with Workers(Stack()) as workers:
        executor, case = Oracle(workers, profile).executor("compile"), copying(COPY.format("x + 1"), [1, 2])
        first, second = (executor.build(case, Target.parse("cuda:90")).trace.steps for _ in range(2))
        modules = [
            workers.generic_forms([step.located for step in steps], Target.parse("cuda:90")).modules
            for steps in (first[:20], second[:20])
        ]
    assert [(s.name, s.pipeline, s.before) for s in first] == [(s.name, s.pipeline, s.before) for s in second]
    assert all(step.name for step in second) and all("loc(" in each for each in modules[1])
    assert [each.count("loc(") for each in modules[0]] == [each.count("loc(") for each in modules[1]]


def test_a_fault_is_named_by_its_instruction_even_if_the_ir_cannot_be_evaluated(workers, profile):
    if profile.versions["Triton"] != "3.6.0":
        pytest.skip("Triton 3.6.0 cannot parse what it prints of this kernel")
    case = copying(
        "tl.make_tensor_descriptor(out_ptr, [4], [1], [4]).store([0], tl.full([4], 1, tl.float32))"
    )
    case = replace(case, launch=case.launch.with_options(num_ctas=4))
    oracle = Oracle(workers, profile)
    executor, inputs = oracle.executor("emulator"), oracle.inputs(case)
    failure = executor.execute_alone(executor.build(case, Target.parse("cuda:90")), inputs, Effort()).failure
    blame = executor.locate(failure, inputs, math.inf)
    assert "could not be evaluated" in blame.how
    assert blame.culprit == shipped_record("device-fault-c9324ded").key.culprit
