"""An estimate of a program's time on a full GPU. Only ratios of two estimates are used."""

from .costs import Costs

LEAST_ESTIMATE = 1.5
"""The ratio from which a gap is raised. It lies above the 1.3 that timing asks, by the estimate's error."""
_SECTOR_CYCLES = 2.6
"""For 32 bytes of main memory, at one multiprocessor's share of the bandwidth."""


def cycles(costs: Costs) -> dict[str, float]:
    """What one program takes of each resource of a multiprocessor, with its inputs in the L2 cache."""
    warps = costs.warps
    resident = max(
        1,
        min(
            32, 64 // warps, 2048 // (max(costs.registers, 1) * warps), 228_000 // (costs.shared_bytes + 1024)
        ),
    )
    spills = costs.spilled / 2 * warps * costs.trips
    return {
        "launch": 100,
        "issue": costs.instructions / 4,
        "tensor cores": costs.matrix / 8192,
        "L1 and shared memory": costs.shared + costs.shuffles + max(costs.lines, costs.requests) + spills,
        "L2": costs.read + 2 * costs.written_sectors + 4 * costs.atomic_sectors + spills,
        "main memory": _SECTOR_CYCLES * costs.written,
        "latency": (600 + (400 * costs.waits + 40 * costs.barriers + 3 * costs.instructions) / warps)
        / resident,
    }


def estimate(costs: Costs) -> float:
    """Resources work side by side, though not perfectly."""
    return float(sum(amount**2.5 for amount in cycles(costs).values()) ** 0.4)


def is_memory_bound(costs: Costs) -> bool:
    """Whether moving its bytes from and to main memory would take longer than computing on them."""
    resources = cycles(costs)
    return _SECTOR_CYCLES * (costs.read + costs.written) > max(resources["issue"], resources["tensor cores"])
