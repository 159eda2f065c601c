"""A linear layer with ReLU."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(70, 50)

    def forward(self, x):
        return self.linear(x).relu()


def get_inputs():
    return [torch.rand(40, 70)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, w, b, y, m, n, k, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, BLOCK):
        at = start + tl.arange(0, BLOCK)
        in_x = (rows < m) & (at[None, :] < k)
        in_w = (columns < n) & (at[:, None] < k)
        left = tl.load(x + rows * k + at[None, :], mask=in_x, other=0.0)
        right = tl.load(w + columns * k + at[:, None], mask=in_w, other=0.0)
        total += tl.dot(left, right, input_precision="ieee")
    in_b = columns < n
    in_y = (rows < m) & in_b
    tl.store(y + rows * n + columns, tl.maximum(total + tl.load(b + columns, mask=in_b), 0.0), mask=in_y)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(70, 50)

    def forward(self, x):
        y = x.new_empty(len(x), 50)
        kernel[(triton.cdiv(len(x), 32), 2)](x, self.linear.weight, self.linear.bias, y, len(x), 50, 70, 32)
        return y
