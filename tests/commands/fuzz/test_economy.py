"""Getting more from a compile: its features, early stops, the interpreter's share, and a flat cache."""

from dataclasses import replace

import pytest

from tests.cli.command import PLANTED_FOLDER
from tests.costs.slow_cases import matmul
from tests.stacks.cases import COPY, copying
from tritonfuzz.case import dtypes
from tritonfuzz.choices import SeededChoices
from tritonfuzz.commands.fuzz.coverage import code_features
from tritonfuzz.executors import Build, InputSet, Kind, Toolchain
from tritonfuzz.oracle import DrawnInputs, Oracle
from tritonfuzz.oracle.time_budget import TimeBudget
from tritonfuzz.stacks import Limits, Stack, Status, Workers
from tritonfuzz.stacks.pipeline import Alteration


def features_of(workers, body, **options):
    return code_features(workers.compile(copying(body, **options), "cuda:90").code)


def test_features_name_operations_types_layouts_and_instructions(workers):
    body = "for _ in range(n):\n    x = tl.cumsum(x, 0, reverse=True)\n" + COPY.format("x")
    assert features_of(workers, body, dtype=dtypes.float16, values=range(1024)) >= {
        "tt.scan f16 in blocked",
        "tt.scan axis = 0 reverse = true as blocked[1d vector]",
        "tt.scan inside scf.for",
        "instruction ld.global.v4.b32",
    }


def test_features_keep_the_names_that_campaigns_have_stored(workers):
    features = code_features(workers.compile(matmul(), "hip:gfx942").code)
    assert features >= {
        "amdg.buffer_load f16 in blocked",
        "tt.dot f16→f32 in dot_op0(amd_mfma3)→dot_op1(amd_mfma3)→amd_mfma3",
        "tt.dot inputPrecision = tf32 as dot_op0(amd_mfma3)[2d]→dot_op1(amd_mfma3)[2d]→amd_mfma3[2d]",
    }
    body = "tl.atomic_xor(out_ptr + i, x, mask=x > tl.program_id(0))"
    assert features_of(workers, body) >= {
        "tt.atomic_rmw xor, as blocked[1d replicated]",
        "arith.cmpi i32 in blocked",
        "tt.get_program_id  as ",
    }


def test_a_kernel_from_the_cache_has_the_same_features(workers):
    first, again = (features_of(workers, COPY.format("x * 41")) for _ in range(2))
    assert first == again and "tt.load i32 in blocked" in again


def test_features_ignore_constants_and_names(workers):
    assert features_of(workers, COPY.format("x ^ 5")) == features_of(
        workers, "y = x ^ 9\n" + COPY.format("y")
    )


def test_a_routine_compile_stops_at_ir_that_was_seen_and_at_no_other(workers):
    def status(body, target="cuda:90", routine=True, **options):
        case = copying(body)
        return workers.compile(
            case.with_launch(case.launch.with_options(**options)), target, routine=routine
        ).status

    workers.mark_seen(workers.compile(copying(COPY.format("x * 77")), "cuda:90", routine=True).code.digest)
    respelt = "unused = x + 1\nrenamed = tl.reshape(x, [32])\n" + COPY.format("renamed * 77")
    assert status(respelt) is Status.REPEATED
    assert status(respelt, "cuda:80") is status(respelt, enable_fp_fusion=False) is Status.OK
    assert status(COPY.format("x * 78")) is status(respelt, routine=False) is Status.OK


def test_ptxas_is_spared_only_the_instructions_that_it_has_often_taken():
    def binary(body):
        alteration = Alteration(assembles_only_new_forms=True)
        return workers.compile(copying(COPY.format(body)), "cuda:90", alteration=alteration).code.binary

    with Workers(Stack()) as workers:
        assert [bool(binary(f"x + {1001 + 2 * n}")) for n in range(4)] == [True, True, True, False]
        assert binary("x ^ 1001")


def test_an_expensive_case_gets_fewer_input_sets_but_never_one_alone(capabilities):
    def sets(body):
        return len(DrawnInputs(InputSet(copying(body), capabilities), SeededChoices(0), 8).batch())

    assert sets(COPY.format("x")) == 8
    assert sets("for _ in range(1000):\n    x ^= 1\n" + COPY.format("x")) == 2


def test_forgetting_leaves_no_kernel_on_the_disk():
    with Workers(Stack()) as workers:
        workers.compile(copying(COPY.format("x * 79")), "cuda:90")
        assert list(workers.cache.rglob("kernel.cubin"))
        workers.forget()
        assert not list(workers.cache.rglob("kernel.*"))


def test_a_compile_that_eats_memory_is_stopped_and_counts_as_a_hang(profile):
    variables = {"PLANTED": "glutton", "PYTHONPATH": str(PLANTED_FOLDER)}
    stack = Stack(imports=("planted_backend",), environment=variables)
    with Workers(stack, Limits(memory_bytes=2**29)) as workers:
        toolchain, target = Toolchain(workers, profile), profile.targets[0]
        joining = copying("a, b = tl.split(tl.join(x, x + 1))\n" + COPY.format("a + b"))
        failure = Build(toolchain, joining, target).verdict.failure
        assert (failure.kind, failure.message) == (Kind.COMPILE_HANG, "more than 0.5 GiB of memory")
        assert Build(toolchain, copying(COPY.format("x")), target).verdict.failure is None


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_the_interpreter_keeps_to_its_share_and_skips_expensive_combiners_first(workers, profile, share):
    plain = copying(COPY.format("x"), values=range(4096))
    scan = copying(COPY.format("tl.associative_scan(x, 0, add)"), values=range(4096))
    helper = "@triton.jit\ndef add(a, b):\n    return a + b\n"
    scan = replace(scan, program=type(scan.program).parse(helper + scan.program.text))
    oracle = Oracle(workers, profile)
    inputs = [oracle.inputs(case) for case in (plain, scan)]
    estimates = [oracle.executor("interpreter").cost(each.analysis, each) for each in inputs]
    budget, choices, ran = TimeBudget(1), SeededChoices(0), [0, 0]
    for turn in range(2000):
        afforded = budget.affords(estimates[turn % 2], choices)
        ran[turn % 2] += afforded
        budget.settle(share * 0.2, (0.01, 0.4)[turn % 2] if afforded else 0)
    assert ran[0] * 0.01 + ran[1] * 0.4 == pytest.approx(share * 2000 * 0.2, abs=4)
    assert ran[0] > 2 * ran[1] > 0
    assert "custom combiner" in estimates[1].skip_reason and "combiner" not in estimates[0].skip_reason
