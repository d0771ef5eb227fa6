"""The executor that only compiles, and so finds the compiler's crashes and hangs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...stacks import Profile, Target
from ...stacks.pipeline import Alteration
from ..blame import Blame
from ..build import Build
from ..executor import Effort, Executor, Level
from ..failure import COMPILE, Failure, Identity, Result, Stage, Symptom, Verdict
from ..inputs import InputSet
from ..planted import plain_case
from .blame import blame_crash, blame_hang, names_its_pass
from .sites import with_site


def refusal_of(build: Build) -> Failure | None:
    """Returns a readable refusal as a failure, which it is where another stack compiles the kernel."""
    if build.verdict.result is not Result.UNSUPPORTED:
        return None
    outcome, reason = build.outcome, build.verdict.reason
    identity, log = (
        Identity(COMPILE, Symptom.REFUSAL, outcome.stage, reason),
        f"{outcome.log}\n{outcome.message}",
    )
    return Failure(identity, build.case, build.target, reason, log.strip(), Stage.named(outcome.stage))


class CompileExecutor(Executor):
    name = COMPILE
    reproducer = '{% extends "compile.py.jinja" %}'
    level = Level.COMPILER
    checks_results = False
    sees_data = False
    reruns = 3  # A compiler that spoils its own memory does not always crash.

    @classmethod
    def where(cls, profile: Profile, target: Target | None) -> str:
        return f"compiling for {target}"

    def execute(self, build: Build, inputs: Sequence[InputSet], effort: Effort) -> Verdict:
        return build.verdict

    def rerun(self, failure: Failure, inputs: InputSet, effort: Effort) -> Verdict:
        build = replace(self.build(inputs.case, failure.target), seconds=effort.seconds)
        if failure.symptom is Symptom.REFUSAL and (refusal := refusal_of(build)):
            return Verdict.failed(refusal)
        return (build.stopped_after(effort.stop_after) if effort.stop_after else build).verdict

    def blame(self, failure: Failure, inputs: InputSet, deadline: float) -> Blame:
        build = self.build(failure.case, failure.target)
        if failure.symptom is Symptom.COMPILE_HANG:
            return blame_hang(failure, build, deadline)
        if failure.symptom is Symptom.REFUSAL:
            stage = failure.identity.place
            return Blame(Stage.named(stage), "", f"The refusal comes from the compiler's {stage} stage.")
        return blame_crash(failure, build)

    def locate(self, failure: Failure, inputs: InputSet, deadline: float) -> Blame:
        if failure.symptom is Symptom.COMPILE_CRASH and names_its_pass(failure):
            return with_site(Blame(Stage.NOT_KNOWN, failure.identity.place, ""), failure, self.toolchain)
        if failure.symptom is Symptom.COMPILE_HANG:
            return blame_hang(failure, self.build(failure.case, failure.target), deadline, brief=True)
        return self.blame(failure, inputs, deadline)

    def planted_faults(self, target: Target, effort: Effort) -> Iterator[tuple[str, Verdict]]:
        build = replace(self.build(plain_case(), target), alteration=Alteration(abort=True))
        yield "a crash", build.verdict
