"""A campaign's progress: a live panel on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ..executors import Result, executors_in_use
from ..executors.failure import IR
from ..lines import LineTotals
from ..report.ranking import importance
from ..report.summary import StackId, Summary
from ..stacks import Profile
from ..text import printable
from ..triage import FindingRecord
from ..triage.shipped import where_known
from .filing_advice import FilingAdvice

_PLAIN_SECONDS = 10
_LIVE_FINDINGS = 12
_MISSED_FILES = 10


def unchecked_notes(profile: Profile, disabled: Collection[str] = ()) -> list[str]:
    """Returns a sentence for each thing that goes unchecked on this stack."""
    notes = [f"The GPU cannot be used: {profile.device_problem}."] if profile.device_problem else []
    if profile.compile_problem:
        notes.append(f"Only the interpreter runs: {profile.compile_problem}.")
    else:
        running = [each for each in executors_in_use(profile, disabled) if each.runs_compiled_code()]
        runners = {str(t): [each for each in running if each.supports(profile, t)] for t in profile.targets}
        if not running:
            notes.append("No GPU in use: kernels are compiled but not run, so compiled results go unchecked.")
        elif idle := [target for target, its in runners.items() if not its]:
            notes.append(f"Kernels for {', '.join(idle)} are compiled but not run, so they go unchecked.")
        on_cpu = {
            target: its for target, its in runners.items() if its and not any(e.needs_device for e in its)
        }
        evaluated = [target for target, its in on_cpu.items() if all(e.name == IR for e in its)]
        if emulated := [target for target in on_cpu if target not in evaluated]:
            notes.append(f"No GPU for {', '.join(emulated)}: its code runs in emulation, not on hardware.")
        if amd := ", ".join(target for target in emulated if target.startswith("hip:")):
            notes.append(f"For {amd} that code is LLVM IR, so LLVM's AMDGPU back end goes unchecked.")
        if evaluated:
            names = ", ".join(evaluated)
            notes.append(f"No device for {names}: its IR is evaluated, and its lowering goes unchecked.")
    if profile.interpreter_problem:
        notes.append(f"The interpreter abstains: {profile.interpreter_problem}.")
    if "torch" not in profile.versions:
        notes.append("This stack has no torch, which reproducers need: its failures will stay unconfirmed.")
    return notes


class Display:
    def __init__(self, console: Console, folder: Path, disabled: Collection[str] = ()) -> None:
        self._disabled = disabled
        self._console, self._folder = console, folder
        self._live = Live(console=console, transient=True) if console.is_terminal else None
        self._first: tuple[float, int] | None = None
        self._printed = 0.0

    def __enter__(self) -> Self:
        if self._live:
            self._live.update(Text("Starting workers and probing Triton...", "dim"))
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()

    def _say(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def progress(self, summary: Summary) -> None:
        if self._first is None:
            self._first, self._printed = (time.time(), summary.count("variants")), time.time()
            profile = summary.profile
            device = f" on {profile.device.model}" if profile.device else ""
            targets = ", ".join(map(str, profile.targets)) or "no target"
            name = profile.fork or "Triton"
            self._say(
                f"{name} {profile.versions[name]}{device}, compiling for {targets}; seed {summary.seed}.",
                "bold",
            )
            if profile.base:
                self._say(
                    f"Only what {StackId.of_profile(profile.base).compiler} passes counts as failing.", "bold"
                )
            for note in unchecked_notes(profile, self._disabled):
                self._say(note, "yellow")
        if self._live:
            parts = (
                Text(self._status(summary), "bold"),
                _results(summary),
                _findings(summary.findings[:_LIVE_FINDINGS]),
            )
            self._live.update(Group(*parts))
        elif time.time() - self._printed >= _PLAIN_SECONDS:
            self._printed = time.time()
            self._say(self._status(summary))

    def found(self, finding: FindingRecord) -> None:
        if not self._live:
            self._say(f"{_label(finding)} finding {finding.id}: {finding.title}")

    def note(self, text: str) -> None:
        self._say(text, "yellow")

    def _status(self, summary: Summary) -> str:
        started, before = self._first or (time.time(), 0)
        seconds, variants = time.time() - started, summary.count("variants")
        new = sum(finding.new for finding in summary.findings)
        counts = {
            "new findings": new,
            "known or seen": len(summary.findings) - new,
            "features": summary.count("features"),
            "to reduce": summary.untriaged,
            "unsupported": summary.count("unsupported"),
            "tool errors": summary.count("tool_errors"),
        }
        clock = f"{seconds // 60:.0f}:{int(seconds % 60):02}"
        rate = (variants - before) / max(seconds, 1)
        return f"{clock}  {variants:,} variants ({rate:.1f}/s), " + ", ".join(
            f"{n} {what}" for what, n in counts.items()
        )

    def finish(self, summary: Summary) -> None:
        if self._live:
            self._live.stop()
        advice = FilingAdvice(summary.as_json(), self._folder)
        for line, style in advice.file_first():
            self._say(line, style)
        self._say(self._status(summary), "bold")
        if self._live:
            self._console.print(_results(summary))
        else:
            for executor in summary.executors:
                tally = ", ".join(
                    f"{count:,} {result}" for result, count in summary.results(executor).items() if count
                )
                self._say(f"  {executor}: {tally or 'nothing ran'}")
        for executor in summary.executors:
            if skipped := summary.under(f"skipped/{executor}"):
                reasons = "; ".join(f"{count:,.0f} since {reason}" for reason, count in skipped.items())
                self._say(f"  The {executor} skipped {reasons}.", "dim")
        if summary.lines:
            self._lines(summary.lines)
        for stack, counts in summary.other_stacks.items():
            self._say(f"  Not counted here: {counts.get('variants', 0):,.0f} variants of {stack}.", "dim")
        for finding in sorted(summary.findings, key=lambda f: (not f.new, importance(advice.entries[f.id]))):
            self._finding(finding, summary, advice)
        asides = [
            (
                summary.untriaged,
                "Failures that wait to be reduced: {}. Run again on this stack, with --out {}",
            ),
            (
                summary.count("overflow"),
                "Failures that were dropped, since too many like them were waiting: {}",
            ),
            (
                summary.count("unconfirmed"),
                "Failures that did not show again, or not from a script: {}. See {}/unconfirmed",
            ),
            (summary.count("tool_errors"), "Faults of tritonfuzz, not of Triton: {}. See {}/tool-errors"),
        ]
        notes = [text.format(count, self._folder) for count, text in asides if count]
        for note in notes + unchecked_notes(summary.profile, self._disabled):
            self._say(note, "yellow")

    def _lines(self, lines: LineTotals) -> None:
        self._say(
            f"  compiler: {_share(lines.share())}; Python front end: {_share(lines.share(python=True))}"
        )
        if focus := lines.of_focus():
            self._say(f"  focus: {_share(focus)}")
            missed = list(focus["never_reached"].items())
            for file, numbers in missed[:_MISSED_FILES]:
                self._say(f"    Never reached: {file}:{numbers}", "yellow")
            if more := len(missed[_MISSED_FILES:]):
                self._say(f"    summary.json lists {more} more files.", "yellow")

    def _finding(self, finding: FindingRecord, summary: Summary, advice: FilingAdvice) -> None:
        hits, script = f"hits: {finding.hits:,}", self._folder / finding.reproducer
        if finding.stack != str(summary.stack):
            hits += (
                f", {summary.count(f'hits/{finding.id}'):,} of them on this stack; found with {finding.stack}"
            )
        about = f"priority {advice.entries[finding.id]['priority']}, {hits}"
        self._say(f"{_label(finding):5}  {finding.title} ({about})", "red" if finding.new else "dim")
        where = script if script.exists() else "Its files are gone, and will be written when it is hit again"
        self._say(f"       {where}" + (f" ({where_known(finding.known)})" if finding.known else ""), "dim")
        if script.exists() and (line := advice.about(finding.id)):
            self._say(f"       {line}", "dim")


def _share(lines: Mapping[str, int]) -> str:
    return f"{lines['reached']:,} of {lines['total']:,} lines reached"


def _label(finding: FindingRecord) -> str:
    if finding.new and finding.facts.back:
        return "back"
    return "new" if finding.new else "known" if finding.known else "seen"


def _results(summary: Summary) -> Table:
    table = Table("executor", box=None, header_style="dim")
    for result in Result:
        table.add_column(result.value, justify="right")
    for executor in summary.executors:
        table.add_row(executor, *(f"{count:,}" for count in summary.results(executor).values()))
    return table


def _findings(findings: list[FindingRecord]) -> Text:
    lines = (
        Text(f"{_label(f):5} {f.hits:6,}  {printable(f.title)}", "red" if f.new else "dim") for f in findings
    )
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)
