"""`dot_scaled`: a matrix product of operands in microscaling formats."""

from ...case import DType, dtypes
from ...semantics.primitives.dot import ACCUMULATOR_BITS, FP8_BITS, multiply_accumulate
from ...semantics.primitives.scaled import apply_scale, decode_e8m0, unpack_e2m1, unsigned_scale
from ...semantics.primitives.shape import reshape
from ...semantics.values import Tensor
from ..errors import require
from ..run import KernelRun, operation
from ..values import KernelValue
from .casts import cast, convert
from .dot import accumulator
from .shape import block, spread, trans

_FORMATS = {
    "e4m3": dtypes.float8e4nv,
    "e5m2": dtypes.float8e5,
    "bf16": dtypes.bfloat16,
    "fp16": dtypes.float16,
}
_GROUPS = {dtypes.uint8: 32, dtypes.float8e4nv: 16}
"""How many elements share a scale of each type."""


def _operand(
    run: KernelRun, x: Tensor, scale: KernelValue, format: str, k_pack: bool, dtype: DType
) -> Tensor:
    """Decodes and scales an operand whose last axis is the contracted one."""
    if format == "e2m1":
        require(x.dtype is dtypes.uint8, "e2m1 is packed into uint8")
        x = unpack_e2m1(x, len(x.shape) - (1 if k_pack else 2))
    else:
        require(format in _FORMATS and k_pack, f"there is no such operand in format {format!r}")
        stored = _FORMATS[format]
        require(x.dtype in (stored, dtypes.integer_type(stored.bits, False)), f"{x.dtype} is not {format}")
        x = convert(cast(run, x, stored, bitcast=True), dtypes.float32)
    if scale is None:
        return apply_scale(x, Tensor(dtypes.float32, 1), dtype)
    require(block(scale).dtype in _GROUPS, "a scale is uint8 or float8e4nv")
    group = _GROUPS[scale.dtype]
    require((*scale.shape[:-1], scale.shape[-1] * group) == x.shape, f"{group} elements share a scale")
    scale = decode_e8m0(scale) if scale.dtype.is_int else unsigned_scale(convert(scale, dtypes.float32))
    return apply_scale(
        x, reshape(spread(reshape(scale, (*scale.shape, 1)), (*scale.shape, group)), x.shape), dtype
    )


@operation("dot_scaled")
def dot_scaled(
    run: KernelRun,
    lhs: KernelValue,
    lhs_scale: KernelValue,
    lhs_format: str,
    rhs: KernelValue,
    rhs_scale: KernelValue,
    rhs_format: str,
    acc: KernelValue = None,
    fast_math: bool = False,
    lhs_k_pack: bool = True,
    rhs_k_pack: bool = True,
    out_dtype: DType = dtypes.float32,
) -> Tensor:
    require(out_dtype is dtypes.float32, "dot_scaled gives float32")
    require(len(block(lhs).shape) == len(block(rhs).shape) in (2, 3), "dot_scaled needs matrices")
    formats = {lhs_format, rhs_format}
    dtype = dtypes.float16 if "fp16" in formats else dtypes.bfloat16
    a = _operand(run, lhs, lhs_scale, lhs_format, lhs_k_pack, dtype)
    b = trans(run, _operand(run, trans(run, rhs), rhs_scale, rhs_format, rhs_k_pack, dtype))
    acc = accumulator(a, b, acc, out_dtype)
    bits = ACCUMULATOR_BITS[out_dtype] if formats & {"fp16", "bf16"} else FP8_BITS
    if run.analysing:
        return block(acc)
    return run.sums.note(multiply_accumulate(a, b, acc, "ieee", bits, run.dots.flushes_halves))
