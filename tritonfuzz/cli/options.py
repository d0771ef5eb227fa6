"""Options that several commands share."""

import functools
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..campaign import Source
from ..errors import CannotRun
from ..stacks import Limits, Stack, Target
from ..stacks.releases import locate_triton

Command = Callable[..., Any]
Targets = tuple[Target, ...]

FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)


class Duration(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        parts = re.findall(r"(\d+(?:\.\d+)?)([hms]?)", text)
        seconds = sum(float(number) * {"h": 3600, "m": 60}.get(unit, 1) for number, unit in parts)
        if "".join(map("".join, parts)) != text or seconds <= 0:
            self.fail(f"{value!r} is not a duration such as 90s, 10m or 1h30m.", param, ctx)
        return seconds


def cores() -> int:
    return len(os.sched_getaffinity(0))


def python_path(name: str | None) -> Path:
    """What `--python` names. A virtual environment's Python is a link, and must stay one."""
    executable = shutil.which(os.path.expanduser(name)) if name else sys.executable
    if executable is None:
        raise CannotRun(f"--python {name} is not an executable.")
    return Path(executable).absolute()


def stack_options(command: Command) -> Command:
    """Gives the command `stack` and `targets`."""

    @click.option(
        "--triton", metavar="VERSION|FOLDER", help="A release to install once, or a folder holding triton/."
    )
    @click.option("--python", metavar="PATH", help="The Python of another environment, such as a vendor's.")
    @click.option(
        "--device", default="auto", show_default=True, metavar="auto|none|NAME", help="A torch device."
    )
    @click.option(
        "--target",
        "targets",
        multiple=True,
        metavar="TARGET",
        help="Compile for this too: cuda:90, hip:gfx942. Repeatable.",
    )
    @click.option(
        "--import", "imports", multiple=True, metavar="MODULE", help="Import this before Triton. Repeatable."
    )
    @functools.wraps(command)
    def with_stack(
        triton: str | None,
        python: str | None,
        device: str,
        targets: tuple[str, ...],
        imports: tuple[str, ...],
        **rest: Any,
    ) -> Any:
        parsed = tuple(map(Target.parse, targets))
        path = python_path(python)
        folder = locate_triton(triton, path, lambda text: click.echo(text, err=True)) if triton else None
        return command(stack=Stack(path, folder, device, imports), targets=parsed, **rest)

    return with_stack


source_option = click.option(
    "--source",
    type=click.Choice([source.value for source in Source]),
    default=Source.ALL.value,
    show_default=True,
    callback=lambda context, parameter, value: Source(value),
    help="Where cases come from.",
)

limits_option = click.option(
    "--compile-limit",
    "limits",
    type=Duration(),
    default=f"{Limits().compile_seconds:g}s",
    show_default=True,
    callback=lambda context, parameter, seconds: Limits(compile_seconds=seconds),
    help="Processor time after which a compile counts as a hang.",
)

jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), default=cores, help="Cores to use.  [default: all]"
)

known_option = click.option(
    "--known",
    "known_list",
    type=click.Path(dir_okay=False, path_type=Path),
    default="tritonfuzz-known.json",
    show_default=True,
    help="Your own list of known bugs.",
)
