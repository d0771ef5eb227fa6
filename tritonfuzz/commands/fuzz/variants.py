"""A campaign's variants, each a function of the campaign's seed, its own index and its guide."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...case import Case, Language, Role
from ...case.inputs import draw_inputs
from ...case.stored import dump_case, load_case
from ...choices import Choices
from ...corpus import Seed, load_seeds
from ...errors import CannotRun
from ...generator import Weights, generate_gluon, generate_traced
from ...generator.gluon import LANGUAGE
from ...mutations import MUTATIONS, Variant, mutate
from ...neighbours import Composed, neighbour, splice
from ...oracle.inputs import needs_own_data
from ...reference import Capabilities, Evaluation
from .forecast import Forecast, traits_of
from .plan import Source

_SEED_STEPS = {0: 1, 1: 3, 2: 4, 3: 4, 4: 2, 6: 1}
_GENERATED_STEPS = {0: 5, 1: 3, 2: 1, 3: 1}
_PARENT_STEPS = {1: 3, 2: 2, 3: 1}
"""How many mutations a case gets, with weights. A generated kernel is new already."""
_GENERATED_SHARE = 0.7
_GLUON_SHARE = 0.25
"""Of the generated kernels, where both languages are allowed."""
_CANDIDATES = {Language.TL: 12, Language.GLUON: 3}
"""Giving a Gluon kernel its layouts takes ten times as long as writing it."""
_MUTATED = ", mutated"

MOST_STATEMENTS = 80
"""A longer case is not built upon, or generations of them would grow without end."""
KEPT, NEIGHBOUR, SIBLING, SPLICED = "source/kept", "source/neighbour", "source/sibling", "source/spliced"
"""The ways to build on a parent. A sibling is a neighbour of a finding's kernel."""


@dataclass(frozen=True)
class Guide:
    """What guidance changes about the drawing of one variant."""

    factors: Mapping[str, float] = field(default_factory=dict)
    """The factors by which the weights of sources, seeds, rules and mutations are multiplied."""
    parent: bytes = b""
    """A packed case to build on, instead of a seed."""
    rules: tuple[str, ...] = ()
    """If there are any, a new kernel is generated from these rules."""
    way: str = KEPT
    """How the parent is built on. If that gives no valid case, a fresh one is drawn."""
    partner: bytes = b""
    """The packed case that the parent is spliced with, instead of a seed."""
    forecast: Forecast | None = None
    """If there is one, several kernels are generated, and the one that promises most is taken."""
    avoided: tuple[frozenset[str], ...] = ()
    """The triggers of failures that have been seen often. A variant with all the traits of one is not run."""

    def avoids(self, traits: frozenset[str]) -> bool:
        return any(trigger <= traits for trigger in self.avoided)

    def factor(self, maker: str) -> float:
        return self.factors.get(maker, 1)

    def factors_of(self, kind: str) -> dict[str, float]:
        """The factors of one kind of maker, such as `rule`, by the rest of their names."""
        named = ((*maker.partition("/"), factor) for maker, factor in self.factors.items())
        return {name: factor for prefix, _, name, factor in named if prefix == kind}


@dataclass(frozen=True)
class Drawn:
    variant: Variant
    makers: tuple[str, ...]
    """What made it, such as `seed/softmax`, `rule/dots.chain` and `mutation/opaque-branch`."""
    evaluation: Evaluation | None = None
    """What the reference says of it, if drawing it took that."""

    @cached_property
    def traits(self) -> frozenset[str]:
        return traits_of(self.variant.case, self.makers)


def limited_to(capabilities: Capabilities, languages: frozenset[Language]) -> Capabilities:
    """Returns the capabilities with only those of its languages that were asked for."""
    if not (common := capabilities.languages & languages):
        raise CannotRun("This stack cannot compile Gluon for its targets; leave out --language gluon.")
    return replace(capabilities, languages=common)


def draw_variant(
    choices: Choices, source: Source, capabilities: Capabilities, kernels: tuple[str, ...] = ()
) -> Variant:
    """Draws an unguided variant on exact inputs. `kernels` names the seeds to draw from, if not all."""
    return draw(choices, source, capabilities, kernels, Guide()).variant


def draw(
    choices: Choices, source: Source, capabilities: Capabilities, kernels: tuple[str, ...], guide: Guide
) -> Drawn:
    factor = guide.factor
    if guide.way != KEPT:
        if composed := _composed(choices, capabilities, kernels, guide):
            case, kind = composed.case, "splice" if guide.way == SPLICED else "edit"
            made = (guide.way, *(f"{kind}/{name}" for name in composed.how))
            return Drawn(Variant(case, (), case), made, composed.evaluation)
        guide = Guide(guide.factors)
    generated = _GENERATED_SHARE * factor("source/generated")
    generated /= generated + (1 - _GENERATED_SHARE) * factor("source/corpus")
    if source is Source.ALL and not _seeds_for(capabilities):
        generated = 1
    if guide.parent:
        base, steps, makers = unpack(guide.parent, choices), _PARENT_STEPS, [KEPT]
    elif guide.rules or source is Source.GENERATED or (source is Source.ALL and choices.chance(generated)):
        base, rules = _generated(choices, capabilities, guide)
        steps, makers = _GENERATED_STEPS, ["source/bred" if guide.rules else "source/generated"]
        makers += rules
    else:
        seed = _pick_seed(choices, capabilities, kernels, guide)
        base, steps = seed.draw(choices, capabilities), _SEED_STEPS
        makers = ["source/corpus", f"seed/{seed.name}"]
    among = None
    if guide.factors:
        best = max(factor(f"mutation/{name}") for name in MUTATIONS)
        among = [
            kind for name, kind in MUTATIONS.items() if choices.chance(factor(f"mutation/{name}") / best)
        ]
    variant = mutate(base, capabilities, choices, choices.weighted(steps), among)
    return Drawn(variant, tuple(dict.fromkeys(makers + [f"mutation/{step.name}" for step in variant.recipe])))


def _generated(choices: Choices, capabilities: Capabilities, guide: Guide) -> tuple[Case, list[str]]:
    """Generates a kernel in one of the allowed languages. One that is bred keeps its parent's."""
    weights = Weights(guide.factors_of("rule"), guide.rules)
    if len(capabilities.languages) == 1:
        in_gluon = Language.GLUON in capabilities.languages
    elif weights.rules:
        in_gluon = LANGUAGE in weights.rules
    else:
        in_gluon = choices.chance(weights.probability(LANGUAGE, _GLUON_SHARE))

    def candidate() -> tuple[Case, list[str]]:
        case, trace = (generate_gluon if in_gluon else generate_traced)(choices, capabilities, weights)
        return case, [f"rule/{name}" for name in trace]

    if not (forecast := guide.forecast):
        return candidate()
    count = _CANDIDATES[Language.GLUON if in_gluon else Language.TL]

    def promise(each: tuple[Case, list[str]]) -> float:
        return 0 if guide.avoids(traits := traits_of(*each)) else forecast.score(traits)

    return max((candidate() for _ in range(count)), key=promise)


def _composed(
    choices: Choices, capabilities: Capabilities, kernels: tuple[str, ...], guide: Guide
) -> Composed | None:
    parent = unpack(guide.parent, choices)
    if guide.way != SPLICED:
        return neighbour(parent, capabilities, choices, guide.factors_of("edit"))
    if guide.partner:
        partner = unpack(guide.partner, choices)
    elif parent.program.language is Language.GLUON:
        # Few seeds have the parent's target and warps.
        return None
    else:
        partner = _pick_seed(choices, capabilities, kernels, guide).draw(choices, capabilities)
    return splice(parent, partner, capabilities, choices, MOST_STATEMENTS)


def _pick_seed(choices: Choices, capabilities: Capabilities, kernels: tuple[str, ...], guide: Guide) -> Seed:
    seeds = {seed.name: seed for seed in usable_seeds(capabilities, kernels)}
    scale = 100 if guide.factors else 1
    return seeds[choices.weighted({name: round(scale * guide.factor(f"seed/{name}")) for name in seeds})]


def usable_seeds(capabilities: Capabilities, kernels: tuple[str, ...] = ()) -> list[Seed]:
    seeds = {seed.name: seed for seed in load_seeds()}
    for name in kernels:
        if name not in seeds:
            raise CannotRun(f"There is no seed kernel {name}; there are {', '.join(seeds)}.")
        if not seeds[name].available(capabilities):
            raise CannotRun(
                f"The seed kernel {name} needs {seeds[name].requirements}, which this stack lacks."
            )
    if not (usable := [seeds[name] for name in kernels] or _seeds_for(capabilities)):
        raise CannotRun("No seed kernel suits this stack's targets and --language; use --source generated.")
    return usable


def _seeds_for(capabilities: Capabilities) -> list[Seed]:
    return [seed for seed in load_seeds() if seed.available(capabilities)]


def pack(case: Case) -> bytes:
    """Compresses a case for later mutation, without the data that can be drawn again.

    Its origin is changed, so that it is no longer held to its seed's own references.
    """
    if not needs_own_data(case):
        drawn = (b for b in case.launch.buffers.values() if b.role in (Role.INPUT, Role.BOTH))
        case = case.with_launch(case.launch.with_arguments(*(replace(b, data=None) for b in drawn)))
    case = replace(case, origin=case.origin.removesuffix(_MUTATED) + _MUTATED)
    return zlib.compress(json.dumps(dump_case(case)).encode(), 1)


def unpack(packed: bytes, choices: Choices) -> Case:
    case = load_case(json.loads(zlib.decompress(packed)))
    return case if needs_own_data(case) else draw_inputs(case, choices)
