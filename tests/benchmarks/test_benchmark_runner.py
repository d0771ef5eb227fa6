from benchmarks import validity
from benchmarks.__main__ import FIXED, SAMPLED, available, main
from benchmarks.harness import Experiment, share
from benchmarks.reach import compiled, ttgir_layouts, ttgir_operations
from tritonfuzz.ir import parse_module
from tritonfuzz.stacks import Stack

TTGIR = """
#blocked = #ttg.blocked<{sizePerThread = [1], order = [0]}>
#smem = #ttg.shared_memory
"builtin.module"() ({
  "tt.func"() ({
    %r = "tt.make_range"() <{end = 4 : i32}> : () -> tensor<4xi32, #ttg.slice<{dim = 1, parent = #blocked}>>
    "tt.return"() : () -> ()
  }) : () -> ()
}) {"ttg.num-warps" = 4 : i32} : () -> ()
"""


def test_ttgir_counts_hold_no_attribute_type_or_memory_space():
    module = parse_module(TTGIR)
    assert ttgir_operations(module) == {"tt.func", "tt.make_range", "tt.return"}
    assert ttgir_layouts(module) == {"blocked", "slice"}


def test_samples_do_not_depend_on_the_number_of_jobs(profile):
    one, two = (Experiment(Stack(), profile, 0, jobs, 1).spread(validity.measure, 5) for jobs in (1, 2))
    assert set(one) == set(two)
    assert {sample.index for sample in one} == set(range(5))


def test_a_short_or_empty_share_misses_its_goal():
    assert share("x", 95, 100, 0.95)
    assert not share("x", 94, 100, 0.95)
    assert not share("x", 0, 0, 0.95)


def test_options_reach_the_named_benchmark(capsys):
    assert main(["validity", "--jobs", "1", "--scale", "0.0003"]) in (0, 1)
    assert "of 3)" in capsys.readouterr().out


def test_an_unknown_name_lists_the_benchmarks(capsys):
    assert {
        *SAMPLED,
        *FIXED,
        "causes",
        "checks",
        "default_speed",
        "gaps",
        "planted",
        "recall",
        "tutorials",
        "language_tests",
    } == available().keys()
    assert main(["nonsense"]) == 2
    assert "validity" in capsys.readouterr().err


def test_reach_reads_the_code_of_what_it_compiles(profile):
    counted = dict(compiled(Experiment(Stack(), profile, 0, 1, 1), range(2)))
    assert "tt.return" in counted["TTGIR operations"]
    assert "blocked" in counted["kinds of layout"]
