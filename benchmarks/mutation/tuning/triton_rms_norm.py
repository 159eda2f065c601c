"""RMS normalisation of long fp16 rows, in two passes."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.RMSNorm(3000, eps=1e-6)

    def forward(self, x):
        return self.norm(x.float()).half()


def get_inputs():
    return [torch.randn(4, 3000).half()]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, weight, y, n, BLOCK: tl.constexpr):
    first = tl.program_id(0) * n
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        v = tl.load(x + first + at, mask=inside, other=0.0).to(tl.float32)
        squares += v * v
    scale = tl.rsqrt(tl.sum(squares, 0) / n + 1e-6)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        v = tl.load(x + first + at, mask=inside).to(tl.float32)
        tl.store(y + first + at, v * scale * tl.load(weight + at, mask=inside), mask=inside)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.RMSNorm(3000, eps=1e-6)

    def forward(self, x):
        y = torch.empty_like(x)
        kernel[(len(x),)](x, self.norm.weight, y, x.shape[1], 1024)
        return y
