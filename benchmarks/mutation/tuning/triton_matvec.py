"""A matrix times a vector, plus a bias."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.zeros(30))

    def forward(self, a, x):
        return a @ x + self.bias


def get_inputs():
    return [torch.rand(30, 700), torch.rand(700)]


def get_init_inputs():
    return []


@triton.jit
def kernel(a, x, bias, y, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    in_rows = rows < m
    total = tl.zeros((ROWS,), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        in_x = at < n
        in_a = in_rows[:, None] & in_x[None, :]
        tile = tl.load(a + rows[:, None] * n + at[None, :], mask=in_a, other=0.0)
        total += tl.sum(tile * tl.load(x + at, mask=in_x, other=0.0)[None, :], 1)
    tl.store(y + rows, total + tl.load(bias + rows, mask=in_rows), mask=in_rows)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.zeros(30))

    def forward(self, a, x):
        y = a.new_empty(len(a))
        kernel[(triton.cdiv(len(a), 16),)](a, x, self.bias, y, len(a), len(x), 16, 256)
        return y
