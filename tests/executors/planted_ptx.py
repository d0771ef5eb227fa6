"""The installed Triton with faults planted in its PTX, and kernels that meet them."""

from tests.stacks.cases import COPY, copying
from tritonfuzz.stacks import Stack

HOOK = r"""
import os
import re
import sys

from triton.backends.nvidia.compiler import CUDABackend
from triton.runtime import cache

EDITS = {"maximum": (r"\bmax\.s32\b", "min.s32"), "barrier": (r"\bbar\.sync\s+0;", "")}


def make_ptx(*arguments, right=CUDABackend.make_ptx):
    ptx = right(*arguments)
    for fault in os.environ.get("PLANTED", "").split():
        ptx = re.sub(*EDITS[fault], ptx)
    return ptx


CUDABackend.make_ptx = make_ptx

# Hashing Triton's library, and importing torch where nothing launches, would take most of a test's time.
cache.triton_key = lambda: "planted"
if re.match(r'{"role": "(compiler|interpreter)"', sys.argv[-1]):
    sys.modules["tritonfuzz_worker.kernels"].avoid_torch({"imports": (), "setup": ""})
"""
"""Of the faults named in $PLANTED, `maximum` takes the minimum, and `barrier` drops them all."""

MAXIMUM = copying("y = x * 3 + 1\n" + COPY.format("tl.maximum(y, n) + i"), range(128))
TOTAL = copying("total = tl.sum(x, 0)\n" + COPY.format("x * 3 + total"), range(128))
"""Its four warps pass their sums through shared memory."""
UNUSED_TOTAL = copying("total = tl.sum(x, 0)\n" + COPY.format("tl.where(n > 5, total, x)"), range(128))


def ptx_stack(*faults):
    return Stack(setup=HOOK, environment={"PLANTED": " ".join(faults)})
