"""The command line. It holds no logic of its own."""

from .main import main

__all__ = ["main"]
