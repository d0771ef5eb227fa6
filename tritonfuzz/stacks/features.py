"""The forms that `Dialect.has` answers for. A stack has one if its front end accepts the snippet.

A snippet sees `i = tl.arange(0, 32)` and a pointer named after each type: `int8`, `float16`, ...
Any name of `triton.language` may be asked for too, and needs a snippet only if it can exist yet not work.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Snippet:
    body: str
    helpers: str = ""
    """Source that stands before the kernel."""
    options: Mapping[str, int] = field(default_factory=dict)
    in_ir: str = ""
    """Text that the front end's output must hold as well."""


_TILE = "tl.load({0} + i[:, None] * 32 + i[None, :])"

FEATURES = {
    "float8e4nv": Snippet("tl.store(float8e4nv + i, tl.load(float32 + i).to(tl.float8e4nv))"),
    "float8e5": Snippet("tl.store(float8e5 + i, tl.load(float32 + i).to(tl.float8e5))"),
    "flip:any_axis": Snippet(f"tl.flip({_TILE.format('float32')}, 0)"),
    "flip:one_lane": Snippet("tl.flip(tl.arange(0, 1), 0)"),
    "flip:exact": Snippet("tl.flip(tl.load(float32 + i), 0)", in_ir="tt.bitcast"),
    "dot:small": Snippet(f"tl.dot(tl.zeros([4, 32], tl.float16), {_TILE.format('float16')})"),
    "dot:float64": Snippet(f"x = {_TILE.format('float64')}\ntl.dot(x, x)"),
    "make_block_ptr": Snippet("tl.make_block_ptr(float32, [32], [1], [0], [32], [0])"),
    "method_forms": Snippet("tl.store(int32, i.sum(0))"),
    "num_ctas": Snippet("tl.store(int32 + i, i)", options={"num_ctas": 2}),
    "tuple": Snippet(
        "tl.store(int32 + i, second((i, i + 1)))", "@triton.jit\ndef second(pair):\n    return pair[1]"
    ),
}
