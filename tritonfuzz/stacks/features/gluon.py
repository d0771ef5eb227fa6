"""Gluon's names and forms that only some releases have.

They are probed only for a target that has the feature `gluon`. Their snippets have no `i`, since its layout
would depend on the target.
"""

from ...case import Language
from .snippet import Snippet

_NAMES = {
    "gfx1250": "PartitionedSharedLayout cluster load_shared_fp4_repacked scaled_downcast scaled_upcast",
    "gfx1250.async_copy": "shared_to_global",
    "gfx1250.tdm": "async_gather async_load_fused async_scatter prefetch update_tensor_descriptor",
    "gl.amd": "hint slice warp_pipeline_stage",
    "gl": "atomic_load atomic_poll atomic_store barrier clamp cumprod cumsum expect_zero inline_asm",
    "gl.shared_memory_descriptor": "_reinterpret atomic_scatter_add gather reinterpret scatter",
    "hopper": "CachePolicy async_store cluster.barrier tma.async_atomic_add tma.async_load",
    "ampere": "async_copy.async_load",
    "blackwell": "add2 clc tensor_memory_descriptor.get_reg_layout tensor_memory_descriptor.load_max",
}


def _snippet(body: str, warps: int = 1) -> Snippet:
    return Snippet(body, options={"num_warps": warps}, language=Language.GLUON)


ANY_KERNEL = _snippet(
    "layout: gl.constexpr = gl.SharedLinearLayout([[1]])\ngl.allocate_shared_memory(gl.int32, [2], layout)\n"
    "gl.gather\ngl.dot_fma\ngl.store(int32, gl.num_ctas())"
)
"""Earlier releases have the beginnings of Gluon, with other spellings. They count as having none."""


def features(lanes: int) -> dict[str, Snippet]:
    """The features for a target whose warps have that many lanes."""
    lane_bases = [[0, 1 << bit] for bit in range(lanes.bit_length() - 1)]
    swizzled = f"gl.DistributedLinearLayout([], {lane_bases}, [[1, 1]], [], [2, {lanes}])"
    batched = (
        f"layout: gl.constexpr = gl.BlockedLayout([1, 1, 1], [1, 1, {lanes}], [1, 1, 1], [2, 1, 0])\n"
        "x = gl.zeros([1, 16, 16], gl.float32, layout)\n"
        "a = gl.convert_layout(x, gl.DotOperandLayout(0, layout, 0))\n"
        "gl.dot_fma(a, gl.convert_layout(x, gl.DotOperandLayout(1, layout, 0)), x)"
    )
    stages = "gl.allocate_shared_memory(gl.int32, [3, 32], gl.SwizzledSharedLayout(1, 1, 1, [0]))"
    pinned = (
        "layout: gl.constexpr = gl.amd.AMDMFMALayout(3, [16, 16, 4], False, [1, 1])\n"
        "a = gl.zeros([16, 16], gl.float32, gl.DotOperandLayout(0, layout, 1))\n"
        "b = gl.zeros([16, 16], gl.float32, gl.DotOperandLayout(1, layout, 1))\n"
        "cdna3.mfma(a, b, gl.zeros([16, 16], gl.float32, layout), cd_regclass='a')"
    )
    names = [f"{owner}.{name}" for owner, members in _NAMES.items() for name in members.split()]
    return {
        **{name: _snippet(name) for name in names},
        **({"cdna3.mfma:cd_regclass": _snippet(pinned)} if lanes == 64 else {}),
        "gl.barrier:cluster": _snippet("gl.barrier(cluster=True)"),
        "gl.dot_fma:batched": _snippet(batched),
        # Triton 3.6 aborts on these two, so a name that it lacks comes first.
        "gl.linear:swizzled": _snippet(f"gl.barrier\ngl.zeros([2, {lanes}], gl.int32, {swizzled})", warps=2),
        "gl.split:auto": _snippet("gl.barrier\ngl.split(gl.zeros([2, 2], gl.int32))"),
        "gl.layout:views": _snippet("gl.SwizzledSharedLayout(1, 1, 1, [0]).format_tensor_view([2])"),
        "gl.slice:stages": _snippet(f"{stages}.slice(1, 2, 0).index(1)"),
        "gl.wmma:bases": _snippet("layout: gl.constexpr = gl.amd.AMDWMMALayout(2, True, warp_bases=[])"),
    }
