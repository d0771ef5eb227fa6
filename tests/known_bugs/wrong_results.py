"""Kernels that come out wrong on a Hopper GPU, from public reports. Three releases were measured."""

from .kit import case, holds, reads, updates, writes, wrong

WRONG_RESULTS = (
    wrong(
        "10270_negate_zero",
        case(
            """
@triton.jit
def kernel(src, out):
    i = tl.arange(0, 4)
    tl.store(out + i, (-tl.load(src + i)).to(tl.int32, bitcast=True))
""",
            src=holds("float32", [0.0, -0.0, 2.0, -5.0]),
            out=writes("int32", 4),
        ),
        bad=["3.0.0", "3.6.0"],
        good=["3.9.0"],
    ),
    wrong(
        "10574_mul_sum_wrong_axis_to_dot",
        case(
            """
@triton.jit
def kernel(a, b, out, N: tl.constexpr, AXIS: tl.constexpr):
    i = tl.arange(0, N)
    tile = i[:, None] * N + i[None, :]
    cube = tl.load(a + tile)[:, :, None] * tl.load(b + tile)[None, :, :]
    tl.store(out + tile, tl.sum(cube, AXIS))
""",
            a=reads("float32", 16, 16),
            b=reads("float32", 16, 16),
            out=writes("float32", 16, 16),
            N=16,
            AXIS=0,
        ),
        bad=["3.0.0", "3.6.0"],
        good=["3.9.0"],
    ),
    wrong(
        "11023_comprehension_variable_leaks",
        case(
            """
@triton.jit
def kernel(src, out):
    i = tl.arange(0, 8)
    v = tl.load(src + i)
    doubled = [v * 2 for v in (i, i + 100)]
    tl.store(out + i, v + doubled[0])
""",
            src=reads("int32", 8, low=1, high=9),
            out=writes("int32", 8),
        ),
        bad=["3.6.0", "3.9.0"],
        good=[],
    ),
    wrong(
        "11305_loop_update_differs_from_reduce",
        case(
            """
@triton.jit
def kernel(src, out, steps, OP: tl.constexpr, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)
    tile = src + r[:, None] * C + tl.arange(0, C)[None, :]
    state = tl.full([R], 1.0, tl.float32)
    for s in range(steps):
        part = tl.sum(tl.load(tile + s * R * C), 1)
        if OP == 0:
            state = state * part
        elif OP == 1:
            state = tl.maximum(state, part)
        else:
            state = state - part
    tl.store(out + r, state)
""",
            src=reads("float32", 3, 16, 128, low=0, high=1),
            out=writes("float32", 16),
            steps=3,
            OP=0,
            R=16,
            C=128,
        ),
        bad=["3.0.0", "3.6.0", "3.9.0"],
        good=[],
        culprit="TritonGPUOptimizeThreadLocality",
    ),
    wrong(
        "11406_softmax_last_axis",
        case(
            """
@triton.jit
def kernel(src, out, N: tl.constexpr):
    i = tl.arange(0, N)
    tile = i[:, None] * N + i[None, :]
    tl.store(out + tile, tl.softmax(tl.load(src + tile), dim=1))
""",
            src=reads("float32", 8, 8, low=-3, high=3),
            out=writes("float32", 8, 8),
            N=8,
        ),
        bad=["3.6.0"],
        good=["3.9.0"],
    ),
    wrong(
        "11544_rem_divisibility",
        case(
            """
@triton.jit
def kernel(table, out, AS_ADDRESS: tl.constexpr):
    row = tl.arange(0, 64)
    col = tl.arange(0, 32)
    pos = (row % (4 * (1 + row // 32)))[:, None] + col[None, :]
    if AS_ADDRESS:
        val = tl.load(table + pos)
    else:
        val = (pos < 16).to(tl.int32)
    tl.store(out + row[:, None] * 32 + col[None, :], val)
""",
            table=holds("int32", range(0, 192, 3)),
            out=writes("int32", 64, 32),
            AS_ADDRESS=False,
        ),
        bad=["3.0.0", "3.6.0"],
        good=["3.9.0"],
    ),
    wrong(
        "11656_flatten_reversed_inner_bounds",
        case(
            """
@triton.jit
def kernel(out, outer, lo, hi):
    lane = tl.arange(0, 32)
    total = lane
    for a in tl.range(outer, flatten=True):
        for b in range(lo, hi):
            total += a + 10
    tl.store(out + lane, total)
""",
            out=writes("int32", 32),
            outer=3,
            lo=7,
            hi=2,
        ),
        bad=["3.6.0"],
        good=["3.9.0"],
    ),
    wrong(
        "11691_shallow_dot_upcast_operand",
        case(
            """
@triton.jit
def kernel(a, packed, out, M: tl.constexpr):
    m, k, h, n = tl.arange(0, M), tl.arange(0, 16), tl.arange(0, 8), tl.arange(0, 32)
    lhs = tl.load(a + m[:, None] * 16 + k[None, :])
    byte = tl.load(packed + n[:, None] * 8 + h[None, :])
    nibbles = tl.join((byte & 15).to(lhs.dtype), (byte >> 4).to(lhs.dtype))
    tl.store(out + m[:, None] * 32 + n[None, :], tl.dot(lhs, tl.trans(tl.reshape(nibbles, [32, 16]))))
""",
            a=reads("float16", 16, 16, low=-3, high=3),
            packed=reads("int8", 32, 8, low=0, high=127),
            out=writes("float32", 16, 32),
            M=16,
        ),
        bad=["3.6.0"],
        good=["3.0.0", "3.9.0"],
    ),
    wrong(
        "11775_histogram_two_ctas",
        case(
            """
@triton.jit
def kernel(src, out, N: tl.constexpr):
    tl.store(out + tl.arange(0, 32), tl.histogram(tl.load(src + tl.arange(0, N)), 32))
""",
            src=reads("int32", 2048, low=0, high=31),
            out=writes("int32", 32),
            N=2048,
            num_ctas=2,
        ),
        bad=["3.0.0", "3.6.0"],
        good=["3.9.0"],
    ),
    wrong(
        "3580_chained_int8_dots",
        case(
            """
@triton.jit
def kernel(a, b, c, out, M: tl.constexpr):
    m, i = tl.arange(0, M), tl.arange(0, 64)
    rows, by_column = m[:, None] * 64 + i[None, :], i[:, None] + i[None, :] * 64
    middle = tl.dot(tl.load(a + rows), tl.load(b + by_column), out_dtype=tl.int32).to(tl.int8)
    tl.store(out + rows, tl.dot(middle, tl.load(c + by_column), out_dtype=tl.int32))
""",
            a=reads("int8", 16, 64, low=-1, high=1),
            b=reads("int8", 64, 64, low=-1, high=1),
            c=reads("int8", 64, 64, low=-1, high=1),
            out=writes("int32", 16, 64),
            M=16,
            num_warps=1,
        ),
        bad=["3.0.0"],
        good=["3.6.0", "3.9.0"],
    ),
    wrong(
        "4116_double_sum_3d",
        case(
            """
@triton.jit
def kernel(src, out, A: tl.constexpr, B: tl.constexpr, C: tl.constexpr):
    a = tl.arange(0, A)
    at = a[:, None, None] * B * C + tl.arange(0, B)[None, :, None] * C + tl.arange(0, C)[None, None, :]
    tl.store(out + a, tl.sum(tl.sum(tl.load(src + at), 2), 1))
""",
            src=reads("float32", 2, 2, 32, low=-9, high=9),
            out=writes("float32", 2),
            A=2,
            B=2,
            C=32,
            num_warps=1,
        ),
        bad=["3.0.0"],
        good=["3.6.0", "3.9.0"],
    ),
    wrong(
        "4362_reverse_scan_short",
        case(
            """
@triton.jit
def compose(mul1, add1, mul2, add2):
    return mul1 * mul2, add1 * mul2 + add2


@triton.jit
def kernel(gain, bias, out, N: tl.constexpr):
    i = tl.arange(0, N)
    g, b = tl.load(gain + i), tl.load(bias + i)
    _, chain = tl.associative_scan((g, b), 0, compose, reverse=True)
    tl.store(out + i, chain)
    tl.store(out + N + i, tl.cumsum(b, 0, reverse=True))
""",
            gain=holds("float32", [1, -1, -1, 1]),
            bias=reads("float32", 4, low=1, high=9),
            out=writes("float32", 2, 4),
            N=4,
        ),
        bad=["3.0.0"],
        good=["3.6.0", "3.9.0"],
    ),
    wrong(
        "4404_carried_if_condition",
        case(
            """
@triton.jit
def kernel(src, out, steps, first):
    lane = tl.arange(0, 32)
    total = tl.zeros([32], tl.int32)
    phase = first
    for s in range(steps):
        if phase > 2:
            total += tl.load(src + s * 32 + lane)
        phase = 5 - phase
    tl.store(out + lane, total)
""",
            src=reads("int32", 6, 32, low=1, high=9),
            out=writes("int32", 32),
            steps=6,
            first=2,
        ),
        bad=["3.0.0"],
        good=["3.6.0", "3.9.0"],
    ),
    wrong(
        "4567_pipeline_short_trip_carried",
        case(
            """
@triton.jit
def kernel(a, b, out, steps):
    i = tl.arange(0, 32)
    tile = i[:, None] * 32 + i[None, :]
    acc = tl.zeros([32, 32], tl.float32)
    cursor = 0
    for s in range(steps):
        acc += tl.dot(tl.load(a + cursor + tile), tl.load(b + cursor + tile))
        cursor += 1024
    tl.store(out + tile, acc + cursor)
""",
            a=reads("float16", 8, 32, 32, low=-2, high=2),
            b=reads("float16", 8, 32, 32, low=-2, high=2),
            out=writes("float32", 32, 32),
            steps=2,
            num_stages=5,
        ),
        bad=["3.0.0"],
        good=["3.6.0", "3.9.0"],
    ),
    wrong(
        "4971_atomic_f16_pair_mask",
        case(
            """
@triton.jit
def kernel(dst, src, n, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.atomic_add(dst + i, tl.load(src + i), mask=i < n)
""",
            dst=updates("float16", 1024),
            src=reads("float16", 1024, low=1, high=9),
            n=301,
            N=1024,
        ),
        bad=["3.0.0"],
        good=["3.6.0", "3.9.0"],
    ),
    wrong(
        "7402_atomic_result_not_shared",
        case(
            """
@triton.jit
def kernel(counters, out, N: tl.constexpr):
    i, j = tl.arange(0, N), tl.arange(0, 16)
    before = tl.atomic_add(counters + i, 3)
    tl.store(out + i[:, None] * 16 + j[None, :], before[:, None] * 100 + j[None, :])
""",
            counters=updates("int32", 4, low=5, high=9),
            out=writes("int32", 4, 16),
            N=4,
        ),
        bad=["3.0.0"],
        good=["3.6.0", "3.9.0"],
    ),
    wrong(
        "7749_sdiv_negative_range",
        case(
            """
@triton.jit
def kernel(out, start, N: tl.constexpr, D: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, (start + i) // D)
""",
            out=writes("int32", 512),
            start=-256,
            N=512,
            D=32,
        ),
        bad=["3.0.0", "3.6.0", "3.9.0"],
        good=[],
    ),
    wrong(
        "7938_histogram_replicated_input",
        case(
            """
@triton.jit
def kernel(src, out, R: tl.constexpr, C: tl.constexpr):
    tile = tl.load(src + tl.arange(0, R)[:, None] * C + tl.arange(0, C)[None, :])
    tl.store(out + tl.arange(0, 32), tl.histogram(tl.sum(tile, 1) & 31, 32))
""",
            src=reads("int32", 64, 16, low=0, high=31),
            out=writes("int32", 32),
            R=64,
            C=16,
        ),
        bad=["3.0.0"],
        good=["3.6.0", "3.9.0"],
    ),
    wrong(
        "9036_carried_inner_loop_bound",
        case(
            """
@triton.jit
def kernel(src, out, outer, first):
    lane = tl.arange(0, 32)
    total = tl.zeros([32], tl.int32)
    count = first
    for a in range(outer):
        for b in range(count):
            total += tl.load(src + b * 32 + lane)
        count += 2
    tl.store(out + lane, total)
""",
            src=reads("int32", 16, 32, low=1, high=9),
            out=writes("int32", 32),
            outer=4,
            first=2,
        ),
        bad=["3.0.0", "3.6.0"],
        good=["3.9.0"],
    ),
)
