"""Lit tests for real bugs of the installed Triton, from the shipped reproducers."""

import re
import time
from dataclasses import replace

import pytest

from tests.shipped import shipped_record
from tritonfuzz.executors import Blame, Identity, Stage, Symptom
from tritonfuzz.lit import lit_test
from tritonfuzz.lit.locations import without_locations
from tritonfuzz.mutations import Variant
from tritonfuzz.oracle import Oracle
from tritonfuzz.stacks import Outcome, Status
from tritonfuzz.triage import DedupKey, Finding
from tritonfuzz.triage.blaming import blame
from tritonfuzz.triage.lit_attachment import lit_attachment


@pytest.fixture(scope="module")
def oracle(workers, profile):
    return Oracle(workers, profile)


def soon():
    return time.time() + 60


def found(oracle, name):
    stored = shipped_record(name).failure
    if stored.identity.is_miscompile:
        stored = replace(stored, identity=Identity("ir", Symptom.WRONG_RESULT))
    case, inputs = stored.case, oracle.inputs(stored.case)
    if not (failure := oracle.rerun(stored, inputs).failure):
        pytest.skip("this Triton does not have the bug")
    blamed = blame(failure, inputs, oracle, soon())
    return Finding(DedupKey(failure.identity), failure, inputs, Variant(case, (), case), blame=blamed)


@pytest.fixture(scope="module")
def division(oracle):
    """The axis analysis divides by zero, and the compiler says nothing of why it failed."""
    return found(oracle, "compile-crash-78d320f0")


@pytest.fixture(scope="module")
def subtraction(oracle):
    return found(oracle, "wrong-result-48167a58")


def rerun(oracle, finding, text):
    return oracle.workers.run_pass(finding.blame.step, text, finding.failure.target)


def operations(text):
    return re.findall(r'^ +(?:%\S+ = )?"?([a-z]+\.[\w.]+)', text, re.M)


def test_a_crash_is_reduced_to_the_operation_that_causes_it(oracle, division):
    attachment = lit_attachment(division, oracle, soon())
    assert (attachment.name, attachment.language) == ("test.mlir", "mlir")
    assert attachment.text.startswith("// TritonGPUCoalesce crashes")
    assert "// RUN: triton-opt %s -tritongpu-coalesce | FileCheck %s\n" in attachment.text
    assert operations(attachment.text) == ["tt.func", "arith.constant", "arith.remsi", "tt.return"]
    assert rerun(oracle, division, attachment.text).status is Status.ERROR


def test_the_test_of_a_miscompile_rejects_the_output_and_accepts_the_input(oracle, subtraction):
    text = lit_attachment(subtraction, oracle, soon()).text
    output = without_locations(rerun(oracle, subtraction, text).ir)
    unchanged = re.sub(r"//.*", "", text)
    assert oracle.workers.file_check(text, output).status is Status.ERROR
    assert oracle.workers.file_check(text, unchanged).status is Status.OK
    assert "arith.subf" in operations(text)
    assert "tt.addptr" not in operations(text)
    assert "loc(" not in text


def test_a_test_that_there_was_no_time_to_reduce_says_so(oracle, subtraction):
    attachment = lit_attachment(subtraction, oracle, time.time() + 0.2)
    assert "not fully reduced" in attachment.caption
    assert "tt.addptr" in operations(attachment.text)


def test_without_file_check_a_crash_says_so_and_a_miscompile_has_no_test(
    oracle, division, subtraction, monkeypatch
):
    monkeypatch.setattr(oracle.workers, "file_check", lambda *_: Outcome(Status.REJECTED))
    assert "the `CHECK` line is not verified" in lit_attachment(division, oracle, soon()).caption
    assert lit_attachment(subtraction, oracle, soon()) is None


@pytest.mark.parametrize("symptom", [Symptom.COMPILE_CRASH, Symptom.COMPILE_HANG])
def test_a_pass_that_does_not_fail_alone_has_no_test(oracle, subtraction, symptom):
    failure = replace(subtraction.failure, identity=Identity("compile", symptom))
    assert lit_test(failure, subtraction.blame, subtraction.inputs, oracle.toolchain, soon()) is None


def test_another_crash_of_the_same_pass_has_no_test(oracle, division):
    failure = replace(division.failure, identity=replace(division.failure.identity, cause="another cause"))
    assert lit_attachment(replace(division, failure=failure), oracle, soon()) is None


def test_a_fault_outside_any_pass_has_no_test(oracle, division):
    assert lit_attachment(replace(division, blame=Blame(Stage.LLVM, "", "")), oracle, soon()) is None


def test_a_module_that_does_not_parse_is_rejected(oracle, division):
    assert rerun(oracle, division, "tt.func @").status is Status.REJECTED
