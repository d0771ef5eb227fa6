"""Where in the compiler's own source a crash or a hang happens."""

import re
import tempfile
from pathlib import Path

from ..oracle import Failure, Judge
from ..stacks.native import Frame, read_stack, top_of
from ..stacks.pipeline import Alteration

_UNCONVERTED = re.compile(r"failed to legalize operation '(tt\.\w+)'")


def stack_of(failure: Failure, judge: Judge, seconds: float | None = None) -> tuple[Frame, ...]:
    """Of a crash, or of a hang after so many seconds. An error that is reported in good order has none."""
    assert failure.target
    if failure.identity.place == "cubin":  # ptxas is another program.
        return ()
    with tempfile.TemporaryDirectory(prefix="tritonfuzz-") as folder:
        file = Path(folder, "stack")
        again = judge.compile(failure.case, failure.target, seconds, Alteration(stack=file)).failure
        return read_stack(file) if again and again.kind is failure.kind else ()


def crash_site(failure: Failure, stack: tuple[Frame, ...]) -> str:
    """What tells a crash from others with its message, if anything does.

    Before the lowering, an operation is left unconverted for want of a pattern. In it, for many reasons.
    """
    identity = failure.identity
    unconverted = None if identity.place.endswith("ToLLVM") else _UNCONVERTED.match(identity.cause)
    return top_of(stack) or (f"the conversion of {unconverted[1]}" if unconverted else "")
