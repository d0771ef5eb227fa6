"""Swarm testing: each kernel draws a few rules, types and sizes, and uses them many times.

A feature that is absent cannot mask the bugs of the others, and those that are present interact often.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from statistics import median
from typing import TypeVar

from ..case import dtypes
from ..choices import Choices
from ..reference import Capabilities
from .configuration import Swarm, Trait
from .rules import FAMILIES, RULES, Rule

T = TypeVar("T")


TRAITS = {
    Trait.MASKS: 0.3,
    Trait.STRIDES: 0.35,
    Trait.MISALIGNED: 0.08,
    Trait.CACHE_HINTS: 0.1,
    Trait.METHODS: 0.15,
    Trait.FRACTIONS: 0.2,
    Trait.SCALARS: 0.07,
    Trait.SPECIALS: 0.12,
    Trait.OVERFLOW: 0.2,
    Trait.EQUAL_AXES: 0.2,
    Trait.OUTLINED: 0.08,
    Trait.BUSY_LOOPS: 0.12,
}
"""The share of kernels with each swarm option. Most keep aligned, contiguous accesses, since those are the
ones that get vectorised."""

RARE = 0.005
"""The share of kernels that hold any one rare rule."""

_MOST_GIVEN = 6

_INTEGERS = {dtypes.int32: 10, dtypes.int8: 3, dtypes.int16: 2, dtypes.int64: 3}
_INTEGERS |= {dtypes.uint8: 2, dtypes.uint16: 1, dtypes.uint32: 2, dtypes.uint64: 1}
# Triton's interpreter cannot compute in bfloat16, so few kernels use it.
_FLOATS = {dtypes.float32: 12, dtypes.float16: 6, dtypes.bfloat16: 2, dtypes.float64: 2}
_SIZES = {4: 3, 1: 2, 2: 3, 8: 3, 16: 5, 32: 5, 64: 4, 128: 2, 256: 2}
_MATRIX_SIZES = {16: 4, 32: 4, 64: 5, 128: 1}
_GRIDS = {(1,): 24, (2,): 7, (3,): 2, (1, 2): 1, (2, 2): 2, (1, 1, 2): 1, (2, 1, 2): 1, (1, 3, 1): 1}
_COOPERATING_GRIDS = {(2,): 6, (3,): 4, (4,): 1, (1, 2): 1, (2, 2): 1, (1, 1, 3): 1}


@dataclass(frozen=True)
class Weights:
    """The adjustments that a campaign's guidance makes to the generator's odds."""

    factors: Mapping[str, float] = field(default_factory=dict)
    """Multipliers for the weights of rules and of `Swarm.option_names`, by name."""
    rules: tuple[str, ...] = ()
    """Rules that the kernel should use. At most one further family is then drawn."""

    def scale(self, kind: str, weights: Mapping[T, int]) -> Mapping[T, int]:
        if not self.factors:
            return weights
        return {key: round(100 * n * self.factors.get(f"{kind}.{key}", 1)) for key, n in weights.items()}

    def probability(self, name: str, share: float) -> float:
        raised = share * self.factors.get(name, 1)
        return raised / (raised + 1 - share)


def draw_swarm(choices: Choices, capabilities: Capabilities, weights: Weights) -> Swarm:
    ordinary, rare = _available(capabilities)
    family_weights = {name: FAMILIES[name].weight for name in ordinary}
    if weights.factors:
        ordinary, family_weights = _reweighted(ordinary, weights.factors)
    given = [rule for family in ordinary.values() for rule in family if rule.name in weights.rules]
    rules = choices.shuffled(given)[:_MOST_GIVEN]
    clustered = capabilities.has("num_ctas") and choices.chance(weights.probability("option.num_ctas", 0.05))
    if clustered:
        meeting = {name: weight for name in ordinary if (weight := FAMILIES[name].across_ctas)}
        families = (choices.weighted(meeting), *_some(choices, family_weights, choices.pick((0, 1, 1, 2))))
    else:
        families = _some(choices, family_weights, choices.pick((0, 1) if rules else (1, 2, 2, 3, 3, 3, 4, 4)))
    rules += [rule for name in families for rule in _some(choices, ordinary[name], choices.integer(1, 3))]
    if choices.chance(0.5):
        rules += _some(choices, ordinary["elementwise"], 1)
    traits = {
        trait
        for trait, share in TRAITS.items()
        if choices.chance(weights.probability(f"trait.{trait.name}", share))
    }
    if not capabilities.has("method_forms"):
        traits.discard(Trait.METHODS)
    alone = [rule for rule in rules if rule.alone][:1]
    rules = alone or rules
    matrices = any(FAMILIES[rule.family].products for rule in rules)
    counts = {4: 20, 1: 4 if matrices else 10, 2: 6, 8: 8, 16: 1 if matrices else 2}
    # 32 warps of 64 lanes are more threads than a block may have.
    counts[32] = int(not matrices and _takes(capabilities, "maxnreg"))
    warps = choices.weighted(weights.scale("warps", {4: 7, 8: 1} if alone else counts))
    options = {"num_warps": warps}
    if choices.chance(0.6 if matrices else 0.5):
        options["num_stages"] = choices.pick((2, 3, 4) if alone else (1, 2, 2, 3, 4, 4, 4, 5))
    cooperating = any(FAMILIES[rule.family].several_programs for rule in rules)
    if clustered and not cooperating:
        options["num_ctas"] = choices.pick((2, 2, 4))
    # Libraries turn fusion on for speed where it is off by default, so it is then the commoner request.
    if choices.chance(0.05 if capabilities.fuses else 0.5):
        options["enable_fp_fusion"] = not capabilities.fuses
    last = choices.pick(rare) if rare and not alone and choices.chance(RARE * len(rare)) else None
    options |= _backend_options(choices, capabilities, matrices or last is not None)
    if "num_ctas" in options:
        options.pop("clc", None)  # Triton refuses the two together.
    sizes = _some(choices, weights.scale("size", _MATRIX_SIZES if matrices else _SIZES), 3)
    return Swarm(
        rules=tuple(rule.name for rule in rules),
        rare=last.name if last else None,
        alone=bool(alone),
        traits=frozenset(traits),
        integers=_some(choices, weights.scale("type", _INTEGERS), choices.integer(1, 2)),
        floats=_some(choices, weights.scale("type", _FLOATS), choices.pick((1, 1, 2))),
        sizes=(max(sizes),) * 3 if Trait.EQUAL_AXES in traits else sizes,
        max_elements=min(4096, 32 * warps * choices.pick((8, 16, 16, 32))),
        # With several CTAs most long kernels crash the compiler, and would then never be run.
        length=1 if alone else choices.integer(3, 9) if clustered else choices.integer(6, 20),
        grid=choices.weighted(_COOPERATING_GRIDS if cooperating else _GRIDS),
        options=options,
    )


def breadths() -> dict[str, float]:
    """Returns how often each rule is drawn with no guidance, relative to the median rule.

    A rule's weight stands for how many different kernels it can write, and how common their kind is.
    """
    ordinary = [rule for rule in RULES if not rule.rare]
    totals = Counter[str]()
    for rule in ordinary:
        totals[rule.family] += rule.weight
    shares = {
        rule.name: FAMILIES[rule.family].weight * rule.weight / totals[rule.family] for rule in ordinary
    }
    usual = median(shares.values())
    return {rule.name: shares.get(rule.name, 0) / usual for rule in RULES}


def _takes(capabilities: Capabilities, option: str) -> bool:
    """Whether every target accepts a backend-specific option.

    Capabilities that claim the options of both NVIDIA and AMD are unprobed defaults, and so accept neither.
    """
    return capabilities.has(f"option:{option}") and not capabilities.has(
        "option:maxnreg", "option:matrix_instr_nonkdim"
    )


def _backend_options(choices: Choices, capabilities: Capabilities, matrices: bool) -> dict[str, int]:
    options = {}
    # A tensor core's instruction may need more registers than the limit, which is the caller's fault.
    if _takes(capabilities, "maxnreg") and not matrices and choices.chance(0.03):
        options["maxnreg"] = choices.pick((64, 32, 40))
    if _takes(capabilities, "clc") and choices.chance(0.06):
        options["clc"] = True
    if _takes(capabilities, "matrix_instr_nonkdim"):
        tunings = {"waves_per_eu": (2, 1, 4)} | (
            {"matrix_instr_nonkdim": (16, 32), "kpack": (2,)} if matrices else {}
        )
        options |= {
            name: choices.pick(values)
            for name, values in tunings.items()
            if choices.chance(0.3 if matrices else 0.03)
        }
    return options


@cache
def _available(capabilities: Capabilities) -> tuple[dict[str, dict[Rule, int]], list[Rule]]:
    """Returns the weights of the ordinary rules by family, and the rare rules, that the stack supports."""
    rules = [rule for rule in RULES if rule.is_available(capabilities)]
    weights = {
        name: {r: r.weight for r in rules if r.family == name and not r.rare} for name in sorted(FAMILIES)
    }
    return {name: family for name, family in weights.items() if family}, [rule for rule in rules if rule.rare]


def _reweighted(
    ordinary: dict[str, dict[Rule, int]], factors: Mapping[str, float]
) -> tuple[dict[str, dict[Rule, int]], dict[str, int]]:
    """Applies the factors to the rules' weights, and scales each family's weight with those of its rules."""
    scaled = {
        name: {rule: round(100 * weight * factors.get(rule.name, 1)) for rule, weight in family.items()}
        for name, family in ordinary.items()
    }
    shares = {name: sum(scaled[name].values()) / sum(ordinary[name].values()) for name in scaled}
    return scaled, {name: round(FAMILIES[name].weight * share) for name, share in shares.items()}


def _some(choices: Choices, weights: Mapping[T, int], count: int) -> tuple[T, ...]:
    return tuple(choices.weighted(weights) for _ in range(count))
