"""The command line. It holds no logic of its own."""

from .commands import main

__all__ = ["main"]
