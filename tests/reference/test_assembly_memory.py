"""Inline PTX that loads and stores, whose accesses are the kernel's own."""

import numpy as np
import pytest

from tests.reference.kernels import array, exactly, kernel, output, outputs, updated
from tritonfuzz.executors import Effort, Result
from tritonfuzz.oracle import Oracle
from tritonfuzz.reference import Invalid, Mistake, Unknown
from tritonfuzz.stacks import Target

X = array([-3, 5, -7, 100, 1, 2, 3, 4], "int8")
WIDENED = "{ .reg .b64 next; add.s64 next, $1, 1; ld.global.s8 $0, [next+-1]; }"
GUARDED = """{ .reg .pred wanted; .reg .b32 low, high; setp.lt.s32 wanted, $3, 3; mov.b32 $0, 0;
    ld.global.v2.u8 {low, high}, [$1]; add.s32 $0, low, high; @wanted st.global.cs.b32 [$2], $0; }"""


def asm(text, constraints, operands, pure=False):
    return f"tl.inline_asm_elementwise({text!r}, {constraints!r}, [{operands}], tl.int32, {pure}, 1)"


def launch(body, x=X, grid=1):
    return kernel(f"i = tl.arange(0, 4)\n{body}", grid=grid, x=x, out=updated(array([9] * 4, "int32")))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"tl.store(out + i, {asm(WIDENED, '=r,l', 'x + i', pure=True)})", [-3, 5, -7, 100]),
        (f"tl.store(out + i, {asm(WIDENED, '=r,l', '(x + i).to(tl.int64) + 4')})", [1, 2, 3, 4]),
        (asm(GUARDED, "=r,l,l,r", "(x + 2 * i).to(tl.int64), (out + i).to(tl.int64), i"), [258, 349, 3, 9]),
    ],
)
def test_block_loads_and_stores_as_its_compiled_code_does(body, expected, workers, profile):
    case = launch(body)
    assert outputs(case)["out"].values.tolist() == expected
    oracle = Oracle(workers, profile)
    emulator = oracle.executor("emulator")
    verdict = emulator.run(emulator.build(case, Target.parse("cuda:90")), [oracle.inputs(case)], Effort())
    assert verdict.result is Result.PASSED, verdict.reason


def test_stored_float_keeps_its_bound():
    call = asm("st.global.b32 [$1], $2;", "=r,l,r", "out + i, tl.exp(i + 0.5)")
    out = outputs(kernel(f"i = tl.arange(0, 4)\n{call}", out=output("float32", 4)))["out"]
    assert out.checked.all() and out.bound.all() and np.allclose(out.values, np.exp(np.arange(4) + 0.5))


def test_unsigned_load_is_extended_with_zeros():
    call = asm("ld.global.u8 $0, [$1];", "=r,l", "x + i")
    assert exactly(outputs(launch(f"tl.store(out + i, {call})"))["out"]) == [253, 5, 249, 100]


@pytest.mark.parametrize(
    ("call", "grid", "mistake"),
    [
        (asm("ld.global.u8 $0, [$1+5];", "=r,l", "x + i"), 1, Mistake.OUT_OF_BOUNDS),
        (asm(GUARDED, "=r,l,l,r", "x + i, out + i, i"), 1, Mistake.MISALIGNED),
        (asm("st.global.b32 [$1], $2;", "=r,l,r", "out + i, i + tl.program_id(0)"), 2, Mistake.RACE),
    ],
)
def test_its_accesses_are_held_to_the_rules_of_any_other(call, grid, mistake):
    with pytest.raises(Invalid) as raised:
        outputs(launch(call, grid=grid))
    assert raised.value.mistake is mistake


@pytest.mark.parametrize(
    "body",
    [
        asm("st.global.b32 [$1], 1;", "=r,l", "out + i", pure=True),
        asm("ld.global.b32 $0, [$1]; add.s32 $0, $0, 1; st.global.b32 [$1], $0;", "=r,l", "out + i"),
        f"tl.store(out + i, {asm('ld.global.nc.b32 $0, [$1];', '=r,l', 'out + i')} + 1)",
        f"tl.store(out + i, {asm('ld.global.b32 $0, [$1];', '=r,l', 'out + i', pure=True)} + 1)",
        asm("ld.acquire.gpu.global.b32 $0, [$1];", "=r,l", "out + i"),
        asm("{ .reg .b64 p; and.b64 p, $1, -256; ld.global.b32 $0, [p]; }", "=r,l", "out + i"),
    ],
)
def test_access_whose_effect_the_source_does_not_settle_is_unknown(body):
    with pytest.raises(Unknown):
        outputs(launch(body))
