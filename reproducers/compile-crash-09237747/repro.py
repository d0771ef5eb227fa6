"""Compiler crash in TritonRewriteTensorPointer with block pointer: Currently we only support
tensor pointer usages inside a `scf::ForOp` or `scf::IfOp`, others such as [...]

Found by tritonfuzz with Triton 3.6.0, compiling for cuda:90. It needs no GPU.
"""

import multiprocessing
import os
import signal
import sys

import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def kernel(x_ptr, out_ptr):
    i = tl.arange(0, 1)
    x = tl.make_block_ptr(x_ptr, [5, 1], [1, 1], [0, 0], [1, 1], [1, 0])
    y = tl.zeros([1, 1], tl.int32)
    while tl.full([], False, tl.int1):
        x = tl.advance(x, [1, 0])
        y = tl.load(x)
    tl.store(out_ptr + (i[:, None] + i[None, :]), y)


class Driver:
    """Lets the JIT specialise and compile with no GPU."""

    def get_current_device(self):
        return 0

    def get_current_stream(self, device=None):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)


def compile_kernel():
    os.setpgid(0, 0)
    triton.runtime.driver.set_active(Driver())
    x_ptr = torch.empty(1, dtype=torch.int32)
    out_ptr = torch.empty(1, dtype=torch.int32)
    try:
        kernel.run(x_ptr, out_ptr, grid=(1,), warmup=True)
    except triton.CompilationError as error:
        print(f"This Triton does not accept the kernel: {error}")
        sys.exit(2)


def main():
    # In a child process, since the compiler may abort or hang.
    child = multiprocessing.get_context("fork").Process(target=compile_kernel)
    child.start()
    child.join(45)
    if child.exitcode is None:
        os.killpg(child.pid, signal.SIGKILL)
        print("expected the kernel to compile; actual: no end after 45 s\nFAIL")
        return 1
    if child.exitcode not in (0, 2):
        print(f"expected the kernel to compile; actual: exit code {child.exitcode}\nFAIL")
        return 1
    if child.exitcode == 0:
        print("PASS")
    return child.exitcode


if __name__ == "__main__":
    sys.exit(main())
