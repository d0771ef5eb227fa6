"""An estimate of a program's time on a full GPU. Only ratios of two estimates are used.

One program's demand on each resource of a multiprocessor is counted, and the busiest ones set the time.
The constants are cycles, fitted to an H100 on the table that `benchmarks/slow.py` writes.
"""

from .costs import Costs

LEAST_ESTIMATE = 1.6
"""The least ratio that is raised as a gap.

It exceeds the 1.3 that timing requires by the estimate's error.
"""
_SECTOR_CYCLES = 3.2
"""The cycles to move 32 bytes of main memory, at one multiprocessor's share of the bandwidth."""
_TABLE_BYTES = 32
"""This much of a stack frame may belong to a library function that seldom runs."""


def cycles(costs: Costs) -> dict[str, float]:
    """Returns the cycles that a program takes of each resource of a multiprocessor, with its inputs in L2."""
    warps = costs.warps
    by_registers = 2048 // (max(costs.registers, 1) * warps)
    resident = max(1, min(32, 64 // warps, by_registers, 228_000 // (costs.shared_bytes + 1024)))
    spills = max(costs.spilled - _TABLE_BYTES, 0) / 2 * warps * costs.trips
    exchanges = costs.shared + costs.shuffles
    stalls = (
        210 * costs.waits + 28 * costs.barriers + 1.7 * costs.instructions + 1.1 * exchanges + 25 * spills
    )
    lookups = 0.7 * costs.lines + 0.4 * costs.requests + 0.8 * spills
    return {
        "launch": 140,
        "issue": 0.19 * costs.instructions,
        "tensor cores": costs.matrix / 8192,
        "L1 and shared memory": 1.5 * costs.shared + costs.shuffles + lookups,
        "L2": 0.6 * costs.read + 1.4 * costs.written_sectors + 12 * costs.atomic_sectors,
        "main memory": _SECTOR_CYCLES * costs.written,
        "latency": (1100 + stalls / warps) / resident,
    }


def estimate(costs: Costs) -> float:
    """Resources overlap, though not perfectly, so the estimate is a little above the busiest one's cycles."""
    return float(sum(amount**4 for amount in cycles(costs).values()) ** 0.25)


def is_memory_bound(costs: Costs) -> bool:
    """Whether moving its bytes from and to main memory would take longer than computing on them."""
    resources = cycles(costs)
    return _SECTOR_CYCLES * (costs.read + costs.written) > max(resources["issue"], resources["tensor cores"])
