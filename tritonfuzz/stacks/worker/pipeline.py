"""Alters one compile: leaves passes out, sets the environment, or runs the passes one by one.

A backend builds its pipeline by calling functions such as `passes.ttgpuir.add_coalesce(manager)`. Each
such call is a step, and steps are numbered from 0 through the whole compile.
"""

from __future__ import annotations

import hashlib
import importlib
import itertools
import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

_HEADING = re.compile(r"^// -----// IR Dump Before .*\n", re.M)
_headings: dict[str, str] = {}
"""The first line of each pass's dump, by the call that adds the pass."""


class Stopped(BaseException):
    """Ends a compile after the pass that was asked for. Its arguments are the modules before and after."""


@contextmanager
def altered(alteration: dict[str, Any] | None) -> Iterator[None]:
    """Applies the alteration. The compiler and the device worker both use it, so their cache keys agree."""
    if not alteration:
        yield
        return
    compiler: Any = importlib.import_module("triton.compiler.compiler")
    get_cache_manager, salt = compiler.get_cache_manager, json.dumps(alteration, sort_keys=True)

    def salted(key: str) -> Any:
        """Adds the alteration to the cache key, since Triton's own key ignores a skipped pass."""
        manager = get_cache_manager(hashlib.sha256(f"{key}{salt}".encode()).hexdigest())
        if alteration.get("ends_at_ttgir"):  # Nothing will read the modules, and printing them is slow.
            manager.put = lambda *_, **__: ""
        return manager

    with ExitStack() as patches:
        _patch(patches, compiler, "get_cache_manager", salted)
        _export(patches, alteration["environment"])
        if alteration["skip"] or alteration["trace"] or alteration["stop_after"]:
            _intercept(patches, alteration["skip"], alteration["trace"], alteration["stop_after"])
        yield


def note_stage(alteration: dict[str, Any] | None, stage: str, module: Any) -> None:
    """Keeps a stage's input, which is all there is to show where no MLIR pass is at fault."""
    if alteration and alteration["abort"]:
        os.abort()
    if alteration and alteration["stop_after"] == ["", 0]:
        raise Stopped(str(module))
    if alteration and alteration["trace"]:
        _note(alteration["trace"], stage=stage, input=module if isinstance(module, str) else "")


def with_insertions(alteration: dict[str, Any] | None, ptx: str) -> str:
    if not (alteration and alteration["insert_ptx"]):
        return ptx
    lines = ptx.split("\n")
    for number, text in sorted(alteration["insert_ptx"], reverse=True):
        lines.insert(number - 1, text)
    return "\n".join(lines)


def _note(folder: str, **event: Any) -> None:
    """Appends the event to a file at once, so that it survives an abort."""
    with Path(folder, "events").open("a") as events:
        events.write(json.dumps({**event, "clock": time.process_time()}, default=_by_class) + "\n")


def _by_class(option: Any) -> dict[str, str]:
    """A pass's option may be an object that the pass fills in, for which a new one will do."""
    return {"module": type(option).__module__, "class": type(option).__name__}


def _patch(patches: ExitStack, owner: Any, name: str, value: Any) -> None:
    patches.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _export(patches: ExitStack, environment: dict[str, str]) -> None:
    """`mock.patch.dict` would empty the whole environment for a moment, under the driver's threads."""
    for name, value in environment.items():
        if name in os.environ:
            patches.callback(os.environ.__setitem__, name, os.environ[name])
        else:
            patches.callback(os.environ.pop, name)
        os.environ[name] = value


@dataclass(frozen=True)
class _AddedPass:
    number: int
    adder: str
    earlier_runs: int
    add: Callable[[Any], Any]
    call: list[Any]


def _intercept(patches: ExitStack, skip: list[int | str], trace: str, last: list[Any] | None) -> None:
    library: Any = importlib.import_module("triton._C.libtriton")
    real_manager, numbers = library.ir.pass_manager, itertools.count()
    runs: Counter[str] = Counter()

    def run(steps: list[_AddedPass], context: Any, arguments: tuple[Any, ...]) -> None:
        for group in [[step] for step in steps] if trace else [steps]:
            with _traced(trace, group[0], arguments[0]) if trace else nullcontext():
                manager = real_manager(context)
                manager.enable_debug()
                for step in group:
                    step.add(manager)
                manager.run(*arguments)

    class Recorder:
        def __init__(self, context: Any) -> None:
            self.context = context
            self.steps: list[_AddedPass] = []

        def enable_debug(self) -> bool:
            return False

        def run(self, *arguments: Any) -> None:
            steps = [step for step in self.steps if step.number not in skip and step.adder not in skip]
            end = next((at for at, step in enumerate(steps) if [step.adder, step.earlier_runs] == last), None)
            run(steps[:end], self.context, arguments)
            if end is not None:
                before = "" if trace else str(arguments[0])
                run([steps[end]], self.context, arguments)
                raise Stopped if trace else Stopped(before, str(arguments[0]))

    def recorded(module: ModuleType, name: str) -> Callable[..., Any]:
        add = getattr(module, name)

        def record(*arguments: Any, **keywords: Any) -> Any:
            if not (arguments and isinstance(arguments[0], Recorder)):
                return add(*arguments, **keywords)
            recorder, *options = arguments
            call = [module.__name__, name, options, keywords]
            step = _AddedPass(next(numbers), name, runs[name], lambda to: add(to, *options, **keywords), call)
            runs[name] += 1
            return recorder.steps.append(step)

        return record

    for module, name in list(_adders(library)):
        _patch(patches, module, name, recorded(module, name))
    _patch(patches, library.ir, "pass_manager", Recorder)


def _adders(module: ModuleType) -> Iterator[tuple[ModuleType, str]]:
    """Yields the functions that add a pass, from `passes`, `nvidia.passes` and similar modules."""
    for name, value in vars(module).items():
        if isinstance(value, ModuleType):
            if value.__name__.startswith(f"{module.__name__}."):
                yield from _adders(value)
        elif "passes" in module.__name__.split(".") and callable(value) and not isinstance(value, type):
            yield module, name


@contextmanager
def _traced(folder: str, step: _AddedPass, module: Any) -> Iterator[None]:
    """MLIR's reproducer holds the IR and the pass's options, and only its dump names the pass's class.

    MLIR dumps with a system call for each token. So it does that once for each pass, and later dumps are
    written here, under the same heading.
    """
    number, call = step.number, json.dumps(step.call, default=_by_class)
    file, heading = Path(folder, f"{number}.dump"), _headings.get(call)
    environment = {"TRITON_REPRODUCER_PATH": f"{folder}/{number}.reproducer"}
    file.write_text(f"{heading}{module}\n\n" if heading else "", "utf-8")
    _note(folder, began=number, adder=step.adder, call=step.call)
    log = os.dup(2)
    with file.open("a") as dump, ExitStack() as patches:
        _export(patches, environment if heading else environment | {"MLIR_ENABLE_DUMP": "1"})
        patches.callback(os.close, log)
        patches.callback(os.dup2, log, 2)
        os.dup2(dump.fileno(), 2)
        yield
    if not heading and (found := _HEADING.search(file.read_text("utf-8", "replace"))):
        _headings[call] = found[0]
    _note(folder, ended=number)
