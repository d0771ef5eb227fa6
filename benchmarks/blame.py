"""Whether `check` blames a shipped miscompile on the stage at which it lies.

The stages are model-labelled, from reading Triton's source and its IR. `check --no-shipped --variants 0` runs
each finding's `repro.py` on the release that has the bug. Bugs below the PTX show only on a GPU, and are left
out without one. "Not known" is not right, and is no wrong stage either.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tritonfuzz.commands.shipped import ShippedWriter
from tritonfuzz.executors import Stage
from tritonfuzz.stacks import Stack, Workers, probe
from tritonfuzz.triage.shipped import ShippedBug, shipped_by_id

from .harness import figure, share, stacks

_MISCOMPILES = ("wrong-result", "device-fault", "race")
_BELOW_THE_PTX = (Stage.PTXAS, Stage.LAUNCHER)
_LABELS = {
    Stage.TTGIR: {"3.0.0": "5d11691f d24e6ed4", "3.6.0": "46dc1ebd 48167a58"},
    Stage.TTIR: {"3.0.0": "7a8d1a94", "3.6.0": "c1415621"},
    Stage.AXIS_ANALYSIS: {"3.0.0": "0d6751e1 8f577116", "3.6.0": "9a43fff3 d12a74fc d9ddbfec"},
    Stage.FRONT_END: {
        "3.0.0": "5a681ede 994f3d7d",
        "3.6.0": "183d8ae3 232139a8 654a6f4b b2cbeaf4",
        "3.9.0": "4fdbf86e cde9a458 d65a44e1",
    },
    Stage.LAUNCHER: {"3.6.0": "9e53d11c"},
    Stage.LOWERING: {"3.0.0": "7939edb3 aead2189", "3.6.0": "16e1248d 2ee7076d", "3.9.0": "01411524"},
    Stage.PTXAS: {"3.0.0": "15f19296", "3.6.0": "59f6c98c f18de4a7"},
}
"""By stage and release, the ends of the findings' ids."""


def stages_by_check(bug: ShippedBug, writer: ShippedWriter, stack: Stack) -> set[str | None]:
    with tempfile.TemporaryDirectory() as scratch:
        writer.write(bug, Path(scratch))
        script, out = Path(scratch, "repro.py"), Path(scratch, "checked")
        options = ["--no-shipped", "--variants=0", "--jobs=1", f"--out={out}"]
        options += [f"--triton={stack.triton}"] if stack.triton else []
        subprocess.run([sys.executable, "-m", "tritonfuzz", "check", *options, script], capture_output=True)
        findings = json.loads(Path(out, "summary.json").read_bytes())["findings"]
    return {each["stage"] for each in findings if each["kind"] in _MISCOMPILES}


def main(argv: list[str]) -> int:
    argparse.ArgumentParser(description=__doc__).parse_args(argv)
    with Workers(Stack(device="auto")) as workers:
        has_gpu = probe(workers).device is not None
    right, wrong, tried = 0, 0, 0
    for stage, releases in _LABELS.items():
        for release, ends in releases.items() if has_gpu or stage not in _BELOW_THE_PTX else ():
            (stack,) = stacks([release])
            writer = ShippedWriter(stack)
            for bug in (each for each in shipped_by_id().values() if each.id[-8:] in ends.split()):
                found = stages_by_check(bug, writer, stack)
                print(f"  {bug.id} {release} {stage:14} {sorted(map(str, found))}", flush=True)
                right, wrong, tried = (
                    right + (found == {stage}),
                    wrong + bool(found - {stage, None}),
                    tried + 1,
                )
    met = share("the listed stage", right, tried, 0.9)
    return int(not figure("a wrong stage", str(wrong), "none", not wrong) or not met)
