import numpy as np

from tritonfuzz.case import Buffer, Launch, Role, dtypes
from tritonfuzz.case.image import GUARD, POISON, Image

STRIDED = Buffer("x", dtypes.int16, (2, 3), data=np.arange(6), strides=(1, 4), offset=3)
OUT = Buffer("out", dtypes.float64, (40,), Role.OUTPUT)
EMPTY = Buffer("empty", dtypes.int8, (0,), Role.OUTPUT)
IMAGE = Image.of(Launch((STRIDED, EMPTY, OUT)))


def test_only_input_elements_are_not_poison():
    assert (IMAGE.memory != POISON).sum() == STRIDED.data.nbytes
    assert IMAGE.contents(STRIDED).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert IMAGE.span(STRIDED)[[0, 1, 4]].tolist() == [0, 3, 1]


def test_every_buffer_lies_between_guards():
    edges = [
        0,
        *(end for b in (STRIDED, EMPTY, OUT) for end in (IMAGE.extent(b).start, IMAGE.extent(b).stop)),
    ]
    gaps = np.diff([*edges, IMAGE.memory.size])[::2]
    assert (gaps >= GUARD).all()


def test_pointer_is_aligned_but_for_its_offset():
    assert [IMAGE.starts[name] % GUARD for name in ("x", "empty", "out")] == [6, 0, 0]


def test_poison_is_a_finite_number_of_every_type():
    for dtype in dtypes.FLOATS:
        assert np.isfinite(np.full(8, POISON, np.uint8).view(dtype.numpy).astype(float)).all()


def test_image_after_a_run_reads_the_new_bytes():
    assert not IMAGE.after(bytes(IMAGE.memory.size)).contents(OUT).any()
