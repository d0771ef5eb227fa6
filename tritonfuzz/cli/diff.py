"""The `diff` command."""

from dataclasses import replace
from pathlib import Path

import click

from ..commands.check import Request
from ..commands.diff.outputs import COMMENT_FILE, write_outputs
from ..commands.diff.script import diff_script
from ..commands.diff.sources import stored_cases
from ..commands.fuzz import Plan
from ..errors import CannotRun
from ..executors.failure import INTERPRETER
from ..executors.performance.search import PERFORMANCE
from ..text import printable
from .check import ScriptCommand, carry_out_check, command_of
from .check_text import counted
from .options import StackOptions, was_given
from .run import carry_out, plan_options_for_two

_OF_A_SEARCH = (
    "--count",
    "--source",
    "--language",
    "--kernel",
    "--corpus",
    "--focus",
    "--stored",
    "--run-identical",
)


@click.command(cls=ScriptCommand, short_help="Fail for what one stack breaks that another gets right.")
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[SCRIPT.py [-- ARGS]]")
@click.option("-m", "module", metavar="MODULE", help="Run a module on both stacks, such as pytest.")
@click.option(
    "--base", required=True, metavar="STACK", help="A release, a folder, or a stack in tritonfuzz.toml."
)
@click.option("--head", required=True, metavar="STACK", help="The stack under test, named likewise.")
@click.option(
    "--stored",
    "folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also start with the findings and the kept cases in this folder. Repeatable.",
)
@click.option("--run-identical", is_flag=True, help="Run a kernel even if both compile it to the same code.")
@plan_options_for_two(out="diff")
def diff(
    words: tuple[str, ...],
    module: str | None,
    base: str,
    folders: tuple[Path, ...],
    run_identical: bool,
    options: StackOptions,
    plan: Plan,
) -> int:
    """Run the same cases on two stacks, and report what the head breaks and what it fixes.

    Exits 1 for a wrong result, race, crash, hang or refusal that the base does not have, and for slow code
    with --fail-on-slow. The stack options apply to both. --no-shipped leaves the stored reproducers out.
    With a script or -m, the cases are your own code's launches.
    """
    engine = plan.engine
    disabled = engine.disabled | {INTERPRETER} | (set() if plan.fail_on_slow else {PERFORMANCE})
    engine, unfinished = replace(engine, disabled=disabled), ""
    if words or module:
        if given := next(filter(_was_given, _OF_A_SEARCH), None):
            raise click.UsageError(f"{given} is for a search, and does not go with a script.")
        seconds = plan.seconds if was_given("seconds") else None
        request = Request(
            command_of(words, module),
            plan.folder,
            engine,
            variants=0,
            seconds=seconds,
            seed=plan.seed or 0,
            fail_on_slow=plan.fail_on_slow,
        )
        unfinished = diff_script(request, options.stack(base, "--base"), carry_out_check)
    else:
        engine = replace(engine, base=options.stack(base, "--base"))
        if plan.lines and (focus := plan.lines.focus):
            plan = replace(plan, lines=replace(plan.lines, focus=replace(focus, may_be_empty=True)))
        stored = stored_cases(engine.known, folders)
        summary = carry_out(replace(plan, engine=engine, stored=stored, skips_identical=not run_identical))
        if summary.interrupted or summary.untriaged:
            unfinished = "The comparison has not ended. The same command resumes it."
        unfinished = summary.untested or unfinished
    failing = write_outputs(plan.folder, plan.fail_on_slow)
    for entry in failing if words or module else ():
        click.echo(printable(f"regression: {entry['title']}\n    {plan.folder / entry['reproducer']}"))
    click.echo(f"{counted(len(failing), 'regression')}. See {plan.folder / COMMENT_FILE}")
    if unfinished and not failing:
        raise CannotRun(unfinished)
    return int(bool(failing))


def _was_given(option: str) -> bool:
    parameters = click.get_current_context().command.params
    return any(option in each.opts and was_given(str(each.name)) for each in parameters)
