"""What a diff's folder may be resumed with."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tritonfuzz.commands.fuzz.campaign import _require_same_base
from tritonfuzz.commands.fuzz.stored import KeptCase, StoredCases
from tritonfuzz.engine import open_store
from tritonfuzz.errors import CannotRun


def test_a_rebuild_with_the_same_version_needs_another_folder(profile, tmp_path):
    def resume(build):
        engine = SimpleNamespace(profile=replace(profile, base=profile, build=build))
        with open_store(tmp_path) as store:
            _require_same_base(store, engine, SimpleNamespace(folder=tmp_path))
            store.commit()

    assert profile.build
    resume("first")
    resume("first")
    with pytest.raises(CannotRun, match="other builds"):
        resume("second")


def test_a_stored_case_that_was_under_way_is_tried_again_and_a_settled_one_is_not(tmp_path):
    cases = [KeptCase(name, b"") for name in ("settled", "under way")]
    with open_store(tmp_path) as store:
        stored = StoredCases(cases, store)
        stored.settle(stored.take())
        stored.take()
        store.commit()
    with open_store(tmp_path) as store:
        assert StoredCases(cases, store).take().name == "under way"
