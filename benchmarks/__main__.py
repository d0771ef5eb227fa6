"""python -m benchmarks [NAME ...] [OPTION ...]

With no NAME, runs the benchmarks of the generator and the oracle. The options go to each benchmark;
`NAME --help` gives its method and its options, such as --jobs N and --scale F.
The exit status is 0 if every goal is met, 1 if one is missed, and 2 if a benchmark cannot run.
"""

import importlib
import itertools
import os
import pkgutil
import sys
import time
from types import ModuleType

from tritonfuzz.errors import CannotRun

DEFAULT = ("validity", "acceptance", "power", "agreement", "cost", "reach")


def available() -> dict[str, ModuleType]:
    names = [found.name for found in pkgutil.iter_modules([os.path.dirname(__file__)])]
    modules = {name: importlib.import_module(f"benchmarks.{name}") for name in names if name != "__main__"}
    return {name: module for name, module in modules.items() if hasattr(module, "main")}


def main(argv: list[str]) -> int:
    names = list(itertools.takewhile(lambda word: not word.startswith("-"), argv))
    options, modules = argv[len(names) :], available()
    if not names and {"-h", "--help"} & set(options):
        print(__doc__)
        for name, module in modules.items():
            print(f"  {name:<12}{(module.__doc__ or name).splitlines()[0]}")
        return 0
    status = 0
    for name in names:
        if name not in modules:
            print(f"There is no benchmark {name}; there are {', '.join(modules)}.", file=sys.stderr)
            return 2
    for name in names or DEFAULT:
        print(f"== {name}", flush=True)
        started = time.monotonic()
        try:
            status = max(status, modules[name].main(options) or 0)
        except CannotRun as error:
            print(error, file=sys.stderr)
            status = 2
        print(f"({time.monotonic() - started:.0f} s)\n", flush=True)
    return status


if __name__ == "__main__":
    # Each process has one core, and must know it before it imports NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.exit(main(sys.argv[1:]))
