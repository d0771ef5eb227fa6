"""Graphs of matrix products: chained, shared, batched, in pipelined loops and under branches."""

from contextlib import nullcontext

from ....case import Domain, dtypes
from ..addresses import axis_ramp, contents, load
from ..algebra import combine, constant, converted, literal, operate, predicate, select, shrunk, zeros
from ..control import branch, loop, looping
from ..kernel import Kernel
from ..operands import condition, find, start_value
from ..rules import rule
from ..values import Shape, Trust, Value, derived, expanded
from .functions import approximate
from .matrices import (
    Precision,
    any_precision,
    any_sizes,
    as_operand,
    matrix,
    operand_digits,
    product,
    reused,
    transposed,
)
from .reductions import reduced


def _next_product(k: Kernel, precision: Precision, sizes: tuple[Shape, int, int, int], fresh: float) -> Value:
    """A product that continues from a matrix in scope, on either side, if there is one."""
    batch, rows, columns, depth = sizes
    limit = 16 if precision.by_fma else 128

    def suits(x: Value) -> bool:
        return (
            x.exact
            and x.rank in (2, 3)
            and x.shape[:-2] == batch
            and x.size * precision.operand.bits <= 2**17
            and min(x.shape[-2:]) >= 16
            and max(x.shape[-2:]) <= 128
        )

    x, left = find(k, suits, fresh), k.chance(0.75)
    if x and k.chance(0.2):
        x = transposed(k, x)
    if x and not precision.least_depth <= x.shape[-1 if left else -2] <= limit:
        k.unused.add(x.text)
        x = None
    if x:
        depth = x.shape[-1 if left else -2]
        other = min(
            columns,
            max(16, k.swarm.lanes // x.shape[-2 if left else -1]),
            2**17 // precision.operand.bits // depth,
        )
        rows, columns = (x.shape[-2], other) if left else (other, x.shape[-1])
    first, second = operand_digits(k, precision, depth)
    if x:
        x = k.let(as_operand(k, x, precision, min(precision.digits, precision.sums // 2 // depth // second)))
        y = reused(k, precision, (*batch, depth, columns) if left else (*batch, rows, depth), second, 0.6)
        a, b = (x, y) if left else (y, x)
    else:
        a = reused(k, precision, (*batch, rows, depth), first, 0.5)
        b = matrix(k, precision, (*batch, depth, columns), second)
    plain = product(precision, a, b)
    addend = find(k, lambda y: y.exact and y.shape == plain.shape and y.dtype is plain.dtype, 0.3)
    if not addend and k.chance(0.2):
        addend = k.let(start_value(k, plain.dtype, plain.shape))
    if not addend:
        return plain
    addend = shrunk(k, addend, precision.sums // 4 * plain.grain / addend.grain)
    if k.chance(0.5):
        return product(precision, a, b, addend)
    if k.chance(0.3):
        addend = combine(k, "*", addend, literal(k, 0.5 if addend.dtype.is_float else 3, addend.dtype))
    return combine(k, k.pick(("+", "+", "-")), *k.choices.shuffled((addend, k.let(plain))))


@rule(6)
def single(k: Kernel) -> Value:
    precision = any_precision(k)
    return _next_product(k, precision, any_sizes(k, precision), 0.25)


@rule(6)
def graph(k: Kernel) -> None:
    """Products of one precision and like sizes, so that results and operands are used again."""
    precision = any_precision(k)
    sizes = any_sizes(k, precision)
    with looping(k) if k.chance(0.2) else nullcontext():
        for _ in range(k.pick((2, 2, 3))):
            k.offer(_next_product(k, precision, sizes, 0.2), "d")


def _accumulating(k: Kernel, depth: int) -> None:
    precision = any_precision(k)
    while precision.sums < 2**12 and k.runs(depth) > 4:
        precision = any_precision(k)
    batch, rows, columns, inner = any_sizes(k, precision)
    runs, shapes = k.runs(depth), ((*batch, rows, inner), (*batch, inner, columns))
    digits, invariant = operand_digits(k, precision, inner * runs), k.pick((None, None, None, 0, 1))
    operands = []
    for side in range(2):
        with k.before(depth) if side == invariant else nullcontext():
            operands.append(reused(k, precision, shapes[side], digits[side], 0.75))
    term = product(precision, *operands)
    with k.before(depth):
        acc = k.assign("acc", start_value(k, term.dtype, term.shape))
    reach = acc.magnitude + runs * term.magnitude
    result = derived(acc.text, acc.dtype, -reach, reach, term, acc, grain=min(term.grain, acc.grain))
    start = acc
    match k.weighted({"as it is": 8, "reset": 1, "signs": 1, "cleared": 1}):
        case "reset":
            start = select(condition(k), zeros(acc.dtype, acc.shape), acc)
        case "signs":
            signs = select(
                predicate(k, load(k, dtypes.int32, (rows,))), constant(1, acc.dtype), constant(-1, acc.dtype)
            )
            start = operate("*", acc, expanded(k.let(signs), (len(batch),), acc.rank))
        case "cleared":
            with branch(k, f"if {condition(k).text}:"):
                k.emit(f"{acc.text} = {zeros(acc.dtype, acc.shape).text}")
    with branch(k, f"if {condition(k).text}:") if k.chance(0.15) else nullcontext():
        if k.chance(0.55):
            k.emit(f"{acc.text} = {product(precision, operands[0], operands[1], start).text}")
        else:
            op = k.pick(("+", "+", "+", "-"))
            k.emit(
                f"{acc.text} {op}= {term.text}"
                if start is acc
                else f"{acc.text} = {start.text} {op} {term.text}"
            )
    if k.chance(0.12):
        # A use inside the loop forces a wait for an asynchronous product.
        k.offer(reduced(k, result, result.rank - k.pick((1, 2))))
    k.blocks[depth].results.append(result)


@rule(9)
def pipelined(k: Kernel) -> None:
    with looping(k) as depth:
        _accumulating(k, k.loop_depths[-1] if k.chance(0.7) else depth)


@rule(rare=True, needs=("range:warp_specialize",))
def warp_specialised(k: Kernel) -> None:
    with loop(k, form="tl.range", options="warp_specialize=True"):
        _accumulating(k, k.loop_depths[-1])


@rule(3)
def attention(k: Kernel) -> None:
    """Two products in a loop, with biases, masks and a row reduction between them."""
    precision = Precision(
        dtype := k.pick((dtypes.float16, dtypes.float16, dtypes.float32)), dtypes.float32, "", 2**11, 2**22
    )
    _, rows, columns, depth = any_sizes(k, precision)
    rows, columns = max(rows, 16), min(max(columns, 16), 64)
    queries = matrix(k, precision, (rows, depth), 2)
    with looping(k):
        scores = k.let(product(precision, queries, matrix(k, precision, (depth, columns), 2)), "d")
        if k.chance(0.4):
            scores = k.let(
                combine(k, "+", scores, load(k, dtypes.float32, scores.shape, contents(k, dtype, 8)))
            )
        if k.chance(0.5):
            causal = operate(">=", axis_ramp(k, scores.shape, 0), axis_ramp(k, scores.shape, 1))
            kept = (
                causal
                if k.chance(0.5)
                else predicate(k, load(k, k.pick((dtypes.int8, dtypes.int1)), scores.shape))
            )
            scores = k.let(select(kept, scores, literal(k, -9, scores.dtype)))
        if k.chance(0.5):
            scores = k.let(combine(k, "-", scores, k.let(reduced(k, scores, 1, keep=True, function="max"))))
        if k.chance(0.4) and scores.exact:
            # Positive weights and values add with no cancellation, so their small errors stay small.
            weights = approximate(f"tl.exp2({scores.text} * {4 / scores.magnitude:.3g})", scores, 0, 32)
            weights, values = converted(k.let(weights), dtype), load(k, dtype, (columns, depth), Domain(1, 8))
        else:
            weights, values = (
                as_operand(k, scores, precision, 1021),
                matrix(k, precision, (columns, depth), 2),
            )
        term, inner = product(precision, weights, values), k.loop_depths[-1]
        with k.before(inner):
            acc = k.assign("acc", zeros(term.dtype, term.shape))
        k.emit(f"{acc.text} = {product(precision, weights, values, acc).text}")
        reach = k.runs(inner) * term.magnitude
        k.blocks[inner].results.append(derived(acc.text, acc.dtype, -reach, reach, term, grain=term.grain))


_FORMATS = {
    "e4m3": dtypes.float8e4nv,
    "e5m2": dtypes.float8e5,
    "e2m1": dtypes.uint8,
    "bf16": dtypes.bfloat16,
    "fp16": dtypes.float16,
}


@rule(2, needs=("dot_scaled:formats", "float8e4nv"))
def scaled(k: Kernel) -> None:
    """Operands in microscaling formats, with a power of two for each 32 elements."""
    rows, columns = k.pick((32, 64, 128, 16)), k.pick((32, 16, 64, 128))
    while rows * columns > 32 * 32 * k.swarm.options["num_warps"] * 2:
        rows, columns = (rows, columns // 2) if columns > 32 else (rows // 2, columns)
    depth = k.pick((64, 64, 128))
    formats = [k.pick(tuple(_FORMATS)[:3]), k.pick(tuple(_FORMATS)[:3] if k.chance(0.7) else tuple(_FORMATS))]
    with looping(k) if k.chance(0.35) else nullcontext():
        texts = []
        for side, format in enumerate(k.choices.shuffled(formats)):
            dtype, stored = _FORMATS[format], depth // 2 if format == "e2m1" else depth
            domain = Domain(0, 255) if format == "e2m1" else Domain(-4, 4)
            x = load(k, dtype, (stored, columns) if side else (rows, stored), domain)
            scale = "None"
            if dtype.bits == 8 and (side == 0 or k.chance(0.8)):
                scale = load(k, dtypes.uint8, (columns if side else rows, depth // 32), Domain(126, 128)).text
            texts += [x.text, scale, repr(format)]
        reach = depth * 12 * 12 + 4
        start = [start_value(k, dtypes.float32, (rows, columns)).text] * k.chance(0.3)
        text = f"tl.dot_scaled({', '.join(texts + start)})"
        k.offer(Value(text, dtypes.float32, (rows, columns), -reach, reach, 1 / 16, Trust.EXACT, True), "d")
