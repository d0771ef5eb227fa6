"""The `ttng` dialect: mbarriers, TMA, tensor memory, and the tensor cores of Hopper and Blackwell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...case import Array
from ...semantics import Unknown
from ...semantics.turns import BarrierPhases
from ..evaluator import IrScope, meaning, segments
from ..local_memory import LocalView
from ..memory import StridedTensor
from ..syntax import IrOperation
from ..values import IrValue, junk, unsigned
from .control import no_effect
from .descriptors import DescribedBlock
from .dots import product, scaled_product
from .local import sliced

_SCRATCH_BASE = 0x7E00_0000_0000
_PADDED_FP4 = 14
_LANES = 32

meaning(
    "ttng.fence_async_shared ttng.tensormap_fenceproxy_acquire ttng.async_tma_store_wait ttng.inval_barrier "
    "ttng.cluster_arrive ttng.cluster_wait ttng.cluster_barrier ttng.fence_mbarrier_init_release_cluster "
    "ttng.tmem_wait",
    tokens=False,
)(no_effect)


@meaning("ttng.warp_group_dot_wait ttng.dot_wait ttng.reinterpret_tensor_descriptor")
def forward(scope: IrScope, op: IrOperation, *operands: IrValue) -> tuple[IrValue, ...]:
    return operands


def _key(barrier: LocalView) -> tuple[int, int]:
    return id(barrier.cells), int(barrier.positions.flat[0])


def phases_of(scope: IrScope, barrier: LocalView) -> BarrierPhases:
    if _key(barrier) not in scope.launch.barriers:
        raise Unknown("an mbarrier that no operation has initialised")
    return scope.launch.barriers[_key(barrier)]


def warps_of(scope: IrScope, op: IrOperation) -> int:
    """How many warps run the operation: those of its partition, or else the kernel's."""
    launch = scope.launch
    if launch.turns:
        operations = list(launch.module.kernel.walk())
        if op not in operations:
            raise Unknown("an arrival at an mbarrier in a function that a partition calls")
        for split in (each for each in operations if each.name == "ttg.warp_specialize"):
            regions = split.regions[1][0].operations[-1].regions
            for region, warps in zip(regions, split.integers("partitionNumWarps"), strict=True):
                if any(op in each.walk() for block in region for each in block.operations):
                    return warps
    return launch.module.root.integer("ttg.num-warps")


def _predicate(operands: Sequence[IrValue]) -> bool:
    """Returns whether an operation runs, given operands among which only its predicate is a boolean."""
    return all(x for x in operands if getattr(x, "dtype", None) == np.bool_)


@meaning("ttng.init_barrier")
def init_barrier(scope: IrScope, op: IrOperation, barrier: LocalView) -> None:
    scope.launch.barriers[_key(barrier)] = BarrierPhases(op.integer("count"))


@meaning("ttng.barrier_expect")
def expect(scope: IrScope, op: IrOperation, barrier: LocalView, runs: Array) -> None:
    if runs:
        phases_of(scope, barrier).update(arrivals=1, bytes_due=op.integer("size"))


@meaning("ttng.arrive_barrier ttng.tc_gen5_commit")
def arrive(scope: IrScope, op: IrOperation, barrier: LocalView, *rest: IrValue) -> None:
    if _predicate(rest):
        phases_of(scope, barrier).update(arrivals=op.integer("count", default=1))


@meaning("ttng.async_copy_mbarrier_arrive")
def arrive_after_copies(scope: IrScope, op: IrOperation, barrier: LocalView) -> None:
    """Unless it is told not to, each thread first adds the arrival that it then makes."""
    if op.flag("noIncrement"):
        phases_of(scope, barrier).update(arrivals=_LANES * warps_of(scope, op))


@meaning("ttng.wait_barrier")
def wait(scope: IrScope, op: IrOperation, barrier: LocalView, parity: Array, *rest: IrValue) -> None:
    """Only another partition can be behind, since every copy and product has taken effect already."""
    if scope.launch.turns and _predicate(rest):
        phases = phases_of(scope, barrier)
        scope.launch.turns.wait_until(lambda: phases.parity != int(parity) & 1)


@meaning("ttg.global_scratch_alloc")
def allocate_scratch(scope: IrScope, op: IrOperation) -> np.int64:
    """Only tensor maps are kept there, apart from the bytes of global memory."""
    start = scope.launch.scratch_end
    scope.launch.scratch_end += op.integer("nbytes")
    return np.int64(_SCRATCH_BASE + start)


@meaning("ttng.tensormap_create")
def create_tensor_map(scope: IrScope, op: IrOperation, *operands: Array) -> None:
    """Its sizes and strides begin with the innermost axis, whose stride is left out."""
    (address,), (base,), _, sizes, strides, _ = segments(op, operands)
    shape = [int(each) for each in reversed(sizes)]
    if op.integer("elem_type") == _PADDED_FP4:
        shape[-1] //= 2
    steps = (*map(int, reversed(strides)), op.operand_types[1].pointee.dtype.numpy.itemsize)
    scope.launch.tensor_maps[int(address)] = StridedTensor(
        int(base), tuple(shape), steps, op.integer("fill_mode") == 1
    )


@meaning("ttng.async_tma_copy_global_to_local ttng.async_tma_gather")
def copy_in(scope: IrScope, op: IrOperation, descriptor: IrValue, *rest: IrValue) -> None:
    *offsets, barrier, view, runs = rest
    if runs:
        values = DescribedBlock(scope, descriptor, op.operand_types[0], offsets).load()
        view.write(values)
        phases_of(scope, barrier).update(bytes_due=-values.nbytes)


@meaning("ttng.async_tma_copy_local_to_global ttng.async_tma_scatter ttng.async_tma_reduce")
def copy_out(scope: IrScope, op: IrOperation, descriptor: IrValue, *rest: IrValue) -> None:
    *offsets, view = rest
    block = DescribedBlock(scope, descriptor, op.operand_types[0], offsets)
    if "kind" in op.attributes:
        block.reduce(op.integer("kind"), view.read())
    else:
        block.store(view.read())


@meaning("ttng.clc_try_cancel")
def try_cancel(scope: IrScope, op: IrOperation, response: LocalView, barrier: LocalView) -> None:
    """A request to take over another program's work may always be refused, and here it is."""
    phases_of(scope, barrier).update(bytes_due=-response.read().nbytes)


@meaning("ttng.clc_try_cancel_sync ttng.clc_load_result")
def refusal(scope: IrScope, op: IrOperation, *operands: IrValue) -> tuple[None]:
    return (None,)


@meaning("ttng.clc_is_canceled")
def is_canceled(scope: IrScope, op: IrOperation, response: None) -> np.bool_:
    return np.False_


@meaning("ttng.clc_get_program_id")
def canceled_program(scope: IrScope, op: IrOperation, response: None) -> Array:
    return junk(op.type.dtype)


@meaning("ttng.tmem_load", tokens=False)
def tensor_memory_load(scope: IrScope, op: IrOperation, view: LocalView) -> Array:
    if "redOp" in op.attributes:
        raise Unknown("a load from tensor memory that reduces")
    return view.read()


@meaning("ttng.tmem_store", tokens=False)
def tensor_memory_store(scope: IrScope, op: IrOperation, view: LocalView, values: Array, runs: Array) -> None:
    if runs:
        view.write(values)


@meaning("ttng.tmem_copy")
def tensor_memory_copy(
    scope: IrScope, op: IrOperation, source: LocalView, view: LocalView, *barrier: LocalView
) -> None:
    if source.positions.shape != view.positions.shape:
        raise Unknown("a copy of scales into tensor memory")
    view.write(source.read())
    for each in barrier:
        phases_of(scope, each).update(arrivals=1)


@meaning("ttng.tmem_subslice")
def tensor_memory_slice(scope: IrScope, op: IrOperation, view: LocalView) -> LocalView:
    offsets = [0] * view.positions.ndim
    offsets[op.integer("dim", default=-1)] = op.integer("N" if "N" in op.attributes else "offset")
    return sliced(view, offsets, op.type.shape)


def _accumulate(scope: IrScope, view: LocalView, controls: Sequence[IrValue], compute: Any) -> None:
    """The controls are whether to add to the accumulator, whether to run, barriers, and their predicates."""
    adds, runs, *rest = controls
    if runs:
        view.write(compute(view.read() if adds else np.zeros_like(view.read())))
    barriers = [x for x in rest if isinstance(x, LocalView)]
    for barrier, arrives in zip(barriers, rest[len(barriers) :] or [True] * len(barriers), strict=True):
        if runs and arrives:
            phases_of(scope, barrier).update(arrivals=1)


@meaning("ttng.tc_gen5_mma", tokens=False)
def mma(
    scope: IrScope, op: IrOperation, a: LocalView, b: LocalView, d: LocalView, *controls: IrValue
) -> None:
    left, right = (unsigned(x.read()) if op.flag("is_unsigned") else x.read() for x in (a, b))
    _accumulate(scope, d, controls, lambda c: product(left, right, c, is_tf32=True))


@meaning("ttng.tc_gen5_mma_scaled", tokens=False)
def scaled_mma(scope: IrScope, op: IrOperation, *operands: IrValue) -> None:
    a, b, d, a_scale, b_scale, *controls = operands
    matrices, scales = (a.read(), b.read()), (a_scale.read(), b_scale.read())
    formats = op.integer("a_type"), op.integer("b_type")
    _accumulate(scope, d, controls, lambda c: scaled_product(matrices, formats, scales, c))
