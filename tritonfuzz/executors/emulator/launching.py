"""Launching a case's compiled kernel in the emulator, as Triton's launcher would on a GPU."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...case.image import Image
from ...emulator import Fault, NotEmulated, OverBudget, Race, Schedule
from ...emulator.errors import Deadlock
from ...emulator.global_memory import GlobalMemory
from ...emulator.launch import Emulation, KernelLaunch
from ...emulator.llvm import link
from ...emulator.location import Location
from ...emulator.programs import EmulatedProgram, emulate, locate, subtarget_of
from ...emulator.ptx import parse
from ...emulator.wave import WorkBudget
from ...reference import Evaluation, Mismatch, compare, evaluate
from ...semantics.schedules import MOST_RESIDENT
from ...stacks import Code, Target
from ...stacks.hardware import most_shared_bytes
from ...stacks.worker.relocation import relocate, unrelocated
from ..build import Build
from ..compiled.trips import most_trips
from ..inputs import InputSet
from .parameters import case_parameters, packed
from .repairs import repaired
from .watched import watched_buffers

TOO_LARGE = "a kernel beyond the target's limit on"

_MOST_THREADS, _MOST_TENSOR_MEMORY_COLUMNS = 1024, 512


@dataclass(frozen=True, eq=False)
class EmulatedRun:
    emulation: Emulation
    evaluation: Evaluation
    """What the reference expects of the programs that ran."""
    mismatch: Mismatch | None
    is_sample: bool
    """Whether the budget paid for only a part of the grid."""
    memory: bytes = b""
    """The image after a run that did not fault."""

    @property
    def is_right(self) -> bool:
        return self.emulation.fault is None and self.mismatch is None

    def ends_like(self, other: "EmulatedRun") -> bool:
        """Whether both have the same fault, or the same wrong values, or are right."""
        return self._ending == other._ending

    @property
    def _ending(self) -> tuple[str, bytes]:
        if fault := self.emulation.fault:
            return fault.reason, b""
        if mismatch := self.mismatch:
            return mismatch.buffer, mismatch.actual.tobytes()
        return "", b""


class EmulatedKernel:
    """A build's code, decoded once for all its runs. Every method may raise `NotEmulated` or `OverBudget`."""

    def __init__(self, build: Build, work: float) -> None:
        assert build.code
        self.target, self._code, self._work = build.target, build.code, work
        self.program = loaded(build.code, build.target)
        self.is_repaired = False

    def repair(self, races: Sequence[Race]) -> bool:
        """Takes on the waits that ptxas adds against these races, and returns whether there are any."""
        if program := repaired(self._code, self.program, races):
            self.program, self.is_repaired = program, True
        return program is not None

    def run(
        self,
        inputs: InputSet,
        schedule: Schedule = Schedule(),  # noqa: B008
        programs: Sequence[tuple[int, ...]] | None = None,
    ) -> EmulatedRun:
        case, evaluation, memory = inputs.case, inputs.evaluation, GlobalMemory()
        image = Image.of(case.launch)
        base = memory.allocate(image.memory)
        relocate(memory.contents(base, len(image.memory)), image.links, base)
        # Handoffs are followed only within a wave, so a grid that needs several is checked for its results.
        in_waves = evaluation.cooperates and math.prod(case.launch.grid_size) > MOST_RESIDENT
        if in_waves and evaluation.waits:
            raise NotEmulated(f"more than {MOST_RESIDENT} programs that wait for later ones")
        if schedule == Schedule() and not in_waves:
            for extent in map(image.extent, watched_buffers(inputs)):
                memory.watch(base + extent.start, extent.stop - extent.start)
        for extent in inputs.awaited:
            memory.withhold(base + extent.start, ~image.memory[extent])
        assert self._code.launch
        addresses = {name: base + start for name, start in image.starts.items()}
        parameters = case_parameters(case.launch, addresses, self._code.launch)
        launch = kernel_launch(self._code, self.program, case.launch.grid_size, parameters, memory, schedule)
        launch = replace(launch, all_at_once=evaluation.cooperates and not in_waves)
        # Another schedule splits the warps, and so takes more instructions for the same programs.
        work = self._work if programs is None else 4 * self._work
        programs = inputs.programs if programs is None else programs
        if in_waves:
            programs = list(np.ndindex(launch.grid))
        emulation = emulate(
            self.program, launch, memory, WorkBudget(work, most_trips(evaluation)), schedule, programs
        )
        if emulation.fault:
            return EmulatedRun(emulation, evaluation, None, is_sample=False)
        is_sample = len(emulation.programs) < math.prod(launch.grid)
        if is_sample and in_waves:
            raise OverBudget
        if is_sample and (ran := sorted((x, y, z) for x, y, z in emulation.programs)) != inputs.programs:
            evaluation = evaluate(case, inputs.capabilities, programs=ran)
        after = unrelocated(memory.contents(base, len(image.memory)), image.links, base)
        return EmulatedRun(emulation, evaluation, compare(case, evaluation, after), is_sample, after)

    @property
    def warps_per_cluster(self) -> int:
        assert self._code.launch
        warps = self.program.threads // self.program.warp_size or self._code.launch.warps
        return warps * math.prod(self._code.launch.cluster)

    def warps_of_cta(self, warp: int) -> frozenset[int]:
        """Returns all warps of the CTA that has this one. Both are numbered within the cluster."""
        assert self._code.launch
        size = self.warps_per_cluster // math.prod(self._code.launch.cluster)
        first = warp - warp % size
        return frozenset(range(first, first + size))

    def locate(self, pc: int) -> Location:
        return locate(self.program, pc)

    def describe(self, fault: Fault) -> str:
        """Returns what went wrong, and at which instructions."""
        places = fault.waiting_at if isinstance(fault, Deadlock) else [] if fault.pc is None else [fault.pc]
        heading = f"{fault.reason}: {fault.detail}" if fault.detail else fault.reason
        return "\n".join([heading, *(f"  at {self.locate(pc)}" for pc in places)])


def loaded(code: Code, target: Target) -> EmulatedProgram:
    """Decodes a kernel, unless the target's GPU would refuse it for its size, and so never run it."""
    subtarget = subtarget_of(target.backend, str(target.arch)) if code.llvm_ir else None
    if code.launch is None or not (code.has_ptx or subtarget):
        raise NotEmulated("a kernel with neither PTX nor LLVM IR for a known target")
    most_shared = most_shared_bytes(str(target))
    if code.shared > most_shared or code.launch.tensor_memory_columns > _MOST_TENSOR_MEMORY_COLUMNS:
        raise NotEmulated(f"{TOO_LARGE} shared or tensor memory")
    program = link(code.llvm_ir, subtarget) if subtarget else parse(code.assembly)
    if (program.threads or program.warp_size * code.launch.warps) > _MOST_THREADS:
        raise NotEmulated(f"{TOO_LARGE} threads")
    return program


def kernel_launch(
    code: Code,
    program: EmulatedProgram,
    grid: Sequence[int],
    parameters: list[bytes],
    memory: GlobalMemory,
    schedule: Schedule,
) -> KernelLaunch:
    """Adds the parameters that Triton appends to a kernel's own: its scratch memory, then the profiler's."""
    metadata = code.launch
    assert metadata
    x, y, z = (*grid, 1, 1)[:3]
    size = metadata.scratch_bytes * x * y * z * math.prod(metadata.cluster)
    scratch = memory.allocate(np.full(size, schedule.junk, np.uint8)) if size else 0
    hidden = [packed("*i8", scratch), packed("*i8", 0)][: max(len(program.parameters) - len(parameters), 0)]
    threads = program.warp_size * metadata.warps
    return KernelLaunch((x, y, z), parameters + hidden, code.shared, metadata.cluster, threads)
