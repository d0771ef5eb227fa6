"""The cheap part of a comparison: both stacks compile a case only as far as its optimised TTGIR.

That takes a quarter of a whole compile, and shows every change to the front end or to an optimising pass.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from ..case import Case
from ..executors import Build, Result
from ..executors.failure import COMPILE
from ..stacks import Target
from ..stacks.pipeline import Alteration
from .comparison import IDENTICAL, SCREENED, SHARED, Compared
from .oracle import Oracle
from .run_case import CaseResult, ExecutorVerdict

_SECONDS = 3
"""A case that takes both stacks longer is left at that, since it would cost as much as a hundred others."""


@dataclass(frozen=True, eq=False)
class Preview:
    """One case, for each target that it suits. Neither stack compiles it before that is needed."""

    case: Case
    head: Oracle

    @cached_property
    def builds(self) -> list[Build]:
        """The head's."""
        return [self._build(self.head, each) for each in self.head.profile.targets if self.case.suits(each)]

    def _build(self, oracle: Oracle, target: Target) -> Build:
        seconds, early = min(_SECONDS, oracle.workers.limits.compile_seconds), Alteration(ends_at_ttgir=True)
        return Build(oracle.toolchain, self.case, target, routine=True, seconds=seconds, alteration=early)

    def agreement(self) -> Compared | None:
        """Returns the outcome if the stacks agree for every target, and None if the case must run in full."""
        if not (self.builds and all(map(self._agrees, self.builds))):
            return None
        compiler = self.head.executor(COMPILE)
        verdicts = [ExecutorVerdict(compiler, each.target, each.verdict) for each in self.builds]
        # With its digest the IR would count as seen, and no later variant would have it lowered.
        code = [replace(each.code, digest=b"") for each in self.builds if each.code]
        compared = Compared(CaseResult(verdicts, code=code))
        compared.counts[IDENTICAL] = compared.counts[SCREENED] = len(code)
        compared.counts[SHARED] = sum(bool(each.verdict.failure) for each in self.builds)
        return compared

    def _agrees(self, ours: Build) -> bool:
        """Two crashes agree whatever their messages are, since they are neither a regression nor a fix."""
        if ours.verdict.result is Result.REPEATED:
            return True
        assert self.head.base
        theirs = self._build(self.head.base, ours.target)
        if ours.code and theirs.code:
            return bool(ours.code.digest) and ours.code.digest == theirs.code.digest
        return (ours.verdict.result, ours.outcome.status) == (theirs.verdict.result, theirs.outcome.status)


def can_preview(head: Oracle) -> bool:
    """With another ptxas, the two are known to differ below the TTGIR."""
    assert head.base
    with_ttgir = head.profile.backends_with_ttgir & head.base.profile.backends_with_ttgir
    return shares_ptxas(head) and all(target.backend in with_ttgir for target in head.profile.targets)


def shares_ptxas(head: Oracle) -> bool:
    """Whether the base has the head's version of ptxas."""
    assert head.base
    return head.profile.versions.get("ptxas") == head.base.profile.versions.get("ptxas")
