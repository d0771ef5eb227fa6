"""Reading costs from compiled code."""

import re
from dataclasses import replace

import numpy as np
import pytest

from tests.costs.slow_cases import MATMUL, copy, matmul, ones, output, transpose
from tritonfuzz.case import Buffer, Case, Launch, Program, Scalar, dtypes
from tritonfuzz.costs import Compiled, Side
from tritonfuzz.costs.assembly import read_assembly, spilled_bytes
from tritonfuzz.costs.causes import CAUSES
from tritonfuzz.costs.coalescing import along, contiguous_axes, footprint, requests
from tritonfuzz.costs.costs import Uncoalesced, uncoalesced
from tritonfuzz.costs.gap import gap_between
from tritonfuzz.costs.signs import Text, crosswise_sign
from tritonfuzz.costs.stretch import TRIPS, stretched
from tritonfuzz.costs.ttgir import BlockedEncoding, Module
from tritonfuzz.costs.usage import usage_of
from tritonfuzz.ir import parse_module
from tritonfuzz.reference import Traffic

ROWS = 4 * np.arange(64 * 64).reshape(64, 64)
BY_ROWS, BY_COLUMNS = BlockedEncoding((1, 4), (2, 16), (1, 0)), BlockedEncoding((1, 1), (32, 1), (0, 1))


@pytest.fixture
def side(workers, capabilities):
    def side(case, target="cuda:90"):
        return Side.of(case, Compiled(workers.compile(case, target).code), usage_of(case, capabilities))

    return side


def traffic(addresses, mask=None):
    return Traffic("0", False, 4, addresses, mask)


def test_threads_along_the_contiguous_axis_ask_for_each_sector_once():
    assert requests(traffic(ROWS), BY_ROWS) == footprint(traffic(ROWS))
    assert footprint(traffic(ROWS)).sectors == 64 * 64 * 4 // 32
    assert requests(traffic(ROWS.T), along(traffic(ROWS.T), 0)).sectors == 512
    assert contiguous_axes(traffic(ROWS.T)) == [0]


def test_threads_across_it_ask_for_a_sector_each():
    assert requests(traffic(ROWS), BY_COLUMNS).sectors == 64 * 64


def test_narrow_instructions_ask_for_a_sector_again_and_again():
    assert requests(traffic(ROWS), BY_ROWS, width=4).sectors == 4 * 512


def test_masked_elements_ask_for_nothing():
    assert requests(traffic(ROWS, ROWS < 4 * 64), BY_COLUMNS).sectors == 64


def test_both_regions_of_a_while_are_in_the_loop():
    text = """
    "builtin.module"() ({
      "scf.while"() ({
        "toy.before"() : () -> ()
      }, {
        "toy.after"() : () -> ()
      }) : () -> ()
      "scf.if"(%c) ({
        "toy.outside"() : () -> ()
      }) : (i1) -> ()
    }) : () -> ()
    """
    assert [op.name for op in Module(parse_module(text)).looped] == ["toy.before", "toy.after"]


def test_a_branch_backwards_is_no_loop_unless_it_comes_round():
    text = """
	@%p1 bra 	$L__BB0_2;
$L__BB0_1:
	bar.sync 	0;
	@%p2 bra 	$L__BB0_1;
$L__BB0_3:
	ret;
$L__BB0_2:
	bra.uni 	$L__BB0_3;
"""
    assembly = read_assembly(text)
    (loop,) = assembly.loops
    assert [assembly.blocks[number].work for number in loop.blocks] == [{"instructions": 1, "barriers": 1}]


@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
def test_the_transpose_seed_is_coalesced_on_both_sides(side, target):
    seen = side(transpose(), target)
    assert {access.kind: access.layout.order[0] for access in seen.compiled.module.accesses} == {
        "load": 1,
        "store": 0,
    }
    costs = seen.costs
    assert (costs.read_sectors, costs.written_sectors) == (costs.read, costs.written) == (512, 512)
    assert not seen.compiled.crosswise and not uncoalesced(seen.compiled, seen.usage)


@pytest.mark.parametrize("target", ["cuda:80", "hip:gfx942"])
def test_work_in_a_loop_counts_once_for_each_trip(side, capabilities, target):
    short = side(matmul(), target)
    long = Side.of(short.case, short.compiled, stretched([short.case], capabilities)[0])
    assert (short.costs.trips, long.costs.trips) == (2, TRIPS)
    assert long.costs.matrix > 8 * short.costs.matrix > 0
    assert long.costs.written == short.costs.written


def test_a_loop_that_would_overrun_with_more_trips_keeps_its_own(capabilities):
    def storing(place):
        source = (
            f"@triton.jit\ndef kernel(out, n):\n    for k in range(n):\n        tl.store(out + {place}, k)"
        )
        return Case(Program.parse(source), Launch((output("out", (2,)), Scalar("n", 2))))

    assert stretched([storing("k")], capabilities)[0].case.launch["n"].value > 16
    assert stretched([storing("k * k")], capabilities)[0].case.launch["n"].value == 2


def test_only_strides_that_the_ir_shows_are_evident(side):
    def strides(offsets):
        compiled = side(copy(32, offsets, ones("one", (1,), dtypes.int32), Scalar("n", 32))).compiled
        return compiled.strides.evident_strides(next(a for a in compiled.module.accesses if a.kind == "load"))

    assert strides("tl.trans(t[:, None] + t[None, :] * n)") == (None, 1)
    assert strides("rows * tl.load(one)") == (None, None)


def test_a_layout_that_happens_to_suit_loaded_offsets_makes_no_gap(side):
    def gathering(offsets):
        plain = copy(64, "at", Buffer("table", dtypes.int32, (64, 64), data=offsets // 4))
        source = plain.program.text.replace("    tile =", "    at = tl.load(table + rows)\n    tile =")
        return side(replace(plain, program=Program.parse(source)))

    lucky, unlucky = sorted(map(gathering, (ROWS, ROWS.T)), key=lambda each: each.costs.read_sectors)
    assert uncoalesced(unlucky.compiled, unlucky.usage) and not uncoalesced(lucky.compiled, lucky.usage)
    assert gap_between(unlucky, lucky) is None


def test_a_gather_of_whole_rows_leaves_their_direction_to_the_compiler(side):
    compiled = side(
        copy(64, "tl.load(one + t)[:, None] + t[None, :]", ones("one", (64,), dtypes.int32))
    ).compiled
    gather = next(each for each in compiled.module.accesses if each.kind == "load" and len(each.shape) == 2)
    assert [compiled.strides.is_up_to_the_data(gather, axis) for axis in (0, 1)] == [True, False]


@pytest.mark.parametrize(("step", "strides"), [("32", (32, 1)), ("t[:, None] * n", (None, 1))])
def test_a_carried_pointer_keeps_the_strides_that_each_trip_preserves(workers, step, strides):
    source = f"""
@triton.jit
def kernel(out, n):
    t = tl.arange(0, 32)
    p = out + t[:, None] * 32 + t[None, :]
    for k in range(n):
        tl.store(p, k)
        p += {step}
"""
    case = Case(Program.parse(source), Launch((output("out", (4096,)), Scalar("n", 2))))
    compiled = Compiled(workers.compile(case, "cuda:90").code)
    assert [compiled.strides.evident_strides(each) for each in compiled.module.accesses] == [strides]


@pytest.mark.parametrize("target", ["cuda:80", "hip:gfx942"])
def test_a_reproducers_pattern_counts_what_the_parser_does(workers, target):
    source = MATMUL.replace("    tl.store(", "    total += tl.load(out + t)[None, :]\n    tl.store(")
    compiled = Compiled(workers.compile(matmul(source), target).code)
    wastes = [Uncoalesced(each, None, 0, None, None, 1) for each in compiled.module.accesses]
    signs = [cause.sign for cause in CAUSES if cause.sign and cause.sign.text is Text.TTGIR]
    signs += map(crosswise_sign, wastes)
    text = compiled.code.ttgir
    for name, layout in re.findall(r"(#blocked\d*) = (.*)", text):
        text = re.sub(rf"{name}\b", layout, text)
    counts = [sum(bool(re.search(sign.pattern, line)) for line in text.splitlines()) for sign in signs]
    assert any(counts) and counts == [len(sign.lines(compiled)) for sign in signs]


def test_lost_tensor_cores_are_named(side):
    case = matmul(
        MATMUL.replace("64", "32").replace("(x, y)", '(x, y, input_precision="MODE")'), dtypes.float32
    )
    slow, fast = (
        side(matmul(case.program.text.replace("MODE", mode), dtypes.float32)) for mode in ("ieee", "tf32")
    )
    assert gap_between(slow, fast).cause.name == "lost tensor cores"


def test_lost_pipelining_is_named(side):
    unpipelined = matmul().with_launch(matmul().launch.with_options(num_stages=1))
    assert (
        gap_between(side(unpipelined, "cuda:80"), side(matmul(), "cuda:80")).cause.name == "lost pipelining"
    )


def test_machine_code_that_looks_like_a_record_is_no_spill(side):
    code = side(copy()).compiled.code
    assert spilled_bytes(replace(code, binary=code.binary + bytes.fromhex("04110800 09000000 f00b0000"))) == 0


def test_spills_are_read_from_the_binary(side):
    slow, fast = side(copy(128, num_warps=1)), side(copy(128, num_warps=8))
    assert slow.costs.spilled > 1000 and fast.costs.spilled == 0 and 0 < fast.costs.registers < 256
    assert gap_between(slow, fast).cause.name == "register spills"
