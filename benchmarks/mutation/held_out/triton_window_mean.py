"""Average pooling with a stride and padding."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.nn.functional.avg_pool1d(x, 5, 2, 2)


def get_inputs():
    return [torch.rand(1, 3, 300)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, y, n, m, BLOCK: tl.constexpr):
    line = tl.program_id(0)
    at = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    in_line = at < m
    total = tl.zeros((BLOCK,), tl.float32)
    for tap in range(0, 5):
        source = at * 2 + tap - 2
        inside = (source >= 0) & (source < n)
        total += tl.load(x + line * n + source, mask=inside, other=0.0)
    tl.store(y + line * m + at, total * 0.2, mask=in_line)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        m = (x.shape[2] + 1) // 2
        y = x.new_empty(*x.shape[:2], m)
        kernel[(len(x) * x.shape[1], triton.cdiv(m, 128))](x, y, x.shape[2], m, 128)
        return y
