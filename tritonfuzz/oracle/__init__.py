"""Judging outcomes against the reference."""

from .judge import Judge
from .opinions import Disagreement, Opinions
from .verdict import Failure, Identity, Kind, Lane, Result, Verdict

__all__ = ["Disagreement", "Failure", "Identity", "Judge", "Kind", "Lane", "Opinions", "Result", "Verdict"]
