"""What a campaign is asked to do, and on what."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TypeAlias

from ..stacks import Limits, Profile, Stack, Target
from ..triage import Finding
from ..triage.known import KnownBug


class Source(StrEnum):
    CORPUS = "corpus"
    GENERATED = "generated"
    ALL = "all"


@dataclass(frozen=True)
class Plan:
    folder: Path
    stack: Stack
    targets: tuple[Target, ...] = ()
    seconds: float | None = None
    count: int | None = None
    seed: int | None = None
    """None continues the folder's seed, or draws one."""
    source: Source = Source.ALL
    kernels: tuple[str, ...] = ()
    """The seeds to draw from. Empty means all."""
    jobs: int = 1
    """With `ray`, the most on each machine; 0 for all that it has."""
    limits: Limits = Limits()  # noqa: RUF009
    reduce_all: bool = False
    """Whether to reduce even the failures that an earlier finding may explain."""
    known: tuple[KnownBug, ...] = ()
    reduce_seconds: float = 60
    """For each reduction."""
    corpus: Path | None = None
    """A folder of saved cases, which take the place of the seeds."""
    inputs: int = 8
    """For each kernel on the device."""
    interpreter: bool = True
    triage: bool = True
    guidance: bool = True
    slow: bool = True
    fail_on_slow: bool = False
    ray: str | None = None
    """A cluster's address."""

    @property
    def overtime(self) -> float:
        """How long after `seconds` the failures still waiting may be reduced."""
        return max(30, min((self.seconds or 0) / 4, 600))


@dataclass(frozen=True)
class Setting:
    """The stack as a reproducer must describe and repeat it."""

    stack: Stack
    profile: Profile
    limits: Limits


OPTIONAL_FILES = {"before.ir", "after.ir", "reproducer.mlir"}
"""Files that one report of a bug has, and a shorter one may lack."""

Reporter: TypeAlias = Callable[[Finding, Setting, Path], None]
"""Writes `repro.py` and the rest of a finding into a folder. It must pickle."""
