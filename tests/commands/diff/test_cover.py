from dataclasses import replace

from tritonfuzz.choices import SeededChoices
from tritonfuzz.commands.fuzz import Plan, Source
from tritonfuzz.commands.fuzz.cover import cover_of
from tritonfuzz.commands.fuzz.guidance import Guidance
from tritonfuzz.commands.fuzz.task import Feedback
from tritonfuzz.commands.fuzz.variants import COVER, Guide, draw, unpack
from tritonfuzz.engine import EngineOptions, TaskResult, open_store
from tritonfuzz.reference import evaluate_sampled
from tritonfuzz.stacks import Stack, Target
from tritonfuzz.triage.known import shipped_bugs

HOPPER = Target.parse("cuda:90")


def test_a_case_of_the_cover_runs_as_it_is_unless_the_stack_lacks_what_it_needs(capabilities):
    cover, taken = cover_of([HOPPER, Target.parse("cuda:75")])[:40], 0
    for packed in cover:
        drawn = draw(SeededChoices(0), Source.ALL, capabilities, (), Guide(parent=packed, way=COVER))
        if drawn.makers == (COVER,):
            taken += 1
            assert drawn.variant.case.program.text == unpack(packed, SeededChoices(0)).program.text
            evaluate_sampled(drawn.variant.case, capabilities)
    # The cover was chosen on a later release than the tests' own.
    assert 10 < taken < len(cover)


def test_the_cover_goes_first_while_the_stacks_agree_and_resumes_where_it_was(tmp_path):
    plan, cover = Plan(tmp_path, EngineOptions(Stack())), [b"first", b"second", b"third"]

    def after(differs, guidance):
        feedback = Feedback((COVER,), frozenset(), b"", differs=differs)
        store.add(guidance.note(0, feedback, TaskResult(feedback)))
        return guidance.guide(1, SeededChoices(0)).parent

    with open_store(tmp_path) as store:
        assert (guidance := Guidance(plan, store, cover)).guide(0, SeededChoices(0)).parent == b"first"
        assert after(False, guidance) == b"second"
        assert (resumed := Guidance(plan, store, cover)).guide(1, SeededChoices(0)).parent == b"second"
        assert after(True, resumed) == b""


def test_only_a_diff_with_the_shipped_cases_and_every_source_has_the_cover(tmp_path):
    engine = EngineOptions(Stack(), known=tuple(shipped_bugs()), base=Stack())
    assert Plan(tmp_path, engine).begins_with_cover
    assert not Plan(tmp_path, engine, kernels=("rope",)).begins_with_cover
    assert not Plan(tmp_path, replace(engine, base=None)).begins_with_cover
    assert not Plan(tmp_path, replace(engine, known=())).begins_with_cover
