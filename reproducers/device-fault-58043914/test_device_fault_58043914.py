"""Gluon: The lowering to LLVM makes a store fault

Found by tritonfuzz with Triton 3.9.0, by emulating the PTX for cuda:90.
"""

import os
import threading

import pytest
import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


@gluon.jit
def kernel(out_ptr):
    layout: gl.constexpr = gl.DistributedLinearLayout([[1], [0], [2]], [[0], [0], [0], [0], [0]], [[0], [0]], [[0], [4]], [8])
    layout2: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0], cga_layout=[[1], [2]])
    i = gl.arange(0, 2, layout2)
    gl.store(gl.convert_layout(out_ptr + gl.arange(0, 2, layout=layout), i.type.layout), i)


def tensor(values, dtype):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def check(name, result, expected):
    """Every element must match exactly, the sign of a zero too. None stands for any value."""
    actual = result.tolist()
    wrong = [i for i, want in enumerate(expected) if want is not None and repr(actual[i]) != repr(want)]
    shown = slice(wrong[0] // 16 * 16, wrong[0] // 16 * 16 + 16) if wrong else slice(0, 16)
    print(f"{name}: {len(wrong)} of {len(expected)} elements are wrong. From element {shown.start}:")
    print("  expected", expected[shown])
    print("  actual  ", actual[shown])
    return not wrong


def main():
    if DEVICE != "cpu" and not torch.cuda.is_available():
        print("This needs a cuda device.")
        return 2
    out_ptr = tensor([96, 96], torch.int32)
    kernel.run(out_ptr, grid=(1,), warmup=True, num_ctas=4)  # Only compiles.
    watchdog = threading.Timer(60, lambda: (print("FAIL: no end", flush=True), os._exit(1)))
    watchdog.daemon = True
    watchdog.start()
    try:
        kernel[(1,)](out_ptr, num_ctas=4)
        out_ptr.cpu()  # Waits for the kernel.
    except triton.OutOfResources:
        raise
    except Exception as error:
        print(f"FAIL: {error!r}")
        return 1
    finally:
        watchdog.cancel()
    ok = True
    expected = [0, 1]
    ok &= check("out_ptr", out_ptr, expected)
    print("PASS" if ok else "FAIL")
    return 0 if ok else 1


def test_kernel():
    try:
        status = main()
    except Exception as error:  # The bug does not show in this way.
        pytest.skip(f"Cannot run: {type(error).__name__}: {error}")
    if status == 2:
        pytest.skip("Cannot run: the output says why.")
    assert status == 0
