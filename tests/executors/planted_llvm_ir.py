"""The installed Triton with faults planted in the LLVM IR that it makes for AMD."""

from tests.stacks.cases import COPY, copying
from tritonfuzz.stacks import Stack, Target

HOOK = r"""
import os
import re
import sys

from triton.backends.amd.compiler import HIPBackend
from triton.runtime import cache

LDS = "ptr addrspace(3)"
EDITS = {
    "maximum": (r"llvm\.smax", "llvm.smin"),
    "promise": (r" = sub i32", " = sub nuw i32"),
    "barrier": (r".*call void @llvm\.amdgcn\.s\.barrier.*", ""),
    "alignment": (r"  ret void", f"  %lie = load i8, {LDS} inttoptr (i32 16 to {LDS}), align 64\n  ret void"),
    "unknown": (r"  ret void", '  call void asm sideeffect "s_icache_inv", ""()\n  ret void'),
}


def make_llir(*arguments, right=HIPBackend.make_llir):
    text, now = right(*arguments), "before" if os.environ.get("DISABLE_LLVM_OPT") else "after"
    for fault in os.environ["PLANTED"].split():
        name, _, when = fault.partition(":")
        if when in ("", now):
            text = re.sub(*EDITS[name], text)
    return text


HIPBackend.make_llir = staticmethod(make_llir)

# Hashing Triton's library, and importing torch where nothing launches, would take most of a test's time.
cache.triton_key = lambda: "planted" + os.environ["PLANTED"]
if re.match(r'{"role": "(compiler|interpreter)"', sys.argv[-1]):
    sys.modules["tritonfuzz_worker.kernels"].avoid_torch({"imports": (), "setup": ""})
"""
"""A fault in $PLANTED that ends in `:before` or `:after` is only on that side of LLVM's optimiser."""

GFX942 = Target.parse("hip:gfx942")
DIFFERENCE = copying(COPY.format("x - n"), range(64))
"""Some of its differences are negative, so `nuw` is false of them."""
WAVES_TOTAL = copying("total = tl.sum(x, 0)\n" + COPY.format("x * 3 + total"), range(256))
"""Its four waves pass their sums through LDS."""
TRANSPOSED = copying(COPY.format("tl.reshape(tl.trans(tl.reshape(x, [32, 32])), [1024])"), range(1024))
"""It goes through 4 KiB of LDS."""


def llvm_ir_stack(*faults):
    return Stack(device="none", setup=HOOK, environment={"PLANTED": " ".join(faults)})
