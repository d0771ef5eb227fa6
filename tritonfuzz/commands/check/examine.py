"""The tasks that run a user's kernel: a launch as it was captured, another configuration, and a variant."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from math import prod

from ...capture import Captured
from ...case import Case
from ...case.inputs import Flavour
from ...choices import SeededChoices
from ...executors import Build, Level, Result
from ...executors.emulator import SAMPLED
from ...executors.failure import COMPILE, EMULATOR, IR
from ...mutations import mutate
from ...oracle import Policy, run_case
from ...reduce.passes.cutting import without_launch
from .examination import FLAVOURS, Examination, for_variants, input_sets
from .mistakes import Blamer
from .roles import redrawn
from .sizing import lightened
from .work import CheckTask, Work

_POSITION = re.compile(r"at \d+:\d+:$")
_STEPS = {1: 4, 2: 3, 3: 2, 4: 1}
"""How many mutations a variant gets, with weights."""


@dataclass(frozen=True, eq=False)
class LaunchTask(CheckTask):
    """Its case is the captured launch, or another of that launch's autotune configurations."""

    captured: Captured
    seeks_slow_code: bool = True
    needs_base: bool = True
    """Whether variants will be drawn from it, or it is to be saved."""

    def check(self, work: Work) -> None:
        case, product = self.case, work.product
        examination = Examination(case, Blamer(self.captured, case, work), work, self.seeks_slow_code)
        with work.surviving(case):
            examination.run()
            product.examined.gave_up = not (examination.is_judged or product.findings)
            if product.pieces and self.needs_base:
                product.base = lightened(for_variants(product.pieces[0]), work.capabilities)
        examination.compile()
        _note_partial_emulation(case, work)
        with work.surviving(case):
            examination.settle_hints()
        _explain_refusals(case, work)
        if self.captured.refusal and case is self.captured.case and not product.refusals:
            # Only the launch itself shows such a refusal as a lack of shared memory.
            product.refusals.append(f"Triton refuses it: {_headline(self.captured.refusal)}")
            product.notes.clear()
            work.counts.pop(f"{COMPILE}/{Result.PASSED}", None)


@dataclass(frozen=True, eq=False)
class ConfigurationTask(CheckTask):
    """A configuration that differs only in compile options from one whose pieces have been examined.

    Options mean nothing to the reference or the interpreter, so only compiled code is run again.
    """

    pieces: list[Case]

    def check(self, work: Work) -> None:
        running = [e.name for e in work.oracle.executors if e.checks_results and e.level is Level.CODE]
        for piece in self.pieces if running else self.pieces[:1]:
            piece = piece.with_launch(replace(piece.launch, options=self.case.launch.options))
            work.run(piece, [COMPILE, *running], input_sets(piece, FLAVOURS[:1] if running else (), work))
        _explain_refusals(self.case, work)


@dataclass(frozen=True, eq=False)
class MutantTask(CheckTask):
    """One variant of its case, on that case's own data or on other data, whichever is better checked."""

    index: int

    def check(self, work: Work) -> None:
        capabilities, choices = work.capabilities, SeededChoices(self.seed, self.index)
        with work.surviving(self.case):
            sets = [
                *redrawn(self.case, capabilities, choices, (Flavour.EXACT,)),
                work.oracle.inputs(self.case),
            ]
            base = max(sets, key=lambda each: each.evaluation.checked_elements).case
            variant = mutate(base, capabilities, choices, choices.weighted(_STEPS))
            work.product.recipe = ", ".join(step.name for step in variant.recipe)
            # What a mutation does to speed, or which known bug it brings in, is nothing to the user.
            ran = run_case(
                variant, work.oracle, Policy([e.name for e in work.oracle.executors if not e.advisory])
            )
            work.counts.update(ran.counts)
            work.counts.update(f"mutation/{step.name}" for step in variant.recipe)
            work.keep((each for each in ran.failures if not each.identity.known_bug), variant)


def _headline(refusal: str) -> str:
    """Returns the first line. An error with no message of its own, such as a bare `static_assert`, has
    only a position there, so the line of source that it marks is taken."""
    lines = refusal.splitlines()
    marked = (line.strip() for line, below in pairwise(lines) if below.strip() == "^")
    return _POSITION.sub(lambda position: next(marked, position[0]), lines[0])


def _explain_refusals(case: Case, work: Work) -> None:
    """Counts hold reasons without their names and numbers, which the kernel's author needs."""
    product, targets = work.product, list(filter(case.suits, work.profile.targets))
    if work.counts["unsupported"]:
        for target in targets or [work.profile.front_end]:
            if refusal := Build(work.oracle.toolchain, without_launch(case), target).refusal:
                where = f" for {target}" if len(targets) > 1 else ""
                product.refusals.append(f"Triton refuses it{where}: {_headline(refusal)}")
    if product.refusals and len(product.refusals) >= len(targets):
        product.notes.clear()  # They are about a kernel that does not exist.
    for executor in work.oracle.executors:
        name, prefix = executor.name, f"unsupported/{executor.name}: "
        for reason in (count.removeprefix(prefix) for count in work.counts if count.startswith(prefix)):
            if executor.needs_device or (name == COMPILE and not product.refusals):
                product.refusals.append(f"Triton refuses it: {reason}")
            elif name == EMULATOR:
                product.notes.append(f"The emulator did not run it, since it does not support {reason}.")
            elif name == IR:
                product.notes.append(f"Its IR was not evaluated, since that does not support {reason}.")
            elif name != COMPILE:
                product.notes.append(f"The {name} cannot run it: {reason}")
        if work.counts[f"{name}/{Result.SKIPPED}"]:
            product.notes.append(f"The {'evaluator of IR' if name == IR else name} ran out of time.")
    not_emulated = any(work.counts[f"{EMULATOR}/{each}"] for each in (Result.UNSUPPORTED, Result.SKIPPED))
    if not_emulated and work.counts[f"{IR}/{Result.PASSED}"]:
        product.notes.append("Its TTGIR was evaluated instead, which leaves the lowering unchecked.")


def _note_partial_emulation(case: Case, work: Work) -> None:
    """Says so where "passed" rests on a part of the grid, since no device has run the rest."""
    ran = {
        each.name: each
        for each in work.oracle.executors
        if any(work.counts[f"{each.name}/{result}"] for result in (Result.PASSED, Result.UNCHECKED))
    }
    if EMULATOR not in ran or any(each.needs_device for each in ran.values()):
        return
    whole = prod(case.launch.grid_size)
    pieces = sum(prod(piece.launch.grid_size) for piece in work.product.pieces)
    if work.counts[SAMPLED]:
        work.product.notes.append(f"The emulator had time for only a sample of its {whole:,} programs.")
    elif pieces < whole:
        work.product.notes.append(
            f"The emulator ran {pieces:,} of its {whole:,} programs, the first and the last."
        )
