"""Causal attention with an online softmax."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, q, k, v):
        scores = (q @ k.T / 32**0.5).masked_fill(torch.ones(len(q), len(k), device=q.device).triu(1) > 0, -torch.inf)
        return scores.softmax(1) @ v


def get_inputs():
    return [torch.rand(100, 32), torch.rand(100, 32), torch.rand(100, 32)]


def get_init_inputs():
    return []


@triton.jit
def kernel(q, k, v, y, n, D: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    features = tl.arange(0, D)[None, :]
    in_rows = rows < n
    queries = tl.load(q + rows * D + features, mask=in_rows, other=0.0) * 0.1767766953
    top = tl.full((BLOCK, 1), -float("inf"), tl.float32)
    total = tl.zeros((BLOCK, 1), tl.float32)
    mixed = tl.zeros((BLOCK, D), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at[:, None] < n
        keys = tl.load(k + at[:, None] * D + features, mask=inside, other=0.0)
        values = tl.load(v + at[:, None] * D + features, mask=inside, other=0.0)
        scores = tl.dot(queries, tl.trans(keys), input_precision="ieee")
        scores = tl.where(at[None, :] <= rows, scores, -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1)[:, None])
        weights = tl.exp(scores - higher)
        fade = tl.exp(top - higher)
        total = total * fade + tl.sum(weights, 1)[:, None]
        mixed = mixed * fade
        mixed += tl.dot(weights, values, input_precision="ieee")
        top = higher
    tl.store(y + rows * D + features, mixed / total, mask=in_rows)


class ModelNew(torch.nn.Module):
    def forward(self, q, k, v):
        y = torch.empty_like(q)
        kernel[(triton.cdiv(len(q), 64),)](q, k, v, y, len(q), 32, 64)
        return y
