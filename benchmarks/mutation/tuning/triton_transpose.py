"""A scaled transposition in tiles."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x):
        return (x.T * 0.25).contiguous()


def get_inputs():
    return [torch.rand(100, 90)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, y, m, n, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    inside = (rows < m) & (columns < n)
    tile = tl.load(x + rows * n + columns, mask=inside)
    tl.store(y + columns * m + rows, tile * 0.25, mask=inside)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        m, n = x.shape
        y = x.new_empty(n, m)
        kernel[(triton.cdiv(m, 64), triton.cdiv(n, 64))](x, y, m, n, 64)
        return y
