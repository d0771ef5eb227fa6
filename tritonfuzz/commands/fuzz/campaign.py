"""A campaign as a source of work for the engine: variants and triage, until the time or the count is up."""

import logging
import math
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from ...choices import SeededChoices
from ...engine import Engine, FailureQueue, Store, Task, TaskResult, open_folder, open_store
from ...errors import CannotRun
from ...executors import Kind
from ...files import write_whole
from ...lines import Line, LineTotals
from ...lines.focus import near
from ...lines.totals import LCOV_FILE
from ...oracle.self_check import SelfCheck
from ...processes import stopping_on_signals
from ...report.summary import StackId, Summary, in_listing_order, is_from_check, write_summary
from ...triage import DedupKey, FindingRecord
from .audit import Audit
from .fixes import FIXED, note_fixes
from .guidance import UNGUIDED, Guidance
from .indices import Indices
from .pacing import Pacing
from .plan import Plan, Source
from .reached_lines import LineOptions, LineTableTask
from .saved import saved_cases
from .screening import Agreement
from .shares import time_shares
from .stored import StoredCases, StoredTask
from .suppression import Suppression
from .task import Feedback, SelfCheckTask, VariantOptions, VariantTask
from .untested import why_untested
from .variants import SIBLING, Guide, limited_to

_log = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 10
_MOST_TIMELINE_POINTS = 400
_GENERATED_BESIDE_SAVED = 0.5
_UNSUPPRESSED = (Kind.INTERPRETER, Kind.SLOW_CODE)
"""A variant that meets a bug of these kinds, or a harmless race, still tests the compiler."""


class CampaignListener(Protocol):
    def progress(self, summary: Summary) -> None:
        """Is called a few times a second, first when the stack has been probed."""

    def found(self, finding: FindingRecord) -> None: ...

    def note(self, text: str) -> None: ...

    def finish(self, summary: Summary) -> None:
        """Shows the outcome. Its findings stop being new only once this has returned."""


def run_campaign(plan: Plan, listener: CampaignListener) -> Summary:
    """Runs or resumes the campaign in `plan.folder`, until it is done or a signal asks it to stop."""
    began = time.time()
    if is_from_check(plan.folder):
        raise CannotRun(f"{plan.folder} holds the results of `check`. Give another folder with --out.")
    options = replace(plan.engine, warm=True, preload=(f"{__package__}.preloaded",))
    with (
        open_folder(plan.folder, "campaign"),
        open_store(plan.folder) as store,
        ExitStack() as workers,
    ):
        engine = workers.enter_context(Engine(options, plan.folder, listener.note))
        with stopping_on_signals() as stop:
            summary = _Campaign(plan, engine, store, listener, began).run(stop)
            workers.close()
            listener.finish(summary)
            # A regression is one until it is gone, whether or not a run has shown it.
            for finding in summary.findings if options.base is None else ():
                store.put_finding(replace(finding, new=False))
            store.commit()
    return summary


def _require_same_base(store: Store, engine: Engine, plan: Plan) -> None:
    """A diff's findings are true only of its two stacks, so its folder serves nothing else."""
    profile = engine.profile
    pair = [str(StackId.of_profile(each)) for each in (profile.base, profile) if each] if profile.base else []
    earlier = store.get("pair", [])
    if earlier != pair and (earlier or store.get("stack")):
        held = f"a diff from {earlier[0]} to {earlier[1]}" if earlier else "a campaign"
        raise CannotRun(f"{plan.folder} holds {held}. Give another folder with --out.")
    if profile.base:
        builds = [profile.base.build, profile.build]
        if store.get("builds", builds) != builds:
            raise CannotRun(
                f"{plan.folder} holds a diff of other builds, whose regressions may be gone. Give another "
                f"folder with --out; with --stored {plan.folder} they are then tried first."
            )
        store.set(pair=pair, builds=builds)


class _Campaign:
    """A `WorkSource`."""

    def __init__(
        self, plan: Plan, engine: Engine, store: Store, listener: CampaignListener, began: float
    ) -> None:
        self._plan, self._engine, self._store, self._listener = plan, engine, store, listener
        capabilities = limited_to(engine.profile.capabilities, plan.languages)
        self._saved = saved_cases(plan.corpus, capabilities, listener.note) if plan.corpus else []
        _require_same_base(store, engine, plan)
        self._stored = StoredCases(plan.stored, store)
        self._last_stack = store.use_stack(StackId.of_profile(engine.profile))
        self._other_stacks = store.other_stacks()
        self._indices, self._guidance = Indices(plan, store), Guidance(plan, store)
        self._suppression, self._audit = Suppression(), Audit()
        self._queue = FailureQueue(store, [each.name for each in engine.executors])
        self._pacing = Pacing(plan, self._queue, began)
        self.deadline = self._pacing.deadline
        self._options = VariantOptions(
            plan.source,
            plan.kernels,
            plan.inputs,
            plan.fewer_inputs_if_slow,
            plan.guidance,
            plan.lines,
            plan.languages,
            plan.undocumented,
            plan.skips_identical,
        )
        self._opening: list[Task[Any]] = [
            *([LineTableTask(plan.lines)] if plan.lines else []),
            SelfCheckTask(),
        ]
        self._lines: LineTotals | None = None
        self._self_checks: list[SelfCheck] = []
        self._errors: Counter[str] = Counter()
        self._timeline: list[dict[str, float]] = store.get(
            "timeline", [], lambda stored: [point | {"seconds": float(point["seconds"])} for point in stored]
        )
        self._started = self._clocked = self._checkpointed = time.time()
        self._earlier_counts = self._counts()
        for bug in plan.engine.known:
            # The user may have marked one of this campaign's own findings since the last run.
            if (finding := store.findings.get(bug.key.id)) and not bug.shipped:
                store.put_finding(
                    replace(finding, new=False, known=bug.link, facts=replace(finding.facts, back=False))
                )

    def run(self, stop: threading.Event) -> Summary:
        self._listener.progress(self._summary())
        if self._last_stack:
            self._say(
                f"The stack has changed: the last run in this folder was on {self._last_stack}. "
                "Its counts and waiting failures are kept apart, and each finding names its own stack."
            )
        try:
            self._engine.run(self, self._queue, stop)
        except CannotRun:
            with suppress(OSError):
                self._checkpoint()
            raise
        self._checkpoint()
        summary = self._summary()
        untested = why_untested(summary.this_run, self._errors, self._engine.executors)
        summary = replace(summary, untested=untested, interrupted=stop.is_set())
        write_summary(self._plan.folder, summary.as_json())
        if self._lines:
            write_whole(self._plan.folder / LCOV_FILE, self._lines.lcov().encode())
        _log.info("The run has ended after %d variants. %s", summary.this_run.get("variants", 0), untested)
        return summary

    def next_task(self) -> Task[Any] | None:
        if self._opening:
            return self._opening.pop()
        now, plan = time.time(), self._plan
        drawing = now < self._pacing.drawing_ends and not self._indices.exhausted
        if triage := self._pacing.next_triage(self._engine.jobs, drawing):
            return triage
        elapsed = (now - self._started) / (plan.seconds or math.inf)
        if self._stored.is_due(elapsed, Agreement.of(self._store.counts).is_usual, drawing):
            return StoredTask(self._stored.take(), plan.skips_identical)
        return self._next_variant() if drawing else None

    def _next_variant(self) -> VariantTask:
        plan, seed, index = self._plan, self._indices.seed, self._indices.take()
        choices, generates = SeededChoices(seed, index, "guidance"), plan.source is not Source.CORPUS
        guide = self._guidance.guide(index, choices) if plan.guidance else Guide()
        if self._saved and not guide.parent and not (generates and choices.chance(_GENERATED_BESIDE_SAVED)):
            guide = Guide(guide.factors, choices.pick(self._saved))
        if plan.triage and index >= UNGUIDED and guide.way != SIBLING:
            guide = replace(guide, avoided=self._suppression.avoided(SeededChoices(seed, index, "steering")))
        engine, counts = self._engine, self._store.counts
        findings, variants = self._store.findings.values(), counts.get("variants", 0)
        shares = time_shares(engine.executors, engine.profile, findings, variants)
        is_audited = self._audit.takes(index, counts)
        return VariantTask(seed, index, guide, shares, self._options, Agreement.of(counts), is_audited)

    def record(self, task: Task[Any], result: TaskResult[Any]) -> None:
        if isinstance(task, VariantTask):
            self._record_variant(task, result)
        elif isinstance(task, StoredTask):
            self._stored.settle(task.kept)
            note_fixes(result.product or (), self._store)
            for record in result.failures:
                self._queue.admit(record)
        elif isinstance(task, LineTableTask):
            self._record_lines(task.options, result)
        else:
            self._record_self_check(result)

    def _record_variant(self, task: VariantTask, result: TaskResult[Feedback]) -> None:
        self._indices.settle(task.index)
        self._audit.settle(task.index)
        self._errors.update(result.errors)
        if not result.counts["steered"]:
            self._store.add({"variants": 1})
        if feedback := result.product:
            self._store.add(self._guidance.note(task.index, feedback, result))
            note_fixes(feedback.fixes, self._store)
            if self._lines:
                self._lines.add(feedback.lines)
        on_located = None
        # The neighbours of a finding are meant to fail, and say nothing of other variants with their traits.
        if feedback and task.guide.way != SIBLING:
            on_located = partial(self._note_cause, feedback.makers, self._suppression.note(feedback.traits))
        for record in result.failures:
            self._queue.admit(record, on_located=on_located)

    def _note_cause(self, makers: tuple[str, ...], number: int, key: DedupKey) -> None:
        if not key.decisive:
            self._guidance.note_cause(makers, key.broad_cause)
        if key.identity.kind not in _UNSUPPRESSED and not key.is_minor:
            self._suppression.note_failure(number, key.broad_cause)

    def _record_lines(self, options: LineOptions, result: TaskResult[list[Line] | str]) -> None:
        if not isinstance(lines := result.product, list):
            lack = f"The compiler's lines are not measured, since {lines or 'reading their tables broke'}."
            if options.focus or options.twin:
                raise CannotRun(lack)
            self._say(f"{lack} The features of the compiled code guide the campaign.")
            return
        self._lines = LineTotals(lines, options.focus.among(lines) if options.focus else frozenset())
        if options.focus and not self._lines.focus:
            self._say(
                "The diff of --focus changes no line that has code in this build, so there is no focus."
            )
        self._lines.add(self._guidance.lines)
        self._guidance.focus_on(self._lines.focus, near(self._lines.focus, lines))

    def _record_self_check(self, result: TaskResult[list[SelfCheck]]) -> None:
        if result.product is None:
            raise CannotRun(
                f"The self-check broke: {result.errors[-1]}. See {self._plan.folder / 'tool-errors'}."
            )
        self._self_checks = result.product
        for check in self._self_checks:
            _log.info("Self-check: %s: %s.", check.claim, check.problem or "ok")
            if check.is_blind:
                raise CannotRun(
                    f'The self-check "{check.claim}" has failed: {check.problem}. '
                    "No pass would mean anything on this stack; `tritonfuzz doctor` shows more."
                )
            if check.problem and not check.advisory:
                self._say(f'The self-check "{check.claim}" could not be tried: {check.problem}.')

    def found(self, finding: FindingRecord) -> None:
        self._checkpoint()
        self._listener.found(finding)

    def tick(self) -> None:
        now = time.time()
        self._pacing.clock(self._engine.jobs)
        has_run = self._store.counts.get("variants", 0) > self._earlier_counts.get("variants", 0)
        # Checkpoints come often at first, so that a short campaign has a curve too.
        if has_run and now - self._checkpointed > min((now - self._started) / 20, _CHECKPOINT_SECONDS):
            self._checkpoint()
        else:
            self._commit()
        self._listener.progress(self._summary())

    def _say(self, text: str) -> None:
        _log.warning("%s", text)
        self._listener.note(text)

    def _commit(self) -> None:
        """Results and the indices that they settle last together or not at all."""
        now = time.time()
        self._store.add({"seconds": now - self._clocked})
        self._clocked = now
        self._indices.save()
        self._store.commit()

    def _checkpoint(self) -> None:
        """Adds a point to the timeline, commits, and writes the summary."""
        store, timeline, self._checkpointed = self._store, self._timeline, time.time()
        timeline.append(
            {
                "seconds": round(store.counts.get("seconds", 0) + time.time() - self._clocked, 1),
                "variants": int(store.counts.get("variants", 0)),
                "features": self._guidance.features,
                **({"lines": self._lines.share()["reached"]} if self._lines else {}),
                "findings": sum(store.counts.get(f"hits/{id}", 0) > 0 for id in store.findings),
            }
        )
        if len(timeline) > _MOST_TIMELINE_POINTS:
            inner = range(1, _MOST_TIMELINE_POINTS)
            del timeline[min(inner, key=lambda at: timeline[at + 1]["seconds"] - timeline[at - 1]["seconds"])]
        store.set(timeline=timeline)
        self._guidance.save()
        self._commit()
        write_summary(self._plan.folder, self._summary().as_json())

    def _counts(self) -> dict[str, float]:
        return self._store.counts | {"features": self._guidance.features}

    def _summary(self) -> Summary:
        store, counts, earlier = self._store, self._counts(), self._earlier_counts
        return Summary(
            self._engine.profile,
            self._indices.seed,
            counts,
            in_listing_order(store.findings.values()),
            self._queue.untriaged,
            self._timeline,
            [each.name for each in self._engine.executors if not each.advisory],
            self._other_stacks,
            self._self_checks,
            {name: n - earlier.get(name, 0) for name, n in counts.items() if n != earlier.get(name, 0)},
            lines=self._lines,
            fixed=list(store.get(FIXED, {}).values()),
        )
