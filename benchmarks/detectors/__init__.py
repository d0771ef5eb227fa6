"""Models of the known bugs' triggers. Each yields nodes, and whether a run would show the fault."""

from . import crashes, wrong_results  # noqa: F401  Importing them registers their detectors.
from .flow import Flow
from .kit import DETECTORS

__all__ = ["DETECTORS", "Flow"]
