"""The base of a check's tasks, and what they come to."""

from abc import abstractmethod
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from ...case import Case
from ...engine import FindingFiles, Task, TaskResult, WorkerContext
from ...executors import Failure, Identity, Level
from ...executors.emulator import SAMPLED
from ...executors.failure import INTERPRETER
from ...mutations import Variant
from ...oracle import CaseResult, Inputs, Policy, run_case
from ...report.kernel_bug import KernelBug
from ...triage import FailureRecord
from .kernels import Examined
from .slow_compiles import why_only_slow


@dataclass
class CheckProduct:
    """What a task has to say about a user's kernel, beside the counts and the failures of any task."""

    notes: list[str] = field(default_factory=list)
    """What went unchecked, and why."""
    refusals: list[str] = field(default_factory=list)
    warnings: list[KernelBug] = field(default_factory=list)
    findings: list[FindingFiles] = field(default_factory=list)
    """Findings that need no triage: bugs in the kernel, and variants that differ from it."""
    bugs: dict[str, KernelBug] = field(default_factory=dict)
    """What each finding that blames the kernel says, by its id."""
    known_of_interpreter: set[Identity] = field(default_factory=set)
    """Those of its failures that are known bugs of the interpreter."""
    pieces: list[Case] = field(default_factory=list)
    """The launch's first and last programs as valid launches of their own, with roles and domains."""
    base: Case | None = None
    """The first piece at a size fit for fuzzing. Variants are drawn from it."""
    recipe: str = ""
    """The names of a variant's mutations."""
    examined: Examined = field(default_factory=Examined)


class Work:
    """One task in progress: the context that it runs in, and the result that it fills in."""

    def __init__(self, context: WorkerContext, result: TaskResult[CheckProduct], seed: int) -> None:
        self.context, self.result, self.seed = context, result, seed
        self.oracle, self.profile, self.capabilities = context.oracle, context.profile, context.capabilities
        self.counts = result.counts
        self.product = result.product = CheckProduct()

    def run(
        self, case: Case, only: Collection[str] | None = None, inputs: Inputs | None = None
    ) -> CaseResult:
        """Runs a case through the executors, and keeps its counts and its failures."""
        ran = run_case(Variant(case, (), case), self.oracle, Policy(only), inputs)
        self.counts.update(ran.counts)
        self.counts["unsupported"] = min(self.counts["unsupported"], 1)  # It counts cases, and not runs.
        self.keep(ran.failures)
        return ran

    def keep(self, failures: Iterable[Failure], variant: Variant | None = None) -> None:
        """Hands failures on to triage. A compile that is only slow is none."""
        for failure in failures:
            if note := why_only_slow(failure, self.oracle):
                self.product.notes.append(note)
            else:
                self.result.failures.append(FailureRecord.of(failure, variant))
                executor = self.oracle.executor(failure.executor)
                if executor.name == INTERPRETER and executor.known_as(failure.identity):
                    self.product.known_of_interpreter.add(failure.identity)

    def note_extent(self, ran: CaseResult, is_whole: bool) -> None:
        """Counts what compiled code got right in a run of the whole case, or of one piece of it."""
        verdicts = [
            e.verdict for e in ran.verdicts if e.executor.checks_results and e.executor.level is Level.CODE
        ]
        examined, checked = self.product.examined, max((each.checked for each in verdicts), default=0)
        examined.checked = max(examined.checked, checked) if is_whole else examined.checked + checked
        examined.ran_whole |= is_whole and any(
            each.ran_clean and SAMPLED not in each.counts for each in verdicts
        )

    def surviving(self, case: Case) -> AbstractContextManager[None]:
        """Lets a fault of ours cost one step, and be shown."""
        return self.result.surviving(f"the check of {case.program.kernel.name}", Variant(case, (), case))


@dataclass(frozen=True, eq=False)
class CheckTask(Task[CheckProduct]):
    case: Case
    seed: int

    def __str__(self) -> str:
        return f"the check of {self.case.program.kernel.name}"

    def run(self, context: WorkerContext, result: TaskResult[CheckProduct]) -> None:
        result.counts["variants"] += 1
        self.check(Work(context, result, self.seed))

    @abstractmethod
    def check(self, work: Work) -> None: ...
