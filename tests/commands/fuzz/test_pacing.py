import time
from pathlib import Path

import pytest

from tests.engine.failures import ASSERTION, admit, found, queue_of, settle_next, unreduced, wrong
from tritonfuzz.commands.fuzz import Plan
from tritonfuzz.commands.fuzz.pacing import Pacing
from tritonfuzz.engine import EngineOptions, TaskResult, open_store
from tritonfuzz.engine.triaging import Triaged
from tritonfuzz.executors import Identity, Stage, Symptom
from tritonfuzz.stacks import Stack
from tritonfuzz.triage import DedupKey


def test_start_up_and_triage_come_out_of_the_overtime(tmp_path, monkeypatch):
    plan, began = Plan(Path(), EngineOptions(Stack()), seconds=12), 1000.0
    with open_store(tmp_path) as store:
        admit(queue := queue_of(store), ASSERTION)
        monkeypatch.setattr(time, "time", lambda: began + 10)
        pacing = Pacing(plan, queue, began)
        assert pacing.drawing_ends == began + 22 < pacing.deadline < began + 42
        task = pacing.next_triage(1, drawing=False)
    assert 0 < task.most_seconds < pacing.deadline - (began + 10)


def test_a_long_triage_on_the_only_core_counts_against_its_share(tmp_path, monkeypatch):
    plan, now = Plan(Path(), EngineOptions(Stack()), seconds=600), [1000.0]
    monkeypatch.setattr(time, "time", lambda: now[0])
    with open_store(tmp_path) as store:
        admit(queue := queue_of(store), ASSERTION)
        pacing = Pacing(plan, queue, now[0])
        task = pacing.next_triage(1, drawing=True)
        now[0] += 50
        pacing.clock(1)
        queue.settle(task, TaskResult(Triaged(postponed=task.record)))
        assert pacing.next_triage(1, drawing=True) is None
        now[0] += 150
        assert pacing.next_triage(1, drawing=True)


def test_a_provisional_hit_on_a_hang_is_reduced_only_once_its_time_is_earned(tmp_path, monkeypatch):
    plan, now = Plan(Path(), EngineOptions(Stack()), seconds=3600), [1000.0]
    hang = Identity("compile", Symptom.COMPILE_HANG, "ttgir")
    monkeypatch.setattr(time, "time", lambda: now[0])
    with open_store(tmp_path) as store:
        admit(queue := queue_of(store), DedupKey(hang, kernel="one"))
        settle_next(queue, DedupKey(hang, blamed="Pass", stage=Stage.TTGIR), is_provisional=True)
        pacing = Pacing(plan, queue, now[0])
        now[0] += 100
        assert pacing.next_triage(1, drawing=True) is None
        now[0] += 1500
        assert pacing.next_triage(1, drawing=True).policy.reduce_all


@pytest.mark.parametrize(("find_bugs", "share"), [(True, 0.06), (False, 0.02)])
def test_hits_get_time_for_a_second_look_while_that_finds_bugs(tmp_path, monkeypatch, find_bugs, share):
    plan, now, looks = Plan(Path(), EngineOptions(Stack()), seconds=10_000), [0.0], 0
    monkeypatch.setattr(time, "time", lambda: now[0])
    with open_store(tmp_path) as store:
        pacing = Pacing(plan, queue := queue_of(store), now[0])
        while now[0] < 2000:
            if not store.queue:
                admit(queue, unreduced(str(now[0])))
                settle_next(queue, wrong("tt.dot"), is_provisional=True)
            task = pacing.next_triage(1, drawing=True)
            now[0] += 2
            pacing.clock(1)
            if task:
                looks += 1
                cause = wrong(f"operation {looks}" if find_bugs else "tt.dot")
                queue.settle(task, TaskResult(Triaged(found(cause))))
    assert 2 * looks == pytest.approx(share * 2000, rel=0.1)
