"""A learned bias and GELU in its tanh form."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.zeros(333))

    def forward(self, x):
        return torch.nn.functional.gelu(x + self.bias, approximate="tanh")


def get_inputs():
    return [torch.rand(30, 333)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, bias, y, count, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    v = tl.load(x + at, mask=inside) + tl.load(bias + at % n, mask=inside)
    inner = 0.7978845608 * (v + 0.044715 * v * v * v)
    tl.store(y + at, v * tl.sigmoid(2.0 * inner), mask=inside)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.zeros(333))

    def forward(self, x):
        y = torch.empty_like(x)
        kernel[(triton.cdiv(x.numel(), 2048),)](x, self.bias, y, x.numel(), x.shape[1], 2048)
        return y
