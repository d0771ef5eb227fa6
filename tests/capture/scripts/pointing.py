"""Every way to hand a kernel its memory or its code. The script checks each result itself."""

import collections
import ctypes
import dataclasses
import functools
import operator
import sys

import numpy
import pytest
import torch
import triton
import triton.language as tl
from triton.runtime.errors import OutOfResources


def named(name, kernel):
    made = triton.JITFunction(kernel.fn)
    made.__name__ = name
    return made


def numbers(count=8):
    return torch.arange(count, dtype=torch.float32, device="cuda")


def table(*addresses):
    return torch.tensor(addresses, device="cuda")


@triton.jit
def copy(src, dst, step):
    i = tl.arange(0, 4)
    tl.store(dst + i, tl.load(src + i * step))


class Handle:
    __slots__ = ("address", "dtype", "held")

    def __init__(self, address, held=None):
        self.address, self.dtype, self.held = address, torch.float32, held

    def data_ptr(self):
        return self.address


class Tagged(torch.Tensor):
    pass


x, out = numbers(), torch.empty(4, device="cuda")
named("backwards", copy)[(1,)](Handle(x.data_ptr() + 28, x), Handle(out.data_ptr()), -2)
assert out.tolist() == [7, 5, 3, 1]
assert x.as_subclass(Tagged).is_cuda
named("subclass", copy)[(1,)](x.as_subclass(Tagged)[4:], out, 1)
assert out.tolist() == [4, 5, 6, 7]
foreign = (ctypes.c_float * 8)()
if "on a GPU" not in sys.argv:  # A real launcher refuses host memory.
    named("foreign", copy)[(1,)](Handle(ctypes.addressof(foreign)), torch.empty(4, device="cuda"), 1)


@triton.jit
def by_number(address, typed: tl.pointer_type(tl.float32), scale):
    tl.store(typed, tl.load(address.to(tl.pointer_type(tl.float32))) * scale)


by_number[(1,)](x[3:].data_ptr(), out.data_ptr(), numpy.float64(2))
assert out[0] == 6


@triton.jit
def through_tables(outer, dst, WIDTH: tl.constexpr):
    inner = tl.load(outer).to(tl.pointer_type(tl.int64))
    address = tl.load(inner + tl.program_id(0))
    if address != 0:
        row = address.to(dst.dtype) + tl.arange(0, WIDTH)
        total = tl.sum(tl.load(row), 0)
        tl.store(dst + tl.program_id(0), total)


long = numbers(10_000)
rows = table(x.data_ptr(), 0, long[9000:].data_ptr())
out.zero_()
through_tables[(3,)](table(rows.data_ptr()), out, 4)
assert out.tolist() == [6, 0, 36006, 0]


@triton.jit
def makes_table(entries, first):
    tl.store(entries + 1, (first + 4).to(tl.int64))
    tl.store(tl.load(entries).to(first.dtype), 1.0)


@triton.jit
def fills(entries):
    tl.store(tl.load(entries + tl.program_id(0)).to(tl.pointer_type(tl.float32)) + tl.arange(0, 4), 9.0)


parts = [torch.empty(4, device="cuda"), numbers()]
made = table(parts[0].data_ptr(), 0)
makes_table[(1,)](made, parts[1])
assert made.tolist() == [parts[0].data_ptr(), parts[1][4:].data_ptr()]
fills[(2,)](made)
assert parts[0].tolist() == [9] * 4 and parts[1].tolist() == [0, 1, 2, 3] + [9] * 4

Pair = collections.namedtuple("Pair", "src dst")


@dataclasses.dataclass(frozen=True)
class Settings:
    step: int


@triton.jit
def copy_pair(pair, SETTINGS: tl.constexpr):
    copy(pair.src, pair.dst, SETTINGS.step)


@triton.jit
def records(nested, SETTINGS: tl.constexpr):
    copy_pair(nested[1], SETTINGS)


records[(1,)]((3, Pair(x, out)), Settings(2))
assert out.tolist() == [0, 2, 4, 6]


@tl.constexpr
def doubled(n):
    return 2 * n


@triton.jit
def wrapped(dst, F: tl.constexpr):
    tl.store(dst + tl.arange(0, doubled(2)), F(3))


wrapped[(1,)](out, (lambda n: n + 1, lambda n: n + 2)[1])
assert out.tolist() == [5] * 4
PRODUCT, WIDTHS = tl.constexpr(operator.mul), {"narrow": 2}


@tl.constexpr
def width():
    return WIDTHS.get("narrow")


@triton.jit
def callables(dst, F: tl.constexpr):
    tl.store(dst + tl.arange(0, width()), F(PRODUCT(2, 3)))


callables[(1,)](torch.empty(4, device="cuda"), functools.partial(functools.cache(lambda a, b: a + b), 1))


@triton.jit
def template(dst):
    tl.store(dst, VALUE)  # noqa: F821


for value in (11, 12):
    patched = named("patched", template)
    patched._unsafe_update_src(patched.src.replace("VALUE", str(value)))
    patched[(1,)](out)
    assert out[0] == value

cached = named("cached", copy).warmup(torch.float32, torch.float32, 2, grid=(1,))
cached[1, 1, 1](x.data_ptr(), out.data_ptr(), 2)
assert out.tolist() == [0, 2, 4, 6]
signature = {"src": "*fp32", "dst": "*fp32", "step": "i64"}
compiled = triton.compile(triton.compiler.ASTSource(named("precompiled", copy), signature))
compiled[1, 1, 1](x, out.data_ptr(), 1)
assert out.tolist() == [0, 1, 2, 3]


@triton.jit
def described(dst, SHAPE: tl.constexpr, KIND: tl.constexpr):
    tl.static_assert(KIND.type == tl.core.constexpr_type(tl.int32))
    tl.store(dst, tl.full([], SHAPE.value[1], KIND.value))


described[(1,)](out, (3, 4), tl.int32)
assert out[0] == 4


@triton.jit
def passes_on(src, dst):
    tl.store(dst, tl.load(src).to(tl.pointer_type(tl.float32)) + 1)


junk = table(2**41)
passes_on[(1,)](table(2**60), junk)
assert junk[0] == 2**60 + 4


@triton.jit
def undefined(dst, zero):
    tl.store(dst, 5 // zero)


undefined[(1,)](torch.zeros(1, dtype=torch.int32, device="cuda"), 0)


@triton.jit
def three(dst):
    tl.store(dst + tl.arange(0, 3), 1)


with pytest.raises(triton.CompilationError, match="power of 2"):
    named("warmed", three).warmup(torch.float32, grid=(1,))
with pytest.raises(TypeError):
    named("listed", copy)[(1,)](x, out, [1])
with pytest.raises(OutOfResources, match="threads"):
    named("crowded", copy)[(1,)](x, out, 1, num_warps=64)
three[(1,)](out)
