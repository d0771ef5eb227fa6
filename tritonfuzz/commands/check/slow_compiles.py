"""Telling a compile that hangs from one that is only slow.

A campaign's kernels compile in seconds, so its limit is short. A user's may rightly take longer, and to
reduce such a kernel as a hang would hold up its test for minutes, with nothing to show for it.
"""

from contextlib import suppress

from ...case import Case
from ...executors import Failure, Symptom
from ...oracle import Oracle
from ...reference import Capabilities, Unevaluable, analyse
from ...triage.investigate import is_only_slow
from .sizing import largest_tile

_MOST_PER_THREAD = 4096
"""Code is unrolled over a thread's elements. A kernel that fits in registers has at most some hundreds."""
_LEAST_WARP, _USUAL_WARPS = 32, 4


def oversized_share(case: Case, capabilities: Capabilities) -> int:
    """Returns how many elements of its largest tile a thread holds, if that alone makes a compile slow."""
    options = case.launch.options
    threads = _LEAST_WARP * int(options.get("num_warps", _USUAL_WARPS)) * int(options.get("num_ctas", 1))
    with suppress(Unevaluable):
        share = largest_tile(case, analyse(case, capabilities)) // threads
        return share if share > _MOST_PER_THREAD else 0
    return 0


def why_only_slow(failure: Failure, oracle: Oracle) -> str:
    """Returns a note for a compile that has passed its limit though it is no hang, and else nothing."""
    if failure.symptom is not Symptom.COMPILE_HANG or not failure.target:
        return ""
    limits = oracle.workers.limits
    if share := oversized_share(failure.case, oracle.capabilities):
        return (
            f"Its compile passed the limit, which is no sign of a hang where each thread holds {share:,} "
            "elements of a tile. Use a smaller tile, or raise --compile-limit."
        )
    if not is_only_slow(failure, oracle):
        return ""
    return (
        f"Its compile for {failure.target} takes more than {limits.compile_seconds:g} s, though it ends. "
        "Raise --compile-limit to have its code checked."
    )
