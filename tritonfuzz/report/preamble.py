"""The head of every script: what it is about, how its stack is set up, and its kernel's imports."""

import json
import textwrap

from ..campaign import Setting
from ..case import Case
from ..stacks import Stack
from ..stacks.variables import published
from ..stacks.worker.porting import BEGIN, END, IMPORT_REMARK
from .literals import WIDTH


def preamble(
    about: list[str], case: Case, modules: list[str], before: list[str], imports: list[str], setting: Setting
) -> str:
    paragraphs = (text.replace("\\", "\\\\").replace('"""', "'''") for text in about)
    docstring = "\n\n".join(textwrap.fill(text, WIDTH - 4, break_long_words=False) for text in paragraphs)
    if published(setting.stack):
        modules = sorted({*modules, "os"})
    groups = [
        [f'"""{docstring}\n"""'],
        [f"import {name}" for name in modules],
        before,
        _stack_lines(setting.stack),
        ["import torch", *case.imports[:2], *imports, *case.imports[2:]],
    ]
    return "\n\n".join("\n".join(group) for group in groups if group) + "\n"


def _stack_lines(stack: Stack) -> list[str]:
    """Between two marks, by which `replay` puts another stack in this one's place."""
    shown, lines = published(stack), []
    if withheld := [name for name in stack.environment if name not in shown]:
        remark = f"It set these too, to values that are not shown: {', '.join(withheld)}."
        lines += textwrap.wrap(remark, WIDTH, initial_indent="# ", subsequent_indent="# ")
    lines += [f"os.environ.setdefault({_quoted(name)}, {_quoted(value)})" for name, value in shown.items()]
    lines += [f"import {name}  {IMPORT_REMARK}" for name in stack.imports]
    lines += [stack.setup] * bool(stack.setup)
    return [BEGIN, *lines, END] if lines else []


def _quoted(text: str) -> str:
    return json.dumps(text) if text.isascii() else ascii(text)
