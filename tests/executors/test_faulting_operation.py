"""Which faults an asynchronous kernel's passes may be behind, and which only its lowering."""

import pytest

from tritonfuzz.case import Case, Launch, Program
from tritonfuzz.emulator.location import Location
from tritonfuzz.executors import Failure, Identity, Symptom
from tritonfuzz.executors.compiled.levels import IrLevel
from tritonfuzz.executors.compiled.lowering import faulting_operation

CASE = Case(Program.parse("@triton.jit\ndef kernel():\n    pass"), Launch(()))
AT = Location(
    "cp.reduce.async.bulk.tensor.1d.global.shared::cta.and.tile.bulk_group [%rd1, {%r1}], [%r2];", 1
)


@pytest.mark.parametrize(
    ("message", "depends_on_memory"),
    [
        ("a tensor reduction is illegal for its element type", False),
        ("a bulk copy has an illegal size", False),
        ("a tensor map is illegal", True),
        ("a shared address is out of bounds", True),
    ],
)
def test_no_missing_wait_explains_an_illegal_instruction(message, depends_on_memory):
    failure = Failure(Identity("emulator", Symptom.FAULT), CASE, None, message, fault_at=AT)
    assert faulting_operation(failure).uses_local_memory is depends_on_memory


def test_ir_that_cannot_be_read_back_leaves_the_instruction_as_the_culprit(monkeypatch):
    monkeypatch.setattr(IrLevel, "generic", "")
    failure = Failure(
        Identity("emulator", Symptom.FAULT), CASE, None, "an address is misaligned", fault_at=AT
    )
    unreadable = IrLevel(None, None, None, None, 0)
    assert faulting_operation(failure, unreadable).culprit.operation == "`cp.reduce.async.bulk`"
