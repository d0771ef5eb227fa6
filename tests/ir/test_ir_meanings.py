"""Meanings in which the IR differs from Python's, or leaves freedom."""

import numpy as np
import pytest

from tests.ir.modules import constant, module_of, values_of
from tritonfuzz.ir import FlatMemory, IrEvaluator, IrFault
from tritonfuzz.semantics import TooLong, Unknown
from tritonfuzz.semantics.turns import Turns

I4 = "tensor<4xi32>"


def binary(name, a, b, type, result=None, properties=""):
    operation = f'%r = "{name}"(%a, %b) {properties} : ({type}, {type}) -> {result or type}'
    return values_of(constant("%a", a, type) + constant("%b", b, type) + operation)["%r"].tolist()


@pytest.mark.parametrize(
    ("name", "a", "b", "type", "expected"),
    [
        ("arith.divsi", -7, 2, "i8", -3),
        ("arith.divui", -7, 2, "i8", 124),
        ("arith.remsi", -7, 2, "i8", -1),
        ("arith.ceildivsi", -7, 2, "i32", -3),
        ("arith.ceildivsi", 7, 2, "i32", 4),
        ("arith.shrsi", -8, 1, "i16", -4),
        ("arith.shrui", -8, 1, "i16", 32764),
        ("arith.maxui", -1, 5, "i32", -1),
        ("arith.addi", "true", "true", "i1", False),
        ("arith.maxsi", "true", "false", "i1", False),
        ("arith.maxnumf", "0x7FC00000", 1.5, "f32", 1.5),
        ("arith.addf", 256.0, 1.0, "bf16", 256.0),
    ],
)
def test_the_operation_and_not_the_type_gives_the_sign(name, a, b, type, expected):
    assert binary(name, a, b, type) == expected


@pytest.mark.parametrize("name", ["arith.shli", "arith.shrui"])
def test_an_oversized_shift_is_poison_and_not_zero(name):
    assert binary(name, 1, 32, "i32") == 0x7B7B7B7B


def test_a_comparison_with_nan_is_true_for_just_the_unordered_predicates():
    answers = [
        binary("arith.cmpf", "0x7E00", 1.0, "f16", "i1", f"<{{predicate = {n} : i64}}>") for n in range(16)
    ]
    assert answers == [False] * 8 + [True] * 8


@pytest.mark.parametrize(("precision", "expected"), [(0, 1.0), (2, 1 + 2**-12)], ids=["tf32", "ieee"])
def test_tf32_loses_the_low_bits(precision, expected):
    type = "tensor<1x1xf32>"
    body = constant("%a", 1 + 2**-12, type) + constant("%b", 1.0, type) + constant("%c", 0.0, type)
    body += f'%r = "tt.dot"(%a, %b, %c) <{{inputPrecision = {precision} : i32}}> '
    body += f": ({type}, {type}, {type}) -> {type}"
    assert values_of(body)["%r"].item() == expected


def test_two_reshapes_that_may_reorder_do_so_differently():
    body = '%i = "tt.make_range"() <{end = 16 : i32, start = 0 : i32}> : () -> tensor<16xi32>\n'
    for name in "ab":
        body += f'%{name} = "tt.reshape"(%i) <{{allow_reorder}}> : (tensor<16xi32>) -> tensor<16xi32>\n'
    a, b = (values_of(body)[name].tolist() for name in ("%a", "%b"))
    assert a != b and sorted(a) == sorted(b) == list(range(16))


def test_elements_of_a_combiner_may_take_different_branches():
    body = constant("%x", "[3, 9, 1, 4]", I4)
    body += f"""%r = "tt.scan"(%x) <{{axis = 0 : i32, reverse = true}}> ({{
    ^bb0(%a: i32, %b: i32):
      %c = "arith.cmpi"(%a, %b) <{{predicate = 4 : i64}}> : (i32, i32) -> i1
      %m = "scf.if"(%c) ({{
        "scf.yield"(%a) : (i32) -> ()
      }}, {{
        "scf.yield"(%b) : (i32) -> ()
      }}) : (i1) -> i32
      "tt.scan.return"(%m) : (i32) -> ()
    }}) : ({I4}) -> {I4}"""
    assert values_of(body)["%r"].tolist() == [9, 9, 4, 4]


def pointers(offsets):
    return constant("%o", offsets, I4) + (
        '%s = "tt.splat"(%out) : (!tt.ptr<i8>) -> tensor<4x!tt.ptr<i8>>\n'
        f'%p = "tt.addptr"(%s, %o) : (tensor<4x!tt.ptr<i8>>, {I4}) -> tensor<4x!tt.ptr<i8>>\n'
    )


def test_atomics_on_one_address_all_count():
    memory = FlatMemory(np.zeros(256, np.uint8))
    body = pointers("[0, 1, 0, 0]") + constant("%v", "[1, 2, 3, 4]", "tensor<4xi8>")
    body += '%r = "tt.atomic_rmw"(%p, %v) <{atomic_rmw_op = 4 : i32}> '
    body += ": (tensor<4x!tt.ptr<i8>>, tensor<4xi8>) -> tensor<4xi8>"
    assert values_of(body, memory=memory)["%r"].tolist() == [0, 0, 1, 4]
    assert memory.data[:2].tolist() == [8, 2]


def test_a_wild_address_is_a_fault_that_names_its_operation():
    with pytest.raises(IrFault, match="out of bounds") as raised:
        values_of(pointers("[0, 1, 2, -1]") + '%r = "tt.load"(%p) : (tensor<4x!tt.ptr<i8>>) -> tensor<4xi8>')
    assert raised.value.operation.name == "tt.load"


def test_a_buffer_load_at_a_negative_offset_gives_zero():
    body = constant("%o", "[0, 1, -1, 2]", I4) + '%r = "amdgpu.buffer_load"(%out, %o) '
    body += f"<{{operandSegmentSizes = array<i32: 1, 1, 0, 0, 0>}}> : (!tt.ptr<i8>, {I4}) -> tensor<4xi8>"
    assert values_of(body, memory=FlatMemory(np.full(256, 5, np.uint8)))["%r"].tolist() == [5, 5, 0, 5]


def test_an_operation_with_no_meaning_is_named():
    with pytest.raises(Unknown, match=r"vendor\.thing"):
        values_of('"vendor.thing"() : () -> ()')


def test_an_endless_loop_ends_with_the_budget():
    with pytest.raises(TooLong):
        values_of('"cf.br"()[^bb1] : () -> ()\n^bb1:\n"cf.br"()[^bb1] : () -> ()\n^bb2:')


def test_a_partition_that_waits_lets_the_others_run():
    log = []

    def consumer():
        turns.wait_until(lambda: "produced" in log)
        log.append("consumed")

    turns = Turns([consumer, lambda: log.append("produced")])
    turns.run()
    assert log == ["produced", "consumed"]


def test_partitions_that_all_wait_are_unknown_and_end():
    turns = Turns([lambda: turns.wait_until(lambda: False)] * 2)
    with pytest.raises(Unknown, match="all wait"):
        turns.run()


@pytest.mark.parametrize(("name", "byte"), [("wait", 0), ("launch_dependents", 255)])
def test_only_the_wait_delivers_what_an_earlier_launch_writes(name, byte):
    memory = FlatMemory(np.zeros(256, np.uint8))
    memory.withhold([slice(0, 4)])
    values_of(f'"tt.grid_dependency_{name}"() : () -> ()', memory=memory)
    assert memory.data[0] == byte


def test_a_counted_loop_that_outlasts_the_limit_on_trips_is_a_fault():
    body = constant("%zero", 0, "i32") + constant("%one", 1, "i32") + constant("%end", 50, "i32")
    body += '"scf.for"(%zero, %end, %one) ({\n^bb0(%i: i32):\n"scf.yield"() : () -> ()\n})'
    body += " : (i32, i32, i32) -> ()"
    memory = FlatMemory(np.zeros(256, np.uint8))
    IrEvaluator(module_of(body), memory, (1, 1, 1), most_trips=50).launch([memory.base])
    with pytest.raises(IrFault, match="trips"):
        IrEvaluator(module_of(body), memory, (1, 1, 1), most_trips=49).launch([memory.base])


@pytest.mark.parametrize(
    ("look", "error"), [("", IrFault), ('%seen = "tt.load"(%out) : (!tt.ptr<i8>) -> i8\n', TooLong)]
)
def test_an_endless_while_loop_is_a_fault_unless_it_may_be_waiting(look, error):
    body = constant("%true", "true", "i1") + f'"scf.while"() ({{\n{look}"scf.condition"(%true) : (i1) -> ()\n'
    body += '}, {\n"scf.yield"() : () -> ()\n}) : () -> ()'
    memory = FlatMemory(np.zeros(256, np.uint8))
    with pytest.raises(error):
        IrEvaluator(module_of(body), memory, (1, 1, 1), 1000, most_trips=9).launch([memory.base])


def test_the_counter_of_a_loop_wraps_in_its_type_unless_it_is_compared_as_unsigned():
    def counters(attributes):
        body = constant("%start", 100, "i8") + constant("%end", 127, "i8") + constant("%step", 57, "i8")
        body += f'"scf.for"(%start, %end, %step){attributes} ({{\n^bb0(%i: i8):\n'
        body += '%seen = "arith.addi"(%i, %i) : (i8, i8) -> i8\n"scf.yield"() : () -> ()\n'
        seen, memory = [], FlatMemory(np.zeros(256, np.uint8))

        def observe(op, operands, results):
            if op.name == "arith.addi":
                seen.append(int(operands[0]))

        module = module_of(body + "}) : (i8, i8, i8) -> ()")
        IrEvaluator(module, memory, (1, 1, 1), 10_000, observe).launch([memory.base])
        return seen

    assert counters("")[:3] == [100, -99, -42]
    assert counters(" <{unsignedCmp}>") == [100]
