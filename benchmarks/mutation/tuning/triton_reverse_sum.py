"""The running sum of rows, from the end."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x):
        return x.flip(1).cumsum(1).flip(1)


def get_inputs():
    return [torch.rand(3, 300)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, y, n, BLOCK: tl.constexpr):
    first = tl.program_id(0) * n
    carry = 0.0
    for start in range(0, n, BLOCK):
        at = n - 1 - start - tl.arange(0, BLOCK)
        inside = at >= 0
        v = tl.load(x + first + at, mask=inside, other=0.0)
        tl.store(y + first + at, tl.cumsum(v, 0) + carry, mask=inside)
        carry += tl.sum(v, 0)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        kernel[(len(x),)](x, y, x.shape[1], 128)
        return y
