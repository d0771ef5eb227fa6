"""The operations of `triton.language`, a module for each family. Importing one registers it."""

from . import access, combiners, dot, functions, program, reductions, shape
from .arithmetic import OPERATORS
from .casts import constant, convert, to_tensor
from .program import Range

__all__ = [
    "OPERATORS",
    "Range",
    "access",
    "combiners",
    "constant",
    "convert",
    "dot",
    "functions",
    "program",
    "reductions",
    "shape",
    "to_tensor",
]
