"""A test for a pass that crashes, leaves invalid IR or hangs. It fails since the pass prints no module."""

import re
import tempfile
import time
from pathlib import Path

from ..executors import Failure, Symptom
from ..executors.diagnosis import INVALID_IR, diagnose, generalise
from ..reduce.text import TextProblem
from ..stacks import Outcome, Status
from ..stacks.native import Frame, read_stack
from .edits import reduce_module
from .layout import NO_TRITON_OPT, LitTest, how_reduced, laid_out
from .lone_pass import LonePass

_CRASH_SECONDS = 2
_CANDIDATE_HANG_SECONDS, _HANG_SECONDS = 0.25, 2
"""A pass takes about 0.01 s on a small module. The reducer has the short limit, and its result the long."""
_CRASH_RUNS = 3
"""A pass that spoils its own memory does not always crash, and a test has to."""
_ERROR_RUNS = 8
"""Of several errors in one module, chance may decide which one a pass reports."""
_VERIFYING_SECONDS = 0.5
_PLACES = re.compile(r"%[\w#]+|loc\(.*|\S*\.mlir\S*|0x[0-9a-f]+")
"""All else in a message has to stay, since another type in it may well mean another bug."""


class _Hang:
    seconds = _HANG_SECONDS + _VERIFYING_SECONDS
    """How long it takes to verify a test."""
    evidence = f"The pass, run alone on this IR, was stopped after {_HANG_SECONDS} s of processor time."

    def __init__(self, lone: LonePass) -> None:
        self._lone = lone

    def shows(self, module: str, seconds: float = _CANDIDATE_HANG_SECONDS) -> bool:
        outcome = self._lone.run(module, seconds)
        return outcome.status is Status.TIMEOUT and outcome.stage == self._lone.step.stage

    def verified(self, module: str) -> str:
        """Returns what goes wrong, or nothing if it does not."""
        return f"{self._lone.name} hangs on this function." if self.shows(module, _HANG_SECONDS) else ""


class _Crash:
    """Many crashes print the same assertion or none, so the top of the C++ stack has to stay the same too."""

    seconds = _VERIFYING_SECONDS

    def __init__(self, lone: LonePass, cause: str, has_stack: bool) -> None:
        self._lone, self._cause = lone, cause
        runs = _CRASH_RUNS if has_stack else _ERROR_RUNS
        headlines = (self._headline_of(lone.given) for _ in range(runs))
        self._headlines = {each for each in headlines if each is not None}
        self._site = self._site_of(lone.given) if has_stack and self._headlines else ""
        compared = {"message": self._cause, "top of the C++ stack": self._site}
        same = " and ".join(f"the same {name}" for name, value in compared.items() if value)
        how = f"with {same} as on the kernel's IR" if same else "with no message or stack to tell why"
        self.evidence = f"The pass, run alone on this IR, failed in all of {_CRASH_RUNS} runs, {how}."

    def shows(self, module: str) -> bool:
        if (headline := self._headline_of(module)) is None:
            return False
        # If the message varies by itself, only its words can be held to.
        form = generalise if len(self._headlines) > 1 else str
        if form(headline) not in map(form, self._headlines):
            return False
        return not self._site or self._site_of(module) == self._site

    def verified(self, module: str) -> str:
        """Returns what goes wrong, or nothing if it does not always."""
        if not all(self.shows(module) for _ in range(_CRASH_RUNS)):
            return ""
        name, headline = self._lone.name, diagnose(self._lone.run(module, _CRASH_SECONDS)).headline
        if self._cause == INVALID_IR:
            return f"{name} leaves invalid IR: {headline}"
        if self._cause:
            return f"{name} fails on this function: {headline}"
        frames = [each for each in self._site.split(" < ") if " at " in each]
        return f"{name} crashes on this function{f', in {frames[0]}' if frames else ''}."

    def _headline_of(self, module: str) -> str | None:
        """Returns the message, or None unless the pass fails as the compile did."""
        outcome = self._lone.run(module, _CRASH_SECONDS)
        if not self._failed_in_pass(outcome):
            return None
        diagnosis = diagnose(outcome)
        if diagnosis.cause != self._cause:
            return None
        return _PLACES.sub("", diagnosis.headline) if self._cause else ""

    def _failed_in_pass(self, outcome: Outcome) -> bool:
        """The verifier may itself crash on a candidate, before the pass has begun."""
        return outcome.status in (Status.ERROR, Status.DIED) and outcome.stage == self._lone.step.stage

    def _site_of(self, module: str) -> str:
        with tempfile.TemporaryDirectory(prefix="tritonfuzz-") as folder:
            file = Path(folder, "stack")
            outcome = self._lone.run(module, _CRASH_SECONDS, file)
            return (
                _top_of(read_stack(file, self._lone.toolchain.workers.symbolise))
                if self._failed_in_pass(outcome)
                else ""
            )


def _top_of(stack: tuple[Frame, ...]) -> str:
    """Returns LLVM's frames and the innermost three of Triton's, since many passes share helpers."""
    return " < ".join(map(str, stack[: sum(not frame.file for frame in stack) + 3]))


def crash_test(lone: LonePass, failure: Failure, has_stack: bool, deadline: float) -> LitTest | None:
    hangs = failure.symptom is Symptom.COMPILE_HANG
    symptom = _Hang(lone) if hangs else _Crash(lone, failure.identity.cause, has_stack)
    if not symptom.shows(lone.given):
        return None
    problem = TextProblem(lone.given, symptom.shows, deadline - symptom.seconds)
    minimal = reduce_module(problem)
    # The reducer may have taken slowness for a hang, or gone on to a crash that comes and goes.
    for module in dict.fromkeys([problem.text, lone.given]):
        printed = lone.printed(module)
        if (comment := symptom.verified(printed)) and (text := laid_out(comment, lone.pipeline, printed)):
            verdicts = lone.accepts(text, ""), lone.accepts(text, printed)
            if verdicts not in ((False, True), (None, None)):
                return None
            reduced = how_reduced(minimal and module == problem.text)
            return LitTest(text, _caption(reduced, symptom.evidence, checked=None not in verdicts))
        if time.time() > deadline:
            break
    return None


def _caption(reduced: str, evidence: str, checked: bool) -> str:
    file_check = (
        "The wheel's `FileCheck` rejects the empty output that this leaves, and accepts the unchanged IR."
        if checked
        else "This wheel has no `FileCheck`, so the `CHECK` line is not verified."
    )
    return (
        f"A lit test of the pass. {reduced} {evidence} {file_check} {NO_TRITON_OPT} If the fix "
        "belongs in an earlier pass, or is to refuse this IR, the test has to change with it."
    )
