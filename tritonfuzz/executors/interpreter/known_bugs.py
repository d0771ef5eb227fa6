"""The known bugs of Triton's interpreter. They are counted, and fail no campaign.

A known bug explains a failure only if the case holds its trigger and its probe, a kernel of a few lines,
fails on the same stack. So a release that has fixed the bug is held to the fix.
"""

from __future__ import annotations

import ast
import operator
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...case import Argument, Buffer, Case, DType, Launch, Program, Role, Scalar, dtypes, site_of
from ...case.syntax import writes
from ...reference import Analysis, Capabilities, Tensor, analyse, evaluate
from ...semantics import Primitive, observing, round_to

_PROBE_SCALARS = Scalar("n", 3), Scalar("wide", 2**31), Scalar("scale", 0.1)
_GROWING = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}


@dataclass(frozen=True)
class Use:
    """One application of a primitive."""

    name: str
    operands: tuple[Tensor, ...]
    result: Tensor

    def on(self, *types: DType) -> bool:
        return any(operand.dtype in types for operand in self.operands)


@dataclass(frozen=True)
class KnownInterpreterBug:
    name: str
    title: str
    probe_body: str
    """The probe's statements.

    They may use `x`, the given values; `i`, their indices; `n = 3`, `wide = 2**31` and `scale = 0.1`.
    """
    given: tuple[DType, tuple[float, ...]]
    result: DType
    in_use: Callable[[Use], Any] = lambda use: False
    in_syntax: Callable[[Case, Analysis], Any] = lambda case, analysis: False

    @cached_property
    def probe(self) -> Case:
        dtype, values = self.given
        body = f"i = tl.arange(0, {len(values)})\nx = tl.load(x_ptr + i)\n{self.probe_body}"
        used = Program.parse(f"def uses():\n{textwrap.indent(body, '    ')}").names
        arguments: list[Argument] = [
            Buffer("x_ptr", dtype, (len(values),), Role.FIXED, data=np.array(values)),
            Buffer("out_ptr", self.result, (len(values),), Role.OUTPUT),
            *(scalar for scalar in _PROBE_SCALARS if scalar.name in used),
        ]
        header = f"@triton.jit\ndef kernel({', '.join(argument.name for argument in arguments)}):\n"
        program = Program.parse(header + textwrap.indent(body, "    "))
        return Case(program, Launch(tuple(arguments)), f"standing:{self.name}")


_MOVES = {"broadcast", "reshape", "permute", "flip", "concatenate", "split", "gather", "select", "bitcast"}


def _converts(use: Use, *types: DType) -> bool:
    return use.name == "convert" and (use.on(*types) or use.result.dtype in types)


def _bfloat16_cast(use: Use) -> bool:
    if not _converts(use, dtypes.bfloat16):
        return False
    (x,) = use.operands
    size = np.abs(x.values.astype(np.float64))
    plain = np.isfinite(size) & ((size == 0) | (size >= dtypes.bfloat16.min_normal))
    kept = (round_to(dtypes.bfloat16, x.values) == x.values) & (x.slack == 0)
    return dtypes.float32 not in (x.dtype, use.result.dtype) or not (plain & kept).all()


def _bfloat16_constant(case: Case, analysis: Analysis) -> bool:
    tiles = (analysis.tile(call.node) for call in analysis.calls_to({"full", "where"}))
    return any(tile and tile.dtype is dtypes.bfloat16 for tile in tiles)


def _holds_nan(use: Use) -> bool:
    return any(np.isnan(x.values).any() for x in use.operands if x.dtype.is_float)


def _weakly_typed(case: Case, analysis: Analysis, names: set[str], native: DType) -> Iterator[ast.AST]:
    """Yields the uses of these variables in which a Python number and a typed scalar behave differently."""
    for node in case.program.nodes:
        if not (isinstance(node, ast.Name) and node.id in names and isinstance(node.ctx, ast.Load)):
            continue
        for parent in case.program.ancestors(site_of(node)):
            if isinstance(parent, ast.BinOp):
                tiles = [analysis.tile(side) for side in (parent.left, parent.right)]
                foreign = any(t and t.dtype is not native and not t.dtype.is_pointer for t in tiles)
                if foreign or isinstance(parent.op, ast.FloorDiv | ast.Mod | ast.Div | ast.LShift):
                    yield parent
                if any(tile and tile.shape for tile in tiles):
                    break
                if native.is_float:
                    yield parent
            elif not isinstance(parent, ast.UnaryOp | ast.Compare):
                if isinstance(parent, ast.Attribute | ast.Subscript | ast.Call | ast.AugAssign):
                    yield parent
                break


def _outgrows_its_type(case: Case, analysis: Analysis, names: set[str]) -> bool:
    """Whether arithmetic on these variables and constants wraps, which that on Python's integers does not."""

    def is_plain(node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp):
            return is_plain(node.left) and is_plain(node.right)
        if isinstance(node, ast.UnaryOp):
            return is_plain(node.operand)
        return (isinstance(node, ast.Name) and node.id in names) or isinstance(analysis.const(node), int)

    operations = (n for n in case.program.nodes if isinstance(n, ast.BinOp) and type(n.op) in _GROWING)
    plain = [node for node in operations if analysis.visited(node) and analysis.tile(node) and is_plain(node)]
    recorded = evaluate(case, analysis.capabilities, record=True).values if plain else {}

    def numbers(node: ast.expr) -> Iterator[Any]:
        return (x.values.item() if isinstance(x, Tensor) else x for x in recorded.get(site_of(node), ()))

    return any(
        _GROWING[type(node.op)](left, right) != result
        for node in plain
        for left, right, result in zip(numbers(node.left), numbers(node.right), numbers(node), strict=False)
    )


def _range_variable(case: Case, analysis: Analysis) -> bool:
    loops = [node for node in case.program.statements if isinstance(node, ast.For)]
    names = {
        name for loop in loops if "static_range" not in ast.unparse(loop.iter) for name in writes(loop.target)
    }
    return any(_weakly_typed(case, analysis, names, dtypes.int32)) or _outgrows_its_type(
        case, analysis, names
    )


def _float_argument(case: Case, analysis: Analysis) -> bool:
    names = {name for name, scalar in case.launch.scalars.items() if isinstance(scalar.value, float)}
    return any(_weakly_typed(case, analysis, names, dtypes.float32))


def _wide_argument(case: Case, analysis: Analysis) -> bool:
    wide = (each for each in case.launch.scalars.values() if type(each.value) is int)
    return any(2**31 <= each.value < 2**32 for each in wide)


def _tensor_logic(case: Case, analysis: Analysis) -> bool:
    logic = (
        node
        for node in case.program.nodes
        if isinstance(node, ast.BoolOp) or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not))
    )
    return any(
        (tile := analysis.tile(node)) and (tile.shape or _may_skip_an_effect(node, case)) for node in logic
    )


def _may_skip_an_effect(node: ast.expr, case: Case) -> bool:
    """On scalars, truthiness gives the right value, but Python then leaves the later operands out."""
    later = node.values[1:] if isinstance(node, ast.BoolOp) else []
    called = (
        ast.unparse(each.func) for part in later for each in ast.walk(part) if isinstance(each, ast.Call)
    )
    return any(name in case.program.functions or "atomic" in name for name in called)


def _stores(expression: str) -> str:
    return f"tl.store(out_ptr + i, {expression})"


KNOWN_INTERPRETER_BUGS = (
    KnownInterpreterBug(
        "bfloat16-arithmetic",
        "bfloat16 arithmetic works on the raw bits",
        _stores("x + x"),
        (dtypes.bfloat16, (1, 2)),
        dtypes.bfloat16,
        lambda use: use.name not in (*_MOVES, "convert") and use.on(dtypes.bfloat16),
        _bfloat16_constant,
    ),
    KnownInterpreterBug(
        "bfloat16-cast",
        "A cast to bfloat16 truncates",
        _stores("x.to(tl.bfloat16)"),
        (dtypes.float32, (1.0078, 3.999)),
        dtypes.bfloat16,
        _bfloat16_cast,
    ),
    KnownInterpreterBug(
        "histogram-edge",
        "A histogram counts a value that equals the number of bins in its last bin",
        _stores("tl.histogram(x, 4)"),
        (dtypes.int32, (0, 1, 3, 4)),
        dtypes.int32,
        lambda use: use.name == "histogram" and (use.operands[0].values == use.result.shape[0]).any(),
    ),
    KnownInterpreterBug(
        "float8-cast",
        "A cast to float8 rounds ties away and loses the carry",
        _stores("x.to(tl.float8e5).to(tl.float32)"),
        (dtypes.float32, (1.125, 1.97)),
        dtypes.float32,
        lambda use: _converts(use, *dtypes.FP8),
    ),
    KnownInterpreterBug(
        "tensor-logic",
        "`and`, `or` and `not` on tensors follow Python's truthiness",
        _stores("tl.where((x > 0) and (x < 2), 1, 0)"),
        (dtypes.int32, (0, 1)),
        dtypes.int32,
        in_syntax=_tensor_logic,
    ),
    KnownInterpreterBug(
        "maximum-nan",
        "NaN wins in `maximum`, `minimum` and `clamp`",
        _stores("tl.maximum(x, 1.0)"),
        (dtypes.float32, (np.nan, 2)),
        dtypes.float32,
        lambda use: use.name in ("maximum", "minimum") and _holds_nan(use),
    ),
    KnownInterpreterBug(
        "int1-addition",
        "int1 + int1 is an or, and does not wrap",
        _stores("((x > 0) + (x > 1)).to(tl.int32)"),
        (dtypes.int32, (1, 2)),
        dtypes.int32,
        lambda use: use.name in ("add", "subtract", "negate", "sum", "cumsum") and use.on(dtypes.int1),
    ),
    KnownInterpreterBug(
        "umulhi-negative",
        "`umulhi` is wrong for negative operands",
        _stores("tl.umulhi(x, x + 5)"),
        (dtypes.int32, (-1, -2)),
        dtypes.int32,
        lambda use: use.name == "umulhi" and any((x.values < 0).any() for x in use.operands),
    ),
    KnownInterpreterBug(
        "unsigned-invert",
        "`~` on an unsigned tensor raises under NumPy 2",
        _stores("~x"),
        (dtypes.uint8, (1, 2)),
        dtypes.uint8,
        lambda use: use.name == "invert" and use.on(*dtypes.UNSIGNED),
    ),
    KnownInterpreterBug(
        "sum-overflow",
        "An integer `sum` that overflows raises under NumPy 2",
        _stores("x * 0 + tl.sum(x, 0)"),
        (dtypes.int32, (2**31 - 1, 2)),
        dtypes.int32,
        lambda use: (
            use.name == "sum"
            and use.result.dtype.is_int
            and abs(
                use.operands[0].values.astype(np.float64).sum() - use.result.values.astype(np.float64).sum()
            )
            > 1
        ),
    ),
    KnownInterpreterBug(
        "sum-widens",
        "An integer sum, `argmax` or `flip` turns 64-bit, and its store overruns",
        _stores("tl.cumsum(x, 0)"),
        (dtypes.int32, (1, 2)),
        dtypes.int32,
        lambda use: (
            use.name in ("sum", "cumsum", "scan", "position", "flip", "sort")
            and use.result.dtype.is_int
            and use.result.dtype.bits < 64
        ),
    ),
    KnownInterpreterBug(
        "fma-unfused",
        "`fma` rounds twice",
        _stores("tl.fma(x, x, 0.0 - x - x + 1.0)"),
        (dtypes.float32, (1 + 2**-13, 1 + 2**-14)),
        dtypes.float32,
        lambda use: (
            use.name == "fma"
            and (round_to(use.result.dtype, p := use.operands[0].values * use.operands[1].values) != p).any()
        ),
    ),
    KnownInterpreterBug(
        "range-variable",
        "A `range` variable is a Python int: it floors, never wraps, and promotes like a literal",
        f"for k in range(-n, -n + 1):\n    x += k // 2\n{_stores('x')}",
        (dtypes.int32, (0, 1)),
        dtypes.int32,
        in_syntax=_range_variable,
    ),
    KnownInterpreterBug(
        "float-argument",
        "A float argument is a Python float, and promotes like a literal",
        _stores("x * scale"),
        (dtypes.float16, (1, 3)),
        dtypes.float32,
        in_syntax=_float_argument,
    ),
    KnownInterpreterBug(
        "wide-argument",
        "An integer argument from 2**31 up to 2**32 has a 64-bit type and 32 bits of data",
        _stores("x + (wide >> 1)"),
        (dtypes.int64, (0, 1)),
        dtypes.int64,
        in_syntax=_wide_argument,
    ),
    KnownInterpreterBug(
        "condition-true",
        "A `tl.condition` is always true, so its loop runs past its end",
        f"while tl.condition(n < 0):\n    assert n < 0\n    n += 1\n{_stores('x')}",
        (dtypes.int32, (1, 2)),
        dtypes.int32,
        in_syntax=lambda case, analysis: any(analysis.calls_to({"condition"})),
    ),
)


def triggered(case: Case, capabilities: Capabilities) -> list[KnownInterpreterBug]:
    """Returns the known bugs whose trigger the case holds."""
    uses: list[Use] = []

    def note(primitive: Primitive[..., Any], arguments: tuple[Any, ...]) -> Any:
        result = primitive.numpy(*arguments)
        flat = (
            x for argument in arguments for x in (argument if isinstance(argument, tuple) else (argument,))
        )
        operands = tuple(x for x in flat if isinstance(x, Tensor))
        uses.append(Use(primitive.name, operands, result[0] if isinstance(result, tuple) else result))
        return result

    with observing(note):
        evaluate(case, capabilities)
    analysis = analyse(case, capabilities)
    with np.errstate(all="ignore"):
        return [f for f in KNOWN_INTERPRETER_BUGS if f.in_syntax(case, analysis) or any(map(f.in_use, uses))]


def known_interpreter_bug(name: str) -> KnownInterpreterBug:
    return next(bug for bug in KNOWN_INTERPRETER_BUGS if bug.name == name)
