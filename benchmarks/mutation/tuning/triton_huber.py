"""The mean Huber loss of fp16 vectors."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, a, b):
        return torch.nn.functional.smooth_l1_loss(a.float(), b.float()).half()


def get_inputs():
    return [torch.rand(20000).half(), torch.rand(20000).half()]


def get_init_inputs():
    return []


@triton.jit
def kernel(a, b, y, n, BLOCK: tl.constexpr):
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        one = tl.load(a + at, mask=inside, other=0.0).to(tl.float32)
        gap = tl.abs(one - tl.load(b + at, mask=inside, other=0.0))
        total += tl.where(gap < 1.0, 0.5 * gap * gap, gap - 0.5)
    tl.store(y, tl.sum(total, 0) / n)


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        y = a.new_empty(())
        kernel[(1,)](a, b, y, len(a), 8192)
        return y
