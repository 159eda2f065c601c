"""The binary cross entropy of rows, from logits."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x, t):
        return torch.nn.functional.binary_cross_entropy_with_logits(x, t, reduction="none").mean(1)


def get_inputs():
    return [torch.randn(4, 600), torch.rand(4, 600)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, t, y, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        v = tl.load(x + row * n + at, mask=inside)
        target = tl.load(t + row * n + at, mask=inside)
        loss = tl.maximum(v, 0.0) - v * target + tl.log(1.0 + tl.exp(-tl.abs(v)))
        total += tl.where(inside, loss, 0.0)
    tl.store(y + row, tl.sum(total, 0) / n)


class ModelNew(torch.nn.Module):
    def forward(self, x, t):
        y = x.new_empty(len(x))
        kernel[(len(x),)](x, t, y, x.shape[1], 256)
        return y
