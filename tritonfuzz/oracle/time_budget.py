"""Keeping an executor to its share of a campaign's time."""

from ..choices import Choices
from ..executors import Cost

_MOST_SECONDS = 3.0
"""What one runner may save up. A machine's runners start with as much in all, so short runs skip nothing."""
_LEAST_TIMEOUT = 0.5


class TimeBudget:
    """It earns a share of each compile's time, and spends what its executor takes."""

    def __init__(self, jobs: int) -> None:
        self._seconds = _MOST_SECONDS / jobs

    def settle(self, earned_seconds: float, spent_seconds: float) -> None:
        self._seconds = min(self._seconds + earned_seconds - spent_seconds, _MOST_SECONDS)

    def affords(self, cost: Cost, choices: Choices) -> bool:
        """An expensive case still runs now and then, so that no kind of kernel is shut out."""
        return choices.chance(min(max(self._seconds, 0) / cost.seconds, 1))

    @property
    def timeout(self) -> float:
        """How long one case may take, so that a bad estimate does not shut out hundreds of others."""
        return max(self._seconds, _LEAST_TIMEOUT)
