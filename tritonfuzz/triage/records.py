"""Failures and findings in the form in which they are stored, and passed between processes."""

from __future__ import annotations

import json
import re
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

from ..case import Case
from ..case.inputs import copy_inputs
from ..case.stored import dump_case, load_case
from ..costs.siblings import reparsed
from ..errors import CannotRun
from ..executors import Failure, Kind
from ..files import DAMAGE, describe_damage, require_format
from ..mutations import Mutation, Variant, dump_recipe, load_recipe
from ..stacks import Target
from .dedup_key import DedupKey
from .priority import Facts

FORMAT = 1
_ID = re.compile(rf"({'|'.join(Kind)})-[0-9a-f]{{8}}")


@dataclass(frozen=True, eq=False)
class FailureRecord:
    """A failure that has been seen once, with all that is needed to see it again."""

    key: DedupKey
    variant: Variant
    """The variant, with the inputs on which it failed."""
    target: Target | None
    best: Case | None = None
    """How far an earlier reduction came."""
    step: Mutation | None = None
    """For slow code, the mutation that turns the case into its sibling."""
    seen_in: tuple[str, ...] = ()
    """The executors that have shown the failure, where more than its own has been asked."""

    @classmethod
    def of(cls, failure: Failure, origin: Variant | None = None) -> FailureRecord:
        """`origin` is the variant that was run. The failure may be on other inputs, or in a sibling."""
        case = failure.case
        if origin is None or (failure.gap and case.program.text != origin.case.program.text):
            variant = Variant(case, (), case)
        else:
            variant = replace(
                origin, base=origin.base if failure.gap else copy_inputs(origin.base, case), case=case
            )
        return cls(DedupKey.of_unreduced(failure), variant, failure.target, step=failure.step)

    @property
    def failure(self) -> Failure:
        return Failure(self.key.identity, self.best or self.variant.case, self.target, step=self.step)

    def dump(self) -> dict[str, Any]:
        step = self.step and reparsed(self.failure.case, self.step)[1]
        return dump_variant(self.variant) | {
            "signature": self.key.dump(),
            "target": self.target and astuple(self.target),
            "best": self.best and dump_case(self.best),
            **({"step": dump_recipe([step])} if step else {}),
            **({"seen_in": list(self.seen_in)} if self.seen_in else {}),
        }

    @classmethod
    def load(cls, stored: dict[str, Any], id: str = "") -> FailureRecord:
        """`id` is the one under which a finding was stored. Format 1 did not always record it."""
        target = stored["target"] and Target(*stored["target"])
        best = stored["best"] and load_case(stored["best"])
        step = next(iter(load_recipe(stored.get("step", []))), None)
        seen_in = tuple(stored.get("seen_in", ()))
        return cls(DedupKey.load(stored["signature"], id), load_variant(stored), target, best, step, seen_in)


@dataclass(frozen=True)
class FindingRecord:
    """A finding's entry in the list of a campaign or a check."""

    id: str
    title: str
    key: DedupKey
    statements: int
    size: int
    """The length of its kernel, in characters."""
    triton: str
    """The version on which it was found."""
    new: bool
    """It is false for a known bug, and once a run has shown the finding in its summary."""
    known: str
    """Where the bug is recorded already, if it is."""
    hits: int = 0
    stack: str = ""
    """The stack on which it was found, as `StackId` prints it. The store fills it in."""
    seen_in: tuple[str, ...] = ()
    """The executors that have shown it. If it is empty, only that of its key has."""
    facts: Facts = Facts()  # noqa: RUF009

    @classmethod
    def of(cls, key: DedupKey, title: str, case: Case, triton: str, known: str = "") -> FindingRecord:
        program = case.program
        return cls(key.id, title, key, len(program.statements), len(program.text), triton, not known, known)

    @property
    def is_harmless(self) -> bool:
        return self.key.is_harmless(self.seen_in)

    def is_better_than(self, other: FindingRecord) -> bool:
        """Whether it is worth a new report: it alone shows harm, is reduced or is silent, or is shorter."""
        if self.is_harmless != other.is_harmless:
            return other.is_harmless
        if self.key.is_minor != other.key.is_minor:
            return other.key.is_minor
        if self.facts.unfinished != other.facts.unfinished:
            return other.facts.unfinished
        ours, theirs = (each.key.identity.kind is Kind.DEVICE_FAULT for each in (self, other))
        if ours != theirs:
            return theirs
        return self.size < 0.85 * other.size

    @property
    def folder(self) -> str:
        return f"findings/{self.id}"

    @property
    def reproducer(self) -> str:
        """The path of its script. A bug in a user's kernel has only a report."""
        return f"{self.folder}/{'repro.py' if self.key.identity.executor else 'report.md'}"


def dump_variant(variant: Variant) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "case": dump_case(variant.case),
        "base": dump_case(variant.base) if variant.recipe else None,
        "recipe": dump_recipe(variant.recipe),
    }


def load_variant(stored: Any) -> Variant:
    """Raises `ValueError`, naming the cause, for anything that is not a stored variant."""
    if not isinstance(stored, dict) or not {"format", "case", "base", "recipe"} <= stored.keys():
        raise ValueError("it is not a case that tritonfuzz stored")
    require_format(stored, FORMAT)
    case = load_case(stored["case"])
    return Variant(load_case(stored["base"]) if stored["base"] else case, load_recipe(stored["recipe"]), case)


@dataclass(frozen=True)
class StoredCase:
    variant: Variant
    record: FailureRecord | None
    """How it failed, if it was stored as a failure."""


def load_stored(path: Path) -> StoredCase:
    """Reads a finding's folder, a script that tritonfuzz wrote, or the JSON file beside one."""
    file = path / "repro.json" if path.is_dir() else path.with_suffix(".json")
    if path.name == "report.md":
        file = path.with_name("repro.json")
    if not file.is_file():
        raise CannotRun(f"Cannot use {path} without {file.name}, which tritonfuzz writes beside each script.")
    try:
        stored = json.loads(file.read_bytes())
        variant = load_variant(stored)
        return StoredCase(
            variant, FailureRecord.load(stored, _id_beside(file)) if "signature" in stored else None
        )
    except DAMAGE as error:
        raise CannotRun(f"Cannot read {file}: {describe_damage(error)}.") from error


def _id_beside(file: Path) -> str:
    """Reads a finding's id from the name of its pytest module, or else from that of its folder."""
    tests = [each.stem.removeprefix("test_").replace("_", "-") for each in file.parent.glob("test_*.py")]
    names = [*tests[:1], file.resolve().parent.name] if file.name == "repro.json" and len(tests) < 2 else []
    return next((found[0] for found in map(_ID.match, names) if found), "")
