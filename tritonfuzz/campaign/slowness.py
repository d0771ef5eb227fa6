"""Looking for slow code in a variant that has compiled."""

from collections import Counter

from ..mutations import Variant
from ..oracle import Judge
from ..reference import Evaluation
from ..stacks import Code, Target
from ..triage import Suspect


def slow_suspects(
    variant: Variant, evaluation: Evaluation, target: Target, code: Code, judge: Judge, counts: Counter[str]
) -> list[Suspect]:
    """Adds to `counts` under `slow/`."""
    return []
