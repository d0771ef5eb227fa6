"""A failure before triage, and after it."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field
from typing import Any

from ..case import Array, Case
from ..case.stored import dump_case, load_case
from ..mutations import Variant, dump_recipe, load_recipe
from ..oracle import Failure, Kind, Verdict
from ..oracle.standing import STANDING_FAULTS
from ..reference import Evaluation
from ..stacks import Target
from .signature import Signature
from .twin import Twin

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Suspect:
    """A failure that has been seen once, with all that is needed to see it again."""

    signature: Signature
    variant: Variant
    """With the inputs on which it failed."""
    target: Target | None

    @property
    def failure(self) -> Failure:
        return Failure(self.signature.identity, self.variant.case, self.target)

    def dump(self) -> dict[str, Any]:
        target = self.target and astuple(self.target)
        return {**dump_variant(self.variant), "signature": self.signature.dump(), "target": target}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Suspect:
        target = stored["target"] and Target(*stored["target"])
        return cls(Signature.load(stored["signature"]), load_variant(stored), target)


def dump_variant(variant: Variant) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "case": dump_case(variant.case),
        "base": dump_case(variant.base) if variant.recipe else None,
        "recipe": dump_recipe(variant.recipe),
    }


def load_variant(stored: Any) -> Variant:
    """Raises ValueError, naming the cause, for anything that is not a stored variant."""
    if not isinstance(stored, dict) or not {"format", "case", "base", "recipe"} <= stored.keys():
        raise ValueError("it is not a case that tritonfuzz stored")
    if stored["format"] != FORMAT:
        raise ValueError(f"it has format {stored['format']}, and this version reads {FORMAT}")
    case = load_case(stored["case"])
    return Variant(load_case(stored["base"]) if stored["base"] else case, load_recipe(stored["recipe"]), case)


@dataclass(frozen=True, eq=False)
class Finding:
    signature: Signature
    failure: Failure
    """The reduced case, and how it fails."""
    evaluation: Evaluation
    variant: Variant
    """Where it came from, with only the mutations that it needs."""
    passing: Case | None = None
    """That variant without its last mutation, if that passes."""
    twin: Twin | None = None
    rate: tuple[int, int] = (1, 1)
    """In how many runs it failed, out of how many."""
    minimal: bool = True
    """False if time ran out before the reducer had finished."""
    compiles: int = 0
    interpreter: Verdict | None = None
    jax: dict[str, Array] = field(default_factory=dict)
    """The reduced case's outputs by JAX."""
    seed: str | None = None
    """The seed whose own Python and JAX references agree with the reference on the unmutated case."""

    @property
    def title(self) -> str:
        identity, needs = self.signature.identity, ", ".join(self.signature.essential) or "a plain copy"
        if identity.standing:
            title = next(fault.title for fault in STANDING_FAULTS if fault.name == identity.standing)
            return f"Interpreter: {title}"
        match identity.kind:
            case Kind.COMPILE_CRASH:
                return f"Compiler crash in {identity.place}: {self.failure.message[:110]}"
            case Kind.COMPILE_HANG:
                return f"Compiler hang in {identity.place} with {needs}"
            case Kind.DEVICE_FAULT:
                return f"Device {identity.place or 'fault'} with {needs}"
            case Kind.INTERPRETER if identity.place:
                return f"Interpreter crash with {needs}: {self.failure.message[:110]}"
        subject = "Interpreter: wrong" if identity.kind is Kind.INTERPRETER else "Wrong"
        return f"{subject} result with {needs}"

    @property
    def suspect(self) -> Suspect:
        """The reduced failure in its stored form."""
        case = self.failure.case
        return Suspect(self.signature, Variant(case, (), case), self.failure.target)
