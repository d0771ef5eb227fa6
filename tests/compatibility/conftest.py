"""The tests work on copies of what each release stored, through the command line and the public API alone.

The stored bugs are two of Triton 3.6.0 and three planted in the CPU backend, so that Triton is needed and a
GPU is not.
"""

import shutil
from pathlib import Path

import pytest

from tests.compatibility.user import User

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())
# A stored finding holds a pytest module that is meant to fail.
collect_ignore = ["releases"]


@pytest.fixture(scope="session", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def copy_of_stored(release, tmp_path_factory):
    """Makes a user who has just upgraded from the release, with a folder of their own."""
    return lambda: User(shutil.copytree(release / "stored", tmp_path_factory.mktemp("user") / "project"))


@pytest.fixture(scope="session")
def old(copy_of_stored):
    """The folder as the release left it. No command runs in it."""
    return copy_of_stored()


@pytest.fixture
def user(copy_of_stored):
    return copy_of_stored()
