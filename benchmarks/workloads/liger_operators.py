"""Liger-Kernel's norms, activations, position embeddings and losses."""

import torch
from driver import labels, main, normal, operator
from liger_kernel import ops

ROWS, WIDTH, CLASSES = 6, 96, 100


def distribution():
    return torch.log_softmax(normal(ROWS, CLASSES), -1)


@operator
def rms_norm():
    half = torch.bfloat16
    return ops.LigerRMSNormFunction.apply(normal(ROWS, WIDTH, dtype=half), normal(WIDTH, dtype=half), 1e-6)


@operator
def add_rms_norm():
    return ops.LigerFusedAddRMSNormFunction.apply(
        normal(ROWS, WIDTH), normal(ROWS, WIDTH), normal(WIDTH), 1e-6
    )


@operator
def layer_norm():
    return ops.LigerLayerNormFunction.apply(normal(ROWS, WIDTH), normal(WIDTH), normal(WIDTH), 1e-5)


@operator
def group_norm():
    return ops.LigerGroupNormFunction.apply(normal(2, 6, 32), normal(6), normal(6), 6, 3, 1e-5)


@operator
def poly_norm():
    return ops.LigerPolyNormFunction.apply(normal(ROWS, WIDTH), normal(3), normal())


@operator
def dynamic_tanh():
    return ops.LigerDyTFunction.apply(normal(ROWS, WIDTH), normal(1), normal(WIDTH), normal(WIDTH))


@operator
def swiglu():
    return ops.LigerSiLUMulFunction.apply(*(normal(ROWS, WIDTH, dtype=torch.float16) for _ in "ab"))


@operator
def geglu():
    return ops.LigerGELUMulFunction.apply(normal(ROWS, WIDTH), normal(ROWS, WIDTH))


@operator
def relu_squared():
    return ops.LigerReLUSquaredFunction.apply(normal(ROWS, WIDTH))


@operator
def softmax():
    return ops.LigerSoftmaxFunction.apply(normal(ROWS, WIDTH))


@operator
def sparsemax():
    return ops.LigerSparsemaxFunction.apply(normal(ROWS, WIDTH), -1)


@operator
def rope():
    angles = normal(1, 5, 32).detach()
    return ops.LigerRopeFunction.apply(normal(2, 4, 5, 32), normal(2, 2, 5, 32), angles.cos(), angles.sin())


@operator
def multimodal_rope():
    angles = normal(3, 2, 5, 32).detach()
    q, k = normal(2, 4, 5, 32), normal(2, 2, 5, 32)
    return ops.LigerQwen2VLMRopeFunction.apply(q, k, angles.cos(), angles.sin(), [4, 6, 6])


@operator
def cross_entropy():
    return ops.LigerCrossEntropyFunction.apply(normal(ROWS, CLASSES) * 1, labels(ROWS, CLASSES), None)


@operator
def kl_divergence():
    return ops.LigerKLDivLossFunction.apply(distribution(), distribution().exp().detach())


@operator
def jensen_shannon():
    return ops.LigerJSDFunction.apply(distribution(), distribution().detach())


@operator
def total_variation():
    return ops.LigerTVDLossFunction.apply(distribution().exp(), distribution().exp().detach())


@operator
def embedding():
    return ops.LigerEmbeddingFunction.apply(normal(30, 32), labels(20, 30))


if __name__ == "__main__":
    main()
