"""A compiler under test, and what it compiles for."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import CannotRun

NO_DEVICE = "none"
AUTO_DEVICE = "auto"


@dataclass(frozen=True)
class Stack:
    python: Path = Path(sys.executable)
    triton: Path | None = None
    """A folder that holds `triton/`. None means the one that `python` has installed."""
    device: str = NO_DEVICE
    """A torch device, `none`, or `auto` for whichever accelerator torch finds."""
    imports: tuple[str, ...] = ()
    """Modules that workers and reproducers import before Triton, such as a vendor's torch plug-in."""
    environment: Mapping[str, str] = field(default_factory=dict)
    setup: str = ""
    """Python source that workers and reproducers run after those imports."""

    def environ(self) -> dict[str, str]:
        """The environment in which the stack's Python runs."""
        # Each process has one core, and the lane decides whether Triton interprets.
        environ = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ, **self.environment}
        environ.pop("TRITON_INTERPRET", None)
        if self.triton:
            environ["PYTHONPATH"] = os.pathsep.join(
                filter(None, [str(self.triton), environ.get("PYTHONPATH")])
            )
        return environ


@dataclass(frozen=True)
class Target:
    """The fields of Triton's `GPUTarget`."""

    backend: str
    arch: int | str
    warp_size: int

    @classmethod
    def parse(cls, text: str) -> Target:
        match = re.fullmatch(r"(cuda):(\d{2,3})|(hip):(gfx\d+[0-9a-f]{2})", text)
        if not match:
            raise CannotRun(f"{text!r} is not a target: write it like cuda:90 or hip:gfx942.")
        if match[1]:
            return cls("cuda", int(match[2]), 32)
        return cls("hip", match[4], 64 if match[4].startswith("gfx9") else 32)

    def __str__(self) -> str:
        return f"{self.backend}:{self.arch}"
