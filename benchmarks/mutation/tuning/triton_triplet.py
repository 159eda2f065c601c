"""The triplet margin loss of rows."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, a, p, q):
        return ((a - p).norm(dim=1) - (a - q).norm(dim=1) + 1).clamp(min=0)


def get_inputs():
    return [torch.rand(5, 300), torch.rand(5, 300), torch.rand(5, 300)]


def get_init_inputs():
    return []


@triton.jit
def kernel(a, p, q, y, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    inside = columns < n
    anchor = tl.load(a + row * n + columns, mask=inside, other=0.0)
    near = anchor - tl.load(p + row * n + columns, mask=inside, other=0.0)
    far = anchor - tl.load(q + row * n + columns, mask=inside, other=0.0)
    gap = tl.sqrt(tl.sum(near * near, 0)) - tl.sqrt(tl.sum(far * far, 0))
    tl.store(y + row, tl.maximum(gap + 1.0, 0.0))


class ModelNew(torch.nn.Module):
    def forward(self, a, p, q):
        y = a.new_empty(len(a))
        kernel[(len(a),)](a, p, q, y, a.shape[1], 512)
        return y
