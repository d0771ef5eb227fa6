import random

from tritonfuzz.choices import SeededChoices
from tritonfuzz.commands.fuzz.suppression import Suppression
from tritonfuzz.commands.fuzz.variants import Guide

TRAITS = [f"trait {number}" for number in range(40)]


def campaign(fails, variants=2000, suppression=None):
    """Returns the variants that ran, of which each has about a fifth of the traits."""
    suppression, dice, ran = suppression or Suppression(), random.Random(1), []
    for index in range(variants):
        traits = frozenset(each for each in TRAITS if dice.random() < 0.2)
        if not Guide(avoided=suppression.avoided(SeededChoices(index))).avoids(traits):
            ran.append(traits)
            number = suppression.note(traits)
            if fails(traits, dice):
                suppression.note_failure(number, "the bug")
    return ran


def having(ran, *numbers):
    return sum({TRAITS[number] for number in numbers} <= traits for traits in ran)


def both(traits, dice):
    return {TRAITS[0], TRAITS[1]} <= traits


def test_a_frequent_bug_costs_a_few_variants_and_its_trigger_still_runs_now_and_then():
    plain, ran = campaign(lambda *_: False), campaign(both)
    assert 6 < having(ran, 0, 1) < having(plain, 0, 1) / 3


def test_either_half_of_a_trigger_is_drawn_as_before():
    plain, ran = campaign(lambda *_: False), campaign(both)
    for half in (0, 1):
        assert having(ran, half) - having(ran, 0, 1) > 0.9 * (having(plain, half) - having(plain, 0, 1))


def test_a_bug_that_no_trait_explains_suppresses_next_to_nothing():
    assert len(campaign(lambda traits, dice: dice.random() < 0.03)) > 1940


def test_a_trigger_fades_once_it_no_longer_fails():
    campaign(both, suppression=(suppression := Suppression()))
    assert any(suppression.avoided(SeededChoices(index)) for index in range(20))
    campaign(lambda *_: False, 4600, suppression)
    assert not any(suppression.avoided(SeededChoices(index)) for index in range(20))
