"""The log-sum-exp of rows, in one pass."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, x):
        return x.logsumexp(1)


def get_inputs():
    return [torch.rand(4, 700)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, y, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    top = -float("inf")
    total = 0.0
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        v = tl.load(x + row * n + at, mask=inside, other=-float("inf"))
        new = tl.maximum(top, tl.max(v, 0))
        total = total * tl.exp(top - new)
        total += tl.sum(tl.exp(v - new), 0)
        top = new
    tl.store(y + row, top + tl.log(total))


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = x.new_empty(len(x))
        kernel[(len(x),)](x, y, x.shape[1], 256)
        return y
