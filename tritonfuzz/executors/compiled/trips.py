"""Telling a loop that has been miscompiled to run on from one that is only long."""

from ...reference import Evaluation

_SPARE_TRIPS = 1024
_TRIPS_PER_STATEMENT, _TRIPS_PER_LIBDEVICE_CALL = 32, 2200
"""How many trips a loop that the source does not show may make each time that its statement runs. Reducing
the argument of a sine takes under 32, and `fmod` one for each step between two exponents."""


def most_trips(evaluation: Evaluation) -> int:
    """Returns the most trips that a loop of right code makes, given how often each statement has run."""
    each = _TRIPS_PER_LIBDEVICE_CALL if evaluation.calls_out else _TRIPS_PER_STATEMENT
    return _SPARE_TRIPS + each * max(evaluation.runs.values(), default=1)
