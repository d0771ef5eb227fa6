"""Warp specialisation, and the barriers and fences that order a program's warps and CTAs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...semantics.errors import Invalid, Mistake, Unknown
from ...semantics.turns import Turns
from ...semantics.values import Tensor
from ..errors import require
from ..run import Helper, KernelRun
from ..values import KernelValue
from .cta import Cta, Partition
from .names import builtin


@builtin("gl.num_warps")
def num_warps(run: KernelRun) -> int:
    return Cta.of(run).partition.warps


@builtin("gl.num_ctas")
def num_ctas(run: KernelRun) -> int:
    return Cta.of(run).count


@builtin("gl.barrier", "gl.thread_barrier")
def barrier(run: KernelRun, *, cluster: bool = False) -> None:
    if run.analysing:
        return
    cta = Cta.of(run)
    if cluster or cta.count == 1:
        run.memory.barrier()
        cta.partition.known = replace(cta.partition.known, everywhere=cta.partition.known.over)


@builtin("hopper.cluster.barrier")
def cluster_barrier(run: KernelRun, relaxed: bool = False) -> None:
    """A relaxed barrier orders no access to memory."""
    if not relaxed:
        barrier(run, cluster=True)


@builtin("gfx1250.cluster.arrive", "gfx1250.cluster.wait")
def pace_cluster(run: KernelRun) -> None:
    """These keep CTAs in step, and order no access to memory."""


@builtin("hopper.fence_async_shared")
def fence_async_shared(run: KernelRun, cluster: bool = False) -> None:
    partition = Cta.of(run).partition
    partition.known = replace(partition.known, fenced=partition.known.over)


def wait_until(cta: Cta, condition: Callable[[], bool]) -> None:
    """Lets the other partitions run until the condition holds."""
    if cta.turns is None:
        if not condition():
            raise Invalid("the program waits for ever", Mistake.DEADLOCK)
        return
    partition, waited = cta.partition, cta.run.memory.has_waited
    with cta.run.suspended():
        cta.turns.wait_until(condition)
    cta.partition, cta.run.memory.has_waited = partition, waited


@builtin("gl.warp_specialize")
def warp_specialize(
    run: KernelRun,
    functions_and_args: KernelValue,
    worker_num_warps: tuple[int, ...],
    worker_num_regs: KernelValue = None,
) -> KernelValue:
    cta = Cta.of(run)
    _check(functions_and_args, worker_num_warps)
    require(cta.turns is None, "warp_specialize cannot be nested")
    default = cta.partition
    workers = [Partition(n, default.known, in_flight=list(default.in_flight)) for n in worker_num_warps]
    # What the partitions are given stays allocated until all have ended, as it does in a loop.
    loops, results = (*run.loops, run.steps), {}
    # A partition's `gdc_wait` holds back only its own warps, until all have ended.
    waited = [run.memory.has_waited] * len(functions_and_args)

    def serve(number: int) -> None:
        cta.partition, run.loops = (default, *workers)[number], loops
        run.memory.has_waited = waited[number]
        function, arguments = functions_and_args[number]
        results[number] = run.invoke(function, *arguments)
        waited[number] = run.memory.has_waited

    bodies = [partial(serve, number) for number in range(len(functions_and_args))]
    barrier(run)
    with run.suspended():
        cta.turns = Turns(bodies)
        _run(cta.turns)
    cta.turns, cta.partition = None, default
    run.memory.has_waited = any(waited)
    for worker in workers:
        default.known |= worker.known
        default.in_flight += worker.in_flight
    barrier(run)
    return results[0]


def _check(functions_and_args: KernelValue, worker_num_warps: KernelValue) -> None:
    listed = isinstance(functions_and_args, tuple) and isinstance(worker_num_warps, tuple)
    require(
        listed and len(functions_and_args) == len(worker_num_warps) + 1, "each worker has a count of warps"
    )
    for number, partition in enumerate(functions_and_args):
        match partition:
            case Helper(), tuple(arguments):
                spread = any(isinstance(x, Tensor) and x.shape for x in arguments)
                require(number == 0 or not spread, "only the default partition may be given tensors")
            case _:
                require(False, "a partition is a function and a tuple of arguments")


def _run(turns: Turns) -> None:
    try:
        turns.run()
    except Unknown as error:
        # An error that no statement raised says that all partitions wait. Every arrival has been counted.
        if error.site is None:
            raise Invalid("the partitions wait for each other for ever", Mistake.DEADLOCK) from None
        raise
