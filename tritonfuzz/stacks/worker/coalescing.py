"""Runs the coalescing pass on a module, for what its debug output says of the axis analysis."""

from __future__ import annotations

import gc
import importlib
import os
import signal
import tempfile
from typing import Any

from triton.backends.compiler import GPUTarget

from .generic import context_for, parsed, run_passes


def serve(request: dict[str, Any]) -> dict[str, Any]:
    """The pass runs in a fork, since LLVM's debug output cannot be turned off again."""
    with tempfile.TemporaryFile() as log:
        if not (child := os.fork()):
            try:
                gc.disable()  # Collecting the owner of a thread that the fork lacks would hang.
                signal.setitimer(signal.ITIMER_PROF, request["cpu_seconds"])
                os.dup2(log.fileno(), 2)
                _coalesce(request["module"], GPUTarget(*request["target"]))
            finally:
                os._exit(0)
        # The analysis is printed first, so it does not matter if the pass then fails.
        os.waitpid(child, 0)
        log.seek(0)
        return {"status": "ok", "log": log.read().decode(errors="replace")}


def _coalesce(text: str, target: Any) -> None:
    library: Any = importlib.import_module("triton._C.libtriton")
    context = context_for(target)
    if (module := parsed(text, context)) is not None:
        os.environ["TRITON_LLVM_DEBUG_ONLY"] = "tritongpu-coalesce"
        manager = library.ir.pass_manager(context)
        library.passes.ttgpuir.add_coalesce(manager)
        run_passes(manager, module)
