"""What a task has to work with."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..oracle import CrossCheck, Oracle
from ..oracle.cross_check import AskJax
from ..report import Setting
from ..stacks import Profile, Workers
from ..triage.recogniser import Recogniser
from .options import EngineOptions

State = TypeVar("State")


class WorkerContext:
    """One core's share of an engine. It lasts from task to task, and serves one task at a time."""

    def __init__(
        self,
        options: EngineOptions,
        workers: Workers,
        profile: Profile,
        base_workers: Workers | None = None,
        ask_jax: AskJax | None = None,
    ) -> None:
        self.options, self.profile, self.capabilities = options, profile, profile.capabilities
        base = Oracle(base_workers, profile.base, options.disabled) if base_workers and profile.base else None
        self.oracle = Oracle(workers, profile, options.disabled, base)
        self.cross_check = CrossCheck(self.capabilities, ask_jax)
        self.recogniser = Recogniser(self.oracle)
        self.setting = Setting(options.stack, profile, options.limits)
        self.after_delivery: list[Callable[[], None]] = []
        """What to do once the present task's result has reached the engine, and not before."""
        self._states: dict[Any, Any] = {}

    def state(self, make: Callable[["WorkerContext"], State]) -> State:
        """Returns what a command keeps here between its tasks, which `make` creates the first time."""
        if make not in self._states:
            self._states[make] = make(self)
        state: State = self._states[make]
        return state

    def close(self) -> None:
        self.cross_check.close()
        self.oracle.close()
        self.oracle.workers.__exit__()
