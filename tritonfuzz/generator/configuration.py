"""A swarm configuration: the rules, types, sizes and options to which one kernel is restricted.

It holds rules by name, because a rule needs the kernel under construction, which holds the configuration.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from ..case import DType


class Trait(Enum):
    """A swarm option: a style of code that all the rules of one kernel follow."""

    MASKS = auto()
    STRIDES = auto()
    MISALIGNED = auto()
    CACHE_HINTS = auto()
    METHODS = auto()
    FRACTIONS = auto()
    SCALARS = auto()
    """Most values are scalars, so that control flow is tested without layouts."""
    SPECIALS = auto()
    """Float inputs may hold NaN, infinities, subnormals and the type's extremes."""
    OVERFLOW = auto()
    """Integer inputs span their type, and sums of them wrap."""
    EQUAL_AXES = auto()
    """A tile's axes have one length, so that a mistaken axis gives wrong values and not a refusal."""
    OUTLINED = auto()
    """Some rules write their statements in functions that are not inlined."""
    BUSY_LOOPS = auto()
    """Loops also hold a rule that exchanges elements between threads, while their own buffers are live."""


@dataclass(frozen=True)
class Swarm:
    rules: tuple[str, ...]
    """The names of the rules that write the kernel. A repeated name is applied more often."""
    rare: str | None
    """The name of a rare rule, which is applied last."""
    alone: bool
    """Whether its one rule writes the whole kernel."""
    traits: frozenset[Trait]
    integers: tuple[DType, ...]
    floats: tuple[DType, ...]
    sizes: tuple[int, ...]
    """Most axes have one of these lengths, so that tiles fit together."""
    max_elements: int
    """The most elements in an ordinary tile. It lets both replicated and vectorised layouts occur, and no
    more, since compile time grows with the elements that a thread holds."""
    length: int
    """No rule starts once the kernel has this many statements."""
    grid: tuple[int, ...]
    options: Mapping[str, int]
    closing: str | None = None
    """The name of a rule that follows the others, however long the kernel is by then."""

    @property
    def option_names(self) -> tuple[str, ...]:
        """The names of its choices other than rules, as `Weights.factors` spells them."""
        names = [f"type.{dtype}" for dtype in (*self.integers, *self.floats)]
        names += [f"size.{size}" for size in self.sizes] + [f"trait.{trait.name}" for trait in self.traits]
        names.append(f"warps.{self.options['num_warps']}")
        if "num_ctas" in self.options:
            names.append("option.num_ctas")
        return tuple(sorted(set(names)))
