"""How far a diff takes a variant, on a head with one fault above the TTGIR and one below."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.executors.planted_ptx import HOOK, MAXIMUM, TOTAL
from tests.stacks.cases import COPY, copying
from tritonfuzz.choices import SeededChoices
from tritonfuzz.commands.fuzz.reached_lines import RunnerLines
from tritonfuzz.commands.fuzz.screening import Agreement, Screen
from tritonfuzz.commands.fuzz.stored import KeptCase, StoredCases
from tritonfuzz.engine import EngineOptions, WorkerContext
from tritonfuzz.executors import Build, Effort, Symptom
from tritonfuzz.lines import Line
from tritonfuzz.mutations import Variant
from tritonfuzz.oracle import DrawnInputs, Policy
from tritonfuzz.oracle.comparison import DIFFERING, SCREENED, passes_afresh, passes_on_base
from tritonfuzz.oracle.run_case import Thrift
from tritonfuzz.stacks import Stack, Workers

FRONT_END_FAULTS = """
import itertools
from triton.language.semantic import TritonSemantic

def unsteady(*arguments, right=TritonSemantic.or_, compiles=itertools.count(1), **keywords):
    assert next(compiles) % 3
    return right(*arguments, **keywords)

def declining(*arguments):
    raise ValueError("no shifts here")

TritonSemantic.shl = declining
TritonSemantic.xor_ = TritonSemantic.and_
TritonSemantic.or_ = unsteady
"""
EXCLUSIVE_OR, OR, SHIFT = (copying(COPY.format(f"x {sign} 5"), range(128)) for sign in ("^", "|", "<<"))


@pytest.fixture(scope="module")
def context(workers, profile):
    stack = Stack(setup=HOOK + FRONT_END_FAULTS, environment={"PLANTED": "maximum"})
    options = EngineOptions(stack, disabled=frozenset({"interpreter", "performance"}))
    with Workers(stack) as planted:
        yield WorkerContext(options, planted, replace(profile, base=profile), base_workers=workers)


def compare(screen, context, case, seen):
    choices = SeededChoices(0)
    inputs = DrawnInputs(context.oracle.inputs(case), choices, 2)
    return screen.compare(Variant(case, (), case), Policy(thrift=Thrift(choices)), inputs, seen, True)


def test_a_kernel_with_the_same_ttgir_is_neither_lowered_nor_marked_as_seen(context):
    compared = compare(Screen(context), context, TOTAL, Agreement())
    (code,) = compared.head.code
    assert compared.counts[SCREENED] == 1 and code.module and not (code.assembly or code.digest)


def test_a_kernel_with_other_ttgir_is_run_and_says_nothing_of_the_lowering(context):
    compared = compare(Screen(context), context, EXCLUSIVE_OR, Agreement())
    assert compared.head.failures and Agreement.of(compared.counts) == Agreement(differing=1)


def test_a_kernel_that_only_the_head_declines_is_a_refusal(context):
    (failure,) = compare(Screen(context), context, SHIFT, Agreement()).head.failures
    assert failure.symptom is Symptom.REFUSAL and "no shifts here" in failure.log


def test_the_sample_meets_a_change_to_the_lowering_and_all_is_lowered_from_then_on(context):
    screen, seen = Screen(context), Agreement(variants=10**5, identical=10**5)
    compared = compare(screen, context, MAXIMUM, seen)
    assert compared.head.failures and compared.counts[DIFFERING]
    assert Agreement.of(compared.counts + Counter({"diff/identical": 100})).lowered_share == 1


def test_the_lowered_share_rises_while_nothing_differs():
    shares = [Agreement(variants=n, identical=n).lowered_share for n in (0, 1000, 10**5)]
    assert 0 < shares[0] < shares[1] < shares[2] < 1 == Agreement(10, 1, 9).lowered_share


@pytest.mark.parametrize(("focus", "is_screened"), [("Coalesce.cpp", True), ("ReduceOpToLLVM.cpp", False)])
def test_a_focus_that_no_preview_reaches_has_every_variant_lowered(context, monkeypatch, focus, is_screened):
    monkeypatch.setattr(context.state(RunnerLines), "focus_files", frozenset([focus]))
    screen = Screen(context)
    for _ in range(100):
        screen.note_screened([Line("Coalesce.cpp", 1)])
    assert bool(compare(screen, context, TOTAL, Agreement()).counts[SCREENED]) == is_screened


def test_a_base_that_fails_in_some_of_its_compiles_does_not_pass(context, monkeypatch):
    unsteady, head = context.oracle, context.oracle.base
    monkeypatch.setattr(head, "base", unsteady)
    failure = replace(wrong_maximum(unsteady), case=OR)
    assert passes_on_base(failure, head.inputs(OR), head, Effort(), repeats=20)
    assert not passes_afresh(failure, head)


def wrong_maximum(oracle):
    build = Build(oracle.toolchain, MAXIMUM, oracle.profile.targets[0])
    return oracle.executor("emulator").run(build, [oracle.inputs(MAXIMUM)], Effort()).failure


def stored_turns(cases, elapsed, mostly_agree):
    stored = StoredCases(cases, SimpleNamespace(get=lambda _, default: default))
    return sum(bool(stored.is_due(elapsed, mostly_agree, drawing=True) and stored.take()) for _ in range(100))


def test_stored_cases_make_way_for_a_while_if_the_stacks_mostly_agree():
    shipped = [KeptCase(str(n), b"") for n in range(100)]
    assert 0 < stored_turns(shipped, 0.1, True) < 20
    assert stored_turns(shipped, 0.1, False) == stored_turns(shipped, 0.3, True) == 100
    assert stored_turns([replace(each, is_own_finding=True) for each in shipped], 0.1, True) == 100
