import os

import pytest
from hypothesis import HealthCheck, settings

from tritonfuzz.stacks import Stack, Workers, probe

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Each operation runs once, so optimising it takes longer than running it.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
# The tests start hundreds of processes, and in each the idle threads of NumPy and torch would spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

LONG_FILES = (
    "test_planted_faults.py",
    "test_cluster.py",
    "test_every_mutation.py",
    "test_nothing_lost.py",
    "test_emulated_faults.py",
    "test_corpus.py",
    "test_files.py",
    "test_jax_meanings.py",
    "test_campaigns.py",
    "test_hidden_interpreter_bug.py",
    "test_outcomes.py",
    "test_generator_quality.py",
    "test_blame.py",
    "test_nightly_command.py",
    "test_strategies.py",
    "test_reduce_command.py",
    "test_run.py",
    "test_check_command.py",
    "test_examine.py",
    "test_slowness.py",
)
"""These start first, so that no core is left with a long file at the end."""


def pytest_configure(config):
    # By itself, xdist starts with the files that have the most tests, and those are the quick ones.
    config.option.loadscopereorder = False


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONG_FILES)


@pytest.fixture(scope="session")
def workers():
    """The installed Triton, with no device."""
    with Workers(Stack()) as workers:
        yield workers


@pytest.fixture(scope="session")
def profile(workers):
    return probe(workers, ["cuda:90"])


@pytest.fixture(scope="session")
def capabilities(profile):
    return profile.capabilities


@pytest.fixture(scope="session")
def gpu():
    """The installed Triton on this machine's GPU: its workers and its profile."""
    with Workers(Stack(device="auto")) as workers:
        profile = probe(workers)
        if profile.device is None:
            pytest.skip("torch finds no GPU")
        yield workers, profile
