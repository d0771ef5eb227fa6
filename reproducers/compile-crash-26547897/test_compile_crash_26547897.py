"""Compiler crash in ConvertTritonGPUToLLVM with a plain copy: 'llvm.fptrunc' op result #0 must be
floating point LLVM type or LLVM dialect-compatible vector of floating point [...]

Found by tritonfuzz with Triton 3.9.0, compiling for cuda:90. It needs no GPU.
"""

import multiprocessing
import os
import signal
import sys
import time

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def kernel(out_ptr):
    tl.store(out_ptr, tl.full([], -2.7, tl.float8e4nv))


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
    out_ptr = torch.empty(1, dtype=torch.float8_e4m3fn)
    try:
        kernel.run(out_ptr, grid=(1,), warmup=True)
    except Exception as error:
        if isinstance(error, triton.CompilationError) or "module 'triton" in str(error):
            print(f"This Triton does not accept the kernel: {error}")
            sys.exit(2)
        raise


def resident_bytes(pid):
    """Of a process and of what it has started, such as ptxas."""
    try:
        with open(f"/proc/{pid}/statm") as statm, open(f"/proc/{pid}/task/{pid}/children") as children:
            own = int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            return own + sum(map(resident_bytes, children.read().split()))
    except OSError:
        return 0


def main():
    # In a child process, since the compiler may abort, hang or eat all memory.
    child = multiprocessing.get_context("fork").Process(target=compile_kernel)
    child.start()
    end = time.monotonic() + 21
    while child.exitcode is None:
        late = time.monotonic() > end
        if late or resident_bytes(child.pid) > 4 * 2**30:
            os.killpg(child.pid, signal.SIGKILL)
            limit = "no end after 21 s" if late else "more than 4 GiB of memory"
            print(f"expected the kernel to compile; actual: {limit}\nFAIL")
            return 1
        child.join(0.1)
    if child.exitcode not in (0, 2):
        print(f"expected the kernel to compile; actual: exit code {child.exitcode}\nFAIL")
        return 1
    if child.exitcode == 0:
        print("PASS")
    return child.exitcode


def test_kernel():
    status = main()
    if status == 2:
        pytest.skip("this needs a device or a feature that is missing")
    assert status == 0
