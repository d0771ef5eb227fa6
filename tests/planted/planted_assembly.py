"""The planted backend, with inline assembly that copies its operand.

With 8 warps, the instruction `planted` adds one. A kernel named `far` goes wrong where it stores 1000.
"""

import os
from types import SimpleNamespace

import numpy as np
import planted_backend
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

state = {"warps": 4, "kernel": ""}


def run(self, *arguments, **options):
    state.update(warps=options.get("num_warps", 4), kernel=self.fn.__name__)
    return planted_backend.run(self, *arguments, **options)


def assembly(self, text, constraints, values, *rest):
    result = values[0].clone()
    result.data += "planted" in text and state["warps"] == 8
    return SimpleNamespace(get_result=lambda index: result)


def store(self, pointers, value, *rest, right=interpreter.InterpreterBuilder.create_masked_store):
    if state["kernel"] == "far":
        data = np.where(value.data == 1000, 0, value.data).astype(value.data.dtype)
        value = interpreter.TensorHandle(data, value.dtype)
    return right(self, pointers, value, *rest)


if os.environ.get("TRITON_INTERPRET") != "1":
    JITFunction.run = run
    interpreter.InterpreterBuilder.create_inline_asm = assembly
    interpreter.InterpreterBuilder.create_masked_store = store
