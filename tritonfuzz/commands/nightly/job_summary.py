"""A night in Markdown, for the job's page: what needs attention first."""

from collections.abc import Iterator, Sequence

from ...report.markup import escaped, fenced
from ...report.page.figures import duration
from ...text import clipped, printable
from ...triage.priority import LOWEST
from ...triage.shipped import where_known
from .night import New, Night
from .replays import Change

_MOST_ROWS, _MOST_CELL, _MOST_BLOCK, _MOST_BLOCKS = 200, 200, 3000, 10
"""These limits keep the summary below 1 MiB, beyond which GitHub shows none at all."""


def job_summary(night: Night) -> str:
    return "\n\n".join(_paragraphs(night)) + "\n"


def _paragraphs(night: Night) -> Iterator[str]:
    yield f"## tritonfuzz: {night.headline}"
    if night.problem:
        yield _block(night.problem)
        yield "What this night found, the next one reports again."
    if night.file_first:
        yield "### File first"
        first = [
            (f["id"], f["title"], str(f["priority"]), f["file_with"], _plain(f["priority_reasons"]))
            for f in night.file_first
        ]
        yield _table(("Finding", "Title", "Priority", "File with", "Why"), first, _MOST_BLOCK)
        yield "Each has a folder in `findings/` of this run's artifact."
        yield "### The night"
    if items := [item for item in (night.stack, _figures(night), _lines(night), *night.notes) if item]:
        yield "\n".join(f"- {escaped(printable(item))}" for item in items)
    for title, findings in (("New findings", night.new), ("Findings that are finished now", night.finished)):
        if findings:
            yield f"### {title}"
            yield _findings(findings)
            yield "Each has a folder in `new/` of this run's artifact, and `index.html` there shows them."
    if not all(night.fails_on(new.kind) for new in night.new):
        yield "Slow code fails a night only with `--fail-on-slow`."
    for change, title in ((Change.BACK, "Bugs that are back"), (Change.FIXED, "Bugs that are fixed")):
        if changed := night.replayed(change):
            yield f"### {title}"
            yield _table(("Reproducer", "Result"), [(r.script.name, r.remark) for r in changed])
        for replayed in changed[:_MOST_BLOCKS] if change is Change.BACK else ():
            yield f"What {_cell(replayed.script.name)} printed:"
            yield _block(replayed.result.output)
    if night.replays:
        rows = [(r.script.name, r.remark) for change in Change for r in night.replayed(change)]
        yield _folded(f"Reproducers ({night.tally})", _table(("Reproducer", "Result"), rows))
    if night.others:
        others = [
            (
                f["id"],
                f["title"],
                " ".join(f.get("upstream", ())) or where_known(f.get("known") or "seen before"),
            )
            for f in night.others
        ]
        yield _folded(f"Other findings ({len(others)})", _table(("Finding", "Title", "Known"), others))


def _findings(findings: Sequence[New]) -> str:
    rows = [
        (each.name, each.title, str(each.priority or ""), _plain(each.do_not_file))
        for each in sorted(findings, key=lambda each: (bool(each.do_not_file), each.priority or LOWEST))
    ]
    return _table(("Finding", "Title", "Priority", "Why not to file it"), rows)


def _plain(sentences: Sequence[str]) -> str:
    return " ".join(sentences).replace("`", "")


def _figures(night: Night) -> str:
    figures = dict(night.figures)
    seconds, names = figures.pop("seconds", 0), {"features": "new features", "tool_errors": "tool errors"}
    counts = ", ".join(f"{count:,.0f} {names.get(name, name)}" for name, count in figures.items())
    return counts and f"Tonight, in {duration(seconds)}: {counts}"


def _lines(night: Night) -> str:
    if not night.lines:
        return ""
    shares = {"C++": night.lines.compiler, "Python": night.lines.front_end, "the focus": night.lines.focus}
    reached = ", ".join(f"{share} of {what}" for what, share in shares.items() if share and share.total)
    return f"Reached in the compiler, over the whole campaign: {reached}"


def _cell(text: str, most: int = _MOST_CELL) -> str:
    return escaped(printable(clipped(text, most)))


def _block(text: str) -> str:
    return fenced(printable(clipped(text, _MOST_BLOCK)))


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]], most: int = _MOST_CELL) -> str:
    lines = [
        headings,
        ["---"] * len(headings),
        *([_cell(text, most) for text in row] for row in rows[:_MOST_ROWS]),
    ]
    rest = f"\n\n`junit.xml` lists the other {len(rows) - _MOST_ROWS:,}." if len(rows) > _MOST_ROWS else ""
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + rest


def _folded(label: str, body: str) -> str:
    return f"<details><summary>{label}</summary>\n\n{body}\n\n</details>"
