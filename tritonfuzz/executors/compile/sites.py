"""Where in the compiler's own source a crash or a hang happens."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from ...stacks.native import Frame, read_addresses, read_stack
from ...stacks.pipeline import Alteration
from ..blame import ON_THE_STACK, Blame, Culprit
from ..build import Build, Toolchain
from ..diagnosis import INVALID_IR, generalise
from ..failure import Failure

_UNCONVERTED = re.compile(r"failed to legalize operation '(tt\.\w+)'")
_COMPLAINING_OPERATION = re.compile(r"^'\S+' op ")
"""The verifier names whichever operation it meets first, and so only its complaint is of the bug."""
_NAMELESS = re.compile("lambda|^operator$")
_IDENTIFYING_FUNCTIONS = 2
"""One is too few, since a pass's patterns share helpers."""
_MOST_SAMPLES = 4
"""A timer stops a hang anywhere, and the handler that records the stack does not survive every place."""


def stack_of(failure: Failure, toolchain: Toolchain, seconds: float | None = None) -> tuple[Frame, ...]:
    """Returns the C++ stack of a crash, or of a hang after so many seconds. An orderly error has none."""
    return _frames_and_addresses(failure, toolchain, seconds)[0]


def _frames_and_addresses(
    failure: Failure, toolchain: Toolchain, seconds: float | None = None
) -> tuple[tuple[Frame, ...], tuple[int, ...]]:
    assert failure.target
    if failure.identity.place == "cubin":  # ptxas is another program.
        return (), ()
    for _ in range(1 if seconds is None else _MOST_SAMPLES):
        with tempfile.TemporaryDirectory(prefix="tritonfuzz-") as folder:
            file = Path(folder, "stack")
            build = Build(
                toolchain, failure.case, failure.target, seconds=seconds, alteration=Alteration(stack=file)
            )
            if not (again := build.verdict.failure):
                break
            if again.symptom is failure.symptom:
                return read_stack(file, toolchain.workers.symbolise), read_addresses(file)
    return (), ()


def with_site(blame: Blame, failure: Failure, toolchain: Toolchain) -> Blame:
    """Adds what tells a crash from others with the same message, if anything does."""
    stack, addresses = _frames_and_addresses(failure, toolchain)
    culprit = crash_culprit(failure, stack)
    return replace(blame, stack=stack, culprit=culprit, addresses=() if culprit else addresses)


def crash_culprit(failure: Failure, stack: tuple[Frame, ...]) -> Culprit | None:
    """Functions stand for a stack, since lines move between releases. An orderly error has only its words."""
    if functions := [
        frame.function for frame in stack if frame.file and not _NAMELESS.search(frame.function)
    ]:
        return Culprit(" < ".join(list(dict.fromkeys(functions))[:_IDENTIFYING_FUNCTIONS]), ON_THE_STACK)
    identity = failure.identity
    if identity.cause == INVALID_IR:
        return Culprit(generalise(_COMPLAINING_OPERATION.sub("", failure.message)))
    # Before the lowering, an operation stays unconverted only for want of a pattern, so its name is enough.
    unconverted = None if identity.place.endswith("ToLLVM") else _UNCONVERTED.match(identity.cause)
    return Culprit(unconverted[1]) if unconverted else None
