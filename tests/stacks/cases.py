"""Small kernels from one buffer to another."""

import textwrap

import numpy as np

from tritonfuzz.case import Buffer, Case, Launch, Program, Role, Scalar, dtypes
from tritonfuzz.case.image import Image

COPY = "tl.store(out_ptr + i, {})"


def case_of(body, *arguments):
    header = f"@triton.jit\ndef kernel({', '.join(argument.name for argument in arguments)}):\n"
    return Case(Program.parse(header + textwrap.indent(body, "    ")), Launch(arguments))


def copying(body, values=range(32), dtype=dtypes.int32, n=3, offset=0):
    """The body sees the indices `i`, the values `x`, the scalar `n` and `out_ptr`."""
    shape = (len(values),)
    return case_of(
        f"i = tl.arange(0, {len(values)})\nx = tl.load(x_ptr + i)\n{body}",
        Buffer("x_ptr", dtype, shape, data=np.array(values, dtype.numpy), offset=offset),
        Buffer("out_ptr", dtype, shape, Role.OUTPUT),
        Scalar("n", n),
    )


def result_of(case, outcome, index=0):
    return Image.of(case.launch).after(outcome.memories[index]).contents(case.launch["out_ptr"]).tolist()
