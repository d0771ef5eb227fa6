"""A CPU device with a planted clock. It compiles for real, and runs kernels through the interpreter.

A kernel that is being timed takes Triton's own way to the driver instead, where it only moves the clock: by
three times as much if its source holds the text in $SLOW_IF as any other kernel, or a plain copy, does.
"""

import os
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

clock = SimpleNamespace(milliseconds=0.0)


class Event:
    def __init__(self, enable_timing):
        self.at = None

    def record(self):
        self.at = clock.milliseconds

    def synchronize(self):
        pass

    def elapsed_time(self, end):
        return end.at - self.at


class Driver:
    utils = SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": 227 << 10},
        load_binary=lambda *_: (1, 1, 32, 0, 1024),
    )

    def get_current_device(self):
        return 0

    def get_current_stream(self, device=None):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def launcher_cls(self, source, metadata):
        def launch(*arguments):
            clock.milliseconds += 3 if os.environ.get("SLOW_IF", "\0") in source.fn.src else 1

        return launch


def run(self, *arguments, grid, warmup, for_real=JITFunction.run, **options):
    if warmup or "input_mask" in self.src:
        return for_real(self, *arguments, grid=grid, warmup=warmup, **options)
    return interpreter.InterpretedFunction(self.fn).run(*arguments, grid=grid, warmup=False)


def copy(self, source, right=torch.Tensor.copy_):
    clock.milliseconds += 1
    return right(self, source)


def patch_tensor(tensor, *rest, right=interpreter._patch_lang_tensor):
    right(tensor, *rest)
    tensor.__index__ = lambda self: int(self.handle.data.item())


if os.environ.get("TRITON_INTERPRET") != "1":
    triton.runtime.driver.set_active(Driver())
    JITFunction.run = run
    interpreter._patch_lang_tensor = patch_tensor
    torch.Tensor.copy_ = copy
    torch.cpu.Event, torch.cpu._sleep = Event, lambda cycles: None
