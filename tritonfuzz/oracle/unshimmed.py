"""Triton's interpreter as a user has it: without the shim by which a worker makes run-time loops work."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..case import Case
from ..reference import Evaluation
from ..stacks import Workers
from .judge import Judge
from .verdict import Result, Verdict

HIDDEN = "loop bound"
"""The place in the identity of the one failure that the shim hides."""
_MESSAGE = re.compile(r"TypeError: only .*arrays can be converted")


class _Unshimmed(Judge):
    def interpret(self, case: Case, evaluation: Evaluation, seconds: float | None = None) -> Verdict:
        """Any other failure shows with the shim too, and is left to the usual judge."""
        failure = self.interpret_plainly(case, evaluation, seconds).failure
        if failure is None or not _MESSAGE.match(failure.message):
            return Verdict(Result.PASSED)
        return Verdict.failed(replace(failure, identity=replace(failure.identity, place=HIDDEN)))


@contextmanager
def unshimmed(judge: Judge) -> Iterator[Judge]:
    """A judge with an interpreter worker of its own. A script written from its profile has no shim either."""
    ours = judge.workers
    stack = replace(ours.stack, environment={**ours.stack.environment, "TRITONFUZZ_NO_SHIM": "1"})
    with Workers(stack, ours.limits, ours.cache) as workers:
        yield _Unshimmed(workers, replace(judge.profile, interpreter_shim=False))
