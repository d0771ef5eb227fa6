"""The processes that answer for JAX."""

import os
import select
import signal
from contextlib import closing

import psutil

from tests.stacks.cases import COPY, copying
from tritonfuzz.oracle.jax_processes import JaxProcesses, JaxQuestion


def own_id(case, capabilities):
    return {"id": os.getpid()}


def dying(case, capabilities):
    os.kill(os.getpid(), signal.SIGKILL)


def ask(processes, function=own_id):
    return processes.ask(JaxQuestion(function, copying(COPY.format("x"), [1]), None))


def test_one_process_answers_until_it_has_been_idle_and_another_then_starts():
    with closing(JaxProcesses(idle_seconds=1)) as processes:
        first, second = ask(processes), ask(processes)
        assert first.outputs == second.outputs and first.cpu_seconds > second.cpu_seconds
        with closing(os.fdopen(os.pidfd_open(first.outputs["id"]))) as process:
            assert select.select([process], [], [], 30)[0]
        last = ask(processes).outputs["id"]
        assert last != first.outputs["id"]
    assert not psutil.pid_exists(last) and ask(processes) is None


def test_a_question_that_kills_its_process_costs_only_its_own_answer():
    with closing(JaxProcesses()) as processes:
        assert ask(processes, dying) is None
        assert ask(processes).outputs
