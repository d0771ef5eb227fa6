"""Which of a campaign's variants are also held to JAX, as a check on the reference itself."""

from collections.abc import Mapping

SHARE = 0.005
"""Of the processor time of all variants."""
_BATCH_SECONDS = 12
"""JAX takes seconds to start and holds hundreds of megabytes, so it works in batches, once one is earned."""


class Audit:
    """One variant at a time is audited, so that one process of JAX serves them all."""

    def __init__(self) -> None:
        self._under_way: int | None = None
        self._is_in_a_batch = False

    def takes(self, index: int, counts: Mapping[str, float]) -> bool:
        """Says whether this variant is to be audited. `counts` are the campaign's."""
        if self._under_way is not None:
            return False
        earned = SHARE * counts.get("fuzzing/total", 0) - counts.get("fuzzing/confirm", 0)
        self._is_in_a_batch = earned > (0 if self._is_in_a_batch else _BATCH_SECONDS)
        self._under_way = index if self._is_in_a_batch else None
        return self._is_in_a_batch

    def settle(self, index: int) -> None:
        if index == self._under_way:
            self._under_way = None
