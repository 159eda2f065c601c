"""The Gram matrix of rows."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x):
        return x @ x.T / x.shape[1]


def get_inputs():
    return [torch.rand(45, 75)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, y, m, k, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, BLOCK):
        at = start + tl.arange(0, BLOCK)
        in_left = (rows < m) & (at[None, :] < k)
        in_right = (columns < m) & (at[:, None] < k)
        left = tl.load(x + rows * k + at[None, :], mask=in_left, other=0.0)
        right = tl.load(x + columns * k + at[:, None], mask=in_right, other=0.0)
        total += tl.dot(left, right, input_precision="ieee")
    inside = (rows < m) & (columns < m)
    tl.store(y + rows * m + columns, total / k, mask=inside)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = x.new_empty(len(x), len(x))
        blocks = triton.cdiv(len(x), 32)
        kernel[(blocks, blocks)](x, y, len(x), x.shape[1], 32)
        return y
