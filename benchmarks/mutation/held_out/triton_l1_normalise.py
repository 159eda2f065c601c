"""Rows divided by their mean magnitude."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x):
        return x / x.abs().mean(1, keepdim=True)


def get_inputs():
    return [torch.rand(3, 700)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, y, n, BLOCK: tl.constexpr):
    first = tl.program_id(0) * n
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        total += tl.abs(tl.load(x + first + at, mask=inside, other=0.0))
    mean = tl.sum(total, 0) / n
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        tl.store(y + first + at, tl.load(x + first + at, mask=inside) / mean, mask=inside)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        kernel[(len(x),)](x, y, x.shape[1], 256)
        return y
