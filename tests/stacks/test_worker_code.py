"""Worker code runs in a vendor's environment: an older Python, with nothing of ours installed."""

import ast
import sys
from pathlib import Path

import pytest

import tritonfuzz.stacks

FILES = sorted((Path(tritonfuzz.stacks.__file__).parent / "worker").glob("*.py"))
ALLOWED = (sys.stdlib_module_names - {"tomllib"}) | {"numpy", "torch", "triton"}
NEWER_NAMES = {"Self", "StrEnum", "Never", "assert_never", "LiteralString", "UTC", "ExceptionGroup", "chdir"}


def test_there_is_worker_code():
    assert "supervisor.py" in {file.name for file in FILES}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_worker_code_needs_only_python_3_10_numpy_torch_and_triton(file):
    for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 10))):
        if isinstance(node, ast.Import):
            assert {alias.name.partition(".")[0] for alias in node.names} <= ALLOWED
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 1 or (node.level == 0 and node.module.partition(".")[0] in ALLOWED)
            assert NEWER_NAMES.isdisjoint(alias.name for alias in node.names)
