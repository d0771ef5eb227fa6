import pytest

from tritonfuzz.emulator import NotEmulated
from tritonfuzz.emulator.ptx import parse
from tritonfuzz.emulator.ptx.locations import locate

from .hardware.probe import module
from .small_kernels import run

STORE = "st.global.u32 [%mine], %r0;"
FUNCTIONS = """
.func (.param .b32 result) twice(.param .b32 x)
{
.reg .b32 %r<2>;
.reg .pred %p<1>;
ld.param.b32 %r0, [x];
setp.eq.u32 %p0, %r0, 3;
@%p0 bra SKIP;
add.u32 %r0, %r0, %r0;
SKIP:
st.param.b32 [result], %r0;
ret;
}
.func (.param .b32 result) twice_plus_self(.param .b32 x)
{
.reg .b32 %r<2>;
ld.param.b32 %r0, [x];
{
.param .b32 param0;
.param .b32 retval0;
st.param.b32 [param0], %r0;
call.uni (retval0), twice, (param0);
ld.param.b32 %r1, [retval0];
}
add.u32 %r1, %r1, %r0;
st.param.b32 [result], %r1;
ret;
}
"""


def call(name, guard=""):
    return f"""{{
    .param .b32 param0; .param .b32 retval0;
    st.param.b32 [param0], %r0;
    st.param.b32 [retval0], 77;
    {guard} call (retval0),
    {name},
    (param0);
    ld.param.b32 %r0, [retval0];
    }}"""


def test_an_inner_register_hides_an_outer_one_until_its_block_ends():
    ran = run(
        """mov.u32 %r0, 1;
        { .reg .b32 x; mov.u32 x, 10;
          { .reg .b32 x, %r1; mov.u32 x, 100; mov.u32 %r1, 5; add.u32 %r0, %r0, x; }
          add.u32 %r0, %r0, x; }
        mov.u32 %r1, 1000; { .reg .b32 %r<2>; mov.u32 %r1, 7; } add.u32 %r0, %r0, %r1;"""
        + STORE
    )
    assert ran.out[0] == 1111


def test_two_blocks_of_inline_assembly_may_use_one_label():
    loop = "{ .reg .pred p; AGAIN: add.u32 %r0, %r0, 1; setp.lt.u32 p, %r0, LIMIT; @p bra AGAIN; }"
    body = f"mov.u32 %r0, 0; {loop.replace('LIMIT', '3')} shl.b32 %r0, %r0, 2; {loop.replace('LIMIT', '14')}"
    assert run(body + STORE).out[0] == 14


def test_nested_and_repeated_calls_keep_their_own_registers_and_labels():
    ran = run(f"mov.u32 %r0, %t; {call('twice_plus_self')} {call('twice')} {STORE}", FUNCTIONS)
    assert ran.out[:5].tolist() == [0, 3, 12, 12, 24]


def test_a_function_loads_its_parameter_through_a_short_address():
    function = """.func (.param .b32 result) same(.param .b32 x)
    { .reg .b32 %r<2>; mov.b32 %r0, x; ld.param.b32 %r1, [%r0]; st.param.b32 [result], %r1; ret; }"""
    assert run(f"mov.u32 %r0, %t; {call('same')} {STORE}", function).out[:3].tolist() == [0, 1, 2]


def test_a_guarded_call_is_skipped_by_the_other_threads():
    ran = run(f"mov.u32 %r0, 5; {call('twice', '@!%t0')} {STORE}", FUNCTIONS)
    assert ran.out[:2].tolist() == [77, 10]


def test_a_guard_and_its_negation_choose_the_threads():
    ran = run("@%w0 mov.u32 %r0, 1; @!%w0 mov.u32 %r0, 2;" + STORE)
    assert ran.out[:64].tolist() == [1] * 32 + [2] * 32


def test_comments_hide_code_and_keep_the_line_numbers():
    ran = run("mov.u32 %r0, 1; // mov.u32 %r0, 2; {\n/* mov.u32 %r0, 3;\n} */ " + STORE + "\ntrap;")
    assert ran.out[0] == 1
    assert locate(ran.program, ran.emulation.fault.pc).instruction == "trap;"


def test_a_table_of_data_is_padded_with_zeros():
    ran = run(
        "and.b32 %r1, %t, 3; mov.u64 %rd0, table; mad.wide.u32 %rd0, %r1, 4, %rd0; ld.global.u32 %r0, [%rd0];"
        + STORE,
        ".global .align 4 .b32 table[4] = {7, 0x10, -1};",
    )
    assert ran.out[:4].tolist() == [7, 16, 2**32 - 1, 0]


@pytest.mark.parametrize(("warps", "fault"), [(2, None), (3, "an indexed branch leaves its table")])
def test_an_indexed_branch_follows_its_table(warps, fault):
    ran = run(
        """TABLE: .branchtargets
            B,
            A;
        brx.idx %warp, TABLE;
        A: mov.u32 %r0, 1; bra END;
        B: mov.u32 %r0, 2;
        END:"""
        + STORE,
        warps=warps,
    )
    assert ran.fault == fault
    assert fault or ran.out[[0, 32]].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("frobnicate.u32 %r0;", "frobnicate.u32"),
        ("add.sideways.u32 %r0, %r0, 1;", "add.sideways.u32"),
        ("mov.u32.u32 %r0, 1;", "mov.u32.u32"),
        ("mov %r0, 1;", "mov"),
        ("mov.u32 %r0, 1, 2;", "mov.u32 with 3 operands"),
        ("call elsewhere;", "call.elsewhere"),
        (".sideways 3;", "the directive .sideways"),
        ("mov.u32 %r0, %pm0;", "the operand %pm0"),
        ("bra NOWHERE;", "a branch to a label that is not defined"),
    ],
)
def test_what_is_not_modelled_is_named(text, name):
    with pytest.raises(NotEmulated) as raised:
        run(text)
    assert str(raised.value) == name


def test_recursion_is_not_emulated():
    with pytest.raises(NotEmulated, match="recursion"):
        run("call again;", ".func again()\n{\ncall again;\nret;\n}")


def test_an_instruction_is_located_in_the_kernel_and_not_in_the_library():
    text = module(
        """.loc 1 12 4
        bar.sync 0;
        .loc 2 290 36 // standard.py:290:36 @[ kernel.py:15:8 ]
        bar.sync 1;
        .loc 2 260 15, function_name $L__info_string0, inlined_at 1 17 3
        bar.sync   2;"""
    )
    program = parse(text + '.file 1 "/a/kernel.py"\n.file 2 "/b/triton/language/standard.py"\n')
    places = [locate(program, pc) for pc, each in enumerate(program.code) if each.opcode == "bar.sync"]
    assert [place.source_line for place in places] == [12, 15, 17]
    assert places[2].instruction == "bar.sync 2;"
    assert text.split("\n")[places[1].line - 1].strip() == "bar.sync 1;"
    assert locate(program, 0).source_line is None


def test_every_instruction_of_inline_assembly_has_the_place_of_its_first():
    text = module(
        """// begin inline asm
        .loc 1 12 4
        bar.sync 0;
        .loc 1 13 4
        bar.sync 1;
        // end inline asm
        bar.sync 2;
        .loc 1 13 8
        bar.sync 3;"""
    )
    program = parse(text + '.file 1 "/a/kernel.py"\n')
    places = [locate(program, pc) for pc, each in enumerate(program.code) if each.opcode == "bar.sync"]
    assert [place.position for place in places] == [(12, 4), (12, 4), (12, 4), (13, 8)]
