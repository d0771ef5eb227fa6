"""Naming the pass in which a compile crashes or hangs, by running the passes one by one.

The compiler's own output cannot serve: a segmentation fault leaves none, and Triton 3.0 to 3.2 name no pass.
"""

import time
from dataclasses import replace

from ...stacks.pipeline import Step
from ..blame import Blame, Culprit, blame_step, stage_input, stage_of
from ..build import Build
from ..failure import Failure, Stage
from .sites import stack_of, with_site

_STAGE_NAMES = {"front end", "ttir", "ttgir", "llir", "ptx", "cubin", "amdgcn", "hsaco", ""}
_INVALID_MODULE = '"builtin.module"()'
"""MLIR prints a module in generic form only if it does not verify."""


def blame_crash(failure: Failure, build: Build) -> Blame:
    return with_site(_crashing_pass(failure, build), failure, build.toolchain)


def names_its_pass(failure: Failure) -> bool:
    return failure.identity.place not in _STAGE_NAMES


def _crashing_pass(failure: Failure, build: Build) -> Blame:
    if failure.stage is Stage.FRONT_END:
        return Blame(Stage.FRONT_END, "", "The front end fails on a valid kernel, before any pass has run.")
    verdict, trace = build.traced[0].verdict, build.trace
    place, stage = failure.identity.place, trace.stage
    if verdict.failure and verdict.failure.symptom is failure.symptom:
        last = trace.steps[-1] if trace.steps else None
        if last and last is trace.steps[0] and _INVALID_MODULE in last.before:
            how = "The IR that the front end makes is already invalid, before any pass has run."
            return Blame(Stage.FRONT_END, "", how, last.before)
        if last and last.ended is None and place in (last.name, stage):
            how = f"With the passes run one by one, the compiler crashed in {last.name or last.adder}."
            return blame_step(last, how)
        if place == stage:
            how = f"The compiler crashed in its {stage} stage, outside any MLIR pass."
            return Blame(Stage.named(stage), "", how, stage_input(trace, stage))
    if step := next((step for step in trace.steps if step.name == place), None):
        how = f"MLIR's message names {place}, though the pass does not fail when it is run by itself."
        return Blame(stage_of(step), place, how, step.before)
    if names_its_pass(failure):
        return Blame(Stage.named(stage), place, f"MLIR's message names {place}.")
    how = f"The compiler crashed in its {place} stage; no pass was singled out."
    return Blame(Stage.named(place), "", how)


def blame_hang(failure: Failure, build: Build, deadline: float, brief: bool = False) -> Blame:
    """Blames the slowest pass, since the one that is running when time is up may have only just begun.

    `brief` waits for the shortest time, and leaves out the stack, which tells no bug from another.
    """
    toolchain = build.toolchain
    limit = toolchain.workers.limits.compile_seconds
    seconds = limit / 4 if brief else min(limit, max(deadline - time.time(), limit / 4))
    trace = replace(build, seconds=seconds).trace

    def spent(step: Step) -> float:
        return (seconds if step.ended is None else step.ended) - step.began

    slowest = max(trace.steps, key=spent, default=None)
    if slowest and spent(slowest) > seconds / 2:
        did = "hung in" if slowest.ended is None else "spent most of its time in"
        how = f"With the passes run one by one, the compiler {did} {slowest.name or slowest.adder}."
        midway = slowest.began + spent(slowest) / 2
        stack = () if brief else stack_of(failure, toolchain, midway)
        return replace(blame_step(slowest, how), culprit=Culprit(""), stack=stack)
    place = failure.identity.place
    how = f"The compiler hung in its {place} stage, and no MLIR pass took most of the time."
    stack = () if brief else stack_of(failure, toolchain, seconds)
    return Blame(Stage.named(place), "", how, stage_input(trace, place), stack=stack)
