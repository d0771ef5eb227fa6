"""A CPU device that compiles for real, runs through the interpreter, and takes as long as it is told.

A kernel whose source holds the text in $SLOW_IF takes several times as long as any other, or a plain copy.
"""

import os
import time

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

clock = {"now": 0.0}


class Driver:
    def get_current_device(self):
        return 0

    def get_current_stream(self, device=None):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)


def run(self, *arguments, grid, warmup, compile_for_real=JITFunction.run, **options):
    if warmup:
        return compile_for_real(self, *arguments, grid=grid, warmup=True, **options)
    clock["now"] += 0.003 if os.environ.get("SLOW_IF", "\0") in self.src else 0.001
    if "input_mask" in self.src:  # It is only being timed.
        return None
    return interpreter.InterpretedFunction(self.fn).run(*arguments, grid=grid, warmup=False)


def copy(self, source, right=torch.Tensor.copy_):
    clock["now"] += 0.001
    return right(self, source)


def patch_tensor(tensor, *rest, right=interpreter._patch_lang_tensor):
    right(tensor, *rest)
    tensor.__index__ = lambda self: int(self.handle.data.item())


def ticking():
    clock["now"] += 0.0001
    return clock["now"]


if os.environ.get("TRITON_INTERPRET") != "1":
    triton.runtime.driver.set_active(Driver())
    JITFunction.run = run
    JITFunction.__call__ = lambda self, *a, **k: interpreter.InterpretedFunction(self.fn)(*a, **k)
    interpreter._patch_lang_tensor = patch_tensor
    torch.Tensor.copy_ = copy
    time.perf_counter = ticking
