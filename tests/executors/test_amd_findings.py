"""Blame, reports and scripts for faults in AMD's LLVM IR, and the evaluator standing in for the emulator."""

import math
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from tests.executors.planted_llvm_ir import DIFFERENCE, GFX942, TRANSPOSED, WAVES_TOTAL, llvm_ir_stack
from tests.executors.planted_ptx import MAXIMUM
from tests.shipped import shipped_record
from tests.stacks.cases import COPY, copying
from tritonfuzz.executors import Culprit, Effort, Failure, Identity, Result, Stage, Symptom, Verdict
from tritonfuzz.executors.compiled.evaluated import ModuleRun
from tritonfuzz.executors.compiled.levels import IrLevel
from tritonfuzz.executors.emulator import launching
from tritonfuzz.executors.emulator.scripts import EmulatedScript
from tritonfuzz.executors.provoke import provocations
from tritonfuzz.mutations import Variant
from tritonfuzz.oracle import Oracle, Policy, run_case
from tritonfuzz.report import Setting, finding_files
from tritonfuzz.stacks import Replay, Workers, probe
from tritonfuzz.stacks.probes import Device
from tritonfuzz.triage import DedupKey, FailureRecord, Finding
from tritonfuzz.triage.blaming import blame
from tritonfuzz.triage.known import KnownBug
from tritonfuzz.triage.recogniser import Recogniser
from tritonfuzz.triage.sightings import with_sightings


@pytest.fixture(scope="module")
def oracle_with(workers):
    """Makes an oracle for gfx942 whose compiler has these faults."""
    profile, made = probe(workers, [GFX942]), {"": workers}

    def make(faults="", device=None):
        if faults not in made:
            made[faults] = cleanup.enter_context(Workers(llvm_ir_stack(faults)))
        return cleanup.enter_context(closing(Oracle(made[faults], replace(profile, device=device))))

    with ExitStack() as cleanup:
        yield make


def found(oracle, case, executor="emulator"):
    inputs, runner = oracle.inputs(case), oracle.executor(executor)
    failure = runner.execute_alone(runner.build(case, GFX942), inputs, Effort()).failure
    blamed = blame(failure, inputs, oracle, math.inf)
    key, variant = DedupKey.of_blamed(failure, blamed, frozenset()), FailureRecord.of(failure).variant
    return with_sightings(Finding(key, failure, inputs, variant, blame=blamed), oracle)


def files_of(finding, oracle):
    setting = Setting(oracle.workers.stack, oracle.profile, oracle.workers.limits)
    files = {name: data.decode() for name, data in finding_files(finding, setting).items()}
    assert "ptx" not in files["report.md"].lower()
    return files


def results(oracle, case):
    ran = run_case(Variant(case, (), case), oracle, Policy(only=["emulator", "ir"]))
    return [[verdict.result for verdict in ran.of(name)] for name in ("emulator", "ir")]


def test_the_ttgir_is_evaluated_only_where_the_emulator_cannot_run(oracle_with, monkeypatch):
    assert results(oracle_with(), MAXIMUM) == [[Result.PASSED], []]
    assert results(oracle_with("maximum unknown"), MAXIMUM) == [[Result.UNSUPPORTED], [Result.PASSED]]
    budget = launching.WorkBudget
    monkeypatch.setattr(launching, "WorkBudget", lambda work, trips: budget(1, trips))
    assert results(oracle_with(), MAXIMUM) == [[Result.SKIPPED], [Result.PASSED]]


@pytest.mark.parametrize(
    ("faults", "stage"),
    [
        ("maximum promise barrier", Stage.LOWERING),
        ("maximum:after promise:after barrier:after", Stage.LLVM),
        ("maximum promise unknown:before", Stage.NOT_KNOWN),
    ],
)
def test_the_unoptimised_ir_tells_the_lowering_from_the_optimiser(oracle_with, faults, stage):
    oracle = oracle_with(faults)
    wrong, poisoned = found(oracle, MAXIMUM), found(oracle, DIFFERENCE)
    assert (wrong.key.stage, wrong.key.culprit.operation) == (stage, "arith.maxsi")
    assert (poisoned.key.stage, poisoned.key.culprit.operation) == (stage, "`sub nuw`")
    if "barrier" in faults:
        assert found(oracle, WAVES_TOTAL).key.stage is stage


def test_the_report_of_a_wrong_value_shows_the_lines_of_its_operation(oracle_with):
    oracle = oracle_with("maximum promise barrier")
    finding = found(oracle, MAXIMUM)
    files, (listing,) = files_of(finding, oracle), finding.blame.listings
    number, line = listing.excerpt.split(None, 1)
    assert "llvm.smin" in line and "llvm.smin" in files["kernel.ll"].split("\n")[int(number) - 1]
    assert listing.excerpt in files["report.md"] and "not confirmed on hardware" in files["report.md"]


def test_a_false_alignment_that_no_hardware_needs_is_minor(oracle_with):
    oracle = oracle_with("alignment")
    finding = found(oracle, TRANSPOSED)
    assert finding.key.is_minor and finding.title == "The lowering to LLVM overstates the alignment of a load"
    report = files_of(finding, oracle)["report.md"]
    assert "hardware may pass" in report and "align 64" in report


def test_the_report_of_poison_names_its_maker_and_says_that_hardware_may_pass(oracle_with):
    oracle = oracle_with("maximum promise barrier")
    finding = found(oracle, DIFFERENCE)
    files = files_of(finding, oracle)
    assert finding.title == "The lowering to LLVM makes poison from `sub nuw` in arith.subi"
    assert "hardware may pass" in files["report.md"] and " = sub nuw i32 " in files["report.md"]
    assert "sub nuw" in files["unoptimised.ll"]


def test_a_false_promise_is_one_bug_whether_or_not_the_optimiser_turns_it_into_wrong_values(oracle_with):
    case = copying(COPY.format("tl.maximum(x - n, i)"), range(64))
    plain, exploited = (
        found(oracle_with(each), case) for each in ("promise", "promise:before maximum:after")
    )
    assert not exploited.failure.identity.poison_maker and plain.key.is_same_bug(exploited.key)


def test_a_race_is_shown_in_llvm_ir_and_is_not_provoked_with_ptx(oracle_with):
    oracle = oracle_with("maximum promise barrier")
    finding = found(oracle, WAVES_TOTAL)
    assert finding.key.culprit == Culprit("tt.reduce", frozenset(["for want of a barrier"]))
    assert "```llvm\n; First, warp" in files_of(finding, oracle)["report.md"]
    build = oracle.executor("emulator").build(WAVES_TOTAL, GFX942)
    assert [each.build.alteration for each in provocations(finding.failure.race, build, finding.inputs)] == [
        None
    ]


def test_the_optimiser_is_blamed_even_if_the_ttgir_cannot_be_evaluated(oracle_with, monkeypatch):
    monkeypatch.setattr(IrLevel, "run", ModuleRun(obstacle="a lack"))
    assert found(oracle_with("maximum:after promise:after barrier:after"), MAXIMUM).key.stage is Stage.LLVM
    assert found(oracle_with("maximum promise barrier"), MAXIMUM).key.stage is Stage.NOT_KNOWN


@pytest.mark.parametrize(
    ("faults", "stage", "seen_in"),
    [
        ("", Stage.AMDGPU, ("device",)),
        ("maximum promise barrier", Stage.LOWERING, ("device", "emulator")),
        ("maximum unknown", Stage.NOT_KNOWN, ("device",)),
    ],
)
def test_a_devices_failure_is_the_back_ends_only_if_the_llvm_ir_is_right(oracle_with, faults, stage, seen_in):
    mismatch = found(oracle_with("maximum promise barrier"), MAXIMUM).failure.mismatch
    failure = Failure(Identity("device", Symptom.WRONG_RESULT), MAXIMUM, GFX942, mismatch=mismatch)
    oracle = oracle_with(faults, Device("cuda", "a stand-in", "", GFX942))
    device = oracle.executor("device")
    device.execute, device.memory_after = lambda *given: Verdict.failed(failure), lambda *given: b""
    finding = found(oracle, MAXIMUM, "device")
    assert (finding.key.stage, finding.seen_in) == (stage, seen_in)
    assert "not confirmed on hardware" not in files_of(finding, oracle)["report.md"]


def test_the_emulator_recognises_a_bug_that_the_evaluator_stored(oracle_with, profile):
    if profile.versions["Triton"] != "3.6.0":
        pytest.skip("the bug is one of Triton 3.6.0")
    oracle, case = oracle_with(), shipped_record("wrong-result-232139a8").variant.case
    stored, finding = KnownBug.of("a link", found(oracle, case, "ir").record), found(oracle, case)
    assert Recogniser(oracle).find([stored], finding.key, finding.failure) is stored
    assert "without LLVM's optimiser fails too" in finding.blame.how


@pytest.mark.parametrize(
    ("faults", "executor", "replay"),
    [
        ("maximum promise barrier", "emulator", Replay.FAIL),
        ("maximum promise barrier", "ir", Replay.PASS),
        ("maximum unknown", "emulator", Replay.CANNOT_RUN),
    ],
    ids=["the emulator's bug", "the evaluator's bug", "the evaluator cannot clear the lowering"],
)
def test_a_script_is_judged_at_the_level_that_showed_its_bug(oracle_with, tmp_path, faults, executor, replay):
    finding = found(oracle_with("maximum promise barrier"), MAXIMUM)
    (script := tmp_path / "repro.py").write_text(files_of(finding, oracle_with(faults))["repro.py"])
    emulated = EmulatedScript(script, GFX942, MAXIMUM, Identity(executor, Symptom.WRONG_RESULT))
    result = emulated.run(llvm_ir_stack(faults))
    assert (result.replay, result.emulated) == (replay, GFX942), result.output
