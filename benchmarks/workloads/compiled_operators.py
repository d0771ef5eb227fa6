"""Functions for torch.compile: pointwise code, reductions, scans, indexing and dynamic shapes."""

import torch
from driver import labels, main, normal, operator
from torch.nn import functional


@operator
def gelu_with_bias():
    return torch.compile(lambda x, b: functional.gelu(x + b, approximate="tanh"))(
        normal(12, 100), normal(100)
    )


@operator
def layer_norm():
    function = torch.compile(lambda x, w, b: functional.layer_norm(x, (96,), w, b))
    return function(normal(10, 96), normal(96), normal(96))


@operator
def long_softmax():
    return torch.compile(lambda x: torch.softmax(x.float(), -1))(normal(3, 2500, dtype=torch.float16))


@operator
def cross_entropy():
    return torch.compile(functional.cross_entropy)(normal(8, 50), labels(8, 50))


@operator
def transposed_sum():
    return torch.compile(lambda x, y: (x.T + y).contiguous())(
        normal(40, 24).detach(), normal(24, 40).detach()
    )


@operator
def embedding():
    return torch.compile(lambda table, i: table[i].relu() * 2)(normal(30, 16).detach(), labels(20, 30))


@operator
def running_sum():
    return torch.compile(lambda x: (x * x).cumsum(1))(normal(6, 70).detach())


@operator
def largest():
    return torch.compile(lambda x: x.max(1))(normal(9, 130).detach())


@operator
def dynamic_rms():
    function = torch.compile(
        lambda x: x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6), dynamic=True
    )
    return function(normal(7, 90, dtype=torch.bfloat16).detach())


@operator
def pad_and_pool():
    function = torch.compile(lambda x: functional.avg_pool2d(functional.pad(x, (1, 1, 1, 1)), 2))
    return function(normal(2, 3, 10, 10).detach())


if __name__ == "__main__":
    main()
