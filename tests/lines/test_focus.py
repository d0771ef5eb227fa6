import pytest

from tritonfuzz.errors import CannotRun
from tritonfuzz.lines import Focus, Line, LineTotals
from tritonfuzz.lines.focus import near

AXIS, AMD = "lib/Analysis/AxisInfo.cpp", "third_party/amd/lib/Analysis/AxisInfoExt.cpp"
LINES = [Line(AXIS, number) for number in (10, 11, 12, 14, 20, 300)] + [Line(AMD, 11)]
DIFF = f"""\
diff --git a/{AXIS} b/{AXIS}
--- a/{AXIS}
+++ b/{AXIS}
@@ -10,3 +10,3 @@ void f() {{
 kept

-- removed
+++ added
@@ -22 +20,0 @@
-removed
--- a/README.md
+++ b/README.md
@@ -1 +1 @@
-old
\\ No newline at end of file
+new
"""


def numbers(*arguments):
    return sorted((line.file == AMD, line.number) for line in Focus.parse(arguments).among(LINES))


@pytest.mark.parametrize("path", ["AxisInfo.cpp", AXIS, f"./{AXIS}", f"/src/triton/{AXIS}"])
def test_any_end_of_a_path_names_its_file(path):
    assert numbers(f"{path}:11-13,300") == [(False, 11), (False, 12), (False, 300)]


def test_a_folder_names_all_its_lines():
    assert numbers("third_party/amd/") == [(True, 11)]


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("\x1b[1m", "\x1b[m\n")])
def test_a_diff_names_what_it_adds_and_what_is_beside_a_removal(tmp_path, start, newline):
    (file := tmp_path / "change.diff").write_bytes((start + DIFF.replace("\n", newline)).encode())
    assert numbers(str(file)) == [(False, 11), (False, 12), (False, 20)]


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("AxisInfos.cpp", "Is it AxisInfo.cpp"),
        ("Info.cpp", "neither"),
        ("AxisInfo.cpp:13", "no line"),
        (" ", "needs"),
    ],
)
def test_a_focus_on_nothing_is_refused(argument, words):
    with pytest.raises(CannotRun, match=words):
        numbers(argument)


@pytest.mark.parametrize(
    ("text", "words"), [("prose", "no unified diff"), (DIFF[DIFF.index("--- a/R") :], "no line")]
)
def test_a_diff_with_no_line_of_the_compiler_is_refused(tmp_path, text, words):
    (file := tmp_path / "change.diff").write_text(text)
    with pytest.raises(CannotRun, match=words):
        numbers(str(file))


def test_only_lines_close_by_in_the_same_file_are_near():
    assert near(frozenset([Line(AXIS, 11)]), LINES) == frozenset(LINES[:5])


def test_what_was_never_reached_is_listed_as_a_focus_takes_it():
    totals = LineTotals(LINES, Focus.parse(["AxisInfo.cpp"]).among(LINES))
    totals.add([Line(AXIS, 10), Line(AXIS, 20), Line(AXIS, 20), Line("of/another/build.cpp", 1)])
    assert totals.of_focus() == {"reached": 2, "total": 6, "never_reached": {AXIS: "11-14,300"}}
    assert totals.share() == {"reached": 2, "total": 7}
    assert totals.lcov().startswith(f"TN:tritonfuzz\nSF:{AXIS}\nDA:10,1\nDA:11,0\n")
    assert f"LF:6\nLH:2\nend_of_record\nSF:{AMD}" in totals.lcov()


def test_a_diff_with_no_line_of_code_may_be_allowed(tmp_path):
    (file := tmp_path / "change.diff").write_text(DIFF)
    assert Focus(Focus.parse([str(file)]).parts, may_be_empty=True).among([Line(AMD, 11)]) == frozenset()
