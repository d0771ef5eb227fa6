"""The mbarriers of AMD's gfx1250, at which each thread arrives, or each warp of a TDM copy."""

import numpy as np

from ...case import Array
from ..evaluator import IrScope, meaning
from ..local_memory import LocalView
from ..syntax import IrOperation
from .nvidia import init_barrier, phases_of, wait, warps_of

_LANES = 32

meaning("amdg.init_barrier")(init_barrier)
meaning("amdg.wait_barrier")(wait)


@meaning("amdg.arrive_barrier")
def arrive(scope: IrScope, op: IrOperation, barrier: LocalView) -> Array:
    """Returns the parity of the phase at which the threads arrive."""
    phases = phases_of(scope, barrier)
    parity = phases.parity
    phases.update(arrivals=op.integer("count", default=1) * _LANES * warps_of(scope, op))
    return np.asarray(parity, np.int32)


@meaning("amdg.async_copy_mbarrier_arrive")
def arrive_after_copies(scope: IrScope, op: IrOperation, barrier: LocalView) -> None:
    arrive(scope, op, barrier)
