"""Where a miscompile was seen, with the emulator on other workers standing in for a GPU."""

import math
import os
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from tests.engine.contexts import context_of, triaged
from tests.executors.planted_ptx import MAXIMUM, TOTAL, UNUSED_TOTAL, ptx_stack
from tests.executors.running import interpreted
from tests.known_bugs.cases import KNOWN_BUGS
from tritonfuzz.engine import EngineOptions, TaskResult, TriagePolicy, WorkerContext, triaging
from tritonfuzz.executors import Build, Effort, Result, Stage, Toolchain, Verdict
from tritonfuzz.executors.emulator import EmulatorExecutor
from tritonfuzz.executors.emulator.launching import EmulatedKernel
from tritonfuzz.executors.failure import Failure, Identity, Sighting, Symptom
from tritonfuzz.reduce.problem import Budget
from tritonfuzz.report import finding_files
from tritonfuzz.report.summary import in_listing_order
from tritonfuzz.stacks import Replay, ScriptResult, Workers
from tritonfuzz.stacks.probes import Device
from tritonfuzz.triage import DedupKey, FailureRecord, Finding, FindingRecord
from tritonfuzz.triage.blaming import blame
from tritonfuzz.triage.sightings import with_sightings


@pytest.fixture(scope="module")
def faulty():
    with Workers(ptx_stack("maximum", "barrier")) as workers:
        yield workers


@pytest.fixture
def machine(profile):
    """Makes a context that compiles with `ptx`, and whose device runs what `hardware` compiles."""
    (target,) = profile.targets
    with_device = replace(profile, device=Device("cuda", "a stand-in", "", target))

    def make(ptx, hardware, when_delayed=None):
        context = WorkerContext(EngineOptions(ptx.stack), ptx, with_device)
        device = context.oracle.executor("device")

        def execute(build, inputs, effort):
            (each,) = inputs
            if when_delayed and build.alteration:
                racy = Build(Toolchain(when_delayed, profile), each.case, target)
                mismatch = EmulatorExecutor(racy.toolchain).execute(racy, inputs, Effort()).failure.mismatch
            else:
                kernel = EmulatedKernel(Build(Toolchain(hardware, profile), each.case, target), 10**5)
                mismatch = kernel.run(each, programs=[(0, 0, 0)]).mismatch
            if mismatch:
                identity = Identity("device", Symptom.WRONG_RESULT)
                return Verdict.failed(Failure(identity, each.case, target, mismatch=mismatch))
            return Verdict(Result.PASSED)

        device.execute = execute
        device.build = lambda case, target: Build(device.toolchain, case, target)
        cleanup.enter_context(closing(context.oracle))
        return context

    with ExitStack() as cleanup:
        yield make


def found(context, executor, case):
    oracle, (target,) = context.oracle, context.profile.targets
    inputs, runner = oracle.inputs(case), oracle.executor(executor)
    failure = runner.execute_alone(runner.build(case, target), inputs, Effort()).failure
    record = FailureRecord.of(failure)
    blamed = blame(failure, inputs, oracle, math.inf)
    key = DedupKey.of_blamed(failure, blamed, frozenset())
    return with_sightings(Finding(key, failure, inputs, record.variant, blame=blamed), oracle)


def report_of(finding, context):
    return finding_files(finding, context.setting)["report.md"].decode()


@pytest.mark.parametrize(("finder", "other"), [("device", "emulator"), ("emulator", "device")])
def test_wrong_ptx_is_seen_in_both_and_blamed_above_ptxas(machine, faulty, finder, other):
    context = machine(ptx=faulty, hardware=faulty)
    finding = found(context, finder, MAXIMUM)
    assert finding.seen_in == finding.record.seen_in == (finder, other)
    assert finding.blame.stage is Stage.LOWERING
    report = report_of(finding, context)
    assert "It shows too" in report and "not confirmed on hardware" not in report


def test_what_only_the_emulator_sees_is_not_confirmed_on_hardware(machine, faulty, workers):
    context = machine(ptx=faulty, hardware=workers)
    finding = found(context, "emulator", MAXIMUM)
    assert (finding.seen_in, finding.blame.stage) == (("emulator",), Stage.LOWERING)
    report = report_of(finding, context)
    assert "It does not show on a stand-in." in report and "It is **not confirmed on hardware**." in report


def test_what_only_the_device_sees_is_blamed_below_the_ptx(machine, faulty, workers):
    context = machine(ptx=workers, hardware=faulty)
    finding = found(context, "device", MAXIMUM)
    assert (finding.seen_in, finding.blame.place) == (("device",), Stage.PTXAS)
    assert any(b"max.s32" in file for file in finding_files(finding, context.setting).values())
    report = report_of(finding, context)
    assert "It does not show by emulating the PTX" in report and "the fault lies below it" in report


def test_what_the_emulator_cannot_run_is_not_blamed_below_the_ptx(machine, faulty, workers, monkeypatch):
    monkeypatch.setattr(EmulatorExecutor, "execute", lambda *given: Verdict(Result.UNSUPPORTED, "a lack"))
    context = machine(ptx=workers, hardware=faulty)
    finding = found(context, "device", MAXIMUM)
    assert finding.blame.stage is Stage.NOT_KNOWN and "It could not be tried" in report_of(finding, context)


def test_a_race_that_fires_only_when_provoked_is_confirmed_and_says_how(machine, faulty, workers):
    context = machine(ptx=faulty, hardware=workers, when_delayed=faulty)
    finding = found(context, "emulator", TOTAL)
    assert finding.seen_in == ("emulator", "device")
    assert "It shows too on a stand-in, when a `nanosleep`" in report_of(finding, context)


@pytest.mark.parametrize("hazards", [0, 2])
def test_a_race_that_never_fires_is_confirmed_only_by_racecheck(
    machine, faulty, workers, hazards, tmp_path, monkeypatch
):
    (tool := tmp_path / "compute-sanitizer").write_text(
        f"#!/bin/sh\necho '========= RACECHECK SUMMARY: {hazards} hazards displayed'"
    )
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(triaging, "confirm", lambda *given: ScriptResult(Replay.FAIL, ""))
    context = machine(ptx=faulty, hardware=workers)
    finding = found(context, "emulator", TOTAL)
    monkeypatch.setattr(triaging, "blamed", lambda reduction: finding)
    monkeypatch.setattr(triaging, "with_evidence", lambda finding, *rest: finding)
    report = triaged(context, finding.record, 0).finding.files["report.md"].decode()
    assert "It does not show on a stand-in, not even when 4,096 programs" in report
    assert ("--tool racecheck python repro.py` reports it" in report) == bool(hazards)
    assert ("not confirmed on hardware" in report) == (not hazards)


def test_a_race_with_no_harmful_schedule_is_listed_after_the_others(machine, faulty):
    context = machine(ptx=faulty, hardware=faulty)
    harmless, *others = (found(context, "emulator", case) for case in (UNUSED_TOTAL, TOTAL, MAXIMUM))
    assert harmless.failure.race.schedule is None and "No schedule was found" in report_of(harmless, context)
    records = [FindingRecord.of(f.key, f.title, f.failure.case, "") for f in (harmless, *others)]
    assert in_listing_order(records) == [*records[1:], records[0]]


def test_a_race_that_does_harm_only_on_a_gpu_is_fit_to_file(machine, faulty):
    context = machine(ptx=faulty, hardware=faulty)
    harmless = found(context, "emulator", UNUSED_TOTAL)
    shown = replace(harmless, sightings=(Sighting("device", True),))
    assert "Do not file" in report_of(harmless, context) and harmless.facts.minor
    report = report_of(shown, context)
    assert "a GPU has gone wrong" in report and "No schedule was found" not in report
    assert "Do not file" not in report and not shown.facts.minor


def test_a_bug_that_the_interpreter_shares_with_the_front_end_is_the_front_ends(workers, profile):
    if profile.versions["Triton"] != "3.6.0":
        pytest.skip("this release may negate zero rightly")
    with context_of(workers, profile) as context:
        record = FailureRecord.of(interpreted(context.oracle, KNOWN_BUGS["10270_negate_zero"].case).failure)
        policy = TriagePolicy(may_postpone=True, confirms_known=False)
        found = triaging.triage(record, context, Budget(math.inf), policy, TaskResult()).finding
    assert (found.record.key.identity.executor, found.record.key.stage) == ("emulator", Stage.FRONT_END)
    assert b"interpreter fails too" in found.files["report.md"]


@pytest.mark.parametrize("is_ptx_wrong", [True, False])
def test_a_failure_that_the_device_does_not_repeat_goes_to_the_emulator(
    machine, faulty, workers, is_ptx_wrong
):
    record = FailureRecord.of(found(machine(ptx=faulty, hardware=faulty), "device", MAXIMUM).failure)
    context, result = machine(ptx=faulty if is_ptx_wrong else workers, hardware=workers), TaskResult()
    outcome = triaging.triage(record, context, Budget(math.inf), TriagePolicy(may_postpone=True), result)
    assert outcome == triaging.Triaged()
    assert [each.failure.executor for each in result.failures] == (["emulator"] if is_ptx_wrong else [])
