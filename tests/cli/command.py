"""Running the command line as a user does."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PLANTED_FOLDER = ROOT / "tests" / "planted"
PLANTED_STACK = ("--import", "planted_backend", "--device", "cpu")
SECONDS = 300
"""Far more than any of these commands needs, even on a busy machine."""


def command(*arguments):
    return [sys.executable, "-m", "tritonfuzz", *map(str, arguments)]


def environment(**variables):
    """Without what makes rich take a pipe for a terminal."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("FORCE_COLOR", "TTY_COMPATIBLE")}
    return inherited | variables


def planted(*faults):
    """The variables of a stack with these faults. The path is relative, as a user would type it."""
    return {"PLANTED": ",".join(faults), "PYTHONPATH": str(PLANTED_FOLDER.relative_to(ROOT))}


def execute(words, cwd=ROOT, stdin="", **variables):
    return subprocess.run(
        words,
        cwd=cwd,
        env=environment(**variables),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=SECONDS,
    )


def tritonfuzz(*arguments, **variables):
    return execute(command(*arguments), **variables)


def lint(script):
    """What ruff holds against a script's text, were it among the reproducers."""
    words = [sys.executable, "-m", "ruff", "check", "--quiet", "--no-cache", "--output-format=concise"]
    done = execute([*words, "--stdin-filename", "reproducers/bug/repro.py"], stdin=script.read_text())
    return done.stdout + done.stderr


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())
