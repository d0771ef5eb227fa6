"""What every mutation is: a small record with a precondition and a deterministic effect."""

from __future__ import annotations

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self, TypeVar

from ..case import Case, Language
from ..choices import Choices
from ..reference import Analysis

T = TypeVar("T")

EVERY_LANGUAGE = tuple(Language)


class NotApplicable(Exception):
    """Raised by `apply` when a precondition is false that is too expensive for `candidates` to check."""


def need(condition: object) -> None:
    """Declines the mutation unless the condition holds."""
    if not condition:
        raise NotApplicable


def option(*values: T) -> T:
    """Declares a field that may hold any of the values at any site.

    The first value is the simplest. Repeat a value to have it drawn more often.
    """
    return field(default=values[0], metadata={"values": values})


@dataclass(frozen=True)
class Mutation(ABC):
    """A subclass's docstring says why the meaning is kept: bug reports quote it."""

    name: ClassVar[str]
    why: ClassVar[str]
    weight: ClassVar[int]
    """How often it is drawn, among the mutations that apply."""
    free: ClassVar[bool]
    """Whether a good compiler makes the variant as fast as the original."""
    informs: ClassVar[bool] = False
    """Whether the variant tells the compiler more, so that it may rightly be the faster of the two."""
    early: ClassVar[bool] = False
    """Whether it goes first in a recipe, because other steps may pin the values that it changes."""

    languages: ClassVar[tuple[Language, ...]] = (Language.TL,)
    """The languages of the kernels that it can change."""
    hides_addresses: ClassVar[bool] = False
    """Whether the compiler may lose what it knew of alignment, which a vendor's Gluon operations can need."""

    def __init_subclass__(cls) -> None:
        cls.name = re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()
        cls.why = " ".join((cls.__doc__ or "").split())

    @classmethod
    @abstractmethod
    def candidates(cls, case: Case, analysis: Analysis) -> Iterator[Self]:
        """Yields each place where it may apply, with default options.

        Yield one again to have it drawn more often.
        """

    @abstractmethod
    def apply(self, case: Case, analysis: Analysis) -> Case:
        """Returns a case with the same meaning on every input. May raise `NotApplicable`."""

    @classmethod
    def suits(cls, case: Case) -> bool:
        in_language = case.program.language in cls.languages
        return in_language and not (cls.hides_addresses and uses_vendor_operations(case))

    @classmethod
    def options(cls) -> dict[str, tuple[Any, ...]]:
        return {each.name: each.metadata["values"] for each in fields(cls) if each.metadata}

    def with_drawn_options(self, choices: Choices) -> Self:
        return replace(self, **{name: choices.pick(values) for name, values in self.options().items()})

    def is_candidate(self, case: Case, analysis: Analysis) -> bool:
        options = self.options()
        plain = replace(self, **{name: values[0] for name, values in options.items()})
        allowed = all(getattr(self, name) in values for name, values in options.items())
        return allowed and self.suits(case) and plain in self.candidates(case, analysis)


def uses_vendor_operations(case: Case) -> bool:
    """Whether it is a Gluon kernel that names a module such as `hopper`."""
    program = case.program
    return not program.names.isdisjoint(program.language.modules - Language.TL.modules - {"gl", "gluon"})


def cluster_set_ups(case: Case) -> int:
    """Counts the places at which several CTAs initialise an mbarrier, once all helpers are inlined.

    Triton needs one point that comes after all of these and before any use, which a second copy takes away.
    """
    if case.launch.options.get("num_ctas", 1) == 1 or "mbarrier" not in case.program.text:
        return 0
    functions = case.program.functions

    def within(name: str, callers: frozenset[str]) -> int:
        called = [ast.unparse(node.func) for node in ast.walk(functions[name]) if isinstance(node, ast.Call)]
        inner = (within(each, callers | {name}) for each in called if each in functions.keys() - callers)
        return sum(each.endswith("mbarrier.init") for each in called) + sum(inner)

    return within(case.program.kernel.name, frozenset())


def pinned(case: Case, scalars: Iterable[str] = ()) -> Case:
    """Fixes the constexprs and the named scalars at their present values, so that they are never redrawn.

    A mutation calls this if it relied on those values, for instance through a tile's size.
    """
    launch = case.launch
    constants = [replace(constexpr, choices=()) for constexpr in launch.constexprs.values()]
    numbers = [replace(launch.scalars[name], choices=()) for name in scalars]
    return case.with_launch(launch.with_arguments(*constants, *numbers))
