"""The memory and disk of a nightly job after 1,000 and after 10,000 variants.

The job runs as a user would start it, replays and all. At 2,000 variants it is killed with SIGKILL. The
same command then resumes it, and it runs to its end, at 11,000 draws.

Memory is the proportional set size of all its processes; disk is its whole folder, with Triton's cache,
less the findings. Each figure is the median of the samples in the tenth of the run that ends at its mark.
Flat means that the second is at most 1.25 times the first, plus 32 MB. The folder is kept if --out names it.
Other options go to `tritonfuzz nightly`.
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
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tritonfuzz.errors import CannotRun

from .harness import figure
from .watching import count

_MB = 2**20
_ROLE = re.compile(r'"role": "(\w+)|forkserver|repro\.py|ptxas')
_FIRST_MARK, _KILLED_AT, _LAST_MARK, _DRAWS = 1000, 2000, 10_000, 11_000
_SAMPLE_SECONDS, _PRINTED_EVERY = 2, 30


class Sample(NamedTuple):
    variants: int
    memory: float
    disk: float
    cache: float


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


def _samples(command: Sequence[str], folder: Path, killed_at: float) -> Iterator[Sample]:
    """Runs the job until it ends, or has so many variants."""
    campaign, taken = folder / "state" / "campaign", 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and (variants := int(count(campaign, "variants"))) < killed_at:
                parts, size = memory(process), disk(folder, without="findings")
                yield Sample(variants, parts.total(), size, disk(campaign / ".cache"))
                if not (taken := taken + 1) % _PRINTED_EVERY:
                    print(f"    {variants:,} variants; MB: {size:.0f} of disk, {dict(parts)}", flush=True)
                time.sleep(_SAMPLE_SECONDS)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    figure("its exit status", str(process.returncode))


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=1.0, metavar="F", help="of every count")
    parser.add_argument("--out", type=Path)
    options, rest = parser.parse_known_args(argv)
    first, killed_at, last, draws = (
        round(each * options.scale) for each in (_FIRST_MARK, _KILLED_AT, _LAST_MARK, _DRAWS)
    )
    began = time.time()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.out or Path(scratch)
        command = [
            sys.executable,
            "-m",
            "tritonfuzz",
            "nightly",
            f"--count={draws}",
            f"--out={folder}",
            *rest,
        ]
        samples = [*_samples(command, folder, killed_at), *_samples(command, folder, math.inf)]
        if samples[-1].variants < last:
            raise CannotRun(f"The job ended after {samples[-1].variants} variants.")
        summary = json.loads((folder / "report" / "summary.json").read_bytes())
    figure("the job", f"{summary['variants']:,} variants in {(time.time() - began) / 60:.0f} minutes")
    met = True
    for name in ("memory", "disk", "cache"):
        before, after = (_near(samples, mark, name) for mark in (first, last))
        value = f"{before:,.0f} MB, then {after:,.0f} MB"
        met &= figure(f"{name} at {first:,} and {last:,}", value, "flat", after <= 1.25 * before + 32)
    return int(not met)


def _near(samples: Sequence[Sample], mark: int, name: str) -> float:
    end = next(number for number, sample in enumerate(samples) if sample.variants >= mark)
    return float(statistics.median(getattr(s, name) for s in samples[: end + 1] if s.variants >= 0.9 * mark))
