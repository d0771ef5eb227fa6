"""The `replay` command."""

from collections import Counter
from pathlib import Path

import click

from ..errors import CannotRun
from ..stacks import Replay, Stack, run_script
from .options import (
    EXISTING,
    Targets,
    stack_options,
)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=EXISTING)
@click.option("--verbose", "-v", is_flag=True, help="Show what each script prints.")
@click.option(
    "--git-bisect", is_flag=True, help="Exit with 125 where a script cannot run, for `git bisect run`."
)
@stack_options
def replay(paths: tuple[Path, ...], verbose: bool, git_bisect: bool, stack: Stack, targets: Targets) -> int:
    """Do these reproducers still fail? Exits 1 if any does, and 2 if none could run."""
    scripts = [script for path in paths for script in _scripts(path)]
    tally: Counter[Replay] = Counter()
    for script in scripts:
        result = run_script(script, stack)
        tally[result.replay] += 1
        reason = f": {result.last_line}" if result.replay is Replay.CANNOT_RUN else ""
        click.echo(f"{result.replay:10}  {script}{reason}" + f"\n{result.output}" * verbose)
    click.echo(
        f"{tally[Replay.FAIL]} fail, {tally[Replay.PASS]} pass, {tally[Replay.CANNOT_RUN]} cannot run."
    )
    if git_bisect and tally[Replay.CANNOT_RUN] and not tally[Replay.FAIL]:
        return 125
    return 1 if tally[Replay.FAIL] else 0 if tally[Replay.PASS] else 2


def _scripts(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # In a campaign's folder, only the findings are reproducers.
    found = (path / "findings" if (path / "summary.json").exists() else path).rglob("*.py")
    scripts = sorted(script for script in found if not script.name.startswith("test_"))
    if not scripts:
        raise CannotRun(f"There is no script in {path}.")
    return scripts
