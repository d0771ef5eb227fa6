"""What a campaign is asked to do."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ...case import Language
from ...engine import EngineOptions
from .reached_lines import LineOptions
from .stored import KeptCase


class Source(StrEnum):
    CORPUS = "corpus"
    GENERATED = "generated"
    ALL = "all"


@dataclass(frozen=True)
class Plan:
    folder: Path
    engine: EngineOptions
    seconds: float | None = None
    count: int | None = None
    seed: int | None = None
    """None continues the folder's seed, or draws one."""
    source: Source = Source.ALL
    languages: frozenset[Language] = frozenset(Language)
    """The languages to draw kernels in, as far as the stack has them."""
    undocumented: bool = False
    """Whether kernels may use `warp_specialize` beyond what Triton documents and tests."""
    kernels: tuple[str, ...] = ()
    """The seed kernels to draw from. Empty means all."""
    corpus: Path | None = None
    """A folder of saved cases, which take the place of the seed kernels."""
    inputs: int = 8
    """How many input sets each kernel gets on the device."""
    fewer_inputs_if_slow: bool = True
    """Whether a case that is slow to evaluate may get fewer. It is false if the user named the number."""
    guidance: bool = True
    triage: bool = True
    reduce_all: bool = False
    """Whether to reduce even the failures that an earlier finding may explain."""
    reduce_seconds: float = 60
    """The time for each reduction."""
    fail_on_slow: bool = False
    lines: LineOptions | None = LineOptions()  # noqa: RUF009
    """None leaves the compiler's lines unmeasured."""
    stored: tuple[KeptCase, ...] = ()
    """The cases to begin with, where the engine has a base."""
    skips_identical: bool = True
    """Whether a kernel goes unrun if the base compiles it to the same code."""

    @property
    def overtime(self) -> float:
        """How long after `seconds` the failures that still wait may be reduced."""
        return max(30, min((self.seconds or 0) / 4, 600))
