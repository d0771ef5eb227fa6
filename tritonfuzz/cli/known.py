"""The `known` command."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import click

from ..commands.shipped import ShippedWriter
from ..errors import CannotRun
from ..stacks import Stack
from ..triage.known import listed_bugs, mark_known
from ..triage.records import load_stored
from ..triage.shipped import ShippedBug, shipped_by_id
from .options import FOLDER, PATH_OR_BUG, Targets, known_option, stack_options
from .verbosity import verbose_option


@click.command(short_help="List, show or mark known bugs.")
@click.argument("path", type=PATH_OR_BUG, required=False)
# It is eager because the callback of --known reads it.
@click.option("--link", metavar="URL", is_eager=True, help="Where the bug is tracked.")
@click.option("--out", type=FOLDER, help="Write the shipped bug there, as a script for this stack.")
@known_option
@verbose_option
@stack_options
def known(
    path: Path | ShippedBug | None,
    link: str | None,
    out: Path | None,
    known_list: Path,
    stack: Stack,
    targets: Targets,
) -> None:
    """Mark a finding as known, so that it fails no later run.

    PATH is the finding's folder. With none, list the known bugs. With the id of a shipped bug, show that one.
    """
    if out and not isinstance(path, ShippedBug):
        raise click.UsageError("--out writes a shipped bug: name one by an id that `tritonfuzz known` lists.")
    if path is None:
        if link:
            raise click.UsageError("Name the finding that --link is for, such as campaign/findings/ID.")
        for listed in listed_bugs(known_list):
            click.echo(f"{listed.key.id:26} {listed.link}")
        for bug in shipped_by_id().values():
            click.echo(" ".join([f"{bug.id:26}", bug.title, *bug.upstream]))
    elif link:
        record = path.record if isinstance(path, ShippedBug) else load_stored(path).record
        if record is None:
            raise CannotRun(f"{path} is a case, not a finding against Triton.")
        mark_known(known_list, record, link)
        click.echo(f"{record.key.id} is now in {known_list}.")
    elif isinstance(path, Path):
        raise click.UsageError("Say where the bug is tracked, with --link.")
    elif not out:
        click.echo("\n".join(_description(path)))
    if out and isinstance(path, ShippedBug):
        ShippedWriter(stack).write(path, out)
        click.echo(f"Wrote {out / 'repro.py'}. `tritonfuzz reduce {out}` writes its report.")


def _description(bug: ShippedBug) -> Iterator[str]:
    yield f"{bug.id}: {bug.title}\n"
    facts = {
        "Target": bug.record.target,
        "Blamed": bug.key.blamed,
        "Seen": bug.where_seen,
        "Releases": ", ".join(f"{release} {answer}" for release, answer in bug.releases.items()),
        "Upstream": " ".join(bug.upstream) or "no report is known",
    }
    yield from (f"{name:9} {value}" for name, value in facts.items() if value)
    yield f"\n{textwrap.indent(bug.record.failure.case.program.text, '    ').rstrip()}\n"
    yield f"`tritonfuzz replay {bug.id}` runs it, and `--out FOLDER` writes it as a script."
