"""What people read: a finding's reproducer and report, and cases as standalone scripts."""

from .folder import filing_command, write_case, write_finding

__all__ = ["filing_command", "write_case", "write_finding"]
