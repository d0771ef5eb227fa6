"""The `run` command, and the options that describe a campaign."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from ..commands.fuzz import Plan, Source, run_campaign
from ..commands.fuzz.reached_lines import LineOptions
from ..commands.fuzz.saved import read_saved
from ..engine import EngineOptions
from ..errors import CannotRun
from ..executors.failure import INTERPRETER, WITHOUT_DEVICE
from ..executors.performance.search import PERFORMANCE
from ..lines import Focus
from ..report.summary import Summary
from ..stacks import Limits, Stack
from ..triage.known import listed_bugs, shipped_bugs
from .display import Display
from .options import (
    FOLDER,
    Command,
    Duration,
    StackOptions,
    Targets,
    jobs_option,
    known_option,
    language_option,
    limits_option,
    pool_jobs,
    ray_option,
    source_option,
    stack_options,
    stack_parts,
    was_given,
)
from .verbosity import verbose_option


def _off(name: str, help: str) -> Command:
    return click.option(f"--no-{name}", name, is_flag=True, callback=lambda _, __, off: not off, help=help)


def plan_options_for_two(out: str) -> Callable[[Command], Command]:
    """Gives a command with the option `--head` a `plan` for that stack, and the `options` of both stacks."""

    def head_options(command: Command) -> Command:
        @stack_parts
        @functools.wraps(command)
        def with_head(head: str, options: StackOptions, **rest: Any) -> Any:
            stack = options.stack(head, "--head")
            return command(stack=stack, targets=stack.targets, options=options, **rest)

        return with_head

    return plan_options(out, head_options)


def plan_options(
    out: str = "campaign", stack_options: Callable[[Command], Command] = stack_options
) -> Callable[[Command], Command]:
    """Gives the command `plan`."""
    options = (
        click.option("--time", "seconds", type=Duration(), help="How long to draw variants.  [default: 10m]"),
        click.option("--count", type=click.IntRange(min=1), help="How many variants to draw, instead."),
        click.option(
            "--seed", type=int, help="Decides the variants.  [default: the folder's, or a random one]"
        ),
        jobs_option,
        click.option(
            "--out",
            "folder",
            type=FOLDER,
            default=out,
            show_default=True,
            help="Again with the same one resumes.",
        ),
        source_option,
        language_option,
        click.option(
            "--undocumented", is_flag=True, help="Also use warp_specialize beyond what Triton documents."
        ),
        click.option(
            "--kernel", "kernels", multiple=True, metavar="NAME", help="Mutate only this seed. Repeatable."
        ),
        click.option(
            "--corpus",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="Mutate the cases that `check --save` or `gen` wrote here, instead of the seeds.",
        ),
        click.option(
            "--inputs",
            type=click.IntRange(min=1),
            default=Plan.inputs,
            show_default=True,
            help="Input sets for each kernel on the device. Unless this is given, a slow case gets fewer.",
        ),
        _off("emulator", "Do not run the compiled PTX or IR on the CPU."),
        _off("interpreter", "Leave the interpreter out."),
        _off("triage", "Leave failures unreduced, for a later run."),
        _off("guidance", "Draw variants from the seed alone."),
        _off("lines", "Do not measure which lines of the compiler are reached."),
        click.option(
            "--focus",
            multiple=True,
            metavar="PATH[:LINES]|DIFF",
            help="Spend the campaign on reaching these lines of the compiler. Repeatable.",
        ),
        click.option(
            "--line-tables",
            type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
            help="An unstripped libtriton.so of the same build, where the stack's is stripped.",
        ),
        _off("slow", "Do not look for slow code."),
        click.option("--fail-on-slow", is_flag=True, help="Exit with 1 for new slow code too."),
        limits_option,
        click.option(
            "--reduce-all", is_flag=True, help="Reduce even the failures that an earlier finding may explain."
        ),
        known_option,
        _off("shipped", "Count the bugs that ship with tritonfuzz as new."),
        ray_option,
        verbose_option,
        stack_options,
    )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_plan(
            stack: Stack,
            targets: Targets,
            limits: Limits,
            jobs: int,
            ray: str | None,
            emulator: bool,
            interpreter: bool,
            slow: bool,
            known_list: Path,
            shipped: bool,
            lines: bool,
            focus: tuple[str, ...],
            line_tables: Path | None,
            **given: Any,
        ) -> Any:
            fields = {name: given.pop(name) for name in Plan.__dataclass_fields__ if name in given}
            if fields["fail_on_slow"] and not slow:
                raise click.UsageError("Give --fail-on-slow or --no-slow, not both.")
            if (focus or line_tables) and not lines:
                raise click.UsageError("--no-lines goes with neither --focus nor --line-tables.")
            measured = LineOptions(line_tables, Focus.parse(focus) if focus else None) if lines else None
            known = (*listed_bugs(known_list), *(shipped_bugs() if shipped else ()))
            switches = dict.fromkeys(WITHOUT_DEVICE, emulator) | {INTERPRETER: interpreter, PERFORMANCE: slow}
            disabled = frozenset(name for name, on in switches.items() if not on)
            engine = EngineOptions(stack, targets, limits, pool_jobs(jobs, ray), ray, disabled, known)
            return command(plan=_completed(Plan(engine=engine, lines=measured, **fields)), **given)

        decorated: Command = with_plan
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _completed(plan: Plan) -> Plan:
    """Returns the plan with the defaults that depend on other options."""
    if plan.seconds and plan.count:
        raise click.UsageError("Give --time or --count, not both.")
    if plan.corpus and (plan.kernels or plan.source is Source.GENERATED):
        raise click.UsageError("--corpus goes with neither --kernel nor --source generated.")
    source = Source.CORPUS if plan.kernels else plan.source
    if plan.corpus:
        read_saved(plan.corpus)  # A damaged file is named before any worker starts.
        # Saved cases take the seeds' place, so a runner's own draws are all generated.
        source = Source.GENERATED if was_given("source") and source is Source.ALL else Source.CORPUS
    return replace(
        plan,
        seconds=None if plan.count else plan.seconds or 600,
        source=source,
        fewer_inputs_if_slow=not was_given("inputs"),
    )


def carry_out(plan: Plan) -> Summary:
    with Display(Console(highlight=False), plan.folder, plan.engine.disabled) as display:
        return run_campaign(plan, display)


@click.command()
@plan_options()
def run(plan: Plan) -> int:
    """Run a campaign: mutate kernels, run them, and report what fails.

    Exits 1 for a finding that is neither known nor listed by an earlier run in the folder. Slow code
    counts only with --fail-on-slow. A run that tested nothing exits 2.
    """
    summary = carry_out(plan)
    if summary.fails(plan.fail_on_slow):
        return 1
    if summary.untested:
        raise CannotRun(summary.untested)
    return 0
