"""The hinge loss of rows."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x, signs):
        return (1 - x * signs).clamp(min=0).mean(1)


def get_inputs():
    return [torch.randn(4, 650), torch.randint(0, 2, (4, 650)).float() * 2 - 1]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, signs, y, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        margin = 1.0 - tl.load(x + row * n + at, mask=inside) * tl.load(signs + row * n + at, mask=inside)
        total += tl.where(inside, tl.maximum(margin, 0.0), 0.0)
    tl.store(y + row, tl.sum(total, 0) / n)


class ModelNew(torch.nn.Module):
    def forward(self, x, signs):
        y = x.new_empty(len(x))
        kernel[(len(x),)](x, signs, y, x.shape[1], 256)
        return y
