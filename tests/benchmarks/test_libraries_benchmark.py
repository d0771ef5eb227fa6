"""The benchmark of real kernels lists an alarm, and keeps what is needed to study it."""

import json
import time
from dataclasses import replace

import numpy as np

from benchmarks.libraries import Launched, check_launches
from tests.cli.command import PLANTED_FOLDER
from tests.reference.kernels import array, computing
from tritonfuzz.case.image import Image
from tritonfuzz.check import Request
from tritonfuzz.check.crew import Crew
from tritonfuzz.sources.capture import Captured
from tritonfuzz.stacks import Stack
from tritonfuzz.triage import Suspect


def test_planted_fault_is_an_alarm_with_its_case_and_the_devices_memory(tmp_path, capsys):
    environment = {"PYTHONPATH": str(PLANTED_FOLDER), "PLANTED": "scan"}
    stack = Stack(device="cpu", imports=("planted_backend",), environment=environment)
    x = array([1, 2, 3, 4])
    launches = [
        Launched("test", Captured(name, computing(f"tl.cumsum(x, 0, reverse={name == 'faulty'})", x=x), {}))
        for name in ("sound", "faulty")
    ]
    with Crew(Request((), tmp_path, stack), tmp_path) as crew:
        profile = replace(crew.probe(), interpreter_problem="it is left out")
        assert not check_launches(launches, crew, profile, tmp_path / "out", 1, time.monotonic())
    assert "test:faulty" in (printed := capsys.readouterr().out) and "test:sound" not in printed
    case = Suspect.load(json.loads((tmp_path / "out" / "faulty-1-0.json").read_text())).failure.case
    after = Image.of(case.launch).after((tmp_path / "out" / "faulty-1-0.memory").read_bytes())
    assert not np.array_equal(after.contents(case.launch["out"]), [10, 9, 7, 4])
