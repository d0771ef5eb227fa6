"""Types as compile-time values: what `x.dtype` and `x.type` give, and what can be asked of them."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..case import DType, dtypes
from ..semantics.errors import Unknown
from ..semantics.values import Tensor
from .callables import Builtin, BuiltinClass, compile_time
from .errors import Rejected, require
from .run import KernelRun
from .values import INFERRED, Composite, KernelValue, StaticObject, fields_of


class Signedness(enum.IntEnum):
    SIGNED = 0
    UNSIGNED = 1


class NumberKind(enum.IntEnum):
    BOOLEAN = 0
    INTEGRAL = 1
    FLOATING = 2


@dataclass(frozen=True)
class TensorType:
    """The type of a tensor that is no scalar. A scalar's type is its `DType`."""

    scalar: DType
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"<{list(self.shape)}, {type_name(self.scalar)}>"


@dataclass(frozen=True)
class ConstexprType(StaticObject):
    value: KernelValue

    def attribute(self, name: str) -> KernelValue:
        require(name == "value", f"the type of a constexpr has no {name}")
        return self.value


@dataclass(frozen=True)
class TupleType(StaticObject):
    types: tuple[KernelValue, ...]
    fields: tuple[str, ...] | None = None

    def attribute(self, name: str) -> KernelValue:
        if name not in ("types", "fields"):
            raise Unknown(f"the reference does not know the {name} of a tuple's type")
        return getattr(self, name)

    def __getitem__(self, index: int) -> KernelValue:
        return self.types[index]


@dataclass(frozen=True)
class ForeignType(StaticObject):
    """A type of which the reference holds no values. Generic kernels still compare other types with it."""

    name: str

    def attribute(self, name: str) -> KernelValue:
        raise Unknown(f"the reference does not know tl.{self.name}")


def type_object(value: KernelValue) -> KernelValue:
    """What `value.type` gives."""
    if isinstance(value, Tensor):
        return TensorType(value.dtype, value.shape) if value.shape else value.dtype
    if isinstance(value, tuple):
        return TupleType(tuple(map(type_object, value)), fields_of(value) or None)
    return value.attribute("type") if isinstance(value, Composite) else ConstexprType(value)


def type_name(dtype: DType) -> str:
    """The name that Triton prints, such as `fp32`."""
    if dtype.pointee:
        return f"pointer<{type_name(dtype.pointee)}>"
    return dtype.name.replace("bfloat", "bf").replace("float", "fp")


_BY_NAME = {type_name(dtype): dtype for dtype in dtypes.ALL}
_FOREIGN = {"fp8e4b15": ForeignType("float8e4b15"), "void": ForeignType("void")}

_TESTS: dict[str, Callable[[KernelValue], bool]] = {
    **dict.fromkeys((f"is_{name}" for name in _FOREIGN), lambda dtype: False),
    **{f"is_{name}": partial(operator.is_, dtype) for name, dtype in _BY_NAME.items()},
    "is_floating": lambda dtype: dtype.is_float,
    "is_int": lambda dtype: dtype.is_int,
    "is_int_signed": lambda dtype: dtype.is_signed,
    "is_int_unsigned": lambda dtype: dtype.is_int and not dtype.is_signed,
    "is_bool": lambda dtype: dtype is dtypes.int1,
    "is_ptr": lambda dtype: dtype.is_pointer,
    "is_fp8": lambda dtype: dtype.is_fp8,
    "is_standard_floating": lambda dtype: dtype.is_float and not dtype.is_fp8,
    "is_block": lambda dtype: False,
}

_STATIC: dict[str, KernelValue] = {
    "SIGNEDNESS": Signedness,
    "KIND": NumberKind,
    "SINT_TYPES": tuple(name for name, dtype in _BY_NAME.items() if dtype.is_signed),
    "UINT_TYPES": tuple(name for name, dtype in _BY_NAME.items() if _TESTS["is_int_unsigned"](dtype)),
    "FP_TYPES": tuple(name for name in _FOREIGN | _BY_NAME if name.startswith(("fp", "bf"))),
    "STANDARD_FP_TYPES": tuple(name for name, t in _BY_NAME.items() if _TESTS["is_standard_floating"](t)),
    "is_dtype": compile_time(lambda type_str: type_str in _BY_NAME or type_str in _FOREIGN),
}

_INTERNAL = frozenset({"address_space", "const", "mangle", "to_ir", "cache_key_part"})
"""Attributes that a type may have, and whose values differ between releases or say nothing of a kernel."""


def lacks_attribute(owner: DType | TensorType, name: str) -> bool:
    return name not in _INTERNAL and _lookup(owner, name) is None


def type_attribute(owner: DType | TensorType, name: str) -> KernelValue:
    if (found := _lookup(owner, name)) is None:
        raise Unknown(f"the reference does not know the {name} of {owner}")
    return found


def _lookup(owner: DType | TensorType, name: str) -> KernelValue:
    return _STATIC.get(name) or (
        _of_dtype(owner, name) if isinstance(owner, DType) else _of_block(owner, name)
    )


def _of_dtype(dtype: DType, name: str) -> KernelValue:
    match name:
        case "element_ty":
            return dtype.pointee
        case "scalar":
            return dtype
        case "name":
            return type_name(dtype)
        case "primitive_bitwidth":
            return dtype.bits
        case "itemsize":
            return dtype.bits // 8
        case "int_bitwidth" if dtype.is_int:
            return dtype.bits
        case "int_signedness" if dtype.is_int:
            return Signedness.SIGNED if dtype.is_signed else Signedness.UNSIGNED
        case "get_int_max_value" | "get_int_min_value" if dtype.is_int:
            return compile_time(lambda: dtype.max if "max" in name else dtype.min)
        case "fp_mantissa_width" if dtype.is_float:
            return dtype.precision - 1
        case "exponent_bias" if dtype.is_float:
            return 1 - round(math.log2(dtype.min_normal))
        case "kind":
            whole = NumberKind.BOOLEAN if dtype is dtypes.int1 else NumberKind.INTEGRAL
            return compile_time(lambda: NumberKind.FLOATING if dtype.is_float else whole)
        case "codegen_name":
            return compile_time(lambda: dtype.name)
        case "with_element_ty":
            return compile_time(lambda element_ty: element_ty)
        case "is_const":
            return Builtin(partial(_is_const, dtype))
    return compile_time(partial(_TESTS[name], dtype)) if name in _TESTS else None


def _is_const(dtype: DType, run: KernelRun) -> bool:
    if dtype.is_pointer and run.has_const_pointers:
        raise Unknown("the reference does not follow which pointers are `tl.const`")
    return False


def _of_block(block: TensorType, name: str) -> KernelValue:
    match name:
        case "scalar" | "element_ty":
            return block.scalar
        case "shape":
            return block.shape
        case "get_block_shapes":
            return compile_time(lambda: block.shape)
        case "numel":
            return math.prod(block.shape)
        case "nbytes":
            return math.prod(block.shape) * (block.scalar.bits // 8)
        case "name":
            return str(block)
        case "layout":
            return INFERRED
        case "with_element_ty":
            return compile_time(lambda scalar_ty: TensorType(scalar_ty, block.shape))
        case "is_fp8":  # Of all the tests, only this one looks at the elements.
            return compile_time(lambda: (block.scalar.pointee or block.scalar).is_fp8)
    return compile_time(lambda: name == "is_block") if name in _TESTS or name == "is_const" else None


def _named(name: str) -> KernelValue:
    if found := _BY_NAME.get(name) or _FOREIGN.get(name):
        return found
    raise Rejected(f"no type is called {name}")


def _pointer_type(element_ty: KernelValue, address_space: KernelValue = 1, const: bool = False) -> DType:
    if not isinstance(element_ty, DType) or element_ty.is_pointer or address_space not in (1, "global"):
        raise Unknown("the reference knows only pointers to numbers in global memory")
    return element_ty.pointer


def _tuple_type(types: KernelValue, fields: KernelValue = None) -> TupleType:
    return TupleType(tuple(types), fields and tuple(fields))


def is_open_type(value: KernelValue) -> bool:
    """A tuple of constants has either kind of type, by the release and by how the kernel came by it."""
    return isinstance(value, TupleType) and all(isinstance(x, ConstexprType) for x in value.types)


def _is_type(kind: type, value: KernelValue) -> bool | None:
    return None if is_open_type(value) else isinstance(value, kind)


def _class(
    name: str, make: Callable[..., KernelValue], test: Callable[[KernelValue], bool | None]
) -> BuiltinClass:
    return BuiltinClass(compile_time(make).function, f"tl.{name}", test, _STATIC if name == "dtype" else {})


TYPE_NAMES: dict[str, KernelValue] = {
    **{each.name: each for each in _FOREIGN.values()},
    **{dtype.name: dtype for dtype in dtypes.ALL},
    "pi32_t": dtypes.int32.pointer,
    "get_int_dtype": compile_time(lambda bitwidth, signed: dtypes.integer_type(bitwidth, signed)),
    "dtype": _class("dtype", _named, lambda x: isinstance(x, DType | TensorType | ForeignType)),
    "pointer_type": _class("pointer_type", _pointer_type, lambda x: isinstance(x, DType) and x.is_pointer),
    "block_type": _class(
        "block_type",
        lambda element_ty, shape: TensorType(element_ty, shape),
        lambda x: isinstance(x, TensorType),
    ),
    "tuple_type": _class("tuple_type", _tuple_type, partial(_is_type, TupleType)),
    "constexpr_type": _class(
        "constexpr_type", lambda value: type_object(value), partial(_is_type, ConstexprType)
    ),
}
"""The names in `triton.language` of types, and of what makes them."""
