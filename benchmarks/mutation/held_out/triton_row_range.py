"""The largest value of each row less its smallest."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x):
        return x.amax(1) - x.amin(1)


def get_inputs():
    return [torch.randn(5, 600)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, y, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    top = tl.full((BLOCK,), -float("inf"), tl.float32)
    bottom = tl.full((BLOCK,), float("inf"), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        v = tl.load(x + row * n + at, mask=inside)
        top = tl.where(inside, tl.maximum(top, v), top)
        bottom = tl.where(inside, tl.minimum(bottom, v), bottom)
    tl.store(y + row, tl.max(top, 0) - tl.min(bottom, 0))


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = x.new_empty(len(x))
        kernel[(len(x),)](x, y, x.shape[1], 256)
        return y
