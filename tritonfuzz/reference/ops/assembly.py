"""Inline assembly. A call that is in the table of forms has that meaning.

Any other PTX that needs only its operands and global memory is run with the emulator's instructions, and the
rest is opaque.
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from ...case import DType
from ...semantics.assembly import block_of, forms_of, registers
from ...semantics.errors import Unknown
from ...semantics.values import Tensor
from ..errors import require
from ..run import KernelRun, operation
from ..values import KernelValue
from .access import load, store
from .casts import to_tensor
from .opaque import opaque
from .promotion import common_shape
from .shape import spread


@operation("inline_asm_elementwise")
def inline_asm_elementwise(
    run: KernelRun,
    asm: str,
    constraints: str,
    args: KernelValue,
    dtype: KernelValue,
    is_pure: bool,
    pack: int,
) -> KernelValue:
    types = dtype if isinstance(dtype, tuple) else (dtype,)
    require(
        isinstance(asm, str)
        and isinstance(constraints, str)
        and isinstance(args, tuple)
        and all(isinstance(each, DType) for each in types)
        and isinstance(pack, int)
        and pack > 0,
        "the assembly is miscalled",
    )
    operands = [to_tensor(x) for x in args]
    shape = common_shape(*operands)
    require(not shape or prod(shape) % pack == 0, "the tensor does not divide into packs")
    results = _by_the_table(run, asm, constraints, operands, types, pack)
    results = results or _emulated(run, asm, constraints, operands, types, pack, is_pure)
    if results is None:
        results = tuple(opaque(run, each, *args) for each in types)
        if not is_pure and not run.analysing:
            # Impure assembly may hold a barrier. Assume that it does, so that no false race is reported.
            run.memory.barrier()
    return results if isinstance(dtype, tuple) else results[0]


def _by_the_table(
    run: KernelRun, asm: str, constraints: str, operands: list[Tensor], types: tuple[DType, ...], pack: int
) -> tuple[Tensor, ...] | None:
    forms, given = forms_of(asm, constraints), [x.dtype for x in operands]
    if not forms or any(each.is_pointer for each in (*types, *given)):
        return None
    if form := next((each for each in forms if each.takes(types, given, pack)), None):
        run.calls_out, shape = True, common_shape(*operands)
        return form.apply(types, [spread(x, shape) for x in operands])
    # What a compiler makes of registers that do not fit their constraints is no fault of its own.
    fitting = forms[0].instruction
    if any(
        registers(theirs, pack) != registers(ours, forms[0].pack)
        for theirs, ours in ((types, fitting.results), (given, fitting.operands))
    ):
        raise Unknown("the assembly has no meaning for types that disagree with its constraints")
    return None


def _emulated(
    run: KernelRun,
    asm: str,
    constraints: str,
    operands: list[Tensor],
    types: tuple[DType, ...],
    pack: int,
    is_pure: bool,
) -> tuple[Tensor, ...] | None:
    """A combiner is recorded as a list of primitives, which a block is not."""
    block = None if run.tracing else block_of(asm, constraints)
    if not block or not block.takes(types, [x.dtype for x in operands], pack, has_memory=True):
        return None
    if is_pure and "st" in block.accesses:
        raise Unknown("the assembly stores though it is declared pure, so the compiler may drop it")
    run.calls_out, shape = True, common_shape(*operands)
    if run.analysing:
        return tuple(Tensor(dtype, np.zeros(shape)) for dtype in types)
    operands = [spread(x, shape) for x in operands]
    if block.accesses:
        return block.apply_to(_KernelMemory(run, shape, is_pure), types, operands)
    return block.apply(types, operands, pack)


@dataclass(frozen=True)
class _KernelMemory:
    """A `BlockMemory` whose accesses are the kernel's own, and so are checked for overruns and races."""

    run: KernelRun
    shape: tuple[int, ...]
    is_pure: bool

    def _shaped(self, x: Tensor) -> Tensor:
        return x.moved(lambda array: array.reshape(self.shape))

    def load(self, pointer: Tensor, mask: Tensor, *, is_cached: bool) -> Tensor:
        loaded = load(self.run, self._shaped(pointer), self._shaped(mask), 0)
        if is_cached or self.is_pure:
            self.run.memory.take_for_constant(pointer, mask.values)
        return loaded.moved(np.ravel)

    def store(self, pointer: Tensor, mask: Tensor, value: Tensor) -> None:
        store(self.run, self._shaped(pointer), self._shaped(value), self._shaped(mask))
