"""The state that operations see, and the table of operations."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..case import Array, Launch, Site
from .atomics import Atomics
from .dialect import Dialect
from .memory import Memory
from .values import Value

F = TypeVar("F", bound=Callable[..., Any])

OPERATIONS: dict[str, Callable[..., Value]] = {}
"""Each takes the `Run`, then the parameters of its namesake in `triton.language`."""


def operation(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        OPERATIONS.update(dict.fromkeys(names, function))
        return function

    return register


@dataclass(frozen=True)
class Helper:
    """A `@triton.jit` function, as a value."""

    definition: ast.FunctionDef


class Run(ABC):
    surveying = False
    """True while only types matter: values are stand-ins, and memory is not touched."""
    tracing = False
    """True while a combiner's operations are being recorded."""

    def __init__(self, launch: Launch, dialect: Dialect, contended: dict[str, Array]) -> None:
        self.dialect = dialect
        self.grid = (*launch.grid_size, 1, 1)[:3]
        self.program_id = (0, 0, 0)
        self.memory = Memory(launch)
        self.atomics = Atomics(self.memory, contended)
        self.statement: ast.stmt = ast.Pass()
        self.call: ast.Call | None = None
        """The call that is being applied."""
        self.zero_filled: set[Site] = set()
        """Loads whose masked lanes are zero only because the stack makes them so."""

    @abstractmethod
    def invoke(self, helper: Helper, /, *arguments: Value) -> Value: ...
