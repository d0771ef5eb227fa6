"""Night after night in one folder, with real scripts and a campaign that does as the test says."""

import json
import re
import shutil
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.report.page.folders import LINES
from tests.shipped import with_shipped_json
from tritonfuzz.commands.fuzz import Plan
from tritonfuzz.commands.fuzz.untested import why_untested
from tritonfuzz.commands.nightly import job, run_night
from tritonfuzz.engine import EngineOptions
from tritonfuzz.errors import CannotRun
from tritonfuzz.executors import executors_in_use
from tritonfuzz.stacks import Stack
from tritonfuzz.stacks.probes import Device

CRASH = "compile-crash-18e5287a"
SCRIPT = """import os, sys
status = int(os.environ.get({!r}, 1))
print(["PASS", "FAIL", "It needs a device."][status])
sys.exit(status)
"""


def write_bug(folder, variable):
    """Its script exits with the status in that variable of the environment, or else fails."""
    with_shipped_json(CRASH, folder)
    (folder / "report.md").write_text("A crash")
    (folder / "repro.py").write_text(SCRIPT.format(variable))


class Nights:
    def __init__(self, folder, profile, monkeypatch):
        self.out, self.reproducers = folder / "nightly", folder / "reproducers"
        self.profile, self.set = profile, monkeypatch.setenv
        write_bug(self.reproducers / "old", "OLD")
        monkeypatch.setattr(job, "Engine", self._engine)

    def _engine(self, options):
        return nullcontext(SimpleNamespace(options=options, profile=self.profile))

    def upgrade(self):
        self.profile = replace(self.profile, versions={"Triton": "9.9"})

    def run(self, *found, passed=1, ending=None, fail_on_slow=False, **fields):
        def campaign(plan):
            self.plan, file = plan, plan.folder / "summary.json"
            empty = {"format": 1, "variants": 0, "findings": [], "lanes": {"compile": {"passed": 0}}}
            summary = json.loads(file.read_text()) if file.exists() else empty
            summary |= {"versions": self.profile.versions, "variants": summary["variants"] + 1}
            summary["device"] = self.profile.device and self.profile.device.model
            summary["lanes"]["compile"]["passed"] += passed
            summary["lanes"]["device"] = summary["lanes"]["compile"]
            for variable in found:
                id = variable.partition("_")[0].lower()
                write_bug(plan.folder / "findings" / id, variable)
                entry = {"id": id, "kind": "compile-crash", "title": "A crash", "new": False}
                summary["findings"] = [each for each in summary["findings"] if each["id"] != id]
                summary["findings"].append(entry | {"reproducer": f"findings/{id}/repro.py"} | fields)
            plan.folder.mkdir(exist_ok=True)
            file.write_text(json.dumps(summary))
            if isinstance(ending, BaseException):
                raise ending
            counts = {"variants": 1, "compile/passed": passed, "device/passed": passed}
            untested = why_untested(counts, Counter(), executors_in_use(self.profile, ()))
            return SimpleNamespace(interrupted=ending == "signal", this_run=counts, untested=untested)

        plan = Plan(self.out, EngineOptions(Stack(device="auto")), fail_on_slow=fail_on_slow)
        return run_night(plan, self.reproducers, campaign, print)

    def report(self, name):
        return (self.out / "report" / name).read_text()


@pytest.fixture
def nights(tmp_path, profile, monkeypatch):
    return Nights(tmp_path, profile, monkeypatch)


def test_a_first_night_and_one_after_the_state_is_lost_only_take_note(nights):
    nights.set("OLD", "0")
    assert nights.run().headline == "Passed: nothing new"
    nights.set("OLD", "1")
    shutil.rmtree(nights.out / "state")
    assert nights.run().headline == "Passed: nothing new"
    assert "No earlier night" in nights.report("summary.md")


def test_a_night_reports_the_lines_reached_only_where_they_are_measured(nights):
    nights.run()
    assert "Reached" not in nights.report("summary.md")
    stored = nights.plan.folder / "summary.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | LINES))
    (nights.plan.folder / "coverage.info").write_text("TN:tritonfuzz\n")
    nights.run()
    (line,) = (line for line in nights.report("summary.md").splitlines() if "Reached" in line)
    assert re.findall(r"[\d,]+ of [\d,]+", line) == ["1,099 of 1,600", "30 of 40", "3 of 12"]
    assert nights.report("coverage.info") == "TN:tritonfuzz\n"


def test_a_finding_fails_one_night_and_is_replayed_from_then_on(nights):
    assert nights.run("A").status == 1
    assert json.loads(nights.report("summary.json"))["findings"][0]["new"]
    night = nights.run()
    assert (night.status, night.figures["variants"]) == (0, 1)
    assert [replayed.script.name for replayed in night.replays] == ["reproducers/old", "kept/a"]
    assert not (nights.out / "report" / "new").exists()


@pytest.mark.parametrize("ending", ["signal", CannotRun("The device is gone."), ZeroDivisionError()])
def test_what_a_broken_night_saw_fails_the_next_one(nights, ending):
    nights.set("OLD", "0")
    nights.run()
    nights.set("OLD", "1")
    assert nights.run("A", ending=ending).headline == "Could not run: 1 new, 1 back"
    assert 'errors="1"' in nights.report("junit.xml")
    nights.upgrade()
    assert nights.run().headline == "Failed: 1 new, 1 back"
    assert nights.report("new/a/report.md")
    assert nights.run().status == 0


def test_a_killed_night_leaves_no_report_that_passed(nights):
    nights.run()
    with pytest.raises(SystemExit):
        nights.run("A", ending=SystemExit())
    assert "Could not run" in nights.report("summary.md") and 'errors="1"' in nights.report("junit.xml")
    assert nights.run().headline == "Failed: 1 new"


def test_an_upgrade_begins_a_campaign_that_knows_the_earlier_findings(nights):
    nights.run("A")
    nights.upgrade()
    assert nights.run("A", known="kept/a").status == 0
    assert {bug.link for bug in nights.plan.engine.known} == {"reproducers/old", "kept/a"}
    assert json.loads(nights.report("summary.json"))["variants"] == 1


def test_a_fixed_finding_does_not_hide_another_with_its_id(nights):
    nights.run("A")
    nights.set("A", "0")
    assert nights.run("A_AGAIN").headline == "Failed: 1 new, 1 fixed"
    assert nights.run().tally == "fails: 2, passes: 1"


@pytest.mark.parametrize("upgraded", [False, True])
def test_an_unfinished_finding_is_offered_only_once_it_is_finished(nights, upgraded):
    night = nights.run("A", unfinished=True, facts={"unfinished": True})
    assert night.status == 1 and not night.file_first
    assert "reduction is unfinished" in nights.report("summary.md")
    if upgraded:
        nights.upgrade()
    night = nights.run("A_REDUCED", title="A short crash")
    assert "kept/a" not in {bug.link for bug in nights.plan.engine.known}
    assert (night.status, [each.title for each in night.finished]) == (0, ["A short crash"])
    assert "A_REDUCED" in nights.report("new/a/repro.py")
    assert nights.report("summary.md").split("\n\n")[1] == "### File first"
    nights.set("A_REDUCED", "0")
    night = nights.run()
    assert (night.headline, night.finished) == ("Passed: 1 fixed", [])


def test_known_bugs_and_slow_code_fail_no_night_unless_asked(nights):
    assert nights.run("A", known="https://example.org/1").status == 0
    assert nights.run("B", kind="slow-code").headline == "Passed: 1 new"
    assert nights.run("C", kind="slow-code", fail_on_slow=True).status == 1


def test_a_night_that_tested_nothing_does_not_pass(nights):
    nights.run()
    assert "Nothing was tested" in nights.run(passed=0).problem
    nights.set("OLD", "2")
    assert "No reproducer can run" in nights.run().problem


def test_a_gpu_that_is_gone_does_not_pass(nights, profile):
    nights.profile = replace(profile, device=Device("cuda", "NVIDIA H100", "", profile.targets[0]))
    assert nights.run().status == 0
    nights.profile = profile
    assert "NVIDIA H100, which is gone" in nights.run().problem


@pytest.mark.parametrize("stored", ["{", '{"format": 2}', '{"format": 1, "scripts": []}'])
def test_a_ledger_that_cannot_be_read_is_left_alone(nights, stored):
    nights.run()
    (ledger := nights.out / "state" / "nightly.json").write_text(stored)
    night = nights.run()
    assert night.status == 2 and "Cannot read" in night.problem and ledger.read_text() == stored


def test_a_folder_of_other_reports_is_left_alone(nights):
    (nights.out / "report").mkdir(parents=True)
    (nights.out / "report" / "thesis.txt").write_text("mine")
    with pytest.raises(CannotRun, match="no nightly job wrote"):
        nights.run()
    assert nights.report("thesis.txt") == "mine"
