"""A runner's work on one variant: draw it, run it, and say what it reached."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ...case import Language
from ...choices import SeededChoices
from ...engine import Task, TaskResult, WorkerContext
from ...executors.failure import COMPILE
from ...lines import Line
from ...mutations import Variant
from ...oracle import CrossCheck, DrawnInputs, Policy, run_case
from ...oracle.comparison import DIFFERING, SCREENED, Compared
from ...oracle.run_case import CaseResult, Thrift
from ...oracle.self_check import SelfCheck, quick_self_check
from ...oracle.time_budget import TimeBudget
from ...reference import has_large_grid
from ...triage import FailureRecord
from .coverage import code_features
from .fixes import Fix, FixNamer
from .plan import Source
from .reached_lines import LineOptions, RunnerLines
from .screening import Agreement, Screen
from .variants import MOST_STATEMENTS, Drawn, Guide, draw, limited_to, pack

_ASSEMBLED_SHARE = 0.15


@dataclass(frozen=True)
class Feedback:
    """What a variant that ran says about the kinds of variant that are worth drawing."""

    makers: tuple[str, ...]
    """As in `Drawn`."""
    coverage: frozenset[str]
    """The features of its compiled code."""
    packed: bytes
    """The case, if its runner had not seen all of that coverage, or all those lines."""
    lines: Sequence[Line] = ()
    """The lines of the compiler that it reached, but for those that its runner has retired."""
    traits: frozenset[str] = frozenset()
    """As in `Drawn`."""
    differs: bool | None = None
    """In a diff, whether the base compiles it to other code."""
    fixes: Sequence[Fix] = ()


@dataclass(frozen=True)
class VariantOptions:
    """The part of a plan that every variant is drawn and run with."""

    source: Source
    kernels: tuple[str, ...]
    inputs: int
    fewer_inputs_if_slow: bool
    keeps_cases: bool
    lines: LineOptions | None = None
    languages: frozenset[Language] = frozenset(Language)
    undocumented: bool = False
    skips_identical: bool = True


@dataclass(frozen=True, eq=False)
class VariantTask(Task[Feedback]):
    account = "fuzzing"

    seed: int
    index: int
    guide: Guide
    shares: Mapping[str, float]
    """The share of the compile time that each limited executor may take now."""
    options: VariantOptions
    agreement: Agreement = Agreement()  # noqa: RUF009
    is_audited: bool = False

    def __str__(self) -> str:
        return f"seed {self.seed}, variant {self.index}"

    def run(self, context: WorkerContext, result: TaskResult[Feedback]) -> None:
        options, started, choices = self.options, time.process_time(), SeededChoices(self.seed, self.index)
        base = context.profile.base
        capabilities = context.capabilities.shared_with(base.capabilities) if base else context.capabilities
        capabilities = limited_to(capabilities, options.languages)
        capabilities = replace(capabilities, undocumented=options.undocumented)
        drawn = draw(choices, options.source, capabilities, options.kernels, self.guide)
        with result.surviving(str(self), drawn.variant):
            own = context.oracle.inputs(drawn.variant.case, drawn.evaluation)
            is_avoided = self.guide.avoids(drawn.traits)
            result.seconds["generate"] += time.process_time() - started
            if is_avoided:
                result.counts["steered"] += 1
                return
            state = context.state(_RunnerState)
            policy = Policy(thrift=Thrift(choices, state.budgets, 1 if base else _ASSEMBLED_SHARE))
            inputs = DrawnInputs(own, choices, options.inputs, options.fewer_inputs_if_slow)
            oracle, compared = context.oracle, None
            with context.state(RunnerLines).recording(options.lines, self.index) as lines:
                if base:
                    compared = context.state(Screen).compare(
                        drawn.variant, policy, inputs, self.agreement, options.skips_identical
                    )
                ran = compared.head if compared else run_case(drawn.variant, oracle, policy, inputs)
            state.settle_budgets(self.shares)
            result.counts["audited"] += self.is_audited and _audit(drawn.variant, context.cross_check)
            self._report(drawn, ran, lines, context, result)
            if compared:
                self._report_comparison(drawn, compared, context, result)

    def _report_comparison(
        self, drawn: Drawn, compared: Compared, context: WorkerContext, result: TaskResult[Feedback]
    ) -> None:
        assert result.product
        result.counts.update(compared.counts)
        if compared.counts[SCREENED]:
            context.state(Screen).note_screened(result.product.lines)
        differs, packed = bool(compared.counts[DIFFERING]), result.product.packed
        if differs and not packed and self._may_grow(drawn.variant):
            packed = pack(drawn.variant.case)
        fixes = list(context.state(FixNamer).named(compared.fixed))
        result.product = replace(result.product, differs=differs, packed=packed, fixes=fixes)

    def _may_grow(self, variant: Variant) -> bool:
        return self.options.keeps_cases and len(variant.case.program.statements) <= MOST_STATEMENTS

    def _report(
        self,
        drawn: Drawn,
        ran: CaseResult,
        lines: Sequence[Line],
        context: WorkerContext,
        result: TaskResult[Feedback],
    ) -> None:
        variant, state = drawn.variant, context.state(_RunnerState)
        result.counts.update(ran.counts)
        result.counts.update(f"mutation/{step.name}" for step in variant.recipe)
        result.failures += [FailureRecord.of(each, variant) for each in ran.failures]
        coverage = frozenset().union(*map(code_features, ran.code))
        packed = (
            pack(variant.case)
            if self._may_grow(variant) and (lines or not coverage <= state.covered)
            else b""
        )
        state.covered |= coverage
        result.product = Feedback(drawn.makers, coverage, packed, lines, drawn.traits)
        # Were others to skip this IR before the result had arrived, a kill could lose a failure.
        mark_seen = context.oracle.workers.mark_seen
        context.after_delivery += [partial(mark_seen, code.digest) for code in ran.code if code.digest]


class _RunnerState:
    """What a runner keeps from one variant to the next."""

    def __init__(self, context: WorkerContext) -> None:
        self._toolchain = context.oracle.toolchain
        limited = (each.name for each in context.oracle.executors if each.time_share(context.profile))
        self.budgets = {name: TimeBudget(context.options.jobs) for name in limited}
        self.covered: set[str] = set()

    def settle_budgets(self, shares: Mapping[str, float]) -> None:
        spent = self._toolchain.cpu_seconds
        for name, budget in self.budgets.items():
            budget.settle(shares[name] * spent[COMPILE], spent[name])


def _audit(variant: Variant, cross_check: CrossCheck) -> bool:
    """Holds the reference to JAX on this variant if that is possible, and says whether it did."""
    if has_large_grid(variant.case):
        return False
    try:
        cross_check.jax(variant.case)
        cross_check.seed(variant.base)
    except ConnectionError:
        return False  # JAX was killed, which must not cost the variant its verdicts.
    return True


class SelfCheckTask(Task[list[SelfCheck]]):
    retries_errors = True

    def __str__(self) -> str:
        return "the self-check"

    def run(self, context: WorkerContext, result: TaskResult[list[SelfCheck]]) -> None:
        result.product = list(quick_self_check(context.oracle))
