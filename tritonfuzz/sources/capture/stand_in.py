"""Running a script's launches where no device does, so that its later launches get real inputs."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np

from ...case import Buffer, Case
from ...case.image import POISON, Image
from ...reference import Dialect, Expected, Rejected, Unevaluable, evaluate
from ...stacks import Status, Workers
from ...stacks.capture import Message

_LAUNCH_SECONDS = 20
_STEPS = 10**7


class StandIn:
    """Asks the reference. What it gives no meaning goes to Triton's interpreter, which is not trusted."""

    def __init__(self, workers: Workers, dialect: Dialect, seconds: float) -> None:
        """After `seconds` in all, launches are no longer run."""
        self._workers, self._dialect, self._seconds_left = workers, dialect, seconds

    def run(self, cases: Sequence[Case], buffers: Sequence[Buffer]) -> Message:
        """The reply to the script. `cases` are the configurations of one launch, the chosen one first."""
        start = time.monotonic()
        try:
            if self._seconds_left <= 0:
                return not_run(len(buffers))
            return self._evaluate(cases, buffers) or self._interpret(cases[0], buffers)
        finally:
            self._seconds_left -= time.monotonic() - start

    def _evaluate(self, cases: Sequence[Case], buffers: Sequence[Buffer]) -> Message | None:
        for case in cases:
            try:
                outputs = evaluate(case, self._dialect, steps=_STEPS, seconds=_LAUNCH_SECONDS).outputs
            except Rejected:
                continue  # An autotuner passes over a configuration that fails a `static_assert`.
            except Unevaluable:
                return None
            contents = {
                index: _after(buffer, outputs[buffer.name])
                for index, buffer in enumerate(buffers)
                if outputs[buffer.name].written.any()
            }
            return {"contents": contents, "changed": list(contents), "trusted": True}
        return None

    def _interpret(self, case: Case, buffers: Sequence[Buffer]) -> Message:
        outcome = self._workers.interpret(case)
        if outcome.status is not Status.OK:
            return not_run(len(buffers))
        before = Image.of(case.launch)
        after = before.after(outcome.memory)
        contents = {
            index: left
            for index, buffer in enumerate(buffers)
            if (left := after.span(buffer).tobytes()) != before.span(buffer).tobytes()
        }
        return {"contents": contents, "changed": list(contents), "trusted": False}


def not_run(allocations: int) -> Message:
    return {"contents": {}, "changed": list(range(allocations)), "trusted": False}


def _after(buffer: Buffer, expected: Expected) -> bytes:
    flat = np.full(buffer.span * buffer.dtype.numpy.itemsize, POISON, np.uint8).view(buffer.dtype.numpy)
    if buffer.data is not None:
        flat[buffer.positions] = buffer.data
    with np.errstate(all="ignore"):
        flat[buffer.positions[expected.written]] = expected.values[expected.written]
    return flat.tobytes()
