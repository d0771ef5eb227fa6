"""Compiles, interprets and launches cases in a stack's worker processes."""

from __future__ import annotations

import math
import secrets
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

from ..case import Alias, Argument, Buffer, Case, HostDescriptor
from ..case.image import Image
from ..text import printable
from .outcome import Code, Outcome, Status
from .pipeline import Alteration, Step
from .process import Message as Message
from .process import Worker
from .stack import Stack, Target
from .symboliser import Symbolise, Symboliser
from .worker.cache import mark_seen


@dataclass(frozen=True)
class Limits:
    compile_seconds: float = 20
    """It counts processor time, so that a busy machine does not look like a hang."""
    launch_seconds: float = 20
    interpret_seconds: float = 2
    """It counts processor time. A slower case is skipped, since the interpreter is slow by design."""
    memory_bytes: int = 4 * 2**30
    """The memory that one compile, or one run of the interpreter, may take."""

    @property
    def hang_seconds(self) -> float:
        """How long a compile must go on for its reproducer to call that a hang."""
        return 2 * self.compile_seconds + 5


class Workers:
    """A compiler, an interpreter and a device worker of one stack, each started when first needed."""

    def __init__(
        self,
        stack: Stack,
        limits: Limits | None = None,
        cache: Path | None = None,
        device: Callable[[Message], Message] | None = None,
        symbolise: Symbolise | None = None,
    ) -> None:
        """`device` sends requests to a shared device worker, which must use the same `cache`.

        Likewise, `symbolise` reaches a shared `Symboliser`.
        """
        self._symboliser = Symboliser()
        self.symbolise = symbolise or self._symboliser.look_up
        self.stack, self.limits = stack, limits or Limits()
        self._scratch = None if cache else tempfile.TemporaryDirectory(prefix="tritonfuzz-")
        self.cache = Path(self._scratch.name) if self._scratch else Path(str(cache))
        self.compiler, self.interpreter, self.device = (
            Worker(stack, role, self.cache) for role in ("compiler", "interpreter", "device")
        )
        self._kernels, self._seen = self.cache / f"kernels-{secrets.token_hex(6)}", str(self.cache / "seen")
        self.traps: Message | None = None
        """While it is set, routine compiles mark the lines that they reach. See `worker/traps.py`."""
        call = device or self.device.call
        self.call_device: Callable[[Message], Message] = lambda request: call(
            {"kernel_folder": str(self._kernels), **request}
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in (self.compiler, self.interpreter, self.device):
            worker.close()
        self._symboliser.close()
        if self._scratch:
            self._scratch.cleanup()

    def forget(self) -> None:
        """Removes the kernels compiled so far from the disk."""
        shutil.rmtree(self._kernels, ignore_errors=True)

    def mark_seen(self, digest: bytes) -> None:
        """Makes every routine compile that uses this cache stop early when it reaches this IR."""
        mark_seen(self._seen, digest)

    def compile(
        self,
        case: Case,
        target: Target | str,
        *,
        front_end_only: bool = False,
        for_launch: bool = False,
        seconds: float | None = None,
        alteration: Alteration | None = None,
        routine: bool = False,
    ) -> Outcome:
        """Compiles as the JIT would for these arguments. A later `launch` finds the result cached.

        A `routine` compile is one of a campaign's thousands: it stops at optimised IR that has been seen.
        """
        seconds = seconds or self.limits.compile_seconds
        request = request_for([case], with_memory=False) | {
            "target": astuple(_target(target)),
            "front_end_only": front_end_only,
            "for_launch": for_launch,
            "routine": routine,
            "traps": self.traps if routine else None,
            "kernel_folder": str(self._kernels),
            "seen": self._seen,
            "bytes": self.limits.memory_bytes,
            "alteration": alteration and alteration.message,
            "cpu_seconds": seconds,
            "seconds": 4 * seconds + 10,
        }
        return _outcome(self.compiler.call(request))

    def generic_forms(self, modules: Sequence[str], target: Target) -> Outcome:
        """Has the stack's own MLIR print each module in generic form. One that it cannot parse is empty."""
        return self._compiler_job({"job": "generic", "modules": list(modules), "target": astuple(target)})

    def coalesce(self, module: str, target: Target) -> Outcome:
        """Runs the coalescing pass alone. The outcome's log is its debug output."""
        return self._compiler_job({"job": "coalescing", "module": module, "target": astuple(target)})

    def run_pass(
        self,
        step: Step,
        module: str,
        target: Target,
        *,
        seconds: float | None = None,
        stack: Path | None = None,
        dry: bool = False,
    ) -> Outcome:
        """Runs one pass alone, with the options that it had. A module that does not parse is `REJECTED`.

        The outcome's `ir` is the result, and its `message` is the pipeline, where the release prints that.
        A crash leaves its native stack in the file `stack`. A `dry` run only parses and prints the module.
        """
        request = {"job": "one_pass", "call": step.call, "module": module, "target": astuple(target)}
        how = {"stage": step.stage, "stack": str(stack or ""), "dry": dry, "bytes": self.limits.memory_bytes}
        return self._compiler_job(request | how, seconds)

    def file_check(self, test: str, output: str) -> Outcome:
        """Holds an output to a lit test: `OK` or `ERROR`, or `REJECTED` if the wheel has no FileCheck."""
        return self._compiler_job({"job": "file_check", "test": test, "output": output})

    def defaults(self, target: Target) -> Message:
        """Returns the answers of `worker/defaults.py`. They are missing if the backend cannot give them."""
        request = {"job": "defaults", "target": astuple(target), "seconds": self.limits.compile_seconds}
        return self.compiler.call(request)

    def ask_traps(self, traps: Message | None) -> Message:
        """Returns where Triton is; or, given traps, the `problem` with setting them, if any."""
        request = {"job": "traps", "seconds": self.limits.compile_seconds}
        return self.compiler.call(request | ({"traps": traps} if traps else {}))

    def _compiler_job(self, request: Message, seconds: float | None = None) -> Outcome:
        seconds = seconds or self.limits.compile_seconds
        return _outcome(self.compiler.call(request | {"cpu_seconds": seconds, "seconds": 4 * seconds + 10}))

    def interpret(self, case: Case, seconds: float | None = None) -> Outcome:
        seconds = seconds or self.limits.interpret_seconds
        limits = {"cpu_seconds": seconds, "seconds": 10 * seconds + 5, "bytes": self.limits.memory_bytes}
        return _outcome(self.interpreter.call(request_for([case]) | limits))

    def launch(
        self,
        cases: Sequence[Case],
        alteration: Alteration | None = None,
        *,
        routine: bool = False,
        seconds: float | None = None,
        awaited: Sequence[Sequence[slice]] = (),
    ) -> Outcome:
        """Runs one kernel on several input sets, in order, up to the first that fails.

        A `routine` launch may share a launcher with other kernels, so a failure must be seen again without.
        `awaited` holds, for each set, the parts of its memory that an overlapping launch is to write.
        """
        request = request_for(cases) | {
            "routine": routine,
            "awaited": [[(part.start, part.stop) for part in parts] for parts in awaited],
            "alteration": alteration and alteration.message,
            "seconds": min(self.limits.launch_seconds, seconds or math.inf),
        }
        return _outcome(self.call_device(request))


def _target(target: Target | str) -> Target:
    return Target.parse(target) if isinstance(target, str) else target


def request_for(cases: Sequence[Case], with_memory: bool = True) -> Message:
    """Builds a request from plain Python types, since the worker may have another Python and NumPy."""
    launches = []
    for case in cases:
        image = Image.of(case.launch)
        arguments = [case.launch[name] for name in case.program.parameters]
        launches.append(
            {
                "grid": case.launch.grid_size,
                "memory": image.memory.tobytes() if with_memory else b"",
                "links": image.links,
                "arguments": [_plain(argument, image) for argument in arguments],
            }
        )
    first = cases[0]
    return {
        "source": first.module,
        "kernel": first.program.kernel.name,
        "options": dict(first.launch.options),
        "launches": launches,
    }


def _plain(argument: Argument, image: Image) -> object:
    """A pointer is its type and its place in the image. A descriptor adds the source that makes it."""
    if not isinstance(argument, Buffer | Alias):
        return argument.value
    pointer = argument.dtype.numpy.name, image.starts[argument.name]
    if isinstance(argument, HostDescriptor):
        return {"base": pointer, "source": f"{argument.class_import}\nmade = {argument.construction('base')}"}
    return pointer


def _outcome(reply: Message) -> Outcome:
    code = Code.of(reply["code"]) if "code" in reply else None
    texts: Message = {key: printable(reply[key]) for key in ("message", "log") if key in reply}
    return Outcome(**{**reply, **texts, "status": Status(reply["status"]), "code": code})
