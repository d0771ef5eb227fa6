"""What the rules about dots share: precisions, sizes, and the many ways to come by an operand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from ....case import Domain, DType, dtypes
from ..addresses import arguments, axis_ramp, contents, load
from ..algebra import by, cast, combine, converted, operate, select, shrunk, zeros
from ..kernel import Kernel
from ..operands import find, twin
from ..values import Shape, Trust, Value, capacity, derived, expanded, resized, spread
from .arrays import describable, through_descriptor, through_window
from .casts import fp8_types
from .fetches import advancing, indirect
from .shapes import joined, permuted, reshaped


@dataclass(frozen=True)
class Precision:
    operand: DType
    result: DType
    options: str
    digits: int
    """The operands that pass through the multiplier unchanged."""
    sums: int
    """The sums that the accumulator holds exactly."""
    mixed: bool = False
    """Whether an operand may have the other fp8 type."""

    @property
    def least_depth(self) -> int:
        return 32 if self.operand.bits == 8 else 16

    @property
    def by_fma(self) -> bool:
        """Such a product unrolls into scalar code, which is slow to compile."""
        return self.digits > 2**11


def any_precision(k: Kernel, long_sums: bool = False) -> Precision:
    weights = {dtypes.float16: 9, dtypes.float32: 6, dtypes.int8: 4, dtypes.bfloat16: 2}
    weights |= dict.fromkeys(fp8_types(k), 1) | {dtypes.float64: int(k.dialect.has("dot:float64"))}
    dtype = k.weighted(weights)
    if dtype is dtypes.int8:
        return Precision(dtype, dtypes.int32, "out_dtype=tl.int32", 127, 2**30)
    if dtype is dtypes.float64:
        return Precision(dtype, dtype, "out_dtype=tl.float64", 2**20, 2**48)
    if dtype.is_fp8:
        mixed = k.chance(0.35)
        digits = capacity(dtypes.float8e5 if mixed else dtype)
        if not long_sums and k.chance(0.1):
            return Precision(dtype, dtypes.float16, "out_dtype=tl.float16", digits, 2**10, mixed)
        limit = k.pick((None, 0, None, 0, 32))
        options = "" if limit is None else f"max_num_imprecise_acc={limit}"
        return Precision(dtype, dtypes.float32, options, digits, 2**20 if limit == 0 else 2**13, mixed)
    if dtype is dtypes.float16 and not long_sums and k.chance(0.12):
        return Precision(dtype, dtype, "out_dtype=tl.float16", 2**11, 2**10)
    if dtype is dtypes.float32 and k.chance(0.45):
        modes = {"ieee": 2**20, "tf32x3": 2**11, "tf32": 2**11, "bf16x3": 2**8, "bf16x6": 2**8}
        mode = k.pick(["ieee", *(m for m in modes if k.dialect.has(f"dot:{m}"))])
        option = "allow_tf32=False" if mode == "ieee" and k.chance(0.2) else f"input_precision={mode!r}"
        return Precision(dtype, dtype, option, modes[mode], 2**22)
    return Precision(dtype, dtypes.float32, "", min(capacity(dtype), 2**11), 2**22)


def any_sizes(k: Kernel, precision: Precision, tuned: bool = False) -> tuple[Shape, int, int, int]:
    """The batch, M, N and K of a product whose operands fit in shared memory many times over.

    A `tuned` one more often has the rows that the newest tensor cores need.
    """
    warps = k.swarm.options["num_warps"]
    batch: Shape = ()
    if k.chance(0.3 if "num_ctas" in k.swarm.options else 0.03 if tuned else 0.12):
        batch = (k.pick((2, 1, 2, 4)),)
        batch = (
            (k.pick((2, 1)), min(batch[0], 2)) if k.dialect.has("dot:any_rank") and k.chance(0.12) else batch
        )
    rows, columns, depth = (max(k.pick((*k.swarm.sizes, 16, 32, 64)), 16) for _ in range(3))
    if tuned and warps >= 4 and k.chance(0.6):
        rows = k.pick((64, 64, 128))
    elif k.dialect.has("dot:small") and k.chance(0.12):
        rows, columns = k.pick(((k.pick((8, 4, 1)), columns), (rows, k.pick((8, 4, 2)))))
    depth = min(max(depth, precision.least_depth), 16 if precision.by_fma else 64)
    if precision.operand.bits >= 32 and k.dialect.has("dot:shallow") and k.chance(0.12):
        depth = k.pick((8, 256 // precision.operand.bits))
    elif precision.operand.bits <= 16 and k.chance(0.06):
        depth = 128
    # A few products have the tiles of a tuned kernel, and take seconds to compile.
    large = 2 if warps >= 4 and not precision.by_fma and k.chance(0.1) else 1
    rows, columns = (128, k.pick((128, 64, 256))) if large > 1 else (rows, columns)
    # Many warps have few registers each, and one instruction holds a whole row of the result.
    columns = min(columns, 64) if warps >= 16 else columns
    lanes = 32 * warps * (8 if precision.by_fma else 32 * large) // prod(batch)
    longest = 2**16 * large // precision.operand.bits // prod(batch) // depth
    while max(rows, columns) > 16 and (rows * columns > lanes or max(rows, columns) > longest):
        # Hopper's largest instructions need 64 rows.
        if columns >= rows or (rows <= min(longest, 128 if tuned else 64) and rows >= 64 and columns > 16):
            columns //= 2
        else:
            rows //= 2
    return batch, rows, columns, depth


def operand_digits(k: Kernel, precision: Precision, terms: int) -> tuple[int, int]:
    """Limits for two operands whose products, that many of them, add exactly."""
    room = precision.sums // 2 // terms
    second = max(1, min(k.pick((4, 2, 8)), int(room**0.5), precision.digits))
    return max(1, min(k.pick((4, 2, 30, 100, 5000)), room // second, precision.digits)), second


def _turned(shape: Shape) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2])


def transposed(k: Kernel, x: Value) -> Value:
    return permuted(k, x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


def as_operand(k: Kernel, x: Value, precision: Precision, digits: int) -> Value:
    if (x.dtype is precision.operand or (precision.mixed and x.dtype.is_fp8)) and x.digits <= digits:
        return x
    if precision.operand is dtypes.int8:
        return cast(k, x, dtypes.int8)
    x = converted(x, dtypes.float32) if x.dtype.is_fp8 else x
    return cast(k, shrunk(k, x, min(digits, precision.digits)), precision.operand)


def _fetched(k: Kernel, dtype: DType, shape: Shape, digits: int) -> Value:
    return fetched(k, dtype, shape, contents(k, dtype, digits))


def fetched(k: Kernel, dtype: DType, shape: Shape, domain: Domain) -> Value:
    if k.loop_depths and k.chance(0.35):
        return advancing(k, k.loop_depths[-1], dtype, shape, domain)
    if k.chance(0.12 if k.loop_depths else 0.03):
        return indirect(k, dtype, shape, domain)
    if k.chance(0.17) and (x := through_window(k, dtype, shape, domain)):
        return x
    return load(k, dtype, shape, domain)


def _packed(k: Kernel, dtype: DType, shape: Shape, digits: int) -> Value:
    """Two fields of each byte, side by side."""
    halves = (*shape[:-1], shape[-1] // 2)
    stored = k.pick((dtypes.int8, dtypes.uint8))
    x = _fetched(k, stored, halves, 127)
    fields = [shrunk(k, field, digits) for field in (by(k, x, "&", 15), by(k, x, ">>", 4))]
    # Fields are converted before they are joined, or after.
    pair = k.let(joined(*(cast(k, field, dtype) for field in fields)) if k.chance(0.6) else joined(*fields))
    return cast(k, k.let(pair.but(f"tl.reshape({pair.text}, {list(shape)})", shape=shape)), dtype)


def _regrouped(k: Kernel, dtype: DType, shape: Shape, digits: int) -> Value:
    """A tile that is loaded with one more axis: of a head, of groups, or of pairs that are split."""
    axis = len(shape) - k.pick((1, 2))
    if shape[axis] < 4 or k.chance(0.5):
        return reshaped(k, _fetched(k, dtype, (1, *shape), digits), shape)
    if k.chance(0.6) or prod(shape) > k.swarm.lanes:
        parts = (*shape[:axis], 2, shape[axis] // 2, *shape[axis + 1 :])
        return reshaped(k, _fetched(k, dtype, parts, digits), shape)
    pairs = _fetched(k, dtype, (*shape, 2), digits)
    return k.pick(k.unpack(f"tl.split({pairs.text})", *[pairs._replace(shape=shape)] * 2))


def _triangle(k: Kernel, dtype: DType, shape: Shape, digits: int) -> Value:
    """A tile with zeros on one side of its diagonal. One of ones makes the product a scan."""
    rows, columns = (axis_ramp(k, shape, len(shape) - back) for back in (2, 1))
    kept = operate(k.pick((">=", "<", "==", "!=")), rows, columns)
    if k.chance(0.4):
        return spread(k.let(cast(k, kept, dtype)), shape)
    return select(kept, _fetched(k, dtype, shape, digits), zeros(dtype, shape))


def _prefetched(k: Kernel, dtype: DType, shape: Shape, digits: int) -> Value:
    """The tile that the trip before has loaded."""
    domain = contents(k, dtype, digits)
    with k.before(k.loop_depths[-1]):
        ahead = k.assign("ahead", load(k, dtype, shape, domain))
    x = k.assign("x", ahead)
    k.emit(f"{ahead.text} = {load(k, dtype, shape, domain).text}")
    return x


def matrix(k: Kernel, precision: Precision, shape: Shape, digits: int) -> Value:
    """A new operand."""
    if precision.mixed:
        precision = replace(precision, operand=k.pick(fp8_types(k)), mixed=False)
    dtype = precision.operand
    if k.chance(0.25):
        return transposed(k, matrix(k, precision, _turned(shape), digits))
    narrower = [
        t for t in (dtypes.int8, dtypes.int8, dtypes.float16, *fp8_types(k)) if t.bits < dtype.bits < 64
    ]
    ways = {"loaded": 10, "widened": 4, "packed": 2, "computed": 2, "narrowed": 1, "scaled": 1, "spread": 1}
    ways |= {"regrouped": 1, "triangle": 1, "prefetched": 1}
    match k.weighted(ways):
        case "regrouped" if len(shape) < 4:
            return k.let(_regrouped(k, dtype, shape, digits))
        case "triangle" if not dtype.is_fp8:
            return k.let(_triangle(k, dtype, shape, digits))
        case "prefetched" if k.loop_depths:
            return _prefetched(k, dtype, shape, digits)
        case "scaled" if not dtype.is_fp8:
            # Quantised weights, with a factor for each row or column.
            x, axis = (
                _fetched(k, dtypes.int8, shape, max(min(digits // 2, 60), 1)),
                len(shape) - k.pick((1, 2)),
            )
            factors = expanded(load(k, dtype, (shape[axis],), Domain(-2, 2)), (axis,), len(shape))
            return k.let(as_operand(k, combine(k, "*", converted(x, dtype), factors), precision, digits))
        case "spread":
            line = _fetched(k, dtype, resized(shape, k.choices.below(len(shape)), 1), digits)
            return k.let(spread(line, shape))
        case "widened" if narrower:
            x = _fetched(k, k.pick(narrower), shape, digits)
            return k.let(converted(x, dtype))
        case "packed" if shape[-1] > 1:
            return k.let(_packed(k, dtype, shape, digits))
        case "computed" if not dtype.is_fp8:
            x = _fetched(k, dtype, shape, max(digits // 2, 1))
            x = combine(k, k.pick(("+", "*", "maximum")), x, twin(k, x))
            return k.let(as_operand(k, x, precision, digits))
        case "narrowed":
            x = _fetched(k, dtypes.float32, shape, min(digits, 127))
            return k.let(as_operand(k, x, precision, digits))
    return _fetched(k, dtype, shape, digits)


def streamed(k: Kernel, precision: Precision, shape: Shape, digits: int, axis: int, described: bool) -> Value:
    """An operand that the innermost loop moves along an axis. A `described` one is mostly a bare load."""
    turned = k.chance(0.5 if axis in (1, -2) else 0.15)
    dtype, block = precision.operand, _turned(shape) if turned else shape
    if not described or not describable(k, dtype, block) or k.chance(0.1):
        return matrix(k, precision, shape, digits) if k.chance(0.5) else _fetched(k, dtype, shape, digits)
    axis %= len(shape)
    axis = 2 * len(shape) - 3 - axis if turned else axis
    heads = k.chance(0.15)
    domain = contents(k, dtype, digits)
    x = through_descriptor(k, dtype, (1, *block) if heads else block, domain, axis + heads, plain=True)
    x = reshaped(k, x, block)
    return k.let(transposed(k, x) if turned else x)


def summed(precision: Precision, acc: Value, terms: Sequence[Value], trips: int) -> Value:
    """An accumulator after that many trips, each of which adds the terms."""
    reach = acc.magnitude + trips * sum(term.magnitude for term in terms)
    grain = min(x.grain for x in (acc, *terms))
    result = derived(acc.text, acc.dtype, -reach, reach, acc, *terms, grain=grain)
    rounds = acc.dtype.is_float and reach > precision.sums * grain
    return result._replace(trust=Trust.CLOSE) if rounds else result


def reused(k: Kernel, precision: Precision, shape: Shape, digits: int, fresh: float) -> Value:
    """An operand from a value in scope, transposed if need be; or else a new one."""
    flipped = _turned(shape)
    x = find(k, lambda y: y.exact and y.shape in (shape, flipped) and y.low < y.high, fresh)
    if not x:
        return matrix(k, precision, shape, digits)
    x = k.let(as_operand(k, x, precision, digits))
    return transposed(k, x) if x.shape != shape or (shape == flipped and k.chance(0.25)) else x


def product(precision: Precision, a: Value, b: Value, start: Value | None = None) -> Value:
    text = f"tl.dot({arguments(a.text, b.text, start.text if start else '', precision.options)})"
    reach, grain = a.shape[-1] * a.magnitude * b.magnitude, a.grain * b.grain
    if start:
        reach, grain = reach + start.magnitude, min(grain, start.grain)
    trust = min(x.trust for x in (a, b, start or a))
    result = derived(text, precision.result, -reach, reach, grain=grain)
    floats = precision.result.is_float
    trust = min(trust, result.trust, Trust.CLOSE if floats and reach > precision.sums * grain else trust)
    return result._replace(shape=(*a.shape[:-1], b.shape[-1]), trust=trust, open_zero=floats)
