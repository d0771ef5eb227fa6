"""The campaign's loop: hand each idle runner a variant or a failure, and record what comes back."""

import json
import math
import secrets
import shutil
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

from ..errors import CannotRun
from ..oracle import Lane
from ..oracle.verdict import lanes_in_use
from . import grouping
from .plan import OPTIONAL_FILES, Plan, Reporter
from .pool import Pool
from .runner import Done, Fuzz, Triage
from .steering import Steering
from .store import Store, open_store
from .summary import Listed, Summary

_TRIAGE_SHARE = 0.5
"""Of all runners' time, at most, while there are variants left to run."""
_RECHECK_SHARE = 0.2
"""Below this share, even failures that a finding may explain are reduced."""
_AUDIT_SHARE = 0.03


class Listener(Protocol):
    def progress(self, summary: Summary) -> None:
        """Called a few times a second, first when the stack has been probed."""

    def found(self, finding: Listed) -> None: ...


def run_campaign(plan: Plan, reporter: Reporter, listener: Listener) -> Summary:
    """Runs or resumes the campaign in `plan.folder`, until it is done or a signal asks it to stop."""
    with open_store(plan.folder) as store, Pool(plan, reporter) as pool:
        pool.start()
        campaign = _Campaign(plan, store, pool, listener)
        with stopping_on_signals() as stop:
            try:
                campaign.run(stop)
            finally:
                summary = campaign.write_summary()
        for finding in summary.findings:
            store.put_finding(replace(finding, new=False))
        store.commit()
        return summary


@contextmanager
def stopping_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Campaign:
    def __init__(self, plan: Plan, store: Store, pool: Pool, listener: Listener) -> None:
        self._plan, self._store, self._pool, self._listener = plan, store, pool, listener
        self._seed: int = store.get("seed", secrets.randbelow(10**9)) if plan.seed is None else plan.seed
        self._next: int = store.get("next", 0)
        self._unfinished: list[int] = store.get("unfinished", [])
        """Indices below `_next` that an interrupted run had begun."""
        self._goal: float = math.inf
        if plan.count is not None:
            # The same count again completes an interrupted run; after a finished one it asks for more.
            done, (count, goal) = store.counts.get("variants", 0), store.get("count", (None, 0))
            self._goal = goal if count == plan.count and done < goal else done + plan.count
            store.set(count=(plan.count, self._goal))
        store.set(seed=self._seed)
        self._steering = Steering()
        for bug in plan.known:
            # The user may have marked one of this campaign's own findings since the last run.
            if (finding := store.findings.get(bug.suspect.signature.id)) and not bug.shipped:
                store.put_finding(replace(finding, new=False, known=bug.link))
        self._started = self._clocked = time.time()
        self._end = self._started + (math.inf if plan.seconds is None else plan.seconds)
        self._triage_seconds = self._audit_seconds = 0.0

    def run(self, stop: threading.Event) -> None:
        shown = 0.0
        while not stop.is_set():
            if (now := time.time()) - shown > 0.25:
                shown = now
                self._listener.progress(self._summary())
            for number, runner in enumerate(self._pool.runners):
                if runner.task is None and (
                    task := self._triage() or self._fuzz(may_audit=number == self._plan.jobs - 1)
                ):
                    runner.assign(task)
            if not self._running():
                return
            for task, seconds, done in self._pool.finished(0.25):
                self._record(task, seconds, done)

    def _running(self) -> list[Fuzz | Triage]:
        return [runner.task for runner in self._pool.runners if runner.task]

    def _fuzzing(self) -> bool:
        begun = self._store.counts.get("variants", 0) + sum(
            isinstance(task, Fuzz) for task in self._running()
        )
        return time.time() < self._end and begun < self._goal

    def _share(self, seconds: float) -> float:
        return seconds / ((time.time() - self._started + 1) * self._plan.jobs)

    def _fuzz(self, may_audit: bool) -> Fuzz | None:
        if not self._fuzzing():
            return None
        if not self._unfinished:
            self._unfinished.append(self._next)
            self._next += 1
        # JAX takes seconds to start, so a short campaign does without.
        audit = may_audit and self._share(self._audit_seconds + 2) < _AUDIT_SHARE
        understood = (
            f.signature
            for f in self._store.findings.values()
            if f.signature.identity.kind.lane is not Lane.INTERPRETER
        )
        return Fuzz(self._seed, self._unfinished.pop(0), audit, self._steering.avoided(understood))

    def _triage(self) -> Triage | None:
        plan, store, now = self._plan, self._store, time.time()
        if not store.waiting:
            return None
        busy = {
            runner.task.key: now - runner.started
            for runner in self._pool.runners
            if isinstance(runner.task, Triage)
        }
        share, fuzzing = self._share(self._triage_seconds + sum(busy.values())), self._fuzzing()
        if fuzzing and (share > _TRIAGE_SHARE or len(busy) >= max(1, plan.jobs * _TRIAGE_SHARE)):
            return None
        rechecks = plan.reduce_all or (
            fuzzing and share < _RECHECK_SHARE and len(busy) < plan.jobs * _RECHECK_SHARE
        )
        waiting = grouping.next_waiting(store, busy.keys() | self._out_of_reach(), rechecks)
        if waiting is None:
            return None
        last = self._end + plan.overtime
        identity = waiting.signature.identity
        seen = [f.signature.identity for f in store.findings.values()] + [
            store.waiting[k].signature.identity for k in busy
        ]
        # Past the end, only a failure unlike any finding is still reported, as it stands.
        if now > last - 10 and identity in seen:
            return None
        return Triage(
            waiting.key,
            store.suspect(waiting.key),
            min(now + plan.reduce_seconds, last),
            dict(store.findings),
        )

    def _out_of_reach(self) -> set[str]:
        """Failures from an earlier run, in a lane that this one lacks."""
        lanes = lanes_in_use(self._pool.profile)
        return {key for key, w in self._store.waiting.items() if w.signature.identity.kind.lane not in lanes}

    def _record(self, task: Fuzz | Triage, seconds: float, done: Done | None) -> None:
        store = self._store
        if done is None:
            done = Done()
            done.counts["tool_errors"] += 1
        if done.fatal:
            raise CannotRun(done.fatal)
        first = done.finding is not None and done.finding.id not in store.findings
        if isinstance(task, Fuzz):
            done.counts["variants"] += not done.counts["steered"]
            self._audit_seconds += seconds * task.audit
            if done.features is not None:
                lanes = {suspect.signature.identity.kind.lane for suspect in done.suspects}
                self._steering.note(done.features, bool(lanes - {Lane.INTERPRETER}))
        elif done.unfinished:
            store.put_waiting(store.waiting[task.key], done.unfinished)
        else:
            grouping.settle(store, self._steering, task.key, done.finding, self._install(done))
        self._triage_seconds += seconds * isinstance(task, Triage)
        for suspect in done.suspects:
            grouping.admit(store, self._steering, suspect)
        now = time.time()
        store.add({**done.counts, "seconds": now - self._clocked})
        self._clocked = now
        begun = [running.index for running in self._running() if isinstance(running, Fuzz)]
        store.set(next=self._next, unfinished=sorted(self._unfinished + begun))
        store.commit()
        if first and done.finding:
            self._listener.found(store.findings[done.finding.id])
            self.write_summary()

    def _install(self, done: Done) -> bool:
        """Moves a finding's files into place, unless a shorter reproducer is there."""
        if done.finding is None or done.staged is None:
            return False
        earlier = self._store.findings.get(done.finding.id)
        if better := earlier is None or done.finding.is_shorter_than(earlier):
            folder = (self._plan.folder / done.finding.reproducer).parent
            folder.mkdir(parents=True, exist_ok=True)
            stale = {file.name for file in folder.iterdir()} - {file.name for file in done.staged.iterdir()}
            for file in done.staged.iterdir():
                file.replace(folder / file.name)
            for name in stale & OPTIONAL_FILES:
                (folder / name).unlink()
        shutil.rmtree(done.staged.parent)
        return better

    def _summary(self) -> Summary:
        store = self._store
        findings = sorted(store.findings.values(), key=lambda finding: (not finding.new, finding.id))
        untriaged = sum(waiting.hits for waiting in store.waiting.values() if not waiting.counted_for)
        return Summary(self._pool.profile, self._seed, dict(store.counts), findings, untriaged)

    def write_summary(self) -> Summary:
        summary, staged = self._summary(), self._plan.folder / ".summary.json"
        staged.write_text(json.dumps(summary.as_json(), indent=2) + "\n", encoding="utf-8")
        staged.replace(self._plan.folder / "summary.json")
        return summary
