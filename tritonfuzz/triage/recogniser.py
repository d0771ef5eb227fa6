"""Telling whether a finding is a bug that has been stored before, by any version and on any stack."""

import hashlib
import json
import math
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace

from ..executors import Effort, Failure, Kind, Stage, Symptom
from ..executors.failure import EMULATOR, INTERPRETER, IR
from ..oracle import Oracle
from ..reference import Unevaluable
from .dedup_key import DedupKey
from .features import listed
from .finding import Finding
from .investigate import finding_of
from .known import KnownBug

_HANG_SHARE = 0.25


class Recogniser:
    """A finding is a stored bug if that bug's own case shows the same cause on the present stack.

    So it does not matter that messages change between releases or keys between versions, and a bug that a
    release has fixed cannot hide a new one that looks like it.
    """

    def __init__(self, oracle: Oracle) -> None:
        self._oracle = oracle
        self._answers = oracle.workers.cache / "recognised"
        """What each bug's case shows on this stack. All runners of a machine share the folder."""

    def find(self, bugs: Sequence[KnownBug], key: DedupKey, failure: Failure) -> KnownBug | None:
        """`key` is that of the reduced `failure`."""
        alike = [bug for bug in bugs if _resembles(bug.key, key)]
        # Each costs compiles, so the likeliest come first. Among equals, the user's own list leads.
        alike.sort(key=lambda bug: (bug.key.cause != key.cause, bug.key.identity.cause != key.identity.cause))
        return next((bug for bug in alike if (now := self._now(bug, failure)) and _is_same(now, key)), None)

    def at_first_sight(
        self, bugs: Sequence[KnownBug], located: DedupKey, failure: Failure
    ) -> KnownBug | None:
        """Returns the bug that would explain an unreduced failure if it were a finding already.

        Only the bugs that were stored with a like cause are run. `find` knows the others after a reduction.
        """
        alike = [bug for bug in bugs if _goes_wrong_alike(bug.key, located)]
        alike.sort(key=lambda bug: (not bug.key.explains(located), not bug.key.may_explain(located)))
        possible: dict[KnownBug, DedupKey] = {}
        for bug in alike:
            if not (now := self._now(bug, failure)) or (now.is_minor and not located.is_minor):
                continue
            if _is_same(now, located) if located.decisive else now.explains(located):
                return bug
            if now.may_explain(located):
                possible[bug] = now
        return max(possible, key=lambda bug: len(possible[bug].details), default=None)

    def finding(self, bug: KnownBug, like: Failure) -> Finding | None:
        """Returns a finding that shows a bug by its own case, which is reduced already."""
        if not (failure := self._failure(bug, like)):
            return None
        finding = finding_of(failure, self._oracle, self._deadline(failure))
        return replace(finding, key=replace(finding.key, stored_id=bug.key.id))

    def _now(self, bug: KnownBug, like: Failure) -> DedupKey | None:
        """Returns the key that a bug's case has when it runs as another failure did, or None if it passes."""
        question = bug.stored + f"{like.executor} {like.target} {like.symptom is Symptom.REFUSAL}".encode()
        file = self._answers / hashlib.sha256(question).hexdigest()[:32]
        if not file.exists():
            key = self._blamed_again(bug, like)
            answer = key and {"key": key.dump(), "addresses": key.addresses}
            self._answers.mkdir(exist_ok=True)
            # Two runners may answer at once, so each stages a file of its own.
            (staged := self._answers / secrets.token_hex(8)).write_text(json.dumps(answer))
            staged.replace(file)
        if not (stored := json.loads(file.read_bytes())):
            return None
        return replace(DedupKey.load(stored["key"]), addresses=tuple(stored["addresses"]))

    def _blamed_again(self, bug: KnownBug, like: Failure) -> DedupKey | None:
        if not (failure := self._failure(bug, like)):
            return None
        if (bare := DedupKey(failure.identity)).decisive:
            return bare
        try:
            return finding_of(failure, self._oracle, self._deadline(failure), brief=True).key
        except Unevaluable:
            return None

    def _patience(self, like: Failure) -> float | None:
        """A known hang's case is a few lines, which no compiler that ends at all needs long for."""
        is_hang = like.symptom is Symptom.COMPILE_HANG
        return _HANG_SHARE * self._oracle.workers.limits.compile_seconds if is_hang else None

    def _deadline(self, failure: Failure) -> float:
        return time.time() + (self._patience(failure) or math.inf)

    def _failure(self, bug: KnownBug, like: Failure) -> Failure | None:
        oracle, record = self._oracle, bug.record
        inputs, effort = oracle.inputs(record.variant.case), Effort(seconds=self._patience(like))
        try:
            verdict = oracle.rerun(replace(like, step=record.step), inputs, effort)
            if verdict.did_not_run and (like.executor, bug.key.identity.executor) == (EMULATOR, IR):
                like = replace(like, identity=bug.key.identity)
                verdict = oracle.rerun(like, inputs)
            if verdict.did_not_run and like.executor == INTERPRETER:
                # A rerun asks the present target's front end, which may lack a type that the case has.
                interpreter = oracle.executor(INTERPRETER)
                verdict = interpreter.run(interpreter.build(inputs.case, None), [inputs], effort)
            if not verdict.failure and _may_show_elsewhere(bug, like):
                verdict = oracle.rerun(replace(like, target=record.target), inputs, effort)
        except Unevaluable:
            return None
        return verdict.failure if verdict.failure and verdict.failure.executor == like.executor else None


def _may_show_elsewhere(bug: KnownBug, like: Failure) -> bool:
    """One assertion of one pass is one bug on all of a vendor's GPUs, though its case may suit only some."""
    ours, theirs = like.target, bug.record.target
    is_sibling = bool(ours and theirs and ours != theirs and ours.backend == theirs.backend)
    return is_sibling and like.kind is Kind.COMPILE_CRASH and bug.key.decisive


def _goes_wrong_alike(known: DedupKey, located: DedupKey) -> bool:
    ours, theirs = located.identity, known.identity
    if not ours.is_of_a_kind_with(theirs):
        return False
    if located.decisive or located.addresses:
        return (ours.place, ours.cause) == (theirs.place, theirs.cause)
    if not located.culprit or ours.kind is Kind.SLOW_CODE:
        return False
    if not known.is_current:
        # What an earlier version stored has the pass or the message, but no operation.
        return known.blamed == located.blamed != located.stage or ours.cause == theirs.cause != ""
    return known.is_at_the_place_of(located) and _share_an_operation(known, located)


def _share_an_operation(known: DedupKey, found: DedupKey) -> bool:
    """A stored key may lack the detail that gives its operation a broader name."""
    ours, theirs = (key.culprit.operation if key.culprit else "" for key in (found, known))
    return ours == theirs or found.operation == known.operation


def _is_same(known: DedupKey, found: DedupKey) -> bool:
    if known.decisive and found.decisive:
        return replace(known.identity, executor=None) == replace(found.identity, executor=None)
    return known.is_same_bug(found)


def _resembles(known: DedupKey, found: DedupKey) -> bool:
    """Whether a stored bug is worth running. What was stored of it may be of another release."""
    ours, theirs = found.identity, known.identity
    if not ours.is_of_a_kind_with(theirs):
        return False
    if ours.kind is Kind.SLOW_CODE:
        return theirs == ours
    if ours.cause == theirs.cause != "":
        return True
    # A new crash that befalls many kernels may befall an old bug's too, so that alone says too little.
    if found.decisive != known.decisive:
        return False
    if found.decisive:
        return known.blamed == found.blamed or ours.place == theirs.place == "cubin"
    if not known.is_current and ours.kind not in (Kind.COMPILE_CRASH, Kind.COMPILE_HANG):
        return True
    if found.operation and _share_an_operation(known, found):
        return True
    if known.stage is found.stage is Stage.FRONT_END and ours.is_miscompile:
        return True  # Their operations say little, and their cases are the cheapest to run.
    is_pass = found.blamed != found.stage
    if not (known.is_current or is_pass):
        return ours.place == theirs.place
    return known.blamed == found.blamed and (is_pass or listed(known.features) == listed(found.features))
