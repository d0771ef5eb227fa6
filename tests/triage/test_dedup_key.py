from dataclasses import replace

import pytest

from tests.known_bugs.kit import case, reads, writes
from tritonfuzz.executors import Blame, Culprit, Failure, Identity, Stage, Symptom
from tritonfuzz.executors.blame import ON_THE_STACK
from tritonfuzz.executors.diagnosis import INVALID_IR
from tritonfuzz.reference import Capabilities
from tritonfuzz.triage import DedupKey
from tritonfuzz.triage.features import features_of

WRONG = Identity("device", Symptom.WRONG_RESULT)
HEADER = "SmallVector.h: Assertion `idx < size()' failed"


def wrong(operation, *details, features=(), blamed="lowering", identity=WRONG):
    culprit = None if operation is None else Culprit(operation, frozenset(details))
    return DedupKey(identity, frozenset(features), blamed, Stage.LOWERING, culprit)


def crash(cause, *features, blamed="Pass", culprit=None):
    identity = Identity("compile", Symptom.COMPILE_CRASH, blamed, cause)
    return DedupKey(identity, frozenset(features), blamed, Stage.TTGIR, culprit)


def features(value):
    source = f"@triton.jit\ndef k(x, out):\n    i = tl.arange(0, 8)\n    tl.store(out + i, {value})"
    return features_of(case(source, x=reads("float32", 8), out=writes("float32", 8)), Capabilities())


def test_features_are_a_kernels_operations_however_they_are_spelt():
    assert features("tl.cumsum(i, 0)") - {"arithmetic"} == {"tl.cumsum"}
    assert features("i.cumsum(0)") == features("tl.cumsum(i, 0)")


def test_the_rest_of_the_kernel_does_not_change_the_id():
    assert (
        wrong("tt.scan", features=["tl.cumsum"]).id == wrong("tt.scan", features=["tl.cumprod", "a loop"]).id
    )


def test_another_operation_detail_or_place_changes_the_id():
    keys = [wrong("tt.scan"), wrong("tt.dot"), wrong("tt.scan", "reverse"), wrong("tt.scan", blamed="LLVM")]
    assert len({key.id for key in keys}) == len(keys)


def test_a_miscompile_is_one_bug_in_any_executor_and_with_any_symptom():
    fault = wrong("tt.scan", identity=Identity("emulator", Symptom.FAULT))
    assert fault.is_same_bug(wrong("tt.scan"))


def test_features_stand_in_where_no_operation_is_singled_out():
    assert wrong(None, features=["tl.dot"]).id != wrong(None, features=["tl.sum"]).id
    assert not wrong(None, features=["tl.dot"]).explains(wrong(None, features=["tl.dot"]))


def test_an_assertion_in_a_pass_is_one_bug_whatever_the_kernel():
    cause = "Scan.cpp: Assertion `n' failed"
    assert crash(cause, "scan").id == crash(cause, "dot").id != crash(cause, "scan", blamed="Other").id


@pytest.mark.parametrize("cause", [HEADER, INVALID_IR, ""])
def test_a_shared_message_is_not_enough(cause):
    assert crash(cause, "scan").id != crash(cause, "dot").id
    assert crash(cause, culprit=Culprit("here")).id != crash(cause, culprit=Culprit("there")).id


def test_a_function_that_crashes_is_one_bug_in_every_pass_that_calls_it():
    culprit = Culprit("visitOperation < initialize", ON_THE_STACK)
    assert crash(HEADER, culprit=culprit).id == crash(HEADER, blamed="Other", culprit=culprit).id


def test_only_the_same_operation_with_the_same_details_is_a_sure_hit():
    finding = wrong("tt.scan", "reverse")
    others = [finding, wrong("tt.scan", "reverse", "int64"), wrong("tt.scan"), wrong("tt.dot", "reverse")]
    assert [finding.explains(each) for each in others] == [True, False, False, False]
    assert [finding.may_explain(each) for each in others] == [True, True, False, False]


def test_a_key_keeps_the_id_under_which_it_was_stored():
    key = wrong("tt.scan", "reverse")
    loaded = DedupKey.load(key.dump(), "wrong-result-0123abcd")
    assert (loaded, DedupKey.load(loaded.dump()).id) == (key, "wrong-result-0123abcd")


def test_a_key_from_before_blame_by_execution_matches_nothing_until_it_is_blamed_again():
    old = replace(wrong(None, features=["scan"]), stage=None)
    assert not old.is_current and not old.is_same_bug(old)


def test_a_pass_that_garbles_loops_and_branches_has_a_bug_for_each():
    loop, branch = (wrong("", features=[each, "tl.sum"], blamed="Pass") for each in ("a loop", "a branch"))
    assert loop.id == wrong("", features=["a loop", "tl.max"], blamed="Pass").id != branch.id
    both = wrong("", features=["a loop", "a branch"], blamed="Pass")
    assert loop.may_explain(both) and not loop.explains(both) and not both.may_explain(loop)


def in_the_front_end(body):
    source = f"@triton.jit\ndef f(a):\n    return a\n@triton.jit\ndef k(out):\n    {body}"
    failure = Failure(WRONG, case(source, out=writes("int32", 1)), None)
    return DedupKey.of_blamed(failure, Blame(Stage.FRONT_END, "", ""), frozenset(["a helper"]))


def test_the_forms_of_python_tell_apart_bugs_of_the_front_end_with_no_wrong_expression():
    keys = [
        in_the_front_end(body) for body in ("x = f(1)", "x: tl.int32 = f(1)", "x = f(a=1)", "x = f(*[1])")
    ]
    assert len({key.id for key in keys}) == len(keys)
    assert in_the_front_end("y: tl.int8 = f(2)").is_same_bug(keys[1])
    assert all(DedupKey.load(key.dump()).is_same_bug(key) for key in keys)


def test_it_does_not_matter_which_atomic_shows_a_bug_in_a_form_of_python():
    key = in_the_front_end("x = f(*[1])")
    add, swap, other = (
        replace(key, features={each}) for each in ("tl.atomic_add", "gl.atomic_cas", "tl.sum")
    )
    assert add.is_same_bug(swap) and not add.is_same_bug(other)


def test_a_pass_that_trusts_an_assumption_too_far_has_a_bug_of_its_own():
    plain, ours, gluons = (
        wrong("", features=["a loop", each]) for each in ("tl.sum", "tl.assume", "gl.assume")
    )
    assert ours.is_same_bug(gluons) and not ours.is_same_bug(plain) and not plain.explains(ours)


@pytest.mark.parametrize(
    ("bounds", "n", "is_apart"),
    [
        ("-2147483647, n", 0, True),
        ("n - 2, n", 2**31 - 1, True),
        ("n, 2**63 - 1", 0, True),
        ("n", 10**6, False),
    ],
)
def test_a_pass_that_overflows_a_loops_bound_hides_no_bug_of_ordinary_loops(bounds, n, is_apart):
    source = f"@triton.jit\ndef k(out, n):\n    for t in range({bounds}):\n        tl.store(out, 1.0)"
    found = features_of(case(source, out=writes("float32", 1), n=n), Capabilities())
    extreme, plain = (wrong("", features=each) for each in (found, ["a loop"]))
    assert extreme.is_same_bug(plain) != is_apart
    assert wrong(None, features=found).is_same_bug(wrong(None, features=["a loop"]))


def test_a_key_that_was_stored_without_its_forms_of_python_is_blamed_again():
    stored = in_the_front_end("x = f(a=1)").dump()
    del stored["constructs"]
    assert not DedupKey.load(stored).is_current


def test_an_operation_that_gluon_imports_has_the_same_bugs_in_the_front_end():
    store, gluons, own, unshared = (
        replace(wrong(f"`{name}`"), stage=Stage.FRONT_END)
        for name in ("tl.store", "gl.store", "tl.full", "gl.full")
    )
    assert store.is_same_bug(gluons) and store.explains(gluons) and not own.is_same_bug(unshared)


def test_the_plain_atomics_of_the_interpreter_have_the_same_bugs():
    add, exchange, swap = (
        replace(wrong(f"`tl.atomic_{name}`"), stage=Stage.INTERPRETER) for name in ("add", "xchg", "cas")
    )
    assert add.is_same_bug(exchange) and not add.is_same_bug(swap)


def test_a_race_across_a_call_is_one_bug_whatever_the_accesses():
    def race(accesses, where):
        return wrong(accesses, "for want of a barrier", where)

    across, within = "in shared memory, across a call", "in shared memory"
    assert race("a load and a store", across).is_same_bug(race("`cp.async` and a load", across))
    assert not race("a load and a store", within).is_same_bug(race("`cp.async` and a load", within))


def test_a_load_and_a_store_are_one_bug_in_a_padded_buffer():
    assert wrong("a load", "padded").is_same_bug(wrong("a store", "padded"))
    assert not wrong("a load").is_same_bug(wrong("a store"))


def test_a_misaligned_load_and_store_of_global_memory_are_one_bug_under_one_kind_of_layout():
    def misaligned(access, *details):
        return wrong(access, "an address is misaligned", *details)

    assert misaligned("a load", "linear layout").is_same_bug(misaligned("a store", "linear layout"))
    assert not misaligned("a load", "linear layout").is_same_bug(misaligned("a store"))
    assert not misaligned("a load", "in shared memory").is_same_bug(misaligned("a store", "in shared memory"))
    assert not misaligned("a load").is_same_bug(misaligned("`cp.async`"))


def test_a_new_bug_never_takes_the_id_of_another():
    key = wrong("tt.scan")
    second = key.id_apart_from({key.id})
    assert key.id_apart_from({"wrong-result-00000000"}) == key.id
    assert len({key.id, second, key.id_apart_from({key.id, second})}) == 3


def test_crashes_at_the_same_addresses_are_one_bug_until_the_key_is_stored():
    ours = replace(crash(HEADER, "tl.dot"), addresses=(16, 32))
    theirs, elsewhere = (replace(crash(HEADER, "tl.sum"), addresses=each) for each in [(16, 32), (16, 48)])
    assert ours.explains(theirs) and ours.is_same_bug(theirs)
    assert not ours.may_explain(elsewhere) and not ours.is_same_bug(elsewhere)
    assert not ours.may_explain(replace(crash("another message"), addresses=(16, 32)))
    assert not DedupKey.load(ours.dump()).is_same_bug(theirs) and ours.id == crash(HEADER, "tl.dot").id
