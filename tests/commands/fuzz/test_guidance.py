import zlib
from dataclasses import replace

import pytest

from tests.cli.command import summary_of, tritonfuzz
from tests.reference.kernels import kernel
from tritonfuzz.choices import SeededChoices
from tritonfuzz.commands.fuzz import Plan, Source, guidance
from tritonfuzz.commands.fuzz.guidance import UNGUIDED, Guidance
from tritonfuzz.commands.fuzz.task import Feedback
from tritonfuzz.commands.fuzz.variants import (
    KEPT,
    NEIGHBOUR,
    SPLICED,
    Guide,
    draw,
    draw_variant,
    pack,
    unpack,
)
from tritonfuzz.engine import EngineOptions, TaskResult
from tritonfuzz.engine.store import open_store
from tritonfuzz.generator import RULES
from tritonfuzz.lines import Line
from tritonfuzz.mutations import changed_meaning
from tritonfuzz.oracle import CrossCheck
from tritonfuzz.reference import Capabilities, evaluate
from tritonfuzz.stacks import Stack


@pytest.fixture
def plan(tmp_path):
    return Plan(tmp_path, EngineOptions(Stack()))


def teach(guide, variants):
    """The rule `rich` always reaches something new, and `poor` never does."""
    for index in range(variants):
        name, reached = ("rich", f"feature {index}") if index % 2 else ("poor", "common")
        feedback = Feedback(
            (f"rule/{name}",),
            frozenset(["common", reached]),
            zlib.compress(f"case {index}".encode()),
        )
        guide.note(index, feedback, TaskResult(feedback, seconds={"compile": 0.2}))


def guides(guide, first=UNGUIDED):
    return [guide.guide(index, SeededChoices(index)) for index in range(first, first + 100)]


def test_effort_shifts_to_what_pays_and_to_the_cases_that_reached_something(plan):
    with open_store(plan.folder) as store:
        teach(guide := Guidance(plan, store), 200)
        drawn = guides(guide)
    assert drawn[0].factors["rule/rich"] > 1.5 and drawn[0].factors["rule/poor"] < 0.5
    parents = [int(zlib.decompress(each.parent).split()[1]) for each in drawn if each.parent]
    assert parents and all(index % 2 for index in parents if index)
    assert any("rich" in each.rules for each in drawn)


def test_a_rule_weighs_more_until_it_has_been_drawn(plan):
    drawn, waiting = (f"rule/{rule.name}" for rule in RULES[:2])
    feedback = Feedback((drawn,), frozenset(["a"]), zlib.compress(b""), traits=frozenset([drawn]))
    with open_store(plan.folder) as store:
        guide = Guidance(plan, store)
        for index in range(50):
            guide.note(index, feedback, TaskResult(feedback, seconds={"compile": 0.2}))
        guide.save()
        factors = guides(Guidance(plan, store))[0].factors
    assert factors[waiting] > 3 * factors[drawn]


def test_the_first_variants_of_a_folder_are_unguided(plan):
    with open_store(plan.folder) as store:
        teach(guide := Guidance(plan, store), 100)
        assert guides(guide, UNGUIDED - 100) == [Guide()] * 100


def test_what_was_learnt_survives_a_restart_but_kept_cases_do_not_outlive_their_source(plan):
    with open_store(plan.folder) as store:
        teach(guide := Guidance(plan, store), 200)
        guide.save()
        store.commit()
    with open_store(plan.folder) as store:
        again = Guidance(plan, store)
        assert again.features == guide.features == 101
        assert any(each.parent and each.factors["rule/rich"] > 1.5 for each in guides(again))
        assert not any(each.parent for each in guides(Guidance(replace(plan, kernels=("softmax",)), store)))


def test_only_so_many_cases_are_kept(plan, monkeypatch):
    monkeypatch.setattr(guidance, "_MOST_KEPT", 10)
    with open_store(plan.folder) as store:
        teach(Guidance(plan, store), 100)
        assert len(store.kept(lambda *fields: fields)) == 10


def test_the_generator_follows_its_guide(capabilities):
    def share(guide):
        drawn = (draw(SeededChoices(n), Source.GENERATED, capabilities, (), guide) for n in range(40))
        return sum(any(maker.startswith("rule/scans.") for maker in each.makers) for each in drawn)

    scans = [rule.name for rule in RULES if rule.family == "scans"]
    favoured = Guide({f"rule/{rule.name}": 3 if rule.name in scans else 1 / 3 for rule in RULES})
    assert share(Guide()) + 8 < min(share(favoured), share(Guide(rules=tuple(scans))))


@pytest.mark.parametrize("seed", range(20))
def test_a_kept_case_keeps_its_meaning_through_generations(capabilities, seed):
    case = draw_variant(SeededChoices(seed), Source.ALL, capabilities).case
    for generation in range(2):
        variant = draw(
            SeededChoices(seed, generation), Source.ALL, capabilities, (), Guide(parent=pack(case))
        ).variant
        case = variant.case
        assert (
            changed_meaning(variant, evaluate(variant.base, capabilities), evaluate(case, capabilities))
            is None
        )
    assert case.origin.endswith(", mutated")


def test_kept_cases_get_neighbours_and_splices_unless_they_are_the_users(plan, tmp_path):
    def ways(plan):
        with open_store(plan.folder) as store:
            teach(guide := Guidance(plan, store), 100)
            return {each.way for each in guides(guide) if each.parent}

    assert ways(plan) == {KEPT, NEIGHBOUR, SPLICED}
    assert ways(replace(plan, corpus=tmp_path)) <= {KEPT}


@pytest.mark.parametrize("way", [NEIGHBOUR, SPLICED])
def test_a_case_built_on_a_seed_is_a_new_base_that_keeps_its_data(way):
    capabilities, choices = Capabilities(), SeededChoices(0)
    parent = pack(draw_variant(choices, Source.CORPUS, capabilities, ("softmax",)).case)
    drawn = draw(choices, Source.CORPUS, capabilities, ("softmax",), Guide(parent=parent, way=way))
    case = drawn.variant.case
    assert drawn.makers[0] == way and drawn.variant.base is case
    assert CrossCheck(capabilities).seed(case) is None
    again = unpack(pack(case), SeededChoices(1))
    assert again.launch["x_ptr"].data.tobytes() == case.launch["x_ptr"].data.tobytes()


def test_a_parent_with_no_valid_neighbour_gives_way_to_a_fresh_draw():
    idle = kernel("pass")
    drawn = draw(SeededChoices(0), Source.GENERATED, Capabilities(), (), Guide({}, pack(idle), way=NEIGHBOUR))
    assert drawn.makers[0] == "source/generated"


def test_a_campaign_mutates_the_cases_of_a_folder(tmp_path):
    saved, folder = tmp_path / "my cases", tmp_path / "campaign"
    assert (
        tritonfuzz("gen", "--count", 2, "--source", "corpus", "--device", "none", "--out", saved).returncode
        == 0
    )
    run = (
        "run",
        "--corpus",
        saved,
        "--count",
        4,
        "--jobs",
        1,
        "--device",
        "none",
        "--seed",
        0,
        "--no-triage",
    )
    assert tritonfuzz(*run, "--out", folder).returncode == 0
    summary = summary_of(folder)
    assert (list(summary["source_statistics"]), summary["tool_errors"]) == (["kept"], 0)
    assert summary["features"] == summary["timeline"][-1]["features"] > 20
    assert sum(row["applied"] for row in summary["mutation_statistics"].values()) >= 4
    (saved / "broken.json").write_text("{")
    done = tritonfuzz(*run, "--out", folder)
    assert done.returncode == 2 and "broken.json" in done.stderr


def teach_lines(guide, variants, lines_of):
    for index in range(variants):
        name = "odd" if index % 2 else "even"
        packed, lines = zlib.compress(f"case {index}".encode()), lines_of(index)
        feedback = Feedback((f"rule/{name}",), frozenset(), packed, lines)
        guide.note(index, feedback, TaskResult(feedback, seconds={"compile": 0.2}))


def test_new_lines_steer_and_are_remembered_apart_from_features(plan):
    with open_store(plan.folder) as store:
        teach_lines(guide := Guidance(plan, store), 200, lambda index: [Line("a.cpp", index * (index % 2))])
        assert guides(guide)[0].factors["rule/odd"] > 1.5 and any(each.parent for each in guides(guide))
        guide.save()
        resumed = Guidance(plan, store)
    assert (set(resumed.lines), resumed.features) == ({Line("a.cpp", n) for n in (0, *range(1, 200, 2))}, 0)


def test_a_line_in_focus_outweighs_new_lines_elsewhere(plan):
    focus = [Line("focus.cpp", number) for number in range(20)]
    with open_store(plan.folder) as store:
        (guide := Guidance(plan, store)).focus_on(focus, focus)
        teach_lines(guide, 100, lambda index: [Line("a.cpp", index)] if index % 2 else focus)
        drawn = guides(guide, 100)
    assert drawn[0].factors["rule/even"] > 2 > drawn[0].factors["rule/odd"]
