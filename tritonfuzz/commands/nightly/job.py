"""The steps of a night."""

import traceback
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...engine import Engine, open_folder
from ...errors import CannotRun
from ...executors import Kind
from ...executors.failure import EMULATOR
from ...report.summary import SUMMARY_FILE, Summary
from ...stacks import ScriptResult
from ...stacks.replays import replay_all
from ...stacks.stack import AUTO_DEVICE
from ...triage.known import KnownBug
from ...triage.replaying import script_runner
from ..fuzz import Plan
from ..shipped import ShippedRunner
from .night import UNFINISHED, Night
from .replays import Change, Replayed, Script, replay, scripts_in
from .reports import publish, start_reports
from .state import KEPT, State, stack_name, stack_of

_FIGURES = ("seconds", "variants", "features", "unsupported", "tool_errors", "unconfirmed")


def run_night(
    plan: Plan, reproducers: Path | None, carry_out: Callable[[Plan], Summary], say: Callable[[str], None]
) -> Night:
    """Keeps its state in `plan.folder`/state, and leaves its reports in `plan.folder`/report."""
    night, reports, state = Night(plan.fail_on_slow), plan.folder / "report", None
    if (plan.folder / SUMMARY_FILE).exists():
        raise CannotRun(f"{plan.folder} holds a campaign. Give the nightly job a folder of its own.")
    with open_folder(plan.folder, "nightly job"):
        start_reports(night, reports)
        try:
            state = State(plan.folder / "state")
            _Job(plan, state, night, say).run(reproducers, carry_out)
            night.problem = ""
        except KeyboardInterrupt:
            night.problem = UNFINISHED
        except (CannotRun, OSError) as error:
            night.problem = str(error)
        except Exception:
            night.problem = f"A fault of tritonfuzz.\n{traceback.format_exc()}"
        publish(night, state, reports)
        # Only now has anything been reported. What a night that broke off saw, the next one says again.
        if state and not night.problem:
            state.end_night({r.script.name: r.after for r in night.replays if r.after})
    return night


class _Job:
    def __init__(self, plan: Plan, state: State, night: Night, say: Callable[[str], None]) -> None:
        self._plan, self._state, self._night, self._say = plan, state, night, say

    def run(self, reproducers: Path | None, carry_out: Callable[[Plan], Summary]) -> None:
        state, night = self._state, self._night
        if not state.ledger.nights:
            night.notes.append(
                "No earlier night is on record: this is the first, or the state was lost. "
                "No reproducer counts as fixed or back, and every finding that is not known is new."
            )
        scripts = list(scripts_in(reproducers, "reproducers")) if reproducers else []
        # A night that was killed leaves findings behind.
        state.keep_findings({script.name for script in (*scripts, *scripts_in(state.kept, KEPT))})
        scripts += scripts_in(state.kept, KEPT)
        self._probe()
        self._replay(scripts)
        self._restart_if_stale()
        # Were an unfinished finding known, a new campaign would never write a report of it to file.
        unfinished = {f"{KEPT}/{name}" for name in state.ledger.unfinished.values()}
        known = [
            KnownBug.of(script.name, script.record, shipped=True)
            for script in scripts
            if script.record and script.name not in unfinished
        ]
        engine = self._plan.engine
        links = {bug.link for bug in engine.known}
        engine = replace(engine, known=(*engine.known, *(bug for bug in known if bug.link not in links)))
        plan = replace(self._plan, folder=state.campaign, engine=engine)
        try:
            summary = carry_out(plan)
        finally:
            state.keep_findings({script.name for script in scripts})
        night.figures = {name: summary.this_run.get(name, 0) for name in _FIGURES}
        if summary.interrupted:
            raise KeyboardInterrupt
        if summary.untested:
            raise CannotRun(summary.untested)

    def _probe(self) -> None:
        with Engine(
            replace(self._plan.engine, ray=None)
        ) as engine:  # Reproducers are replayed on this machine.
            profile = engine.profile
        self._night.stack = stack_name(
            profile.versions["Triton"], profile.device.model if profile.device else None
        )
        lost = self._state.summary().get("device")
        if lost and profile.device is None and engine.options.stack.device == AUTO_DEVICE:
            raise CannotRun(f"Earlier nights ran on {lost}, which is gone. `--device none` does without it.")

    def _replay(self, scripts: list[Script]) -> None:
        night = self._night
        self._say(f"Replaying {len(scripts)} reproducers: {night.stack}.")
        runner = script_runner(self._plan.engine.stack, EMULATOR not in self._plan.engine.disabled)
        runner = ShippedRunner.around(runner, {each.path: each.bug for each in scripts if each.bug})

        def run(paths: list[Path]) -> list[ScriptResult]:
            with closing(
                replay_all([(path, runner) for path in paths], self._plan.engine.jobs or 1)
            ) as results:
                return list(results)

        night.replays = replay(scripts, self._state.ledger.scripts, night.stack, run)
        self._say(f"Reproducers: {night.tally}.")
        stuck = [r for r in night.replayed(Change.CANNOT_RUN) if not r.result.withheld]
        # A finding needs its script to run too, so such a stack would never report one.
        if len(stuck) == len(scripts) and (due := [r for r in stuck if _should_run(r, night.stack)]):
            raise CannotRun(f"No reproducer can run. {due[0].script.name}: {due[0].result.last_line}")
        if lapsed := [r for r in stuck if r.before and r.before.stack == night.stack]:
            night.notes.append(f"Reproducers that ran on this stack before, and cannot now: {len(lapsed)}.")

    def _restart_if_stale(self) -> None:
        """Begins a new campaign if the compiler has changed.

        Failures count as hits on a finding, so a fixed one would hide a bug that looks like it.
        """
        summary, night = self._state.summary(), self._night
        if summary and stack_of(summary) != night.stack:
            reason = f"The last campaign ran {stack_of(summary)}"
        elif summary and night.replayed(Change.FIXED):
            reason = "A bug is fixed, so the compiler has changed"
        else:
            return
        self._state.restart_campaign()
        night.notes.append(f"{reason}. A new campaign has begun, to which earlier findings are known.")


def _should_run(replayed: Replayed, stack: str) -> bool:
    needs_no_device = replayed.script.kind in (Kind.COMPILE_CRASH, Kind.COMPILE_HANG)
    return needs_no_device or (replayed.before is not None and replayed.before.stack == stack)
