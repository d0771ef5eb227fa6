"""Scripts that print FAIL for any error are judged by the rest of their output."""

import shutil
from pathlib import Path

import pytest

from tests.shipped import OLD_FINDINGS
from tritonfuzz.executors import Identity, Symptom
from tritonfuzz.stacks import Replay, ScriptResult, Stack, Target
from tritonfuzz.triage.own_way import in_its_own_way
from tritonfuzz.triage.replaying import script_runner

WRONG, FAULT = Identity("device", Symptom.WRONG_RESULT), Identity("device", Symptom.FAULT)
CRASH, HANG = Identity("compile", Symptom.COMPILE_CRASH), Identity("compile", Symptom.COMPILE_HANG)
TYPE_ERROR = Identity("interpreter", Symptom.FAULT, "crash", "TypeError: can only concatenate list to list")

REFUSAL, INVALID = "k.py:1:1: error: unsupported scan layout\n", "k.py:1:1: error: 'tt.dot' op is wrong\n"
RAISED = "FAIL: RuntimeError('PassManager::run failed')"
TRACEBACK = 'Traceback (most recent call last):\n  File "compiler.py", line 3, in compile\nRuntimeError: no\n'
ABORTED = "Scan.cpp:7: f(): Assertion `unsupported' failed.\n"
ENDED = "expected the kernel to compile; actual: {}\nFAIL"
FAILS, REFUSED, OTHER = "fails", "This Triton does not accept the kernel", "It fails in another way"


def judged(identity, output, script=Path("missing.py"), **fields):
    result = in_its_own_way(ScriptResult(Replay.FAIL, output, **fields), script, identity)
    return FAILS if result.replay is Replay.FAIL else result.last_line


@pytest.mark.parametrize(
    ("identity", "output", "answer"),
    [
        (WRONG, "out: 1 of 2 lanes are wrong.\nFAIL", FAILS),
        (WRONG, REFUSAL + RAISED, f"{REFUSED}: unsupported scan layout"),
        (WRONG, INVALID + RAISED, OTHER),
        (WRONG, ABORTED + "The script died of SIGABRT.", OTHER),
        (FAULT, "FAIL: RuntimeError('CUDA error: misaligned address')", FAILS),
        (FAULT, "out: 1 of 2 lanes are wrong.\nFAIL", FAILS),
        (FAULT, INVALID + RAISED, OTHER),
        (FAULT, "FAIL: no end", OTHER),
        (CRASH, INVALID + TRACEBACK + ENDED.format("exit code 1"), FAILS),
        (CRASH, REFUSAL + ABORTED + ENDED.format("exit code -6"), FAILS),
        (CRASH, REFUSAL + TRACEBACK + ENDED.format("exit code 1"), REFUSED),
        (CRASH, "Traceback:\nKeyError: 'maxnreg'\n" + ENDED.format("exit code 1"), REFUSED),
        (CRASH, "LLVM ERROR: Cannot select\n" + ENDED.format("exit code 1"), FAILS),
        (
            CRASH,
            "Value 'sm_100a' is not defined for option 'gpu-name'\n" + ENDED.format("exit code 1"),
            REFUSED,
        ),
        (CRASH, ENDED.format("no end after 45 s"), OTHER),
        (HANG, ENDED.format("more than 4 GiB of memory"), FAILS),
        (HANG, ABORTED + ENDED.format("exit code -6"), OTHER),
        (TYPE_ERROR, "FAIL: InterpreterError(\"TypeError('can only')\")", FAILS),
        (TYPE_ERROR, "FAIL: InterpreterError('NotImplementedError()')", REFUSED),
        (TYPE_ERROR, "out: 1 of 2 lanes are wrong.\nFAIL", OTHER),
    ],
)
def test_a_failure_stands_only_if_it_is_the_findings(identity, output, answer):
    assert judged(identity, output).startswith(answer)


@pytest.mark.parametrize("output", ["FAIL: no end", "FAIL: RuntimeError('operation not supported')"])
def test_whatever_follows_a_finished_compile_is_the_launchs_fault(output):
    assert judged(FAULT, output, compiled=True) == FAILS


def test_the_emulators_verdict_stands():
    assert judged(WRONG, "FAIL: a global store is out of bounds", emulated=Target.parse("cuda:90")) == FAILS


def test_a_script_is_known_without_its_record_and_a_persons_is_its_own_judge(tmp_path):
    assert judged(None, INVALID + RAISED, OLD_FINDINGS / "wrong-result-01dad635/repro.py").startswith(OTHER)
    (persons := tmp_path / "mine.py").write_text("import triton")
    assert judged(None, INVALID + RAISED, persons) == FAILS


@pytest.mark.parametrize("emulator", [False, True])
def test_replaying_judges_by_the_stored_finding(tmp_path, emulator):
    shutil.copy(OLD_FINDINGS / "wrong-result-01dad635/repro.json", tmp_path)
    (script := tmp_path / "repro.py").write_text("import os\nos.abort()")
    result = script_runner(Stack(), emulator).run(script)
    assert result.replay is Replay.CANNOT_RUN and result.last_line.endswith("died of SIGABRT")
