"""Compiles for a named target with no device, specialised by the JIT itself."""

from __future__ import annotations

import contextlib
import importlib
import importlib.metadata
import inspect
import os
import platform
import re
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy
import triton
from triton.backends.compiler import GPUTarget

from . import cache, forks
from .assembling import assembled_if_new
from .front_end_errors import internal_error
from .generic import generic_form, generic_forms, parsed
from .kernels import avoid_torch, describe_error, load_kernel, mark_stage, pointer_arguments
from .launcher import built_launcher, sharing
from .linker import stand_in_linker
from .metadata import launch_metadata, parameters_of
from .native import record_stack
from .pipeline import Stopped, altered, note_stage, with_insertions
from .traps import watching

_ALIGNED = 1 << 20
_WARM_UP = """import triton
import triton.language as tl
@triton.jit
def warm_up(x):
    tl.store(x + tl.arange(0, 32), tl.sum(tl.load(x + tl.arange(0, 32)), 0))
"""

_job = SimpleNamespace(target=None, accepted=False, request={}, digest=b"", source=None, generic="")
_internal: dict[str, str] = {}
"""What the reply says of an internal error of the front end, if the present job has met one."""

_BELOW_THE_EMULATOR = {"cubin": b"", "amdgcn": "", "hsaco": b""}
"""Those stages, with what stands for the product of one that is left out."""


class _FrontEndDone(BaseException):
    pass


class _Repeated(BaseException):
    pass


class _Optimised(BaseException):
    pass


class _Driver:
    """Answers for the device and the target itself, and leaves all else to the vendor's driver, if any."""

    def __init__(self, vendors: Any) -> None:
        self._vendors = vendors

    def __getattr__(self, name: str) -> Any:
        return getattr(self._vendors, name)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        return _job.target


def warm_up(settings: dict[str, Any]) -> None:
    avoid_torch(settings)
    os.environ.update(stand_in_linker())
    triton.runtime.driver.set_active(_Driver(forks.vendors_driver()))
    cache.redirect_kernels()
    forks.add_stand_in()
    _watch_stages()
    launch = {"arguments": [("int32", 0)]}
    request = {"source": _WARM_UP, "kernel": "warm_up", "options": {}, "launches": [launch]}
    target = ("cuda", 90, 32) if "nvidia" in forks.backends() else forks.STAND_IN
    serve({**request, "target": target, "front_end_only": True})


def _watch_stages() -> None:
    compiler: Any = importlib.import_module("triton.compiler.compiler")
    make_backend, make_source = compiler.make_backend, compiler.ASTSource.__init__

    def make_watched_source(source: Any, *arguments: Any, **keywords: Any) -> None:
        _job.source = source
        make_source(source, *arguments, **keywords)
        source.make_ir = partial(_noting_errors, source.make_ir)

    def watched(name: str, stage: Callable[..., Any]) -> Callable[..., Any]:
        def run(module: Any, *rest: Any) -> Any:
            if not _job.accepted:
                forks.require_types(module, _job.target)
            if _job.request["front_end_only"]:
                raise _FrontEndDone(str(module))
            _job.accepted = True
            mark_stage(name)
            note_stage(alteration := _job.request.get("alteration") or {}, name, module)
            if name in _BELOW_THE_EMULATOR and alteration.get("ends_at_emulated_code"):
                rest[0].setdefault("name", "kernel")  # The metadata would get it from the assembly.
                return _BELOW_THE_EMULATOR[name]
            if name == "cubin" and alteration.get("assembles_only_new_forms"):
                return assembled_if_new(module, _job.request, lambda: stage(module, *rest))
            made = stage(module, *rest)
            if name == "ttgir" and (text := alteration.get("ttgir")):
                made = _in_place_of(made, text)
            if name == "ttgir" and _job.request.get("routine"):
                _stop_if_seen(made)
            if name == "ttgir":  # The next stage lowers this very module in place.
                _job.generic = _printed(lambda: generic_form(made, made.context))
                if alteration.get("ends_at_ttgir"):
                    raise _Optimised
            return with_insertions(alteration, made) if name == "ptx" else made

        return run

    def make_watched_backend(target: Any) -> Any:
        backend = make_backend(target)
        add_stages = backend.add_stages

        def add_watched_stages(stages: dict[str, Any], *rest: Any) -> None:
            add_stages(stages, *rest)
            stages.update({name: watched(name, stage) for name, stage in stages.items()})

        backend.add_stages = add_watched_stages
        return backend

    compiler.make_backend, compiler.ASTSource.__init__ = make_watched_backend, make_watched_source


def _noting_errors(make_ir: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        return make_ir(*arguments, **keywords)
    except Exception as error:
        _internal.update(internal_error(error))
        raise


def _in_place_of(made: Any, text: str) -> Any:
    if (module := parsed(text, made.context)) is None:
        raise ValueError("the module to be lowered does not parse")
    module.context = made.context
    return module


def _printed(print_module: Callable[[], str]) -> str:
    """A fork may have other bindings, which must not look like a failure of its compiler."""
    with contextlib.suppress(Exception):
        return print_module()
    return ""


def _stop_if_seen(module: Any) -> None:
    request = _job.request
    # The pipeliner has already run, so `num_stages` no longer affects the result.
    options = sorted(item for item in request["options"].items() if item[0] != "num_stages")
    _job.digest = cache.digest(module, request["target"], options)
    if cache.was_seen(request["seen"], _job.digest):
        raise _Repeated


def describe() -> dict[str, Any]:
    versions = {"Triton": triton.__version__, **forks.distribution()}
    versions |= {"NumPy": numpy.__version__, "Python": platform.python_version()}
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        versions["torch"] = importlib.metadata.version("torch")
    backends = sorted(forks.backends().keys() - {forks.STAND_IN[0]})
    return {
        "versions": versions,
        "names": dir(triton.language),
        "ptxas": _ptxas_versions(),
        "backends": backends,
    }


def _ptxas_versions() -> dict[int, str]:
    """Maps the first architecture that each ptxas serves to its version, as a release may ship several."""
    versions = {}
    for arch in (0, 90, 100):
        with contextlib.suppress(Exception):  # A fork may have no NVIDIA backend.
            ask = importlib.import_module("triton.backends.nvidia.compiler").get_ptxas_version
            text = ask(arch) if inspect.signature(ask).parameters else ask()
            versions[arch] = re.findall(r"V(\d[\d.]+)", text)[0]
    return versions


def serve(request: dict[str, Any]) -> dict[str, Any]:
    if (alteration := request.get("alteration")) and alteration["stack"]:
        record_stack(alteration["stack"])
        return _compile(request) | {"retire": True}
    with watching(request.get("traps")):
        return _compile(request)


def _compile(request: dict[str, Any]) -> dict[str, Any]:
    _job.target, _job.accepted = GPUTarget(*request["target"]), False
    _job.request, _job.digest, _job.generic = request, b"", ""
    _internal.clear()
    mark_stage("front end")
    try:
        kernel = load_kernel(request)
        arguments = pointer_arguments(request["launches"][0], _ALIGNED)
        with altered(request.get("alteration")):
            compiled = kernel.run(*arguments, grid=(1,), warmup=True, **request["options"])
    except _FrontEndDone as done:
        return {"status": "ok", "ir": str(done)}
    except Stopped as stopped:
        parameters = tuple(name for name, _ in parameters_of(_job.source))
        return {"status": "ok", "modules": generic_forms(stopped.args, _job.target), "parameters": parameters}
    except _Repeated:
        return {"status": "repeated"}
    except _Optimised:
        return {"status": "ok", "code": {"generic": _job.generic, "digest": _job.digest, "launch": None}}
    except Exception as error:
        lacking = not _job.accepted or type(error).__name__ == "OutOfResources"
        return {"status": "rejected" if lacking else "error", "message": describe_error(error), **_internal}
    if request["front_end_only"]:
        # It was in the cache. Gluon has no TTIR.
        return {"status": "ok", "ir": compiled.asm.get("ttir") or compiled.asm["ttgir"]}
    if request["for_launch"]:
        _build_launcher(compiled, request["routine"])
    return {"status": "ok", "code": _code(compiled)}


def _code(compiled: Any) -> dict[str, Any]:
    made = getattr(compiled, "asm", {})
    if not _job.generic and "ttgir" in made:  # No stage runs for a kernel that is in the cache.
        _job.generic = _printed(lambda: generic_forms([made["ttgir"]], _job.target)[0])
    return {
        "ttgir": made.get("ttgir", ""),
        "generic": _job.generic,
        "assembly": made.get("ptx") or made.get("amdgcn", ""),
        "llvm_ir": "" if "ptx" in made else made.get("llir", ""),
        "binary": made.get("cubin") or made.get("hsaco", b""),
        "shared": getattr(getattr(compiled, "metadata", None), "shared", 0),
        "digest": _job.digest,
        "launch": launch_metadata(compiled),
    }


def _build_launcher(compiled: Any, routine: bool) -> None:
    """Builds the C launcher in this worker, so that the few device workers need not spend time on it."""
    # If this fails, the device worker will build it, or report why it cannot.
    with contextlib.suppress(Exception), sharing(routine):
        if _job.target.backend == "cuda" and (launcher := built_launcher()):
            launcher(compiled.src, compiled.metadata)
