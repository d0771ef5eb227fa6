"""The operations in `tl.extra.cuda` and `tl.extra.hip`, besides libdevice."""

from collections.abc import Callable
from functools import partial

from ...case import DType, dtypes
from ...semantics.errors import Unknown
from ...semantics.values import UNDEFINED, Tensor
from ..run import LIBRARY, KernelRun
from ..values import KernelValue


def _gdc_wait(run: KernelRun) -> None:
    run.not_in_combiner("a wait for another launch")
    if not run.analysing:
        run.calls_out = True
        run.memory.has_waited = True


def _gdc_launch_dependents(run: KernelRun) -> None:
    """It only lets the next launch start early."""
    run.calls_out = True


def _num_warps(run: KernelRun) -> int:
    run.calls_out = True
    return int(run.options.get("num_warps", 4))


def _num_amd_threads(run: KernelRun) -> int:
    sizes = {target.warp_size for target in run.capabilities.targets if target.matches("hip:*")}
    if len(sizes) != 1:
        raise Unknown("the number of threads depends on which of AMD's targets runs the kernel")
    return _num_warps(run) * sizes.pop()


def _reading(dtype: DType, run: KernelRun) -> Tensor:
    """A clock or a processor's number may be anything.

    A script that runs with no device gets this value. It rises, so that such a script sees time pass.
    """
    run.calls_out = True
    return Tensor(dtype, run.steps if dtype is dtypes.int64 else 0, UNDEFINED)


_OF_BOTH: dict[str, Callable[..., KernelValue]] = {
    "num_warps": _num_warps,
    "smid": partial(_reading, dtypes.int32),
}
_BY_VENDOR: dict[str, dict[str, Callable[..., KernelValue]]] = {
    "cuda": {
        **_OF_BOTH,
        "num_threads": lambda run: 32 * _num_warps(run),
        "globaltimer": partial(_reading, dtypes.int64),
        "gdc_wait": _gdc_wait,
        "gdc_launch_dependents": _gdc_launch_dependents,
    },
    "hip": {**_OF_BOTH, "num_threads": _num_amd_threads, "memrealtime": partial(_reading, dtypes.int64)},
}

for _vendor, _operations in _BY_VENDOR.items():
    LIBRARY.update({f"extra.{_vendor}.{name}": each for name, each in _operations.items()})
