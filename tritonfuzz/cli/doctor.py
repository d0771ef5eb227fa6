"""The `doctor` command."""

import click

from ..campaign.selfcheck import self_check
from ..oracle import Judge, Opinions
from ..sources.corpus import load_seeds
from ..stacks import Stack, Workers
from .display import lane_notes
from .options import (
    Targets,
    stack_options,
)


@click.command()
@stack_options
def doctor(stack: Stack, targets: Targets) -> int:
    """Show what a stack supports, and check that each lane catches planted faults."""
    with Workers(stack) as workers:
        profile = workers.probe(targets)
        device, seeds = profile.device, load_seeds()
        facts = {
            **profile.versions,
            "Device": f"{device.model} ({device.name}, {device.target})" if device else "none",
            "Targets": ", ".join(map(str, profile.targets)),
            "Seeds": f"{sum(seed.available(profile.dialect) for seed in seeds)} of {len(seeds)} can run",
            "Lacks": ", ".join(sorted(profile.dialect.lacks)) or "nothing",
        }
        click.echo(
            "\n".join([*(f"{name:8} {value}" for name, value in facts.items()), *lane_notes(profile), ""])
        )
        healthy = True
        with Opinions(profile.dialect) as opinions:
            for name, problem in self_check(Judge(workers, profile), opinions):
                click.echo(f"FAILED  {name}: {problem}" if problem else f"ok      {name}")
                healthy &= not problem
    return 0 if healthy else 2
