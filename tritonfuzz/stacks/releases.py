"""Finding the Triton that `--triton` names, and installing a release once into the user's cache."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..errors import CannotRun


def locate_triton(name: str, python: Path, announce: Callable[[str], None]) -> Path:
    """The folder that holds `triton/`, for a folder's path or a release's number."""
    folder = Path(name).expanduser()
    if (folder / "triton" / "__init__.py").is_file():
        return folder.resolve()
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?\w*", name):
        raise CannotRun(f"--triton {name} is neither a release number nor a folder that holds triton/.")
    tag = _run([python, "-c", "import sys; print(sys.implementation.cache_tag)"], f"run {python}").strip()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tritonfuzz"
    folder = cache / f"triton-{name}-{tag}"
    if not folder.is_dir():
        announce(f"Installing Triton {name} into {folder}")
        _install(name, python, folder)
    return folder


def _install(version: str, python: Path, folder: Path) -> None:
    packages = [f"triton=={version}"]
    if re.match(r"3\.[01]\b", version):
        packages.append("numpy<2")  # With NumPy 2, their interpreters lose every store.
    uv = shutil.which("uv")
    has_pip = subprocess.run([python, "-c", "import pip"], capture_output=True).returncode == 0
    installer: list[str | Path] = [python, "-m", "pip", "install"]
    if uv and not has_pip:
        installer = [uv, "pip", "install", "--python", python]
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            staged = Path(scratch, "site")
            options = ["--quiet", "--no-deps", "--only-binary=:all:", "--target", str(staged)]
            _run([*installer, *options, *packages], f"install Triton {version}")
            with suppress(OSError):  # Another campaign may have finished the same install first.
                staged.rename(folder)
    except OSError as error:
        raise CannotRun(f"Cannot install Triton {version} into {folder}: {error.strerror}.") from error


def _run(command: list[str | Path], purpose: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        raise CannotRun(f"Cannot {purpose}: {error.strerror}.") from error
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or ["it failed"])[-1].removeprefix("ERROR: ")
        raise CannotRun(f"Cannot {purpose}: {reason.rstrip('.')}.")
    return done.stdout
