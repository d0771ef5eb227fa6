"""The architecture page quotes code and names functions, which must be those of this version."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def test_the_example_executor_is_the_one_that_is_tested():
    assert f"```python\n{(ROOT / 'tests/executors/toy.py').read_text(encoding='utf-8')}```" in PAGE


def test_each_step_of_the_walk_names_a_definition():
    steps = re.findall(r"^\| \d+\. \w+ \| `(\S+)`: `(\w+)`", PAGE, re.M)
    assert steps
    for file, name in steps:
        source = (ROOT / "tritonfuzz" / file).read_text(encoding="utf-8")
        assert re.search(rf"\b(def|class) {name}\b", source), (file, name)
