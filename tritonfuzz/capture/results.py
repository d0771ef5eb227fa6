"""The results of capturing a script: its launches, and how it ended."""

from __future__ import annotations

import signal
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..case import Case, Site


@dataclass(frozen=True)
class Place:
    """A line of the user's own source."""

    file: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class KernelId:
    """Tells apart kernels of the same name, by where Python has their functions."""

    name: str
    file: str
    line: int


@dataclass(frozen=True)
class View:
    """The tensor that the script passed. Strides count elements, and may be zero or overlap."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Tuner:
    """What Triton's autotuner does to a launch's memory, if it has several configurations to choose from."""

    benchmarks: bool = True
    """False if it has never timed the kernel, or if a hook of the user's own runs around each timing."""
    restored: tuple[str, ...] = ()
    reset: tuple[str, ...] = ()
    reset_from: Mapping[str, str] = field(default_factory=dict)
    """The tensors that were not zero when it reset them: each was `empty`, or held `data`."""
    hooked: tuple[Mapping[str, object], ...] = ()
    """The settings of each configuration that has a `pre_hook`."""

    def reruns(self, case: Case) -> bool:
        """Whether it runs a configuration again and again, with no hook that may prepare its memory."""
        given = {name: each.value for name, each in (case.launch.scalars | case.launch.constexprs).items()}
        return self.benchmarks and not any(
            all(given.get(name, value) == value for name, value in settings.items())
            for settings in self.hooked
        )


@dataclass(frozen=True, eq=False)
class Captured:
    """One distinct launch. Each buffer is a whole allocation, and other pointers into it are aliases."""

    name: str
    case: Case
    places: Mapping[Site, Place]
    """The user's source line for every statement of `case`."""
    configurations: tuple[Case, ...] = ()
    """The same launch under every other autotune configuration."""
    views: Mapping[str, View] = field(default_factory=dict)
    doubt: str = ""
    """Why its memory may differ from what a device would have held. If so, it proves no kernel bug."""
    other_places: Mapping[str, Mapping[Site, Place]] = field(default_factory=dict)
    """The places, by source text, for configurations whose choice of a type or function changes the text."""
    tuner: Tuner | None = None
    refusal: str = ""
    """What Triton raised in the script instead of launching. The case then has an empty grid."""

    def place(self, site: Site, case: Case | None = None) -> Place | None:
        """The user's line for a site of the case, of a configuration, or of a variant of the case."""
        case = case or self.case
        places = self.other_places.get(case.program.text, self.places)
        around = [getattr(node, "site", "") for node in case.program.ancestors(site)]
        return next((places[s] for s in (site, site.partition(".")[0], *around) if s in places), None)


@dataclass(frozen=True)
class Antecedent:
    """A launch whose results may have led to a failed assertion."""

    kernel: KernelId
    number: int | None
    """The number of the kept launch that has the same compiled code and sizes, if there is one."""
    by_reference: bool
    """Whether the script got its results from the reference, and its inputs can be trusted."""


@dataclass(frozen=True)
class ScriptException:
    """The exception that ended a script, or failed a test."""

    type: str
    message: str
    file: str = ""
    """The file and the line give the innermost frame in the user's own code, if there is one."""
    line: int = 0
    antecedents: tuple[Antecedent, ...] = ()
    refused: KernelId | None = None
    """The kernel that Triton refused with this exception, or with one of its causes."""

    def __str__(self) -> str:
        where = f" at {self.file}:{self.line}" if self.file and self.line else ""
        # Triton quotes the source before it says what is wrong.
        gist = (self.message.strip().splitlines() or [""])[-1 if self.refused else 0]
        return f"{self.type}{where}" + (f": {gist}" if gist else "")


@dataclass(frozen=True, eq=False)
class Capture:
    launches: list[Captured]
    skipped: list[tuple[str, str]]
    """Kernel names, with a reason that completes "skipped, since ..."."""
    status: int = 0
    """The script's exit status; negative for a signal."""
    failure: ScriptException | None = None
    output: str = ""
    """The last part of what the script printed."""
    stopped: str = ""
    """Why the script was stopped, if it was."""
    not_run: tuple[str, ...] = ()
    """Kernels that neither a device nor the reference ran, so that the script saw no true results."""

    @property
    def trouble(self) -> str:
        """A sentence on how the script failed, or an empty string if it did not."""
        if self._ending and self.not_run and not (self.stopped or (self.failure and self.failure.refused)):
            return f"{self._ending} It had no true results from {self.not_run[0]}, which may be why."
        return self._ending

    @property
    def _ending(self) -> str:
        if self.stopped:
            return f"The script was stopped: {self.stopped}."
        if self.failure:
            return f"The script raised {str(self.failure).rstrip('.')}."
        if self.status < 0:
            return f"The script was ended by signal {-self.status} ({signal.strsignal(-self.status)})."
        if self.status:
            last = self.output.strip().rpartition("\n")[2].strip("= .")
            return f"The script exited with status {self.status}" + (f": {last}." if last else ".")
        return ""

    @property
    def why_empty(self) -> str:
        """Why there is nothing to check, where `launches` is empty."""
        if self.skipped:
            name, reason = self.skipped[0]
            return f"No launch could be captured: {name} was skipped, since {reason}. {self.trouble}".strip()
        if self.trouble:
            return f"No kernel was launched. {self.trouble}"
        # A script that finds no GPU to its liking usually says so.
        last = f" Its last line was: {lines[-1][:200]}" if (lines := self.output.strip().splitlines()) else ""
        return f"The script ended without launching a Triton kernel in its own process.{last}"
