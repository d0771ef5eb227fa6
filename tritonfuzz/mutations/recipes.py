"""Drawing, replaying and storing sequences of mutations."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any

from ..case import Case
from ..case.specialisation import is_documented, specialises_warps
from ..choices import Choices
from ..reference import Analysis, Capabilities, analyse
from .catalogue import MUTATIONS, SIMPLIFICATIONS
from .mutation import Mutation, NotApplicable, cluster_set_ups

_ATTEMPTS = 3
"""How many candidates of one mutation may decline before another mutation is drawn."""


@dataclass(frozen=True)
class Variant:
    base: Case
    recipe: tuple[Mutation, ...]
    case: Case
    """The base after the recipe."""


class _Draft:
    """A case with part of a recipe applied.

    Static analysis is rerun only after a step that may change types.
    """

    def __init__(self, base: Case, capabilities: Capabilities, keeps_documented: bool = False) -> None:
        self._keeps_documented = keeps_documented
        self.base, self.capabilities = base, capabilities
        self.case = replace(base, program=base.program.renumbered())
        self.recipe: list[Mutation] = []

    @cached_property
    def analysis(self) -> Analysis:
        return analyse(self.case, self.capabilities)

    def take(self, step: Mutation) -> bool:
        before = self.case
        try:
            after = step.apply(before, self.analysis)
        except NotApplicable:
            return False
        if self._keeps_documented and not is_documented(after):
            return False
        if cluster_set_ups(after) > cluster_set_ups(before):
            return False
        self.case = after
        self.recipe.append(step)
        if after.program is not before.program or after.launch.arguments is not before.launch.arguments:
            del self.analysis
        return True

    def take_one_of(self, kind: type[Mutation], choices: Choices) -> bool:
        candidates = list(kind.candidates(self.case, self.analysis))
        for _ in range(_ATTEMPTS):
            if not candidates:
                break
            candidate = choices.pick(candidates)
            if self.take(candidate.with_drawn_options(choices)):
                return True
            candidates = [other for other in candidates if other != candidate]
        return False

    def variant(self) -> Variant:
        return Variant(self.base, tuple(self.recipe), self.case)


def mutate(
    base: Case,
    capabilities: Capabilities,
    choices: Choices,
    steps: int,
    among: Iterable[type[Mutation]] | None = None,
) -> Variant:
    """Applies `steps` random mutations to the base, or fewer if none of `among` applies any more.

    Raises `Unevaluable` if the front end would refuse the base.
    """
    keeps_documented = not capabilities.undocumented and specialises_warps(base) and is_documented(base)
    draft = _Draft(base, capabilities, keeps_documented)
    kinds = MUTATIONS.values() if among is None else among
    weights = {kind: kind.weight for kind in kinds if kind.suits(base)}
    planned = [choices.weighted(weights) for _ in range(steps) if weights]
    for kind in sorted(planned, key=lambda kind: not kind.early):
        left = dict(weights)
        while not draft.take_one_of(kind, choices):
            del left[kind]
            if not left:
                return draft.variant()
            kind = choices.weighted(left)
    return draft.variant()


def replay(base: Case, recipe: Iterable[Mutation], capabilities: Capabilities) -> Variant:
    """Applies a recipe and skips the steps that do not apply, so that any sublist of a recipe is a recipe."""
    draft = _Draft(base, capabilities)
    for step in recipe:
        if step.is_candidate(draft.case, draft.analysis):
            draft.take(step)
    return draft.variant()


def dump_recipe(recipe: Iterable[Mutation]) -> list[dict[str, Any]]:
    return [{"mutation": step.name, **asdict(step)} for step in recipe]


def load_recipe(stored: Any) -> tuple[Mutation, ...]:
    """Raises ValueError, naming the cause, for anything that is not a stored recipe."""
    if not isinstance(stored, list):
        raise ValueError("a recipe is a list of steps")
    return tuple(_load_step(number, step) for number, step in enumerate(stored, 1))


def _load_step(number: int, stored: Any) -> Mutation:
    if not isinstance(stored, dict) or not isinstance(stored.get("mutation"), str):
        raise ValueError(f"step {number} of the recipe names no mutation")
    given = dict(stored)
    name = given.pop("mutation")
    if not (kind := (MUTATIONS | SIMPLIFICATIONS).get(name)):
        raise ValueError(f"step {number} of the recipe is an unknown mutation, {name!r}")
    where = f"step {number} of the recipe ({name})"
    types, options = {each.name: each.type for each in fields(kind)}, kind.options()
    if unknown := sorted(given.keys() - types.keys()):
        raise ValueError(f"{where} has no field {unknown[0]!r}")
    if missing := sorted(types.keys() - options.keys() - given.keys()):
        raise ValueError(f"{where} lacks the field {missing[0]!r}")
    for key, value in given.items():
        if type(value) is not types[key] or value not in options.get(key, (value,)):
            raise ValueError(f"{where} cannot have {value!r} as its {key}")
    return kind(**given)
