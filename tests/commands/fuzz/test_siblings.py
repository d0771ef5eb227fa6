import json
from dataclasses import replace

import pytest

from tests.engine.failures import ASSERTION, CASE
from tritonfuzz.choices import SeededChoices
from tritonfuzz.commands.fuzz import Plan
from tritonfuzz.commands.fuzz.siblings import MOST_SHARE, MOST_USES, Siblings
from tritonfuzz.commands.fuzz.variants import unpack
from tritonfuzz.engine import EngineOptions
from tritonfuzz.engine.store import open_store
from tritonfuzz.executors import Identity, Symptom
from tritonfuzz.mutations import Variant
from tritonfuzz.stacks import Stack
from tritonfuzz.triage import DedupKey, FindingRecord
from tritonfuzz.triage.records import dump_variant


@pytest.fixture
def plan(tmp_path):
    return Plan(tmp_path, EngineOptions(Stack()))


def add_finding(store, key=ASSERTION, case=CASE, known=""):
    finding = FindingRecord.of(key, "title", case, "3.6.0", known)
    store.put_finding(finding)
    file = f"{finding.folder}/repro.json"
    store.put_file(file, json.dumps(dump_variant(Variant(case, (), case))).encode())
    store.commit()
    return store.folder / file


def parents(siblings, count=1000):
    return list(filter(None, (siblings.parent(choices) for choices in [SeededChoices(0)] * count)))


def test_a_finding_gets_a_small_share_that_runs_out_for_good(plan):
    with open_store(plan.folder) as store:
        add_finding(store)
        siblings = Siblings(plan, store)
        early, late = parents(siblings, 400), parents(siblings, 10_000)
        siblings.save()
        store.commit()
    assert 0 < len(early) <= 400 * MOST_SHARE and len(early + late) == MOST_USES
    assert unpack(early[0], SeededChoices(0)).program.text == CASE.program.text
    with open_store(plan.folder) as store:
        assert not parents(Siblings(plan, store))


def test_a_known_bug_gets_fewer(plan):
    with open_store(plan.folder) as store:
        add_finding(store, known="a link")
        assert 0 < len(parents(Siblings(plan, store), 20_000)) < MOST_USES / 2


def test_interpreter_bugs_users_kernels_and_lost_files_get_no_siblings(plan):
    with open_store(plan.folder) as store:
        add_finding(store, DedupKey(Identity("interpreter", Symptom.WRONG_RESULT)))
        add_finding(
            store, DedupKey(Identity("device", Symptom.WRONG_RESULT)), replace(CASE, origin="captured:k")
        )
        add_finding(store).unlink()
        assert not parents(Siblings(plan, store))


def test_a_run_for_certain_kernels_gets_no_siblings(plan):
    with open_store(plan.folder) as store:
        add_finding(store)
        assert not parents(Siblings(replace(plan, kernels=("softmax",)), store))
