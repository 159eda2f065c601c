"""A ReLU with a slope for each channel, and a shift."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.relu = torch.nn.PReLU(5)
        self.shift = torch.nn.Parameter(torch.zeros(5, 1))

    def forward(self, x):
        return self.relu(x) + self.shift


def get_inputs():
    return [torch.randn(2, 5, 130)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, slopes, shift, y, size, n, channels, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < size
    v = tl.load(x + at, mask=inside)
    channel = (at // n) % channels
    bent = tl.maximum(v, 0.0) + tl.minimum(v, 0.0) * tl.load(slopes + channel)
    tl.store(y + at, bent + tl.load(shift + channel), mask=inside)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.relu = torch.nn.PReLU(5)
        self.shift = torch.nn.Parameter(torch.zeros(5, 1))

    def forward(self, x):
        y = torch.empty_like(x)
        kernel[(triton.cdiv(x.numel(), 512),)](x, self.relu.weight, self.shift, y, x.numel(), x.shape[2], 5, 512)
        return y
