"""Reading a failed compile's log."""

import time

import pytest

from tritonfuzz.executors.diagnosis import diagnose, generalise
from tritonfuzz.stacks import Outcome, Status

BARE = "RuntimeError: PassManager::run failed"
PIPELINE = (
    "kernel.py:5:0: error: Failures have been detected while processing an MLIR pass pipeline\n"
    "kernel.py:5:0: note: Pipeline failed while executing [`mlir::triton::Hoist` on 'builtin.module']"
)
ASSERTION = 'python: /build/lib/Hoist.cpp:{}: void hoist(Value): Assertion `rank == 2 && "flat"\' failed.'


def raised(log, message=BARE):
    return diagnose(Outcome(Status.ERROR, message, "ttgir", log))


def died(log):
    return diagnose(Outcome(Status.DIED, "the process died of SIGABRT", "llir", log))


def test_an_assertion_is_told_by_its_file_and_condition_and_not_its_line():
    first, moved = died(ASSERTION.format(41)), died(ASSERTION.format(57))
    assert first.cause == moved.cause
    assert "Hoist.cpp" in first.cause and "rank == 2" in first.cause
    assert (first.place, first.refusal) == ("llir", False)


def test_the_pass_that_failed_is_the_place():
    assert raised(f"{ASSERTION.format(1)}\n{PIPELINE}").place == "Hoist"


def test_a_diagnostic_is_the_same_for_other_shapes_and_types():
    log = "kernel.py:{}:8: error: no tt.trans layout for %{} of type tensor<{}, #layout<{{order = [1, 0]}}>>"
    one, other = (raised(f"{log.format(*f)}\n{PIPELINE}") for f in [(7, 3, "4x8xf32"), (9, 12, "16xi8")])
    assert one.cause == other.cause and "tt.trans" in one.cause
    assert "4x8xf32" in one.headline
    assert one.cause != raised(log.format(7, 3, "4x8xf32").replace("trans", "join")).cause


def test_the_numbers_of_values_and_temporary_files_are_no_part_of_a_cause():
    lines = (
        "LLVM ERROR: Cannot select: t{0}: f16,ch = ATOMIC_FADD<(store (s16) on %ir.{0})> # D:1 {1}",
        "LLVM ERROR: v{0} is undefined in /tmp/{0}{2}.o",
    )
    for line in lines:
        assert died(line.format(212, "t0, t4", "ab")).cause == died(line.format(79, "t3", "xy")).cause
    assert died(lines[0]).cause != died(lines[0].replace("FADD", "FMAX")).cause


def test_invalid_ir_is_one_cause_whichever_operation_shows_it():
    one, other = (raised(f"error: 'tt.{name}' op has a bad type\n{PIPELINE}") for name in ("trans", "join"))
    assert one.cause == other.cause and not one.refusal


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("LLVM ERROR: Cannot select: 0x55d0c8: v2bf16 = fsin", "Cannot select"),
        ("k.py:3: error: 'tt.print' op has no predicate\nLLVM ERROR: Fatal pipeliner error", "tt.print"),
        ("odd layout\nUNREACHABLE executed at /build/lib/Layout.cpp:88!", "odd layout Layout.cpp"),
        ("ptxas /tmp/k.ptx, line 40; error   : Arguments mismatch for instruction 'mov'", "Arguments mism"),
        ("terminate called after throwing 'std::out_of_range'\n  what():  map::at", "map::at"),
    ],
)
def test_a_fatal_line_is_the_cause(log, words):
    diagnosis = died(f"some noise\n{log}\nmore noise")
    assert words in diagnosis.cause and not diagnosis.refusal


@pytest.mark.parametrize(
    "log",
    [
        f"kernel.py:7:8: error: Unsupported conversion from f8E5M2 to f64\n{PIPELINE}",
        f"kernel.py:7:8: error: a scan over this layout is not yet supported\n{PIPELINE}",
        f"kernel.py:7:8: error: pack size must be a divisor of the number of elements\n{PIPELINE}",
        f"kernel.py:7:8: error: this loop requires num_warps to be a multiple of 4\n{PIPELINE}",
        f"kernel.py:7:8: error: the lowering supports one CTA at the moment\n{PIPELINE}",
        f"kernel.py:7:8: error: 'tt.func' op could not find an insertion point for a fence\n{PIPELINE}",
        f"k.py:7:8: error: 'tt.func' op could not find a single post-dominating insertion site\n{PIPELINE}",
        f"kernel.py:7:8: error: 'tt.func' op found an init but could not find any barrier use\n{PIPELINE}",
        "ptxas fatal   : Register allocation failed with register count of '255'",
    ],
)
def test_a_refusal_in_words_is_no_crash(log):
    assert raised(log).refusal


@pytest.mark.parametrize(
    "log",
    ['python: A.cpp:3: void f(): Assertion `0 && "unsupported"\' failed.', "LLVM ERROR: unsupported type"],
)
def test_an_abort_is_a_crash_whatever_its_words(log):
    assert not died(log).refusal


def test_a_misplaced_operation_is_a_refusal_only_if_the_kernel_put_it_there():
    log = f"kernel.py:7:8: error: 'ttng.cluster_barrier' op must be inside a kernel function\n{PIPELINE}"
    assert raised(log.replace("Hoist", "GluonInline")).refusal
    assert not raised(log).refusal


def test_what_the_verifier_requires_is_no_refusal():
    assert not raised(
        f"kernel.py:7:8: error: 'tt.splat' op requires the same element type\n{PIPELINE}"
    ).refusal


def test_a_failure_that_says_nothing_has_no_cause():
    assert (raised(PIPELINE).cause, died("").cause) == ("", "")
    assert "SIGABRT" in died("").headline


def test_a_python_exception_in_a_stage_is_its_own_cause():
    assert raised("", "IndexError: list index out of range").cause == "IndexError: list index out of range"


LONG = 100_000
LONG_LOGS = {
    "ir": "  %1 = arith.addi %0, %0 : tensor<64xi32, #blocked> loc(#loc3)\n" * (LONG // 60),
    "one line of ir": "%0 = arith.constant dense<[" + "1, " * (LONG // 3) + "]>",
    "one word": 'dense<"0x' + "A5" * (LONG // 2) + '">',
    "a long diagnostic": "kernel.py:1:1: error: bad " + "tensor<4x<[1, 2]>> " * (LONG // 20),
    "ptxas warnings": "ptxas warning : unused value\n" * (LONG // 30),
}


@pytest.mark.parametrize("name", LONG_LOGS)
def test_a_long_log_is_read_quickly(name):
    started = time.process_time()
    raised(LONG_LOGS[name])
    assert time.process_time() - started < 0.5


def test_a_general_message_is_one_short_line():
    assert generalise("\n bad size 12 at 0x7f3a \nsecond line") == generalise("bad size -4 at 0x10")
    assert len(generalise("word " * 1000)) <= 200
    assert generalise("") == ""
