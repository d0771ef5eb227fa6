"""Before 3.5, AMD's backend wants ROCm's linker. All that a compile can get wrong comes earlier."""

from __future__ import annotations

import os
import shutil


def stand_in_linker() -> dict[str, str]:
    """The environment that lets such a compile finish on a machine with no ROCm."""
    if shutil.which("ld.lld") or os.path.exists("/opt/rocm") or "TRITON_HIP_LLD_PATH" in os.environ:
        return {}
    return {"TRITON_HIP_LLD_PATH": shutil.which("true") or ""}
