"""The Kullback-Leibler divergence of rows."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, p, q):
        return (q * (q.log() - p.log())).sum(1)


def get_inputs():
    return [torch.rand(4, 600).softmax(1), torch.rand(4, 600).softmax(1)]


def get_init_inputs():
    return []


@triton.jit
def kernel(p, q, y, n, BLOCK: tl.constexpr):
    first = tl.program_id(0) * n
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < n
        guess = tl.load(p + first + at, mask=inside, other=1.0)
        truth = tl.load(q + first + at, mask=inside, other=1.0)
        total += truth * (tl.log(truth) - tl.log(guess))
    tl.store(y + tl.program_id(0), tl.sum(total, 0))


class ModelNew(torch.nn.Module):
    def forward(self, p, q):
        y = p.new_empty(len(p))
        kernel[(len(p),)](p, q, y, p.shape[1], 256)
        return y
