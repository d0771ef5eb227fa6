"""Cross-checking the reference against JAX, and against a seed's own Python and JAX references."""

from collections.abc import Callable
from typing import Self, TypeAlias

import numpy as np

from ..case import Array, Case
from ..corpus import Seed, disagreement, load_seeds
from ..errors import Disagreement
from ..reference import Capabilities, evaluate
from ..reference.comparison import outside
from .jax_processes import JaxAnswer, JaxProcesses, JaxQuestion

AskJax: TypeAlias = Callable[[JaxQuestion], JaxAnswer | None]


class CrossCheck:
    def __init__(self, capabilities: Capabilities, ask: AskJax | None = None) -> None:
        """`ask` reaches the `JaxProcesses` that the machine shares. Without it, this has its own."""
        self._capabilities, self._own = capabilities, JaxProcesses()
        self._ask_jax = ask or self._own.ask
        self.cpu_seconds = 0.0
        """The processor time that JAX has taken for all questions so far."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._own.close()

    def jax(self, case: Case) -> dict[str, Array]:
        """Returns the case's outputs by JAX.

        Raises `Disagreement` if they are outside the reference's bounds.
        """
        outputs = self._ask(_through_jax, case)
        for name, expected in evaluate(case, self._capabilities).outputs.items():
            if (wrong := outside(case.launch.buffers[name].dtype, expected, outputs[name])).any():
                index = np.flatnonzero(wrong)[0]
                ours, theirs = expected.values.flat[index], outputs[name].flat[index]
                raise Disagreement(f"the reference gives {ours} for {name}[{index}], and JAX gives {theirs}")
        return outputs

    def seed(self, case: Case) -> str | None:
        """Holds an unmutated case to its seed's Python and JAX references, and returns the seed's name."""
        seed = _seed_of(case)
        if seed is None:
            return None
        evaluation = evaluate(case, self._capabilities)
        for language, outputs in (("Python", seed.python(case)), ("JAX", self._ask(_seed_in_jax, case))):
            if difference := disagreement(case, evaluation, outputs):
                raise Disagreement(f"the {language} reference of the seed {seed.name} differs: {difference}")
        return seed.name

    def _ask(
        self, function: Callable[[Case, Capabilities], dict[str, Array]], case: Case
    ) -> dict[str, Array]:
        if (answer := self._ask_jax(JaxQuestion(function, case, self._capabilities))) is None:
            raise ConnectionError("JAX's process was killed")
        self.cpu_seconds += answer.cpu_seconds
        if isinstance(answer.outputs, str):
            raise RuntimeError(f"JAX could not evaluate the case:\n{answer.outputs}")
        return answer.outputs


def _seed_of(case: Case) -> Seed | None:
    named = (seed for seed in load_seeds() if case.origin == f"corpus:{seed.name}")
    return next((seed for seed in named if seed.is_kernel_of(case)), None)


def _through_jax(case: Case, capabilities: Capabilities) -> dict[str, Array]:
    from ..reference.jax_backend import evaluate_with_jax

    return evaluate_with_jax(case, capabilities)


def _seed_in_jax(case: Case, capabilities: Capabilities) -> dict[str, Array]:
    seed = _seed_of(case)
    assert seed
    return seed.jax(case)
