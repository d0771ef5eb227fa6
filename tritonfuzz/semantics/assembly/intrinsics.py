"""The functions of libdevice that are an instruction or two: directed roundings, and those on integers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...case import DType, dtypes
from ..primitives.libdevice import LIBDEVICE, LibraryFunction
from ..rounding import subnormal, underflowed
from ..values import Tensor, undefined_where
from .blocks import block_of
from .forms import types

_Overload = tuple[str, str, str]
"""A function's name, its signature such as `s32 = f32`, and its PTX."""

_ROUNDINGS = {"rn": "rn", "rz": "rz", "rd": "rm", "ru": "rp"}
_C_TYPES = {"float": "f32", "double": "f64", "int": "s32", "uint": "u32", "ll": "s64", "ull": "u64"}


def _one(name: str, opcode: str, signature: str) -> _Overload:
    return name, signature, f"{opcode} {', '.join(f'${n}' for n in range(len(signature.split()) - 1))};"


def _rounding() -> Iterator[_Overload]:
    for suffix, mode in _ROUNDINGS.items():
        for name, count in {"add": 2, "sub": 2, "mul": 2, "div": 2, "fma": 3, "rcp": 1, "sqrt": 1}.items():
            for t in ("f32", "f64"):
                yield _one(f"{name}_{suffix}", f"{name}.{mode}.{t}", f"{t} = {' '.join([t] * count)}")
        yield _one(f"double2float_{suffix}", f"cvt.{mode}.f32.f64", "f32 = f64")
        for real in ("float", "double"):
            for whole in ("int", "uint", "ll", "ull"):
                f, i = _C_TYPES[real], _C_TYPES[whole]
                # Triton gives the unsigned results a signed type.
                yield _one(f"{real}2{whole}_{suffix}", f"cvt.{mode}i.{i}.{f}", f"s{i[1:]} = {f}")
                if f == "f32" or i.endswith("64") or suffix == "rn":
                    yield _one(f"{whole}2{real}_{suffix}", f"cvt.{mode}.{f}.{i}", f"{f} = {i}")


def _others() -> Iterator[_Overload]:
    for t in ("s32", "u32", "s64", "u64"):
        yield _one("mulhi", f"mul.hi.{t}", f"{t} = {t} {t}")
    for t in ("s32", "u32"):
        yield _one("mul24", f"mul24.lo.{t}", f"{t} = {t} {t}")
        yield _one("sad", f"sad.{t}", f"{t} = {t} {t} u32")
        half = f".reg .b32 t; xor.b32 t, $1, $2; shr.{t} t, t, 1;"
        yield "hadd", f"{t} = {t} {t}", f"{half} and.b32 $0, $1, $2; add.s32 $0, $0, t;"
        yield "rhadd", f"{t} = {t} {t}", f"{half} or.b32 $0, $1, $2; sub.s32 $0, $0, t;"
    for bits in (32, 64):
        yield _one("brev", f"brev.b{bits}", f"s{bits} = s{bits}")
    yield "byte_perm", "s32 = s32 s32 s32", "and.b32 $0, $3, 0x7777; prmt.b32 $0, $1, $2, $0;"
    yield _one("saturatef", "cvt.sat.f32.f32", "f32 = f32")
    yield _one("rcp64h", "rcp.approx.ftz.f64", "f64 = f64")
    yield _one("float_as_uint", "mov.b32", "s32 = f32")
    yield "hiloint2double", "f64 = s32 s32", "mov.b64 $0, {$2, $1};"
    yield "double2loint", "s32 = f64", "mov.b64 {$0, _}, $1;"
    yield "double2hiint", "s32 = f64", "mov.b64 {_, $0}, $1;"


def _apply(overloads: dict[tuple[DType, ...], tuple[DType, str]], *operands: Tensor) -> Tensor:
    dtype, text = overloads[tuple(x.dtype for x in operands)]
    letters = ("l" if each.bits == 64 else "r" for each in (dtype, *(x.dtype for x in operands)))
    block = block_of(text, "=" + ",".join(letters))
    shape = np.broadcast_shapes(*(x.shape for x in operands))
    made = block and block.apply(
        [dtype], [x.moved(partial(np.broadcast_to, shape=shape)) for x in operands], 1
    )
    assert made
    # Triton links the library with float32's subnormals flushed, unless a launch says otherwise.
    unsure = sum(subnormal(x) for x in operands if x.dtype is dtypes.float32) > 0
    if dtype is dtypes.float32:
        unsure = unsure | underflowed(made[0])
    return Tensor(dtype, made[0].values, made[0].bound + undefined_where(unsure))


def _functions() -> dict[str, LibraryFunction]:
    named: dict[str, dict[tuple[DType, ...], tuple[DType, str]]] = {}
    for name, signature, text in (*_rounding(), *_others()):
        (result,), operands = map(types, signature.split("="))
        if name not in LIBDEVICE:
            named.setdefault(name, {})[operands] = result, text
    return {name: LibraryFunction(list(each), partial(_apply, each), False) for name, each in named.items()}


INTRINSICS = _functions()
