"""What tells one bug from another: where the kernel first goes wrong, as execution shows it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Container, Sized
from dataclasses import dataclass, field, replace
from typing import Any

from ..executors import Blame, Culprit, Failure, Identity, Kind, Stage, Symptom, executor_class
from ..executors.blame import ACROSS_A_CALL, IN_SHARED_MEMORY, MISALIGNED, ON_THE_STACK, PADDED
from ..executors.diagnosis import INVALID_IR, internal_error
from ..executors.interpreter import LOOP_BOUND
from ..reference.gluon.names import is_as_in_tl
from .features import CONTROL_FLOW, EXTREME_BOUND, constructs, listed

_SHARED = re.compile(rf"\S+\.(h|inc): Assertion|{INVALID_IR}|failed to legalize|\w+Error\b|A signal was")
"""Messages of headers, the verifier and Python, which many bugs have in common."""
_GLUON_NAME = re.compile(r"\bgl\.(\w+)")
_PLAIN_ATOMIC = re.compile(r"`tl\.atomic_(add|and|or|xor|xchg)`")
"""The interpreter carries out all of these in one function."""
_ASSUMPTIONS = frozenset(["tl.assume", "gl.assume"])
_EFFECT = re.compile(r"[tg]l\.atomic_\w+")


@dataclass(frozen=True)
class DedupKey:
    identity: Identity
    features: frozenset[str] = frozenset()
    """The operations of its kernel. They stand in for the culprit where execution has found none."""
    blamed: str = ""
    """The pass at fault, or else the stage. It is empty before triage."""
    stage: Stage | None = None
    """None before triage, and in a key that a version stored which did not blame by execution."""
    culprit: Culprit | None = None
    kernel: str = ""
    """Before triage, a digest of the kernel, since nothing yet says that two failures are one bug."""
    stored_id: str = field(default="", compare=False)
    """The id that the bug had when it was first stored, which it keeps."""
    constructs: frozenset[str] | None = None
    """The forms of Python in a kernel that the front end miscompiles with no expression being wrong.

    Its operations then only make the bug visible. It is None for other failures, and where not stored.
    """
    addresses: tuple[int, ...] = field(default=(), compare=False)
    """As in `Blame`. They change with every build, so they are never stored and are no part of the cause."""

    @classmethod
    def of_unreduced(cls, failure: Failure) -> DedupKey:
        bare = cls(failure.identity)
        return bare if bare.decisive else cls(failure.identity, kernel=_digest(failure.case.program.text))

    @classmethod
    def of_blamed(cls, failure: Failure, blame: Blame, features: frozenset[str]) -> DedupKey:
        key = cls(
            failure.identity, features, blame.place, blame.stage, blame.culprit, addresses=blame.addresses
        )
        return replace(key, constructs=constructs(failure.case)) if key._needs_constructs else key

    @property
    def _needs_constructs(self) -> bool:
        return self.stage is Stage.FRONT_END and self.identity.is_miscompile and self.culprit is None

    @property
    def decisive(self) -> bool:
        """Whether the identity alone tells the bug, as an assertion in one of Triton's passes does."""
        identity = self.identity
        if identity.kind is Kind.INTERPRETER:
            return bool(identity.known_bug) or identity.place == LOOP_BOUND
        if identity.kind is not Kind.COMPILE_CRASH:
            return bool(identity.known_bug or identity.cause)
        if internal_error(identity.cause):
            return True
        return bool(identity.cause) and not _SHARED.match(identity.cause)

    @property
    def is_current(self) -> bool:
        """Whether its cause can be compared with others. If not, its case has to be blamed again."""
        if self._needs_constructs and self.constructs is None:
            return False
        return self.decisive or self.stage is not None

    @property
    def is_minor(self) -> bool:
        return self.identity.is_minor

    def is_harmless(self, seen_in: Sized) -> bool:
        """What did no harm in emulation may have done some on a GPU, if another executor has seen it too."""
        return self.is_minor and len(seen_in) <= 1

    @property
    def _place(self) -> tuple[str, str, str]:
        """A miscompile is one bug in any executor, be it seen as a wrong value, a fault or a race."""
        identity, kind = self.identity, self.identity.kind
        if identity.known_bug:
            return kind.value, "", identity.known_bug
        if kind is Kind.SLOW_CODE:
            return kind.value, identity.place, identity.cause
        if identity.place == "cubin":  # It is one bug whoever is blamed for what ptxas refuses.
            return kind.value, Stage.PTXAS.value, identity.cause
        if kind is Kind.INTERPRETER and self.culprit:
            return kind.value, self.blamed, ""
        if self.culprit and self.culprit.details == ON_THE_STACK and not self.decisive:
            return kind.value, "", identity.cause
        return (Kind.WRONG_RESULT if identity.is_miscompile else kind).value, self.blamed, identity.cause

    @property
    def details(self) -> frozenset[str]:
        """The culprit's details. Where a pass only garbles the IR, the kinds of control flow count too.

        Such a pass has a rule for each kind of region, and so a bug for each. What it concludes from an
        assumption is a rule of its own too, and so is its arithmetic on a loop's bounds, which may overflow.
        """
        if self.culprit is None:
            return frozenset()
        details, flow = self.culprit.details, self.features & CONTROL_FLOW
        if self.identity.is_miscompile and not self.culprit.operation:
            assumed = {"an assumption"} if self.features & _ASSUMPTIONS else set()
            return details | flow | assumed | (self.features & {EXTREME_BOUND})
        return details | flow if self.identity.cause == INVALID_IR else details

    @property
    def cause(self) -> str:
        """What all failures of one bug have in common once they are reduced, on any release."""
        if self.decisive:
            return repr((*self._place, []))
        if self.culprit:
            return repr((*self._place, self.operation, sorted(self.details)))
        features = frozenset(map(self._by_its_code, self.features))
        if self.constructs:  # Any side effect would show that such a form is evaluated twice, or out of turn.
            features = self.constructs | {each for each in features if not _EFFECT.fullmatch(each)}
        return repr((*self._place, listed(features)))

    @property
    def operation(self) -> str:
        """The culprit's operation under the name that its bug has in every kernel, or nothing."""
        if any(each.endswith(ACROSS_A_CALL) for each in self.details):
            return "a call"  # The compiler orders a callee's accesses as a whole, whatever they are.
        if PADDED in self.details:
            return "an access"  # Loads and stores work out a padded buffer's addresses with the same code.
        if self._is_too_wide:
            return "an access"  # Global loads and stores ask the same code how wide they may be.
        return self._by_its_code(self.culprit.operation) if self.culprit else ""

    @property
    def _is_too_wide(self) -> bool:
        """Whether the lowering has made a plain access to global memory wider than its alignment."""
        is_plain = bool(self.culprit and self.culprit.operation in ("a load", "a store"))
        is_global = IN_SHARED_MEMORY not in self.details
        return self.stage is Stage.LOWERING and is_plain and is_global and MISALIGNED in self.details

    def _by_its_code(self, name: str) -> str:
        """Gives one name to operations that share their code at the blamed stage."""
        if self.stage is Stage.INTERPRETER and _PLAIN_ATOMIC.fullmatch(name):
            return "`tl.atomic_add`"
        if self.stage is not Stage.FRONT_END:
            return name
        return _GLUON_NAME.sub(lambda found: f"tl.{found[1]}" if is_as_in_tl(found[1]) else found[0], name)

    @property
    def broad_cause(self) -> str:
        """The cause without its details, which the rest of an unreduced kernel may add to."""
        return repr((*self._place, self.identity.place if self.decisive else self.first_wrong[1]))

    @property
    def first_wrong(self) -> tuple[str, str]:
        """The pass or the stage, and the operation if one is known."""
        return self.blamed, self.operation

    @property
    def id(self) -> str:
        if self.identity.known_bug:
            return f"interpreter-{self.identity.known_bug}"
        return self.stored_id or f"{self.identity.kind}-{_digest(self.cause)[:8]}"

    def id_apart_from(self, taken: Container[str]) -> str:
        """Returns an id for a bug that is none of those that have these ids.

        A stored bug keeps its id after it is fixed, or after blame has learnt to tell it from its siblings.
        A new bug's cause may then hash to that id.
        """
        id = self.id
        while id in taken:
            id = f"{self.identity.kind}-{_digest(id)[:8]}"
        return id

    def is_same_bug(self, other: DedupKey) -> bool:
        """Compares the keys of two reduced failures."""
        is_comparable = self.is_current and other.is_current
        return (is_comparable and self.cause == other.cause) or self.crashes_alike(other)

    def crashes_alike(self, other: DedupKey) -> bool:
        """Whether both have crashed in this run with one message, at the same addresses."""
        return bool(self.addresses) and (self.addresses, self.identity) == (other.addresses, other.identity)

    def explains(self, unreduced: DedupKey) -> bool:
        """Whether a failure shows, as it is, that it is this finding's bug."""
        if self.identity.known_bug or unreduced.identity.known_bug:
            return self.identity.known_bug == unreduced.identity.known_bug
        if self.decisive:
            return self.identity == unreduced.identity
        if self.crashes_alike(unreduced):
            return True
        is_named = bool(self.culprit and self.culprit.operation)
        return is_named and self.may_explain(unreduced) and self.details == unreduced.details

    def is_at_the_place_of(self, other: DedupKey) -> bool:
        return self._place == other._place

    def may_explain(self, unreduced: DedupKey) -> bool:
        """Whether the same operation goes wrong first. Only a reduction tells if its other details matter."""
        if not (self.culprit and unreduced.culprit and self.is_at_the_place_of(unreduced)):
            return self.crashes_alike(unreduced)
        return self.operation == unreduced.operation and self.details <= unreduced.details

    def dump(self) -> dict[str, Any]:
        identity, culprit = self.identity, self.culprit
        dumped = {
            "kind": identity.kind.value,
            "executor": identity.executor,
            "symptom": identity.symptom.value,
            "place": identity.place,
            "cause": identity.cause,
            "standing": identity.known_bug,
            "features": sorted(self.features),
            "blamed": self.blamed,
        }
        optional = {
            "stage": self.stage and self.stage.value,
            "culprit": culprit and [culprit.operation, *sorted(culprit.details)],
            "kernel": self.kernel,
            "id": self.stored_id,
        }
        if self.constructs is not None:
            dumped["constructs"] = sorted(self.constructs)
        return dumped | {name: value for name, value in optional.items() if value}

    @classmethod
    def load(cls, stored: dict[str, Any], id: str = "") -> DedupKey:
        """`id` is the one under which it was stored, where that is known."""
        executor, symptom = _executor_and_symptom(stored)
        identity = Identity(executor, symptom, stored["place"], stored["cause"], stored["standing"])
        stage, culprit = stored.get("stage"), stored.get("culprit")
        return cls(
            identity,
            frozenset(stored["features"]),
            stored["blamed"],
            stage and Stage(stage),
            culprit and Culprit(culprit[0], frozenset(culprit[1:])),
            stored.get("kernel", ""),
            id or stored.get("id", ""),
            frozenset(stored["constructs"]) if "constructs" in stored else None,
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


_BY_STORED_KIND = {
    Kind.WRONG_RESULT: ("device", Symptom.WRONG_RESULT),
    Kind.DEVICE_FAULT: ("device", Symptom.FAULT),
    Kind.COMPILE_CRASH: ("compile", Symptom.COMPILE_CRASH),
    Kind.COMPILE_HANG: ("compile", Symptom.COMPILE_HANG),
    Kind.INTERPRETER: ("interpreter", Symptom.WRONG_RESULT),
    Kind.SLOW_CODE: ("performance", Symptom.SLOW_CODE),
    Kind.KERNEL_BUG: (None, Symptom.INVALID_KERNEL),
}
"""A stored key with no executor was written when each kind had only one."""


def _executor_and_symptom(stored: dict[str, Any]) -> tuple[str | None, Symptom]:
    if "executor" in stored:
        return stored["executor"] and executor_class(stored["executor"]).name, Symptom(stored["symptom"])
    kind = Kind(stored["kind"])
    executor, symptom = _BY_STORED_KIND[kind]
    return executor, Symptom.FAULT if kind is Kind.INTERPRETER and stored["place"] else symptom
