"""Result types are the front end's own."""

import random
from dataclasses import replace

from tests.reference.typings import UNARY, expressions, objections


def _mistyped(workers, dialect, sample):
    return [line for line, why in objections(workers, dialect, sample).items() if "mistyped" in why]


def test_operators_have_the_front_ends_types(workers, dialect):
    assert _mistyped(workers, dialect, random.Random(0).sample(expressions(), 500)) == []


def test_collectives_of_narrow_types_have_the_front_ends_types(workers, dialect):
    narrow = [form.format(name) for form in UNARY for name in ("uint8", "float16", "bfloat16")]
    assert _mistyped(workers, dialect, narrow) == []


def test_wrong_dialect_is_noticed(workers, dialect):
    wrong = replace(dialect, weak_literals=not dialect.weak_literals)
    assert len(_mistyped(workers, wrong, ["int8 + 1", "int32 + 1"])) == 1
