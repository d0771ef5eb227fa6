"""Products and casts in microscaling formats, where a block of elements shares a scale."""

from __future__ import annotations

import ast

import numpy as np

from ...case import DType, dtypes
from ...semantics.errors import Invalid, Mistake
from ...semantics.primitives.dot import FP8_BITS, multiply_accumulate
from ...semantics.primitives.functions import magnitude
from ...semantics.primitives.scaled import apply_scale, decode_e8m0, unpack_e2m1, unsigned_scale
from ...semantics.primitives.shape import permute, reshape, split_pairs
from ...semantics.values import Tensor, undefined_where
from ..errors import require
from ..ops import OPERATORS, constant, convert
from ..ops.casts import cast
from ..ops.dot import accumulator
from ..ops.shape import block, spread, trans, wrap_axis
from ..run import KernelRun
from ..values import KernelValue
from .names import builtin
from .shared import SharedView

_FP8 = {"e4m3": dtypes.float8e4nv, "e5m2": dtypes.float8e5}
_E8M0_ONE = 127
_LEAST_BLOCK = 8
"""Triton refuses a compact scale whose blocks have fewer elements."""
_E2M1_STEPS = (
    (ast.Gt, 0.25),
    (ast.GtE, 0.75),
    (ast.Gt, 1.25),
    (ast.GtE, 1.75),
    (ast.Gt, 2.5),
    (ast.GtE, 3.5),
    (ast.Gt, 5.0),
)
"""The magnitudes at which the code of e2m1 rises by one. A tie goes to the even code."""


def _bytes(run: KernelRun, x: KernelValue) -> Tensor:
    require(block(x).dtype.bits == 8, "microscaling formats are kept in bytes")
    return cast(run, x, dtypes.uint8, bitcast=True)


def _decoded(run: KernelRun, x: KernelValue, format: str, packed_axis: int) -> Tensor:
    if format == "e2m1":
        return unpack_e2m1(_bytes(run, x), packed_axis)
    require(format in _FP8 and block(x).dtype.bits == 8, f"there is no such operand in format {format!r}")
    return convert(cast(run, x, _FP8[format], bitcast=True), dtypes.float32)


def _factors(run: KernelRun, scale: KernelValue, shape: tuple[int, ...], axis: int) -> Tensor:
    """Decodes a scale, and repeats it along the axis so that each element has its own."""
    if not isinstance(scale, Tensor):
        is_float = isinstance(scale, float)
        scale = constant(
            _E8M0_ONE if scale is None else scale, dtypes.float8e4nv if is_float else dtypes.uint8
        )
    if scale.values.size == 1:
        scale = spread(reshape(scale, ()), shape)
    sizes = scale.shape
    fits = len(sizes) == len(shape) and (*sizes[:axis], shape[axis], *sizes[axis + 1 :]) == shape
    require(fits and shape[axis] >= sizes[axis], "the scale differs from its operand in shape")
    if scale.dtype.is_float:
        factor = unsigned_scale(convert(scale, dtypes.float32))
    else:
        factor = decode_e8m0(_bytes(run, scale))
    before, after = sizes[: axis + 1], sizes[axis + 1 :]
    repeated = spread(reshape(factor, (*before, 1, *after)), (*before, shape[axis] // sizes[axis], *after))
    return reshape(repeated, shape)


def _operand(run: KernelRun, x: Tensor, scale: KernelValue, format: str, rows: int) -> Tensor:
    """Decodes and scales an operand whose last axis is the contracted one. Its shape shows its packing."""
    last = len(x.shape) - 1
    x = _decoded(run, x, format, last if x.shape[-2] == rows else last - 1)
    return apply_scale(x, _factors(run, scale, x.shape, last), dtypes.bfloat16)


@builtin("cdna4.mfma_scaled", "gfx1250.wmma_scaled")
def scaled_product(
    run: KernelRun,
    a: KernelValue,
    a_scale: KernelValue,
    a_format: str,
    b: KernelValue,
    b_scale: KernelValue,
    b_format: str,
    acc: KernelValue,
    cd_regclass: str | None = None,
) -> Tensor:
    require(min(len(block(x).shape) for x in (a, b, acc)) >= 2, "a scaled product needs matrices")
    left = _operand(run, a, a_scale, a_format, acc.shape[-2])
    right = trans(run, _operand(run, trans(run, b), b_scale, b_format, acc.shape[-1]))
    start = accumulator(left, right, acc, dtypes.float32)
    if run.analysing:
        return start
    return run.sums.note(multiply_accumulate(left, right, start, "ieee", FP8_BITS, run.dots.flushes_halves))


def _is_expansion(factors: Tensor, axis: int) -> bool:
    """Whether the defined factors are equal within each block along the axis."""
    if factors.shape[axis] % _LEAST_BLOCK:
        return False
    rows = np.moveaxis(np.ma.masked_where(factors.full_bound > 0, factors.values), axis, -1)
    return not np.ma.filled(np.ma.ptp(rows.reshape(-1, _LEAST_BLOCK), axis=1), 0).any()


@builtin("cdna3.scaled_upcast")
def scaled_upcast(
    run: KernelRun, src: KernelValue, scale: KernelValue, elem_type: DType, axis: int | None = None
) -> Tensor:
    """A scale with the result's shape must repeat one value for each block, as a compact one does.

    For float8 only the layout says along which axis the blocks lie, so any axis is accepted.
    """
    require(elem_type in (dtypes.float16, dtypes.bfloat16), "a scaled upcast gives float16 or bfloat16")
    require(block(src).dtype.is_fp8 == (axis is None), "an axis is given for packed e2m1, and only then")
    along = wrap_axis(-1 if axis is None else axis, len(src.shape))
    x = convert(src, dtypes.float32) if axis is None else _decoded(run, src, "e2m1", along)
    factors, axes = _factors(run, block(scale), x.shape, along), range(len(x.shape))
    if not run.analysing and not any(
        _is_expansion(factors, each) for each in axes if axis is None or each == along
    ):
        raise Invalid(f"a scale differs within a block of {_LEAST_BLOCK} elements", Mistake.UNEVEN_SCALE)
    return apply_scale(x, factors, elem_type)


@builtin("cdna4.scaled_downcast")
def scaled_downcast(
    run: KernelRun, input: KernelValue, scale: KernelValue, format: str, axis: int = -1
) -> Tensor:
    require(block(input).dtype.is_float and format in (*_FP8, "e2m1"), f"there is no downcast to {format!r}")
    axis = wrap_axis(axis, len(input.shape))
    # Dividing by a power of two is multiplying by the one with the opposite exponent.
    inverse = OPERATORS[ast.Sub](run, constant(2 * _E8M0_ONE, dtypes.uint8), _bytes(run, scale))
    x = apply_scale(convert(input, dtypes.float32), _factors(run, inverse, input.shape, axis), dtypes.float32)
    return convert(x, _FP8[format]) if format in _FP8 else _packed(run, _e2m1_codes(run, x), axis)


def _e2m1_codes(run: KernelRun, x: Tensor) -> Tensor:
    """Rounds to the nearest code. What lies beyond the largest, 6, is undefined."""
    size = magnitude(x)
    sign = OPERATORS[ast.Lt](run, cast(run, x, dtypes.int32, bitcast=True), 0)
    code = OPERATORS[ast.Mult](run, convert(sign, dtypes.uint8), constant(8, dtypes.uint8))
    for comparison, step in _E2M1_STEPS:
        code = OPERATORS[ast.Add](run, code, convert(OPERATORS[comparison](run, size, step), dtypes.uint8))
    return Tensor(code.dtype, code.values, code.bound + undefined_where(size.values > 6))


def _packed(run: KernelRun, codes: Tensor, axis: int) -> Tensor:
    """Packs each two four-bit codes along the axis into a byte, the first in the low bits."""
    shape = codes.shape
    pairs = reshape(codes, (*shape[:axis], shape[axis] // 2, 2, *shape[axis + 1 :]))
    low, high = split_pairs(permute(pairs, (*range(axis + 1), *range(axis + 2, len(shape) + 1), axis + 1)))
    packed: Tensor = OPERATORS[ast.Add](run, low, OPERATORS[ast.Mult](run, high, constant(16, dtypes.uint8)))
    return packed


@builtin("cdna4.load_shared_fp4_repacked")
def load_shared_fp4_repacked(run: KernelRun, mem_desc: KernelValue, layout: KernelValue) -> Tensor:
    """Loads e2m1 that is packed along M or N, and packs it along K."""
    view = SharedView.checked(mem_desc)
    last = len(view.shape) - 1
    require(last in (1, 2) and view.dtype.is_int, "the operation needs a matrix of bytes")
    outer, depth = ((last - 1, last), (last, last - 1))[layout.attribute("operand_index")]
    codes = _e2m1_codes(run, unpack_e2m1(_bytes(run, view.load(run)), outer))
    return cast(run, _packed(run, codes, depth), view.dtype, bitcast=True)
