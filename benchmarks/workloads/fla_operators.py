"""flash-linear-attention's chunked and recurrent attention, and its fused layers."""

import torch
from driver import labels, main, normal, operator
from fla import modules, ops
from fla.modules import activations
from fla.modules.token_shift import token_shift
from torch.nn import functional

BATCH, TIME, HEADS, WIDTH = 1, 80, 2, 32
"""A full chunk of 64 steps, and a part of one."""
FEW_STEPS = 12


def heads(time=TIME, dtype=torch.float16):
    return normal(BATCH, time, HEADS, WIDTH, dtype=dtype, scale=0.5)


def unit_keys(time=TIME):
    return functional.normalize(heads(time, torch.float32), dim=-1).half()


def decay(*shape):
    return functional.logsigmoid(normal(BATCH, *shape) + 3)


def rate(time=TIME):
    return normal(BATCH, time, HEADS, dtype=torch.float16).sigmoid()


@operator
def chunk_simple_gla():
    with torch.no_grad():  # On Hopper the library refuses the gated backward pass with some releases.
        ops.chunk_simple_gla(heads(), heads(), heads(), decay(TIME, HEADS), output_final_state=True)
    return ops.chunk_simple_gla(heads(), heads(), heads())


@operator
def chunk_gla():
    return ops.chunk_gla(heads(), heads(), heads(), decay(TIME, HEADS, WIDTH))


@operator
def recurrent_gla():
    return ops.fused_recurrent_gla(*(heads(FEW_STEPS) for _ in "qkv"), decay(FEW_STEPS, HEADS, WIDTH))


@operator
def chunk_delta_rule():
    return ops.chunk_delta_rule(heads(), unit_keys(), heads(), rate())


@operator
def recurrent_delta_rule():
    return ops.fused_recurrent_delta_rule(
        heads(FEW_STEPS), unit_keys(FEW_STEPS), heads(FEW_STEPS), rate(FEW_STEPS)
    )


@operator
def recurrent_hgrn():
    return ops.fused_recurrent_hgrn(normal(BATCH, FEW_STEPS, 48), decay(FEW_STEPS, 48))


@operator
def packed_sequences():
    bounds = torch.tensor([0, 30, TIME]).cuda()
    return ops.chunk_simple_gla(heads(), heads(), heads(), cu_seqlens=bounds)


@operator
def parallel_attention():
    return ops.parallel_attn(heads(), heads(), heads())


@operator
def rms_norm():
    return modules.RMSNorm(96).cuda()(normal(2, 5, 96))


@operator
def gated_rms_norm():
    return modules.FusedRMSNormGated(96).cuda()(normal(2, 5, 96), normal(2, 5, 96))


@operator
def l2_norm():
    return modules.L2Norm()(normal(2, 5, 48))


@operator
def swiglu():
    return activations.swiglu(normal(6, 100), normal(6, 100))


@operator
def log_sigmoid():
    return activations.logsigmoid(normal(6, 100))


@operator
def rotary():
    return modules.RotaryEmbedding(WIDTH).cuda()(heads(FEW_STEPS), heads(FEW_STEPS))


@operator
def shifted_tokens():
    return token_shift(normal(2, FEW_STEPS, 48))


@operator
def short_convolution():
    return modules.ShortConvolution(48, 4).cuda()(normal(2, FEW_STEPS, 48))


@operator
def cross_entropy():
    return modules.FusedCrossEntropyLoss()(normal(6, 100), labels(6, 100))


if __name__ == "__main__":
    main()
