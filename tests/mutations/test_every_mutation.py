"""What holds for every mutation. A new one is covered with no change here."""

import json
from dataclasses import dataclass, replace

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tritonfuzz.case import site_of
from tritonfuzz.case.inputs import Flavour, copy_inputs, draw_inputs, draw_scalars
from tritonfuzz.case.stored import dump_case, load_case
from tritonfuzz.choices import SeededChoices
from tritonfuzz.corpus import load_seeds
from tritonfuzz.generator import generate
from tritonfuzz.mutations import (
    MUTATIONS,
    Mutation,
    changed_meaning,
    dump_recipe,
    load_recipe,
    mutate,
    replay,
)
from tritonfuzz.reference import Capabilities, analyse, evaluate
from tritonfuzz.stacks import Status

SEEDS = [seed for seed in load_seeds() if not seed.targets]
MODERN = Capabilities()
OLD = replace(MODERN, weak_literals=False, lacks=frozenset({"flip:any_axis", "flip:one_lane", "flip:exact"}))

UNDOES = {"while-to-range": "range-to-while", "static-range-to-range": "range-to-static-range"}
"""These may need their inverse to go first, as few seeds have such a loop."""

keys = st.integers(0, 2**32)


def examples(count):
    """A smaller key is no simpler a case, so shrinking would only take minutes."""
    return settings(max_examples=count, phases=[Phase.generate])


def mutated_by(name, base, capabilities, choices):
    """The variant, or None if the mutation does not apply."""
    for first in [None, *([UNDOES[name]] if name in UNDOES else [])]:
        start = mutate(base, capabilities, choices, 1, among=[MUTATIONS[first]]).case if first else base
        if (variant := mutate(start, capabilities, choices, 1, among=[MUTATIONS[name]])).recipe:
            return variant
    return None


def on_other_inputs(case, choices):
    return draw_scalars(draw_inputs(case, choices, choices.pick(list(Flavour))), choices)


def difference(variant, capabilities, choices):
    """Checks the meaning on inputs that the mutations never saw."""
    analyse(variant.case, capabilities)
    case = on_other_inputs(variant.case, choices)
    return changed_meaning(
        variant, evaluate(copy_inputs(variant.base, case), capabilities), evaluate(case, capabilities)
    )


@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: seed.name)
@examples(1)
@given(keys)
def test_every_mutation_keeps_the_seeds_meaning(seed, key):
    choices = SeededChoices(seed.name, key)
    base = on_other_inputs(seed.draw(choices, MODERN), choices)
    expected = evaluate(base, MODERN)
    for name in MUTATIONS:
        if variant := mutated_by(name, base, MODERN, choices):
            analyse(variant.case, MODERN)
            assert changed_meaning(variant, expected, evaluate(variant.case, MODERN)) is None, variant.recipe


@pytest.mark.parametrize("name", MUTATIONS)
def test_mutation_applies_to_some_seed_and_triton_accepts_it(name, workers, capabilities):
    choices = SeededChoices(name)
    bases = (
        seed.draw(choices, capabilities)
        for seed in choices.shuffled(load_seeds() * 3)
        if seed.available(capabilities)
    )
    variant = next(filter(None, (mutated_by(name, base, capabilities, choices) for base in bases)), None)
    assert variant, f"{name} applies to no seed"
    assert dump_case(variant.case) != dump_case(variant.base)
    outcome = workers.compile(variant.case, "cuda:90", front_end_only=True)
    assert outcome.status is Status.OK, outcome.message


@pytest.mark.parametrize("kind", MUTATIONS.values(), ids=MUTATIONS)
def test_mutation_explains_itself(kind):
    assert kind.why.endswith(".") and kind.weight > 0


def test_the_manual_names_the_free_mutations(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "mutations.md").read_text()
    listed = manual.partition("The free ones are")[2].partition(".")[0].split("`")[1::2]
    assert sorted(listed) == sorted(name for name, kind in MUTATIONS.items() if kind.free is True)


@examples(80)
@given(st.sampled_from(SEEDS), st.sampled_from([MODERN, OLD]), keys, st.integers(2, 8))
def test_compositions_keep_the_meaning_on_other_inputs(seed, capabilities, key, steps):
    choices = SeededChoices(key)
    variant = mutate(seed.draw(choices, capabilities), capabilities, choices, steps)
    assert len(variant.recipe) == steps
    assert difference(variant, capabilities, choices) is None, variant.recipe


@examples(40)
@given(keys, st.integers(1, 6))
def test_generated_kernels_keep_their_meaning(key, steps):
    choices = SeededChoices(key)
    variant = mutate(generate(choices, MODERN), MODERN, choices, steps)
    assert difference(variant, MODERN, choices) is None, variant.recipe


@examples(40)
@given(st.sampled_from(SEEDS), keys)
def test_any_part_of_a_recipe_in_any_order_keeps_the_meaning(seed, key):
    choices = SeededChoices(key)
    base = seed.draw(choices, MODERN)
    part = [step for step in choices.shuffled(mutate(base, MODERN, choices, 8).recipe) if choices.chance(0.7)]
    variant = replay(base, part, MODERN)
    assert set(variant.recipe) <= set(part)
    assert difference(variant, MODERN, choices) is None, variant.recipe


@examples(25)
@given(st.sampled_from(SEEDS), keys)
def test_stored_recipe_rebuilds_the_variant_from_the_stored_base(seed, key):
    choices = SeededChoices(key)
    variant = mutate(seed.draw(choices, MODERN), MODERN, choices, 6)
    base, recipe = json.loads(json.dumps([dump_case(variant.base), dump_recipe(variant.recipe)]))
    again = replay(load_case(base), load_recipe(recipe), MODERN)
    assert again.recipe == variant.recipe
    assert dump_case(again.case) == dump_case(variant.case)


@examples(25)
@given(st.sampled_from(SEEDS), keys)
def test_triton_accepts_compositions(workers, capabilities, seed, key):
    choices = SeededChoices(key)
    if seed.available(capabilities):
        variant = mutate(seed.draw(choices, capabilities), capabilities, choices, 6)
        outcome = workers.compile(variant.case, "cuda:90", front_end_only=True)
        assert outcome.status is Status.OK, (variant.recipe, outcome.message)


@dataclass(frozen=True)
class ForgetToFlip(Mutation):
    """This mutation changes the meaning on purpose, to test that the check notices."""

    weight, free = 1, False

    site: str

    @classmethod
    def candidates(cls, case, analysis):
        return (cls(site_of(call.node)) for call in analysis.calls_to({"cumsum"}))

    def apply(self, case, analysis):
        return case.edited({self.site: analysis.calls[self.site].with_arguments(reverse=True)})


def test_wrong_mutation_is_caught():
    seed = next(seed for seed in SEEDS if seed.name == "cumsum_1d")
    draws = [SeededChoices(key) for key in range(10)]
    variants = [mutate(seed.draw(choices, MODERN), MODERN, choices, 1, [ForgetToFlip]) for choices in draws]
    complaints = [difference(variant, MODERN, SeededChoices(0)) for variant in variants]
    assert sum("in the base and" in (complaint or "") for complaint in complaints) >= 5


@pytest.mark.parametrize("capabilities", [MODERN, OLD], ids=["modern", "old"])
def test_forward_scan_often_becomes_a_reverse_one(capabilities):
    seed = next(seed for seed in SEEDS if seed.name == "linear_recurrence")
    draws = [SeededChoices(key) for key in range(40)]
    variants = [mutate(seed.draw(choices, capabilities), capabilities, choices, 3) for choices in draws]
    assert sum("reverse=True" in variant.case.program.text for variant in variants) >= 12
