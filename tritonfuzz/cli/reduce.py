"""The `reduce` command."""

from pathlib import Path

import click

from ..commands.reduce import reduce_stored
from ..engine import EngineOptions
from ..stacks import Limits, Stack
from ..triage.records import StoredCase, load_stored
from ..triage.shipped import ShippedBug
from .options import (
    FOLDER,
    PATH_OR_BUG,
    Duration,
    Targets,
    jobs_option,
    limits_option,
    stack_options,
)
from .verbosity import verbose_option

_MOST_REDUCERS = 8
"""Each success makes the candidates tried beside it useless, so more gain nothing."""


@click.command()
@click.argument("path", type=PATH_OR_BUG)
@click.option("--out", type=FOLDER, help="Where to write the result.  [default: PATH's name with -reduced]")
@click.option(
    "--time", "seconds", type=Duration(), default="10m", show_default=True, help="When to stop shrinking."
)
@jobs_option
@limits_option
@verbose_option
@stack_options
def reduce(
    path: Path | ShippedBug,
    out: Path | None,
    seconds: float,
    jobs: int,
    limits: Limits,
    stack: Stack,
    targets: Targets,
) -> int:
    """Shrink a failing case: a finding, a script from `gen`, or a shipped bug. Exits 1 if it fails."""
    if isinstance(path, ShippedBug):
        stored, path = StoredCase(path.record.variant, path.record), Path(path.id)
    else:
        stored = load_stored(path)
    out = out or path.resolve().with_name(f"{path.resolve().stem}-reduced")
    options = EngineOptions(stack, targets, limits, min(jobs, _MOST_REDUCERS))
    triaged = reduce_stored(stored, options, seconds, out)
    if triaged.finding is None:
        click.echo(f"{path} does not fail on this stack.")
        return 0
    finding, before = triaged.finding.record, len(stored.variant.case.program.statements)
    click.echo(
        f"{finding.title}\nFrom {before} statements to {finding.statements}, in {triaged.compiles} compiles: "
        f"{out / 'repro.py'}"
    )
    return 1
