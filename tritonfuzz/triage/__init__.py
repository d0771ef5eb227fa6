"""From a failure to a finding: reduce it, name it, and gather what a maintainer will ask."""

from .finding import Finding, Suspect
from .investigate import Investigation, investigate
from .signature import Signature

__all__ = ["Finding", "Investigation", "Signature", "Suspect", "investigate"]
