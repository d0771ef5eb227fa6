"""The error that ends a command."""


class CannotRun(Exception):
    """Something the user can mend. The message is one sentence, and the exit status is 2."""
