"""Explaining the undefined behaviour that the reference finds in a kernel, in its author's terms."""

import ast
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np

from ...capture import Captured, Place
from ...case import Case, Role, Site, site_of
from ...engine import FindingFiles
from ...executors import Failure, Identity, Symptom
from ...reference import (
    Cause,
    Evaluation,
    Invalid,
    Leak,
    Mistake,
    Overrun,
    ProgramId,
    Reach,
    Unevaluable,
    check_bounds,
    evaluate,
    sample_programs,
    undefined_outputs,
    walk_addresses,
)
from ...reference.edge_hints import value_hints, waiving
from ...report.kernel_bug import KernelBug, kernel_bug_files, where
from ...triage import DedupKey, FindingRecord
from .kernel_bugs.advice import Adviser
from .kernel_bugs.reruns import rerun_mistakes, updated_buffers
from .kernel_bugs.spills import spills
from .kernel_bugs.unwritten import unwritten_outputs
from .sizing import LaunchSample, walk_order, walk_steps
from .work import Work

_TRACED = 8
"""The most programs in which an undefined value is traced to its source."""


class Blamer:
    """Files findings and warnings about one launch."""

    def __init__(self, captured: Captured, case: Case, work: Work) -> None:
        self._captured, self._case, self._work, self._product = captured, case, work, work.product

    @cached_property
    def _adviser(self) -> Adviser:
        return Adviser(self._case, self._work.capabilities, self._captured.views, self._line)

    def invalid(self, error: Invalid) -> None:
        if error.mistake is Mistake.OUT_OF_BOUNDS and error.program_id and not isinstance(error, Overrun):
            walked = self._overrun(self._case, [error.program_id])[0]
            error = walked if walked and walked.wrap and walked.call == error.call else error
        if isinstance(error, Overrun) and error.wrap:
            bug = self._wrapped(error)
        else:
            related = []
            if other := error.other:
                related.append((f"the other access, {self._by(other.program_id)}", self._place(other.site)))
            if origin := error.origin:
                related.append((f"it comes from {origin.cause}", self._place(origin.site)))
            message, advice = f"{self._by(error.program_id)}, {error.reason}", self._adviser.on_error(error)
            bug = self._bug(error.mistake, error.call or error.site, message, advice, related)
        self._file(bug, certain=not self._captured.doubt or self._holds_on_any_data(error))

    def waive(self, hints: Iterable[Site]) -> None:
        self._case = waiving(self._case, hints)

    def false_at_edge(self, error: Invalid, harm: Failure | None, has_run: bool) -> None:
        """A hint that is false only at a tensor's edge is a bug if compiled code has failed by it."""
        message = f"{self._by(error.program_id)}, {error.reason}, since the index wraps or is clamped there"
        if harm:
            message += f"; the code for {harm.target} relies on it, and has a {harm.symptom}"
        elif has_run:
            message += "; the compiled code shows no harm, though with other sizes or another release it may"
        else:
            message += "; no run of the compiled code has shown whether that does harm"
        bug = self._bug(error.mistake, error.call, message, self._adviser.on_edge_hint(error), [])
        if harm:
            self._file(bug, certain=not self._captured.doubt or self._holds_on_any_data(error))
        else:
            self._product.warnings.append(bug)

    def _wrapped(self, error: Overrun) -> KernelBug:
        """The mistake is the operation that overflows, and not the access that suffers from it."""
        wrap = error.wrap
        assert wrap
        message = (
            f"{self._by(error.program_id)}, `{ast.unparse(self._case.program[wrap.site])}` wraps in 32 bits "
            f"from {wrap.wanted:,} to {wrap.got:,}, so {error.reason}"
        )
        access = self._place(error.call)
        related = [("the access", access)] if access != self._place(wrap.site) else []
        return self._bug(error.mistake, wrap.site, message, self._adviser.on_wrap(wrap.site), related)

    def finds_overrun(self) -> bool:
        """Checks the addresses alone, of a launch that the reference cannot evaluate."""
        error, count = self._overrun(self._case, walk_order(self._case))
        if error:
            self.invalid(error)
        elif count:
            self._product.notes.append(
                f"Its addresses are in bounds in {count:,} of its {prod(self._case.launch.grid_size):,} "
                "programs, as far as they could be computed."
            )
        return error is not None

    def _overrun(self, case: Case, programs: list[ProgramId]) -> tuple[Overrun | None, int]:
        """Returns the first bad access, or else the number of programs that made some access."""
        capabilities, seen = self._work.capabilities, set[ProgramId]()

        def visit(reach: Reach) -> None:
            check_bounds(reach)
            if reach.active.any():
                seen.add(reach.walk.program_id)

        # A false hint would end the walk of the very programs whose addresses matter most.
        case = waiving(case, value_hints(case.program))
        try:
            walk_addresses(case, capabilities, programs, visit, walk_steps(case, capabilities))
        except Overrun as error:
            return error, 0
        return None, len(seen)

    def _holds_on_any_data(self, error: Invalid) -> bool:
        # A buffer that is only a part of its allocation has no known end.
        parted = error.mistake is Mistake.OUT_OF_BOUNDS and "allocation" in self._captured.doubt
        if parted or error.mistake is Mistake.UNDEFINED_USE or error.program_id is None:
            return False
        buffers = self._case.launch.buffers.values()
        blind = self._case.with_arguments(*(replace(b, role=Role.OUTPUT, data=None) for b in buffers))
        blind = replace(blind, waived_hints=blind.waived_hints - {error.call})
        programs = [*([error.other.program_id] if error.other else []), error.program_id]
        again: Unevaluable | None = None
        if isinstance(error, Overrun):
            again = self._overrun(blind, programs)[0]
        else:
            try:
                evaluate(blind, self._work.capabilities, programs=programs, explain=False)
            except Unevaluable as raised:
                again = raised
        return isinstance(again, Invalid) and (again.mistake, again.site) == (error.mistake, error.site)

    def find_tuning_mistakes(self, sample: LaunchSample) -> None:
        """Looks for mistakes that only an autotuner brings out, in a launch that is valid by itself."""
        case, captured, capabilities = self._case, self._captured, self._work.capabilities
        if not (tuner := captured.tuner):
            return
        others = [captured.case, *captured.configurations]
        evaluation, programs = sample.evaluation, sample.programs
        found = list(unwritten_outputs(case, evaluation, others, capabilities, programs))
        if tuner.reruns(case) and updated_buffers(case, evaluation):
            with suppress(Unevaluable):
                # What atomics leave is open in a sample of programs, but not in a launch of those alone.
                whole = sample.piece_at((0, 0, 0))[0] if programs else case
                result = evaluate(whole, capabilities) if programs else evaluation
                found += rerun_mistakes(whole, result, tuner, capabilities)
        for each in found:
            bug = self._bug(each.what, each.site, each.message, each.advice, [])
            if each.is_certain:
                self._file(bug, certain=not captured.doubt)
            else:
                self._product.warnings.append(bug)

    def _warn_of_spills(self) -> None:
        for spill in spills(self._case, self._work.capabilities, self._captured.views, self._line):
            message = (
                f"{self._by(spill.error.program_id)}, it reaches beyond the tensor that was passed as "
                f"{spill.parameter}, into the rest of its allocation"
            )
            bug = self._bug("access beyond a view", spill.error.call, message, spill.advice, [])
            self._product.warnings.append(bug)

    def finds_fault_in(self, evaluation: Evaluation, programs: list[ProgramId] | None) -> bool:
        """Looks for mistakes that do not stop an evaluation, such as undefined output elements."""
        self._warn_of_spills()
        for site, earlier in evaluation.unordered.items():
            message = (
                "it follows another access to the same element; that works, but Triton does not promise it"
            )
            advice = "Keep the value in a variable, or put `tl.debug_barrier()` between the two."
            related = [("the earlier access", self._place(earlier))]
            self._product.warnings.append(self._bug("access with no barrier", site, message, advice, related))
        outputs = evaluation.outputs.values()
        if not any((output.written & np.isinf(output.bound)).any() for output in outputs):
            if not evaluation.zero_filled:
                return False
            # Only a warning is left to find, and tracing costs several evaluations.
            programs = sample_programs(
                self._case.launch, min(len(programs), _TRACED) if programs else _TRACED
            )
        for leak in undefined_outputs(self._case, self._work.capabilities, programs):
            if leak.benign:
                self._product.warnings.append(self._leaked(leak))
            else:
                self._file(self._leaked(leak), certain=not self._captured.doubt)
        return bool(self._product.findings)

    def _leaked(self, leak: Leak) -> KernelBug:
        reached = "an address, a mask or a branch"
        if leak.buffer:
            element = f"{leak.buffer}[{', '.join(map(str, leak.element))}]"
            reached = f"{element} and {leak.count - 1:,} more" if leak.count > 1 else element
        message = f"{leak.origin.cause} gives undefined elements, which reach {reached}"
        if leak.benign and leak.origin.cause is Cause.MASKED_LOAD:
            message += "; this stack fills them with zero, but Triton does not promise it"
        related = [(f"they arrive here, {self._by(leak.program_id)}", self._place(leak.store))]
        advice = self._adviser.on_origin(leak.origin)
        return self._bug("undefined result", leak.origin.site, message, advice, related)

    def explained(self, error: Unevaluable) -> str:
        return f"{error.reason} ({where(self._place(error.call or error.site))})."

    def listed(self, calls: Iterable[Site]) -> str:
        named = ((ast.unparse(self._case.program[site].func), self._place(site)) for site in calls)
        return ", ".join(sorted({f"`{name}` ({where(place)})" for name, place in named}))

    def _by(self, program: ProgramId | None) -> str:
        axes = (program or (0, 0, 0))[: len(self._case.launch.grid)]
        return f"in program {axes[0] if len(axes) == 1 else axes}"

    def _place(self, site: Site | None) -> Place:
        kernel = site_of(self._case.program.kernel)
        return self._captured.place(site or kernel, self._case) or Place(self._captured.name, 0, "")

    def _line(self, site: Site) -> int:
        return self._place(site).line

    def _bug(
        self, what: str, site: Site | None, message: str, advice: str, related: list[tuple[str, Place]]
    ) -> KernelBug:
        return KernelBug(str(what), self._captured.name, self._place(site), message, advice, tuple(related))

    def _file(self, bug: KernelBug, certain: bool) -> None:
        if not certain:
            message = f"{bug.message}; the kernel may be right, since {self._captured.doubt}"
            self._product.warnings.append(replace(bug, message=message))
            return
        place = bug.place
        cause = f"{bug.what} at {Path(place.file).name}:{place.line}: {place.text.strip()}"
        key = DedupKey(Identity(None, Symptom.INVALID_KERNEL, cause=cause))
        record = FindingRecord.of(key, bug.title, self._case, self._work.profile.versions["Triton"])
        self._product.findings.append(FindingFiles(record, kernel_bug_files(bug, self._case)))
        self._product.bugs[record.id] = bug
