"""Running a standalone script with the emulator as its GPU, and the evaluator of IR standing in for that."""

import math
import re
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...case import Array, Case
from ...emulator import Fault, Hazard, NotEmulated, OverBudget, Race, Schedule
from ...emulator.errors import Deadlock
from ...emulator.global_memory import GlobalMemory
from ...emulator.programs import EmulatedProgram, emulate, locate
from ...emulator.races import GLOBAL_MEMORY
from ...emulator.wave import WorkBudget
from ...ir import IrFault
from ...reference import Capabilities, Unevaluable, evaluate
from ...semantics import Unknown
from ...semantics.schedules import MOST_RESIDENT
from ...stacks import Code, Replay, ScriptResult, Stack, Target, run_script
from ...stacks.process import Message
from ..compiled.evaluated import evaluate_launch
from ..compiled.trips import most_trips
from ..failure import EMULATOR, IR, Identity, Symptom
from .launching import kernel_launch, loaded
from .parameters import DescriptorAttributes, descriptor_parameters, packed
from .repairs import repaired

_WORK = 6_000_000
"""The budget of one launch, in the units of `WorkBudget`: about half a minute."""
_GUARD_BYTES = 2**16
"""Mapped memory on each side of a storage. On a GPU its neighbours in torch's pool lie there."""
_SCHEDULES = (Schedule(), Schedule(junk=0xFF))
_MOST_RACES_SHOWN = 3
_ATOMIC = re.compile(r"atom\.|\b(?:atomicrmw|cmpxchg|load atomic) |buffer\.atomic\.")
_LOWERING_UNCHECKED = "Its TTGIR is right, which says nothing of the lowering."
_NOT_ON_CPU = "not implemented for '"
"""How torch says that it lacks an operation on the CPU for some type, which it may well have on a GPU."""


@dataclass(frozen=True)
class EmulatedScript:
    path: Path
    target: Target
    case: Case | None = None
    """The case that it runs, if that is known. Only then can a loop be called endless."""
    identity: Identity | None = None
    """The failure that it was written for."""
    seen_in: tuple[str, ...] = ()
    """The further executors that have shown that failure."""

    def run(
        self, stack: Stack, place: Mapping[str, Any] | None = None, stop: threading.Event | None = None
    ) -> ScriptResult:
        """A pass says only that the emulator saw nothing wrong, so a bug below the code passes."""
        for schedule in _SCHEDULES:
            gpu = _Gpu(self, schedule, self._most_trips())
            result = gpu.judged(run_script(self.path, stack, place=place, stop=stop, gpu=gpu))
            if not (result.replay is Replay.PASS and gpu.read_unwritten):
                break
        return result

    def was_emulators(self, symptom: Symptom) -> bool:
        """Whether it shows a failure of the emulator's, whose kernel triage has found to be valid."""
        return bool(self.identity and (self.identity.executor, self.identity.symptom) == (EMULATOR, symptom))

    def was_seen_in(self, executor: str) -> bool:
        return executor in self.seen_in or bool(self.identity and self.identity.executor == executor)

    @property
    def needs_evaluator(self) -> bool:
        """Whether only the TTGIR has shown its failure. What that is lowered to may be right by luck."""
        return self.was_seen_in(IR) and not self.was_seen_in(EMULATOR)

    @property
    def may_pass_in_evaluator(self) -> bool:
        """Whether the TTGIR has shown its failure, or it is a test with no failure behind it."""
        return self.was_seen_in(IR) or (self.case is not None and self.identity is None)

    @property
    def hides_on_hardware(self) -> bool:
        """A race seldom fires on a GPU, and poison most often has the bits that were meant."""
        is_promise = self.shows_false_alignment or bool(self.identity and self.identity.poison_maker)
        return self.was_emulators(Symptom.RACE) or is_promise

    @property
    def shows_false_alignment(self) -> bool:
        return bool(self.identity and self.identity.is_false_alignment)

    @property
    def shows_global_race(self) -> bool:
        """Any kernel can race in global memory by itself, and only triage can tell that it does not."""
        return bool(
            self.identity and self.was_emulators(Symptom.RACE) and GLOBAL_MEMORY in self.identity.place
        )

    def _most_trips(self) -> int:
        if self.case:
            with suppress(Unevaluable):
                return most_trips(evaluate(self.case, Capabilities()))
        return WorkBudget.trips


@dataclass
class _Gpu:
    """Serves the launches of one run of a script, and remembers what the script cannot see of them."""

    script: EmulatedScript
    schedule: Schedule
    trips: int
    launches: int = 0
    read_unwritten: bool = False
    races: dict[str, None] = field(default_factory=dict)
    fault: str = ""
    obstacle: str = ""
    """Why a launch was not carried out. The script's own verdict then means nothing."""
    evaluated_for: str = ""
    """Why a launch's TTGIR was evaluated in place of its code."""
    _budget: WorkBudget | None = None
    _programs: dict[str, EmulatedProgram] = field(default_factory=dict)
    _unfinished: dict[int, bytes] = field(default_factory=dict)
    """If the last launch let the next one start early, what its storages held before, by their identity."""

    @property
    def target(self) -> Target:
        return self.script.target

    def serve(self, request: Message) -> Message:
        self.launches += 1
        self._budget = budget = WorkBudget(_WORK, self.trips)
        try:
            if "lacks" in request:
                raise NotEmulated(request["lacks"])
            return self._carry_out(request, budget)
        except (NotEmulated, Unknown, OverBudget) as lack:
            self.obstacle = self.obstacle or self.evaluated_for or _why_not(lack)
        except Exception as error:  # It must cost one script its verdict, and not all that are replayed.
            self.obstacle = f"{traceback.format_exc()}A fault of tritonfuzz's emulator: {error!r}"
        finally:
            self._budget = None
        return {"error": self.obstacle}

    def abandon(self) -> None:
        if budget := self._budget:
            # A script's watchdog is set for the speed of a GPU.
            self.obstacle = self.obstacle or "The script ended while a launch was still being emulated."
            budget.work = -math.inf

    def judged(self, result: ScriptResult) -> ScriptResult:
        """What the emulator saw overrules what the script said."""
        if self.launches:
            result = replace(result, emulated=self.target)
        if self.races:
            return result.overruled(Replay.FAIL, "\n".join(list(self.races)[:_MOST_RACES_SHOWN]))
        if self.fault and result.replay is not Replay.PASS:
            return result.overruled(Replay.FAIL, f"FAIL: {self.fault}")
        if self.obstacle:
            return result.overruled(Replay.CANNOT_RUN, self.obstacle)
        if self.evaluated_for and result.replay is Replay.PASS and not self.script.may_pass_in_evaluator:
            return result.overruled(Replay.CANNOT_RUN, f"{self.evaluated_for} {_LOWERING_UNCHECKED}")
        if result.replay is Replay.FAIL and _NOT_ON_CPU in result.output:
            return result.overruled(Replay.CANNOT_RUN, "The script needs what torch has only on a GPU.")
        return result

    def _carry_out(self, request: Message, budget: WorkBudget) -> Message:
        if "ir" not in request:
            return self._launch(request, budget)
        if not self.script.needs_evaluator:
            try:
                return self._launch(request, budget)
            except (NotEmulated, OverBudget) as lack:
                if self.obstacle:
                    raise
                self.evaluated_for = _why_not(lack)
        return self._evaluate(request)

    def _evaluate(self, request: Message) -> Message:
        try:
            return {"storages": evaluate_launch(request)}
        except IrFault as fault:
            self.fault = self.fault or str(fault)
            return {"error": f"Triton Error [emulated {self.target}]: {fault}"}

    def _launch(self, request: Message, budget: WorkBudget) -> Message:
        code, memory = Code.of(request["code"]), GlobalMemory()
        if (text := code.llvm_ir or code.assembly) not in self._programs:
            self._programs[text] = loaded(code, self.target)
        program, storages = self._programs[text], request["storages"]
        # A stray load that the executor found must fault here too.
        size = 0 if self.script.was_emulators(Symptom.FAULT) else _GUARD_BYTES
        guard = np.full(size, self.schedule.junk, np.uint8)
        starts = [
            memory.allocate(np.concatenate([guard, np.frombuffer(each, np.uint8), guard])) + size
            for each in storages
        ]
        spans = [(start, len(each)) for start, each in zip(starts, storages, strict=True)]
        if self.script.shows_global_race:
            for span in spans:
                memory.watch(*span)
        for identity, start, now in zip(request["identities"], starts, storages, strict=True):
            if (
                request["overlaps"]
                and len(stale := self._unfinished.get(identity, now)) == len(now)
                and stale != now
            ):
                memory.withhold(start, np.frombuffer(stale, np.uint8))
        try:
            parameters = list(_parameters(request["arguments"], starts, code))
        except ValueError as refusal:
            return {"error": f"Triton Error [emulated {self.target}]: {refusal}"}
        launch = kernel_launch(code, program, request["grid"], parameters, memory, self.schedule)
        may_cooperate = math.prod(launch.grid) <= MOST_RESIDENT and bool(_ATOMIC.search(text))
        launch = replace(launch, all_at_once=may_cooperate)
        emulation = emulate(program, launch, memory, budget, self.schedule)
        if with_waits := repaired(code, program, emulation.races):
            self._programs[text] = with_waits
            return self._launch(request, budget)
        self.read_unwritten |= emulation.read_unwritten
        for race in emulation.races:
            if race.needs_harm and not self.script.was_emulators(Symptom.RACE):
                continue
            if race.hazard is not Hazard.DIFFERENT_VALUES:
                self.races.setdefault(self._describe_race(program, race))
        claim = emulation.false_alignment if self.script.shows_false_alignment else None
        if fault := emulation.fault or claim or _stray_store(memory, spans, guard):
            if "out of bounds" in fault.reason and b"data_ptr" in self.script.path.read_bytes():
                raise NotEmulated("an address that the script itself took from a tensor")
            described = self._describe_fault(program, fault)
            self.fault = self.fault or described
            return {"error": f"Triton Error [emulated {self.target}]: {described}"}
        if len(emulation.programs) < math.prod(launch.grid):
            raise OverBudget
        after = [memory.contents(*span).tobytes() for span in spans]
        changes = zip(request["identities"], storages, after, strict=True)
        lets_start = "griddepcontrol.launch_dependents" in code.assembly
        self._unfinished = {identity: old for identity, old, new in changes if lets_start and old != new}
        return {"storages": after}

    def _describe_race(self, program: EmulatedProgram, race: Race) -> str:
        heading = f"FAIL: a race: {race.hazard} in {race.memory}, for want of {race.missing}"
        first, second = self._place(program, race.first.pc), self._place(program, race.second.pc)
        return f"{heading}\n  first {first}\n  then {second}"

    def _describe_fault(self, program: EmulatedProgram, fault: Fault) -> str:
        places = fault.waiting_at if isinstance(fault, Deadlock) else [] if fault.pc is None else [fault.pc]
        heading = f"{fault.reason}: {fault.detail}" if fault.detail else fault.reason
        return "\n".join([heading, *(f"  at {self._place(program, pc)}" for pc in places)])

    def _place(self, program: EmulatedProgram, pc: int) -> str:
        location = locate(program, pc)
        lines, number = self.script.path.read_text(errors="replace").split("\n"), location.source_line
        source = f"\n      {lines[number - 1].strip()}" if number and number <= len(lines) else ""
        return f"{location}{source}"


def _why_not(lack: Exception) -> str:
    if isinstance(lack, OverBudget):
        return "A launch takes more work than the emulator's budget."
    return f"The emulator cannot run this: {lack}."


def _parameters(arguments: list[tuple[str, Any]], starts: list[int], code: Code) -> Iterator[bytes]:
    """A pointer comes as a storage's number and an offset, and a tensor descriptor as its attributes."""

    def resolved(value: Any) -> Any:
        return starts[value[0]] + value[1] if isinstance(value, tuple) else value

    assert code.launch
    encodings = iter(code.launch.descriptors)
    for type, value in arguments:
        if isinstance(value, dict):
            descriptor = DescriptorAttributes(**value | {"address": resolved(value["address"])})
            yield from descriptor_parameters(descriptor, next(encodings, None), code.launch.warps)
        else:
            yield packed(type, resolved(value))


def _stray_store(memory: GlobalMemory, spans: list[tuple[int, int]], guard: Array) -> Fault | None:
    """On a GPU, a store beside a tensor would change another, and the script might never see it."""
    for start, size in spans:
        for address in (start - len(guard), start + size):
            if not np.array_equal(memory.contents(address, len(guard)), guard):
                return Fault("a global store is out of bounds")
    return None
