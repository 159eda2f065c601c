"""Rotary position embedding."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x, angles):
        a, b = x.chunk(2, 1)
        return torch.cat([a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()], 1)


def get_inputs():
    return [torch.randn(100, 96), torch.rand(100, 48)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, angles, y, m, half, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.arange(0, BLOCK)[None, :]
    inside = (rows < m) & (columns < half)
    angle = tl.load(angles + rows * half + columns, mask=inside)
    at = rows * half * 2 + columns
    a = tl.load(x + at, mask=inside)
    b = tl.load(x + at + half, mask=inside)
    tl.store(y + at, a * tl.cos(angle) - b * tl.sin(angle), mask=inside)
    tl.store(y + at + half, a * tl.sin(angle) + b * tl.cos(angle), mask=inside)


class ModelNew(torch.nn.Module):
    def forward(self, x, angles):
        y = torch.empty_like(x)
        kernel[(triton.cdiv(len(x), 32),)](x, angles, y, len(x), angles.shape[1], 32, 64)
        return y
