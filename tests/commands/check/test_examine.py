"""One captured launch, through the reference and the executors."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tests.commands.check.launches import examined, finding_of, holding, launch
from tritonfuzz.case import Alias, Role, dtypes
from tritonfuzz.commands.check import sizing
from tritonfuzz.executors import Kind, emulator
from tritonfuzz.mutations import Variant
from tritonfuzz.mutations.layouts import ReshapeRoundTrip
from tritonfuzz.reference import analyse
from tritonfuzz.report.pair import pair_script
from tritonfuzz.stacks import Replay, run_script
from tritonfuzz.triage.records import load_variant

COPY = """
@triton.jit
def {name}(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i{mask})
    tl.store(out + i, {value}, mask=i < n)
"""


def copy(count=100, value="v", mask=", mask=i < n", name="copy", data=None, to="float32"):
    x = holding(np.arange(count)) if data is None else data
    source = COPY.format(name=name, mask=mask, value=value)
    return launch(source, [-(-count // 32)], x=x, out=holding(np.zeros(count), to), n=count, BLOCK=32)


def assembly(text, pure=True):
    return f"tl.inline_asm_elementwise('{text} $0, $1;', '=r,r', [v], tl.float32, {pure}, 1)"


def test_a_right_kernel_has_nothing_against_it(context, monkeypatch):
    interpreter, interpreted = context.oracle.executor("interpreter"), []
    execute = interpreter.execute

    def watched(build, inputs, effort):
        interpreted.extend(inputs)
        return execute(build, inputs, effort)

    monkeypatch.setattr(interpreter, "execute", watched)
    work = examined(context, copy())
    assert not (work.findings or work.warnings or work.failures or work.notes)
    assert work.counts["compile/passed"] == work.counts["interpreter/passed"] == 1 and len(interpreted) == 2


def test_an_overrun_in_the_last_of_many_programs_is_found(context, monkeypatch):
    monkeypatch.setattr(sizing, "MOST_WORK", 1)
    (bug,) = examined(context, copy(50_001, mask="")).bugs.values()
    assert bug.place.text.strip() == "v = tl.load(x + i)"
    assert "program 1562" in bug.message and "x[50015]" in bug.message


def test_a_launch_that_is_checked_in_part_says_so_and_runs_both_ends(context, monkeypatch):
    monkeypatch.setattr(sizing, "MOST_WORK", 1)
    monkeypatch.setattr(sizing, "PIECE_WORK", 2**15)
    work = examined(context, copy(50_001))
    assert "of its 1,563 programs" in work.notes[0] and not work.failures
    head, tail = (piece.launch.buffers["x"].data for piece in work.pieces)
    assert head[0] == 0 and tail[-1] == 50_000 and head.size + tail.size < 300


def test_a_launch_that_is_emulated_in_part_says_so(context, monkeypatch):
    monkeypatch.setattr(sizing, "PIECE_WORK", 2**15)
    work = examined(context, copy(2000))
    assert work.notes == ["The emulator ran 4 of its 63 programs, the first and the last."]


def test_a_launch_that_the_emulator_only_samples_says_so(context, monkeypatch):
    monkeypatch.setattr(emulator, "_THOROUGH_WORK", 300)
    work = examined(context, copy(3200))
    assert work.notes == ["The emulator had time for only a sample of its 100 programs."]
    assert work.counts["emulator/passed"] == 1


def test_a_launch_that_the_emulator_cannot_run_says_why(context):
    crowded = copy()
    work = examined(context, crowded.with_launch(crowded.launch.with_options(num_warps=64)))
    lack = "a kernel beyond the target's limit on threads"
    assert work.notes == [f"The emulator did not run it, since it does not support {lack}."]
    assert not (work.refusals or work.failures or work.counts["emulator/passed"])


def test_real_strides_shrink_for_fuzzing(context):
    source = """
@triton.jit
def column(x, out, stride):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i * stride))
"""
    work = examined(
        context, launch(source, x=holding(np.ones((64, 8192))), out=holding(np.zeros(64)), stride=8192)
    )
    assert work.pieces[0].launch["stride"].value == 8192
    assert work.base.launch["stride"].value == 2048 and work.base.launch["x"].span < 2**17


def test_a_launch_beyond_the_limit_is_compiled_and_has_its_addresses_checked(context, monkeypatch):
    monkeypatch.setattr(sizing, "MOST_ELEMENTS", 150)
    work = examined(context, copy())
    assert "it has 200 elements" in work.notes[0] and "in bounds in 4 of its 4 programs" in work.notes[1]
    assert work.counts["compile/passed"] == 1 and not work.pieces


def test_masked_elements_in_a_sum_are_a_warning_where_they_are_zero(context):
    work = examined(context, copy(value="v + tl.sum(v, 0)"))
    (warning,) = work.warnings
    assert "no `other`" in warning.message and "tl.load" in warning.place.text and not work.findings


def test_a_zero_divisor_that_reaches_an_output_is_a_kernel_bug(context):
    work = examined(
        context, copy(value="7 // v", mask=", mask=i < n, other=1", data=holding(range(100), "int32"))
    )
    (found,), (bug,) = work.findings, work.bugs.values()
    assert found.record.key.identity.kind is Kind.KERNEL_BUG
    assert "division by zero" in bug.message and "out[0]" in bug.message
    assert not work.counts["interpreter/passed"]


def test_doubtful_data_leaves_open_only_what_depends_on_it(context):
    gather = copy(value="tl.load(x + v * 9, mask=i < n)", data=holding(range(100), "int32"))
    doubted = examined(context, gather, doubt="its inputs come from another")
    assert not doubted.findings and "may be right" in doubted.warnings[0].message
    assert examined(context, gather).findings
    assert examined(context, copy(mask=""), doubt="its inputs come from another").findings


def test_an_index_table_is_never_redrawn(context):
    source = """
@triton.jit
def gather(table, x, total, out):
    i = tl.arange(0, 8)
    v = tl.load(x + tl.load(table + i))
    tl.store(out + i, v)
    tl.atomic_add(total + i, v)
"""
    floats = {name: holding(np.ones(8)) for name in ("x", "total", "out")}
    (piece,) = examined(context, launch(source, table=holding(range(8), "int32"), **floats)).pieces
    roles = {name: buffer.role for name, buffer in piece.launch.buffers.items()}
    assert roles == {"table": Role.FIXED, "x": Role.INPUT, "total": Role.BOTH, "out": Role.OUTPUT}


@pytest.mark.parametrize(("off", "kind"), [((), Kind.WRONG_RESULT), (("emulator",), Kind.INTERPRETER)])
def test_redrawn_data_shows_a_fault_that_the_kernels_own_data_hides(context, monkeypatch, off, kind):
    """The front end negates by subtracting from zero, so compiled code and the interpreter both err."""
    running = [each for each in context.oracle.executors if each.name not in off]
    monkeypatch.setattr(context.oracle, "executors", running)
    work = examined(context, copy(value="-v", data=holding(np.ones(100))))
    (record,) = work.failures
    assert record.failure.kind is kind and (record.failure.case.launch["x"].data != 1).any()


def test_a_refusal_is_quoted(context):
    work = examined(context, copy(value="v + tl.arange(0, 3)"))
    assert "power of 2" in work.refusals[0] and not work.failures


def test_a_refusal_with_no_message_is_named_by_its_line(context):
    source = "@triton.jit\ndef narrow(out):\n    tl.static_assert(64 < 32)\n    tl.store(out, 1)"
    (refusal,) = examined(context, launch(source, out=holding([0]))).refusals
    assert refusal.endswith("tl.static_assert(64 < 32)")


def test_the_fault_that_the_workers_patch_hides_is_reported(context):
    if not context.profile.interpreter_shim:
        pytest.skip("this interpreter takes run-time loop bounds")
    source = "@triton.jit\ndef ramp(out, n):\n    for k in range(n):\n        tl.store(out + k, k)"
    work = examined(context, launch(source, out=holding(np.zeros(3), "int32"), n=3))
    (record,) = work.failures
    assert work.known_of_interpreter == {record.failure.identity}
    assert "ramp" not in record.failure.case.program.text
    found = finding_of(context, record)
    assert found.record.known and "patch_tensor" not in found.files["repro.py"].decode()


@pytest.mark.parametrize(
    "value", ["v.to(tl.float8e5)", "(v * len(v.dtype.__class__.__name__)).to(tl.float8e5)"]
)
def test_a_crash_is_reduced_though_the_kernel_is_invalid_or_not_understood(context, value):
    work = examined(context, copy(value=value, mask="", data=holding(range(100), "float64")))
    assert ("cannot evaluate" in str(work.notes)) == ("name" in value) and work.findings
    (record,) = work.failures
    found = finding_of(context, record)
    reduced = load_variant(json.loads(found.files["repro.json"].decode())).case
    assert found.record.key.identity.kind is Kind.COMPILE_CRASH
    assert len(reduced.program.statements) <= 3 and reduced.launch.grid_size == (1,)


def test_a_wrong_result_in_the_middle_of_a_grid_is_cut_down_to_its_program(device_context, monkeypatch):
    monkeypatch.setattr(sizing, "PIECE_WORK", 2**15)
    (record,) = examined(device_context, copy(2000, name="far")).failures
    assert record.failure.kind is Kind.WRONG_RESULT and record.failure.case.launch.grid_size == (1,)
    assert "tl.program_id(0) + 31" in record.failure.case.program.text


def test_an_invalid_kernel_is_not_run(device_context):
    work = examined(device_context, copy(2001, name="far", mask=""))
    assert work.findings and not work.failures and not work.counts["inputs"]


def test_inline_assembly_is_held_against_variants(device_context):
    right = examined(device_context, copy(value=assembly("copy")))
    assert right.counts["compared"] >= 3 and not (right.findings or right.failures)
    assert any("inline_asm_elementwise" in note for note in right.notes)
    (found,) = examined(device_context, copy(value=assembly("planted"))).findings
    assert found.record.key.identity.kind is Kind.WRONG_RESULT
    assert "num_warps=8" in found.files["repro.py"].decode()


def test_the_script_of_two_kernels_passes_where_they_agree(device_context, tmp_path):
    base = copy(value=assembly("copy")).with_arguments(Alias("bits", dtypes.int16, "x", 6))
    step = replace(
        next(ReshapeRoundTrip.candidates(base, analysis := analyse(base, device_context.capabilities))),
        shielded=True,
    )
    script = tmp_path / "repro.py"
    script.write_text(
        pair_script("Two", Variant(base, (step,), step.apply(base, analysis)), device_context.setting)
    )
    assert run_script(script, device_context.options.stack).replay is Replay.PASS


@pytest.mark.parametrize("value", [f"tl.cumsum({assembly('planted')}, 0)", assembly("planted", pure=False)])
def test_variants_are_not_compared_where_they_may_rightly_differ(device_context, value):
    work = examined(device_context, copy(value=value))
    assert not (work.findings or work.counts["compared"]) and "cannot be compared" in str(work.notes)


def test_floats_that_are_zero_or_positive_stay_so(context):
    assert examined(context, copy()).pieces[0].launch.buffers["x"].domain.low == 0


def test_zeroed_accumulator_keeps_its_start_though_these_programs_only_write_it(context):
    source = """
@triton.jit
def gather(seen, total, out):
    share = 1.0
    if tl.load(seen) != 0:
        share += tl.load(total)
    tl.store(total, share)
    tl.store(out, share)
"""
    case = launch(source, seen=holding([0], "int32"), total=holding([0]), out=holding([0]))
    buffers = examined(context, case).pieces[0].launch.buffers
    assert buffers["total"].data.tolist() == [0] and buffers["total"].domain.high == 0
    assert buffers["out"].data is None


def test_an_overrun_in_assembly_is_a_kernel_bug(context):
    value = "tl.inline_asm_elementwise('ld.global.f32 $0, [$1];', '=f,l', [x + i], tl.float32, False, 1)"
    (bug,) = examined(context, copy(value=value)).bugs.values()
    assert "x[127]" in bug.message
    right = examined(context, copy(128, value=value))
    assert right.counts["emulator/passed"] and not (
        right.findings or right.failures or right.examined.gave_up
    )


def test_many_programs_that_share_a_lock_are_checked_by_the_first_few(context, monkeypatch):
    monkeypatch.setattr(sizing, "MOST_WORK", 1)
    monkeypatch.setattr(sizing, "PIECE_WORK", 2**16)
    source = """
@triton.jit
def count(lock, out):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(out, tl.load(out) + 1)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)
"""
    work = examined(context, launch(source, [5000], lock=holding([0], "int32"), out=holding([0], "int32")))
    assert "ran as a launch of their own" in work.notes[0] and work.counts["emulator/passed"]
    assert not (work.findings or work.failures or work.examined.ran_whole)


def test_a_launch_that_only_reads_uninitialised_memory_is_checked_on_other_data(context):
    source = "@triton.jit\ndef move(x, out):\n    i = tl.arange(0, 8)\n    tl.store(out + i, tl.load(x + i))"
    blank = replace(holding(np.zeros(8)), role=Role.OUTPUT, data=None)
    work = examined(context, launch(source, x=blank, out=blank))
    assert (work.examined.gave_up, work.examined.checked, work.findings) == (False, 8, [])
    assert "uninitialised" in str(work.notes)
