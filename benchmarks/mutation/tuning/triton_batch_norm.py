"""Batch normalisation from running statistics, and a ReLU."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(6, eps=1e-3).eval()

    def forward(self, x):
        return self.norm(x).relu()


def get_inputs():
    return [torch.rand(2, 6, 300)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, means, variances, weight, bias, y, count, channels, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    channel = at // n % channels
    scale = tl.load(weight + channel) * tl.rsqrt(tl.load(variances + channel) + 1e-3)
    v = (tl.load(x + at, mask=inside) - tl.load(means + channel)) * scale + tl.load(bias + channel)
    tl.store(y + at, tl.maximum(v, 0.0), mask=inside)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(6, eps=1e-3).eval()

    def forward(self, x):
        norm, y = self.norm, torch.empty_like(x)
        state = norm.running_mean, norm.running_var, norm.weight, norm.bias
        kernel[(triton.cdiv(x.numel(), 2048),)](x, *state, y, x.numel(), x.shape[1], x.shape[2], 2048)
        return y
