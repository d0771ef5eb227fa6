"""One call of a jit function, and its arguments in the forms that a launch can hold."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import triton.language as tl

from .gluon import MODULES, layout_text
from .pointers import (
    LEAST_ADDRESS,
    LiveTensors,
    RawPointer,
    as_stated,
    is_pointer,
    tensor_behind,
    type_name,
)
from .skips import CannotCapture
from .spelling import annotation, is_literal, parsed, plain

RESERVED = ("tl", "triton", "libdevice", *MODULES)
"""The names that a bundle imports."""


def safe_name(name: str) -> str:
    return f"{name}_" if name in RESERVED else name


def claim_name(name: str, taken: set[str]) -> str:
    """Lengthens the name until it is free, and adds it to those that are taken."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


@dataclass(frozen=True)
class KernelCall:
    """The arguments that reach `JITFunction.run`, after autotuning and heuristics have added theirs."""

    kernel: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    grid: Any
    start: Callable[[], None] | None = None
    """Launches it on the device, if the script has compiled the kernel itself."""
    follows_addresses: bool = False
    """Whether the kernel turns integers into pointers, so that its numbers may be addresses."""

    @cached_property
    def values(self) -> dict[str, Any]:
        """The value of each parameter. It raises TypeError where Triton would."""
        named = {name: value for name, value in self.kwargs.items() if name in self.kernel.arg_names}
        bound = self.kernel.signature.bind(*self.args, **named)
        bound.apply_defaults()
        return dict(bound.arguments)

    @cached_property
    def options(self) -> dict[str, Any]:
        given = {name: value for name, value in self.kwargs.items() if name not in self.kernel.arg_names}
        return {name: value for name, value in given.items() if value is not None and is_literal(value)}

    @cached_property
    def specialisation(self) -> str:
        """A key that is equal for those calls of one kernel that share compiled code."""
        pairs = zip(self.kernel.params, self.values.values(), strict=True)
        keys = [(_constant if p.is_constexpr else _specialisation_of)(value) for p, value in pairs]
        # A library may rewrite a kernel's source between launches.
        return repr((keys, sorted(self.options.items()), hash(self.kernel.src)))

    @cached_property
    def tensors(self) -> list[Any]:
        found = map(tensor_behind, _pointers(tuple(self.values.values())))
        return [tensor for tensor in found if tensor is not None]

    def relaunched(self, args: tuple[Any, ...]) -> KernelCall:
        """The call that a launch of this one's compiled code stands for."""
        # Until Triton 3.2 a compiled kernel takes no constexprs.
        every = len(args) == len(self.values)
        given = [parameter for parameter in self.kernel.params if every or not parameter.is_constexpr]
        values = dict(self.values)
        for parameter, value in zip(given, args, strict=True):
            if not parameter.is_constexpr:
                values[parameter.name] = _typed_like(values[parameter.name], value)
        options = {name: value for name, value in self.kwargs.items() if name not in values}
        return KernelCall(self.kernel, tuple(values.values()), options, self.grid)


def _typed_like(compiled_for: Any, value: Any) -> Any:
    """The launcher takes a bare address or None for a pointer, and never looks at a pointer's type."""
    if not is_pointer(compiled_for) or (is_pointer(value) and value.dtype == compiled_for.dtype):
        return value
    return RawPointer.of(value, compiled_for.dtype)


def _pointers(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [pointer for item in value for pointer in _pointers(item)]
    value = value.base if _is_descriptor(value) else value
    return [value] if is_pointer(value) else []


def _constant(value: Any) -> Any:
    """Two functions of one name may differ in their source, or in what they close over."""
    value = plain(value)
    if isinstance(value, tuple | list):
        return getattr(value, "_fields", ""), [_constant(item) for item in value]
    if hasattr(type(value), "cache_key"):
        with contextlib.suppress(Exception):  # The front end raises it again.
            return repr(value), value.cache_key
    return repr(value)


def _specialisation_of(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value).__name__, getattr(value, "_fields", ""), [_specialisation_of(x) for x in value]
    if is_pointer(value):
        return str(value.dtype), value.data_ptr() % 16 == 0
    if _is_descriptor(value):
        return _specialisation_of(value.base), list(value.block_shape), repr(getattr(value, "layout", None))
    if isinstance(value, int) and not isinstance(value, bool):
        return (
            value == 1,
            value % 16 == 0,
            -(2**31) <= value < 2**31,
            value < 2**63,
            -(2**63) <= value < 2**64,
        )
    is_number = not isinstance(value, tl.constexpr) and isinstance(plain(value), int | float)
    return type(value).__name__ if is_number else _constant(value)


@dataclass(frozen=True)
class TensorArgument:
    tensor: Any
    dtype: str
    """The type as `triton.language` or torch names it. Under `triton.reinterpret` it is not the tensor's."""
    descriptor: dict[str, Any] | None = None
    """The other fields of a `HostDescriptor`, if the tensor is the base of one."""


@dataclass(frozen=True)
class Parameter:
    name: str
    value: Any
    """A `TensorArgument`, a number, a string or None."""
    annotation: str | None = None
    specialised: bool = True
    aligned: bool = True
    given: Any = None
    """What Triton is to be given for it."""

    @property
    def is_constexpr(self) -> bool:
        return self.annotation == "tl.constexpr"


@dataclass
class ParameterLayout:
    """Divides the user's parameters into those that the bundle keeps and those written into its source."""

    parameters: list[Parameter] = field(default_factory=list)
    written: dict[str, Any] = field(default_factory=dict)
    """Each is a compile-time value, an expression over `parameters`, or a tuple of those."""
    constexprs: set[str] = field(default_factory=set)
    """Those of `written` that Triton holds in a `tl.constexpr`."""
    taken: set[str] = field(default_factory=set)
    follows_addresses: bool = False

    @classmethod
    def of(cls, call: KernelCall) -> ParameterLayout:
        code = call.kernel.fn.__code__
        layout = cls(taken={*code.co_varnames, *code.co_names}, follows_addresses=call.follows_addresses)
        for declared, value in zip(call.kernel.params, call.values.values(), strict=True):
            if (stated := declared.annotation_type or "").startswith("*") and value is not None:
                value = as_stated(value, stated)
            parameter = Parameter(
                safe_name(declared.name),
                plain(value),
                "tl.constexpr" if isinstance(value, tl.constexpr) else annotation(declared),
                not declared.do_not_specialize,
                not getattr(declared, "do_not_specialize_on_alignment", False),
            )
            if not layout._add(parameter):
                layout.written[declared.name] = layout._write(parameter)
                if parameter.is_constexpr:
                    layout.constexprs.add(declared.name)
        return layout

    def _add(self, parameter: Parameter) -> bool:
        """Adds the parameter, or returns False if its value cannot be passed as a single argument."""
        value, descriptor = parameter.value, None
        parameter = replace(parameter, given=value)
        if _is_descriptor(value):
            value, descriptor = value.base, _descriptor_fields(parameter.name, value)
        if is_pointer(value) and not parameter.is_constexpr:
            if (tensor := tensor_behind(value)) is None:
                raise CannotCapture(f"{parameter.name} points to memory that no torch tensor holds")
            parameter = replace(parameter, value=TensorArgument(tensor, type_name(value.dtype), descriptor))
        elif self._pointer_at(value):
            return False
        elif isinstance(value, int | float) and not isinstance(value, bool):
            parameter = replace(parameter, value=int(value) if isinstance(value, int) else float(value))
        elif not is_literal(value):
            return False
        self.parameters.append(parameter)
        return True

    @cached_property
    def live(self) -> LiveTensors:
        return LiveTensors()

    def _pointer_at(self, value: Any) -> RawPointer | None:
        """The pointer that an integer stands for, if it is the address of a tensor."""
        if not (self.follows_addresses and type(value) is int and value >= LEAST_ADDRESS):
            return None
        if (tensor := self.live.holding(value)) is None:
            return None
        return RawPointer(value, tl.uint8 if value % tensor.element_size() else tensor.dtype)

    def _write(self, parameter: Parameter) -> Any:
        value = parameter.value
        if isinstance(value, tuple | list):
            fields = getattr(value, "_fields", None)
            items = [self._part(parameter, *pair) for pair in zip(fields or itertools.count(), value)]  # noqa: B905
            return type(value)._make(items) if fields else tuple(items)  # type: ignore[union-attr]
        if pointer := self._pointer_at(value):
            # A case cannot know where its memory will lie, so the kernel gets a pointer and casts it.
            name = self._part(replace(parameter, annotation=None), "pointer", pointer)
            stated = parameter.annotation if parameter.annotation == "tl.uint64" else "tl.int64"
            return parsed(f"{name.id}.to({stated})")
        return value

    def _part(self, whole: Parameter, suffix: Any, value: Any) -> Any:
        name = claim_name(f"{whole.name}_{suffix}", self.taken)
        part = replace(whole, name=name, value=plain(value))
        if (whole.is_constexpr or isinstance(value, tl.constexpr)) and is_literal(part.value):
            return part.value
        return parsed(name) if self._add(part) else self._write(part)


def _is_descriptor(value: Any) -> bool:
    return hasattr(value, "block_shape") and hasattr(value, "base")


def _descriptor_fields(name: str, descriptor: Any) -> dict[str, Any]:
    if hasattr(descriptor, "pixel_box_lower_corner"):
        raise CannotCapture(f"{name} is a descriptor in im2col mode")
    numbers = {key: tuple(map(int, getattr(descriptor, key))) for key in ("shape", "strides", "block_shape")}
    layout = getattr(descriptor, "layout", None)
    return {
        **numbers,
        "padding": getattr(descriptor, "padding", "zero"),
        "rounds_to_tf32": bool(getattr(descriptor, "round_f32_to_tf32", False)),
        "layout": "" if layout is None else layout_text(layout),
    }
