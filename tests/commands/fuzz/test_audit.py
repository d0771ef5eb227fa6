from collections import Counter

import pytest

from tritonfuzz.commands.fuzz.audit import SHARE, Audit


def test_variants_are_audited_in_batches_that_take_their_share():
    audit, counts, audited = Audit(), Counter(), []
    for index in range(50_000):
        audited += [index] if (takes := audit.takes(index, counts)) else []
        counts.update({"fuzzing/total": 1, "fuzzing/confirm": 2 * takes})
        audit.settle(index)
    assert counts["fuzzing/confirm"] == pytest.approx(SHARE * 50_000, rel=0.06)
    assert audited[:6] == list(range(audited[0], audited[0] + 6))


def test_only_one_variant_is_audited_at_a_time():
    audit, counts = Audit(), {"fuzzing/total": 10**6}
    assert [audit.takes(index, counts) for index in range(3)] == [True, False, False]
    audit.settle(1)
    assert not audit.takes(3, counts)
    audit.settle(0)
    assert audit.takes(4, counts)
