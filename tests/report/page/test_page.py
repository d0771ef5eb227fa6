"""What the page holds, for each kind of folder that it may be given."""

import json
import re
import shutil
from html import unescape

import pytest

from tests.report.page.folders import FIGURES, LINES, listed, tile_case, write_summary, wrong_result
from tests.shipped import OLD_FINDINGS
from tritonfuzz.errors import CannotRun
from tritonfuzz.report.details import details
from tritonfuzz.report.page import figures, write_page
from tritonfuzz.report.page.lines import part_of


def text_of(folder):
    write_page(folder, folder / "index.html")
    return unescape((folder / "index.html").read_text())


def test_elements_take_the_shape_of_the_stored_tile(profile):
    elements = details(wrong_result(profile, tile_case(), [1, 14]), profile.capabilities)["lanes"]
    assert elements["rows"] == ["oxoooooo", "ooooooxo", "oooooooo", "........"]
    assert elements["samples"] == [[1, "1", "-1"], [14, "14", "-1"]]


def test_one_wrong_element_still_shows_in_a_large_tile(profile):
    finding = wrong_result(profile, tile_case(rows=512, columns=256), [256 * 301 + 77])
    elements = details(finding, profile.capabilities)["lanes"]
    cells = [(y, row.index("x")) for y, row in enumerate(elements["rows"]) if "x" in row]
    assert (elements["block"], cells) == ((4, 2), [(301 // 4, 77 // 2)])


def test_a_plot_places_its_points_on_round_axes():
    plot = figures.plot(FIGURES["timeline"], "features")
    assert plot.line.endswith("L25.0 20.0L100.0 0.0")
    assert (plot.up[-1], plot.across[-1]) == ((0, "500"), (100, "10 min"))
    assert figures.plot([{"seconds": 0, "findings": 0}], "findings").last == 0


def test_triage_is_not_counted_twice():
    time = figures.time_spent(FIGURES["cpu_seconds"], FIGURES["fuzzing_cpu_seconds"])
    assert time.parts == {"compile": 600, "triage": 200, "interpreter": 100, "other": 100}
    older = figures.time_spent(FIGURES["cpu_seconds"], None)
    assert (older.parts, older.triage) == ({"compile": 700, "other": 300}, 200)


@pytest.mark.parametrize(
    ("path", "part"),
    [
        ("lib/Analysis/AxisInfo.cpp", "Common analyses"),
        ("lib/Conversion/TritonToTritonGPU/TritonGPUConversion.cpp", "Common lowering"),
        ("lib/Dialect/TritonGPU/Transforms/TargetInfo.cpp", "Common passes"),
        ("lib/Tools/LinearLayout.cpp", "Common dialects and utilities"),
        ("lib/Dialect/Gluon/Transforms/Inline.cpp", "Gluon"),
        ("lib/Dialect/TritonNvidiaGPU/Transforms/TMALowering.cpp", "NVIDIA passes"),
        ("third_party/nvidia/lib/TritonNVIDIAGPUToLLVM/DotOpToLLVM/WGMMA.cpp", "NVIDIA lowering"),
        ("third_party/amd/lib/TritonAMDGPUTransforms/BlockPingpong.cpp", "AMD passes"),
        ("third_party/fork/lib/Analysis/Utility.cpp", "fork analyses"),
        ("python/triton/language/core.py", "Python front end"),
    ],
)
def test_a_file_belongs_to_the_part_that_its_folders_name(path, part):
    assert part_of(path) == part


def test_measured_lines_are_shown_in_total_over_time_and_in_the_statistics(tmp_path):
    text = text_of(write_summary(tmp_path, [], **LINES))
    assert "<dt>of C++ lines</dt><dd>68%</dd>" in text and "1,099 C++ lines at the end" in text
    assert "30 of 40 lines (75%) of the Python front end" in text and "3 of 12 lines (25%) reached" in text
    assert ">new lines<" in text and ">4,321<" in text and "coverage.info" in text


def test_a_focus_that_was_reached_whole_says_so(tmp_path):
    focus = {"reached": 12, "total": 12, "never_reached": {}}
    text = text_of(write_summary(tmp_path, [], **LINES | {"focus": focus}))
    assert "Every line in focus was reached" in text and "never reached" not in text


def test_a_campaign_that_measured_no_lines_has_no_word_of_them(tmp_path):
    unmeasured = dict.fromkeys(("compiler_lines", "front_end_lines", "lines_by_file", "focus"))
    body = text_of(write_summary(tmp_path, [], **LINES | unmeasured)).partition("<body>")[2]
    assert "dots.graph" in body and not re.search(r"lines|Line|focus|lcov", body)


def test_an_older_folder_shows_what_it_has_and_says_what_it_lacks(tmp_path):
    id = "wrong-result-c1415621"
    shutil.copytree(OLD_FINDINGS / id, tmp_path / "findings" / id)
    entry = {"id": id, "kind": "wrong-result", "title": "Wrong", "known": None, "blamed": None}
    text = text_of(write_summary(tmp_path, [entry], mutations={"outline": 1234}, device=None))
    for words in ("Skipping TritonCombineOps cures", "1,234", "no timeline", "No picture", "No kernel diff"):
        assert words in text
    assert text.count("def main():") == 1


@pytest.mark.parametrize("kind", ["kernel-bug", "slow-code", "a-later-kind"])
def test_a_finding_needs_no_more_than_a_report(tmp_path, kind):
    (folder := tmp_path / "findings" / "one").mkdir(parents=True)
    (folder / "report.md").write_text("# A race\n\nLine 7 **races** with itself.\n")
    entry = {"id": "one", "kind": kind, "title": "A race", "reproducer": "findings/one/report.md"}
    assert "Line 7 <strong>races</strong>" in text_of(write_summary(tmp_path, [entry]))


def test_a_missing_report_leaves_the_diff_and_the_elements(tmp_path, profile):
    entry = listed(wrong_result(profile, tile_case(), [1]), profile, tmp_path)
    (tmp_path / "findings" / entry["id"] / "report.md").unlink()
    text = text_of(write_summary(tmp_path, [entry]))
    assert "no report.md" in text and "tile + 0" in text and "1 of 32 wrong" in text


@pytest.mark.parametrize("damage", ["{", "[]", '{"format": 2}', '{"format": 1, "blame": 0, "lanes": [1]}'])
def test_damaged_details_cost_only_the_picture(tmp_path, profile, damage):
    entry = listed(wrong_result(profile, tile_case(), [1]), profile, tmp_path)
    (tmp_path / "findings" / entry["id"] / "details.json").write_text(damage)
    text = text_of(write_summary(tmp_path, [entry]))
    assert "details.json is left out" in text and "Zero adds nothing" in text


def test_nothing_outside_the_folder_gets_into_the_page(tmp_path):
    (tmp_path / "report.md").write_text("private words")
    (linked := tmp_path / "campaign" / "findings" / "linked").mkdir(parents=True)
    (linked / "report.md").symlink_to(tmp_path / "report.md")
    entries = [{"id": id, "kind": "compile-crash", "title": "A crash"} for id in ("linked", "../..")]
    text = text_of(write_summary(tmp_path / "campaign", entries))
    assert "private words" not in text and text.count("report.md is left out") == 2


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        (None, "no summary.json"),
        ('{"format": 1', "Cannot read"),
        ("[]", "it cannot be"),
        (json.dumps({"format": 2}), "format 2"),
        (json.dumps({"format": 1, "findings": [{"id": "a"}]}), "lacks its id, kind or title"),
        (json.dumps({"format": 1, "timeline": [{"seconds": "soon"}]}), "seconds cannot be"),
        (json.dumps({"format": 1, "lines_by_file": {"a.cpp": {"total": "many"}}}), "total cannot be"),
        (json.dumps({"format": 1, "focus": {"never_reached": {"a.cpp": [7]}}}), "a.cpp cannot be"),
    ],
)
def test_a_bad_summary_is_refused_with_its_cause(tmp_path, stored, words):
    if stored:
        (tmp_path / "summary.json").write_text(stored)
    with pytest.raises(CannotRun, match=words):
        text_of(tmp_path)


def test_a_run_that_tested_nothing_says_so_and_names_the_self_check_that_failed(tmp_path):
    checks = {"The device executor catches an overrun": "it went unseen", "A kernel compiles": "ok"}
    text = text_of(write_summary(tmp_path, [], untested="Nothing was tested: no GPU.", self_check=checks))
    notices = re.findall(r'<p class="notice">(.*?)</p>', text)
    assert notices[0] == "Nothing was tested: no GPU." and "an overrun (it went unseen)" in notices[1]
    assert "<th>A kernel compiles</th><td>ok</td>" in text and not any("compiles" in each for each in notices)


def test_findings_and_counts_of_another_stack_are_marked_as_such(tmp_path):
    entries = [
        {"id": stack, "kind": "compile-crash", "title": "A crash", "stack": stack, "hits_on_this_stack": 7}
        for stack in ("Triton 1", "Triton 2")
    ]
    others = [{"stack": "Triton 1", "variants": 1234, "seconds": 60}]
    text = text_of(write_summary(tmp_path, entries, stack="Triton 2", other_stacks=others))
    assert "Found with Triton 1. Hits on this page's stack: 7" in text and "Found with Triton 2" not in text
    assert "<th>Triton 1</th><td>1,234</td>" in text and "counts only Triton 2" in text


@pytest.mark.parametrize(("executor", "noted"), [("interpreter", True), ("device", False)])
def test_compiled_results_are_called_unchecked_unless_an_executor_ran_them(tmp_path, executor, noted):
    text = text_of(write_summary(tmp_path, [], lanes={executor: {"passed": 1}}))
    assert ("compiled results went unchecked" in text) == noted
