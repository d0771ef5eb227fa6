"""python -m benchmarks [NAME ...] [OPTION ...]

With no NAME, runs all that need no argument; given --scale, --seed or --triton, those that take it.
The options go to each; `NAME --help` gives its method and its options, such as --jobs N and --scale F.
The exit status is 0 if every goal is met, 1 if one is missed, and 2 if a benchmark cannot run.
"""

import ast
import importlib
import itertools
import os
import sys
import time
from pathlib import Path

from tritonfuzz.errors import CannotRun

SAMPLED = ("validity", "acceptance", "power", "agreement", "cost", "reach", "sabotage", "line_cost")
FIXED = (
    "triage",
    "known_bugs",
    "blame",
    "libraries",
    "slow",
    "speed",
    "guidance",
    "footprint",
    "emulation",
    "alarms",
    "emulated_replay",
    "ir_evaluation",
    "planted",
)


def available() -> dict[str, str]:
    """The modules that have a `main`, each with its first line. They are read, not imported."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        module = ast.parse(path.read_text(encoding="utf-8"))
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in module.body):
            found[path.stem] = (ast.get_docstring(module) or "").partition("\n")[0]
    return found


def main(argv: list[str]) -> int:
    names = list(itertools.takewhile(lambda word: not word.startswith("-"), argv))
    options, modules = argv[len(names) :], available()
    if not names and {"-h", "--help"} & set(options):
        print(__doc__)
        for name, summary in modules.items():
            print(f"  {name:<17}{summary}")
        return 0
    status = 0
    for name in names:
        if name not in modules:
            print(f"There is no benchmark {name}; there are {', '.join(modules)}.", file=sys.stderr)
            return 2
    sampling = any(option.startswith(("--scale", "--seed", "--triton")) for option in options)
    for name in names or (SAMPLED if sampling else SAMPLED + FIXED):
        print(f"== {name}", flush=True)
        started = time.monotonic()
        try:
            status = max(status, importlib.import_module(f"benchmarks.{name}").main(options) or 0)
        except CannotRun as error:
            print(error, file=sys.stderr)
            status = 2
        print(f"({time.monotonic() - started:.0f} s)\n", flush=True)
    return status


if __name__ == "__main__":
    # Each process has one core, and must know it before it imports NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.exit(main(sys.argv[1:]))
