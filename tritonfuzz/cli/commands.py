"""The commands. Exit status: 0 nothing new, 1 new findings, 2 could not run."""

import sys
import traceback
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click
from rich.console import Console

from .. import __version__
from ..campaign import Plan, Setting, Source, run_campaign
from ..campaign.selfcheck import self_check
from ..campaign.single import load_stored, reduce_variant
from ..campaign.variants import draw_variant
from ..choices import SeededChoices
from ..errors import CannotRun
from ..oracle import Judge, Opinions
from ..report import write_case, write_finding
from ..sources.corpus import load_seeds
from ..stacks import Limits, Replay, Stack, Target, Workers, run_script
from ..triage.known import listed_bugs, mark_known, shipped_bugs
from .bisect import bisect
from .display import Display, lane_notes
from .options import Duration, jobs_option, known_option, limits_option, source_option, stack_options

Targets = tuple[Target, ...]
_MOST_REDUCERS = 8
"""Each success makes the candidates tried beside it useless, so more gain nothing."""
_FOLDER = click.Path(file_okay=False, path_type=Path)
_EXISTING = click.Path(exists=True, path_type=Path)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tritonfuzz")
def cli() -> None:
    """A differential-testing fuzzer for Triton compilers.

    Exit status: 0 nothing new, 1 new findings, 2 could not run.
    """


cli.add_command(bisect)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    try:
        sys.exit(cli.main(arguments, "tritonfuzz", standalone_mode=False) or 0)
    except click.ClickException as error:
        click.echo(error.format_message(), err=True)
    except click.Abort:
        click.echo("Interrupted.", err=True)
    except CannotRun as error:
        click.echo(str(error), err=True)
    except OSError as error:
        click.echo(
            f"Cannot use {error.filename}: {error.strerror}." if error.filename else f"{error}.", err=True
        )
    except Exception:
        traceback.print_exc()  # Status 1 would pass for a finding.
    sys.exit(2)


@cli.command()
@click.option("--time", "seconds", type=Duration(), help="How long to draw variants.  [default: 10m]")
@click.option("--count", type=click.IntRange(min=1), help="How many variants to draw, instead.")
@click.option(
    "--seed", type=int, help="Makes the variants repeatable.  [default: the folder's, or a random one]"
)
@jobs_option
@click.option(
    "--out", type=_FOLDER, default="campaign", show_default=True, help="Again with the same one resumes."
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


@cli.command()
@click.option("--count", type=click.IntRange(min=1), default=10, show_default=True)
@click.option(
    "--seed", type=int, default=0, show_default=True, help="A campaign with this seed runs the same cases."
)
@click.option("--out", type=_FOLDER, required=True)
@source_option
@stack_options
def gen(count: int, seed: int, out: Path, source: Source, stack: Stack, targets: Targets) -> None:
    """Write cases as standalone scripts that check their own results."""
    out.mkdir(parents=True, exist_ok=True)
    with Workers(stack) as workers:
        setting = Setting(stack, workers.probe(targets), workers.limits)
    for index in range(count):
        variant = draw_variant(SeededChoices(seed, index), source, setting.profile.dialect)
        write_case(variant, setting, out / f"case_{seed}_{index:05}.py")
    click.echo(f"Wrote {count} scripts to {out}.")


@cli.command()
@click.argument("paths", nargs=-1, required=True, type=_EXISTING)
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


@cli.command()
@click.argument("path", type=_EXISTING)
@click.option("--out", type=_FOLDER, help="Where to write the result.  [default: PATH's name with -reduced]")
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


@cli.command()
@click.argument("path", type=_EXISTING, required=False)
@click.option("--link", metavar="URL", help="Where the bug is tracked.")
@known_option
def known(path: Path | None, link: str | None, known_list: Path) -> None:
    """Mark a finding as known, so that it fails no later run. With no PATH, list the known bugs."""
    if path is None:
        for bug in (*listed_bugs(known_list), *shipped_bugs()):
            click.echo(f"{bug.suspect.signature.id:26} {bug.link}")
        return
    if not link:
        raise click.UsageError("Say where the bug is tracked, with --link.")
    suspect = load_stored(path).suspect
    if suspect is None:
        raise CannotRun(f"{path} is a case, not a finding.")
    mark_known(known_list, suspect, link)
    click.echo(f"{suspect.signature.id} is now in {known_list}.")


@cli.command()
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
