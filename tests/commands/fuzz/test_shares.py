from dataclasses import replace

from tests.stacks.cases import COPY, copying
from tritonfuzz.commands.fuzz.shares import time_shares
from tritonfuzz.executors import Identity, Symptom, executors_in_use
from tritonfuzz.triage import DedupKey, FindingRecord


def finding(executor, known=""):
    key = DedupKey(Identity(executor, Symptom.WRONG_RESULT))
    return FindingRecord.of(key, "", copying(COPY.format("x")), "3.6.0", known)


def test_an_executor_keeps_its_share_only_while_it_finds_new_bugs(profile):
    profile = replace(profile, device=None)

    def share(findings, variants):
        return time_shares(executors_in_use(profile, ()), profile, findings, variants)["interpreter"]

    most, least = share([], 0), share([], 10**6)
    assert most > share([], 2000) > least > 0
    assert share([finding("interpreter")] * 20, 2000) == most
    assert share([finding("interpreter", known="a link")] * 20, 2000) == share([], 2000)
    assert share([finding("emulator")] * 20, 2000) == least
