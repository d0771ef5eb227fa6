"""Compilers under test, and the worker processes in which they run."""

from .outcome import Outcome, Status
from .probes import Device, Profile
from .process import Worker
from .stack import Stack, Target
from .workers import Limits, Workers

__all__ = ["Device", "Limits", "Outcome", "Profile", "Stack", "Status", "Target", "Worker", "Workers"]
