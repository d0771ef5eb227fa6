"""Calls torch.compile, and saves the module that Inductor writes."""

import pathlib
import sys

import torch
from torch._inductor.utils import run_and_get_code


def function(x):
    return (x * 2).max(1).indices


x = torch.randn(5, 40, device="cuda")
result, (module,) = run_and_get_code(torch.compile(function), x)
assert torch.equal(result, function(x))
pathlib.Path(sys.argv[1]).write_text(module)
