"""The list to file first, and what the terminal, a report and the page say about filing."""

import json
from dataclasses import replace

import pytest

from tests.report.page.folders import listed, tile_case, write_summary, wrong_result
from tests.report.page.test_page import text_of
from tests.shipped import with_shipped_json
from tritonfuzz.cli.filing_advice import FilingAdvice
from tritonfuzz.executors.blame import WrongValue
from tritonfuzz.report.folder import refresh_report
from tritonfuzz.report.ranking import ranked
from tritonfuzz.stacks.releases import LATEST_KNOWN
from tritonfuzz.triage.attachment import Attachment
from tritonfuzz.triage.history import Answer, record_releases

PUBLIC = "reproducers/wrong-result-48167a58"
LINK = "https://github.com/triton-lang/triton/issues/11305"


@pytest.fixture
def entry(tmp_path):
    def entry(id, kind="wrong-result", **fields):
        (folder := tmp_path / "findings" / id).mkdir(parents=True)
        (folder / "report.md").write_text("A report.")
        return {"id": id, "kind": kind, "title": id, "new": True, "known": None, "triton": "3.6.0"} | fields

    return entry


@pytest.fixture
def finding(profile):
    return wrong_result(profile, tile_case(), [1])


def test_the_list_is_short_and_diverse_and_ignores_hits(entry, tmp_path):
    silent = [entry(f"silent-{n}", blamed="front end", statements=n, hits=n) for n in range(4)]
    loud = [entry(f"loud-{n}", "compile-crash", blamed=f"Pass{n}", statements=n, hits=99) for n in range(4)]
    first = ranked({"findings": [*loud, *silent[::-1]]}, tmp_path)["file_first"]
    assert first == ["silent-0", "silent-1", "loud-0", "loud-1", "loud-2"]


def test_nothing_is_offered_that_should_not_be_filed(entry, tmp_path):
    findings = [
        entry("unfinished", facts={"unfinished": True}),
        entry("known", known=PUBLIC),
        entry("minor", "race", facts={"minor": True}),
        entry("undocumented", facts={"limits": ["warp-specialize-loop"]}),
        entry("fixed"),
        entry("mine", "kernel-bug"),
    ]
    record_releases(tmp_path / "findings" / "fixed", {LATEST_KNOWN: Answer.PASSES})
    advice = FilingAdvice({"findings": findings}, tmp_path)
    assert not list(advice.file_first())
    assert not any("gh issue" in advice.about(each["id"]) for each in findings)
    assert LINK in advice.about("known") and "fixed in" in advice.about("fixed")


def test_a_bug_of_ptxas_is_filed_with_nvidia(finding, profile, tmp_path):
    finding = replace(finding, attachments=(Attachment("nvidia.md", "For NVIDIA.", "markdown", "See it."),))
    entry = listed(finding, profile, tmp_path)
    printed = " ".join(line for line, _ in FilingAdvice({"findings": [entry]}, tmp_path).file_first())
    assert "nvidia.md" in printed and "gh issue" not in printed
    assert "> **File this with NVIDIA" in (tmp_path / "findings" / entry["id"] / "report.md").read_text()
    assert 'data-download="nvidia.md"' in text_of(write_summary(tmp_path, [entry]))


def test_findings_with_no_facts_are_ranked_by_their_stored_kernels(tmp_path):
    ids = ["compile-crash-29f5dd19", "wrong-result-01411524", "wrong-result-cc6e82bd"]
    for id in ids:
        with_shipped_json(id, tmp_path / "findings" / id)
    summary = {"findings": [{"id": id, "kind": id[:-9]} for id in ids]}
    assert [each["priority"] for each in ranked(summary, tmp_path)["findings"]] == [4, 2, 1]
    fork = ranked(summary | {"versions": {"Triton": "3.6.0", "toyton": "1"}}, tmp_path)["findings"][0]
    assert (fork["priority"], fork["file_with"]) == (2, "the fork")


def test_a_damaged_record_of_releases_is_named_and_left_out(entry, tmp_path):
    summary = {"findings": [entry("bug")]}
    (tmp_path / "findings" / "bug" / "releases.json").write_text('{"format": 1, "releases": []}')
    (found,) = ranked(summary, tmp_path)["findings"]
    assert found["priority"] == 1 and "releases.json is left out" in found["priority_reasons"][-1]


@pytest.mark.parametrize(
    ("change", "words"), [({"minimal": False}, "unfinished"), ({"known": PUBLIC}, LINK), ({}, None)]
)
def test_a_report_says_at_its_top_why_not_to_file_it(finding, profile, tmp_path, change, words):
    entry = listed(replace(finding, **change), profile, tmp_path)
    top = (tmp_path / "findings" / entry["id"] / "report.md").read_text().partition("####")[0]
    assert ("Do not file this" in top and words in top) if words else "Do not file" not in top


def test_a_report_follows_what_bisect_records_and_changes_nowhere_else(finding, profile, tmp_path):
    profile = replace(profile, versions={"Triton": "3.6.0"})
    message = "\n\n#### Priority\n\nnone\n\n### Environment details"
    finding = replace(finding, blame=replace(finding.blame, wrong_value=WrongValue("tt.dot", message)))
    folder = tmp_path / "findings" / listed(finding, profile, tmp_path)["id"]
    original = (folder / "report.md").read_text()
    record_releases(folder, {"3.5.1": Answer.PASSES, LATEST_KNOWN: Answer.PASSES})
    record_releases(folder, {LATEST_KNOWN: Answer.CANNOT_RUN})
    assert refresh_report(folder)
    report = (folder / "report.md").read_text()
    assert f"It is fixed in {LATEST_KNOWN}" in report and "regression: 3.5.1 passes" in report
    (folder / "releases.json").unlink()
    assert refresh_report(folder) and (folder / "report.md").read_text() == original


def test_the_page_leads_with_the_list_and_sorts_by_priority(entry, tmp_path):
    findings = [
        entry("public", known=PUBLIC, new=False),
        entry("loud", "compile-crash", hits=9),
        entry("silent"),
    ]
    text = text_of(write_summary(tmp_path, findings))
    lead = text[text.index('id="file-first"') : text.index('class="tiles"')]
    assert "#finding-silent" in lead and "#finding-public" not in lead and f'href="{LINK}"' in text
    assert (
        text.index('id="finding-silent"')
        < text.index('id="finding-loud"')
        < text.index('id="finding-public"')
    )


def test_the_page_shows_the_level_and_the_first_wrong_operation_once(finding, profile, tmp_path):
    value = WrongValue("tt.scan", "y = <b>the line", "1", "2", "%0 = earlier", "%0 = later")
    entry = listed(replace(finding, blame=replace(finding.blame, wrong_value=value)), profile, tmp_path)
    text = text_of(write_summary(tmp_path, [entry]))
    assert '<li aria-current="step">TTGIR: TritonGPUCoalesce</li>' in text
    assert [text.count(words) for words in ("tt.scan", "the line", "%0 = earlier", "%0 = later")] == [1] * 4
    assert "<b>the line" not in (tmp_path / "index.html").read_text()
    details = json.loads((tmp_path / "findings" / entry["id"] / "details.json").read_text())
    assert details["wrong_value"]["operation"] == "tt.scan"
