"""ConvertTritonGPUToLLVM emits an invalid llvm.fptrunc

Found by tritonfuzz with Triton 3.9.0, compiling for cuda:90. It needs no GPU.
"""

import multiprocessing
import os
import re
import signal
import sys
import tempfile
import time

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


def compile_kernel(log):
    os.dup2(log.fileno(), 2)
    sys.stderr = log
    os.setpgid(0, 0)
    triton.runtime.driver.set_active(Driver())
    out_ptr = torch.empty(1, dtype=torch.float8_e4m3fn)
    kernel.run(out_ptr, grid=(1,), warmup=True)


def is_refusal(log):
    """Whether this Triton only declined the kernel or the target, which is no crash."""
    if "Traceback" not in log or re.search("Assertion `|LLVM ERROR|UNREACHABLE", log):
        return False
    kernel = "triton.compiler.errors|OutOfResources|module 'triton"
    target = "0 compatible backends|option 'gpu-name'|(requires|not supported on) .target"
    if ", in compile\n" not in log or re.search(f"{kernel}|{target}", log):
        return True
    first = re.search(r"(\berror|Error) *: (?!Failures have).*|$", log)[0]
    return bool(re.search(r"(?i)unsupported|not (yet )?(supported|implemented)|(only|does not) support", first))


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
    log = tempfile.TemporaryFile("w+", errors="replace")
    child = multiprocessing.get_context("fork").Process(target=compile_kernel, args=[log])
    child.start()
    end = time.monotonic() + 45
    while child.exitcode is None:
        late = time.monotonic() > end
        if late or resident_bytes(child.pid) > 4 * 2**30:
            os.killpg(child.pid, signal.SIGKILL)
            limit = "no end after 45 s" if late else "more than 4 GiB of memory"
            print(f"Cannot run: {limit}, but the bug is a crash.")
            return 2
        child.join(0.1)
    if child.exitcode == 0:
        print("PASS")
        return 0
    log.seek(0)
    print(text := log.read())
    if child.exitcode == 1 and is_refusal(text):
        print(f"This Triton does not accept the kernel: {text.splitlines()[-1]}")
        return 2
    print(f"expected the kernel to compile; actual: exit code {child.exitcode}\nFAIL")
    return 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception as error:  # The bug does not show in this way.
        print(f"Cannot run: {type(error).__name__}: {error}")
        sys.exit(2)
