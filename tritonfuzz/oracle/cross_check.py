"""Cross-checking the reference against JAX, and against a seed's own Python and JAX references."""

import itertools
import multiprocessing
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Self

import numpy as np

from ..case import Array, Case
from ..corpus import Seed, disagreement, load_seeds
from ..errors import Disagreement
from ..processes import follow_parent
from ..reference import Capabilities, evaluate
from ..reference.comparison import outside

_QUESTIONS_PER_CACHE = 25
_Question = Callable[[Case, Capabilities], dict[str, Array]]


class CrossCheck:
    """JAX lives in a process of its own, on the CPU, and starts when it is first asked."""

    def __init__(self, capabilities: Capabilities) -> None:
        self._capabilities = capabilities
        self._process: BaseProcess | None = None
        self._connection: Connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees JAX's memory. The next question starts it again."""
        if self._process:
            self._process.kill()
            self._process.join()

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

    def _ask(self, question: _Question, case: Case) -> dict[str, Array]:
        try:
            return self._exchange(question, case)
        except (EOFError, ConnectionError):
            self.close()  # It was killed, or Ctrl-C reached it while it was starting.
            return self._exchange(question, case)

    def _exchange(self, question: _Question, case: Case) -> dict[str, Array]:
        if self._process is None or not self._process.is_alive():
            self._connection, theirs = multiprocessing.Pipe()
            self._process = multiprocessing.get_context("spawn").Process(target=_answer, args=(theirs,))
            self._process.start()
            theirs.close()
        self._connection.send((question, case, self._capabilities))
        answer: dict[str, Array] | str = self._connection.recv()
        if isinstance(answer, str):
            raise RuntimeError(f"JAX could not evaluate the case:\n{answer}")
        return answer


def _seed_of(case: Case) -> Seed | None:
    named = (seed for seed in load_seeds() if case.origin == f"corpus:{seed.name}")
    return next((seed for seed in named if seed.is_kernel_of(case)), None)


def _answer(connection: Connection) -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    follow_parent()
    with suppress(EOFError, BrokenPipeError, ConnectionResetError):
        for asked in itertools.count(1):
            question, *arguments = connection.recv()
            try:
                answer = question(*arguments)
            except Exception:
                answer = traceback.format_exc()
            connection.send(answer)
            # JAX keeps a compiled program for every shape that it has seen.
            if not asked % _QUESTIONS_PER_CACHE and "jax" in sys.modules:
                sys.modules["jax"].clear_caches()


def _through_jax(case: Case, capabilities: Capabilities) -> dict[str, Array]:
    from ..reference.jax_backend import evaluate_with_jax

    return evaluate_with_jax(case, capabilities)


def _seed_in_jax(case: Case, capabilities: Capabilities) -> dict[str, Array]:
    seed = _seed_of(case)
    assert seed
    return seed.jax(case)
