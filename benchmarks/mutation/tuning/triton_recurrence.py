"""A gated linear recurrence."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def forward(self, gates, x):
        state, states = 0, []
        for gate, value in zip(gates.sigmoid(), x, strict=True):
            state = gate * state + (1 - gate) * value
            states.append(state)
        return torch.stack(states)


def get_inputs():
    return [torch.randn(20, 100), torch.randn(20, 100)]


def get_init_inputs():
    return []


@triton.jit
def kernel(gates, x, y, steps, n, BLOCK: tl.constexpr):
    columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = columns < n
    state = tl.full((BLOCK,), 0.0, tl.float32)
    for step in range(0, steps):
        at = step * n + columns
        gate = tl.sigmoid(tl.load(gates + at, mask=inside))
        state = state * gate
        state += (1.0 - gate) * tl.load(x + at, mask=inside)
        tl.store(y + at, state, mask=inside)


class ModelNew(torch.nn.Module):
    def forward(self, gates, x):
        y = torch.empty_like(x)
        kernel[(triton.cdiv(x.shape[1], 64),)](gates, x, y, len(x), x.shape[1], 64)
        return y
