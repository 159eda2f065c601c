"""The minimum over the middle dimension."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x):
        return x.amin(1)


def get_inputs():
    return [torch.rand(2, 45, 50)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, y, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    batch = tl.program_id(0)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    in_row = columns < n
    least = tl.full((BLOCK,), float("inf"), tl.float32)
    for start in range(0, m, ROWS):
        rows = start + tl.arange(0, ROWS)[:, None]
        inside = (rows < m) & in_row[None, :]
        v = tl.load(x + (batch * m + rows) * n + columns[None, :], mask=inside, other=float("inf"))
        least = tl.minimum(least, tl.min(v, 0))
    tl.store(y + batch * n + columns, least, mask=in_row)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = x.new_empty(len(x), x.shape[2])
        kernel[(len(x), triton.cdiv(x.shape[2], 32))](x, y, x.shape[1], x.shape[2], 16, 32)
        return y
