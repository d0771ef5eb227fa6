"""The first expression of a kernel's source that has a wrong value, for the front end and the interpreter.

A copy of the kernel gets a *probe* for each expression: a statement that computes it once more, and stores it
in a buffer of its own. The kernel's own statements stay as they are, so their order of evaluation does too.
The reference then says what every probe must hold.
"""

from .naming import unbound_variable
from .respelling import wrong_form
from .search import first_wrong_expression, first_wrong_rank

__all__ = ["first_wrong_expression", "first_wrong_rank", "unbound_variable", "wrong_form"]
