"""What a diff leaves for CI: the page, JUnit, and a comment for a pull request. All come from its summary."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...executors import Kind
from ...files import write_whole
from ...report.junit import JunitCase, junit_xml
from ...report.markup import escaped
from ...report.page import write_page
from ...report.summary import SUMMARY_FILE
from ...text import printable

COMMENT_FILE, JUNIT_FILE, PAGE_FILE = "comment.md", "junit.xml", "index.html"
_MOST_ROWS = 10

Regression = Mapping[str, Any]
"""A finding as `summary.json` lists it."""


def is_failing(entry: Regression, fail_on_slow: bool) -> bool:
    """A regression fails every run until it is gone, or is in the user's list of known bugs."""
    is_accepted = entry["known"] and not entry["facts"].get("back")
    return not (
        is_accepted or entry["facts"]["minor"] or (entry["kind"] == Kind.SLOW_CODE and not fail_on_slow)
    )


def write_outputs(folder: Path, fail_on_slow: bool) -> list[Regression]:
    """Returns the regressions that fail the run."""
    summary = json.loads((folder / SUMMARY_FILE).read_bytes())
    failing = [entry for entry in summary["findings"] if is_failing(entry, fail_on_slow)]
    write_page(folder, folder / PAGE_FILE)
    write_whole(folder / JUNIT_FILE, _junit(summary, failing, folder).encode())
    write_whole(folder / COMMENT_FILE, ("\n\n".join(_comment(summary, failing)) + "\n").encode())
    return failing


def _junit(summary: Mapping[str, Any], failing: list[Regression], folder: Path) -> str:
    def case(entry: Regression) -> JunitCase:
        report = (folder / entry["reproducer"]).with_name("report.md")
        text = report.read_text(encoding="utf-8") if report.is_file() else ""
        return JunitCase(entry["id"], "failure" if entry in failing else "skipped", entry["title"], text)

    problem = summary["untested"] or ""
    return junit_xml(
        {
            "diff": [JunitCase("compares the stacks", "error" if problem else "", problem, problem)],
            "regressions": [case(entry) for entry in summary["findings"]],
            "fixed": [JunitCase(f"{entry['id']}: {entry['title']}") for entry in summary["fixed"]],
        }
    )


def _comment(summary: Mapping[str, Any], failing: list[Regression]) -> Iterator[str]:
    count = (
        f"{len(failing)} regression{'s' if len(failing) > 1 else ''}" if failing else "no regression found"
    )
    yield f"### tritonfuzz: {'nothing was tested' if summary['untested'] and not failing else count}"
    yield f"Head: {_text(summary['stack'])}. Base: {_text(summary['base'])}."
    if summary["untested"]:
        yield _text(summary["untested"])
    if failing:
        yield _table(failing, "Regression", "reproducer")
        yield "The base has none of these. The files are in this run's artifact."
    if others := [entry for entry in summary["findings"] if entry not in failing]:
        yield _folded(f"New, and failing nothing ({len(others)})", _table(others, "Finding", "reproducer"))
    if fixed := summary["fixed"]:
        yield _folded(f"Fails only on the base ({len(fixed)})", _table(fixed, "Failure", "case"))
    if both := summary.get("on_both"):
        yield _folded(
            f"Your kernels meet these on both stacks ({len(both)})", _table(both, "Finding", "reproducer")
        )
    if "kernels" in summary:
        verdicts = Counter(kernel["verdict"] for kernel in summary["kernels"])
        tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        yield f"Kernels on the head: {tally or 'none'}."
    else:
        yield from _effort(summary)


def _effort(summary: Mapping[str, Any]) -> Iterator[str]:
    compiles = summary["compiles"]
    figures = f"{summary['variants']:,} variants and {summary['stored_cases']:,} stored cases"
    figures += f" in {summary['seconds']:.0f} s."
    figures += f" The code differed in {compiles['differing']:,} of {sum(compiles.values()):,} compiles."
    if screened := summary.get("screened"):
        figures += f" {screened:,} ended early, at the same optimised TTGIR."
    if waiting := summary["untriaged"]:
        figures += f" **{waiting:,} failures that the base lacks were not reduced in time.**"
    yield figures
    if focus := summary["focus"]:
        missed = ", ".join(
            f"{file}:{lines}" for file, lines in list(focus["never_reached"].items())[:_MOST_ROWS]
        )
        reached = f"Of the changed lines, {focus['reached']:,} of {focus['total']:,} were reached."
        yield reached + (f" Never reached: {_text(missed)}" if missed else "")


def _table(entries: list[Regression], heading: str, path: str) -> str:
    rows = [
        f"| {_text(_titled(each))} | {each['hits']:,} | {_text(each[path])} |"
        for each in entries[:_MOST_ROWS]
    ]
    more = (
        f"\n\n`{JUNIT_FILE}` lists the other {len(entries) - _MOST_ROWS}."
        if len(entries) > _MOST_ROWS
        else ""
    )
    return "\n".join([f"| {heading} | Hits | File |", "|---|---:|---|", *rows]) + more


def _titled(entry: Regression) -> str:
    return f"{entry['title']} (known: {entry['known']})" if entry["known"] else str(entry["title"])


def _folded(label: str, body: str) -> str:
    return f"<details><summary>{label}</summary>\n\n{body}\n\n</details>"


def _text(text: str) -> str:
    return escaped(printable(text))
