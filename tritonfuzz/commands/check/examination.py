"""One launch of a user's kernel, through the reference and then the executors."""

import ast
from math import prod

from ...case import Case, Launch, Program, Scalar, Site
from ...case.inputs import Flavour
from ...choices import SeededChoices
from ...executors import Level, Result, executor_class
from ...executors.failure import COMPILE, EMULATOR, INTERPRETER
from ...mutations import Variant
from ...oracle import CaseResult, Inputs, Policy, run_case
from ...reduce.passes.cutting import is_unlaunched, without_launch
from ...reference import (
    Analysis,
    Invalid,
    MayNotEnd,
    MustCooperate,
    TooLong,
    Unevaluable,
    analyse,
)
from ...reference.edge_hints import edge_hints, waiving, without_hints
from .differential import compare_variants
from .kernel_bugs.hints import by_statement, take_harm
from .mistakes import Blamer
from .roles import redrawn, with_blank_inputs_filled, with_exact_floats, with_roles
from .sizing import LaunchSample, elements, evaluate_sample, first_programs, is_evaluable, narrowed
from .slow_compiles import oversized_share
from .work import Work

FLAVOURS = (Flavour.EXACT, Flavour.EDGES, Flavour.RANDOM)
_RUN_TIME_BOUND = Case(
    Program.parse("@triton.jit\ndef kernel(n):\n    for _ in range(n):\n        pass"),
    Launch((Scalar("n", 3),)),
)


class Examination:
    def __init__(self, case: Case, blamer: Blamer, work: Work, seeks_slow_code: bool) -> None:
        self._case, self._blamer, self._work = case, blamer, work
        self._examined, self._seeks_slow_code = work.product.examined, seeks_slow_code
        self.is_judged = False
        """Whether the reference has a value for the launch's results."""
        self._capabilities, self._notes, self._pieces = (
            work.capabilities,
            work.product.notes,
            work.product.pieces,
        )
        self._compiled = False
        """Whether the compiler has seen the kernel just as it was captured."""
        self._edge_hints: dict[Site, Invalid] = {}
        """The hints that are false only at a tensor's edge. The case waives them."""

    def run(self) -> None:
        case, notes = self._case, self._notes
        if is_unlaunched(case):
            notes.append("Only compiled: its grid is empty.")
            self.is_judged = True
            return
        if not is_evaluable(case):
            notes.append(f"No values were checked: it has {elements(case):,} elements, which is too many.")
            self._examined.is_too_large = not self._blamer.finds_overrun()
            return
        analysis = None
        try:
            analysis = analyse(case, self._capabilities)
            sample = self._evaluate(analysis)
        except Invalid as error:
            self._blamer.invalid(error)
            return
        except Unevaluable as error:
            notes.append(f"The reference cannot evaluate it: {self._blamer.explained(error)}")
            self._without_reference(error, analysis)
            return
        case, evaluation, programs = sample.case, sample.evaluation, sample.programs
        if programs:
            notes.append(f"Checked in part: {len(programs):,} of its {prod(sample.extent.grid):,} programs.")
        if self._blamer.finds_fault_in(evaluation, programs):
            return
        filled = None if evaluation.checked_elements else with_blank_inputs_filled(case, evaluation)
        if filled and self._run_instead(filled, analysis, "the uninitialised memory that it reads"):
            return
        self._blamer.find_tuning_mistakes(sample)
        self._run_pieces(sample)
        if not (sample.is_one_piece or programs):
            self._run_whole(sample)
        if evaluation.opaque and self._pieces:
            calls = self._blamer.listed(evaluation.opaque)
            notes.append(f"The reference does not know {calls}, and leaves open all that depends on it.")
            self._fall_back(self._pieces[0], analyse(self._pieces[0], self._capabilities))

    def _evaluate(self, analysis: Analysis) -> LaunchSample:
        while True:
            try:
                return evaluate_sample(self._case, analysis)
            except Invalid as error:
                if not (hints := edge_hints(self._case, self._capabilities, error)):
                    raise
            self._edge_hints |= hints
            self._case = waiving(self._case, hints)
            self._blamer.waive(hints)
            # Its siblings would carry the false hint, so that none is known to be equivalent.
            self._seeks_slow_code = False

    def settle_hints(self) -> None:
        """Reports each waived hint, by what its compiled code did."""
        if not self._edge_hints:
            return
        # Other options vectorise otherwise, so each configuration has to be examined in full.
        self._pieces.clear()
        work = self._work
        harm = take_harm(self._edge_hints, work)
        lowered = (e.name for e in work.oracle.executors if e.needs_device or e.name == EMULATOR)
        results = [
            (work.counts[f"{n}/{Result.PASSED}"], work.counts[f"{n}/{Result.FAILED}"]) for n in lowered
        ]
        has_run = any(passed for passed, _ in results) and not any(failed for _, failed in results)
        for error in by_statement(self._edge_hints):
            self._blamer.false_at_edge(error, harm.get(error), has_run)

    def _without_reference(self, error: Unevaluable, analysis: Analysis | None) -> None:
        """An overrun counts whatever else is unknown, unless Triton refuses the kernel as well."""
        if analysis is None:
            self.compile()
        if not self._work.counts["unsupported"] and self._blamer.finds_overrun():
            return
        if isinstance(error, MayNotEnd):
            return  # A device would hang in it.
        if analysis and isinstance(error, MustCooperate) and self._run_first_programs(analysis):
            return
        self._examined.is_too_large = isinstance(error, TooLong)
        if not (
            analysis
            and not isinstance(error, TooLong)
            and self._run_instead(with_exact_floats(self._case), analysis, "its own floats")
        ):
            self._fall_back(self._case, analysis)

    def _run_first_programs(self, analysis: Analysis) -> bool:
        """Programs that share locks have a meaning when they are fewer, though a sample of them has none."""
        if not (part := first_programs(self._case, analysis)):
            return False
        grid, whole = part.extent.grid, prod(self._case.launch.grid_size)
        self._notes[:] = [
            f"Checked in part: its {whole:,} programs signal to each other and are too many to evaluate, so "
            f"the first {prod(grid):,} ran as a launch of their own."
        ]
        self._run_pieces(part)
        self._examined.written *= whole // prod(grid)
        self._examined.ran_whole = False
        return True

    def _run_instead(self, case: Case, analysis: Analysis, replaced: str) -> bool:
        """Runs the launch on other data, where its own leaves the reference nothing to check."""
        try:
            sample = evaluate_sample(case, analysis)
        except Unevaluable:
            return False
        self._notes.append(f"It was checked on small integers instead of {replaced}.")
        self._run_pieces(sample)
        self._examined.ran_whole = False
        return True

    def _run_pieces(self, sample: LaunchSample) -> None:
        work, capabilities, examined = self._work, self._capabilities, self._examined
        extent, evaluation, whole = sample.extent, sample.evaluation, prod(sample.extent.grid)
        examined.written = evaluation.written_elements * whole // (len(sample.programs or ()) or whole)
        has_values = not evaluation.written_elements or bool(evaluation.checked_elements)
        edges = (error.program_id for error in self._edge_hints.values() if error.program_id)
        for first in extent.corners_with(edges):
            self._pieces.append(piece := with_roles(*sample.piece_at(first), capabilities))
            if not any(first):
                wanted = [e for e in work.oracle.executors if self._seeks_slow_code or not e.advisory]
                inputs = input_sets(piece, FLAVOURS, work, sample_further=True)
                ran = work.run(piece, [each.name for each in wanted], inputs)
                work.note_extent(ran, is_whole=sample.is_one_piece)
                has_values |= any(each.evaluation.checked_elements for each in inputs.batch())
                examined.sought_slow_code = any(each.advisory for each in wanted)
                self._compiled |= piece.program is self._case.program
                if ran.of(INTERPRETER):
                    self._interpret_unpatched(piece)
            elif running := self._still_running():
                # The last programs are another kernel, whose speed says nothing of the user's.
                work.note_extent(
                    work.run(piece, running, input_sets(piece, FLAVOURS[:1], work)), is_whole=False
                )
        examined.checked = min(examined.checked, examined.written)
        self.is_judged = has_values and not evaluation.opaque
        if not (has_values or evaluation.opaque):
            self._notes.append("The reference can bound none of its results within 1%, on any data.")

    def _still_running(self) -> list[str]:
        """Returns the executors in which the kernel has run and not failed.

        Once compiled code has failed there are none, since the others would only repeat that bug. A race
        that shows no harm is no such failure, since the values of the other programs are still to be judged.
        """
        counts, executors = self._work.counts, [e for e in self._work.oracle.executors if e.checks_results]
        failed = [e for e in executors if counts[f"{e.name}/{Result.FAILED}"] > counts[f"minor/{e.name}"]]
        if any(each.level is Level.CODE for each in failed):
            return []
        return [
            each.name
            for each in executors
            if each not in failed
            and any(counts[f"{each.name}/{r}"] for r in (Result.PASSED, Result.UNCHECKED, Result.FAILED))
        ]

    def _interpret_unpatched(self, case: Case) -> None:
        """A user's own interpreter lacks the patch by which ours runs loops with run-time bounds.

        That bug is known, so its report shows a probe, and no time goes into reducing the user's kernel.
        """
        work = self._work

        def unpatched(case: Case) -> CaseResult:
            return run_case(Variant(case, (), case), work.oracle, Policy([INTERPRETER], unpatched=True))

        loops = any(isinstance(statement, ast.For) for statement in case.program.statements)
        if loops and work.profile.interpreter_shim and (ran := unpatched(case)).failures:
            work.counts.update(ran.counts)
            work.keep(unpatched(_RUN_TIME_BOUND).failures or ran.failures)

    def _run_whole(self, sample: LaunchSample) -> None:
        """Only a device is fast enough for all of a launch."""
        work, case = self._work, self._case
        if devices := [name for name in self._still_running() if executor_class(name).needs_device]:
            inputs = Inputs(work.oracle.inputs(case, sample.evaluation))
            ran = run_case(Variant(case, (), case), work.oracle, Policy([COMPILE, *devices]), inputs)
            self._compiled = True
            work.counts.update(ran.counts)
            work.note_extent(ran, is_whole=True)
            work.keep(narrowed(each, case, sample.analysis, work.oracle) for each in ran.failures)

    def _fall_back(self, case: Case, analysis: Analysis | None) -> None:
        self.compile()
        if case.waived_hints:
            case = for_variants(case)
            analysis = analysis and analyse(case, self._capabilities)
        compare_variants(case, analysis, self._work)

    def compile(self) -> None:
        """A compiler's failure counts whatever the kernel would do. But a huge tile may take minutes to
        compile, which a kernel that has to be mended first is not worth."""
        if self._compiled or (
            self._work.product.findings and oversized_share(self._case, self._capabilities)
        ):
            return
        self._compiled = True
        self._work.run(without_launch(self._case), [COMPILE])


def for_variants(case: Case) -> Case:
    """A variant may bring out the harm in a hint that was waived, so variants are made without hints."""
    return without_hints(case) if case.waived_hints else case


def input_sets(
    piece: Case, flavours: tuple[Flavour, ...], work: Work, sample_further: bool = False
) -> Inputs:
    further = redrawn(piece, work.capabilities, SeededChoices(work.seed, "inputs"), flavours)
    return Inputs(work.oracle.inputs(piece), further, sample_further)
