import pytest

from tritonfuzz.case import Case, Launch, Program
from tritonfuzz.executors import Culprit, Failure, Identity, Stage, Symptom
from tritonfuzz.executors.blame import EARLY_READ
from tritonfuzz.executors.diagnosis import INVALID_IR
from tritonfuzz.triage import DedupKey
from tritonfuzz.triage.title import MOST_CHARACTERS, title

PASS = "TritonGPUOptimizeThreadLocality"
CASE = Case(Program.parse("@triton.jit\ndef kernel():\n    pass"), Launch(()))


def of_crash(message, *features, cause=None, is_reduced=True):
    identity = Identity("compile", Symptom.COMPILE_CRASH, PASS, message if cause is None else cause)
    key = DedupKey(identity, frozenset(features), PASS, Stage.TTGIR)
    return title(key, Failure(identity, CASE, None, message=message), is_reduced)


def of_miscompile(stage, operation, *details, features=(), blamed=None):
    identity, culprit = Identity("emulator", Symptom.WRONG_RESULT), Culprit(operation, frozenset(details))
    key = DedupKey(identity, frozenset(features), blamed or stage.value, stage, culprit)
    return title(key, Failure(identity, CASE, None), True)


def test_a_miscompile_names_its_stage_and_its_first_wrong_operation():
    assert (
        of_miscompile(Stage.LOWERING, "tt.scan", "reverse")
        == "The lowering to LLVM miscompiles tt.scan (reverse)"
    )
    assert of_miscompile(Stage.AXIS_ANALYSIS, "arith.remsi", "contiguity").startswith(
        "AxisInfo overstates the contiguity of arith.remsi"
    )


def test_a_read_before_the_wait_is_named_whatever_the_kernel_does():
    found = of_miscompile(Stage.TTGIR, EARLY_READ.operation, features=["tl.dot"], blamed="TritonGPUPipeline")
    assert found == "TritonGPUPipeline moves a read above gdc_wait"


def test_a_stage_that_is_not_known_is_not_named():
    assert of_miscompile(Stage.NOT_KNOWN, "", features=["tl.dot"]) == "A wrong result with tl.dot"


def test_an_assertion_is_quoted_by_its_explanation():
    worded = of_crash("""A.cpp: Assertion `a->b(c) && "Expected one use"' failed""", "tl.sum")
    assert worded == f"{PASS} fails an assertion with tl.sum: Expected one use"


def test_the_operations_of_an_unreduced_kernel_are_left_out():
    assert of_crash("", "tl.sum") == f"{PASS} crashes with tl.sum"
    assert of_crash("", "tl.sum", is_reduced=False) == f"{PASS} crashes"


@pytest.mark.parametrize("cause", [None, INVALID_IR])
@pytest.mark.parametrize("message", ["word " * 80, "x" * 400, "'tt.dot' op one\nline, then " + "more " * 40])
def test_a_title_is_one_short_line_that_names_the_pass(message, cause):
    worded = of_crash(message, "tl.associative_scan", "tl.make_tensor_descriptor", "a loop", cause=cause)
    assert len(worded) <= MOST_CHARACTERS and worded.startswith(PASS) and "\n" not in worded


def test_a_long_message_is_not_cut_within_its_brackets():
    shapes = "the tile [8, 256] is too large for a layout with block size [16, 128], or so it seems"
    assert of_crash(shapes) == f"{PASS} fails: the tile is too large for a layout with block size"
    types = "cannot join tensor<4, 8>, since " + "it is large and " * 5
    assert of_crash(types) == f"{PASS} fails: cannot join tensor<4, 8>"


def test_an_exception_with_no_message_leaves_no_colon():
    identity = Identity("interpreter", Symptom.FAULT, "crash", "OverflowError:")
    failure = Failure(identity, CASE, None, message="OverflowError:")
    assert title(DedupKey(identity), failure, True) == "The interpreter fails: OverflowError"
