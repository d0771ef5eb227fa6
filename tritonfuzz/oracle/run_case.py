"""The one sequence in which a case goes through the executors."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ..case import Case
from ..choices import Choices
from ..errors import Disagreement
from ..executors import Build, Effort, Executor, Failure, Level, Result, Verdict
from ..executors.diagnosis import generalise
from ..executors.failure import COMPILE
from ..mutations import Variant, changed_meaning
from ..reference import evaluate_sampled
from ..stacks import Code, Target
from ..stacks.pipeline import Alteration
from .inputs import Inputs
from .oracle import Oracle
from .time_budget import TimeBudget

_log = logging.getLogger(__name__)

_RECHECKED_SHARE = 0.1
"""The share of a campaign's passing variants that are still compared with their unmutated base."""


@dataclass(frozen=True)
class Thrift:
    """How a campaign economises on each of its thousands of variants."""

    choices: Choices
    budgets: Mapping[str, TimeBudget] = field(default_factory=dict)
    """The time budgets of the executors that have one, by name."""
    assembled_share: float = 1
    """The share of the kernels that no device runs which go through ptxas, even with no new instruction."""


@dataclass(frozen=True)
class Policy:
    """How much to spend on a case. The default runs every executor that is in use, once and in full."""

    only: Collection[str] | None = None
    """The names of the executors to run. The case is still compiled for those that need its code."""
    thrift: Thrift | None = None
    first_failure_only: bool = False
    """Whether to stop at the first failure that is neither a known bug nor minor."""
    persistent: bool = False
    """Whether executors that are not deterministic run it as often as triage would."""
    unpatched: bool = False
    """See `Effort.unpatched`."""
    is_worth_running: Callable[[Build], bool] = bool
    """It is asked of each build that has compiled, before an executor is given the code."""


@dataclass(frozen=True, eq=False)
class ExecutorVerdict:
    executor: Executor
    target: Target | None
    verdict: Verdict


@dataclass
class CaseResult:
    verdicts: list[ExecutorVerdict] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    """Those of the verdicts, less any that only repeat what an earlier executor showed."""
    code: list[Code] = field(default_factory=list)
    """The compiled code, for each target that the case compiled for."""
    refusal: str = ""
    """Why the front end refused the kernel, where no compile was made to say so."""

    def of(self, executor: str) -> list[Verdict]:
        return [each.verdict for each in self.verdicts if each.executor.name == executor]

    @property
    def counts(self) -> Counter[str]:
        """The case's part in the figures of `summary.json`."""
        counts: Counter[str] = Counter()
        for each in self.verdicts:
            executor, verdict = each.executor, each.verdict
            counts.update(verdict.counts)
            if executor.advisory:
                continue
            counts[f"{executor.name}/{verdict.result}"] += 1
            if verdict.failure and verdict.failure.identity.is_minor:
                counts[f"minor/{executor.name}"] += 1
            if verdict.result is Result.SKIPPED:
                counts[f"skipped/{executor.name}/{verdict.reason}"] += 1
            if verdict.result is Result.UNSUPPORTED:
                counts[f"unsupported/{executor.name}: {verdict.reason}"] += 1
                # Only the compiler and the device speak for the stack. Others lack something of their own.
                if executor.level is Level.COMPILER or executor.needs_device:
                    counts["unsupported"] = 1
        if self.refusal:
            counts.update(["unsupported", f"unsupported/front end: {self.refusal}"])
        if self.nothing_compiled and any(each.result is Result.REPEATED for each in self.of(COMPILE)):
            counts["duplicates"] = 1
        return counts

    @property
    def nothing_compiled(self) -> bool:
        """Whether every compile was refused or stopped as a repeat, which leaves nothing to learn."""
        compiles = self.of(COMPILE)
        return bool(compiles) and all(v.result in (Result.UNSUPPORTED, Result.REPEATED) for v in compiles)


def run_case(
    variant: Variant, oracle: Oracle, policy: Policy | None = None, inputs: Inputs | None = None
) -> CaseResult:
    """Runs a variant through the executors. With no `inputs`, only its own data runs.

    It raises `Unevaluable` or `Disagreement` if the fault is ours, before Triton can be blamed for it.
    """
    policy, inputs = policy or Policy(), inputs or Inputs(oracle.inputs(variant.case))
    # A variant is judged by its own evaluation, so a change of meaning matters only once it has failed.
    check_first = policy.thrift is None or policy.thrift.choices.chance(_RECHECKED_SHARE)
    if check_first:
        _require_same_meaning(variant, inputs)
    result = _Sequence(variant, oracle, policy, inputs).run()
    if result.failures and not check_first:
        _require_same_meaning(variant, inputs)
    return result


def _require_same_meaning(variant: Variant, inputs: Inputs) -> None:
    if variant.recipe:
        base = evaluate_sampled(variant.base, inputs.own.capabilities)
        if change := changed_meaning(variant, base, inputs.own.evaluation):
            raise Disagreement(f"a mutation changed the meaning: {change}")


class _Sequence:
    def __init__(self, variant: Variant, oracle: Oracle, policy: Policy, inputs: Inputs) -> None:
        self._oracle, self._policy, self._inputs = oracle, policy, inputs
        self._result = CaseResult()
        self._executors = [e for e in oracle.executors if policy.only is None or e.name in policy.only]
        if variant.recipe and variant.base.is_captured:
            # A mutant of a user's kernel may be as slow as it likes, since the user does not run it.
            self._executors = [each for each in self._executors if not each.advisory]
        profile = oracle.profile
        self._builds = [
            self._build(variant.case, each) for each in profile.targets if variant.case.suits(each)
        ]
        self._front_end = Build(oracle.toolchain, variant.case, profile.front_end_for(variant.case))
        self._compiled: set[Build] = set()

    def _build(self, case: Case, target: Target) -> Build:
        oracle, thrift = self._oracle, self._policy.thrift
        is_launched = any(e.needs_device and e.supports(oracle.profile, target) for e in self._executors)
        build = Build(oracle.toolchain, case, target, for_launch=is_launched, routine=thrift is not None)
        if is_launched or not thrift or thrift.assembled_share == 1 or not oracle.profile.gives_ptx:
            return build
        if target.backend != "cuda" or thrift.choices.chance(thrift.assembled_share):
            return build
        return replace(build, alteration=Alteration(assembles_only_new_forms=True))

    def run(self) -> CaseResult:
        for executor in self._executors:
            for build in self._builds_for(executor):
                if executor.name == COMPILE:
                    self._compile(build)
                else:
                    self._note(executor, build, self._verdict(executor, build))
                if self._policy.first_failure_only and any(
                    not (each.identity.known_bug or each.identity.is_minor) for each in self._result.failures
                ):
                    return self._result
        return self._result

    def _builds_for(self, executor: Executor) -> Iterator[Build]:
        if self._front_end.case.program.language not in executor.languages:
            return
        if executor.level is Level.SOURCE:
            if self._is_accepted():
                yield self._front_end
            return
        for build in self._builds:
            earlier = {e.executor.name: e.verdict for e in self._result.verdicts if e.target == build.target}
            if (
                executor.supports(self._oracle.profile, build.target)
                and executor.is_needed(earlier)
                and (
                    executor.level is Level.COMPILER
                    or (self._compile(build) and self._policy.is_worth_running(build))
                )
            ):
                yield build

    def _is_accepted(self) -> bool:
        if self._compiled:
            # The interpreter shares `triton.language`, and would only repeat a crash of the front end.
            stopped = all(build.stopped_in_front_end for build in self._compiled)
            return not (stopped or self._result.nothing_compiled)
        self._result.refusal = generalise(self._front_end.refusal)
        return not self._front_end.refusal

    def _compile(self, build: Build) -> bool:
        """Returns whether the build has code. Its verdict is noted once, whoever needs it first."""
        if build not in self._compiled:
            self._compiled.add(build)
            self._note(self._oracle.executor(COMPILE), build, build.verdict)
            if build.code:
                self._result.code.append(build.code)
        return build.verdict.result is Result.PASSED

    def _verdict(self, executor: Executor, build: Build) -> Verdict:
        policy, thrift = self._policy, self._policy.thrift
        if not executor.checks_results:
            inputs = [self._inputs.own]
        else:
            inputs = self._inputs.batch() if executor.batches_inputs else self._inputs.sample()
        repeats = executor.reruns if policy.persistent and not executor.deterministic else 1
        effort = Effort(routine=thrift is not None, repeats=repeats, unpatched=policy.unpatched)
        if thrift and (budget := thrift.budgets.get(executor.name)):
            cost = executor.cost(self._inputs.own.analysis, inputs[0])
            if not budget.affords(cost, thrift.choices):
                return Verdict(Result.SKIPPED, cost.skip_reason)
            effort = replace(effort, seconds=budget.timeout)
        return executor.run(build, inputs, effort)

    def _note(self, executor: Executor, build: Build, verdict: Verdict) -> None:
        target = None if executor.level is Level.SOURCE else build.target
        _log.debug("%s for %s: %s %s", executor.name, target or "no target", verdict.result, verdict.reason)
        self._result.verdicts.append(ExecutorVerdict(executor, target, verdict))
        if (failure := verdict.failure) and not self._repeats_earlier(failure):
            self._result.failures.append(failure)

    def _repeats_earlier(self, failure: Failure) -> bool:
        """Whether another executor got the same buffer wrong, as a bug in a stage that both share would."""
        if failure.mismatch is None or failure.identity.known_bug:
            return False
        return any(
            earlier.executor != failure.executor
            and not earlier.identity.known_bug
            and earlier.mismatch is not None
            and earlier.mismatch.buffer == failure.mismatch.buffer
            for earlier in self._result.failures
        )
