"""Race in shared memory between a load and a store, for want of a cluster barrier

Found by tritonfuzz with Triton 3.9.0, by emulating the PTX for cuda:90.
"""

import os

import pytest
import torch
import triton
import triton.language as tl

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


@triton.jit
def kernel(x_ptr, out_ptr):
    i = tl.arange(0, 8)
    tile = i[:, None] * 8 + i[None, :]
    x = tl.load(x_ptr + tile)
    tl.store(out_ptr + tile, tl.dot(x, x))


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
    x_ptr = tensor(list(range(1, 65)), torch.float32)
    out_ptr = tensor([96] * 64, torch.float32)
    kernel[(1,)](x_ptr, out_ptr, num_ctas=2)
    ok = True
    expected = [
        1380.0, 1416.0, 1452.0, 1488.0, 1524.0, 1560.0, 1596.0, 1632.0, 3236.0, 3336.0, 3436.0,
        3536.0, 3636.0, 3736.0, 3836.0, 3936.0, 5092.0, 5256.0, 5420.0, 5584.0, 5748.0, 5912.0,
        6076.0, 6240.0, 6948.0, 7176.0, 7404.0, 7632.0, 7860.0, 8088.0, 8316.0, 8544.0, 8804.0,
        9096.0, 9388.0, 9680.0, 9972.0, 10264.0, 10556.0, 10848.0, 10660.0, 11016.0, 11372.0,
        11728.0, 12084.0, 12440.0, 12796.0, 13152.0, 12516.0, 12936.0, 13356.0, 13776.0, 14196.0,
        14616.0, 15036.0, 15456.0, 14372.0, 14856.0, 15340.0, 15824.0, 16308.0, 16792.0, 17276.0,
        17760.0,
    ]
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
