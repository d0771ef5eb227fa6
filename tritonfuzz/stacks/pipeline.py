"""Describes changes to one compile's pass pipeline, and reads the trace that such a compile leaves.

`worker/pipeline.py` applies the changes inside the worker.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from ..text import printable

_CLASS = re.compile(r"IR Dump Before (?:\S*::|\(anonymous namespace\)::|\{anonymous\}::)*(\w+)")
_DUMP_HEADING = re.compile(r"^// -----// IR Dump .*\n", re.M)
_PIPELINE = re.compile(r'^\s*pipeline: "(.*)",?$', re.M)
_ANCHOR = re.compile(r"(?:builtin\.module|any)\((.*)\)")
_REPRODUCER = """
{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "%s",
      disable_threading: true,
      verify_each: true
    }
  }
#-}
"""


PassRun: TypeAlias = tuple[str, int]
"""One run of a pass in any kernel's pipeline: its `Step.adder`, and how often that has run before."""
FRONT_END: PassRun = ("", 0)
LOWERING: PassRun = ("add_to_llvmir", 0)
EMULATED_CODE: PassRun = ("the emulated code", 0)
"""It is no pass, but stands for the end of all that makes the PTX or the LLVM IR."""


@dataclass(frozen=True)
class Alteration:
    skip: tuple[int | str, ...] = ()
    """The passes to leave out, each given by its `Step.number` or its `Step.adder`."""
    environment: Mapping[str, str] = field(default_factory=dict)
    trace: Path | None = None
    """Given an empty folder, the passes run one by one and leave in it what `read_trace` reads."""
    stack: Path | None = None
    """A crash or a hang leaves its native stack in this file, for `read_stack`. It costs one more fork."""
    insert_ptx: tuple[tuple[int, str], ...] = ()
    """Text to put into the PTX before ptxas sees it, each piece before the line of that number."""
    abort: bool = False
    """Whether to abort after the front end, which is how the self-check plants a crash."""
    stop_after: PassRun | None = None
    """Where the compile ends. With no trace, its outcome has the modules before and after that pass."""
    ttgir: str = ""
    """A module to lower in place of the optimised TTGIR."""
    ends_at_emulated_code: bool = False
    """Whether to leave out what the emulator does not read: ptxas, or AMD's back end."""
    assembles_only_new_forms: bool = False
    """Whether to leave out ptxas, unless the PTX has an instruction that it has seldom been given."""
    ends_at_ttgir: bool = False
    """Whether to stop at the optimised TTGIR. The code then has only its generic form and its digest."""

    @property
    def message(self) -> dict[str, Any]:
        return {
            "skip": list(self.skip),
            "environment": dict(self.environment),
            "trace": str(self.trace or ""),
            "stack": str(self.stack or ""),
            "insert_ptx": [list(piece) for piece in self.insert_ptx],
            "abort": self.abort,
            "stop_after": self.stop_after and list(self.stop_after),
            "ttgir": self.ttgir,
            "ends_at_emulated_code": self.ends_at_emulated_code,
            "assembles_only_new_forms": self.assembles_only_new_forms,
            "ends_at_ttgir": self.ends_at_ttgir,
        }


@dataclass(frozen=True)
class Step:
    """One run of one MLIR pass."""

    number: int
    stage: str
    """The stage as Triton names it, such as `ttgir`."""
    adder: str
    """The function that adds the pass, such as `add_coalesce`. It changes less often than `name`."""
    name: str
    """The pass's C++ class, such as `TritonGPUCoalesce`."""
    pipeline: str
    """The pass with its options, as `--pass-pipeline` takes it."""
    before: str
    began: float
    """The processor seconds between the end of the front end and the start of the pass."""
    ended: float | None
    after: str = ""
    """The IR after the pass. It is empty for the last pass, since it is read from the next one's input."""
    located: str = ""
    """The IR before the pass, with the source location of each operation."""
    earlier_runs: int = 0
    call: tuple[Any, ...] = ()
    """How the backend called the adder, for `Workers.run_pass`."""

    @property
    def run(self) -> PassRun:
        return self.adder, self.earlier_runs

    @property
    def reproducer(self) -> str:
        """A file for `triton-opt --run-reproducer`."""
        return f"{self.before}\n{_REPRODUCER % self.pipeline}" if self.before and self.pipeline else ""


@dataclass(frozen=True)
class Trace:
    steps: tuple[Step, ...]
    inputs: dict[str, str]
    """The LLVM IR or assembly that each stage began with. It is empty for the stages in MLIR."""

    @property
    def stage(self) -> str:
        """The last stage that began."""
        return next(reversed(self.inputs), "front end")


def read_trace(folder: Path) -> Trace:
    # The last line has no end if the worker was killed while writing it.
    events = [json.loads(line) for line in _text(folder, "events").split("\n")[:-1]]
    start = events[0]["clock"] if events else 0.0
    ended = {event["ended"]: event["clock"] - start for event in events if "ended" in event}
    steps: list[Step] = []
    inputs: dict[str, str] = {}
    stage = ""
    for event in events:
        if "stage" in event:
            stage = event["stage"]
            inputs[stage] = printable(event["input"])
        elif (number := event.get("began")) is not None:
            dump = _text(folder, f"{number}.dump")
            # A pass that nests others dumps the whole module before each of them too.
            named, located = _CLASS.search(dump), next(iter(_DUMP_HEADING.split(dump)[1:]), "")
            ir, _, resources = _text(folder, f"{number}.reproducer*").partition("\n{-#")
            name, pipeline = named[1] if named else "", _pipeline(resources)
            began = event["clock"] - start
            step = Step(number, stage, event["adder"], name, pipeline, ir.strip(), began, ended.get(number))
            if steps:
                steps[-1] = replace(steps[-1], after=step.before)
            step = replace(step, located=located.partition("\n\n")[0], call=tuple(event["call"]))
            steps.append(replace(step, earlier_runs=sum(each.adder == step.adder for each in steps)))
    return Trace(tuple(steps), inputs)


def _pipeline(resources: str) -> str:
    """The pipeline under one `builtin.module(...)`, without the extra anchors that some releases print."""
    found = _PIPELINE.search(resources)
    passes = found[1] if found else ""
    while anchored := _ANCHOR.fullmatch(passes):
        passes = anchored[1]
    return passes and f"builtin.module({passes})"


def _text(folder: Path, pattern: str) -> str:
    return next((printable(file.read_text(errors="replace")) for file in folder.glob(pattern)), "")
