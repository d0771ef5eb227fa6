"""The whole of triage for one suspect."""

from dataclasses import dataclass, field

from ..case import Case
from ..mutations import Variant, replay
from ..oracle import Failure, Identity, Judge, Kind, Lane, Opinions
from ..oracle.standing import STANDING_FAULTS
from ..reference import evaluate
from .finding import Finding, Suspect
from .problem import Problem
from .reduce import shrink_case, shrink_recipe
from .signature import Signature
from .twin import find_twin

_RERUNS = {Lane.COMPILE: 3, Lane.DEVICE: 10, Lane.INTERPRETER: 1}


@dataclass(frozen=True, eq=False)
class Investigation:
    finding: Finding | None
    """None if the failure did not come back."""
    others: list[Suspect] = field(default_factory=list)
    """Different failures met on the way."""


def investigate(suspect: Suspect, judge: Judge, opinions: Opinions, deadline: float) -> Investigation:
    """Reduces until `deadline`, by `time.time()`. Raises `Disagreement` if our references differ."""
    if name := suspect.signature.identity.standing:
        return Investigation(_standing(name, judge))
    compiles = judge.compiles
    # A limit on processor time gives the same answer every time, and a slow one.
    hangs = suspect.failure.kind is Kind.COMPILE_HANG
    failures, runs = ([suspect.failure], 1) if hangs else _rerun(suspect.failure, judge)
    if not failures:
        return Investigation(None)
    repeats = 1 if len(failures) == runs else min(20, 3 * runs // len(failures))
    problem = Problem(judge, failures[0], deadline, repeats)
    variant = shrink_recipe(problem, suspect.variant)
    unreduced = problem.failure
    passing = _passing_parent(problem, variant)
    minimal = shrink_case(problem)
    if hangs and not _rerun(problem.failure, judge)[0]:
        # The reducer took slowness for a hang.
        problem, minimal = Problem(judge, unreduced, deadline), False
    failure, lane = problem.failure, problem.failure.kind.lane
    compiles = judge.compiles - compiles
    interprets = lane is Lane.DEVICE and not judge.profile.interpreter_problem
    finding = Finding(
        Signature.of_reduced(failure, judge.dialect),
        failure,
        evaluate(failure.case, judge.dialect),
        variant,
        passing,
        None if hangs else find_twin(problem, variant.recipe),
        (len(failures), runs),
        minimal,
        compiles,
        judge.interpret(failure.case, problem.evaluation) if interprets else None,
        opinions.jax(failure.case) if failure.mismatch else {},
        opinions.seed(variant.base) if failure.mismatch else None,
    )
    others = [
        Suspect(Signature.of_suspect(other, judge.dialect), Variant(other.case, (), other.case), other.target)
        for other in problem.others.values()
    ]
    return Investigation(finding, others)


def _rerun(failure: Failure, judge: Judge) -> tuple[list[Failure], int]:
    """The runs that failed in the same way, and the number of runs."""
    evaluation = evaluate(failure.case, judge.dialect)
    slow = failure.kind is Kind.COMPILE_HANG or failure.identity.place == "hang"
    runs = 1 if slow else _RERUNS[failure.kind.lane]
    again = (judge.retry(failure, failure.case, evaluation).failure for _ in range(runs))
    return [other for other in again if other and other.identity == failure.identity], runs


def _passing_parent(problem: Problem, variant: Variant) -> Case | None:
    if not variant.recipe:
        return None
    parent = replay(variant.base, variant.recipe[:-1], problem.dialect).case
    return parent if problem.passes(parent, evaluate(parent, problem.dialect)) else None


def _standing(name: str, judge: Judge) -> Finding | None:
    """A standing fault's witness is its reproducer."""
    fault = next(fault for fault in STANDING_FAULTS if fault.name == name)
    case = fault.witness
    evaluation = evaluate(case, judge.dialect)
    failure = judge.witness(fault)
    if failure is None:
        return None
    signature = Signature(Identity(Kind.INTERPRETER, standing=name), frozenset())
    return Finding(signature, failure, evaluation, Variant(case, (), case))
