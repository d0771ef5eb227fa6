"""What the IR itself says of how addresses step along each axis of a tile.

The compiler cannot be blamed for missing contiguity that only run-time values bring about.
"""

from typing import NamedTuple, TypeAlias

from ..ir import IrOperation
from ..ir.data_flow import DataFlow
from .ttgir import GlobalAccess, Module

Strides: TypeAlias = tuple[int | None, ...]
"""The step along each axis in elements, or None where it depends on a run-time value."""

_SAME = {"ttg.convert_layout", "tt.broadcast", "arith.extsi", "arith.extui", "arith.trunci"}
_SUMS = {"arith.addi": 1, "tt.addptr": 1, "arith.subi": -1}
_ELEMENTWISE = ("arith.", "tt.load", "tt.mulhiui")
_LOOP_BOUNDS = 3
"""The operands of `scf.for` that come before the initial values."""
_MOST_STEPS = 400


class _StridedValue(NamedTuple):
    owner: IrOperation
    """The operation that gives it as a result, or has it as an argument of a region."""
    name: str


class StrideTracer:
    def __init__(self, module: Module) -> None:
        self._module = module
        # Sibling regions reuse the names of values, so an operand is the last value that had its name.
        self._operands: dict[IrOperation, list[_StridedValue | None]] = {}
        latest: dict[str, _StridedValue] = {}
        for op in module.operations:
            self._operands[op] = [latest.get(name) for name in op.operands]
            arguments = (name for region in op.regions for block in region for name in block.arguments)
            latest.update((name, _StridedValue(op, name)) for name in (*op.results, *arguments))
        self._known: dict[_StridedValue, Strides] = {}

    def evident_strides(self, access: GlobalAccess) -> Strides:
        self._known.clear()
        return self._operand(access.operation, access.address)

    def is_up_to_the_data(self, access: GlobalAccess, axis: int) -> bool:
        """Whether a loaded tile decides the step along an axis, and no hint says what it is."""
        if self.evident_strides(access)[axis] is not None:
            return False
        addresses = DataFlow(self._module.ir.kernel).upstream([access.operation.operands[access.address]])
        makers = [op for op in self._module.ir.kernel.walk() if addresses.intersection(op.results)]
        is_hinted = any("tt.contiguity" in op.attributes for op in makers)
        return not is_hinted and any("load" in op.name and op.type.kind == "tensor" for op in makers)

    def _operand(self, op: IrOperation, index: int) -> Strides:
        value, rank = self._operands[op][index], len(op.operand_types[index].shape)
        unknown = (None,) * rank
        if value is None or len(self._known) > _MOST_STEPS:
            return unknown
        if value not in self._known:
            self._known[value] = unknown
            is_result = value.name in value.owner.results
            self._known[value] = (
                self._computed(value.owner, rank) if is_result else self._carried(value)
            ) or unknown
        known = self._known[value]
        return known if len(known) == rank else unknown

    def _carried(self, value: _StridedValue) -> Strides | None:
        """A loop-carried value has the strides of its initial value, if each trip preserves them."""
        loop = value.owner
        if loop.name != "scf.for":
            return None
        body = loop.regions[0][0]
        if (index := body.arguments.index(value.name) - 1) < 0:
            return None
        self._known[value] = first = self._operand(loop, _LOOP_BOUNDS + index)
        last = self._operand(body.operations[-1], index)
        return tuple(a if a == b else None for a, b in zip(first, last, strict=True))

    def _computed(self, op: IrOperation, rank: int) -> Strides | None:
        if op.name == "tt.make_range":
            return (1,)
        if op.name == "tt.splat" or _splat_text(op):
            return (0,) * rank
        if op.name in _SAME:
            return self._operand(op, 0)
        if op.name == "tt.expand_dims":
            axis, inner = op.integer("axis"), self._operand(op, 0)
            return (*inner[:axis], 0, *inner[axis:])
        if op.name == "tt.trans":
            inner = self._operand(op, 0)
            return tuple(inner[axis] for axis in op.integers("order"))
        if len(op.operands) != 2 or not (op.name in _SUMS or op.name.startswith(_ELEMENTWISE)):
            return None
        pairs = list(zip(self._operand(op, 0), self._operand(op, 1), strict=True))
        if sign := _SUMS.get(op.name):
            return tuple(None if a is None or b is None else a + sign * b for a, b in pairs)
        if op.name == "arith.muli":
            for side, value in enumerate(self._operands[op]):
                if value and (factor := _splat_text(value.owner)).removeprefix("-").isdigit():
                    return tuple(step and step * int(factor) for step in self._operand(op, 1 - side))
        # Any other operation of two elements is constant where both are.
        return tuple(0 if pair == (0, 0) else None for pair in pairs)


def _splat_text(op: IrOperation) -> str:
    """Returns the one value that all elements of a constant have, and nothing for any other operation."""
    value = op.attributes["value"] if op.name == "arith.constant" else ""
    inside = value.partition("dense<")[2].partition(">")[0]
    return "" if inside.startswith(("[", '"')) else inside
