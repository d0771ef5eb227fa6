"""What the static analysis infers, and which of the front end's rules it enforces."""

import ast

import pytest

from tests.reference.kernels import array, exactly, kernel, output, run
from tritonfuzz.case import dtypes, site_of
from tritonfuzz.reference import Capabilities, Const, Rejected, Tile, analyse, evaluate
from tritonfuzz.stacks import Status

HELPERS = """
@triton.jit
def twice(x):
    return x + x

@triton.jit
def either(x, n):
    if n > 0:
        return x
    return x.to(tl.float32)
"""


def _kernel(body):
    return kernel(f"i = tl.arange(0, 8)\n{body}", HELPERS, x=array(range(8)), n=3, one=1)


REFUSED = [
    "if n > 0:\n    y = i\ny + 1",
    "for k in range(n):\n    y = i\ny + 1",
    "if n > 0:\n    i = i + 0.5",
    "for k in range(n):\n    i = i[:, None]",
    "while n > 0:\n    n = n + 0.5",
    "if n > 0:\n    y = i\nelse:\n    y = n",
    "y = i if n > 0 else n",
    "for k in range(n):\n    return",
    "either(i, n)",
    "if n < 0:\n    i + tl.arange(0, 4)",
    "tl.arange(0, 6)",
    "size = 8\ntl.arange(0, size)",
    "tl.reshape(i, [4, 4])",
    "tl.load(x + i, other=0)",
    "tl.store(x, i)",
    "x + 0.5",
    "i.to(tl.uint32) // i",
    "tl.exp(i.to(tl.float16))",
    "tl.sum(i, 1)",
    "tl.sum()",
    "tl.full([8], 2.5, tl.int32)",
    "one.to(tl.int64)",
    "tl.static_assert(i.shape[0] == 4)",
]
ACCEPTED = [
    "if n > 0:\n    y = i\nelse:\n    y = -i\ny + 1",
    "if n > 0:\n    return\ni + 1",
    "for k in tl.static_range(2):\n    i = i[:, None] if k == 0 else i + 0.5",
    "if i.shape[0] == 4:\n    tl.arange(0, 6)",
    "SIZE: tl.constexpr = 8\ntl.arange(0, SIZE)",
    "twice(i) + twice(n + 0.5)",
    "tl.full([8], 0.0, tl.int32)",
]


@pytest.mark.parametrize("body", REFUSED)
def test_analyse_refuses_what_the_front_end_refuses(body, workers, capabilities):
    with pytest.raises(Rejected):
        analyse(_kernel(body), capabilities)
    assert workers.compile(_kernel(body), "cuda:90", front_end_only=True).status is not Status.OK


@pytest.mark.parametrize("body", ACCEPTED)
def test_analyse_accepts_what_the_front_end_accepts(body, workers, capabilities):
    analyse(_kernel(body), capabilities)
    assert workers.compile(_kernel(body), "cuda:90", front_end_only=True).status is Status.OK


def test_dead_code_has_types_and_does_not_run():
    case = _kernel("if n < 0:\n    y = tl.load(x + 99 + i)[:, None]")
    dead, analysis = case.program.kernel.body[-1].body[0], analyse(case, Capabilities())
    assert analysis.tile(dead.value) == Tile(dtypes.float32, (8, 1))
    assert (analysis.scope(dead)["i"], analysis.scope(dead)["one"]) == (Tile(dtypes.int32, (8,)), Const(1))
    assert site_of(dead) not in evaluate(case, Capabilities()).ran


def test_expression_with_two_types_has_none():
    case = _kernel("twice(i)\ntwice(n)")
    assert analyse(case, Capabilities()).type_of(case.program.functions["twice"].body[0].value) is None


def test_remembered_operator_types_tell_literals_and_capabilities_apart():
    case = _kernel("b = i > 0\n(b + True, b + 1, b + 1.0, i.to(tl.int8) + 1)")
    for capabilities, narrow in ((Capabilities(), "int8"), (Capabilities(weak_literals=False), "int32")):
        types = analyse(case, capabilities).type_of(case.program.kernel.body[-1].value)
        assert [tile.dtype.name for tile in types] == ["int1", "int32", "float32", narrow]


def test_call_names_and_changes_its_arguments():
    (call,) = analyse(_kernel("i.cumsum(0, True)"), Capabilities()).calls_to({"cumsum"})
    assert list(call.arguments) == ["input", "axis", "reverse"]
    assert (
        ast.unparse(call.with_arguments(axis=None, dtype=dtypes.int64))
        == "i.cumsum(reverse=True, dtype=tl.int64)"
    )


def test_recording_keeps_a_value_for_each_trip():
    case = _kernel("for k in range(n):\n    y = k * k")
    recorded = evaluate(case, Capabilities(), record=True).values[site_of(case.program.statements[-1].value)]
    assert [int(value.values) for value in recorded] == [0, 1, 4]


def test_compile_time_division_floors_and_run_time_division_truncates():
    body = "a = -7\ntl.store(out, -7 // 2)\ntl.store(out + 1, a // 2)"
    assert exactly(run(body, out=output("int32", 2))) == [-4, -3]


@pytest.mark.parametrize(("constant_returns", "result"), [(False, -3), (True, -4)])
def test_returned_number_stays_compile_time_where_the_capabilities_say(constant_returns, result):
    helper, capabilities = (
        "@triton.jit\ndef number():\n    return -7",
        Capabilities(constant_returns=constant_returns),
    )
    assert (
        exactly(run("tl.store(out, number() // 2)", helper, capabilities=capabilities, out=output("int32")))
        == result
    )
