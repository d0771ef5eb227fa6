"""Spares ptxas the kernels that no device will run, and that hold only instructions which it has taken."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from typing import Any

from . import cache

_INSTRUCTION = re.compile(r"^\s*(?:@!?%?\w+\s+)?([a-z][\w.:]*)[ \t;]", re.M)
_TIMES = 3
"""How many kernels with one form of instruction are assembled, before that form counts as taken."""


def assembled_if_new(ptx: str, request: dict[str, Any], assemble: Callable[[], Any]) -> Any:
    """Returns the binary, or no bytes. A form that ptxas refuses stays new, since `assemble` then raises."""
    table = request["seen"]
    turns = (_next_turn(table, f"{request['target']} {form}") for form in set(_INSTRUCTION.findall(ptx)))
    if not (new := list(filter(None, turns))):
        return b""
    binary = assemble()
    for digest in new:
        cache.mark_seen(table, digest)
    return binary


def _next_turn(table: str, form: str) -> bytes:
    texts = (f"{form} {turn}".encode() for turn in range(_TIMES))
    digests = (hashlib.blake2b(text, digest_size=cache.DIGEST_BYTES).digest() for text in texts)
    return next((each for each in digests if not cache.was_seen(table, each)), b"")
