"""`reproducers/` is what `scripts/shelf` makes of the known bugs."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from scripts.shelf.__main__ import Shelf
from scripts.shelf.adding import as_added, one_of_each_cause, read_finding, recognised, short_name
from scripts.shelf.causes import causes_with_folders, noted
from scripts.shelf.index import index_text
from scripts.shelf.running import surveyed
from scripts.shelf.writing import is_stale
from tests.cli.command import ROOT
from tritonfuzz.oracle import Oracle
from tritonfuzz.stacks import Target
from tritonfuzz.stacks.probes import Device
from tritonfuzz.stacks.releases import LATEST_KNOWN
from tritonfuzz.triage.history import Answer
from tritonfuzz.triage.recogniser import Recogniser
from tritonfuzz.triage.records import load_stored
from tritonfuzz.triage.shipped import SHIPPED_FILE, shipped_by_id, write_shipped

FOLDER = ROOT / "reproducers"
CRASH, OTHER_CRASH, WRONG = "compile-crash-78d320f0", "compile-crash-620c9e77", "wrong-result-d5f251b7"


def living(id, cause, **notes):
    bug = replace(shipped_by_id()[id], releases={LATEST_KNOWN: Answer.FAILS}, notes={})
    return noted(bug, surveyed=LATEST_KNOWN, cause=cause, **notes)


def by_id(*bugs):
    return {bug.id: bug for bug in bugs}


def groups(*bugs):
    return [{bug.id for bug in cause.bugs} for cause in causes_with_folders(by_id(*bugs))]


@pytest.fixture(scope="module")
def context(workers, profile):
    oracle = Oracle(workers, profile)
    return SimpleNamespace(oracle=oracle, profile=profile, recogniser=Recogniser(oracle))


@pytest.fixture
def finding(tmp_path):
    """A folder as today's product writes one."""
    bugs = shipped_by_id().values()
    bug = next(each for each in bugs if "written" in each.notes and not each.gpu)
    return shutil.copytree(FOLDER / bug.id, tmp_path / bug.id)


def test_the_committed_index_is_the_generated_one():
    assert (FOLDER / "README.md").read_text() == index_text(shipped_by_id(), FOLDER)


def test_each_living_or_founding_cause_has_one_folder_and_nothing_else_has():
    holders = {cause.holder.id for cause in causes_with_folders(shipped_by_id())}
    assert {load_stored(each).record.key.id for each in FOLDER.iterdir() if each.is_dir()} == holders


def test_bugs_share_a_folder_by_their_cause_unless_a_note_says_otherwise():
    crash, wrong = living(CRASH, "a"), living(WRONG, "b")
    assert groups(crash, living(OTHER_CRASH, "a"), wrong) == [{WRONG}, {CRASH, OTHER_CRASH}]
    assert len(groups(crash, living(OTHER_CRASH, "a", apart=True))) == 2
    assert groups(crash, living(OTHER_CRASH, "c", same_as=CRASH)) == [{CRASH, OTHER_CRASH}]


def test_a_fixed_bug_has_a_folder_only_if_it_is_a_founding_one():
    fixed = shipped_by_id()[CRASH]
    assert (groups(fixed), groups(noted(fixed, founding=True))) == ([], [{CRASH}])


def test_a_cause_that_a_release_shipped_under_another_id_is_not_new():
    old = living(CRASH, "a", first_shipped="939a3db")
    causes = causes_with_folders(by_id(old, living(OTHER_CRASH, "a"), living(WRONG, "b")))
    assert [cause.is_new for cause in causes] == [True, False]


def test_the_folder_of_a_fixed_bug_goes_and_its_record_stays(tmp_path):
    write_shipped(tmp_path / SHIPPED_FILE, [shipped_by_id()[CRASH], living(WRONG, "a")])
    for id in (CRASH, WRONG):
        (tmp_path / id).mkdir()
    Shelf(tmp_path).tidy()
    assert {each.name for each in tmp_path.iterdir()} == {WRONG, SHIPPED_FILE, "README.md"}
    assert set(Shelf(tmp_path).bugs) == {CRASH, WRONG}


def test_a_folder_is_stale_for_another_release_and_for_a_gpu_that_can_confirm_it():
    bug = living(WRONG, "a", written={"triton": LATEST_KNOWN, "gpu": False})
    own, other = (Device("cuda", "", "", Target.parse(name)) for name in ("cuda:90", "cuda:80"))
    assert [is_stale(bug, LATEST_KNOWN, each) for each in (None, own, other)] == [False, True, False]
    assert is_stale(bug, "9.9.9", None)


def test_a_survey_records_the_answer_and_the_cause(context):
    bug = surveyed(replace(shipped_by_id()[CRASH], releases={}), context).bug
    assert (bug.releases, bug.notes["blamed"]) == ({"3.6.0": Answer.FAILS}, "TritonGPUCoalesce")


def test_a_finding_is_added_only_if_it_is_no_shipped_bug(context):
    bug = shipped_by_id()[CRASH]
    assert not recognised(by_id(bug), bug, context).is_new
    assert recognised(by_id(shipped_by_id()[WRONG]), bug, context).is_new


def test_a_finding_is_read_from_its_folder_unless_it_is_unfinished(finding):
    bug = read_finding(finding)
    assert (bug.id, bug.found_on, bug.gpu) == (finding.name, LATEST_KNOWN, "")
    stored = json.loads((finding / "details.json").read_text())
    stored["filing"]["facts"]["unfinished"] = True
    (finding / "details.json").write_text(json.dumps(stored))
    assert "unfinished" in read_finding(finding)


def test_a_new_bug_whose_id_is_taken_gets_another_and_a_turn_of_its_own(finding):
    bug = read_finding(finding)
    now, later = one_of_each_cause([(bug, finding), (bug, finding)])
    assert len(now) == len(later) == 1
    added = as_added(bug, finding, by_id(bug))
    assert added.bug.id != bug.id and added.bug.notes["apart"]
    assert json.loads(added.files["repro.json"])["signature"]["id"] == added.bug.id
    assert f"test_{added.bug.id.replace('-', '_')}.py" in added.files


@pytest.mark.parametrize(
    ("model", "name"), [("NVIDIA H100 80GB HBM3", "H100"), ("AMD Instinct MI300X", "MI300X"), ("Toy", "Toy")]
)
def test_a_gpu_goes_by_its_short_name(model, name):
    assert short_name(model) == name
