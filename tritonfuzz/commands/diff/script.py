"""Can we upgrade? The user's own code is checked on both stacks, to see what only the head gets wrong."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...errors import CannotRun
from ...executors import Identity, Symptom
from ...files import write_whole
from ...mutations import Variant, changed_meaning
from ...reference import Unevaluable, evaluate
from ...report.markup import escaped, fenced
from ...report.summary import SUMMARY_FILE, StackId, Summary, write_summary
from ...stacks import Stack
from ...text import printable
from ...triage import DedupKey, FindingRecord
from ..check import CheckedKernel, Conclusion, Request, Results
from ..check.folder import CACHE
from ..check.session import NothingLaunched
from ..fuzz.saved import read_saved

BASE, HEAD = "base", "head"
_SAVED = "launches"

Breakage = tuple[Symptom, str, str]
"""A regression that is no compiler bug: its symptom, its title, and what was printed."""


def diff_script(request: Request, base: Stack, check: Callable[[Request], Results]) -> str:
    """Checks the script on each stack, in a folder of its own, and writes the summary of the two.

    It returns why finding no regression would prove nothing, or an empty string.
    """
    folder = request.folder
    if (folder / SUMMARY_FILE).exists() and not (folder / HEAD).is_dir():
        raise CannotRun(f"{folder} holds other results. Give another folder with --out.")

    def on(stack: Stack, name: str) -> Results:
        shutil.rmtree(saved := folder / name / _SAVED, ignore_errors=True)
        engine = replace(request.engine, stack=stack, targets=stack.targets)
        results = check(
            replace(request, engine=engine, folder=folder / name, save=saved, cache=folder / name / CACHE)
        )
        if results.interrupted:
            raise CannotRun("The comparison was stopped.")
        return results

    before = on(base, BASE)
    try:
        after = on(request.engine.stack, HEAD)
    except NothingLaunched as empty:
        after = Results(empty.profile, request, trouble=str(empty), script_failed=True, output=empty.output)
    shutil.rmtree(folder / "findings", ignore_errors=True)
    records = [_written(folder, breakage, after) for breakage in _breakages(before, after, folder)]
    summary = Summary(
        replace(after.profile, base=before.profile), request.seed, after.counts, records, after.untriaged
    ).as_json()
    own = {entry["id"]: entry for entry in after.as_json()["findings"]}
    new = _only_in(after, before)
    summary["findings"] += [
        _in(HEAD, own[id]) | {"new": True, "facts": own[id]["facts"] | {"back": _is_shipped(own[id])}}
        for id in new
    ]
    summary["on_both"] = [_in(HEAD, entry) for id, entry in own.items() if id not in new]
    theirs = {entry["id"]: _in(BASE, entry) for entry in before.as_json()["findings"]}
    summary["fixed"] = [theirs[id] | {"case": theirs[id]["reproducer"]} for id in _only_in(before, after)]
    summary["untested"] = _why_undecided(after) or None
    write_summary(
        folder,
        summary
        | {"kernels": [kernel.as_json() for kernel in after.kernels], "script": after.trouble or None},
    )
    return summary["untested"] or ""


def _why_undecided(after: Results) -> str:
    if any(subject.waiting for kernel in after.kernels for subject in kernel.own):
        return "Time ran out before the head's failures had been looked into. Give more with --time."
    if after.kernels and all(
        k.conclusion is Conclusion.INCONCLUSIVE or not k.subjects for k in after.kernels
    ):
        return "Nothing was tested: no kernel came to a verdict on the head."
    return ""


def _in(name: str, entry: dict[str, Any]) -> dict[str, Any]:
    return entry | {"reproducer": f"{name}/{entry['reproducer']}"}


def _is_shipped(entry: dict[str, Any]) -> bool:
    return str(entry["known"]).startswith("reproducers/")


def _counterpart(kernel: CheckedKernel, results: Results) -> CheckedKernel | None:
    """A library may lie in another folder for each stack, so only the name of a kernel's file counts."""
    alike = [each for each in results.kernels if each.entry("") == kernel.entry("")]
    same_line = (
        each for each in alike if each.place and kernel.place and each.place.line == kernel.place.line
    )
    return next(same_line, alike[0] if alike else None)


def _only_in(ours: Results, theirs: Results) -> list[str]:
    """Messages and passes change between releases, so one kind of failure on both is no news."""
    ids = []
    for kernel in ours.kernels:
        if other := _counterpart(kernel, theirs):
            shared = {theirs.entry(other, theirs.findings[id]).kind for id in other.findings}
            ids += [id for id in kernel.findings if ours.entry(kernel, ours.findings[id]).kind not in shared]
        elif not theirs.script_failed:
            ids += kernel.findings
    return list(dict.fromkeys(ids))


def _breakages(before: Results, after: Results, folder: Path) -> Iterator[Breakage]:
    tests = {
        test: why
        for test, why in after.failed_tests.items()
        if before.failed_tests.keys().isdisjoint({test, test.partition("::")[0]})
    }
    for test, why in tests.items():
        yield Symptom.REFUSAL, f"{test} fails: {why}", why
    ends_sooner = not after.kernels or any(_counterpart(kernel, after) is None for kernel in before.kernels)
    if after.script_failed and not tests and (ends_sooner or not before.script_failed):
        yield Symptom.REFUSAL, after.trouble.removesuffix("."), after.output
    for kernel in after.kernels:
        other = _counterpart(kernel, before)
        if kernel.extent is Conclusion.REFUSED and other and other.extent is not Conclusion.REFUSED:
            said = "\n".join(dict.fromkeys(text for subject in kernel.own for text in subject.refusals))
            yield Symptom.REFUSAL, f"{kernel.name} no longer compiles", said
    yield from _changed_meanings(before, after, folder / HEAD / _SAVED)


def _changed_meanings(before: Results, after: Results, saved: Path) -> Iterator[Breakage]:
    """Each stack may compile a kernel rightly by its own rules, such as those for the types of literals."""
    changes = {}
    for case in read_saved(saved).values() if any(saved.glob("*.json")) else ():
        with suppress(Unevaluable):
            old, new = (evaluate(case, each.profile.capabilities) for each in (before, after))
            if change := changed_meaning(Variant(case, (), case), old, new):
                changes[case.program.kernel.name] = change
    for name, change in changes.items():
        yield Symptom.WRONG_RESULT, f"{name} means something else to this front end", change


def _written(folder: Path, breakage: Breakage, after: Results) -> FindingRecord:
    symptom, title, printed = breakage
    key, version = DedupKey(Identity(None, symptom, cause=title)), after.profile.versions["Triton"]
    record = FindingRecord(key.id, printable(title), key, 0, 0, version, new=True, known="", hits=1)
    where = f"It shows with {escaped(str(StackId.of_profile(after.profile)))}, and not on the base."
    (folder / record.folder).mkdir(parents=True, exist_ok=True)
    report = "\n\n".join([f"**{escaped(record.title)}**", where, fenced(printable(printed[-10_000:]))])
    write_whole(folder / record.reproducer, f"{report}\n".encode())
    return record
