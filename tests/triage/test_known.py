import json
import math
import shlex
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tests.cli.command import tritonfuzz
from tests.executors.running import compiled
from tests.known_bugs.cases import KNOWN_BUGS
from tests.shipped import with_shipped_json
from tests.stacks.cases import COPY, copying
from tritonfuzz.case import Program, dtypes
from tritonfuzz.engine import EngineOptions, TaskResult, TriagePolicy, WorkerContext, triage
from tritonfuzz.errors import CannotRun
from tritonfuzz.executors import Effort, Identity, Symptom
from tritonfuzz.executors.interpreter.known_bugs import known_interpreter_bug
from tritonfuzz.mutations import Variant
from tritonfuzz.oracle import Oracle
from tritonfuzz.reduce.problem import Budget
from tritonfuzz.reference import Capabilities, Unevaluable, analyse, evaluate
from tritonfuzz.report import filing_command
from tritonfuzz.stacks import Target
from tritonfuzz.triage import DedupKey, FailureRecord
from tritonfuzz.triage.blaming import blame
from tritonfuzz.triage.features import features_of
from tritonfuzz.triage.known import KnownBug, listed_bugs, mark_known, shipped_bugs
from tritonfuzz.triage.recogniser import Recogniser

# A cache modifier with an eviction policy, which ptxas refuses under every release.
CRASH = "compile-crash-1ea22f67"


def shipped(name):
    return next(bug for bug in shipped_bugs() if bug.link.endswith(name))


@pytest.fixture(scope="module")
def oracle(workers, profile):
    return Oracle(workers, profile)


@pytest.fixture(scope="module")
def found(oracle):
    record = shipped(CRASH).record
    failure = compiled(oracle, record.variant.case, record.target).failure
    blamed = blame(failure, oracle.inputs(failure.case), oracle, math.inf)
    return replace(
        record, key=DedupKey.of_blamed(failure, blamed, features_of(failure.case, oracle.capabilities))
    )


def recognised(bugs, oracle, found):
    return Recogniser(oracle).find(bugs, found.key, found.failure)


def is_valid(case, capabilities):
    """A bug of a later release may need a feature that this one lacks."""
    try:
        analyse(case, capabilities)
        evaluate(case, capabilities)
    except Unevaluable:
        return False
    return True


def test_every_shipped_bug_opens_and_is_valid(capabilities):
    bugs = shipped_bugs()
    assert len(bugs) > 200
    front_ends = capabilities, Capabilities(), Capabilities(dot_follows_acc=True)
    for bug in bugs:
        assert any(is_valid(bug.record.variant.case, each) for each in front_ends), bug.link


def test_a_shipped_bug_is_recognised(oracle, found):
    assert recognised(shipped_bugs(), oracle, found).link == f"reproducers/{CRASH}"


def test_a_bug_is_recognised_though_its_message_has_changed(oracle, found):
    older = replace(found.key, identity=Identity("compile", Symptom.COMPILE_CRASH, "cubin", "other words"))
    bug = KnownBug.of("link", replace(found, key=older))
    assert recognised([bug], oracle, found) is bug


def test_a_crash_is_recognised_on_a_gpu_that_refuses_the_known_case(oracle):
    bug, ampere = shipped("compile-crash-cc89c8b5"), Target.parse("cuda:80")
    stored = bug.record.variant.case
    other = replace(stored, program=Program.parse(stored.program.text.replace("float8e4nv", "float8e5")))
    other = other.with_arguments(replace(stored.launch["out_ptr"], dtype=dtypes.float8e5))
    assert not compiled(oracle, stored, ampere).failure
    failure = compiled(oracle, other, ampere).failure
    assert Recogniser(oracle).find([bug], DedupKey(failure.identity), failure) is bug


def test_an_interpreter_bug_is_recognised_though_the_target_refuses_its_case(workers, profile):
    oracle = Oracle(workers, replace(profile, targets=(Target.parse("cuda:80"),)))
    cast = known_interpreter_bug("float8-cast")
    probe = replace(cast, probe_body=cast.probe_body.replace("float8e5", "float8e4nv"))
    like = oracle.executor("interpreter").probe(probe)
    assert oracle.rerun(like, oracle.inputs(like.case)).did_not_run
    assert Recogniser(oracle).finding(KnownBug.of("link", FailureRecord.of(like)), like)


def test_a_bug_that_the_stack_has_fixed_hides_nothing(oracle, found):
    compiles = shipped("wrong-result-edab5df9").record.variant
    bug = KnownBug.of("link", replace(found, variant=compiles))
    assert recognised([bug], oracle, found) is None


def test_marking_again_replaces_the_link(tmp_path, found):
    path = tmp_path / "known.json"
    mark_known(path, found, "first")
    mark_known(path, shipped("wrong-result-edab5df9").record, "another")
    mark_known(path, found, "second")
    assert [bug.link for bug in listed_bugs(path)] == ["second", "another"]


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2, "bugs": []}', '{"format": 1, "bugs": [{}]}'])
def test_a_damaged_list_is_refused_and_left_as_it_is(tmp_path, found, text):
    path = tmp_path / "known.json"
    path.write_text(text)
    with pytest.raises(CannotRun, match=r"known\.json"):
        mark_known(path, found, "link")
    assert path.read_text() == text


def test_the_command_line_marks_and_lists(tmp_path):
    path, link = tmp_path / "known.json", "https://example.org/issues/1"
    folder = with_shipped_json(CRASH, tmp_path / CRASH)
    assert tritonfuzz("known", folder, "--link", link, "--known", path).returncode == 0
    assert json.loads(path.read_text())["format"] == 1
    assert link in tritonfuzz("known", "--known", path).stdout
    assert tritonfuzz("known", folder, "--known", path).returncode == 2


def test_git_bisect_skips_a_script_that_cannot_run(tmp_path):
    scripts = {"print('PASS')": 0, "print('FAIL'); raise SystemExit(1)": 1, "import no_such_module": 125}
    for text, status in scripts.items():
        (tmp_path / "repro.py").write_text(text)
        assert tritonfuzz("replay", "--git-bisect", tmp_path / "repro.py").returncode == status


def test_a_title_stays_one_word_of_the_filing_command():
    title = "--web `touch x`; $(y) 'z' \"w\""
    words = shlex.split(filing_command(title, Path("a b")))
    assert words[-3:] == [f"--title={title}", "--body-file", "a b/report.md"]


def campaign_triage(workers, profile, record, bugs):
    context = WorkerContext(EngineOptions(workers.stack, known=tuple(bugs)), workers, profile)
    policy = TriagePolicy(may_postpone=True, confirms_known=False, only_locates=True)
    with closing(context.oracle):
        return triage(record, context, Budget(math.inf), policy, TaskResult())


def unreduced(oracle, name):
    """A public report's kernel, which is not the one that ships."""
    bug, emulator = KNOWN_BUGS[name], oracle.executor("emulator")
    build = emulator.build(bug.case, bug.target)
    return FailureRecord.of(emulator.execute_alone(build, oracle.inputs(bug.case), Effort()).failure)


def test_a_campaign_lists_a_known_miscompile_by_its_own_case_with_no_reduction(workers, profile, oracle):
    record = unreduced(oracle, "11406_softmax_last_axis")
    triaged = campaign_triage(workers, profile, record, shipped_bugs())
    bug = shipped(triaged.finding.record.id)
    assert (triaged.finding.record.known, triaged.finding.record.new) == (bug.link, False)
    assert bug.record.variant.case.program.text in triaged.finding.files["report.md"].decode()
    assert "softmax" in triaged.finding.record.title and not triaged.is_provisional


def test_a_known_bug_at_another_operation_or_one_that_is_fixed_explains_nothing(workers, profile, oracle):
    record = unreduced(oracle, "11406_softmax_last_axis")
    bug = shipped(campaign_triage(workers, profile, record, shipped_bugs()).finding.record.id)
    passing = replace(bug.record, variant=Variant(case := copying(COPY.format("x")), (), case))
    others = [each for each in shipped_bugs() if each.key.first_wrong != bug.key.first_wrong]
    triaged = campaign_triage(workers, profile, record, [*others, KnownBug.of("fixed", passing)])
    assert triaged.is_deferred and triaged.finding is None
