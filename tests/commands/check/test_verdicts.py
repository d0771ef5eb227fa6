"""From the cases of a kernel to its verdict, and to the exit status."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from tritonfuzz.capture import KernelId, Place, ScriptException
from tritonfuzz.capture.results import Antecedent
from tritonfuzz.commands.check import CheckedKernel, Request, Results
from tritonfuzz.commands.check.baseline import Accepted, Baseline
from tritonfuzz.commands.check.episodes import Episode
from tritonfuzz.commands.check.kernels import Examined, Part, Subject
from tritonfuzz.engine import EngineOptions
from tritonfuzz.executors import Identity, Symptom
from tritonfuzz.stacks import Stack
from tritonfuzz.triage import DedupKey, FindingRecord

REQUEST = Request(("script.py",), Path(), EngineOptions(Stack()))


def case(*counts, part=Part.LAUNCH, **fields):
    examined = Examined(**{name: fields.pop(name) for name in vars(Examined()) if name in fields})
    return Subject(part, counts=Counter(counts), examined=examined, **fields)


def passed(**fields):
    return case("compile/passed", "emulator/passed", **{"written": 10, "checked": 10, **fields})


def kernel(*subjects, skipped=()):
    return CheckedKernel("k", Place("lib/ops.py", 1, ""), list(subjects), list(skipped))


GAVE_UP = case("compile/passed", gave_up=True)
TOO_LARGE = case("compile/passed", gave_up=True, is_too_large=True)
KERNELS = {
    "right": (kernel(passed()), "passed", 0),
    "one launch of two given up": (kernel(passed(), GAVE_UP), "unchecked", 1),
    "partly opaque": (kernel(passed(gave_up=True, checked=5)), "unchecked", 1),
    "one launch skipped": (kernel(passed(), skipped=["it is odd"]), "unchecked", 1),
    "only too large": (kernel(TOO_LARGE), "unchecked", 1),
    "also too large": (kernel(passed(), TOO_LARGE), "passed", 1),
    "not emulated": (kernel(case("compile/passed", written=10)), "compiles", 1),
    "writes nothing": (kernel(case("compile/passed", "emulator/unchecked")), "compiles", 0),
    "refused": (kernel(passed(), case("unsupported")), "refused", 1),
    "refused as its test expects": (kernel(case("unsupported", is_expected=True)), "refused", 0),
    "a refused configuration": (kernel(passed(), case("unsupported", part=Part.CONFIGURATION)), "passed", 0),
}


@pytest.mark.parametrize(("checked", "verdict", "strictly"), KERNELS.values(), ids=KERNELS)
def test_only_strict_fails_for_what_went_unchecked(profile, checked, verdict, strictly):
    results = Results(profile, REQUEST, [checked], interrupted=False)
    assert (checked.conclusion, results.status) == (verdict, 0)
    assert replace(results, request=replace(REQUEST, strict=True)).status == strictly


def test_strict_fails_for_a_script_that_raised_but_not_for_an_accepted_gap(profile):
    accepted = Baseline(entries=frozenset([Accepted("ops.py", "k", "unchecked")]))
    results = Results(
        profile, replace(REQUEST, strict=True, baseline=accepted), [kernel(GAVE_UP)], interrupted=False
    )
    assert (results.status, results.outdated) == (0, [])
    assert replace(results, trouble="The script raised KeyError.").status == 1
    assert replace(results, kernels=[kernel(passed())]).outdated == [*accepted.entries]


def test_a_known_bug_of_the_interpreter_that_still_waits_leaves_the_verdict_alone():
    known = [Identity("interpreter", Symptom.WRONG_RESULT, known_bug="bfloat16-cast")]
    assert kernel(passed(waiting=1, waiting_harmless=known)).conclusion == "passed"
    assert kernel(passed(waiting=2, waiting_harmless=known)).conclusion == "fails"


def test_a_harmless_race_that_still_waits_is_named_and_decides_the_verdict():
    race = Identity("emulator", Symptom.RACE, "shared memory, for want of a barrier (no harm shown)")
    subject = passed(waiting=1, waiting_harmless=[race])
    assert kernel(subject).conclusion == "race with no harm shown" and not subject.is_undecided


def test_the_share_of_elements_counts_a_launch_that_was_given_up_and_never_rounds_up():
    assert kernel(passed(), GAVE_UP).checked_share == 0.5
    assert kernel(passed(written=10**6, checked=10**6 - 1)).checked_share == 0.9999


@pytest.mark.parametrize(
    ("known", "on_request", "tolerated"), [("link", False, True), ("link", True, False), ("", False, False)]
)
def test_only_a_known_bug_of_the_interpreter_is_tolerated(profile, known, on_request, tolerated):
    key = DedupKey(Identity("interpreter", Symptom.WRONG_RESULT))
    finding = FindingRecord("id", "", key, 1, 1, "3.6.0", True, known)
    assert Results(profile, replace(REQUEST, fail_on_interpreter=on_request)).tolerates(finding) == tolerated


MISCOMPILED = {"id": Identity("device", Symptom.WRONG_RESULT)}


@pytest.mark.parametrize(
    ("subject", "antecedent", "on_device", "is_blamed"),
    [
        (passed(), (1, True), False, True),
        (passed(ran_whole=True), (1, False), False, False),
        (passed(ran_whole=True), (1, False), True, True),
        (passed(), (1, False), True, False),
        (passed(ran_whole=True), (None, False), True, False),
        (passed(findings=MISCOMPILED), (1, True), False, False),
    ],
    ids=["by the reference", "by nothing", "the device agrees", "in part", "at other sizes", "miscompiled"],
)
def test_an_assertion_blames_the_kernel_only_if_all_behind_it_was_right(
    subject, antecedent, on_device, is_blamed
):
    id = KernelId("k", "ops.py", 1)
    failure = ScriptException("AssertionError", "", antecedents=(Antecedent(id, *antecedent),))
    episode = Episode("", {id: kernel(subject)}, {1: subject}, failure)
    assert episode.suspects(on_device) == ([id] if is_blamed else [])


def test_a_race_fails_the_check_once_a_gpu_has_shown_its_harm(profile):
    race = Identity("emulator", Symptom.RACE, "shared memory, for want of a barrier (no harm shown)")
    finding = FindingRecord("id", "title", DedupKey(race), 1, 1, "3.6.0", True, "", seen_in=("emulator",))
    results = Results(profile, REQUEST, [], interrupted=False)
    assert not results.fails(finding) and results.fails(replace(finding, seen_in=("emulator", "device")))
    assert kernel(passed(findings={"id": race.with_harm})).conclusion == "compiler bug"
