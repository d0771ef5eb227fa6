"""What tells one bug from another: how it fails, in which pass, and what its reduced kernel needs."""

from __future__ import annotations

import hashlib
import re
from dataclasses import asdict, dataclass
from typing import Any

from ..oracle import Failure, Identity, Kind
from ..reference import Dialect, survey
from .dead_code import without_dead_code
from .features import essential, features
from .passes.statements import only_writing

_SHARED = re.compile(r"\S+\.(h|inc): Assertion|'\S+' op |failed to legalize|\w+Error\b")
"""Messages of headers, verifiers and Python, which many bugs have in common."""


@dataclass(frozen=True)
class Signature:
    identity: Identity
    features: frozenset[str]
    blamed: str = ""
    """The pass at fault, or else the stage. Empty before triage."""

    @classmethod
    def of_suspect(cls, failure: Failure, dialect: Dialect) -> Signature:
        """Before reduction: every feature that reaches the wrong output."""
        case, bare = failure.case, cls(failure.identity, frozenset())
        if bare.decisive:
            return bare
        if failure.mismatch:
            case = without_dead_code(only_writing(case, failure.mismatch.buffer))
        return cls(failure.identity, features(case, survey(case, dialect)))

    @classmethod
    def of_reduced(cls, failure: Failure, dialect: Dialect, blamed: str) -> Signature:
        return cls(failure.identity, features(failure.case, survey(failure.case, dialect)), blamed)

    @property
    def decisive(self) -> bool:
        """Whether the identity alone tells the bug, as an assertion in one of Triton's passes does."""
        identity = self.identity
        if identity.kind is Kind.INTERPRETER:
            return bool(identity.standing or identity.cause)
        return bool(identity.cause) and not _SHARED.match(identity.cause)

    @property
    def essential(self) -> list[str]:
        return essential(self.features)

    @property
    def id(self) -> str:
        """The same for the same bug in every campaign."""
        identity = self.identity
        if identity.standing:
            return f"interpreter-{identity.standing}"
        key = repr(
            (identity.kind.value, self.blamed, identity.cause, [] if self.decisive else self.essential)
        )
        return f"{identity.kind}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"

    def may_explain(self, suspect: Signature) -> bool:
        if self.identity != suspect.identity:
            return False
        # Reducing a hang takes minutes, so others in the same stage wait until there is time to spare.
        return (
            self.decisive
            or self.identity.kind is Kind.COMPILE_HANG
            or set(self.essential) <= suspect.features
        )

    def dump(self) -> dict[str, Any]:
        return {**asdict(self.identity), "features": sorted(self.features), "blamed": self.blamed}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Signature:
        identity = Identity(Kind(stored["kind"]), stored["place"], stored["cause"], stored["standing"])
        return cls(identity, frozenset(stored["features"]), stored["blamed"])
