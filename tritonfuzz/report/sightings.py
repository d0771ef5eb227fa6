"""The parts of a report about emulation: the two sides of a race, poison, and where a miscompile was seen."""

from collections.abc import Iterator

from ..case import Case
from ..emulator.location import Location
from ..emulator.races import Missing, Party
from ..executors import executor_class
from ..executors.compiled.instructions import is_ptx
from ..executors.failure import Failure, RaceReport
from ..triage import Finding
from .setting import Setting

UNCONFIRMED = "not confirmed on hardware"
RACECHECK = ("compute-sanitizer", "--tool", "racecheck")


def race_listing(report: RaceReport, case: Case) -> str:
    """Returns both instructions, each under the line of the kernel that it was made from."""
    race = report.race
    sides = (("First", race.first, report.first), ("Then", race.second, report.second))
    return "\n\n".join(_side(*side, case) for side in sides)


def _side(order: str, party: Party, location: Location, case: Case) -> str:
    who = f"an asynchronous operation of warp {party.warp}" if party.asynchronous else f"warp {party.warp}"
    comment = "//" if is_ptx(location) else ";"
    lines = [f"{comment} {order}, {who}, at line {location.line} of the {location.code}"]
    source = case.module.splitlines()
    if location.source_line and location.source_line <= len(source):
        lines.append(f"{comment} from: {source[location.source_line - 1].strip()}")
    return "\n".join([*lines, location.instruction])


def race_summary(report: RaceReport) -> str:
    race = report.race
    lacks = {
        Missing.WAIT: "Nothing waits for the first to complete before the second",
        Missing.PROXY_FENCE: "The second uses the asynchronous proxy, and no proxy fence lies between them",
        Missing.INVALIDATION: (
            "The second reuses the memory of an mbarrier through the asynchronous proxy, "
            "and neither an `mbarrier.inval` nor a proxy fence lies between them"
        ),
    }.get(race.missing, f"It would take {race.missing} to order them, and there is none")
    return (
        f"The kernel has no race, but its {report.first.code} has: a {race.hazard} in {race.memory}. {lacks}."
    )


def race_outcome(report: RaceReport, is_harmless: bool) -> str:
    if report.schedule is None and not is_harmless:
        return "Emulation found no schedule under which this changes the result, but a GPU has gone wrong."
    if report.schedule is None:
        return (
            "No schedule was found under which this changes the result, so the value may go unused. "
            "It matters less than a race that does."
        )
    return f"The result goes wrong in emulation when {report.schedule}:"


FALSE_ALIGNMENT_SUMMARY = (
    "An access in the LLVM IR claims more alignment than its address has, which is undefined behaviour. "
    "The address is still a multiple of 16, and the result is right. So **hardware may pass**, until LLVM "
    "makes use of the claim."
)


def poison_summary(failure: Failure) -> str:
    harm = (
        "The poison reaches memory, where the emulator shows it by inverting its bits."
        if failure.mismatch
        else "The kernel then uses it in a way that is undefined behaviour."
    )
    return (
        f"In the LLVM IR, {failure.identity.poison_maker} gives poison on this kernel's valid inputs. {harm} "
        "With the bits that the instruction would most likely give, the result is right. So **hardware may "
        "pass**, until LLVM makes use of what the IR allows."
    )


def where_seen(finding: Finding, setting: Setting) -> Iterator[str]:
    """Yields the lines of a list, for a miscompile. They hold no text from kernels or compilers."""
    failure, profile = finding.failure, setting.profile
    own = executor_class(failure.executor)
    if not own.runs_compiled_code():
        return
    yield f"It was seen {own.where(profile, failure.target)}."
    for sighting in finding.sightings:
        where = executor_class(sighting.executor).where(profile, failure.target)
        said = {True: "It shows too", False: "It does not show", None: "It could not be tried"}[
            sighting.fails
        ]
        yield f"{said} {where}{sighting.how}."
    if finding.racecheck:
        yield f"`{' '.join(RACECHECK)} python repro.py` reports it."
    if not finding.is_confirmed_on_hardware:
        tried = any(executor_class(each.executor).needs_device for each in finding.sightings)
        why = "" if tried else f", since no GPU for {failure.target} was at hand"
        yield f"It is **{UNCONFIRMED}**{why}."
