import json
import pickle

import numpy as np
import pytest

from tritonfuzz.case import Alias, Buffer, Case, Constexpr, Domain, Launch, Program, Role, Scalar, dtypes
from tritonfuzz.case.image import Image
from tritonfuzz.case.stored import dump_case, load_case

PROGRAM = Program.parse("@triton.jit\ndef kernel(x, out, n, scale, BLOCK: tl.constexpr):\n    pass")


def _case(dtype):
    """Random bytes, so NaNs with payloads and both zeros too."""
    limit = 2 if dtype is dtypes.int1 else 256
    data = np.random.default_rng(0).integers(0, limit, 512 * dtype.numpy.itemsize, np.uint8).view(dtype.numpy)
    arguments = (
        Buffer(
            "x", dtype, (32, 16), Role.BOTH, Domain(-1, 9, (0.5, 2), True), data.reshape(16, 32).T, (1, 40), 3
        ),
        Buffer("out", dtype, (), Role.OUTPUT, stands_for="x"),
        Scalar("n", 2**40, (1, 2)),
        Scalar("scale", -0.0),
        Constexpr("BLOCK", 8, (8, 16)),
    )
    return Case(PROGRAM, Launch(arguments, ("cdiv(n, BLOCK)", "2"), {"num_warps": 2}), "test")


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_case_survives_json_bit_for_bit(dtype):
    case = _case(dtype)
    loaded = load_case(json.loads(json.dumps(dump_case(case))))
    assert loaded.launch["x"].data.tobytes() == case.launch["x"].data.tobytes()
    assert (loaded.program.text, loaded.origin) == (case.program.text, case.origin)
    assert repr(loaded.launch) == repr(case.launch)


def test_pickled_case_keeps_its_types_and_sites():
    case = _case(dtypes.bfloat16)
    copy = pickle.loads(pickle.dumps(case))
    assert copy.launch["x"].dtype is dtypes.bfloat16
    assert [node.site for node in copy.program.nodes] == [node.site for node in case.program.nodes]


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: [stored],
        lambda stored: stored | {"format": 99},
        lambda stored: stored | {"source": "def ("},
        lambda stored: stored | {"source": ""},
        lambda stored: stored | {"arguments": [{"kind": "buffer"}]},
        lambda stored: stored | {"arguments": [stored["arguments"][0] | {"data": "AAAA"}]},
        lambda stored: stored | {"arguments": [stored["arguments"][0] | {"shape": [3]}]},
        lambda stored: stored | {"arguments": [stored["arguments"][0] | {"dtype": "float7"}]},
    ],
)
def test_damaged_case_is_a_value_error(damage):
    with pytest.raises(ValueError):
        load_case(damage(dump_case(_case(dtypes.int8))))


def test_an_alias_is_stored_and_keeps_its_buffer_alive():
    alias = Alias("tail", dtypes.int8, "x", 12)
    case = _case(dtypes.int32).with_arguments(alias).without_arguments("x")
    launch = load_case(json.loads(json.dumps(dump_case(case)))).launch
    starts = Image.of(launch).starts
    assert launch["tail"] == alias and starts["tail"] == starts["x"] + 12
    assert "x" not in case.program.parameters and "x" not in launch.without("x", "tail")
