"""One variant through all three lanes."""

from collections import Counter
from dataclasses import dataclass, field

from ..case import Case
from ..choices import Choices
from ..mutations import Variant, changed_meaning
from ..oracle import Disagreement, Judge, Lane, Result, Verdict
from ..oracle.judge import Run
from ..reference import evaluate
from ..triage import Signature, Suspect
from .slowness import slow_suspects
from .variants import FURTHER_INPUTS, on_inputs_of, redrawn


@dataclass
class Trial:
    counts: Counter[str] = field(default_factory=Counter)
    """`<lane>/<result>`, `unsupported/<reason>`, `mutation/<name>`, `inputs`, ..."""
    suspects: list[Suspect] = field(default_factory=list)


def run_trial(variant: Variant, judge: Judge, choices: Choices | None) -> Trial:
    """With no `choices`, only the variant's own inputs run.

    Raises `Unevaluable` or `Disagreement` if the fault is ours, before Triton can be blamed for it.
    """
    trial, profile, dialect = Trial(), judge.profile, judge.dialect

    def note(lane: Lane, verdict: Verdict) -> None:
        trial.counts[f"{lane}/{verdict.result}"] += 1
        if verdict.result is Result.UNSUPPORTED:
            trial.counts[f"unsupported/{lane}: {verdict.reason}"] += 1
            trial.counts["unsupported"] |= lane is not Lane.INTERPRETER
        if failure := verdict.failure:
            signature = Signature.of_suspect(failure, dialect)
            trial.suspects.append(Suspect(signature, on_inputs_of(variant, failure.case), failure.target))

    def evaluated(case: Case) -> Run:
        return case, evaluate(case, dialect)

    runs = [evaluated(variant.case)]
    if variant.recipe and (change := changed_meaning(variant, evaluate(variant.base, dialect), runs[0][1])):
        raise Disagreement(f"a mutation changed the meaning: {change}")
    trial.counts.update(f"mutation/{step.name}" for step in variant.recipe)

    compiled = [judge.compile(variant.case, target) for target in profile.targets]
    for target, verdict in zip(profile.targets, compiled, strict=True):
        note(Lane.COMPILE, verdict)
        if verdict.code:
            trial.suspects += slow_suspects(variant, runs[0][1], target, verdict.code, judge, trial.counts)
    if not compiled and (refusal := judge.refusal(variant.case)):
        trial.counts.update(["unsupported", f"unsupported/front end: {refusal}"])
        return trial
    if compiled and all(verdict.result is Result.UNSUPPORTED for verdict in compiled):
        return trial
    launches = profile.device is not None and compiled[0].result is Result.PASSED
    if choices and launches:
        runs += [evaluated(redrawn(variant.case, choices, flavour)) for flavour in FURTHER_INPUTS]
    elif choices and choices.chance(0.5):
        runs = [evaluated(redrawn(variant.case, choices, choices.pick(FURTHER_INPUTS)))]
    if launched := launches and judge.launch(runs):
        note(Lane.DEVICE, launched)
        trial.counts["inputs"] += len(runs)
    if not profile.interpreter_problem:
        earlier = len(trial.suspects)
        verdict = judge.interpret(*(choices.pick(runs) if choices else runs[0]))
        note(Lane.INTERPRETER, verdict)
        if launched and _wrong_buffer(launched) and _wrong_buffer(launched) == _wrong_buffer(verdict):
            del trial.suspects[earlier:]  # A bug of the front end, which both lanes share.
    return trial


def _wrong_buffer(verdict: Verdict) -> str | None:
    failure = verdict.failure
    return failure.mismatch.buffer if failure and failure.mismatch and not failure.identity.standing else None
