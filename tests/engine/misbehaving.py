"""Tasks that go wrong. They have a module of their own, since runners must import them."""

import os
import signal
import threading
from dataclasses import dataclass

from tritonfuzz.commands.check.examine import LaunchTask
from tritonfuzz.commands.fuzz.task import VariantTask
from tritonfuzz.engine import Task
from tritonfuzz.engine.triage_task import TriageTask

BEGUN = "ENDLESS_TRIAGE_BEGUN"
"""The variable that names a file for `EndlessTriage` to create."""
_LEAKED = []


class EndlessTriage(TriageTask):
    def run(self, context, result):
        with open(os.environ[BEGUN], "w"):
            threading.Event().wait()


class RaisingVariant(VariantTask):
    def run(self, context, result):
        raise ZeroDivisionError("the generator broke")


class LaunchByName(LaunchTask):
    """It does what its kernel's name says."""

    def __reduce_ex__(self, protocol):
        if self.captured.name == "cannot_be_sent":
            raise TypeError("cannot pickle this launch")
        return super().__reduce_ex__(protocol)

    def check(self, work):
        match self.captured.name:
            case "raises":
                raise ZeroDivisionError("the examination broke")
            case "cannot_be_returned":
                work.product.notes.append(threading.Lock())
            case "kills_its_runner":
                os.kill(os.getpid(), signal.SIGKILL)
            case _:
                super().check(work)


@dataclass(frozen=True)
class Leaking(Task):
    """Its product is its runner's process id."""

    size: int

    def __str__(self):
        return "a leak"

    def run(self, context, result):
        _LEAKED.append(b"x" * self.size)
        result.product = os.getpid()
