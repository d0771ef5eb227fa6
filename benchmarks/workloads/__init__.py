"""Scripts that launch real libraries' kernels on small shapes, as input for `tritonfuzz check`.

Each takes the names of its operators as arguments, and runs all of them with none.
"""

import subprocess
import sys
from pathlib import Path

LIBRARIES = ("liger-kernel==0.8.7", "fla-core==0.6.2", "einops==0.8.2")
SCRIPTS = {name: Path(__file__).with_name(f"{name}_operators.py") for name in ("liger", "fla", "compiled")}


def install(folder: Path) -> Path:
    """Puts the libraries in a folder, for PYTHONPATH. They use the torch and Triton that are installed."""
    if not all((folder / package).is_dir() for package in ("liger_kernel", "fla", "einops")):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", str(folder), *LIBRARIES], check=True)
    return folder
