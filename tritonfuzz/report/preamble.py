"""The head of every script: what it is about, and the imports of its stack and its kernel."""

import textwrap

from ..campaign import Setting
from ..case import Case
from .literals import WIDTH


def preamble(
    about: list[str], case: Case, modules: list[str], before: list[str], imports: list[str], setting: Setting
) -> str:
    paragraphs = (text.replace("\\", "\\\\").replace('"""', "'''") for text in about)
    docstring = "\n\n".join(textwrap.fill(text, WIDTH - 4, break_long_words=False) for text in paragraphs)
    own = [f"import {name}  # noqa: F401  # isort: skip" for name in setting.stack.imports]
    groups = [
        [f'"""{docstring}\n"""'],
        [f"import {name}" for name in modules],
        before,
        [*own, "import torch", *case.imports[:2], *imports, *case.imports[2:]],
    ]
    return "\n\n".join("\n".join(group) for group in groups if group) + "\n"
