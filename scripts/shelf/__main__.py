"""The command line. Every command ends by tidying the folders and writing the index."""

import shutil
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from tritonfuzz.cli.options import EXISTING, Duration, Targets, jobs_option, stack_options
from tritonfuzz.errors import CannotRun
from tritonfuzz.stacks import Stack
from tritonfuzz.stacks.releases import LATEST_KNOWN
from tritonfuzz.triage.history import Answer
from tritonfuzz.triage.shipped import SHIPPED_FILE, ShippedBug, read_shipped, write_shipped

from .adding import as_added, finding_folders, one_of_each_cause, read_finding, recognised
from .causes import causes_with_folders
from .index import index_text
from .running import Outcome, basics_of, each_bug, surveyed
from .writing import annotate, is_stale, replace_folder, rewritten

_FOLDER = Path(__file__).parents[2] / "reproducers"


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder, self.bugs = folder, read_shipped(folder / SHIPPED_FILE)

    def keep(self, outcomes: Iterable[Outcome]) -> None:
        """Saves each as it comes, so that a run which is cut short can be taken up again."""
        for outcome in outcomes:
            if outcome.files:
                replace_folder(self.folder / outcome.bug.id, outcome.files)
            self.bugs[outcome.bug.id] = outcome.bug
            write_shipped(self.folder / SHIPPED_FILE, self.bugs.values())
            click.echo(f"{outcome.bug.id}: {outcome.remark}")

    def tidy(self) -> None:
        causes = {cause.holder.id: cause for cause in causes_with_folders(self.bugs)}
        for id, bug in self.bugs.items():
            if id in causes:
                annotate(self.folder / id, causes[id])
            elif (self.folder / id).is_dir():
                shutil.rmtree(self.folder / id)
                self.bugs[id] = replace(bug, notes={k: v for k, v in bug.notes.items() if k != "written"})
        write_shipped(self.folder / SHIPPED_FILE, self.bugs.values())
        self.bugs = read_shipped(self.folder / SHIPPED_FILE)
        (self.folder / "README.md").write_text(index_text(self.bugs, self.folder), encoding="utf-8")


@click.group()
@click.option("--folder", type=EXISTING, default=_FOLDER, help="What to keep in the place of reproducers/.")
@click.pass_context
def main(context: click.Context, folder: Path) -> None:
    """Keep the file of all known bugs, a folder for each living cause, and the index."""
    context.obj = Shelf(folder)


@main.result_callback()
@click.pass_obj
def _tidy(shelf: Shelf, result: None, folder: Path) -> None:
    shelf.tidy()


@main.command()
def index() -> None:
    """Remove the folders that no longer belong, and write the index."""


@main.command()
@click.argument("paths", nargs=-1, required=True, type=EXISTING)
@click.option("--title", help="What to call the one finding.  [default: its own title]")
@click.option("--upstream", multiple=True, metavar="URL", help="A report of the one finding. Repeatable.")
@click.option("--apart", is_flag=True, help="They have causes of their own, whatever blame says.")
@jobs_option
@stack_options
@click.pass_obj
def add(
    shelf: Shelf,
    paths: tuple[Path, ...],
    title: str | None,
    upstream: tuple[str, ...],
    apart: bool,
    jobs: int,
    stack: Stack,
    targets: Targets,
) -> None:
    """Add the findings in these campaigns or folders, unless they are shipped bugs."""
    folders = [folder for path in paths for folder in finding_folders(path)]
    if (title or upstream) and len(folders) != 1:
        raise click.UsageError(f"--title and --upstream are for one finding, and there are {len(folders)}.")
    release = basics_of(stack).versions["Triton"]
    waiting: list[tuple[ShippedBug, Path]] = []
    for folder in folders:
        bug = read_finding(folder)
        if isinstance(bug, str):
            click.echo(f"{folder}: left out, since {bug}")
        elif bug.found_on != release:
            click.echo(f"{folder}: left out, since it needs --triton {bug.found_on}")
        else:
            waiting.append(
                (replace(bug, title=title or bug.title, upstream=upstream or bug.upstream), folder)
            )
    while waiting:
        turn, waiting = one_of_each_cause(waiting)
        step = partial(recognised, {} if apart else dict(shelf.bugs))
        for outcome in each_bug(step, [bug for bug, _ in turn.values()], stack, jobs):
            folder = turn[outcome.bug.id][1]
            if outcome.is_new:
                shelf.keep([as_added(outcome.bug, folder, shelf.bugs)])
            else:
                click.echo(f"{folder}: left out: {outcome.remark}")


@main.command()
@click.option("--again", is_flag=True, help="Run the miscompiles on record too, since blame has changed.")
@jobs_option
@stack_options
@click.pass_obj
def survey(shelf: Shelf, again: bool, jobs: int, stack: Stack, targets: Targets) -> None:
    """Find which bugs the latest release has, and which of those share a cause."""
    if (release := basics_of(stack).versions["Triton"]) != LATEST_KNOWN:
        raise CannotRun(f"This is Triton {release}: name {LATEST_KNOWN} with --triton.")
    due = [
        bug
        for bug in shelf.bugs.values()
        if bug.releases.get(release, Answer.FAILS) is Answer.FAILS
        and (bug.notes.get("surveyed") != release or (again and bug.key.identity.is_miscompile))
    ]
    shelf.keep(each_bug(surveyed, due, stack, jobs))


@main.command()
@click.argument("ids", nargs=-1)
@click.option("--again", is_flag=True, help="Write the fresh folders too.")
@click.option("--time", "seconds", type=Duration(), default="2m", help="For each reduction.  [default: 2m]")
@jobs_option
@stack_options
@click.pass_obj
def write(
    shelf: Shelf, ids: tuple[str, ...], again: bool, seconds: float, jobs: int, stack: Stack, targets: Targets
) -> None:
    """Write the stale folders of this release, or those whose ids hold one of IDS."""
    basics = basics_of(stack)
    release = basics.versions["Triton"]
    holders = (cause.holder for cause in causes_with_folders(shelf.bugs) if cause.release == release)
    due = [
        bug
        for bug in holders
        if any(text in bug.id for text in ids or [""])
        and (again or is_stale(bug, release, basics.device) or not (shelf.folder / bug.id).is_dir())
    ]
    shelf.keep(each_bug(partial(rewritten, seconds), due, stack, jobs))


if __name__ == "__main__":
    try:
        main()
    except CannotRun as error:
        sys.exit(str(error))
