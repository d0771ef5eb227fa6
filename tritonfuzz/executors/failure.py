"""What an executor concludes from running a case: a verdict, and the failure that it may hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from ..case import Case
from ..costs import Gap
from ..emulator import Race, Schedule
from ..emulator.location import Location
from ..mutations import Mutation
from ..reference.comparison import Mismatch
from ..stacks import Target

COMPILE, EMULATOR, IR, INTERPRETER = "compile", "emulator", "ir", "interpreter"
"""The names of the executors that other code has to tell from the rest."""
WITHOUT_DEVICE = frozenset([EMULATOR, IR])
"""The executors that run compiled code on the CPU. `--no-emulator` turns them off."""
NO_HARM_SHOWN = " (no harm shown)"
"""The end of the place of a race for which no schedule has been found that changes the result."""
FALSE_ALIGNMENT = "a false alignment" + NO_HARM_SHOWN
POISON_FROM = "poison from "
"""The start of the place of a failure that needs LLVM's poison. The instruction that makes it follows."""


class Symptom(StrEnum):
    WRONG_RESULT = "wrong result"
    FAULT = "fault"
    """The kernel did not run to its end: it raised, died or ran out of time."""
    RACE = "race"
    """The compiled code leaves two accesses unordered that the source orders."""
    COMPILE_CRASH = "compile crash"
    COMPILE_HANG = "compile hang"
    REFUSAL = "refusal"
    """The compiler declines, with a message, a kernel that another stack compiles. Only `diff` has these."""
    SLOW_CODE = "slow code"
    INVALID_KERNEL = "invalid kernel"
    """The reference finds undefined behaviour in a user's kernel. No executor is involved."""


class Kind(StrEnum):
    """How findings are classed for users. It begins each finding's id."""

    WRONG_RESULT = "wrong-result"
    DEVICE_FAULT = "device-fault"
    RACE = "race"
    COMPILE_CRASH = "compile-crash"
    COMPILE_HANG = "compile-hang"
    REFUSAL = "refusal"
    INTERPRETER = "interpreter"
    SLOW_CODE = "slow-code"
    KERNEL_BUG = "kernel-bug"


_KINDS = {
    Symptom.WRONG_RESULT: Kind.WRONG_RESULT,
    Symptom.FAULT: Kind.DEVICE_FAULT,
    Symptom.RACE: Kind.RACE,
    Symptom.COMPILE_CRASH: Kind.COMPILE_CRASH,
    Symptom.COMPILE_HANG: Kind.COMPILE_HANG,
    Symptom.REFUSAL: Kind.REFUSAL,
    Symptom.SLOW_CODE: Kind.SLOW_CODE,
    Symptom.INVALID_KERNEL: Kind.KERNEL_BUG,
}


class Stage(StrEnum):
    FRONT_END = "front end"
    TTIR = "TTIR"
    TTGIR = "TTGIR"
    AXIS_ANALYSIS = "axis analysis"
    LOWERING = "lowering"
    """The passes from TTGIR to LLVM's IR."""
    LLVM = "LLVM"
    """LLVM's optimiser and its back end."""
    PTXAS = "ptxas"
    AMDGPU = "AMDGPU back end"
    """All that lies below LLVM IR which is right in emulation."""
    LAUNCHER = "launcher"
    INTERPRETER = "interpreter"
    NOT_KNOWN = "not known"

    @classmethod
    def named(cls, name: str) -> Stage:
        """Returns the stage that holds one of Triton's own, such as `ttgir` or `cubin`."""
        own = {"front end": cls.FRONT_END, "ttir": cls.TTIR, "ttgir": cls.TTGIR, "cubin": cls.PTXAS}
        return own.get(name, cls.LLVM)


@dataclass(frozen=True)
class Identity:
    """The part of a failure that stays fixed while its case is reduced."""

    executor: str | None
    """The name of the executor that saw it. A bug in a user's kernel has none."""
    symptom: Symptom
    place: str = ""
    """The compiler's pass, or else its stage. For slow code, it is the form that the slow kernel has."""
    cause: str = ""
    """The assertion or diagnostic, without what varies between kernels. It is empty if there is none."""
    known_bug: str = ""
    """The name of a known interpreter bug whose trigger the kernel holds."""

    @property
    def kind(self) -> Kind:
        return Kind.INTERPRETER if self.executor == INTERPRETER else _KINDS[self.symptom]

    @property
    def is_miscompile(self) -> bool:
        """Whether compiled code misbehaved when it ran. No message then tells one bug from another."""
        return self.kind in (Kind.WRONG_RESULT, Kind.DEVICE_FAULT, Kind.RACE)

    @property
    def is_minor(self) -> bool:
        """Whether it is a race that no schedule was found to make harmful, or a harmless false alignment."""
        return self.place.endswith(NO_HARM_SHOWN)

    @property
    def with_harm(self) -> Identity:
        """The same failure, once another executor has shown that it does harm."""
        return replace(self, place=self.place.removesuffix(NO_HARM_SHOWN))

    @property
    def is_false_alignment(self) -> bool:
        """Whether an access claims more alignment than it has, though it has all that hardware needs."""
        return self.place == FALSE_ALIGNMENT

    @property
    def poison_maker(self) -> str:
        """The instruction, such as `add nsw`, without whose poison the kernel is right; or else nothing."""
        return self.place.removeprefix(POISON_FROM) if self.place.startswith(POISON_FROM) else ""

    def is_of_a_kind_with(self, other: Identity) -> bool:
        """One miscompile may show as a wrong result, a fault or a race, so those count as one kind."""
        return self.kind is other.kind or (self.is_miscompile and other.is_miscompile)

    def matches(self, other: Identity) -> bool:
        """Whether the reducer may go from one to the other.

        A kernel may hold the triggers of several known bugs, and must be free to lose them one by one.
        """
        return self == other or bool(self.known_bug and other.known_bug)


@dataclass(frozen=True)
class RaceReport:
    race: Race
    first: Location
    second: Location
    schedule: Schedule | None
    """A schedule under which the result goes wrong, if one was found. The failure's mismatch is from it."""
    fault: str = ""
    """What went wrong under that schedule, if the kernel did not run to its end."""


@dataclass(frozen=True, eq=False)
class Failure:
    identity: Identity
    case: Case
    """The case, with the inputs on which it failed."""
    target: Target | None = None
    message: str = ""
    log: str = ""
    stage: Stage | None = None
    """The stage that was running, where the failure itself shows that. Blame finds it for the others."""
    mismatch: Mismatch | None = None
    step: Mutation | None = None
    """For slow code, the mutation that turns the case into its sibling. Either may be the slow one."""
    gap: Gap | None = None
    race: RaceReport | None = None
    fault_at: Location | None = None
    """The instruction at which an emulated kernel faulted, or that made the poison which it fails by."""

    @property
    def executor(self) -> str | None:
        return self.identity.executor

    @property
    def symptom(self) -> Symptom:
        return self.identity.symptom

    @property
    def kind(self) -> Kind:
        return self.identity.kind


class Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNSUPPORTED = "unsupported"
    """The kernel was refused in words, or the executor lacks what it needs."""
    UNCHECKED = "unchecked"
    """The kernel ran, but no element of its output was exact or tightly bounded."""
    SKIPPED = "skipped"
    """The executor had no time for it."""
    REPEATED = "repeated"
    """The compile stopped early, since its optimised IR had been seen."""
    UNSPECIFIED = "excused"
    """The kernel failed only while it relied on behaviour that Triton does not specify."""


@dataclass(frozen=True, eq=False)
class Verdict:
    result: Result
    reason: str = ""
    failure: Failure | None = None
    counts: Mapping[str, int] = field(default_factory=dict)
    """Statistics of the executor's own, which are added to the campaign's."""
    checked: int = 0
    """How many elements it was seen to get right, in the input set with the most."""

    @classmethod
    def failed(cls, failure: Failure) -> Verdict:
        return cls(Result.FAILED, failure.message, failure)

    @property
    def ran_clean(self) -> bool:
        """Whether the kernel ran to its end with nothing wrong, however little could be checked."""
        return self.result in (Result.PASSED, Result.UNCHECKED)

    @property
    def did_not_run(self) -> bool:
        """Whether the executor lacked the means or the time, so that another may stand in."""
        return self.result in (Result.UNSUPPORTED, Result.SKIPPED)


@dataclass(frozen=True)
class Sighting:
    """What another executor makes of a reduced miscompile."""

    executor: str
    fails: bool | None
    """None if it could not run the kernel."""
    how: str = ""
    """The end of the sentence that says so in a report, with its own leading punctuation."""
