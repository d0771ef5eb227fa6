"""Launches that give another result when they run twice, as they do many times under an autotuner."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ....capture import Tuner
from ....case import Array, Case, DType, Site
from ....case.flow import called_name
from ....reference import Capabilities, Evaluation, Expected, Invalid, Unevaluable, evaluate
from ..roles import with_all_floats_exact
from .accesses import parameter_of, parameters_into, writers

_ULPS = 4
"""A projection, such as normalising a row, may move a result by this much when it is applied again."""


@dataclass(frozen=True)
class TuningMistake:
    what: str
    site: Site
    message: str
    advice: str
    is_certain: bool = True


def differing(ours: Expected, theirs: Expected, dtype: DType) -> Array:
    """The elements that both have written, and on which they certainly disagree."""
    both = ours.written & theirs.written & np.isfinite(ours.bound + theirs.bound)
    if not dtype.is_float:
        return np.asarray(both & (ours.values != theirs.values))
    with np.errstate(all="ignore"):
        a, b = (each.values.astype(np.float64) for each in (ours, theirs))
        scale = np.abs(a[both & np.isfinite(a)]).max(initial=0)
        tolerance = ours.bound + theirs.bound + _ULPS * scale * 2.0 ** -max(dtype.precision, 7)
        return np.asarray(both & ((np.abs(a - b) > tolerance) | (np.isnan(a) != np.isnan(b))))


def updated_buffers(case: Case, evaluation: Evaluation) -> list[str]:
    """The buffers of which the launch overwrites what it reads. Only those can tell that it ran before."""
    return [
        name
        for name, output in evaluation.outputs.items()
        if case.launch.buffers[name].data is not None and (output.written & evaluation.read[name]).any()
    ]


def rerun_mistakes(
    case: Case, evaluation: Evaluation, tuner: Tuner, capabilities: Capabilities
) -> Iterator[TuningMistake]:
    """`case` must be a whole launch, or a part of one that is valid by itself, with its evaluation."""
    for name in updated_buffers(case, evaluation):
        parameters = set(parameters_into(case, name))
        if stale := sorted(parameters & tuner.reset_from.keys()):
            if _depends_on_its_start(case, name, evaluation, capabilities):
                yield _wrongly_reset(case, evaluation, name, stale[0], tuner)
        elif not parameters & {*tuner.restored, *tuner.reset}:
            yield from _not_idempotent(case, evaluation, name, capabilities)


def _not_idempotent(
    case: Case, evaluation: Evaluation, name: str, capabilities: Capabilities
) -> Iterator[TuningMistake]:
    changed = _changed_by_rerun(case, evaluation, name, capabilities)
    if not changed:
        # Zeros, or a constant, may hide an update.
        try:
            redrawn = with_all_floats_exact(case)
            changed = _changed_by_rerun(redrawn, evaluate(redrawn, capabilities), name, capabilities)
        except Unevaluable:
            return
    if not changed:
        return
    site, buffer = writers(case, evaluation, name)[0].site, case.launch.buffers[name]
    parameter, is_atomic = parameter_of(case, name, site), "atomic" in called_name(case.program[site])
    assert buffer.data is not None
    starts_at_zero = not buffer.data[evaluation.outputs[name].written].any()
    option = "reset_to_zero" if starts_at_zero and is_atomic else "restore_value"
    message = (
        f"it {'accumulates into' if is_atomic else 'updates'} {parameter} in place, and the autotuner runs "
        f"it many times to time it, so the first launch for each key gives a wrong result"
    )
    # A ticket counter may go on from launch to launch on purpose, if nothing else depends on where it starts.
    is_ticket = changed == {name} and buffer.dtype.is_int and _uses_result(case, site)
    advice = f'Pass `{option}=["{parameter}"]` to `triton.autotune`.'
    yield TuningMistake("autotuned update in place", site, message, advice, not is_ticket)


def _uses_result(case: Case, site: Site) -> bool:
    statement = case.program.statement_of(site)
    is_dropped = isinstance(statement, ast.Expr) and statement.value is case.program[site]
    return "atomic" in called_name(case.program[site]) and not is_dropped


def _changed_by_rerun(case: Case, first: Evaluation, name: str, capabilities: Capabilities) -> set[str]:
    """The buffers that end otherwise if one buffer starts as the first run has left it."""
    buffer, output = case.launch.buffers[name], first.outputs[name]
    assert buffer.data is not None
    left = buffer.data.copy()
    with np.errstate(all="ignore"):
        left[output.written] = output.values[output.written]
    if left.tobytes() == buffer.data.tobytes():
        return set()
    return _changed(case.with_arguments(replace(buffer, data=left)), first, capabilities)


def _changed(again: Case, first: Evaluation, capabilities: Capabilities) -> set[str]:
    try:
        second = evaluate(again, capabilities)
    except Invalid:
        return set(first.outputs)
    except Unevaluable:
        return set()
    changed = set()
    for other, ours in first.outputs.items():
        theirs = second.outputs[other]
        # The second run need not write again what the first has: it is there already.
        moved = (theirs.written & ~ours.written & np.isfinite(theirs.bound)).any()
        if moved or differing(ours, theirs, again.launch.buffers[other].dtype).any():
            changed.add(other)
    return changed


def _depends_on_its_start(case: Case, name: str, evaluation: Evaluation, capabilities: Capabilities) -> bool:
    buffer = case.launch.buffers[name]
    ones = case.with_arguments(replace(buffer, data=np.ones(buffer.shape)))
    return bool(_changed(ones, evaluation, capabilities))


def _wrongly_reset(
    case: Case, evaluation: Evaluation, name: str, parameter: str, tuner: Tuner
) -> TuningMistake:
    site = writers(case, evaluation, name)[0].site
    if tuner.reset_from[parameter] == "empty":
        message = (
            f"it updates {parameter}, which starts uninitialised; `reset_to_zero` clears it only while the "
            "autotuner times, so every later launch with the same key starts from garbage"
        )
        advice = f"Make `{parameter}` with `torch.zeros`, and keep `reset_to_zero`."
    else:
        message = (
            f"it updates {parameter}, which did not start as zero; `reset_to_zero` erases what it held, "
            "in the first launch for each key"
        )
        advice = f'Pass `restore_value=["{parameter}"]` to `triton.autotune` instead.'
    return TuningMistake("wrong use of reset_to_zero", site, message, advice)
