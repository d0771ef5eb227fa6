"""Generated kernels for NVIDIA's asynchronous units keep to their targets, and to their own protocols."""

import ast
import re
from dataclasses import replace

import pytest

from tritonfuzz.case import Language, Program, dtypes
from tritonfuzz.case.syntax import reads
from tritonfuzz.choices import SeededChoices
from tritonfuzz.generator import Weights, generate_gluon
from tritonfuzz.generator.families.products import DotPrecision
from tritonfuzz.generator.gluon.families import mma
from tritonfuzz.mutations import mutate
from tritonfuzz.mutations.mutation import cluster_set_ups
from tritonfuzz.reference import Capabilities, TargetCapabilities, evaluate
from tritonfuzz.semantics.errors import Invalid


def capabilities_of(target, lacks=frozenset()):
    return Capabilities(languages=frozenset(Language), targets=(TargetCapabilities(target, 32, lacks),))


def kernel_with(target, rule, pattern, lacks=frozenset()):
    weights, capabilities = Weights(rules=(rule,)), capabilities_of(target, lacks)
    cases = (generate_gluon(SeededChoices(key), capabilities, weights)[0] for key in range(40))
    return next(case for case in cases if re.search(pattern, case.program.text))


@pytest.mark.parametrize(
    ("target", "product"),
    [("cuda:80", "mma_v2"), ("cuda:90", "warpgroup_mma"), ("cuda:100", "tcgen05_mma")],
)
def test_product_runs_on_the_tensor_core_of_its_target(target, product):
    case = kernel_with(target, "mma.matrix_product", rf"\.{product}\(")
    others = {"warpgroup_mma", "tcgen05_mma"} - {product}
    assert not any(other in case.program.text for other in others)
    assert any(out.checked.any() for out in evaluate(case, capabilities_of(target)).outputs.values())


@pytest.mark.parametrize(("lacks", "rows"), [((), 8), (("dot:float64_m8n8k4",), 16)])
def test_layout_of_a_float64_product_names_the_instruction_of_the_release(monkeypatch, lacks, rows):
    doubles = DotPrecision(dtypes.float64, dtypes.float64, "out_dtype=tl.float64", 2**20, 2**48)
    monkeypatch.setattr(mma, "tensor_core_precision", lambda k: doubles)
    product = r"mma_v2\(.*gl\.full\(\[\d+, \d+\], 0, gl\.float64, (layout\d+)\)"
    text = kernel_with("cuda:80", "mma.matrix_product", product, frozenset(lacks)).program.text
    name = re.search(product, text)[1]
    assert re.search(rf"{name}: gl.constexpr = gl.NVMMADistributedLayout\(.*, \[{rows}, 8\]\)", text)


def test_ring_between_partitions_is_valid_only_with_its_waits():
    capabilities = capabilities_of("cuda:90")
    case = kernel_with("cuda:90", "rings.tiles", "warp_specialize")
    evaluate(case, capabilities)
    hasty = re.sub(r"hopper\.mbarrier\.wait\(.*", "pass", case.program.text)
    with pytest.raises(Invalid):
        evaluate(replace(case, program=Program.parse(hasty)), capabilities)


def test_cluster_barrier_stands_only_in_code_that_is_inlined():
    weights = Weights({"option.num_ctas": 1000, "trait.OUTLINED": 1000}, ("calls.apart", "shared.rearranged"))
    programs = [
        generate_gluon(SeededChoices(key), capabilities_of("cuda:90"), weights)[0].program
        for key in range(12)
    ]
    assert any("noinline" in each.text and "cluster=True" in each.text for each in programs)
    for functions in (each.functions for each in programs):
        apart = [each for each in functions.values() if "noinline" in ast.unparse(each)]
        for function in apart:
            assert "cluster=True" not in ast.unparse(function)
            apart += [functions[name] for name in reads(function) & functions.keys()]


def test_no_mutation_sets_up_the_mbarriers_of_a_cluster_twice():
    base, capabilities = kernel_with("cuda:90", "clusters.matmul", "mbarrier"), capabilities_of("cuda:90")
    variants = [mutate(base, capabilities, SeededChoices(key), 3) for key in range(8)]
    assert any(each.recipe for each in variants)
    assert {cluster_set_ups(each.case) for each in variants} == {cluster_set_ups(base)} == {1}
