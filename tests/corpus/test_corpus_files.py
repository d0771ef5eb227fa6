"""Reading a seed file, and holding its references to the evaluator."""

import pickle
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tritonfuzz
from tritonfuzz.case import Constexpr, Scalar
from tritonfuzz.case.inputs import Flavour, draw_inputs
from tritonfuzz.choices import SeededChoices
from tritonfuzz.corpus import disagreement, load_seed, load_seeds
from tritonfuzz.errors import CannotRun
from tritonfuzz.reference import Capabilities, evaluate

ROOT = Path(tritonfuzz.__file__).parent.parent
MANUAL = (ROOT / "docs" / "corpus.md").read_text()
EXAMPLE = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def example(tmp_path):
    """Loads the manual's example, with pieces of its text replaced."""

    def load(*edits):
        text = EXAMPLE
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        (path := tmp_path / "example.py").write_text(text)
        return load_seed(path)

    return load


def draw(seed, flavour=Flavour.EXACT):
    cases = (seed.draw(SeededChoices(index), Capabilities()) for index in range(100))
    return draw_inputs(next(case for case in cases if case.launch["n"].value > 99), SeededChoices(), flavour)


def verdict(case, outputs):
    return disagreement(case, evaluate(case, Capabilities()), outputs)


def run_python(code, folder):
    result = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@pytest.mark.parametrize("flavour", Flavour)
def test_the_example_in_the_manual_is_a_seed(example, flavour):
    seed = example()
    case = draw(seed, flavour)
    assert verdict(case, seed.python(case)) is None
    assert verdict(case, seed.jax(case)) is None


def test_a_plain_number_is_a_constexpr_where_the_kernel_says_so(example):
    launch = draw(example(("space.block(n, steps=8)", "64"))).launch
    assert launch["BLOCK"] == Constexpr("BLOCK", 64)
    assert isinstance(launch["n"], Scalar)


def test_an_installed_corpus_needs_neither_triton_nor_jax(tmp_path):
    shutil.copytree(ROOT / "tritonfuzz", tmp_path / "tritonfuzz")
    shutil.copytree(ROOT / "corpus", tmp_path / "tritonfuzz" / "_data" / "corpus")
    code = """
import sys
from tritonfuzz.choices import SeededChoices
from tritonfuzz.reference import Capabilities, TargetCapabilities
from tritonfuzz.corpus import load_seeds
targets = [TargetCapabilities(name, 32) for name in ("cuda:90", "cuda:100")]
capabilities = Capabilities(targets=(*targets, TargetCapabilities("hip:gfx942", 64)))
for seed in load_seeds():
    assert "_data" in seed.path.parts
    seed.python(seed.draw(SeededChoices(), capabilities))
    print(seed.name)
assert not {"jax", "torch", "triton"} & sys.modules.keys()
"""
    assert run_python(code, tmp_path) == [seed.name for seed in load_seeds()]


def test_a_seed_file_is_an_ordinary_triton_module():
    code = """
import runpy, triton
from tritonfuzz.corpus import load_seeds
for seed in load_seeds():
    assert isinstance(runpy.run_path(str(seed.path))[seed.name], triton.KernelInterface)
    print(seed.program.kernel.name)
"""
    assert run_python(code, ROOT) == [seed.name for seed in load_seeds()]


def test_a_seed_travels_to_another_process():
    seed = load_seeds()[0]
    assert pickle.loads(pickle.dumps(seed)).program.text == seed.program.text


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("def launch(space):", "def launch(space)", "SyntaxError"),
        ("@triton.jit\n", "", "no @triton.jit or @gluon.jit function"),
        ("@triton.jit\n", "@gluon.jit\n", "a Gluon seed lists its TARGETS"),
        ("def in_jax", "def with_jax", "no function in_jax"),
        ("def in_python(x,", "def in_python(z,", "in_python takes z"),
        ("import numpy as np", "import numpy as np\nNEEDS = 'gather'", "NEEDS is not a tuple"),
        ("import numpy as np", "import numpy as np\nnp.missing", "AttributeError"),
        ("        n=n,\n", "        size=n,\n", "do not both have n, size"),
        ("BLOCK: tl.constexpr", "BLOCK", "BLOCK is a constexpr in only one"),
        ('"cdiv(n, BLOCK)"', '"cdiv(n, TILE)"', "TILE"),
        ('"cdiv(n, BLOCK)",', "", "one to three axes"),
        ("space.block(n, steps=8)", "space.block(2000, high=4)", "do not cover 2000"),
    ],
)
def test_a_malformed_seed_is_named_with_the_cause(example, old, new, cause):
    with pytest.raises(CannotRun, match=rf"example\.py is malformed: .*{cause}"):
        draw(example((old, new)))


def test_a_wrong_python_reference_is_noticed(example):
    seed = example(("for i in range(n)", "for i in range(n - 1)"))
    case = draw(seed, Flavour.RANDOM)
    last = case.launch["n"].value - 1
    assert verdict(case, seed.python(case)).startswith(f"out_ptr[{last}] is 0.0, but the evaluator gives")


def test_a_wrong_jax_reference_is_noticed(example):
    seed = example(("jnp.square(", "jnp.abs("))
    case = draw(seed)
    assert verdict(case, seed.jax(case))


def test_there_is_no_tolerance_for_a_reference_that_skips_a_rounding(example):
    seed = example(("float32, float16", "float16,"), ("x[i] - y[i]", "np.float64(x[i]) - y[i]"))
    case = draw(seed, Flavour.RANDOM)
    assert verdict(case, seed.python(case))


def test_a_missing_or_misshapen_output_is_a_disagreement(example):
    case = draw(example())
    assert "no result of shape" in verdict(case, {})
    assert "no result of shape" in verdict(case, {"out_ptr": np.zeros(1)})


def test_nan_matches_only_nan_and_zero_matches_either_zero(example):
    seed = example()
    case = draw(seed)
    x, y = case.launch["x_ptr"].data.copy(), case.launch["y_ptr"].data
    x[:3] = np.nan, np.inf, y[2]
    case = case.with_arguments(replace(case.launch["x_ptr"], data=x))
    out = seed.python(case)["out_ptr"]
    for start, agrees in [
        ((-np.nan, np.inf, -0.0), True),
        ((1, np.inf, 0), False),
        ((np.nan, -np.inf, 0), False),
        ((np.nan, np.inf, np.nan), False),
    ]:
        out[:3] = start
        assert (verdict(case, {"out_ptr": out}) is None) == agrees


def test_a_reference_leaves_the_case_as_it_was():
    seed = next(seed for seed in load_seeds() if seed.name == "swiglu")
    case = seed.draw(SeededChoices(), Capabilities())
    before = case.launch["gate_ptr"].data.copy()
    assert (seed.python(case)["gate_ptr"] != before).any()
    assert (case.launch["gate_ptr"].data == before).all()
