"""Looking for slow code in a kernel that has compiled: in its own accesses, and against its siblings."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, replace

from ...case import Case
from ...choices import SeededChoices
from ...costs import Compiled, Gap, Inspector
from ...costs.inspector import is_readable
from ...costs.siblings import drawn_steps, reparsed, simplifying_steps, slow_form, steps_like
from ...costs.ttgir import Module
from ...mutations import Mutation
from ...reference import Analysis, Unevaluable, analyse
from ...stacks import Target
from ..build import Build, Toolchain
from ..failure import Failure, Identity, Result, Symptom, Verdict
from ..inputs import InputSet

PERFORMANCE = "performance"

_MOST_SIBLINGS = 8
_DOT_CHANCE, _LARGE_CHANCE = 0.03, 0.012
"""With these odds, siblings take about 2% of a campaign's time in the compiler."""
_EAGER_TRIES = 8
"""After this many siblings for a product that is converted in a loop, the odds of another have halved."""
_MOST_SIZES = 5
_ACCUMULATORS = ("fuse-accumulator", "split-accumulator")
_MATRIX_LAYOUTS = ("nvidia_mma", "amd_mfma", "amd_wmma")
_ADDED_PRODUCT = re.compile(r"\+=? tl\.dot\(|tl\.dot\(.*\) \+")


@dataclass(frozen=True, eq=False)
class CostComparison:
    verdict: Verdict
    near_miss: float = 0.0
    """The estimated ratio of a gap that is too small to be a failure."""


class SlowCodeSearch:
    """It goes by the compiled code alone, and times nothing."""

    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self.inspector = Inspector(
            lambda case, target: Build(toolchain, case, target).code, toolchain.capabilities
        )
        self._accumulator_tries = 0

    def first_failure(
        self, build: Build, counts: Counter[str], thorough: bool = False, eagerness: float = 1
    ) -> Failure | None:
        """Adds the siblings that it compiles to `counts`.

        `thorough` asks whether this very kernel is slow, against several siblings. Otherwise a few kernels
        are compared with one sibling each, and either side may be the slow one. `eagerness` multiplies
        the number of siblings to expect.
        """
        case, target, code = build.case, build.target, build.code
        if code is None or not is_readable(case, code):
            return None
        # Spills are read from the binary, so code without one must never be compared with a sibling's.
        is_whole = not (build.alteration and build.alteration.assembles_only_new_forms and not code.binary)
        compiled = (is_whole and self.inspector.compiled(case, target, code)) or Compiled(code)
        if compiled.crosswise and (failure := self.compare(case, target).verdict.failure):
            return failure
        dice = SeededChoices(case.program.text, len(code.assembly), "slow")
        chance, leading = self._prospects(case, compiled)
        expected = min(chance * eagerness, _MOST_SIBLINGS / 2)
        most = _MOST_SIBLINGS if thorough else int(expected) + dice.chance(expected % 1)
        if not most:
            return None
        if leading and not thorough:
            self._accumulator_tries += 1
        case = reparsed(case)[0]
        analysis, compiles = analyse(case, self._toolchain.capabilities), self._toolchain.compiles
        found, tried = None, 0
        # A kernel's author may have written the slow form, which no further mutation takes away.
        plainer = simplifying_steps(case, analysis, compiled) if thorough else iter(())
        drawn = itertools.islice(drawn_steps(case, analysis, dice, leading), 4 * _MOST_SIBLINGS)
        for step in itertools.chain(itertools.islice(plainer, _MOST_SIBLINGS // 2), drawn):
            comparison = self.compare(case, target, step, analysis)
            failure = comparison.verdict.failure
            if comparison.near_miss and step.name in leading and not thorough:
                failure = self._at_other_sizes(case, step, comparison.near_miss, target)
            tried = self._toolchain.compiles - compiles
            if failure and failure.gap and (not thorough or failure.gap.slow.case is case):
                found = failure
            if found or tried >= most:
                break
        counts["slow/siblings"] += tried
        return found

    def like(self, failure: Failure, inputs: InputSet) -> Verdict:
        """Looks in a case for the gap of an earlier failure."""
        assert failure.target
        case = inputs.case
        if failure.step is None:
            return self.compare(case, failure.target).verdict
        verdict = Verdict(Result.PASSED)
        for step in steps_like(failure.step, case, inputs.analysis):
            verdict = self.compare(case, failure.target, step, inputs.analysis).verdict
            if verdict.failure and verdict.failure.identity == failure.identity:
                break
        return verdict

    def compare(
        self, case: Case, target: Target, step: Mutation | None = None, analysis: Analysis | None = None
    ) -> CostComparison:
        """Compares a case with its sibling across a step. With no step, it reads the case's own accesses."""
        inspector = self.inspector
        if (compiled := inspector.compiled(case, target)) is None:
            return CostComparison(Verdict(Result.UNSUPPORTED, "there is no code to read"))
        try:
            if step is None:
                return _judged(inspector.alone(case, compiled, target), case, target)
            analysis = analysis or analyse(case, self._toolchain.capabilities)
            gap = inspector.across(case, compiled, analysis, step, target)
            if gap and gap.ratio < inspector.least:
                return CostComparison(Verdict(Result.PASSED), gap.ratio)
            # An access that is uncoalesced by itself is one bug, whichever mutation brought it about.
            if gap and gap.waste and (own := inspector.alone(gap.slow.case, gap.slow.compiled, target)):
                return _judged(own, gap.slow.case, target)
        except Unevaluable as error:
            return CostComparison(Verdict(Result.SKIPPED, str(error)))
        return _judged(gap, case, target, step)

    def _at_other_sizes(self, case: Case, step: Mutation, ratio: float, target: Target) -> Failure | None:
        """The same cause costs much or little by the shapes of tiles, so this climbs along block sizes."""
        tunable = [each for each in reversed(case.launch.constexprs.values()) if each.choices]
        others = (
            replace(each, value=value)
            for each in tunable
            for value in (min(each.choices), max(each.choices))
            if value != each.value
        )
        for other in itertools.islice(others, _MOST_SIZES):
            resized = case.with_arguments(other)
            comparison = self.compare(resized, target, step)
            if comparison.verdict.failure:
                return comparison.verdict.failure
            if comparison.near_miss > ratio:
                case, ratio = resized, comparison.near_miss
        return None

    def _prospects(self, case: Case, compiled: Compiled) -> tuple[float, tuple[str, ...]]:
        """Returns the chance that a sibling is worth its compile, and the mutations to try first."""
        module = compiled.module
        if _converts_product_in_loop(module) and _ADDED_PRODUCT.search(case.program.text):
            # Where this sign is common it means little, or its finding is known by now.
            return max(_EAGER_TRIES / (_EAGER_TRIES + self._accumulator_tries), _DOT_CHANCE), _ACCUMULATORS
        if any("dot" in op.name or "tc_gen5_mma" in op.name for op in module.looped):
            return _DOT_CHANCE, ()
        large = any(access.size >= 512 for access in module.accesses)
        return (_LARGE_CHANCE if large else _LARGE_CHANCE / 20), ()


def _converts_product_in_loop(module: Module) -> bool:
    for op in module.looped:
        if op.name == "ttg.convert_layout" and module.underlying_blocked(op.type):
            source = module.ir.layout(op.operand_types[0])
            if source and source.kind in _MATRIX_LAYOUTS:
                return True
    return False


def _judged(gap: Gap | None, case: Case, target: Target, step: Mutation | None = None) -> CostComparison:
    if gap is None:
        return CostComparison(Verdict(Result.PASSED))
    form = slow_form(step, gap.slow.case is not case) if step else ""
    identity = Identity(PERFORMANCE, Symptom.SLOW_CODE, form, gap.cause.name)
    return CostComparison(Verdict.failed(Failure(identity, case, target, gap.cause.name, step=step, gap=gap)))
