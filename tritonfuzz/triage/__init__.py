"""From a failure to a finding: reduce it, name it, and gather what a maintainer will ask."""

from .finding import Finding, Suspect
from .problem import Budget
from .signature import Signature

__all__ = ["Budget", "Finding", "Signature", "Suspect"]
