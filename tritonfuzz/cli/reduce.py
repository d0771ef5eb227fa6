"""The `reduce` command."""

from pathlib import Path

import click

from ..campaign.single import load_stored, reduce_variant
from ..report import write_finding
from ..stacks import Limits, Stack
from .options import (
    EXISTING,
    FOLDER,
    Duration,
    Targets,
    jobs_option,
    limits_option,
    stack_options,
)

_MOST_REDUCERS = 8
"""Each success makes the candidates tried beside it useless, so more gain nothing."""


@click.command()
@click.argument("path", type=EXISTING)
@click.option("--out", type=FOLDER, help="Where to write the result.  [default: PATH's name with -reduced]")
@click.option(
    "--time", "seconds", type=Duration(), default="10m", show_default=True, help="When to stop shrinking."
)
@jobs_option
@limits_option
@stack_options
def reduce(
    path: Path, out: Path | None, seconds: float, jobs: int, limits: Limits, stack: Stack, targets: Targets
) -> int:
    """Shrink a failing case: a finding, or a script from `gen`. Exits 1 if it fails."""
    stored = load_stored(path)
    out = out or path.resolve().with_name(f"{path.resolve().stem}-reduced")
    finding = reduce_variant(
        stored, stack, targets, limits, seconds, min(jobs, _MOST_REDUCERS), write_finding, out
    )
    if finding is None:
        click.echo(f"{path} does not fail on this stack.")
        return 0
    before, after = (len(case.program.statements) for case in (stored.variant.case, finding.failure.case))
    click.echo(
        f"{finding.title}\nFrom {before} statements to {after}, in {finding.compiles} compiles: "
        f"{out / 'repro.py'}"
    )
    return 1
