"""Numbers and lists as a script writes them."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

WIDTH = 100


def number(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return "NAN" if value != value else "INF" if value > 0 else "-INF"
    return repr(value)


def listed(values: Sequence[Any], indent: int = 4, lead: int = 0) -> str:
    """A list expression that starts `lead` columns into a line indented by `indent`."""
    texts = [number(value) for value in values]
    if len(texts) > 8:
        if len(set(texts)) == 1:
            return f"[{texts[0]}] * {len(texts)}"
        first = values[0]
        if type(first) is int and list(values) == list(range(first, first + len(values))):
            return f"list(range({f'{first}, ' * bool(first)}{first + len(values)}))"
        for period in range(2, 9):
            if not len(texts) % period and texts == texts[:period] * (len(texts) // period):
                return f"[{', '.join(texts[:period])}] * {len(texts) // period}"
    flat = ", ".join(texts)
    if indent + lead + len(flat) + 2 <= WIDTH:
        return f"[{flat}]"
    margin = " " * (indent + 4)
    lines = textwrap.fill(
        flat + ",", WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )
    return f"[\n{lines}\n{' ' * indent}]"


def rounded_up(bound: float) -> float:
    """A bound to two significant digits, and never smaller."""
    short = float(f"{bound:.1e}")
    return short if short >= bound else float(f"{bound * 1.06:.1e}")
