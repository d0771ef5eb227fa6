import ast

from tritonfuzz.case import Case, Constexpr, Launch, Program, Scalar, site_of
from tritonfuzz.case.syntax import expression, reads, statements, writes

SOURCE = """@triton.jit
def kernel(n):
    a = n + 1
    if a > 0:
        a += b * 2
    tl.store(p, a)
"""
PROGRAM = Program.parse(SOURCE)
FIRST, BRANCH, NESTED, LAST = PROGRAM.statements


def _sites(program):
    return [site_of(node) for node in program.nodes]


def test_edit_leaves_the_original_and_every_other_site_alone():
    edited = PROGRAM.replace({site_of(FIRST): statements("c = 0\nFIRST", FIRST=FIRST)})
    assert PROGRAM.text == SOURCE
    assert all(ast.dump(edited[site_of(node)]) == ast.dump(node) for node in PROGRAM.nodes[1:])
    assert (PROGRAM.line_of(site_of(LAST)), edited.line_of(site_of(LAST))) == (6, 7)


def test_site_moves_with_its_node_and_copies_get_their_own():
    edit = {site_of(LAST): statements("if n:\n    BODY\nelse:\n    BODY", BODY=[LAST])}
    edited = PROGRAM.replace(edit)
    assert edited[site_of(LAST)] is edited.kernel.body[-1].body[0]
    assert len(set(_sites(edited))) == len(edited.nodes)
    assert _sites(edited) == _sites(PROGRAM.replace(edit))


def test_repeated_edits_of_one_site_never_reuse_a_site():
    program, site = PROGRAM, site_of(FIRST.value)
    for _ in range(4):
        program = program.replace({site: expression("tl.abs(X) + X", X=program[site])})
        assert len(set(_sites(program))) == len(program.nodes)
    assert ast.unparse(program[site]) == "n + 1"


def test_emptied_body_becomes_pass():
    edited = PROGRAM.replace({site_of(NESTED): []})
    assert "if a > 0:\n        pass" in edited.text
    assert site_of(NESTED) not in edited


def test_site_knows_what_is_around_it():
    site = site_of(NESTED.value.left)
    assert list(PROGRAM.ancestors(site)) == [NESTED.value, NESTED, BRANCH, PROGRAM.kernel]
    assert PROGRAM.statement_of(site) is NESTED


def test_update_both_reads_and_writes():
    assert (reads(NESTED), writes(NESTED)) == ({"a", "b"}, {"a"})


def test_fresh_name_is_unused():
    assert [PROGRAM.fresh(stem) for stem in ("n", "kernel", "z")] == ["n2", "kernel2", "z"]


def test_parameters_follow_the_arguments():
    case = Case(PROGRAM, Launch((Scalar("n", 3),))).with_arguments(Constexpr("n", 3), Scalar("b", 1))
    assert "def kernel(n: tl.constexpr, b):" in case.program.text
    assert case.without_arguments("n").program.parameters == list(case.launch.scalars) == ["b"]
