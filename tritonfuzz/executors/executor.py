"""The interface that every way to run a kernel implements. See docs/architecture.md for an example."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar

from ..case import Case, Language
from ..reference import Analysis, evaluate
from ..stacks import Profile, ScriptResult, Target, run_script
from ..stacks.pipeline import PassRun
from .blame import Blame
from .build import Build, Toolchain
from .diagnosis import generalise
from .failure import Failure, Identity, Result, Sighting, Verdict
from .inputs import InputSet
from .planted import plain_case, wrong_cases
from .unspecified import made_specified, relies_on_unspecified

_UNSPECIFIED = "it passes with barriers between an element's accesses and `other=0` in loads"


class Level(Enum):
    """What an executor takes from the compiler, which decides when it sees a case."""

    SOURCE = auto()
    """Nothing. It runs once, on a kernel that the front end accepts."""
    COMPILER = auto()
    """The compile itself, for each target."""
    CODE = auto()
    """The compiled code, for each target for which the kernel compiles."""


@dataclass(frozen=True)
class Effort:
    """How much one run may spend."""

    routine: bool = False
    """Whether the case is one of a campaign's thousands, so that short cuts pay. Triage takes none."""
    seconds: float | None = None
    """A time limit below the executor's usual one."""
    repeats: int = 1
    """How often an executor that is not deterministic runs each input set."""
    unpatched: bool = False
    """Whether to do without the patches by which workers get round Triton's known bugs."""
    stop_after: PassRun | None = None
    """For a rerun, the pass that is blamed. The compile ends there, and only that pass is judged."""


@dataclass(frozen=True)
class TimeShare:
    """An executor starts a campaign with the most, and falls to the least while it finds nothing new."""

    least: float
    most: float


@dataclass(frozen=True)
class Cost:
    """What an executor with a time budget expects a case to take."""

    seconds: float
    skip_reason: str
    """What to count it under, if the budget cannot pay for it."""


class Executor(ABC):
    """One way to run a kernel. The engine knows an executor only through the members of this class."""

    name: ClassVar[str]
    """Its key in `summary.json` and in stored failures, so it never changes."""
    reproducer: ClassVar[str]
    """The Jinja source of its scripts. It extends one of the templates in `report/templates`."""
    level: ClassVar[Level]

    languages: ClassVar[tuple[Language, ...]] = tuple(Language)
    """The languages whose kernels it takes."""
    checks_results: ClassVar[bool] = True
    """Whether it runs the kernel and holds the memory to the reference."""
    sees_data: ClassVar[bool] = True
    """Whether its verdict can depend on a case's data, and not only on what the compiler sees. If it
    cannot, the reducer reuses a verdict when only the data changes."""
    deterministic: ClassVar[bool] = True
    """Whether one run settles a verdict. If not, a nearby setting must pass several to be a workaround."""
    needs_device: ClassVar[bool] = False
    """Whether it launches on a device. Its builds then include the launcher, and a run with no verdict from
    it has tested nothing."""
    batches_inputs: ClassVar[bool] = False
    """Whether further input sets cost it so little that it gets all of them, and not a sample."""
    advisory: ClassVar[bool] = False
    """Whether its failures fail a run only on request. Its passes do not count as testing anything."""
    reruns: ClassVar[int] = 1
    """How often triage runs a failure again, to measure how steadily it fails."""

    def __init__(self, toolchain: Toolchain) -> None:
        self.toolchain = toolchain

    @classmethod
    def supports(cls, profile: Profile, target: Target) -> bool:
        return True

    @classmethod
    def is_available(cls, profile: Profile) -> bool:
        return any(cls.supports(profile, target) for target in profile.targets)

    @classmethod
    def runs_compiled_code(cls) -> bool:
        """Whether it can show a miscompile. With no such executor, compiled results go unchecked."""
        return cls.level is Level.CODE and cls.checks_results

    @classmethod
    def where(cls, profile: Profile, target: Target | None) -> str:
        """Returns the words that follow "Found" in a script or a report, such as "on an H100"."""
        return f"in the {cls.name} executor" + (f", for {target}" if target else "")

    @classmethod
    def time_share(cls, profile: Profile) -> TimeShare | None:
        """Returns the share of a campaign's compile time that it may take, or None for no limit."""
        return None

    def is_needed(self, earlier: Mapping[str, Verdict]) -> bool:
        """Whether to run a build, given the verdicts that other executors have on it, by their names."""
        return True

    def cost(self, analysis: Analysis, inputs: InputSet) -> Cost:
        """Estimates one run. Only an executor with a `time_share` is asked."""
        return Cost(0.01, "its share of the time was spent")

    @abstractmethod
    def execute(self, build: Build, inputs: Sequence[InputSet], effort: Effort) -> Verdict:
        """Runs one kernel on the input sets in order, up to the first that fails.

        At `Level.CODE` the build has compiled. What the executor cannot model is `Result.UNSUPPORTED`,
        which is never a failure and never a pass.
        """

    @abstractmethod
    def blame(self, failure: Failure, inputs: InputSet, deadline: float) -> Blame:
        """Names the stage and the pass at fault. It begins no search after `deadline`, by `time.time()`."""

    def locate(self, failure: Failure, inputs: InputSet, deadline: float) -> Blame:
        """Returns as much of the blame as tells one bug from another. The failure may be unreduced."""
        return self.blame(failure, inputs, deadline)

    def workarounds(self, failure: Failure, inputs: InputSet, deadline: float) -> tuple[str, ...]:
        """Returns the passes and switches without which a failure goes away, for one that has no blame."""
        return ()

    def run(self, build: Build, inputs: Sequence[InputSet], effort: Effort) -> Verdict:
        """Executes the kernel, and lets a failure stand only if it needs no unspecified behaviour."""
        verdict = self.execute(build, inputs, effort)
        failure = verdict.failure
        if failure is None or not self.checks_results or failure.identity.known_bug:
            return verdict
        failing = next(each for each in inputs if each.case is failure.case)
        if not relies_on_unspecified(failing.evaluation):
            return verdict
        capabilities = self.toolchain.capabilities
        specified = InputSet(made_specified(failing.case, failing.evaluation, capabilities), capabilities)
        if not relies_on_unspecified(specified.evaluation):
            thorough = Effort(unpatched=effort.unpatched)
            again = self.execute_alone(self.build(specified.case, build.target), specified, thorough)
            # A harmless race does not show that a wrong result needs no unspecified behaviour.
            if again.failure and (failure.identity.is_minor or not again.failure.identity.is_minor):
                return replace(again, counts=verdict.counts)
        return Verdict(Result.UNSPECIFIED, _UNSPECIFIED, counts=verdict.counts)

    def rerun(self, failure: Failure, inputs: InputSet, effort: Effort) -> Verdict:
        """Runs a case in the way in which an earlier failure was seen. Reduction is made of these runs."""
        build = self.build(inputs.case, failure.target)
        if self.level is Level.SOURCE and build.refusal:  # Nothing is owed to a kernel that is not Triton.
            return Verdict(Result.UNSUPPORTED, generalise(build.refusal))
        return self._obstacle(build) or self.run(build, [inputs], effort)

    def execute_alone(self, build: Build, inputs: InputSet, effort: Effort) -> Verdict:
        """Executes a build that may not be compiled yet. If it does not compile, that is the verdict."""
        return self._obstacle(build) or self.execute(build, [inputs], effort)

    def _obstacle(self, build: Build) -> Verdict | None:
        if self.level is Level.CODE and build.verdict.result is not Result.PASSED:
            return build.verdict
        return None

    def build(self, case: Case, target: Target | None) -> Build:
        """Returns a build that suits this executor. With no target, it serves to ask the front end."""
        target = target or self.toolchain.profile.front_end_for(case)
        return Build(self.toolchain, case, target, for_launch=self.needs_device)

    def verified(self, failure: Failure) -> Failure | None:
        """Checks a reduced failure in a way too expensive for every candidate. None means it is refuted."""
        return failure

    def run_reproducer(self, script: Path, failure: Failure) -> ScriptResult:
        """Runs the script of one of its failures in a fresh process, in a way that can show it."""
        return run_script(script, self.toolchain.workers.stack)

    def corroborate(self, failure: Failure, inputs: InputSet) -> Sighting:
        """Tries a miscompile that another executor has found, as hard as triage tries this one's own."""
        build = self.build(inputs.case, failure.target)
        verdict = self.execute_alone(build, inputs, Effort(repeats=1 if self.deterministic else self.reruns))
        if verdict.failure and verdict.failure.identity.is_minor:
            return Sighting(self.name, False)  # Its values were right, so the race explains nothing.
        if verdict.failure and verdict.failure.executor == self.name:
            same = verdict.failure.symptom is failure.symptom
            return Sighting(self.name, True, "" if same else f", as a {verdict.failure.symptom}")
        return Sighting(self.name, False if verdict.result is Result.PASSED else None)

    def known_as(self, identity: Identity) -> str:
        """Returns what to call a failure that the executor itself knows to be an old bug, or else nothing."""
        return ""

    def close(self) -> None:  # noqa: B027
        """Ends any process that the executor has started for itself."""

    def planted_faults(self, target: Target, effort: Effort) -> Iterator[tuple[str, Verdict]]:
        """Yields the name of each planted fault and the verdict on it, which must be a failure.

        Every campaign begins with the first, so that one has to be cheap.
        """
        capabilities = self.toolchain.capabilities
        expected = evaluate(plain_case(), capabilities)
        for fault, case in wrong_cases().items():
            build = replace(self.build(case, target), routine=effort.routine)
            yield fault, self.execute_alone(build, InputSet(case, capabilities, expected), effort)
