"""The `run` command."""

from pathlib import Path

import click
from rich.console import Console

from ..campaign import Plan, Source, run_campaign
from ..report import write_finding
from ..stacks import Limits, Stack
from ..triage.known import listed_bugs, shipped_bugs
from .display import Display
from .options import (
    FOLDER,
    Duration,
    Targets,
    jobs_option,
    known_option,
    limits_option,
    source_option,
    stack_options,
)


@click.command()
@click.option("--time", "seconds", type=Duration(), help="How long to draw variants.  [default: 10m]")
@click.option("--count", type=click.IntRange(min=1), help="How many variants to draw, instead.")
@click.option(
    "--seed", type=int, help="Makes the variants repeatable.  [default: the folder's, or a random one]"
)
@jobs_option
@click.option(
    "--out", type=FOLDER, default="campaign", show_default=True, help="Again with the same one resumes."
)
@source_option
@click.option("--kernel", "kernels", multiple=True, metavar="NAME", help="Mutate only this seed. Repeatable.")
@limits_option
@click.option(
    "--reduce-all", is_flag=True, help="Reduce even the failures that an earlier finding may explain."
)
@known_option
@click.option("--no-shipped", is_flag=True, help="Count the bugs that ship with tritonfuzz as new.")
@stack_options
def run(
    seconds: float | None,
    count: int | None,
    seed: int | None,
    jobs: int,
    out: Path,
    source: Source,
    kernels: tuple[str, ...],
    limits: Limits,
    reduce_all: bool,
    known_list: Path,
    no_shipped: bool,
    stack: Stack,
    targets: Targets,
) -> int:
    """Run a campaign: mutate kernels, run them, and report what fails."""
    if seconds and count:
        raise click.UsageError("Give --time or --count, not both.")
    seconds = None if count else seconds or 600
    source = Source.CORPUS if kernels else source
    known = (*listed_bugs(known_list), *([] if no_shipped else shipped_bugs()))
    plan = Plan(out, stack, targets, seconds, count, seed, source, kernels, jobs, limits, reduce_all, known)
    with Display(Console(highlight=False), out) as display:
        summary = run_campaign(plan, write_finding, display)
    display.finish(summary)
    return int(summary.has_new)
