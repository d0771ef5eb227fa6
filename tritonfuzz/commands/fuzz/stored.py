"""The stored cases with which a diff begins: the cheapest way to find a bug that is back."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...engine import Store, Task, TaskResult, WorkerContext
from ...executors.failure import COMPILE
from ...mutations import Variant
from ...oracle import Inputs, Policy
from ...oracle.comparison import run_on_both
from ...reference import Unevaluable
from ...triage import FailureRecord
from ...triage.records import load_variant
from .fixes import Fix, FixNamer

_DONE = "stored cases"
_SHARE = 0.5
"""The stored cases get at most this share of a diff's time. The next run takes up the rest."""
_FIRST, _DELAY, _PERIOD = 5, 0.25, 12
"""If the stacks mostly agree after the first few, variants have a better chance of meeting the change. For
this share of the time, the stored cases then get only one task in so many."""


@dataclass(frozen=True)
class KeptCase:
    name: str
    """It tells a resumed run that the case has been tried."""
    stored: bytes
    """A variant in its stored form."""
    known: str = ""
    """Where its bug is recorded, if it is a reproducer."""
    is_own_finding: bool = False
    """Whether the user has met it, as in a diff of an earlier build. Nothing goes before such a case."""


@dataclass(frozen=True, eq=False)
class StoredTask(Task[list[Fix]]):
    account = "fuzzing"

    kept: KeptCase
    skips_identical: bool

    def __str__(self) -> str:
        return f"the stored case {self.kept.name}"

    def run(self, context: WorkerContext, result: TaskResult[list[Fix]]) -> None:
        case, oracle = load_variant(json.loads(self.kept.stored)).case, context.oracle
        inputs, only = oracle.inputs(case), None
        try:
            _ = inputs.evaluation
        except Unevaluable:
            only = [COMPILE]  # Many crashes are stored with no data, or for another release's front end.
        skips = self.skips_identical and not oracle.profile.device
        compared = run_on_both(Variant(case, (), case), oracle, Policy(only), Inputs(inputs), skips)
        result.counts.update({"stored_cases": 1, **compared.head.counts, **compared.counts})
        result.failures += [FailureRecord.of(each) for each in compared.head.failures]
        fixes = context.state(FixNamer).named(compared.fixed)
        result.product = [
            replace(fix, id=self.kept.name, known=self.kept.known) if self.kept.known else fix
            for fix in fixes
        ]


class StoredCases:
    def __init__(self, cases: Sequence[KeptCase], store: Store) -> None:
        self._store, self._done = store, set(store.get(_DONE, []))
        self._waiting = [each for each in reversed(cases) if each.name not in self._done]
        self._asked, self._ends = 0, _SHARE

    def is_due(self, elapsed: float, mostly_agree: bool, drawing: bool) -> bool:
        """Says whether the next task is to be a stored case, once this share of the run's time has passed."""
        self._asked += 1
        if self._waiting and self._waiting[-1].is_own_finding:
            return elapsed < _SHARE
        if mostly_agree and drawing and elapsed < _DELAY and self._asked > _FIRST:
            self._ends = elapsed + _SHARE
            return bool(self._waiting) and not self._asked % _PERIOD
        return bool(self._waiting) and elapsed < self._ends

    def take(self) -> KeptCase:
        return self._waiting.pop()

    def settle(self, kept: KeptCase) -> None:
        self._done.add(kept.name)
        self._store.set(**{_DONE: sorted(self._done)})
