import logging

import psutil

from tests.engine.misbehaving import Leaking
from tritonfuzz.engine import EngineOptions
from tritonfuzz.engine.local_pool import LocalPool
from tritonfuzz.engine.memory import MOST_GROWTH
from tritonfuzz.engine.pool import Submitted
from tritonfuzz.stacks import Stack


def test_only_a_runner_that_has_grown_is_replaced_and_no_task_is_lost(tmp_path):
    with LocalPool(EngineOptions(Stack(device="none"), jobs=1), tmp_path / "cache", logging.INFO) as pool:

        def runners(size):
            for ticket in range(120):
                pool.submit(Submitted(ticket, Leaking(size)))
                (ended,) = pool.finished(60)
                yield ended.result.product

        (steady,) = set(runners(0))
        first, second = dict.fromkeys(runners(MOST_GROWTH // 60))
        assert first == steady != second and not psutil.pid_exists(first)
