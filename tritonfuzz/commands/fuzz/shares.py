"""Sharing a campaign's time among its executors by what each has been finding."""

from collections import Counter
from collections.abc import Iterable

from ...executors import Executor
from ...stacks import Profile
from ...triage import FindingRecord

_PRIOR_FINDINGS = 2
_VARIANTS_FOR_A_FINDING = 500
"""So many variants count as one finding that no executor has made, so that a barren one's share falls."""


def time_shares(
    executors: Iterable[type[Executor]], profile: Profile, findings: Iterable[FindingRecord], variants: float
) -> dict[str, float]:
    """Returns each limited executor's share of the compile time: its share of the bugs that are not known."""
    found = Counter(each.key.identity.executor for each in findings if not each.known)
    whole = found.total() + _PRIOR_FINDINGS + variants / _VARIANTS_FOR_A_FINDING
    limits = {each.name: limit for each in executors if (limit := each.time_share(profile))}
    return {
        name: min(max((found[name] + limit.most * _PRIOR_FINDINGS) / whole, limit.least), limit.most)
        for name, limit in limits.items()
    }
