"""One step of heat flow on a plate."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x):
        return x + 0.2 * (torch.nn.functional.avg_pool2d(x[None], (3, 1), 1, (1, 0))[0] * 3 - 3 * x)


def get_inputs():
    return [torch.rand(20, 50)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, y, m, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = at // n
    inside = row < m
    has_above = (row >= 1) & inside
    has_below = row + 1 < m
    v = tl.load(x + at, mask=inside)
    above = tl.load(x + at - n, mask=has_above, other=0.0)
    below = tl.load(x + at + n, mask=has_below, other=0.0)
    tl.store(y + at, v + 0.2 * (above + below - 2.0 * v), mask=inside)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        kernel[(triton.cdiv(x.numel(), 256),)](x, y, len(x), x.shape[1], 256)
        return y
