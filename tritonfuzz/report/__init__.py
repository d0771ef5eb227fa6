"""What people read: a finding's reproducer and report, and cases as standalone scripts."""

from .folder import write_case, write_finding

__all__ = ["write_case", "write_finding"]
