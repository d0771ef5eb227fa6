"""Options that several commands share."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..case import Language
from ..commands.fuzz import Source
from ..errors import CannotRun
from ..stacks import Limits, Stack, Target
from ..stacks.releases import holds_triton, is_release
from ..stacks.settings import (
    FILE_NAME,
    Settings,
    StackSettings,
    assembled,
    find_settings,
    named_fields,
    read_settings,
    stack_fields,
    suggestion,
)
from ..stacks.variables import check_variable
from ..triage.shipped import shipped_named
from .durations import Duration as Duration

Command = Callable[..., Any]
Targets = tuple[Target, ...]

FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)


class _PathOrBug(click.Path):
    """A path that exists, or else the id or the link of a shipped bug."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        bug = None if os.path.exists(value) else shipped_named(str(value))
        return bug or super().convert(value, param, ctx)


PATH_OR_BUG = _PathOrBug(exists=True, path_type=Path)


def cores() -> int:
    return len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class StackOptions:
    """The stack options on the command line, except `--stack`. They override the settings file."""

    entry: StackSettings = field(default_factory=StackSettings)
    config: Path | None = None

    def stack(self, name: str | None = None, option: str = "--stack") -> Stack:
        """Returns the stack that `--stack` means: a name in the settings file, a release or a folder."""
        return assembled(self.checked(name, option), lambda text: click.echo(text, err=True))

    def checked(self, name: str | None = None, option: str = "--stack") -> dict[str, Any]:
        """Returns the stack's fields. It raises for any mistake of the user's, and installs nothing."""
        given = stack_fields(self.entry, Path.cwd(), "--")
        if name is None:
            if self.config:
                raise CannotRun(f"Say which stack with --stack. {_listing(self.settings())}")
            return given
        settings = self.settings()
        if settings and name in settings.stacks:
            return named_fields(settings, name, given)
        if not (is_release(name) or holds_triton(name)):
            hint = suggestion(name, settings.stacks) if settings else ""
            raise CannotRun(
                f"{option} {name} is neither a release number nor a folder that holds triton/, "
                f"nor a stack's name. {hint or _listing(settings)}"
            )
        if self.entry.triton:
            raise CannotRun(f"{option} {name} and --triton {self.entry.triton} each name a Triton: give one.")
        return {**given, "triton": name}

    @property
    def targets(self) -> Targets:
        """Those that `--target` names, without the ones of a stack in the settings file."""
        return tuple(map(Target.parse, self.entry.targets or ()))

    def settings(self) -> Settings | None:
        path = self.config or find_settings(Path.cwd())
        return read_settings(path) if path else None


def _listing(settings: Settings | None) -> str:
    if settings is None:
        return f"There is no {FILE_NAME} here or above."
    return f"{settings.path} names {', '.join(settings.stacks) or 'none'}."


def _variables(context: click.Context, parameter: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    variables = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise CannotRun(f"--env {name} has no value: write --env {name}=VALUE.")
        check_variable(name)
        variables[name] = value.replace("$", "$$")  # The shell has already expanded variables.
    return variables


_STACK_PARTS = (
    click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help=f"The file that names stacks.  [default: {FILE_NAME}, here or above]",
    ),
    click.option(
        "--triton",
        metavar="VERSION|FOLDER",
        help="A release to install once, `latest`, or a folder holding triton/.",
    ),
    click.option("--python", metavar="PATH", help="The Python of another environment, such as a vendor's."),
    click.option("--device", metavar="auto|none|NAME", help="A torch device.  [default: auto]"),
    click.option(
        "--target",
        "targets",
        multiple=True,
        metavar="TARGET",
        help="Compile for this too, such as cuda:90, sm_90 or gfx942. Repeatable.",
    ),
    click.option(
        "--import", "imports", multiple=True, metavar="MODULE", help="Import this before Triton. Repeatable."
    ),
    click.option(
        "--env",
        "environment",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_variables,
        help="Set this for the stack's Python. Repeatable.",
    ),
    click.option("--setup", metavar="CODE|FILE.py", help="Python to run after those imports."),
)


def stack_parts(command: Command) -> Command:
    """Gives `options`, a `StackOptions`, to a command that declares its own, repeatable `--stack`."""

    @functools.wraps(command)
    def with_options(
        config: Path | None,
        triton: str | None,
        python: str | None,
        device: str | None,
        targets: tuple[str, ...],
        imports: tuple[str, ...],
        environment: dict[str, str],
        setup: str | None,
        **rest: Any,
    ) -> Any:
        entry = StackSettings(
            python or None, triton or None, device, imports or None, targets or None, setup, environment
        )
        return command(options=StackOptions(entry, config), **rest)

    decorated: Command = with_options
    for option in reversed(_STACK_PARTS):
        decorated = option(decorated)
    return decorated


def stack_options(command: Command) -> Command:
    """Gives the command `stack` and `targets`."""

    @click.option(
        "--stack",
        "stack_name",
        metavar="NAME",
        help=f"A stack in {FILE_NAME}, a release or a folder. The options below override it.",
    )
    @stack_parts
    @functools.wraps(command)
    def with_stack(stack_name: str | None, options: StackOptions, **rest: Any) -> Any:
        stack = options.stack(stack_name)
        return command(stack=stack, targets=stack.targets, **rest)

    return with_stack


language_option = click.option(
    "--language",
    "languages",
    type=click.Choice([*(language.value for language in Language), "all"]),
    default="all",
    show_default=True,
    callback=lambda context, parameter, value: frozenset(Language if value == "all" else [Language(value)]),
    help="The language that kernels are written in.",
)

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


def _known_list(context: click.Context, parameter: click.Parameter, path: Path) -> Path:
    """A list that was named must exist, or a typing mistake would make every known bug new again.

    Only `known PATH --link` may name a new list, which it creates.
    """
    is_named = context.get_parameter_source("known_list") is not ParameterSource.DEFAULT
    if is_named and not path.exists() and not context.params.get("link"):
        raise CannotRun(f"The list of known bugs {path}, which --known names, does not exist.")
    return path


known_option = click.option(
    "--known",
    "known_list",
    type=click.Path(dir_okay=False, path_type=Path),
    default="tritonfuzz-known.json",
    show_default=True,
    callback=_known_list,
    help="Your own list of known bugs.",
)

ray_option = click.option("--ray", metavar="ADDRESS", help="Spread the work over this Ray cluster.")


def was_given(name: str) -> bool:
    """Whether the command line names an option, so that it does not just have its default."""
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def pool_jobs(jobs: int, ray: str | None) -> int:
    """On a cluster the default is all cores of each machine, and not as many as this one has."""
    return 0 if ray and not was_given("jobs") else jobs
