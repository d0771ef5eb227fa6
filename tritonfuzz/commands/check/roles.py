"""Working out what a captured launch does not say: which buffers are inputs, and what else they may hold."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...case import Buffer, Case, Domain, Role
from ...case.flow import may_be_read
from ...case.inputs import Flavour, draw_inputs
from ...choices import Choices, SeededChoices
from ...executors import InputSet
from ...reference import Capabilities, Evaluation, Unevaluable, evaluate

_FLOAT_DOMAINS = (Domain(-4, 4), Domain(-1, 1), Domain(0.5, 2, (0.5, 1, 2)))
"""Small integers keep sums exact, and positive powers of two suit divisors and logarithms."""


def with_roles(case: Case, evaluation: Evaluation, capabilities: Capabilities) -> Case:
    """Returns the same launch on the same data, ready to be redrawn and mutated."""
    # These programs may be the first to come to an accumulator, and only later ones read it.
    accumulators = {buffer.name for buffer in _zeroed_accumulators(case)} & may_be_read(case)
    buffers = case.launch.buffers.values()
    case = case.with_arguments(*(_with_role(b, evaluation, b.name in accumulators) for b in buffers))
    tables = [
        replace(buffer, role=Role.FIXED)
        for buffer in _controlling_buffers(case, capabilities)
        if not buffer.writable
    ]
    case = case.with_arguments(*tables)

    def checked_elements(candidate: Case) -> int:
        runs = redrawn(candidate, capabilities, SeededChoices("domain"), (Flavour.EXACT,))
        return max((each.evaluation.checked_elements for each in runs), default=-1)

    floats = any(b.dtype.is_float and b.role in (Role.INPUT, Role.BOTH) for b in case.launch.buffers.values())
    domains = _FLOAT_DOMAINS if floats else _FLOAT_DOMAINS[:1]
    return max((_with_zeros_kept(_with_domains(case, domain)) for domain in domains), key=checked_elements)


def _with_role(buffer: Buffer, evaluation: Evaluation, is_accumulator: bool) -> Buffer:
    output = evaluation.outputs.get(buffer.name)
    if buffer.data is None or output is None:
        return buffer
    if not output.written.any():
        return replace(buffer, role=Role.INPUT)
    if is_accumulator or evaluation.read[buffer.name].any():
        return buffer
    return replace(buffer, role=Role.OUTPUT, data=None)


def _controlling_buffers(case: Case, capabilities: Capabilities) -> Iterator[Buffer]:
    """Yields the buffers whose values reach an address, a mask, a branch or a hint.

    They are found by leaving each one undefined, which makes the launch invalid.
    """
    given = [buffer for buffer in case.launch.buffers.values() if buffer.data is not None]

    def is_blind_to(*buffers: Buffer) -> bool:
        try:
            evaluate(
                case.with_arguments(*(replace(buffer, data=None) for buffer in buffers)),
                capabilities,
                explain=False,
            )
        except Unevaluable:
            return False
        return True

    blind = is_blind_to(*given)
    retyped = {a.of for a in case.launch.aliases.values() if a.dtype is not case.launch.buffers[a.of].dtype}
    return (b for b in given if b.name in retyped or not (blind or is_blind_to(b)))


def _zeroed_accumulators(case: Case) -> list[Buffer]:
    """The float buffers that start as zeros and may be updated. The kernel may count on that start."""
    floats = (buffer for buffer in case.launch.buffers.values() if buffer.dtype.is_float and buffer.writable)
    with np.errstate(invalid="ignore"):
        return [buffer for buffer in floats if buffer.data is not None and not (buffer.data != 0).any()]


def _with_zeros_kept(case: Case) -> Case:
    return case.with_arguments(*(replace(b, domain=Domain(0, 0)) for b in _zeroed_accumulators(case)))


def _with_domains(case: Case, floats: Domain) -> Case:
    given = (buffer for buffer in case.launch.buffers.values() if buffer.data is not None and buffer.span)
    return case.with_arguments(*(replace(b, domain=_domain(b, floats)) for b in given))


def _domain(buffer: Buffer, floats: Domain) -> Domain:
    """Integers keep their range, and floats their sign, since a kernel may count on either."""
    assert buffer.data is not None
    if not buffer.dtype.is_float:
        low, high = int(buffer.data.min()), int(buffer.data.max())
        # One that is updated in place may be a counter or a lock, which must start where it did.
        return Domain(low, high if low < high or buffer.writable else min(high + 3, buffer.dtype.max))
    with np.errstate(invalid="ignore"):
        values = buffer.data.astype(np.float64)
        least, most = values.min(), values.max()
    if 0 < least < most:
        return Domain(0.5, floats.high, tuple(v for v in (0.5, 1, 2, 4) if v <= floats.high))
    if 0 == least < most:
        return Domain(0, floats.high)
    return Domain(-floats.high, 0) if least < most <= 0 else floats


def redrawn(
    case: Case, capabilities: Capabilities, choices: Choices, flavours: tuple[Flavour, ...]
) -> list[InputSet]:
    """Returns other inputs for the same compiled kernel, leaving out those that make the launch invalid."""
    runs = []
    for flavour in flavours if _has_inputs(case) else ():
        drawn = draw_inputs(case, choices, flavour)
        with suppress(Unevaluable):
            runs.append(InputSet(drawn, capabilities, evaluate(drawn, capabilities, explain=False)))
    return runs


def _has_inputs(case: Case) -> bool:
    return any(buffer.role in (Role.INPUT, Role.BOTH) for buffer in case.launch.buffers.values())


def with_all_floats_exact(case: Case) -> Case:
    """Puts small integers into each float buffer, so that no branch depends on a rounded value."""
    drawn = draw_inputs(_with_domains(case, _FLOAT_DOMAINS[0]), SeededChoices("exact"))
    return case.with_arguments(*(b for b in drawn.launch.buffers.values() if b.dtype.is_float))


def with_exact_floats(case: Case) -> Case:
    """Likewise, but a zeroed accumulator keeps its start."""
    return with_all_floats_exact(case).with_arguments(*_zeroed_accumulators(case))


def with_blank_inputs_filled(case: Case, evaluation: Evaluation) -> Case | None:
    """Gives data to the buffers that are read though nothing has written them, as in a benchmark."""
    blank = [
        replace(buffer, role=Role.BOTH, domain=Domain(0, 4))
        for name, buffer in case.launch.buffers.items()
        if buffer.data is None and evaluation.read[name].any() and not evaluation.outputs[name].written.any()
    ]
    if not blank:
        return None
    drawn = draw_inputs(case.with_arguments(*blank), SeededChoices("blank")).launch.buffers
    return case.with_arguments(*(drawn[buffer.name] for buffer in blank))
