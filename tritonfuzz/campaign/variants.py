"""A campaign's variants, each a function of the campaign's seed and its own index."""

from dataclasses import replace

from ..case import Case
from ..case.inputs import Flavour, copy_inputs, draw_inputs, draw_scalars
from ..choices import Choices
from ..errors import CannotRun
from ..mutations import Variant, mutate
from ..reference import Dialect
from ..sources.corpus import Seed, load_seeds
from ..sources.generator import generate
from .plan import Source

_SEED_STEPS = {0: 1, 1: 3, 2: 4, 3: 4, 4: 2, 6: 1}
_GENERATED_STEPS = {0: 5, 1: 3, 2: 1, 3: 1}
"""How many mutations a case gets, with weights. A generated kernel is new already."""
_GENERATED_SHARE = 0.7

FURTHER_INPUTS = (Flavour.RANDOM, Flavour.EDGES, Flavour.EXACT)


def draw_variant(
    choices: Choices, source: Source, dialect: Dialect, kernels: tuple[str, ...] = ()
) -> Variant:
    """On exact inputs. `kernels` names the seeds to draw from, if not all."""
    if source is Source.GENERATED or (source is Source.ALL and choices.chance(_GENERATED_SHARE)):
        base, steps = generate(choices, dialect), _GENERATED_STEPS
    else:
        seed = choices.pick(usable_seeds(dialect, kernels))
        base, steps = seed.draw(choices, dialect), _SEED_STEPS
    return mutate(base, dialect, choices, choices.weighted(steps))


def usable_seeds(dialect: Dialect, kernels: tuple[str, ...] = ()) -> list[Seed]:
    seeds = {seed.name: seed for seed in load_seeds()}
    for name in kernels:
        if name not in seeds:
            raise CannotRun(f"There is no seed kernel {name}; there are {', '.join(seeds)}.")
        if not seeds[name].available(dialect):
            raise CannotRun(
                f"The seed kernel {name} needs {', '.join(seeds[name].needs)}, which this stack lacks."
            )
    return [seeds[name] for name in kernels or seeds if seeds[name].available(dialect)]


def redrawn(case: Case, choices: Choices, flavour: Flavour) -> Case:
    """Other inputs for the same compiled kernel."""
    return draw_inputs(draw_scalars(case, choices), choices, flavour)


def on_inputs_of(variant: Variant, case: Case) -> Variant:
    """The variant with one of its own input sets, in its base too."""
    return replace(variant, base=copy_inputs(variant.base, case), case=case)
