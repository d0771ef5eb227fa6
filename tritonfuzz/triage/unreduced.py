"""Findings that do not come from the reducer: a known bug's probe, and failures reported as they stand."""

from dataclasses import replace

from ..executors import Failure, Identity
from ..executors.interpreter import InterpreterExecutor
from ..executors.interpreter.known_bugs import known_interpreter_bug
from ..mutations import Variant
from ..oracle import CrossCheck, Oracle
from .dedup_key import DedupKey
from .finding import Finding
from .investigate import finding_of, reproduce
from .records import FailureRecord


def probe_finding(identity: Identity, oracle: Oracle) -> Finding | None:
    """Returns the finding of a known interpreter bug, whose reproducer is that bug's own probe."""
    bug = known_interpreter_bug(identity.known_bug)
    failure = InterpreterExecutor(oracle.toolchain).probe(bug)
    if failure is None:
        return None
    key = DedupKey(Identity(failure.executor, failure.symptom, known_bug=bug.name))
    return Finding(key, failure, oracle.inputs(bug.probe), Variant(bug.probe, (), bug.probe))


def as_it_stands(
    record: FailureRecord, oracle: Oracle, cross_check: CrossCheck, deadline: float
) -> Finding | None:
    """Returns a finding with no reduction, or None if the failure does not come back."""
    finding = unreduced_finding(record.failure, oracle, deadline)
    if finding is None:
        return None
    outputs = cross_check.jax(finding.failure.case) if finding.failure.mismatch else {}
    return replace(finding, variant=record.variant, jax=outputs)


def unreduced_finding(failure: Failure, oracle: Oracle, deadline: float) -> Finding | None:
    """A compiler's failure needs no expected values, so this serves a kernel beyond the reference too."""
    failures, runs = reproduce(failure, oracle)
    if not failures:
        return None
    return replace(finding_of(failures[0], oracle, deadline), rate=(len(failures), runs), minimal=False)
