"""The Tensor Data Mover of AMD's gfx1250, whose descriptors hold the place of the block that they copy."""

from dataclasses import dataclass, replace

import numpy as np

from ...case import Array
from ...semantics import Unknown
from ..evaluator import IrScope, meaning, segments
from ..local_memory import LocalView
from ..memory import StridedTensor
from ..syntax import IrOperation
from ..values import IrValue
from .control import no_effect
from .descriptors import DescribedBlock
from .nvidia import phases_of, warps_of

meaning("amdg.async_tdm_wait amdg.async_tdm_intrinsic_wait", tokens=False)(no_effect)


@dataclass(frozen=True)
class _Placed:
    tensor: StridedTensor
    corner: tuple[int, ...]
    runs: bool = True


def _placed(descriptor: IrValue) -> _Placed:
    return (
        descriptor if isinstance(descriptor, _Placed) else _Placed(descriptor, (0,) * len(descriptor.shape))
    )


@meaning("amdg.update_tensor_descriptor")
def update_descriptor(scope: IrScope, op: IrOperation, *operands: IrValue) -> _Placed:
    """Bounds count from the corner. Unless they are clamped, they move with it."""
    (descriptor,), steps, bounds, predicate = segments(op, operands)
    placed = _placed(descriptor)
    corner, shape = np.array(placed.corner), np.array(placed.tensor.shape)
    if steps:
        corner = corner + steps
        shape = shape if op.flag("clamp_bounds") else shape + steps
    if bounds:
        shape = corner + bounds
    if tuple(shape) != placed.tensor.shape and corner.min() < 0:
        raise Unknown("a TDM descriptor with bounds of its own before its base")
    tensor = replace(placed.tensor, shape=tuple(shape.tolist()))
    return _Placed(tensor, tuple(corner.tolist()), bool(predicate[0]) if predicate else placed.runs)


@meaning(
    "amdg.async_tdm_copy_global_to_local amdg.async_tdm_gather "
    "amdg.async_tdm_copy_local_to_global amdg.async_tdm_scatter",
    tokens=False,
)
def copy(scope: IrScope, op: IrOperation, descriptor: IrValue, *rest: IrValue) -> None:
    """A gather or a scatter has its rows before the view.

    Up to Triton 3.6 a copy has its offsets there, and its predicate after the view.
    """
    placed, (view, *barrier) = _placed(descriptor), [x for x in rest if isinstance(x, LocalView)]
    position = next(index for index, x in enumerate(rest) if x is view)
    runs = placed.runs and all(x for x in rest[position:] if not isinstance(x, LocalView))
    by_rows = op.name.endswith(("gather", "scatter"))
    if barrier and (by_rows or not runs or "warp_used_hint" in op.attributes):
        raise Unknown("a TDM copy that arrives at a barrier, though not all of its warps may copy")
    if not runs:
        return
    offsets: list[Array] = [np.asarray(each) for each in placed.corner]
    for axis, steps in enumerate(rest[:position]):
        offsets[axis] = offsets[axis] + steps
    block = DescribedBlock(scope, placed.tensor, op.operand_types[0], offsets)
    if op.name.endswith(("to_local", "gather")):
        view.write(block.load())
    else:
        block.store(view.read())
    if barrier:
        phases_of(scope, barrier[0]).update(arrivals=warps_of(scope, op))


@meaning("amdg.async_tdm_fused_copy_global_to_local", tokens=False)
def fused_copy(scope: IrScope, op: IrOperation, *operands: IrValue) -> None:
    """Its descriptors come first, and then as many views."""
    count = len(operands) // 2
    for descriptor, type, view in zip(operands[:count], op.operand_types, operands[count:], strict=False):
        if (placed := _placed(descriptor)).runs:
            view.write(
                DescribedBlock(scope, placed.tensor, type, list(map(np.asarray, placed.corner))).load()
            )


@meaning("amdg.tdm_prefetch")
def prefetch(scope: IrScope, op: IrOperation, *operands: IrValue) -> None:
    if op.results:
        raise Unknown("a TDM prefetch that returns its offsets")
