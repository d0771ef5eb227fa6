from dataclasses import replace

import pytest

from tests.engine.failures import (
    ASSERTION,
    STACK,
    admit,
    found,
    hits,
    queue_of,
    settle_next,
    unreduced,
    wrong,
)
from tritonfuzz.engine import FailureQueue, TaskResult, TriagePolicy, open_store
from tritonfuzz.engine import queue as queue_module
from tritonfuzz.engine.triaging import Triaged, explaining

SCAN, DOT = wrong("tt.scan"), wrong("tt.dot")
FIRST, SECOND, THIRD = map(unreduced, "123")


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as store:
        yield store


@pytest.fixture
def queue(store):
    return queue_of(store)


def test_an_assertion_is_reduced_once_and_then_only_counted(queue):
    admit(queue, ASSERTION, ASSERTION)
    settle_next(queue, ASSERTION)
    admit(queue, ASSERTION)
    assert hits(queue.store) == {ASSERTION.id: 3} and not queue.store.queue


def test_a_wrong_result_is_no_hit_until_triage_has_located_it(queue):
    admit(queue, FIRST, SECOND)
    settle_next(queue, SCAN)
    assert (hits(queue.store), queue.untriaged) == ({SCAN.id: 1}, 1)
    settle_next(queue, SCAN)
    assert hits(queue.store) == {SCAN.id: 2} and not queue.store.queue


def test_a_provisional_hit_moves_when_its_reduction_shows_another_bug(queue):
    reverse = wrong("tt.scan", "reverse")
    admit(queue, FIRST, SECOND)
    settle_next(queue, SCAN)
    settle_next(queue, SCAN, located=reverse, is_provisional=True)
    assert hits(queue.store) == {SCAN.id: 2} and queue.next_entry() is None
    assert settle_next(queue, reverse).policy.reduce_all
    assert hits(queue.store) == {SCAN.id: 1, reverse.id: 1} and not queue.store.queue


def test_a_located_failure_goes_to_the_finding_with_most_of_its_details(queue):
    reverse = wrong("tt.scan", "reverse")
    admit(queue, FIRST, SECOND)
    settle_next(queue, SCAN)
    settle_next(queue, reverse)
    findings = queue.store.findings
    assert explaining(findings, wrong("tt.scan", "reverse", "int64"), {}).id == reverse.id
    assert explaining(findings, wrong("tt.scan", "int64"), {}).id == SCAN.id
    assert explaining(findings, DOT, {}) is None


def test_a_frequent_kind_does_not_keep_a_rare_one_waiting(queue):
    admit(queue, FIRST)
    settle_next(queue, SCAN)
    admit(queue, SECOND, THIRD, ASSERTION)
    assert queue.next_entry().key == ASSERTION


def test_the_hits_of_the_least_trusted_finding_are_reduced_first(queue):
    admit(queue, FIRST, SECOND, THIRD, unreduced("4"))
    for is_provisional in (False, True):
        for key in (DOT, SCAN):
            settle_next(queue, key, is_provisional=is_provisional)
    entry = queue.next_entry(explained_too=True, trust=lambda finding: finding.id == DOT.id)
    assert entry.counted_for == SCAN.id


def test_failures_past_the_limit_are_counted(queue, monkeypatch):
    monkeypatch.setattr(queue_module, "MOST_ALIKE", 2)
    admit(queue, FIRST, SECOND, THIRD, ASSERTION)
    assert (queue.untriaged, queue.store.counts["overflow"]) == (3, 1)


def test_an_unfinished_finding_is_finished_first_by_the_next_run(queue, store):
    admit(queue, FIRST)
    settle_next(queue, SCAN, unfinished=True)
    assert store.findings[SCAN.id].facts.unfinished and queue.next_entry() is None
    admit(later := queue_of(store), ASSERTION)
    task = settle_next(later, SCAN)
    assert (task.policy.finishes, task.reduce_seconds) == (SCAN.id, 4)
    assert not store.findings[SCAN.id].facts.unfinished and hits(store) == {SCAN.id: 1}


def test_an_unfinished_finding_that_proves_to_be_another_is_merged_into_it(queue, store):
    rough = wrong("tt.scan", "int64")
    admit(queue, FIRST, SECOND)
    settle_next(queue, rough, unfinished=True)
    settle_next(queue, SCAN)
    settle_next(queue_of(store), SCAN)
    assert hits(store) == {SCAN.id: 2} and not (store.folder / "findings" / rough.id / "repro.py").exists()


def test_what_was_committed_opens_again(tmp_path):
    with open_store(tmp_path) as store:
        admit(queue := queue_of(store), ASSERTION)
        settle_next(queue, ASSERTION)
        admit(queue, FIRST)
        store.commit()
        admit(queue, SECOND)
    with open_store(tmp_path) as store:
        (id,) = store.queue
        assert hits(store) == {ASSERTION.id: 1} and store.example(id).key == FIRST


def test_a_devices_failure_waits_where_only_the_emulator_runs(store):
    admit(queue_of(store), FIRST)
    emulating = FailureQueue(store, ["compile", "emulator"])
    assert (emulating.untriaged, emulating.next_entry(explained_too=True)) == (1, None)
    assert queue_of(store).next_entry().key == FIRST


def test_a_failure_waits_for_its_own_stack(store):
    admit(queue_of(store), ASSERTION)
    other = queue_of(store, replace(STACK, targets=("cuda:80",)))
    assert (other.untriaged, other.next_entry()) == (0, None)
    assert queue_of(store).next_entry().key == ASSERTION


@pytest.mark.parametrize(("before", "after"), [(ASSERTION, ASSERTION), (FIRST, SCAN)])
def test_a_deleted_script_is_written_again_when_its_bug_is_hit(queue, before, after):
    admit(queue, before)
    settle_next(queue, after)
    (script := queue.store.folder / "findings" / after.id / "repro.py").unlink()
    admit(queue, before)
    settle_next(queue, after)
    assert script.is_file() and hits(queue.store) == {after.id: 2}


def test_many_kinds_of_crash_do_not_keep_wrong_results_waiting(queue):
    admit(queue, FIRST)
    settle_next(queue, SCAN)
    crashes = [replace(ASSERTION, identity=replace(ASSERTION.identity, place=f"Pass{n}")) for n in range(20)]
    admit(queue, *crashes, *(unreduced(f"kernel {n}") for n in range(20)))
    for number, entry in enumerate(list(queue.store.queue.values())):
        task = queue.task_for(entry, TriagePolicy(only_locates=True), 1)
        located = task.record.key if task.record.key.decisive else wrong(f"operation {number}")
        queue.settle(task, TaskResult(Triaged(located=located, is_deferred=True)))
    taken = [queue.task_for(queue.next_entry(), TriagePolicy(), 1).record.key for _ in range(9)]
    assert sum(key in crashes for key in taken) == 3


def test_a_miscompile_waits_while_another_is_reduced_at_the_same_operation(queue):
    def take():
        return queue.task_for(queue.next_entry(), TriagePolicy(only_locates=True), 1)

    def locate(key):
        task = take()
        assert task.policy.only_locates
        queue.settle(task, TaskResult(Triaged(located=key, is_deferred=True)))

    admit(queue, FIRST, SECOND, THIRD)
    locate(SCAN)
    scan = take()
    locate(SCAN)
    locate(DOT)
    assert (scan.record.key, scan.policy.only_locates, take().record.key) == (FIRST, False, THIRD)
    assert (queue.next_entry(), queue.untriaged) == (None, 3)
    queue.settle(scan, TaskResult(Triaged(found(SCAN))))
    assert (hits(queue.store), queue.untriaged) == ({SCAN.id: 2}, 1)
