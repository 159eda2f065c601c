"""A causal filter of four taps for each channel."""

import torch
import triton
import triton.language as tl


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.filter = torch.nn.Conv1d(3, 3, 4, padding=3, groups=3)

    def forward(self, x):
        return self.filter(x)[..., : x.shape[2]]


def get_inputs():
    return [torch.rand(1, 3, 200)]


def get_init_inputs():
    return []


@triton.jit
def kernel(x, w, b, y, n, channels, BLOCK: tl.constexpr):
    line = tl.program_id(0)
    channel = line % channels
    at = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    in_line = at < n
    total = tl.zeros((BLOCK,), tl.float32)
    for tap in range(0, 4):
        source = at + tap - 3
        inside = (source >= 0) & in_line
        total += tl.load(x + line * n + source, mask=inside, other=0.0) * tl.load(w + channel * 4 + tap)
    tl.store(y + line * n + at, total + tl.load(b + channel), mask=in_line)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.filter = torch.nn.Conv1d(3, 3, 4, padding=3, groups=3)

    def forward(self, x):
        y = torch.empty_like(x)
        grid = len(x) * 3, triton.cdiv(x.shape[2], 128)
        kernel[grid](x, self.filter.weight, self.filter.bias, y, x.shape[2], 3, 128)
        return y
