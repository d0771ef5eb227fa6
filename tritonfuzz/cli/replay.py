"""The `replay` command."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

from ..commands.shipped import ShippedRunner
from ..errors import CannotRun
from ..stacks import Replay, ScriptResult, Stack
from ..stacks.replays import ScriptRunner, replay_all
from ..triage.replaying import in_the_light_of, script_runner
from ..triage.shipped import ShippedBug, shipped_by_id, without_folder
from .error_text import show_error
from .options import PATH_OR_BUG, StackOptions, jobs_option, stack_parts

_CELL = max(map(len, Replay))
_SKIP, _STOP = 125, 130
"""`git bisect run` skips a commit on the first and stops on the second. It takes 2 for a bad commit."""


@contextmanager
def _statuses_for_git(is_wanted: bool) -> Iterator[None]:
    try:
        yield
    except click.exceptions.Exit:
        raise
    except (Exception, KeyboardInterrupt) as error:
        if not is_wanted:
            raise
        show_error(error if isinstance(error, Exception) else click.Abort())
        raise click.exceptions.Exit(_SKIP if isinstance(error, Exception) else _STOP) from error


class _ReplayCommand(click.Command):
    """Also covers the reading of the arguments, since a path may be missing at some commits."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _statuses_for_git("--git-bisect" in args):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _statuses_for_git(ctx.params["git_bisect"]):
            return super().invoke(ctx)


class _UnlessShipped(click.Argument):
    """An argument that `--shipped` stands in for."""

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        is_given = isinstance(value, tuple) and value
        return () if ctx.params.get("shipped") and not is_given else super().process_value(ctx, value)


@click.command(cls=_ReplayCommand, short_help="Do these reproducers still fail?")
@click.argument("paths", cls=_UnlessShipped, nargs=-1, required=True, type=PATH_OR_BUG)
@click.option("--shipped", is_flag=True, is_eager=True, help="Replay every bug that ships with tritonfuzz.")
@click.option("--verbose", "-v", is_flag=True, help="Show what each script prints.")
@click.option(
    "--git-bisect", is_flag=True, help="Exit with 125 where a script cannot run, for `git bisect run`."
)
@jobs_option
@click.option(
    "--stack",
    "names",
    multiple=True,
    metavar="NAME",
    help="A named stack, a release or a folder. Repeat it for a table, with a column for each.",
)
@click.option("--no-emulator", is_flag=True, help="Do not emulate a GPU that a script needs.")
@stack_parts
def replay(
    paths: tuple[Path | ShippedBug, ...],
    shipped: bool,
    verbose: bool,
    git_bisect: bool,
    jobs: int,
    names: tuple[str, ...],
    no_emulator: bool,
    options: StackOptions,
) -> int:
    """Do these reproducers still fail? Exits 1 if any does, and 2 if none could run.

    PATHS are scripts, folders that hold some, or the ids of shipped bugs. They run on the stack named here,
    by default the installed Triton, whichever one they were found on. One that needs a GPU is emulated if
    there is none, or if --target names another.
    """
    given = [*paths, *(shipped_by_id().values() if shipped else ())]
    found = [each for path in given for each in _reproducers(path)]
    bugs = {Path(each.id): each for each in found if isinstance(each, ShippedBug)}
    scripts = [Path(each.id) if isinstance(each, ShippedBug) else each for each in found]
    for name in names:
        options.checked(name)
    if len(set(names)) > 1:
        runners = {
            name: ShippedRunner.around(_runner(options, name, not no_emulator), bugs)
            for name in dict.fromkeys(names)
        }
        tally = _table(scripts, runners, jobs, verbose)
    else:
        runner = script_runner(options.stack(*names[:1]), not no_emulator, options.targets)
        tally = _list(scripts, ShippedRunner.around(runner, bugs), jobs, verbose)
    if git_bisect and tally[Replay.CANNOT_RUN] and not tally[Replay.FAIL]:
        return _SKIP
    return 1 if tally[Replay.FAIL] else 0 if tally[Replay.PASS] else 2


def _runner(options: StackOptions, name: str, emulator: bool) -> ScriptRunner:
    try:
        return script_runner(options.stack(name), emulator, options.targets, describe=True)
    except CannotRun as error:  # A release that cannot be installed costs only its column.
        return ScriptRunner(Stack(), problem=str(error))


def _reproducers(path: Path | ShippedBug) -> list[Path | ShippedBug]:
    if isinstance(path, ShippedBug) or not path.is_dir():
        return [path]
    # In a campaign's folder, only the findings are reproducers.
    campaign = (path / "summary.json").exists()
    found = (path / "findings" if campaign else path).rglob("*.py")
    scripts: list[Path | ShippedBug] = [
        *sorted(script for script in found if not script.name.startswith("test_")),
        *without_folder(path),
    ]
    if not scripts:
        why = ", since it lists no finding against Triton" if campaign else ""
        raise CannotRun(f"There is no script in {path}{why}.")
    return scripts


def _list(scripts: Sequence[Path], runner: ScriptRunner, jobs: int, verbose: bool) -> Counter[Replay]:
    tally: Counter[Replay] = Counter()
    for result, script in zip(
        replay_all([(script, runner) for script in scripts], jobs), scripts, strict=True
    ):
        tally[result.replay] += 1
        reason = f": {result.last_line}" if result.replay is Replay.CANNOT_RUN else ""
        output = f"\n{result.output}" if verbose else ""
        how = f" (emulated for {result.emulated})" if result.emulated else ""
        click.echo(f"{result.replay:{_CELL}}  {script}{how}{reason}{output}")
    click.echo(f"{_counted(tally)}.")
    return tally


def _table(
    scripts: Sequence[Path], runners: Mapping[str, ScriptRunner], jobs: int, verbose: bool
) -> Counter[Replay]:
    """Prints the table in Markdown, so that it can be pasted into a report."""
    widths = [max(map(len, ["Script", *map(str, scripts)])), *(max(len(name), _CELL) for name in runners)]

    def show(*cells: str) -> None:
        click.echo(f"| {' | '.join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))} |")

    show("Script", *runners)
    show(*("-" * width for width in widths))
    rows = []
    results = replay_all([(script, runner) for script in scripts for runner in runners.values()], jobs)
    with closing(results):
        for script in scripts:
            row = {name: next(results) for name in runners}
            rows.append((script, {name: in_the_light_of(row[name], row.values()) for name in row}))
            show(str(script), *(result.replay for result in rows[-1][1].values()))
    click.echo()
    for name, runner in runners.items():
        counted = _counted(Counter(row[name].replay for _, row in rows))
        about = f" ({runner.about})" if runner.about else ""
        click.echo(f"- {name}{about}: {runner.problem or f'{counted}.'}")
    for script, row in rows:
        for remark in _remarks(
            script, {name: row[name] for name in row if not runners[name].problem}, verbose
        ):
            click.echo(remark)
    return Counter(result.replay for _, row in rows for result in row.values())


def _remarks(script: Path, row: Mapping[str, ScriptResult], verbose: bool) -> Iterator[str]:
    if emulated := [f"{name} ({result.emulated})" for name, result in row.items() if result.emulated]:
        yield f"- {script} was emulated on {', '.join(emulated)}."
    for name, result in row.items():
        if verbose:
            yield f"\n{script} on {name}:\n\n{textwrap.indent(result.output.strip(), '    ')}"
        elif result.replay is Replay.CANNOT_RUN:
            yield f"- {script} cannot run on {name}: {result.last_line}"


def _counted(tally: Counter[Replay]) -> str:
    return f"{tally[Replay.FAIL]} fail, {tally[Replay.PASS]} pass, {tally[Replay.CANNOT_RUN]} cannot run"
