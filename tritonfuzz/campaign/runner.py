"""A process that keeps one core busy: it draws and judges variants, and reduces failures.

It owns a compiler worker and an interpreter worker, and only one of the three runs at a time.
"""

import hashlib
import json
import shutil
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ..choices import SeededChoices
from ..errors import CannotRun
from ..mutations import Variant
from ..oracle import Judge, Lane, Opinions
from ..oracle.diagnosis import generalise
from ..oracle.opinions import follow_parent
from ..reference import survey
from ..stacks import Replay, Workers, run_script
from ..triage import Budget, Finding, Suspect
from ..triage.features import features
from ..triage.finding import dump_variant
from ..triage.investigate import blamed, reduce, standing_finding, with_evidence
from ..triage.known import Recogniser
from ..triage.size import size
from .plan import Plan, Reporter, Setting
from .steering import SKIPPED_SHARE
from .summary import STANDING, Listed
from .trial import run_trial
from .variants import draw_variant


@dataclass(frozen=True)
class Fuzz:
    seed: int
    index: int
    audit: bool
    """Whether to ask JAX and the seed's own references too."""
    avoided: tuple[frozenset[str], ...]
    """Triggers that are understood. Most variants that hold one are skipped."""


@dataclass(frozen=True)
class Triage:
    key: str
    suspect: Suspect
    deadline: float
    findings: dict[str, Listed]
    """Those so far, by id."""


@dataclass(frozen=True)
class Launch:
    """Asks the scheduler for one of the shared device workers."""

    request: dict[str, Any]


@dataclass
class Done:
    counts: Counter[str] = field(default_factory=Counter)
    suspects: list[Suspect] = field(default_factory=list)
    features: frozenset[str] | None = None
    """Of a variant that ran."""
    unfinished: Suspect | None = None
    """A reduction that needs more time before it can be told from the findings so far."""
    finding: Listed | None = None
    staged: Path | None = None
    """The finding's files, unless a shorter reproducer exists already."""
    fatal: str = ""


def serve(connection: Connection, plan: Plan, cache: Path, reporter: Reporter) -> None:
    follow_parent()

    def shared_device(request: dict[str, Any]) -> dict[str, Any]:
        connection.send(Launch(request))
        reply: dict[str, Any] = connection.recv()
        return reply

    with (
        suppress(EOFError, ConnectionError),
        Workers(plan.stack, plan.limits, cache, shared_device) as workers,
    ):
        # They warm up while the scheduler probes the stack.
        workers.compiler.start()
        workers.interpreter.start()
        runner = _Runner(plan, Judge(workers, connection.recv()), reporter)
        while True:
            connection.send(runner.perform(connection.recv()))


class _Runner:
    def __init__(self, plan: Plan, judge: Judge, reporter: Reporter) -> None:
        self._plan, self._judge, self._reporter = plan, judge, reporter
        self._opinions = Opinions(judge.dialect)
        self._known = Recogniser(plan.known, judge)
        self._variant: Variant | None = None

    def perform(self, task: Fuzz | Triage) -> Done:
        judge, self._variant = self._judge, None
        judge.cpu_seconds = dict.fromkeys(Lane, 0.0)
        started = time.process_time()
        try:
            done = self._fuzz(task) if isinstance(task, Fuzz) else self._triage(task)
        except CannotRun as error:
            return Done(fatal=str(error))
        except OSError as error:
            return Done(fatal=f"The campaign cannot go on: {error.strerror or error}.")
        except Exception as error:
            done = Done(Counter(tool_errors=1))
            self._keep_tool_error(error, task)
        seconds: Any = done.counts
        seconds["cpu/compile"] += judge.cpu_seconds[Lane.COMPILE]
        seconds["cpu/interpreter"] += judge.cpu_seconds[Lane.INTERPRETER]
        total = sum(judge.cpu_seconds.values()) + time.process_time() - started
        seconds["cpu/total"] += total
        seconds["cpu/triage"] += total * isinstance(task, Triage)
        return done

    def _fuzz(self, task: Fuzz) -> Done:
        choices = SeededChoices(task.seed, task.index)
        variant = self._variant = draw_variant(
            choices, self._plan.source, self._judge.dialect, self._plan.kernels
        )
        held = features(variant.case, survey(variant.case, self._judge.dialect))
        dice = SeededChoices(task.seed, task.index, "steering")
        if any(trigger <= held for trigger in task.avoided) and dice.chance(SKIPPED_SHARE):
            return Done(Counter(steered=1))
        trial = run_trial(variant, self._judge, choices)
        if task.audit:
            self._opinions.jax(variant.case)
            self._opinions.seed(variant.base)
            trial.counts["audited"] += 1
        return Done(trial.counts, trial.suspects, held)

    def _triage(self, task: Triage) -> Done:
        suspect = task.suspect
        self._variant = suspect.variant
        if suspect.signature.identity.standing:
            return self._published(standing_finding(suspect, self._judge), suspect, Done(), STANDING)
        reduction = reduce(suspect, self._judge, Budget(task.deadline))
        if reduction is None:
            return self._published(None, suspect, Done())
        done = Done(Counter(tool_errors=len(reduction.problem.errors)), reduction.others)
        for error in reduction.problem.errors.values():
            self._keep_tool_error(error, task)
        alike = any(
            listed.signature.identity == suspect.signature.identity for listed in task.findings.values()
        )
        if alike and not reduction.minimal and reduction.problem.size < size(suspect.failure.case):
            return replace(done, unfinished=reduction.unfinished)
        finding = blamed(reduction)
        listed, earlier = Listed.of(finding, self._setting), task.findings.get(finding.signature.id)
        if earlier and not listed.is_shorter_than(earlier):
            return replace(done, finding=earlier)
        known = self._known.link(finding.suspect)
        return self._published(with_evidence(finding, reduction, self._opinions), suspect, done, known)

    @property
    def _setting(self) -> Setting:
        return Setting(self._plan.stack, self._judge.profile, self._plan.limits)

    def _published(self, finding: Finding | None, suspect: Suspect, done: Done, known: str = "") -> Done:
        """Stages the finding's files if its script fails in a fresh process, and sets them aside if not."""
        staged = Path(tempfile.mkdtemp(dir=self._judge.workers.cache)) / "finding"
        if finding:
            self._reporter(finding, self._setting, staged)
            failed, runs = finding.rate
            for _ in range(1 if failed == runs else 5):
                replayed = run_script(staged / "repro.py", self._plan.stack)
                if replayed.replay is Replay.FAIL:
                    return replace(done, finding=Listed.of(finding, self._setting, known), staged=staged)
            (staged / "output.txt").write_text(replayed.output, encoding="utf-8")
        else:
            staged.mkdir()
            (staged / "repro.json").write_text(json.dumps(suspect.dump()), encoding="utf-8")
        shutil.copytree(staged, self._plan.folder / "unconfirmed" / suspect.signature.id, dirs_exist_ok=True)
        return replace(done, counts=done.counts + Counter(unconfirmed=1))

    def _keep_tool_error(self, error: Exception, task: Fuzz | Triage) -> None:
        """Keeps the first example of each kind of error, for a report to tritonfuzz itself."""
        kind = f"{type(error).__name__} {generalise(str(error).partition(' (line')[0])}"
        stem = self._plan.folder / "tool-errors" / hashlib.sha256(kind.encode()).hexdigest()[:8]
        stem.parent.mkdir(exist_ok=True)
        if not stem.with_suffix(".txt").exists():
            doing = f"seed {task.seed}, variant {task.index}" if isinstance(task, Fuzz) else "triage"
            source = self._variant.case.module if self._variant else ""
            stem.with_suffix(".txt").write_text(
                f"{doing}\n\n{''.join(traceback.format_exception(error))}\n{source}", encoding="utf-8"
            )
            if self._variant:
                stem.with_suffix(".json").write_text(
                    json.dumps(dump_variant(self._variant)), encoding="utf-8"
                )
