"""A finding's priority follows from what was measured, and from nothing else."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.known_bugs.kit import case, writes
from tritonfuzz.stacks import Target
from tritonfuzz.stacks.releases import LATEST_KNOWN
from tritonfuzz.triage.documented import LIMITS, limits_met
from tritonfuzz.triage.history import Answer, History
from tritonfuzz.triage.priority import Facts, Priority

FAILS, PASSES, LACKS = Answer.FAILS, Answer.PASSES, Answer.LACKS
REGRESSED, FIXED = History({"3.5.1": PASSES, "3.6.0": FAILS}), History({"3.6.0": FAILS, LATEST_KNOWN: PASSES})
MATMUL = "acc = tl.dot(tl.load(out), tl.load(out).T, acc)"


@pytest.mark.parametrize(
    ("priority", "level", "objection"),
    [
        (Priority("wrong-result", Facts()), 1, ""),
        (Priority("compile-crash", Facts()), 2, ""),
        (Priority("compile-crash", Facts(), REGRESSED), 1, ""),
        (Priority("compile-crash", Facts(ordinary_types=False)), 3, ""),
        (Priority("wrong-result", Facts(limits=("num-ctas",), ordinary_options=False)), 2, ""),
        (Priority("slow-code", Facts()), 3, ""),
        (Priority("wrong-result", Facts(limits=("warp-specialize-loop",)), REGRESSED), 4, "simple matmul"),
        (Priority("wrong-result", Facts(), FIXED), 4, f"fixed in {LATEST_KNOWN}"),
        (Priority("race", Facts(minor=True)), 4, "No schedule"),
        (Priority("wrong-result", Facts(unfinished=True)), 1, "unfinished"),
        (Priority("wrong-result", Facts(), known="x", upstream=("x",)), 1, "reported already"),
    ],
)
def test_level_and_objection_follow_from_the_facts(priority, level, objection):
    assert priority.level == level
    assert [objection in each for each in priority.objections] == ([True] if objection else [])


def test_what_was_not_measured_is_said_to_be():
    assert Priority("wrong-result", Facts.load({})).reasons[1:] == [
        "Not measured: documented support; ordinary shapes, types and options; earlier releases; "
        "the latest release."
    ]


@pytest.mark.parametrize(
    ("answers", "regression", "in_latest", "gone_in"),
    [
        ({"3.6.0": FAILS}, None, None, ""),
        ({LATEST_KNOWN: FAILS}, None, True, ""),
        ({"3.0.0": LACKS, "3.6.0": FAILS}, False, None, ""),
        ({"3.6.0": FAILS, "3.8.0": PASSES}, None, None, "3.8.0"),
        ({"3.6.0": FAILS, "3.8.0": PASSES, "3.100.0": FAILS}, True, True, ""),
        ({"3.6.0": FAILS, LATEST_KNOWN: Answer.CANNOT_RUN}, None, None, ""),
        ({f"{LATEST_KNOWN}+git1": FAILS, LATEST_KNOWN: PASSES}, None, False, ""),
    ],
)
def test_releases_decide_only_what_their_runs_show(answers, regression, in_latest, gone_in):
    history = History(answers)
    assert (history.is_regression, history.in_latest, history.gone_in) == (regression, in_latest, gone_in)


def looping(header, body=MATMUL):
    source = f"@triton.jit\ndef kernel(out, step):\n    for t in tl.range({header}):\n        {body}\n"
    return case(source, out=writes("float32", 1), step=-2)


@pytest.mark.parametrize(
    ("header", "body", "target", "limits"),
    [
        ("4, warp_specialize=True", MATMUL, "cuda:100", ()),
        ("4, warp_specialize=True", MATMUL, "cuda:90", ("warp-specialize-target",)),
        ("4, warp_specialize=True", f"if t: {MATMUL}", "cuda:100", ("warp-specialize-loop",)),
        ("4, warp_specialize=True", "acc = tl.sum(acc)", "cuda:100", ("warp-specialize-loop",)),
        ("4, warp_specialize=False", "acc = 0", "hip:gfx942", ()),
        ("4, 0, step", MATMUL, "cuda:90", ("negative-step",)),
        ("4, 0, -2", MATMUL, "cuda:90", ()),
    ],
)
def test_limits_are_met_only_outside_what_is_documented(header, body, target, limits):
    assert limits_met(looping(header, body), Target.parse(target)) == limits


def test_citations_quote_the_installed_triton(profile):
    if profile.versions["Triton"] != "3.6.0":
        pytest.skip("the words were checked in 3.6.0 and 3.9.0")
    package = Path(find_spec("triton").origin).parent
    files = ("language/core.py", "runtime/autotuner.py")
    docstrings = " ".join(word for file in files for word in (package / file).read_text().split())
    for limit in (each for each in LIMITS if "3.9.0" not in each.citation):
        assert re.search(r'"(.*)"', limit.citation)[1] in docstrings
