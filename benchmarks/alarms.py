"""What a GPU makes of the kinds of kernel that are hardest to get right, so that each alarm can be explained.

Two variants in five are in Gluon. Each of the others is generated around one rule of the families that are
listed at the top of this file. They are mutated as in a campaign, compiled, and launched on three input sets.
Each alarm is blamed as triage would begin to, and listed under its stage and operation. An alarm that is
blamed on a pass has IR that is right before it, by an evaluator that never saw the source. All others must be
read, so --keep stores their cases. With no GPU, the emulator takes the device's place.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tritonfuzz.case import Language
from tritonfuzz.choices import Choices
from tritonfuzz.commands.fuzz import Source
from tritonfuzz.commands.fuzz.variants import Drawn, Guide, draw, limited_to
from tritonfuzz.executors import Effort, Failure, Result
from tritonfuzz.executors.device import HANG
from tritonfuzz.executors.diagnosis import generalise
from tritonfuzz.executors.failure import COMPILE, EMULATOR
from tritonfuzz.generator.rules import RULES
from tritonfuzz.mutations import Variant
from tritonfuzz.oracle import DrawnInputs, Oracle, Policy, run_case
from tritonfuzz.oracle.run_case import Thrift
from tritonfuzz.reference import Capabilities
from tritonfuzz.stacks import Limits, Workers, probe
from tritonfuzz.triage.blaming import blame
from tritonfuzz.triage.records import dump_variant

from .harness import TARGET, Experiment, figure, list_problems, options_for_targets, problem, share, stacks

FAMILIES = {
    "cooperation": 6,
    "overlap": 2,
    "assembly": 4,
    "pointers": 4,
    "windows": 3,
    "operations": 3,
    "axes": 3,
    "conversions": 2,
    "scripts": 1,
    "scopes": 1,
    "debugging": 1,
    "production": 1,
    "specialisation": 1,
}
_GLUON_SHARE = 0.4
_LIMITS = Limits(compile_seconds=5)
_BLAME_SECONDS = 15


@dataclass(frozen=True)
class Trial:
    index: int
    is_gluon: bool = False
    was_launched: bool = False
    refusal: str = ""
    crash: str = ""
    alarm: str = ""
    was_late: bool = False
    """Whether a launch ran past its brief limit, and then always ended within the full one."""
    evidence: str = ""
    """The first wrong value and its source line, for whoever reads the alarm."""
    tool_error: str = ""


def draw_new_kind(choices: Choices, capabilities: Capabilities) -> Drawn:
    if choices.chance(_GLUON_SHARE) and Language.GLUON in capabilities.languages:
        return draw(
            choices, Source.GENERATED, limited_to(capabilities, frozenset([Language.GLUON])), (), Guide()
        )
    usable = [rule for rule in RULES if rule.is_available(capabilities) and not rule.rare]
    family = choices.weighted(
        {name: n for name, n in FAMILIES.items() if any(r.family == name for r in usable)}
    )
    rule = choices.weighted({rule.name: rule.weight for rule in usable if rule.family == family})
    only_tl = limited_to(capabilities, frozenset([Language.TL]))
    return draw(choices, Source.GENERATED, only_tl, (), Guide(rules=(rule,)))


def _try(index: int, variant: Variant, choices: Choices, oracle: Oracle) -> tuple[Trial, Variant]:
    runs = "device" if oracle.profile.device else EMULATOR
    inputs = DrawnInputs(oracle.inputs(variant.case), choices, 3)
    result = run_case(variant, oracle, Policy([COMPILE, runs], Thrift(choices)), inputs)
    verdicts = [each.verdict for each in result.verdicts]
    trial = Trial(
        index,
        is_gluon=variant.case.program.language is Language.GLUON,
        was_launched=any(each.ran_clean or each.failure for each in result.of(runs)),
        refusal=next((each.reason for each in verdicts if each.result is Result.UNSUPPORTED), ""),
    )
    for failure in result.failures:
        if failure.executor == COMPILE:
            return replace(trial, crash=f"{failure.identity.place}: {failure.identity.cause}"), variant
        if is_only_late(failure, oracle):
            return replace(trial, was_late=True), variant
        return _explained(trial, failure, oracle), Variant(failure.case, (), failure.case)
    return trial, variant


def is_only_late(failure: Failure, oracle: Oracle) -> bool:
    """A busy machine can use up a routine launch's limit, so a hang is run again, as triage would."""
    if failure.identity.place != HANG:
        return False
    executor = oracle.executor(failure.executor)
    build = executor.build(failure.case, failure.target)
    effort = Effort(repeats=executor.reruns)
    return executor.execute_alone(build, oracle.inputs(failure.case), effort).ran_clean


def _explained(trial: Trial, failure: Failure, oracle: Oracle) -> Trial:
    found = blame(failure, oracle.inputs(failure.case), oracle, time.time() + _BLAME_SECONDS, brief=True)
    where = found.culprit.operation if found.culprit else generalise(failure.message)
    wrong = found.wrong_value
    first = f"{wrong.line} gives {wrong.actual}, not {wrong.expected}. " if wrong else ""
    return replace(
        trial, alarm=f"{found.place}: {failure.symptom}, {where}", evidence=first + failure.message
    )


def measure(keep: Path | None, deadline: float, experiment: Experiment, indices: range) -> Iterator[Trial]:
    with Workers(experiment.stack, _LIMITS) as workers:
        oracle = Oracle(workers, experiment.profile)
        for index in indices:
            if time.time() > deadline:
                return
            choices, variant = experiment.choices(index), None
            try:
                variant = draw_new_kind(choices, oracle.capabilities).variant
                trial, variant = _try(index, variant, choices, oracle)
            except Exception as error:
                trial = Trial(index, tool_error=problem(error))
            workers.forget()
            if keep and variant and (trial.alarm or trial.refusal or trial.tool_error):
                stored = dump_variant(variant) | {"note": repr(trial)}
                (keep / f"{experiment.seed}-{index}.json").write_text(json.dumps(stored))
            yield trial


def report(trials: list[Trial]) -> bool:
    met = True
    for name, is_gluon in (("tl", False), ("Gluon", True)):
        own = [each for each in trials if each.is_gluon is is_gluon and not each.tool_error]
        met &= share(f"accepted, in {name}", sum(not each.refusal for each in own), len(own), 0.97)
        list_problems((each.index, each.refusal) for each in own)
        share("  crash the compiler", sum(bool(each.crash) for each in own), len(own))
        list_problems((each.index, each.crash) for each in own)
    launched = sum(each.was_launched for each in trials)
    share("alarms, of the variants that were launched", sum(bool(each.alarm) for each in trials), launched)
    list_problems(((each.index, each.alarm) for each in trials), in_full=True)
    share("launches that were late, and ended when run again", sum(t.was_late for t in trials), launched)
    errors = sum(bool(each.tool_error) for each in trials)
    met &= figure("tool errors", str(errors), "none", not errors)
    list_problems(((each.index, each.tool_error) for each in trials), in_full=True)
    return met


def main(argv: list[str]) -> int:
    options, met = options_for_targets(argv, __doc__, 500, ["the GPU's own", TARGET]), True
    for stack in stacks(options.triton):
        stack = replace(stack, device="none" if options.target else "auto")
        for targets in [[each] for each in options.target] if options.target else [[]]:
            with Workers(stack) as workers:
                profile = probe(workers, targets)
            print(
                f"Triton {profile.versions['Triton']}, {profile.targets[0]}, seed {options.seed}", flush=True
            )
            experiment = Experiment(stack, profile, options.seed, options.jobs, 1)
            measuring = partial(measure, options.keep, time.time() + options.seconds)
            met &= report(experiment.spread(measuring, options.count))
    return int(not met)
