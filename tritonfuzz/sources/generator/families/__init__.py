"""The rules, one module for each family. `swarm.FAMILIES` gives each its weight."""

from . import (
    atomics,
    branches,
    casts,
    dots,
    elementwise,
    frontend,
    functions,
    indexing,
    loops,
    memory,
    ordering,
    randomness,
    reductions,
    scans,
    shapes,
    windows,
)

__all__ = [
    "atomics",
    "branches",
    "casts",
    "dots",
    "elementwise",
    "frontend",
    "functions",
    "indexing",
    "loops",
    "memory",
    "ordering",
    "randomness",
    "reductions",
    "scans",
    "shapes",
    "windows",
]
