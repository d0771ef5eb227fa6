"""Blaming a failure. What a device has shown is taken to the emulator, which tells the back end apart."""

import re
from dataclasses import replace

from ..executors import Blame, Effort, Failure, InputSet, Stage
from ..executors.blame import without_folders
from ..executors.failure import EMULATOR
from ..oracle import Oracle
from ..ptxas import rejects_invalid_ptx

_BELOW_THE_PTX = (
    "Emulating the PTX gives the expected values, so the fault lies below it: most likely in ptxas, or else "
    "in the launcher, the driver or the hardware."
)
_BELOW_THE_LLVM_IR = (
    "Emulating the LLVM IR gives the expected values, so the fault lies below it: most likely in LLVM's "
    "AMDGPU back end, or else in the launcher, the driver or the hardware."
)
_REFUSED_LINE = re.compile(r"\bptxas.*, line (\d+); (?:error|fatal)")


def blame(failure: Failure, inputs: InputSet, oracle: Oracle, deadline: float, brief: bool = False) -> Blame:
    """With `brief`, it finds only as much as tells one bug from another."""
    executor = oracle.executor(failure.executor)
    own = executor.locate if brief else executor.blame
    if rejects_invalid_ptx(failure):
        return _on_the_writer(own(failure, inputs, deadline), failure.log)
    emulator = next((each for each in oracle.executors if each.name == EMULATOR), None)
    # A launcher's own error already says where it is.
    if not (executor.needs_device and emulator and failure.target) or failure.identity.cause:
        return own(failure, inputs, deadline)
    if not emulator.supports(oracle.profile, failure.target):
        return own(failure, inputs, deadline)
    build = emulator.build(failure.case, failure.target).for_emulation()
    verdict = emulator.execute_alone(build, inputs, Effort())
    emulated = verdict.failure
    if emulated and emulated.executor == EMULATOR and not emulated.identity.is_minor:
        return (emulator.locate if brief else emulator.blame)(emulated, inputs, deadline)
    found = own(failure, inputs, deadline)
    # The IR may leave the compiler a freedom that the emulated code happens not to use.
    if found.stage is not Stage.NOT_KNOWN or not (verdict.ran_clean and build.code):
        return found
    if llvm_ir := build.code.llvm_ir:
        return replace(found, stage=Stage.AMDGPU, how=_BELOW_THE_LLVM_IR, ir_before=without_folders(llvm_ir))
    return replace(
        found, stage=Stage.PTXAS, how=_BELOW_THE_PTX, ir_before=without_folders(build.code.assembly)
    )


def _on_the_writer(found: Blame, log: str) -> Blame:
    """ptxas is right to refuse invalid PTX. The lowering writes the inline assembly, and LLVM the rest."""
    how = "ptxas refuses the PTX and says why, so the fault lies with what wrote it."
    if not (line := _REFUSED_LINE.search(log)) or not found.ir_before:
        return replace(found, stage=Stage.NOT_KNOWN, how=how)
    above = "\n".join(found.ir_before.splitlines()[: int(line[1])])
    if above.rfind("// begin inline asm") > above.rfind("// end inline asm"):
        return replace(found, stage=Stage.LOWERING, how=f"{how} The line is the lowering's inline assembly.")
    return replace(found, stage=Stage.LLVM, how=f"{how} LLVM's back end has printed the line.")
