"""Holding one stack, the head, against another, the base: what does the one break, and what does it fix?"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from ..executors import Build, Effort, Failure, InputSet, Level, Result, Symptom
from ..executors.compile import refusal_of
from ..executors.failure import COMPILE
from ..mutations import Variant
from ..reference import Unevaluable
from ..stacks import Code, Target
from ..stacks.worker.cache import digest
from .inputs import Inputs
from .oracle import Oracle
from .run_case import CaseResult, ExecutorVerdict, Policy, run_case

IDENTICAL, DIFFERING, SHARED = "diff/identical", "diff/differing", "diff/shared"
"""Counts of compiles that gave the same code or other code, and of failures that the base has too."""
SCREENED = "diff/screened"
"""Those of the identical compiles that ended at the optimised TTGIR."""
DIFFERING_BELOW = "diff/differing below"
"""Those of the differing compiles that had the same optimised TTGIR."""

_AFRESH_TRIES, _AFRESH_SECONDS = 20, 2
_NO_CODE = re.compile(
    r"^\s*\.(loc|file)\s.*|^\s*\.section\s+\.debug[\s\S]*|^\$L__(tmp|func)\w+:|//.*"  # PTX
    r"|^!.*|,? !dbg !\d+|^; ModuleID.*|^source_filename.*"  # LLVM IR
    r"|^#loc.*| loc\(.*\)",  # MLIR
    re.M,
)


def passes_on_base(
    failure: Failure, inputs: InputSet, head: Oracle, effort: Effort, repeats: int = 1
) -> bool:
    """Whether the base gets right what the head fails, by the head's own expected values.

    It must do so in half the time that made the head's compile a hang, so that noise decides nothing.
    """
    base = head.base
    assert base
    if failure.symptom is Symptom.COMPILE_HANG:
        effort = replace(effort, seconds=(effort.seconds or head.workers.limits.compile_seconds) / 2)
    executor = base.executor(failure.executor)
    if failure.target and not executor.supports(base.profile, failure.target):
        return False
    try:
        verdicts = (executor.rerun(failure, inputs, replace(effort, stop_after=None)) for _ in range(repeats))
        return all(
            each.result is Result.PASSED
            or (bool(each.failure and each.failure.identity.is_minor) and not failure.identity.is_minor)
            for each in verdicts
        )
    except Unevaluable:
        return False


def passes_afresh(failure: Failure, head: Oracle) -> bool:
    """Whether the base keeps passing when it compiles the case anew each time.

    Some compiles depend on addresses, and so crash or miscompile only now and then. Triton's cache would
    answer every further try with the one that happened to pass.
    """
    assert head.base
    inputs, spent = head.inputs(failure.case), head.base.toolchain.cpu_seconds
    ends = sum(spent.values()) + _AFRESH_SECONDS
    for _ in range(_AFRESH_TRIES):
        head.base.workers.forget()
        if not passes_on_base(failure, inputs, head, Effort()):
            return False
        if sum(spent.values()) > ends:
            break
    return True


def same_code(ours: Code | None, theirs: Code | None) -> bool:
    """Line information and comments aside. With no assembly or LLVM IR to compare, nothing is the same."""
    if not (ours and theirs and (ours.assembly or ours.llvm_ir)):
        return False
    first, second = (_NO_CODE.sub("", each.llvm_ir + each.assembly).split() for each in (ours, theirs))
    return first == second and ours.shared == theirs.shared


@dataclass
class Compared:
    head: CaseResult
    """What the head made of the case. Its failures are only those that the base does not have."""
    fixed: list[Failure] = field(default_factory=list)
    """The base's failures on targets for which the head passes."""
    counts: Counter[str] = field(default_factory=Counter)


def run_on_both(
    variant: Variant, head: Oracle, policy: Policy, inputs: Inputs, skips_identical: bool
) -> Compared:
    return _BothStacks(variant, head, policy, inputs, skips_identical).run()


class _BothStacks:
    def __init__(self, variant: Variant, head: Oracle, policy: Policy, inputs: Inputs, skips: bool) -> None:
        assert head.base
        self._variant, self._head, self._base = variant, head, head.base
        self._policy, self._inputs, self._skips = policy, inputs, skips
        self._builds: dict[Target, Build] = {}
        self._differs: dict[Target, bool] = {}
        self._effort = Effort(routine=policy.thrift is not None)
        self._differing_below = 0

    def run(self) -> Compared:
        policy = replace(self._policy, is_worth_running=self._is_worth_running)
        ran = run_case(self._variant, self._head, policy, self._inputs)
        compared = Compared(replace(ran, failures=[each for each in ran.failures if self._is_broken(each)]))
        compared.counts[SHARED] = len(ran.failures) - len(compared.head.failures)
        compared.counts.update(DIFFERING if differs else IDENTICAL for differs in self._differs.values())
        compared.counts[DIFFERING_BELOW] = self._differing_below
        for each in (each for each in ran.verdicts if each.executor.name == COMPILE and each.target):
            own = [other for other in ran.verdicts if other.target == each.target]
            if each.verdict.result is Result.UNSUPPORTED:
                compared.head.failures += self._new_refusals(each)
            elif each.verdict.result is Result.PASSED and not any(other.verdict.failure for other in own):
                compared.fixed += self._fixed(own)[:1]
        return compared

    def _on_base(self, target: Target) -> Build:
        build = Build(self._base.toolchain, self._variant.case, target, routine=self._effort.routine)
        return self._builds.setdefault(target, build)

    def _is_worth_running(self, build: Build) -> bool:
        if build.target not in self._differs:
            ours, theirs = build.code, self._on_base(build.target).code
            self._differs[build.target] = differs = not same_code(ours, theirs)
            if differs and ours and theirs:
                self._differing_below += digest(ours.ttgir) == digest(theirs.ttgir)
        return self._differs[build.target] or not self._skips

    def _is_broken(self, failure: Failure) -> bool:
        sets = [self._inputs.own, *self._inputs.sample()]
        inputs = next((each for each in sets if each.case is failure.case), self._head.inputs(failure.case))
        return passes_on_base(failure, inputs, self._head, Effort())

    def _new_refusals(self, compiled: ExecutorVerdict) -> list[Failure]:
        assert compiled.target
        if self._on_base(compiled.target).verdict.result is not Result.PASSED:
            return []
        failure = refusal_of(compiled.executor.build(self._variant.case, compiled.target))
        return [failure] if failure else []

    def _is_reliably_fixed(self, failure: Failure) -> bool:
        """The head must compile it afresh and in half the time, as the base must for a regression."""
        assert failure.target
        self._head.workers.forget()
        seconds = self._head.workers.limits.compile_seconds / 2
        return bool(Build(self._head.toolchain, failure.case, failure.target, seconds=seconds).code)

    def _fixed(self, verdicts: list[ExecutorVerdict]) -> list[Failure]:
        target = verdicts[0].target
        assert target
        build = self._on_base(target)
        if failure := build.verdict.failure:
            return [failure] if self._is_reliably_fixed(failure) else []
        if build.verdict.result is not Result.PASSED or not self._differs.get(target):
            return []
        passed = (each.executor for each in verdicts if each.verdict.result is Result.PASSED)
        running = [self._base.executor(e.name) for e in passed if e.level is Level.CODE and e.checks_results]
        found = (e.run(build, self._inputs.sample(), self._effort).failure for e in running[:1])
        return [each for each in found if each and not each.identity.is_minor]
