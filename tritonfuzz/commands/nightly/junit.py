"""A night as JUnit XML. Only what fails the job is a failure; a known bug is skipped, as an xfail is."""

from ...report.junit import JunitCase, junit_xml
from ...triage.shipped import where_known
from .night import Night
from .replays import Change


def junit(night: Night) -> str:
    reproducers = []
    for replayed in night.replays:
        outcome = "" if replayed.change in (Change.PASSES, Change.FIXED) else "skipped"
        if replayed.change is Change.BACK and night.fails_on(replayed.script.kind):
            outcome = "failure"
        reproducers.append(JunitCase(replayed.script.name, outcome, replayed.remark, replayed.result.output))
    findings = [
        JunitCase(new.name, "failure" if night.fails_on(new.kind) else "skipped", new.title, new.report)
        for new in night.new
    ]
    findings += [
        JunitCase(
            other["id"], "skipped", f"{other['title']} ({where_known(other.get('known') or 'seen before')})"
        )
        for other in night.others
    ]
    job = JunitCase("runs to its end", "error" if night.problem else "", night.problem, night.problem)
    return junit_xml({"job": [job], "reproducers": reproducers, "findings": findings})
