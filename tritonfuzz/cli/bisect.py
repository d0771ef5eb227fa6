"""The `bisect` command."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from ..errors import CannotRun
from ..stacks import Stack
from ..stacks.releases import check_triton, is_release, last_patches, locate_triton, release_order
from ..triage import bisect as triage
from ..triage.bisect import Answer, Row
from .options import cores, python_path

_NOTE_WIDTH = 120


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--release",
    "releases",
    multiple=True,
    metavar="VERSION",
    help="A release from PyPI. Repeatable.  [default: the last patch of each minor from 3.0 on]",
)
@click.option(
    "--stack",
    "stacks",
    multiple=True,
    metavar="VERSION|FOLDER",
    help="A release, or a folder holding triton/. Repeatable, oldest first; follows any --release.",
)
@click.option("--jobs", type=click.IntRange(min=1), help="Scripts to run at once.  [default: all cores]")
@click.option("--python", metavar="PATH", help="The Python of another environment, such as a vendor's.")
@click.option(
    "--device", default="auto", show_default=True, metavar="auto|none", help="`none` hides any GPU."
)
def bisect(
    path: Path,
    releases: tuple[str, ...],
    stacks: tuple[str, ...],
    jobs: int | None,
    python: str | None,
    device: str,
) -> int:
    """On which releases does a reproducer fail? Exits 1 if on any, and 2 if it ran on none."""
    script = path / "repro.py" if path.is_dir() else path
    if script.suffix != ".py" or not script.is_file():
        raise CannotRun(f"{path} is neither a Python script nor a finding's folder.")
    interpreter = python_path(python)
    for release in releases:
        if not is_release(release):
            raise CannotRun(f"--release {release} is not a release number, such as 3.6.0.")
    for name in stacks:
        check_triton(name, "--stack")
    names = [*sorted(set(releases), key=release_order), *stacks] or last_patches(interpreter)

    def stack_of(name: str) -> Stack:
        return Stack(interpreter, locate_triton(name, interpreter, lambda t: click.echo(t, err=True)), device)

    rows, width = [], max(map(len, names))
    for row in triage.bisect(script, names, stack_of, jobs or cores()):
        click.echo(f"{row.name:{width}}  {row.answer:17}  {row.note[:_NOTE_WIDTH]}".rstrip())
        rows.append(row)
    click.echo("\n".join(["", *_conclusions(rows)]))
    answers = {row.answer for row in rows}
    return 1 if Answer.FAILS in answers else 0 if Answer.PASSES in answers else 2


def _conclusions(rows: Sequence[Row]) -> Iterator[str]:
    found = triage.windows(rows)
    if not found:
        ran = any(row.answer is Answer.PASSES for row in rows)
        yield "It fails nowhere." if ran else "It could not run anywhere."
    for window in found:
        before = f"{window.before.name} {window.before.answer}" if window.before else "the oldest tried"
        yield f"First bad:    {window.first_bad} ({before})"
        yield f"First fixed:  {window.first_fixed or f'none; it last ran, and failed, on {window.last_bad}'}"
