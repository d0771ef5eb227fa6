import pytest

from tritonfuzz.report.literals import listed


@pytest.mark.parametrize(
    "values",
    [
        [index % 61 for index in range(10_000)],
        [0] * 5000 + [1.5, 2.5] + [None] * 5000,
        [7] * 100_000,
        list(range(5, 9000)),
    ],
)
def test_a_long_plain_list_is_written_briefly(values):
    text = listed(values)
    assert eval(text) == values and len(text) < 400


def test_a_list_that_only_begins_to_repeat_is_written_out():
    values = [1, 2] * 200 + [3]
    assert eval(listed(values)) == values
