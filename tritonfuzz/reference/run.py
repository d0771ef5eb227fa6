"""The table of `tl` operations, and the state that each of them is given."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

from ..case import Array, Launch, Site, site_of
from ..semantics.addresses import StoredAddresses
from ..semantics.errors import Access, Unknown
from ..semantics.execution import Execution
from ..semantics.memory import PriorKnowledge
from ..semantics.values import Tensor
from .capabilities import Capabilities, DotArithmetic
from .traffic import Traffic
from .values import KernelValue, Scope

F = TypeVar("F", bound=Callable[..., Any])

OPERATIONS: dict[str, Callable[..., KernelValue]] = {}
"""Each operation takes the `KernelRun`, and then the parameters of its namesake in `triton.language`."""


LIBRARY: dict[str, Callable[..., KernelValue]] = {}
"""The operations that are not functions of `triton.language`, such as `libdevice.tanh` or `x.logical_and`."""


def meaning_of(name: str) -> Callable[..., KernelValue]:
    return OPERATIONS.get(name) or LIBRARY[name]


def operation(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        OPERATIONS.update(dict.fromkeys(names, function))
        return function

    return register


@dataclass(frozen=True)
class Helper:
    """One of the kernel's own functions, as a value."""

    definition: ast.FunctionDef
    closure: Scope | None = field(default=None, compare=False, repr=False)
    """The variables of the constexpr function that defined it, if one did."""

    @cached_property
    def decorators(self) -> frozenset[str]:
        """The last word of each one's name, such as `jit`."""
        named = (each.func if isinstance(each, ast.Call) else each for each in self.definition.decorator_list)
        return frozenset(getattr(each, "attr", None) or getattr(each, "id", "") for each in named)

    @property
    def is_constexpr(self) -> bool:
        """Whether it is plain Python, which runs while the kernel compiles."""
        return "jit" not in self.decorators


class ProgramWatcher(Protocol):
    """Something that follows the current program's operations, and checks them by rules of its own."""

    def calling(self, name: str, arguments: tuple[KernelValue, ...]) -> None: ...

    def global_access(self, pointer: Tensor, mask: Array | None, writes: bool) -> None: ...


class KernelRun(Execution):
    OF_THE_LAUNCH = Execution.OF_THE_LAUNCH | {"calls_out"}

    analysing = False
    """True while only types matter: values are stand-ins, and memory is not touched."""
    tracing = False
    """True while the operations of a function on scalars, such as a combiner, are being recorded."""
    folding = False
    """True inside plain Python: a `constexpr_function`, or a function that is not under `jit` at all."""
    sees_wrappers = False
    """True inside the latter kind, to which Triton passes each constant as a `tl.constexpr`."""
    has_const_pointers = False
    """Whether some parameter of the kernel is annotated with `tl.const`."""
    is_captured = False
    dots = DotArithmetic()

    def __init__(self, launch: Launch, capabilities: Capabilities, known: PriorKnowledge) -> None:
        super().__init__(launch, known)
        self.capabilities = capabilities
        self.waived_hints: frozenset[Site] = frozenset()
        self.statement: ast.stmt = ast.Pass()
        self.call: ast.Call | None = None
        """The call that is being applied."""
        self.zero_filled: set[Site] = set()
        """Loads whose masked elements are zero only because the stack makes them so."""
        self.opaque: set[Site] = set()
        """Calls whose meaning is not known."""
        self.calls_out = False
        """Whether libdevice or inline assembly has run."""
        self.asserted: list[Tensor] | None = None
        """What the combiner that is being recorded asserts."""
        self.stored_addresses = StoredAddresses(launch)
        self.traffic: dict[Hashable, Traffic] = {}
        self.options = launch.options
        self.watcher: ProgramWatcher | None = None
        self.loops: tuple[int, ...] = ()
        """For each run-time loop around the current statement, the value of `steps` when it began."""
        self.warp_stages = 0
        self.warp_stage: int | None = None
        """Inside a stage of a warp pipeline, how many stages have begun."""

    @property
    def site(self) -> Site:
        return site_of(self.statement)

    @abstractmethod
    def invoke(self, helper: Helper, /, *arguments: KernelValue, **keywords: KernelValue) -> KernelValue: ...

    @abstractmethod
    def apply(self, callee: KernelValue, /, *arguments: KernelValue, **keywords: KernelValue) -> KernelValue:
        """Calls any value that a kernel can call."""

    @abstractmethod
    def suspended(self) -> AbstractContextManager[None]:
        """Keeps the current function's place while other partitions run."""

    def access(self, pointer: Tensor, mask: Array | None, *, writes: bool) -> Access:
        """Records that the current call accesses memory, and returns the access for the race checks."""
        assert self.call and pointer.dtype.pointee
        site, size = site_of(self.call), pointer.dtype.pointee.numpy.itemsize
        if (key := (site, writes, size, pointer.shape)) not in self.traffic:
            self.traffic[key] = Traffic(site, writes, size, pointer.values, mask)
        self.traffic[key].note(pointer.values, mask)
        if self.watcher:
            self.watcher.global_access(pointer, mask, writes)
        if writes:
            self.stored_addresses.forget(pointer, mask)
        return self.here

    def enforce_hint(self, call: Site, check: Callable[[Tensor], None], x: Tensor) -> None:
        """`check` raises if the value hint of that call is false of a tensor."""
        if call not in self.waived_hints:
            check(x)

    def not_in_combiner(self, what: str) -> None:
        if self.tracing:
            raise Unknown(f"the reference does not know {what} in a function of scalars")
