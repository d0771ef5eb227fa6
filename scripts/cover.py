"""Chooses the kernels with which `diff` begins: a few hundred that between them have most forms of IR.

    python -m scripts.cover --triton 3.9.0 --target cuda:90 --count 5000

It draws unguided variants, compiles each to its optimised TTGIR, and takes in turn the one that adds the most
features for its time. It replaces that target's file in tritonfuzz/commands/fuzz/covers.
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchmarks.harness import Experiment, stacks
from tritonfuzz.case import Language
from tritonfuzz.commands.fuzz import Source
from tritonfuzz.commands.fuzz.cover import write_cover
from tritonfuzz.commands.fuzz.coverage import code_features
from tritonfuzz.commands.fuzz.variants import MOST_STATEMENTS, draw_variant, pack
from tritonfuzz.executors import Build, Toolchain
from tritonfuzz.stacks import Workers, probe
from tritonfuzz.stacks.pipeline import Alteration

_KERNELS = 300
_MOST_SECONDS, _FIXED_SECONDS = 1, 0.03
_MOST_BYTES = 4000
_OPERATION_WORTH, _FORM_WORTH = 16, 4
"""An operation, and then its types or its attributes, count for more than the layout that it has."""
_LANGUAGE_WORTHS = {Language.TL: 8, Language.GLUON: 1}
"""Gluon skips most passes, so a form in it does not stand for the same form in `tl`."""


@dataclass(frozen=True)
class Candidate:
    packed: bytes
    worths: dict[str, int]
    seconds: float


def _worths(features: frozenset[str], language: Language) -> dict[str, int]:
    forms = {name.partition(" in ")[0].partition(" as ")[0] for name in features}
    operations = {name.split()[0] for name in features}
    worths = (
        dict.fromkeys(features, 1)
        | dict.fromkeys(forms, _FORM_WORTH)
        | dict.fromkeys(operations, _OPERATION_WORTH)
    )
    return {f"{language} {name}": _LANGUAGE_WORTHS[language] * worth for name, worth in worths.items()}


def candidates(experiment: Experiment, indices: range) -> Iterator[Candidate]:
    profile, early = experiment.profile, Alteration(ends_at_ttgir=True)
    with Workers(experiment.stack) as workers:
        toolchain, (target,) = Toolchain(workers, profile), profile.targets
        for index in indices:
            case = draw_variant(experiment.choices(index), Source.ALL, profile.capabilities).case
            packed = pack(replace(case, written_for=str(target)))
            if len(packed) > _MOST_BYTES or len(case.program.statements) > MOST_STATEMENTS:
                continue
            build = Build(toolchain, case, target, seconds=_MOST_SECONDS, alteration=early)
            if build.code:
                seconds = _FIXED_SECONDS + build.outcome.cpu_seconds
                yield Candidate(packed, _worths(code_features(build.code), case.program.language), seconds)
            workers.forget()


def chosen(left: list[Candidate]) -> Iterator[bytes]:
    covered: set[str] = set()

    def gain(each: Candidate) -> float:
        return sum(each.worths[name] for name in each.worths.keys() - covered) / each.seconds

    for _ in range(min(_KERNELS, len(left))):
        left.remove(best := max(left, key=gain))
        covered |= best.worths.keys()
        yield best.packed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--triton", required=True, metavar="VERSION|FOLDER")
    parser.add_argument("--target", required=True)
    parser.add_argument("--count", type=int, default=5000, metavar="N", help="how many variants to draw")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N")
    options = parser.parse_args()
    stack = replace(next(stacks([options.triton])), device="none")
    with Workers(stack) as workers:
        profile = probe(workers, [options.target])
    drawn = Experiment(stack, profile, -1, options.jobs, 1).spread(candidates, options.count)
    print(write_cover(profile.targets[0], chosen(drawn)))


if __name__ == "__main__":
    main()
