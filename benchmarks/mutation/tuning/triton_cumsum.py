"""Running sums of rows, a block at a time."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x):
        return x.cumsum(1)


def get_inputs():
    return [torch.rand(4, 1500)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, y, n, BLOCK: tl.constexpr):
    first = tl.program_id(0) * n
    carry = tl.zeros((1,), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        v = tl.load(x + first + at, mask=inside, other=0.0)
        tl.store(y + first + at, tl.cumsum(v, 0) + carry, mask=inside)
        carry += tl.sum(v, 0)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        kernel[(len(x),)](x, y, x.shape[1], 512)
        return y
