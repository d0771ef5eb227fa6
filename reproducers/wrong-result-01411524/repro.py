"""Wrong result with dot, num_ctas (TritonGPUAccelerateMatmul)

Found by tritonfuzz with Triton 3.9.0, on NVIDIA H200.
"""

import os
import sys

import torch
import triton
import triton.language as tl

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


@triton.jit
def kernel(x_ptr, y_ptr, out_ptr):
    x = tl.load(y_ptr + (tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]))
    y = tl.load(x_ptr + 1 + x)
    tl.store(out_ptr + (tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]), tl.dot(y, y, input_precision='tf32x3'))


def tensor(values, dtype):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def check(name, result, expected):
    """Every lane must match exactly, the sign of a zero too. None stands for any value."""
    actual = result.tolist()
    wrong = [i for i, want in enumerate(expected) if want is not None and repr(actual[i]) != repr(want)]
    shown = slice(wrong[0] // 16 * 16, wrong[0] // 16 * 16 + 16) if wrong else slice(0, 16)
    print(f"{name}: {len(wrong)} of {len(expected)} lanes are wrong. From lane {shown.start}:")
    print("  expected", expected[shown])
    print("  actual  ", actual[shown])
    return not wrong


def main():
    if DEVICE != "cpu" and not torch.cuda.is_available():
        print("This needs a cuda device.")
        return 2
    x_ptr = tensor(([0, 1, 2, 3, 4, 5, 6] * 140)[:977], torch.float32)
    y_ptr = tensor([
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 64, 65, 66, 67, 68, 69, 70, 71, 72,
        73, 74, 75, 76, 77, 78, 79, 128, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138, 139, 140,
        141, 142, 143, 192, 193, 194, 195, 196, 197, 198, 199, 200, 201, 202, 203, 204, 205, 206,
        207, 256, 257, 258, 259, 260, 261, 262, 263, 264, 265, 266, 267, 268, 269, 270, 271, 320,
        321, 322, 323, 324, 325, 326, 327, 328, 329, 330, 331, 332, 333, 334, 335, 384, 385, 386,
        387, 388, 389, 390, 391, 392, 393, 394, 395, 396, 397, 398, 399, 448, 449, 450, 451, 452,
        453, 454, 455, 456, 457, 458, 459, 460, 461, 462, 463, 512, 513, 514, 515, 516, 517, 518,
        519, 520, 521, 522, 523, 524, 525, 526, 527, 576, 577, 578, 579, 580, 581, 582, 583, 584,
        585, 586, 587, 588, 589, 590, 591, 640, 641, 642, 643, 644, 645, 646, 647, 648, 649, 650,
        651, 652, 653, 654, 655, 704, 705, 706, 707, 708, 709, 710, 711, 712, 713, 714, 715, 716,
        717, 718, 719, 768, 769, 770, 771, 772, 773, 774, 775, 776, 777, 778, 779, 780, 781, 782,
        783, 832, 833, 834, 835, 836, 837, 838, 839, 840, 841, 842, 843, 844, 845, 846, 847, 896,
        897, 898, 899, 900, 901, 902, 903, 904, 905, 906, 907, 908, 909, 910, 911, 960, 961, 962,
        963, 964, 965, 966, 967, 968, 969, 970, 971, 972, 973, 974, 975,
    ], torch.int32)
    out_ptr = tensor([96] * 256, torch.float32)
    try:
        kernel[(1,)](x_ptr, y_ptr, out_ptr, num_ctas=2)
    except Exception as error:
        if isinstance(error, triton.CompilationError | triton.OutOfResources) or "module 'triton" in str(error):
            print(f"This Triton does not accept the kernel: {error}")
            return 2
        print(f"FAIL: {error!r}")
        return 1
    ok = True
    expected = ([
        187.0, 148.0, 123.0, 112.0, 115.0, 118.0, 142.0, 187.0, 148.0, 123.0, 112.0, 115.0, 118.0,
        142.0, 187.0, 148.0, 148.0, 195.0, 158.0, 135.0, 126.0, 110.0, 115.0, 148.0, 195.0, 158.0,
        135.0, 126.0, 110.0, 115.0, 148.0, 195.0, 123.0, 158.0, 207.0, 172.0, 151.0, 116.0, 102.0,
        123.0, 158.0, 207.0, 172.0, 151.0, 116.0, 102.0, 123.0, 158.0, 112.0, 135.0, 172.0, 223.0,
        190.0, 136.0, 103.0, 112.0, 135.0, 172.0, 223.0, 190.0, 136.0, 103.0, 112.0, 135.0, 115.0,
        126.0, 151.0, 190.0, 243.0, 170.0, 118.0, 115.0, 126.0, 151.0, 190.0, 243.0, 170.0, 118.0,
        115.0, 126.0, 118.0, 110.0, 116.0, 136.0, 170.0, 218.0, 140.0, 118.0, 110.0, 116.0, 136.0,
        170.0, 218.0, 140.0, 118.0, 110.0, 142.0, 115.0, 102.0, 103.0, 118.0, 140.0, 183.0, 142.0,
        115.0, 102.0, 103.0, 118.0, 140.0, 183.0, 142.0, 115.0,
    ] * 3)[:256]
    ok &= check("out_ptr", out_ptr, expected)
    print("PASS" if ok else "FAIL")
    return 0 if ok else 1


if __name__ == "__main__":
    sys.exit(main())
