"""Triton bugs from public reports, as cases. They test triage, and are never seeds."""

from .crashes import CRASHES
from .wrong_results import WRONG_RESULTS

KNOWN_BUGS = {bug.name: bug for bug in (*CRASHES, *WRONG_RESULTS)}
