"""What a case means: its syntax evaluated on NumPy, sharing no code with Triton."""

from .dialect import Dialect
from .errors import Access, Invalid, Mistake, ProgramId, Rejected, TooLong, Unevaluable, Unknown
from .evaluation import Evaluation, evaluate
from .evaluator import sample_programs
from .facts import Call, Facts, survey
from .leaks import Leak, undefined_outputs
from .origins import Cause, Origin
from .regions import Expected
from .traffic import Traffic
from .values import Const, Tensor, Tile

__all__ = [
    "Access",
    "Call",
    "Cause",
    "Const",
    "Dialect",
    "Evaluation",
    "Expected",
    "Facts",
    "Invalid",
    "Leak",
    "Mistake",
    "Origin",
    "ProgramId",
    "Rejected",
    "Tensor",
    "Tile",
    "TooLong",
    "Traffic",
    "Unevaluable",
    "Unknown",
    "evaluate",
    "sample_programs",
    "survey",
    "undefined_outputs",
]
