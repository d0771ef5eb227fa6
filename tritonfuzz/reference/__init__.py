"""What a case means: its syntax evaluated on NumPy, sharing no code with Triton."""

from .dialect import Dialect
from .errors import Invalid, Rejected, Unevaluable, Unknown
from .evaluator import Evaluation, evaluate
from .facts import Call, Facts, survey
from .memory import Expected
from .values import Const, Tensor, Tile

__all__ = [
    "Call",
    "Const",
    "Dialect",
    "Evaluation",
    "Expected",
    "Facts",
    "Invalid",
    "Rejected",
    "Tensor",
    "Tile",
    "Unevaluable",
    "Unknown",
    "evaluate",
    "survey",
]
