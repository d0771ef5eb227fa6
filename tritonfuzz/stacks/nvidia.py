"""Asking NVIDIA's driver, with no CUDA context."""

import functools
import subprocess


@functools.cache
def nvidia_query(field: str) -> str:
    """Of the first GPU. Empty where there is none."""
    query = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader", "--id=0"]
    try:
        return subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
