import numpy as np
import pytest

from tritonfuzz.case import Buffer, Case, Domain, Launch, Program, Role, Scalar, dtypes
from tritonfuzz.case.inputs import Flavour, copy_inputs, draw_inputs, draw_scalars
from tritonfuzz.choices import SeededChoices

PROGRAM = Program.parse("def kernel():\n    pass")


def _case(*arguments):
    return Case(PROGRAM, Launch(arguments))


def _drawn(dtype, domain, flavour, seed=0):
    case = _case(Buffer("x", dtype, (512,), domain=domain))
    return draw_inputs(case, SeededChoices(seed), flavour).launch["x"].data.astype(np.float64)


@pytest.mark.parametrize("flavour", Flavour)
@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_inputs_stay_within_their_domain(dtype, flavour):
    for domain in (Domain(), Domain(1, 7), Domain(0, 2, exact=(1,))):
        values = _drawn(dtype, domain, flavour)
        assert domain.low <= values.min() <= values.max() <= domain.high


def test_exact_flavour_draws_only_exact_values():
    assert set(_drawn(dtypes.float16, Domain(exact=(0.5, -1)), Flavour.EXACT)) == {0.5, -1}


def test_edges_reach_both_zeros_and_special_values_only_where_allowed():
    plain = _drawn(dtypes.float32, Domain(), Flavour.EDGES)
    assert set(np.signbit(plain[plain == 0])) == {False, True}
    special = np.concatenate(
        [_drawn(dtypes.float32, Domain(specials=True), Flavour.EDGES, n) for n in range(9)]
    )
    assert np.isnan(special).any() and np.isinf(special).any()


def test_inputs_depend_on_the_seed_alone():
    first, again, other = (
        _drawn(dtypes.int32, Domain(), Flavour.RANDOM, seed).tolist() for seed in (1, 1, 2)
    )
    assert first == again != other


def test_fixed_buffers_and_outputs_are_not_drawn():
    fixed = Buffer("fixed", dtypes.int8, (1,), Role.FIXED, data=np.array([99]))
    drawn = draw_inputs(_case(fixed, Buffer("out", dtypes.int8, (1,), Role.OUTPUT)), SeededChoices(0)).launch
    assert (drawn["fixed"], drawn["out"].data) == (fixed, None)


def test_redrawn_scalars_keep_their_specialisation():
    case = _case(Scalar("n", 3, (1, 3, 5, 16, 2**31 + 1)))
    assert {draw_scalars(case, SeededChoices(seed)).launch["n"].value for seed in range(20)} == {3, 5}


def test_inputs_are_copied_by_name():
    case = _case(Buffer("x", dtypes.int8, (4,)), Scalar("n", 3, (3, 5)))
    source = draw_inputs(case.with_launch(case.launch.with_arguments(Scalar("n", 5))), SeededChoices(0))
    copied = copy_inputs(case, source).launch
    assert (copied["x"].data.tolist(), copied["n"].value) == (source.launch["x"].data.tolist(), 5)
