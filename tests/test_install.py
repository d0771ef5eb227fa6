"""A built wheel does the main job away from the checkout."""

import sys
import zipfile

import pytest

from tests.cli.command import ROOT, execute, summary_of, tritonfuzz


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, unpacked as an installer would."""
    pytest.importorskip("hatchling", reason="building a wheel with no network needs hatchling")
    folder = tmp_path_factory.mktemp("wheel")
    built = execute([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder])
    assert built.returncode == 0, built.stdout + built.stderr
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_holds_the_package_and_the_command_and_nothing_else(site):
    (metadata,) = site.glob("*.dist-info")
    assert {path.name for path in site.iterdir()} == {"tritonfuzz", metadata.name}
    assert "tritonfuzz = tritonfuzz.cli:main" in (metadata / "entry_points.txt").read_text()


def test_the_wheel_holds_the_seeds_and_the_known_bugs(site):
    data = site / "tritonfuzz" / "_data"
    assert {path.name for path in data.iterdir()} == {"corpus", "known.jsonl"}
    assert (data / "known.jsonl").read_bytes() == (ROOT / "reproducers/known.jsonl").read_bytes()
    seeds = {path.relative_to(data) for path in data.glob("corpus/*.py")}
    assert seeds == {path.relative_to(ROOT) for path in ROOT.glob("corpus/*.py")}


def test_the_wheel_runs_a_campaign(site, tmp_path):
    outside = {"cwd": tmp_path, "PYTHONPATH": str(site)}
    where = execute([sys.executable, "-c", "import tritonfuzz; print(tritonfuzz.__file__)"], **outside)
    assert where.stdout.startswith(str(site))
    options = ["--count", 2, "--seed", 0, "--jobs", 1, "--kernel", "cumsum_1d", "--device", "none"]
    done = tritonfuzz("run", *options, **outside)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    summary = summary_of(tmp_path / "campaign")
    assert (summary["variants"], summary["lanes"]["compile"]["passed"], summary["tool_errors"]) == (2, 2, 0)
