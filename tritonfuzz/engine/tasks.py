"""What passes between the engine and its runners. They may be on different machines, and share no file."""

import hashlib
import json
import logging
import traceback
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Self, TypeVar

from ..errors import CannotRun
from ..executors.diagnosis import generalise
from ..mutations import Variant
from ..triage import FailureRecord
from ..triage.records import dump_variant
from .context import WorkerContext

_log = logging.getLogger(__name__)

Product = TypeVar("Product")

TOOL_ERRORS = "tool-errors"


@dataclass
class TaskResult(Generic[Product]):
    """A task fills it in as it goes, so that an error loses only the step that it was in."""

    product: Product | None = None
    """What the task makes for the command that asked for it."""
    counts: Counter[str] = field(default_factory=Counter)
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Processor time, by what it went into."""
    device_wait: float = 0.0
    """Time on the clock for which the task waited for a device."""
    failures: list[FailureRecord] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    """Files for the folder, by their path in it."""
    errors: list[str] = field(default_factory=list)
    """The kind of each tool error: a fault of tritonfuzz, and not of Triton."""
    broke: bool = False
    """Whether one of those errors ended the task."""
    log: list[logging.LogRecord] = field(default_factory=list)
    is_runners_last: bool = False
    """Whether its runner has grown so much that it now ends, and makes way for a new one."""

    @classmethod
    def of_error(cls, error: Exception, doing: str, variant: Variant | None = None) -> Self:
        """Returns the result of a task that came to nothing but this tool error."""
        result = cls(broke=True)
        result.note_error(error, doing, variant)
        return result

    @contextmanager
    def surviving(self, doing: str, variant: Variant | None = None) -> Iterator[None]:
        """Turns an exception into a tool error, unless the command as a whole cannot go on."""
        try:
            yield
        except CannotRun:
            raise
        except Exception as error:
            if isinstance(error, OSError) and not isinstance(error, ConnectionError):
                raise CannotRun(f"The run cannot go on: {error.strerror or error}.") from error
            self.note_error(error, doing, variant)

    def note_error(self, error: Exception, doing: str, variant: Variant | None = None) -> None:
        """Counts a tool error, and keeps what a report to tritonfuzz needs. One kind gets one file name."""
        kind = f"{type(error).__name__} {generalise(str(error).partition(' (line')[0])}".strip()
        stem = f"{TOOL_ERRORS}/{hashlib.sha256(kind.encode()).hexdigest()[:8]}"
        trace, source = "".join(traceback.format_exception(error)), variant.case.module if variant else ""
        _log.warning("Tool error in %s: %s. See %s.txt", doing, kind, stem)
        self.counts["tool_errors"] += 1
        self.errors.append(kind)
        self.files[f"{stem}.txt"] = f"{doing}\n\n{trace}\n{source}".encode(errors="backslashreplace")
        if variant:
            self.files[f"{stem}.json"] = json.dumps(dump_variant(variant)).encode()


class Task(ABC, Generic[Product]):
    """A piece of work for one core. It must pickle, and so must its product."""

    account: ClassVar[str] = ""
    """`fuzzing` or `triage`, if its time is to be counted under that heading too."""
    retries_errors: ClassVar[bool] = False
    """Whether it is worth another try after a tool error, as it is after the loss of its runner."""

    @abstractmethod
    def run(self, context: WorkerContext, result: TaskResult[Product]) -> None: ...

    @abstractmethod
    def __str__(self) -> str:
        """Says what the task does, for the log and for the file of a tool error."""

    @property
    def variant(self) -> Variant | None:
        """The case to keep with a tool error, if the task is about one."""
        return None
