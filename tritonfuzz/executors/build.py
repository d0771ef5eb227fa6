"""A stack as executors use it, and one case compiled on it for one target."""

from __future__ import annotations

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..case import Case
from ..stacks import Code, Outcome, Profile, Status, Target, Workers
from ..stacks.pipeline import Alteration, PassRun, Trace, read_trace
from .diagnosis import diagnose, diagnose_rejection, generalise
from .failure import COMPILE, Failure, Identity, Result, Stage, Symptom, Verdict
from .validity import is_valid_on


class Toolchain:
    """A probed stack with workers of its own, and the account of the processor time that they take."""

    def __init__(self, workers: Workers, profile: Profile) -> None:
        self.workers, self.profile, self.capabilities = workers, profile, profile.capabilities
        self.cpu_seconds: defaultdict[str, float] = defaultdict(float)
        """Processor time, by the executor that it was spent for."""
        self.own_seconds = 0.0
        """How much of all that was spent in this process, and not by a worker."""
        self.compiles = 0

    def charge(self, executor: str, outcome: Outcome) -> Outcome:
        self.cpu_seconds[executor] += outcome.cpu_seconds
        return outcome

    @contextmanager
    def timing(self, executor: str) -> Iterator[None]:
        """Charges for work that an executor does in this process."""
        started = time.thread_time()
        try:
            yield
        finally:
            spent = time.thread_time() - started
            self.cpu_seconds[executor] += spent
            self.own_seconds += spent


@dataclass(frozen=True, eq=False)
class Build:
    """One case compiled for one target. Each product is made when it is first asked for, and only once."""

    toolchain: Toolchain
    case: Case
    target: Target
    for_launch: bool = False
    """Whether to build the launcher too, which keeps that work away from the few device workers."""
    routine: bool = False
    """Whether the compile may stop at optimised IR that the campaign has seen, and share a launcher."""
    seconds: float | None = None
    """A limit on processor time, in place of the usual one."""
    alteration: Alteration | None = None

    @cached_property
    def outcome(self) -> Outcome:
        self.toolchain.compiles += 1
        outcome = self.toolchain.workers.compile(
            self.case,
            self.target,
            for_launch=self.for_launch,
            seconds=self.seconds,
            alteration=self.alteration,
            routine=self.routine,
        )
        return self.toolchain.charge(COMPILE, outcome)

    @property
    def code(self) -> Code | None:
        """The final IR, the assembly, the binary and what a launch needs; None unless it compiled."""
        return self.outcome.code

    @property
    def parameters(self) -> tuple[str, ...] | None:
        """The arguments that were not specialised away, or None if the backend does not tell them."""
        launch = self.code and self.code.launch
        return tuple(name for name, _ in launch.parameters) if launch else self.outcome.parameters

    @cached_property
    def verdict(self) -> Verdict:
        """A crash is a failure, and a readable refusal is not.

        The front end is what turns invalid kernels away, so its crash counts only if the kernel is valid.
        """
        outcome = self.outcome
        match outcome.status:
            case Status.OK:
                return Verdict(Result.PASSED)
            case Status.REPEATED:
                return Verdict(Result.REPEATED)
            case Status.TIMEOUT:
                identity = Identity(COMPILE, Symptom.COMPILE_HANG, outcome.stage)
                return self._failed(identity, outcome.message, outcome.log)
        diagnosis = diagnose_rejection(outcome) if outcome.status is Status.REJECTED else diagnose(outcome)
        if diagnosis.refusal:
            return Verdict(Result.UNSUPPORTED, diagnosis.cause)
        if self.stopped_in_front_end and not is_valid_on(self.case, self.toolchain.capabilities):
            return Verdict(Result.UNSUPPORTED, generalise(diagnosis.headline))
        identity = Identity(COMPILE, Symptom.COMPILE_CRASH, diagnosis.place, diagnosis.cause)
        return self._failed(identity, diagnosis.headline, f"{outcome.log}\n{outcome.message}".strip())

    @property
    def stopped_in_front_end(self) -> bool:
        return self.outcome.stage == Stage.FRONT_END

    def _failed(self, identity: Identity, message: str, log: str) -> Verdict:
        stage = Stage.named(self.outcome.stage)
        return Verdict.failed(Failure(identity, self.case, self.target, message, log, stage))

    @cached_property
    def refusal(self) -> str:
        """Why the front end does not take the kernel, in its own words; empty if it accepts it.

        Only the front end runs, so this has an answer even on a stack with no backend.
        """
        outcome = self.toolchain.workers.compile(self.case, self.target, front_end_only=True)
        self.toolchain.charge(COMPILE, outcome)
        return (outcome.message or "no message") if outcome.status is Status.REJECTED else ""

    def stopped_after(self, last: PassRun) -> Build:
        """Returns a build that ends after a pass. Its outcome has modules, and no code."""
        return replace(self, for_launch=False, routine=False, alteration=Alteration(stop_after=last))

    def lowering(self, ttgir: str) -> Build:
        """Returns a build that lowers this module in place of its own optimised TTGIR."""
        ends_early = bool(self.alteration and self.alteration.ends_at_emulated_code)
        return replace(
            self, routine=False, alteration=Alteration(ttgir=ttgir, ends_at_emulated_code=ends_early)
        )

    def for_emulation(self) -> Build:
        """Returns a build that leaves out what no emulator reads: ptxas, or AMD's back end."""
        return replace(self, alteration=Alteration(ends_at_emulated_code=True))

    @cached_property
    def traced(self) -> tuple[Build, Trace]:
        """A second compile, with the passes run one by one, and the IR after each pass."""
        with tempfile.TemporaryDirectory(prefix="tritonfuzz-") as folder:
            alteration = replace(self.alteration or Alteration(), trace=Path(folder))
            build = replace(self, for_launch=False, routine=False, alteration=alteration)
            _ = build.outcome
            return build, read_trace(Path(folder))

    @property
    def trace(self) -> Trace:
        return self.traced[1]
