"""Hard swish of a scaled input, with a residual."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(50))

    def forward(self, x):
        return torch.nn.functional.hardswish(x * self.scale) + x


def get_inputs():
    return [torch.randn(30, 50)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, scale, y, size, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < size
    v = tl.load(x + at, mask=inside)
    scaled = v * tl.load(scale + at % n)
    gate = tl.minimum(tl.maximum(scaled + 3.0, 0.0), 6.0)
    tl.store(y + at, scaled * gate / 6.0 + v, mask=inside)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(50))

    def forward(self, x):
        y = torch.empty_like(x)
        kernel[(triton.cdiv(x.numel(), 512),)](x, self.scale, y, x.numel(), 50, 512)
        return y
