"""The mean of tokens, each with a weight."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x, w):
        return (x * w[..., None]).sum(1) / w.sum(1, keepdim=True)


def get_inputs():
    return [torch.rand(2, 45, 40), torch.rand(2, 45)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, w, y, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    batch = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    in_row = columns < n
    total = tl.zeros((BLOCK,), tl.float32)
    weight = 0.0
    for start in range(0, m, ROWS):
        rows = start + tl.arange(0, ROWS)
        in_batch = rows < m
        inside = in_batch[:, None] & in_row[None, :]
        share = tl.load(w + batch * m + rows, mask=in_batch, other=0.0)
        v = tl.load(x + (batch * m + rows[:, None]) * n + columns[None, :], mask=inside, other=0.0)
        total += tl.sum(v * share[:, None], 0)
        weight += tl.sum(share, 0)
    tl.store(y + batch * n + columns, total / weight, mask=in_row)


class ModelNew(torch.nn.Module):
    def forward(self, x, w):
        y = x.new_empty(len(x), x.shape[2])
        kernel[(len(x),)](x, w, y, x.shape[1], x.shape[2], 16, 64)
        return y
