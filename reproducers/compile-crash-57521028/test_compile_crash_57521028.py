"""Compiler crash in LLVM with atomic: Cannot select: t95: f64,ch =
AMDGPUISD::BUFFER_ATOMIC_SWAP<(volatile dereferenceable load store (s64) on %ir.9, [...]

Found by tritonfuzz with Triton 3.9.0, compiling for hip:gfx950. It needs no GPU.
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
def kernel(out_ptr, out_ptr2):
    i = tl.arange(0, 2)
    tl.store(out_ptr2 + i, tl.atomic_xchg(out_ptr + i, i))


class Driver:
    """Lets the JIT specialise and compile with no GPU."""

    def get_current_device(self):
        return 0

    def get_current_stream(self, device=None):
        return 0

    def get_current_target(self):
        return GPUTarget("hip", "gfx950", 64)


def compile_kernel():
    os.setpgid(0, 0)
    triton.runtime.driver.set_active(Driver())
    os.environ.setdefault("TRITON_HIP_LLD_PATH", "/bin/true")  # Nothing needs linking.
    out_ptr = torch.empty(2, dtype=torch.float64)
    out_ptr2 = torch.empty(2, dtype=torch.float64)
    try:
        kernel.run(out_ptr, out_ptr2, grid=(1,), warmup=True)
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
    end = time.monotonic() + 25
    while child.exitcode is None:
        late = time.monotonic() > end
        if late or resident_bytes(child.pid) > 4 * 2**30:
            os.killpg(child.pid, signal.SIGKILL)
            limit = "no end after 25 s" if late else "more than 4 GiB of memory"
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
