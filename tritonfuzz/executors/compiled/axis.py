"""Blaming a miscompile on a false claim of the axis analysis, on which the lowering relies."""

from collections.abc import Callable
from contextlib import suppress

from ...ir.axis_claims import ClaimCheck, with_probes, without_claims
from ...semantics import Unknown
from ..blame import Blame, Culprit, WrongValue
from ..failure import IR, Stage
from .evaluated import THOROUGH_WORK, described, run_module, source_line
from .levels import IrLevel

_SAME_RULE = {"tt.addptr": "arith.addi"}
"""The analysis treats an offset from a pointer as it does any other sum."""
_WRAPPED = "an integer that wraps"
"""The analysis forgets that an integer may have wrapped, whichever operation widens it afterwards."""


def blame_axis_analysis(ttgir: IrLevel, still_fails: Callable[[str], bool]) -> Blame | None:
    """Returns the first false claim, unless the failure stays when the module is lowered with none."""
    build, module, case = ttgir.build, ttgir.module, ttgir.inputs.case
    toolchain = build.toolchain
    printed = toolchain.charge(
        IR, toolchain.workers.coalesce(with_probes(module, ttgir.generic), build.target)
    )
    check = ClaimCheck(module, printed.log)
    with suppress(Unknown), toolchain.timing(IR):
        run_module(module, build.parameters, ttgir.inputs, THOROUGH_WORK, check)
    if not check.refuted or still_fails(without_claims(check.refuted, ttgir.generic)):
        return None
    op, claim = next(iter(check.refuted.items()))
    how = (
        "Evaluating the IR gives the expected values, but the axis analysis (AxisInfo.cpp), on which the "
        f"lowering relies, is wrong about {described(op, module, case)}. It claims {claim.what}."
    )
    rule = _WRAPPED if claim.is_of_wrap else _SAME_RULE.get(op.name, op.name)
    culprit = Culprit(rule, frozenset([claim.property]))
    value = WrongValue(op.name, source_line(op, module, case))
    return Blame(Stage.AXIS_ANALYSIS, "", how, ttgir.text, culprit=culprit, wrong_value=value)
