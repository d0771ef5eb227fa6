"""The executor that runs kernels in Triton's own interpreter."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from ...case import Case, Language
from ...reference import Analysis, Invalid
from ...stacks import Outcome, Profile, Status, Target, Workers
from ..blame import Blame, Culprit
from ..build import Build, Toolchain
from ..diagnosis import generalise
from ..executor import Cost, Effort, Executor, Level, TimeShare
from ..failure import INTERPRETER, Failure, Identity, Result, Stage, Symptom, Verdict
from ..inputs import InputSet, judge_memories
from ..source_probes import first_wrong_expression, first_wrong_rank, unbound_variable
from .cost import interpreter_cost
from .known_bugs import KnownInterpreterBug, triggered

LOOP_BOUND = "loop bound"
"""The place in the identity of the one failure that the workers' patch hides: a run-time bound of a loop."""
KNOWN = "a known bug of the interpreter"

_LOOP_BOUND_MESSAGE = re.compile(r"TypeError: only .*arrays can be converted")
_NOT_INTERPRETED = re.compile(
    r"NotImplementedError|'InterpreterBuilder' object has no|must be one of"
    r"|^(?!TypeError: ufunc).*([Uu]nsupported|not supported)"
)
"""These are the interpreter's own refusals. NumPy's are crashes."""
_ASKS_THE_DRIVER = re.compile(r"\b0 active drivers|module 'torch' has no attribute")
"""A check of the target looks for a driver. It finds none, or trips over the worker's stand-in for torch."""
_SHARE_BESIDE_A_DEVICE, _SHARE_ALONE = TimeShare(0.03, 0.12), TimeShare(0.08, 0.4)
_PROBED_SLOWDOWN = 4


class InterpreterExecutor(Executor):
    name = INTERPRETER
    reproducer = '{% extends "interpreter.py.jinja" %}'
    level = Level.SOURCE
    languages = (Language.TL,)

    def __init__(self, toolchain: Toolchain) -> None:
        super().__init__(toolchain)
        self._has_bug: dict[str, bool] = {}
        self._unpatched: Workers | None = None

    @classmethod
    def is_available(cls, profile: Profile) -> bool:
        return not profile.interpreter_problem

    @classmethod
    def where(cls, profile: Profile, target: Target | None) -> str:
        return f"in the interpreter, with NumPy {profile.versions['NumPy']}"

    @classmethod
    def time_share(cls, profile: Profile) -> TimeShare:
        return _SHARE_BESIDE_A_DEVICE if profile.device else _SHARE_ALONE

    def cost(self, analysis: Analysis, inputs: InputSet) -> Cost:
        """The interpreter runs every program, even where the reference has evaluated a sample."""
        programs = math.prod(inputs.case.launch.grid_size)
        steps = inputs.evaluation.steps * (programs / len(inputs.programs) if inputs.programs else 1)
        return interpreter_cost(analysis, steps, programs)

    def execute(self, build: Build, inputs: Sequence[InputSet], effort: Effort) -> Verdict:
        best = Verdict(Result.UNCHECKED)
        for each in inputs:
            verdict = (
                self._run_unpatched(each, effort) if effort.unpatched else self._attributed(each, effort)
            )
            if verdict.failure or (not verdict.ran_clean and each is inputs[0]):
                return verdict
            if verdict.result is Result.PASSED:
                best = verdict
        return best

    def rerun(self, failure: Failure, inputs: InputSet, effort: Effort) -> Verdict:
        return super().rerun(failure, inputs, replace(effort, unpatched=failure.identity.place == LOOP_BOUND))

    def blame(self, failure: Failure, inputs: InputSet, deadline: float) -> Blame:
        identity = failure.identity
        found = first_wrong_expression(inputs, self._memory_after) if failure.mismatch else None
        found = found or unbound_variable(failure.message, failure.case.program)
        if not found and (failure.mismatch or identity.cause) and identity.place != LOOP_BOUND:
            found = first_wrong_rank(inputs, lambda case: self._probed(case).message)
        culprit, value = found or (Culprit(identity.cause) if identity.cause else None, None)
        how = "It fails in the interpreter, which runs no compiler pass."
        return Blame(Stage.INTERPRETER, "", how, culprit=culprit, wrong_value=value)

    def _memory_after(self, inputs: InputSet) -> bytes:
        outcome = self._probed(inputs.case)
        return outcome.memory if outcome.status is Status.OK else b""

    def _probed(self, case: Case) -> Outcome:
        workers = self.toolchain.workers
        seconds = _PROBED_SLOWDOWN * workers.limits.interpret_seconds
        return self.toolchain.charge(self.name, workers.interpret(case, seconds))

    def known_as(self, identity: Identity) -> str:
        return KNOWN if identity.known_bug or identity.place == LOOP_BOUND else ""

    def close(self) -> None:
        if self._unpatched:
            self._unpatched.interpreter.close()

    def interpret(self, inputs: InputSet, effort: Effort) -> Verdict:
        """Runs one input set, and attributes no failure to a known bug."""
        if inputs.evaluation.calls_out:
            return Verdict(Result.UNSUPPORTED, "the interpreter has no libdevice and no inline assembly")
        if inputs.evaluation.waits:
            return Verdict(
                Result.UNSUPPORTED, "its programs run one after another, so none can wait for a later one"
            )
        workers = self._unpatched_workers() if effort.unpatched else self.toolchain.workers
        seconds = min(effort.seconds or math.inf, workers.limits.interpret_seconds)
        outcome = self.toolchain.charge(self.name, workers.interpret(inputs.case, seconds))
        if outcome.status is Status.OK:
            return judge_memories(self.name, None, [inputs], outcome.memories)
        return self._unfinished(inputs, outcome)

    def _unfinished(self, inputs: InputSet, outcome: Outcome) -> Verdict:
        if outcome.status is Status.TIMEOUT:
            return Verdict(Result.SKIPPED, "it ran past its time limit")
        if _ASKS_THE_DRIVER.search(outcome.message):
            return Verdict(Result.UNSUPPORTED, "an operation that asks the driver which GPU there is")
        if _NOT_INTERPRETED.search(outcome.message):
            return Verdict(Result.UNSUPPORTED, generalise(outcome.message))
        cause = generalise(outcome.message) if outcome.status is Status.ERROR else ""
        identity, message = (
            Identity(self.name, Symptom.FAULT, "crash", cause),
            outcome.message.splitlines()[0],
        )
        return Verdict.failed(Failure(identity, inputs.case, None, message, outcome.log, Stage.INTERPRETER))

    def probe(self, bug: KnownInterpreterBug) -> Failure | None:
        """Returns the failure of a known bug's probe on this stack, or None if the stack has fixed it."""
        return self.interpret(InputSet(bug.probe, self.toolchain.capabilities), Effort()).failure

    def _attributed(self, inputs: InputSet, effort: Effort) -> Verdict:
        verdict = self.interpret(inputs, effort)
        if failure := verdict.failure:
            try:
                suspected = triggered(inputs.case, self.toolchain.capabilities)
            except Invalid:  # A planted fault may be an overrun, which no known bug explains.
                return verdict
            if bug := next(filter(self._has, suspected), None):
                identity = Identity(self.name, failure.symptom, known_bug=bug.name)
                return Verdict.failed(replace(failure, identity=identity))
        return verdict

    def _has(self, bug: KnownInterpreterBug) -> bool:
        if bug.name not in self._has_bug:
            self._has_bug[bug.name] = self.probe(bug) is not None
        return self._has_bug[bug.name]

    def _run_unpatched(self, inputs: InputSet, effort: Effort) -> Verdict:
        """Looks only for the bug that the patch hides. Any other failure shows with the patch too."""
        failure = self.interpret(inputs, effort).failure
        if failure is None or not _LOOP_BOUND_MESSAGE.match(failure.message):
            return Verdict(Result.PASSED)
        return Verdict.failed(replace(failure, identity=replace(failure.identity, place=LOOP_BOUND)))

    def _unpatched_workers(self) -> Workers:
        if self._unpatched is None:
            ours = self.toolchain.workers
            stack = replace(ours.stack, environment={**ours.stack.environment, "TRITONFUZZ_NO_SHIM": "1"})
            self._unpatched = Workers(stack, ours.limits, ours.cache)
        return self._unpatched
