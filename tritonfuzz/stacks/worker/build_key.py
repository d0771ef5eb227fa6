"""Tells apart two builds of Triton that have one version, by the hash that keys Triton's own cache."""

from __future__ import annotations

import importlib
from typing import Any

_HOMES = ("triton.runtime.cache", "triton.compiler.compiler")
"""The function has moved between releases."""


def serve(request: dict[str, Any]) -> dict[str, Any]:
    found = (getattr(importlib.import_module(name), "triton_key", None) for name in _HOMES)
    return {"key": next(filter(None, found), str)()}
