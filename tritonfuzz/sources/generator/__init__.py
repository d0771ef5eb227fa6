"""Random kernels that are valid by construction."""

from .engine import generate, generate_traced
from .rules import RULES, Rule

__all__ = ["RULES", "Rule", "generate", "generate_traced"]
