"""The interpreter fails: TypeError: ufunc 'left_shift' not supported for the input types,...

Found by tritonfuzz with Triton 3.9.0, in the interpreter, with NumPy 2.5.2.
"""

import os
import signal
import sys
import traceback

os.environ["TRITON_INTERPRET"] = "1"

import torch
import triton
import triton.language as tl

DEVICE = "cpu"


@triton.jit
def kernel(x_ptr, out_ptr):
    i = tl.arange(0, 32)
    x = tl.load(x_ptr + i)
    tl.store(out_ptr + i, x.to(tl.float32, fp_downcast_rounding='rtz'))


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
    x_ptr = tensor(list(range(32)), torch.float64)
    out_ptr = tensor([96] * 32, torch.float32)
    signal.alarm(60)  # A crash may spoil memory, and then hang.
    try:
        kernel[(1,)](x_ptr, out_ptr)
    except Exception as error:
        if "TypeError" not in traceback.format_exc() or "module 'triton" in str(error):
            raise
        print(f"FAIL: {error!r}")
        return 1
    finally:
        signal.alarm(0)
    ok = True
    expected = [
        0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0, 16.0,
        17.0, 18.0, 19.0, 20.0, 21.0, 22.0, 23.0, 24.0, 25.0, 26.0, 27.0, 28.0, 29.0, 30.0, 31.0,
    ]
    ok &= check("out_ptr", out_ptr, expected)
    print("PASS" if ok else "Cannot run: the result is wrong, but the bug is a crash.")
    return 0 if ok else 2


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception as error:  # The bug does not show in this way.
        print(f"Cannot run: {type(error).__name__}: {error}")
        sys.exit(2)
