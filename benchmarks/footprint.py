"""A campaign's memory and disk after 1,000 and after 10,000 variants.

A default campaign runs as a user would start it. Memory is the proportional set size of all its processes;
disk is its whole folder, with Triton's cache, less the findings. Each figure is the median of the samples
in the tenth of the run that ends at its mark. Flat means that the second is at most 1.25 times the first,
plus 32 MB. The folder is kept if --out names it. Other options go to `tritonfuzz run`; with
--time among them, the campaign runs on past the second mark.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from tritonfuzz.errors import CannotRun

from .harness import figure
from .watching import count

_MB = 2**20
_ROLE = re.compile(r'"role": "(\w+)|forkserver|repro\.py|ptxas')


def memory(root: psutil.Process) -> Counter[str]:
    """By the kind of process. Those of triage, a reproducer's and JAX's, come and go."""
    sizes: Counter[str] = Counter()
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            role = _ROLE.search(" ".join(process.cmdline()))
            sizes[role[role.lastindex or 0] if role else "other"] += process.memory_full_info().pss // _MB
    return sizes


def disk(folder: Path, *, without: str = "") -> float:
    total = 0
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != without]
        for name in files:
            with suppress(OSError):
                total += os.stat(Path(parent, name)).st_blocks * 512
    return total / _MB


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=1.0, metavar="F", help="of both marks")
    parser.add_argument("--out", type=Path)
    parser.add_argument("--seconds", type=float, default=math.inf, help="after which the last sample serves")
    options, rest = parser.parse_known_args(argv)
    marks, samples = [round(mark * options.scale) for mark in (1000, 10_000)], []
    end = time.time() + options.seconds
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.out or Path(scratch)
        command = [sys.executable, "-m", "tritonfuzz", "run", "--time", "24h", "--out", folder, *rest]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                while process.poll() is None and time.time() < end:
                    if "--time" not in rest and samples and samples[-1][0] >= marks[1]:
                        break
                    time.sleep(2)
                    parts, variants = memory(process), int(count(folder, "variants"))
                    sizes = parts.total(), disk(folder, without="findings"), disk(folder / ".cache")
                    samples.append((variants, *sizes))
                    if not len(samples) % 15:
                        print(
                            f"    {variants:,} variants; MB: {sizes[1]:.0f} of disk, {dict(parts)}",
                            flush=True,
                        )
            finally:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
                stopping = time.time()
        if "--time" not in rest:
            figure("from SIGTERM to its end", f"{time.time() - stopping:.1f} s")
        summary = json.loads((folder / "summary.json").read_bytes())
    if samples[-1][0] <= marks[0]:
        raise CannotRun(f"The campaign ended after {samples[-1][0]} variants.")
    met, marks[1] = samples[-1][0] >= marks[1], min(marks[1], samples[-1][0])
    figure(
        "campaign",
        f"{summary['variants']:,} variants in {summary['seconds']:.0f} s",
    )
    for column, name in enumerate(("memory", "disk", "of which the cache"), 1):
        first, last = (_near(samples, mark, column) for mark in marks)
        value = f"{first:,.0f} MB, then {last:,.0f} MB"
        met &= figure(f"{name} at {marks[0]:,} and {marks[1]:,}", value, "flat", last <= 1.25 * first + 32)
    return int(not met)


def _near(samples: list[tuple], mark: int, column: int) -> float:
    end = next(number for number, sample in enumerate(samples) if sample[0] >= mark)
    return statistics.median(sample[column] for sample in samples[: end + 1] if sample[0] >= 0.9 * mark)
