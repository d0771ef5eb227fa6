"""The rules of asynchronous operations. Each valid kernel here becomes invalid through one small edit."""

import numpy as np
import pytest

from tests.reference.gluon.gluon_kernels import X, edited, gives, gluon, is_invalid, result_of
from tests.reference.kernels import output, updated
from tritonfuzz.reference import Capabilities, evaluate
from tritonfuzz.semantics import Unknown

HALVES = (X % 5 - 2).astype(np.float16)
PRODUCT = HALVES.astype(float) @ HALVES.astype(float)
MATRICES = {"x": HALVES, "out": output("float32", 8, 8)}

GROUPS = """
other = gl.allocate_shared_memory(gl.int32, [8, 8], PLAIN)
ampere.async_copy.async_load(tile, X + at, mask=row < 4)
ampere.async_copy.commit_group()
ampere.async_copy.async_copy_global_to_shared(other, X + at)
ampere.async_copy.commit_group()
ampere.async_copy.wait_group(1)
result = tile.load(REGISTERS)
"""
COPY_ARRIVES = """
ampere.mbarrier.init(bar, 1)
ampere.async_copy.async_load(tile, X + at)
ampere.async_copy.mbarrier_arrive(bar)
ampere.mbarrier.arrive(bar)
ampere.mbarrier.wait(bar, 0)
result = tile.load(REGISTERS)
"""
TMA = """
source = hopper.tma.make_tensor_descriptor(X, [8, 8], [8, 1], [8, 8], PLAIN)
target = hopper.tma.make_tensor_descriptor(out, [8, 8], [8, 1], [8, 8], PLAIN)
hopper.mbarrier.init(bar, 1)
total = gl.zeros_like(x)
for step in range(2):
    hopper.mbarrier.expect(bar, 256)
    hopper.tma.async_load(source, [4 * step, 0], bar, tile)
    hopper.mbarrier.wait(bar, step)
    total += tile.load(REGISTERS)
    hopper.fence_async_shared()
hopper.mbarrier.invalidate(bar)
tile.store(total)
hopper.fence_async_shared(False)
hopper.tma.async_store(target, [0, 0], tile)
hopper.tma.store_wait(0)
"""
TMA_SUM = X + np.vstack([X[4:], 0 * X[4:]])
WGMMA = """
tile.store(x)
hopper.fence_async_shared()
first = hopper.warpgroup_mma(tile, tile, gl.full([8, 8], 9, gl.float32), use_acc=False, is_async=True)
second = hopper.warpgroup_mma(x, tile, first, is_async=True)
result = hopper.warpgroup_mma_wait(0, deps=[second])
tile.store(x)
"""
TCGEN05 = """
acc = blackwell.allocate_tensor_memory(gl.float32, [8, 8], blackwell.TensorMemoryLayout([8, 8], 1))
start = gl.allocate_shared_memory(gl.float32, [8, 8], PLAIN, x.to(gl.float32))
blackwell.mbarrier.init(bar, 1)
tile.store(x)
blackwell.fence_async_shared()
blackwell.tcgen05_copy(start, acc)
blackwell.tcgen05_mma(tile, tile, acc)
blackwell.tcgen05_mma(tile, tile, acc, use_acc=False, pred=False)
blackwell.tcgen05_commit(bar)
blackwell.mbarrier.wait(bar, 0)
result = acc.load()
"""
TDM = """
source = gfx1250.tdm.make_tensor_descriptor(X, [8, 8], [8, 1], [8, 8], PLAIN)
target = gfx1250.tdm.make_tensor_descriptor(out, [8, 8], [8, 1], [8, 8], PLAIN)
gfx1250.mbarrier.init(bar, 4)
gfx1250.tdm.async_load(source, [4, 0], tile, mbarrier=bar)
gfx1250.mbarrier.wait(bar, 0)
gfx1250.tdm.async_scatter(target, 7 - gl.arange(0, 8), tile)
gfx1250.tdm.async_wait(0)
"""
MULTICAST = """
source = hopper.tma.make_tensor_descriptor(X, [8, 8], [8, 1], [8, 8], PLAIN)
hopper.mbarrier.init(bar, 1)
tile.store(-x)
hopper.fence_async_shared()
gl.barrier(cluster=True)
hopper.mbarrier.expect(bar, source.nbytes_per_cta)
hopper.tma.async_load(source, [0, 0], bar, tile, multicast=True)
hopper.mbarrier.wait(bar, 0)
result = tile.load(REGISTERS)
"""
VALID = {
    GROUPS: (np.where(X < 32, X, 0), {}),
    COPY_ARRIVES: (X, {}),
    TMA: (TMA_SUM, {}),
    WGMMA: (2 * PRODUCT, MATRICES),
    TCGEN05: (PRODUCT + HALVES, MATRICES),
    TDM: (np.vstack([X[4:], 0 * X[4:]])[::-1], {}),
    MULTICAST: (X, {"options": {"num_ctas": 2}}),
}
STORE_WAIT = "hopper.tma.store_wait(0)"


@pytest.mark.parametrize("body", VALID, ids=range(len(VALID)))
def test_a_kernel_that_waits_and_fences_has_a_meaning(body):
    expected, arguments = VALID[body]
    assert gives(body, expected, **arguments)


@pytest.mark.parametrize(
    ("body", "old", "new", "reason"),
    [
        (GROUPS, "wait_group(1)", "wait_group(2)", "a load races with an asynchronous copy"),
        (GROUPS, "ampere.async_copy.commit_group()", "pass", "no wait"),
        (GROUPS, "tile.load", "other.load", "no wait"),
        (GROUPS, "shared(other", "shared(tile", "copy races with an asynchronous copy"),
        (COPY_ARRIVES, "ampere.async_copy.mbarrier_arrive(bar)", "pass", "no wait"),
        (COPY_ARRIVES, "mbarrier_arrive(bar)", "mbarrier_arrive(bar, False)", "more arrivals"),
        (COPY_ARRIVES, "init(bar, 1)", "init(bar, 2)", "waits for ever"),
        (COPY_ARRIVES, "ampere.mbarrier.init(bar, 1)", "pass", "without being initialised"),
        (COPY_ARRIVES, "wait(bar, 0)", "wait(bar, 0, False)", "no wait"),
        (COPY_ARRIVES, "wait(bar, 0)", "wait(bar, 2)", "0 or 1"),
        (COPY_ARRIVES, "wait(bar, 0)", "invalidate(bar)", "while it may be in use"),
        (COPY_ARRIVES, "wait(bar, 0)", "arrive(bar)", "before its last phase has ended"),
        (TMA, "wait(bar, step)", "wait(bar, 0)", "waits for ever"),
        (TMA, "256", "512", "waits for ever"),
        (TMA, "256", "128", "waits for ever"),
        (TMA, "hopper.mbarrier.wait(bar, step)", "pass", "a load races with a TMA load"),
        (TMA, "hopper.fence_async_shared()", "pass", "a TMA load races with a load .* no fence"),
        (TMA, "hopper.fence_async_shared(False)", "pass", "a TMA store races with a store .* no fence"),
        (TMA, STORE_WAIT, "tile.store(x)", "a store races with a TMA store"),
        (TMA, STORE_WAIT, "hopper.tma.store_wait(1)", "ends without waiting for a TMA store"),
        (TMA, STORE_WAIT, f"{STORE_WAIT}\ngl.barrier()\ngl.load(out + at)", "races with an earlier store"),
        (TMA, STORE_WAIT, f"gl.sum(x, 0)\n{STORE_WAIT}", "may be reused"),
        (
            TMA,
            STORE_WAIT,
            f"gl.allocate_shared_memory(gl.int32, [8, 8], PLAIN, x)\n{STORE_WAIT}",
            "may be reused",
        ),
        (WGMMA, "hopper.fence_async_shared()", "pass", "no fence"),
        (WGMMA, "wait(0", "wait(1", "a store races with a warpgroup MMA"),
        (TCGEN05, "blackwell.fence_async_shared()", "pass", "no fence"),
        (TCGEN05, "blackwell.mbarrier.wait(bar, 0)", "pass", "races with a tcgen05 MMA on tensor memory"),
        (TCGEN05, "blackwell.tcgen05_commit(bar)", "tile.store(x)", "a store races with a tcgen05 MMA"),
        (TCGEN05, "commit(bar)", "commit(bar)\nblackwell.tcgen05_mma(tile, tile, acc)", "no wait"),
        (TDM, "init(bar, 4)", "init(bar, 8)", "waits for ever"),
        (TDM, "gfx1250.mbarrier.wait(bar, 0)", "pass", "races with a TDM copy"),
        (TDM, "async_wait(0)", "async_wait(1)", "ends without waiting"),
        (MULTICAST, "cluster=True", "cluster=False", "no cluster barrier"),
    ],
    ids=lambda text: "" if text in VALID else text,
)
def test_one_edit_makes_it_invalid(body, old, new, reason):
    assert is_invalid(edited(body, old, new), reason, **VALID[body][1])


def test_a_later_use_or_a_loop_keeps_shared_memory_from_being_reused():
    assert gives(edited(TMA, STORE_WAIT, f"gl.sum(x, 0)\n{STORE_WAIT}\ntile._keep_alive()"), TMA_SUM)
    store = "hopper.tma.async_store(target, [0, 0], tile)"
    assert gives(edited(TMA, store, f"for once in range(1):\n    {store}\n    gl.sum(x, 0)"), TMA_SUM)


def test_the_result_of_a_running_mma_is_good_only_as_an_accumulator():
    body = WGMMA.partition("second =")[0] + "early = hopper.warpgroup_mma_wait(1, deps=[first])\n"
    body += "late = hopper.warpgroup_mma(x, tile, early)\nresult = "
    assert gives(body + "late", 2 * PRODUCT, **MATRICES)
    assert np.isinf(result_of(body + "early", **MATRICES).bound).all()


def test_an_mma_that_has_ended_fences_the_load_of_its_operand():
    body = """
    source = hopper.tma.make_tensor_descriptor(X, [8, 8], [8, 1], [8, 8], PLAIN)
    other = gl.allocate_shared_memory(gl.float16, [8, 8], PLAIN, x)
    hopper.mbarrier.init(bar, 1)
    tile.store(x)
    hopper.fence_async_shared()
    a = tile.load(REGISTERS)
    result = hopper.warpgroup_mma(a, other, gl.zeros([8, 8], gl.float32))
    hopper.mbarrier.expect(bar, 128)
    hopper.tma.async_copy_global_to_shared(source, [0, 0], bar, tile)
    hopper.mbarrier.wait(bar, 0)
    """
    assert gives(body, PRODUCT, **MATRICES)
    assert is_invalid(edited(body, "mma(a,", "mma(x,"), "no fence", **MATRICES)


def test_tma_gathers_rows_and_adds_to_global_memory():
    body = """
    source = blackwell.tma.make_tensor_descriptor(X, [8, 8], [8, 1], [1, 8], PLAIN)
    target = blackwell.tma.make_tensor_descriptor(out, [8, 8], [8, 1], [8, 8], PLAIN)
    blackwell.mbarrier.init(bar, 1)
    blackwell.mbarrier.expect(bar, tile.nbytes_per_cta)
    blackwell.tma.async_gather(source, 7 - gl.arange(0, 8), 0, bar, tile)
    blackwell.mbarrier.wait(bar, 0)
    blackwell.tma.async_atomic_add(target, [0, 0], tile)
    blackwell.tma.async_atomic_add(target, [0, 0], tile)
    blackwell.tma.store_wait(0)
    """
    assert gives(body, X + 2 * X[::-1], out=updated(X))


def test_the_source_of_a_copy_cannot_be_overwritten_before_the_wait():
    copy = "ampere.async_copy.async_load(tile, out + at)\nampere.async_copy.commit_group()\n"
    assert gives(f"{copy}ampere.async_copy.wait_group(0)\nresult = -x", -X, out=updated(X))
    assert is_invalid(
        f"{copy}gl.barrier()\nresult = -x", "races with an asynchronous copy on out", out=updated(X)
    )


def test_amd_leaves_the_masked_elements_of_a_copy_undefined():
    body = """
    cdna4.async_copy.buffer_load_to_shared(tile, X, at, row < 4{})
    cdna4.async_copy.commit_group()
    cdna4.async_copy.wait_group(0)
    result = cdna4.async_copy.load_shared_relaxed(tile, REGISTERS)
    """
    assert np.array_equal(np.isinf(result_of(body.format("")).bound), X >= 32)
    assert gives(body.format(", 7"), np.where(X < 32, X, 7))


PARTITIONS = """
@gluon.jit
def produce(tile, full, empty, out):
    for step in range(3):
        hopper.mbarrier.wait(empty, (step + 1) % 2)
        tile.store(gl.full([8, 8], step + gl.num_warps(), gl.int32))
        hopper.mbarrier.arrive(full)
    pass

@gluon.jit
def consume(tile, full, empty, total):
    for step in range(3):
        hopper.mbarrier.wait(full, step % 2)
        total += tile.load(REGISTERS)
        hopper.mbarrier.arrive(empty)
    return total
"""
FORK = """
empty = hopper.mbarrier.allocate_mbarrier()
hopper.mbarrier.init(bar, 1)
hopper.mbarrier.init(empty, 1)
total = gl.warp_specialize([(consume, (tile, bar, empty, x)), (produce, (tile, bar, empty, out))], [2], [40])
result = total + tile.load(REGISTERS)
"""


def test_partitions_hand_a_buffer_back_and_forth():
    assert gives(FORK, X + (2 + 3 + 4) + 4, PARTITIONS)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("hopper.mbarrier.wait(empty, (step + 1) % 2)", "pass", "ended by an earlier phase"),
        ("hopper.mbarrier.wait(full, step % 2)", "pass", "for ever"),
        ("(step + 1) % 2", "step % 2", "for ever"),
        (
            "total += tile.load(REGISTERS)\n        hopper.mbarrier.arrive(empty)",
            "hopper.mbarrier.arrive(empty)\n        total += tile.load(REGISTERS)",
            "a store races with a load on shared memory",
        ),
    ],
)
def test_partitions_that_no_mbarrier_orders_are_invalid(old, new, reason):
    assert is_invalid(FORK, reason, edited(PARTITIONS, old, new))


TWO = """
@gluon.jit
def first(bar, out):
    {}

@gluon.jit
def second(bar, out):
    {}
"""
BOTH = (
    "hopper.mbarrier.init(bar, 1)\ngl.warp_specialize([(first, (bar, out)), (second, (bar, out))], [1], [40])"
)
ARRIVE, WAIT = "hopper.mbarrier.arrive(bar)", "hopper.mbarrier.wait(bar, {})"


def test_only_an_mbarrier_orders_two_partitions_in_global_memory():
    write = f"gl.store(out, 5); gl.barrier(); {ARRIVE}"
    read = "gl.store(out + 1, gl.load(out))"
    assert result_of(BOTH, TWO.format(write, f"{WAIT.format(0)}; {read}")).values[0, 1] == 5
    assert is_invalid(BOTH, "a load races with a store on out", TWO.format(write, read))


GDC_WAIT, READ = "tl.extra.cuda.gdc_wait()", "gl.load(late)"


@pytest.mark.parametrize(
    ("before", "first", "second", "after", "is_awaited"),
    [
        ("", GDC_WAIT, READ, "", False),
        ("", f"{WAIT.format(0)}; {READ}", f"{ARRIVE}; {GDC_WAIT}", "", False),
        ("", f"{GDC_WAIT}; {WAIT.format(0)}; {READ}", ARRIVE, "", True),
        ("", "pass", f"{GDC_WAIT}; {READ}", "", True),
        (GDC_WAIT, READ, READ, "", True),
        ("", GDC_WAIT, "pass", READ, True),
    ],
)
def test_a_wait_for_the_earlier_launch_holds_back_only_its_own_partition(
    before, first, second, after, is_awaited
):
    body = f"{before}\n{BOTH.replace('out', 'late')}\n{after}"
    helpers = TWO.replace("out", "late").format(first, second)
    case = gluon(body, helpers, options={"launch_pdl": True}, late=X)
    assert ("late" in evaluate(case, Capabilities()).awaited) == is_awaited


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (WAIT.format(1), ARRIVE, "before a wait has seen the last one"),
        (f"{ARRIVE}; {ARRIVE}", WAIT.format(1), "ended by an earlier phase"),
        (ARRIVE, ARRIVE, "before its last phase has ended"),
    ],
)
def test_a_phase_that_depends_on_the_schedule_is_a_race(first, second, reason):
    assert is_invalid(BOTH, reason, TWO.format(first, second))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("tile.store(x)", "result = tile.load(REGISTERS)"),
        ("tile.store(x)", "result = tile.gather(row + 0 * column, 0)"),
        ("tile.store(x)", "result = tile.atomic_scatter_add(x, row + 0 * column, 0)"),
        ("tile.scatter(x, row + 0 * column, 0)", "result = tile.load(REGISTERS)"),
        ("tile.store(x)\ngl.barrier(cluster=True)\nresult = tile.load(REGISTERS)", "tile.store(-x)"),
    ],
)
def test_in_a_cluster_only_its_barrier_orders_the_accesses_to_one_buffer(first, second):
    cluster = {"options": {"num_ctas": 2}}
    assert gives(f"{first}\ngl.barrier(cluster=True)\n{second}", X, **cluster)
    assert gives(f"{first}\n{second}", X)
    with pytest.raises(Unknown, match="no cluster barrier"):
        result_of(f"{first}\ngl.barrier()\n{second}", **cluster)


def test_a_store_that_a_cluster_repeats_needs_no_barrier_between_its_turns():
    body = "for step in range(2):\n    tile.store(x)\ngl.barrier(cluster=True)\nresult = tile.load(REGISTERS)"
    assert gives(body, X, options={"num_ctas": 2})
