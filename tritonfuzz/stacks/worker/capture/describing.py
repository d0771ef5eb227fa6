"""Describes a launch in plain values, from which the host builds a case."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import triton

from .arguments import KernelCall, Parameter, ParameterLayout, TensorArgument
from .bundle import Bundle, bundle
from .channel import HostChannel
from .choosing import Sizes
from .gluon import is_gluon
from .grids import grid_expressions, grid_size
from .journal import origin_of
from .memory import Allocation, SavedMemory
from .skips import configuration_skip_reason
from .tuning import Tuning


class LaunchDescriber:
    def __init__(self, channel: HostChannel, tuning: Tuning) -> None:
        """The channel is told of each configuration that cannot be described."""
        self._channel, self._tuning = channel, tuning
        self._bundles: dict[tuple[int, str, str], tuple[Any, Bundle]] = {}
        self.interpreted = False
        """Whether the script has asked for Triton's interpreter."""

    def bundle_of(self, call: KernelCall, layout: ParameterLayout) -> Bundle:
        if layout.written or self.interpreted:  # Only the interpreter lets a global change.
            return bundle(call.kernel, layout, self.interpreted)
        key = (
            id(call.kernel),
            call.kernel.src,
            repr([parameter.annotation for parameter in layout.parameters]),
        )
        if key not in self._bundles:
            # The kernel is held so that its id is not reused.
            self._bundles[key] = call.kernel, bundle(call.kernel, layout, self.interpreted)
        return self._bundles[key][1]

    def describe(self, call: KernelCall, memory: list[Allocation]) -> dict[str, Any]:
        return self._case(call) | {"allocations": [allocation.describe() for allocation in memory]}

    def describe_tuning(self, call: KernelCall, memory: list[Allocation]) -> dict[str, Any]:
        """The autotuner that has chosen the call, if one has, and its other configurations."""
        return {"tuner": self._tuning.describe(call), "configurations": self._configurations(call, memory)}

    def _case(self, call: KernelCall) -> dict[str, Any]:
        layout = ParameterLayout.of(call)
        return {
            **vars(self.bundle_of(call, layout)),
            "arguments": [_argument(parameter) for parameter in layout.parameters],
            "descriptors": _descriptors(layout),
            "grid": grid_expressions(call, grid_size(call)),
            "options": call.options,
            "follows_addresses": call.follows_addresses,
            "written_for": _present_target() if is_gluon(call.kernel) else None,
        }

    def _configurations(self, chosen: KernelCall, memory: list[Allocation]) -> list[dict[str, Any]]:
        described: list[dict[str, Any]] = []
        before: list[SavedMemory] = []
        for call, prepare in self._tuning.alternatives():
            if call.kernel is not chosen.kernel:
                break  # A hook of the tuned kernel has launched this one.
            if prepare and not before:
                before = [SavedMemory(each) for each in memory if not each.is_omitted]
            try:
                if prepare:
                    prepare()
                same = not prepare or all(each.is_unchanged for each in before)
                own = {} if same else {"allocations": [allocation.describe() for allocation in memory]}
                described.append(self._case(replace(call, follows_addresses=chosen.follows_addresses)) | own)
            except Exception as error:
                message = {"kind": "lost configuration", "kernel": origin_of(call.kernel)}
                self._channel.send(message | {"reason": configuration_skip_reason(error)})
            for each in before if prepare else ():
                each.restore()
        return described


def _present_target() -> tuple[Any, ...]:
    """The target that the script has been told of, and so has chosen its layouts for."""
    target = triton.runtime.driver.active.get_current_target()
    return target.backend, target.arch, target.warp_size


def sizes_of(layout: ParameterLayout, grid: tuple[int, ...]) -> Sizes:
    tensors = [p.value.tensor for p in layout.parameters if isinstance(p.value, TensorArgument)]
    integers = [*grid, *(p.value for p in layout.parameters if type(p.value) is int)]
    integers += [
        number for each in _descriptors(layout).values() for number in each["shape"] + each["strides"]
    ]
    integers += [number for tensor in tensors for number in tensor.shape]
    spans = [tensor.untyped_storage().nbytes() // tensor.element_size() for tensor in tensors]
    return Sizes((*integers, *spans), max(spans, default=0))


def _descriptors(layout: ParameterLayout) -> dict[str, dict[str, Any]]:
    """The fields of each pointer that is the base of a descriptor."""
    tensors = {p.name: p.value for p in layout.parameters if isinstance(p.value, TensorArgument)}
    return {name: tensor.descriptor for name, tensor in tensors.items() if tensor.descriptor}


def _argument(parameter: Parameter) -> tuple[str, str, Any]:
    value = parameter.value
    if isinstance(value, TensorArgument):
        return "pointer", parameter.name, value.dtype
    is_number = isinstance(value, int | float) and not parameter.is_constexpr
    return "scalar" if is_number else "constexpr", parameter.name, value
