"""The stage and the pass that a failure is blamed on, with the IR that shows it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..case import DType
from ..stacks.native import Frame
from ..stacks.pipeline import FRONT_END, PassRun, Step, Trace
from .failure import Stage

_LIBRARY_FOLDER = re.compile(r'"/[^"\n]*/(?=triton/language[/"])')
"""Line information says where Triton is installed, which has no place in a public report."""
_MOST_IR_CHARACTERS = 2**20
"""A compile that runs away may unroll megabytes, which nobody reads and the script makes again."""
ON_THE_STACK = frozenset(["on the stack"])
"""The details of a culprit that is a function of the compiler's. Several passes may share one."""
PADDED = "padded"
"""A detail of a fault in a buffer with a padded layout."""
MISALIGNED, IN_SHARED_MEMORY = "an address is misaligned", "in shared memory"
"""Details of a fault: what the emulator says of it, and where a plain access makes it."""
ACROSS_A_CALL = ", across a call"
"""It ends a detail of a race between a callee and its caller."""
OPTIMISED_FILE, UNOPTIMISED_FILE = "kernel.ll", "unoptimised.ll"
POISON = "poison"
"""A detail of a culprit that is an instruction of LLVM IR, whose poison causes the failure."""


@dataclass(frozen=True)
class Culprit:
    """The first operation that goes wrong, in terms that are the same in every kernel with the same bug."""

    operation: str
    """Such as `tt.scan`, `tl.softmax`, or the function that crashes. It is empty where any would do."""
    details: frozenset[str] = frozenset()
    """What is unusual about this use of it. Reduction tries to do without each, so those left matter."""


EARLY_READ = Culprit("a read before `gdc_wait`")
"""It is one bug whichever operation reads, and whichever is the first to use the stale data."""


@dataclass(frozen=True)
class WrongValue:
    """The first wrong value of a miscompile, as a report shows it."""

    operation: str
    line: str = ""
    """The line of the kernel that the operation comes from."""
    expected: str = ""
    actual: str = ""
    before: str = ""
    """For a pass, the operation as IR before it ran."""
    after: str = ""


@dataclass(frozen=True)
class Listing:
    """LLVM IR that is wrong, for those who read the report."""

    text: str
    excerpt: str = ""
    """The lines at fault, each after its number."""
    is_optimised: bool = True

    @property
    def file(self) -> str:
        return OPTIMISED_FILE if self.is_optimised else UNOPTIMISED_FILE


@dataclass(frozen=True)
class Blame:
    stage: Stage
    pass_name: str
    """The MLIR class, such as `TritonGPUCoalesce`. It is empty where no pass was singled out."""
    how: str
    """The evidence, in a sentence."""
    ir_before: str = ""
    """The input of the pass; or else that of the stage, such as PTX."""
    ir_after: str = ""
    """The output of a pass that does not crash."""
    step: Step | None = None
    """The run of the pass."""
    culprit: Culprit | None = None
    """None if execution has singled out no operation."""
    wrong_value: WrongValue | None = None
    workarounds: tuple[str, ...] = ()
    """Where the stage is not known: the passes and switches without which the failure goes away."""
    stack: tuple[Frame, ...] = ()
    """Where the compiler was when it crashed, or when a hang was stopped."""
    listings: tuple[Listing, ...] = ()
    addresses: tuple[int, ...] = ()
    """Where it crashed, if its stack has no names, as in a stripped library."""

    @property
    def place(self) -> str:
        """The pass at fault, or else the stage."""
        return self.pass_name or self.stage.value

    @property
    def mlir_reproducer(self) -> str:
        """A file for `triton-opt --run-reproducer`, where a pass is blamed."""
        return self.step.reproducer if self.step and self.ir_before else ""

    @property
    def cheapest_level(self) -> PassRun | None:
        """The pass after which a compile can stop and still show the failure."""
        return self.step.run if self.step else FRONT_END if self.stage is Stage.FRONT_END else None


def blame_step(step: Step, how: str) -> Blame:
    before, after = (text if len(text) <= _MOST_IR_CHARACTERS else "" for text in (step.before, step.after))
    return Blame(stage_of(step), step.name, how, before, after, step)


def stage_of(step: Step) -> Stage:
    return Stage.LOWERING if step.stage == "llir" else Stage.named(step.stage)


def type_words(types: Iterable[DType]) -> frozenset[str]:
    """Names the unusual ones among an operation's types, by classes that one bug tends to cover whole."""
    return frozenset(filter(None, map(_type_class, types)))


def _type_class(dtype: DType) -> str:
    if dtype.is_float:
        return {8: "float8", 16: "16-bit floats", 64: "float64"}.get(dtype.bits, "")
    if dtype.is_pointer or dtype.bits == 1:
        return ""
    return (
        {8: "narrow integers", 16: "narrow integers", 64: "int64"}.get(dtype.bits, "")
        if dtype.is_signed
        else "unsigned integers"
    )


def stage_input(trace: Trace, stage: str) -> str:
    """Returns what a stage's work outside MLIR began with. For LLVM, that is the lowered module."""
    given = trace.steps[-1].before if stage == "llir" and trace.steps else trace.inputs.get(stage, "")
    return without_folders(given)


def without_folders(code: str) -> str:
    return _LIBRARY_FOLDER.sub('"', code)
