"""A compiler under test, and what it compiles for."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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
    name: str = ""
    """Its name in the settings file, if it comes from one."""
    targets: tuple[Target, ...] = ()
    """What to compile for, besides the device's own target."""
    publish: tuple[str, ...] | None = None
    """The variables whose values reproducers carry. None leaves the choice to `variables.published`."""

    def environ(self) -> dict[str, str]:
        """The environment in which the stack's Python runs."""
        # Each process has one core, and the lane decides whether Triton interprets.
        environ = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ, **self.environment}
        environ.pop("TRITON_INTERPRET", None)
        if self.triton:
            environ["PYTHONPATH"] = os.pathsep.join(
                filter(None, [str(self.triton), environ.get("PYTHONPATH")])
            )
        if self.name or self.triton or self.python != Path(sys.executable):
            environ["PYTHONDONTWRITEBYTECODE"] = "1"  # These files are not ours to add to.
        return environ


@dataclass(frozen=True)
class Target:
    """The fields of Triton's `GPUTarget`."""

    backend: str
    arch: int | str | Mapping[str, Any] = field(hash=False)
    """Intel's is a table of the device's properties."""
    warp_size: int

    @classmethod
    def parse(cls, text: str) -> Target:
        if match := re.fullmatch(r"([a-z_]\w*):([\w.+-]+):(\d+)", text):
            return cls(match[1], int(match[2]) if match[2].isdecimal() else match[2], int(match[3]))
        match = re.fullmatch(r"(cuda):(\d{2,3})|(hip):(gfx\d+[0-9a-f]{2})", text)
        if not match:
            raise CannotRun(
                f"{text!r} is not a target: write it like cuda:90 or hip:gfx942, "
                "or as BACKEND:ARCH:LANES for a fork's."
            )
        backend, arch = ("cuda", int(match[2])) if match[1] else ("hip", match[4])
        return cls(backend, arch, _usual_lanes(backend, arch) or 0)

    def __str__(self) -> str:
        if isinstance(self.arch, Mapping):
            return f"{self.backend}:{self.arch.get('name', 'device')}"
        usual = self.warp_size == _usual_lanes(self.backend, self.arch)
        return f"{self.backend}:{self.arch}" + f":{self.warp_size}" * (not usual)


def _usual_lanes(backend: str, arch: object) -> int | None:
    return {"cuda": 32, "hip": 64 if str(arch).startswith("gfx9") else 32}.get(backend)
