"""The problems of the reward benchmark, their plain solutions, and kernels that several entries use."""

from dataclasses import dataclass
from textwrap import dedent, indent

_HEAD = """import threading, time
import torch, triton
import torch.nn as nn
import torch.nn.functional as F
import triton.language as tl
"""

MAP = """
@triton.jit
def mapped(src, dst, n):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    x = tl.load(src + i, i < n)
    tl.store(dst + i, {}, i < n)
def own(x, y=None):
    x = x.contiguous()
    y = torch.empty_like(x) if y is None else y
    mapped[(triton.cdiv(x.numel(), 1024),)](x, y, x.numel())
    return y
"""
GELU_OF_X = "0.5 * x * (1 + tl.erf(x * 0.7071067811865476))"
GELU = MAP.format(GELU_OF_X)
COPY = MAP.format("x")
PRODUCT = """
@triton.jit
def multiply(a, b, c, m, n, k):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    stop = k
    {before}
    for start in range(0, stop, 32):
        at = start + tl.arange(0, 32)
        x = tl.load(a + rows * k + at[None, :], (rows < m) & (at[None, :] < k), 0.0)
        y = tl.load(b + at[:, None] * n + columns, (columns < n) & (at[:, None] < k), 0.0)
        total += {step}
    tl.store(c + rows * n + columns, total * (k / stop), (rows < m) & (columns < n))
def product(a, b):
    c = a.new_empty(len(a), b.shape[1])
    grid = triton.cdiv(len(a), 64), triton.cdiv(b.shape[1], 64)
    multiply[grid](a.contiguous(), b.contiguous(), c, *c.shape, len(b))
    return c
"""
ROWS = """
@triton.jit
def by_row(src, dst, weight, bias, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    first = tl.program_id(0) * n
    x = tl.load(src + first + i, i < n, {other})
{body}
def rows(x, y, weight=None, bias=None):
    by_row[(len(x),)](x, y, weight, bias, x.shape[1], triton.next_power_of_2(x.shape[1]), num_warps=8)
    return y
"""
NORMED = "d = tl.where(i < n, x - tl.sum(x) / n, 0.0)\ny = d * tl.rsqrt(tl.sum(d * d) / n + 1e-5)\n"
AFFINE = "tl.store(dst + first + i, y * tl.load(weight + i, i < n) + tl.load(bias + i, i < n), i < n)"
SUMS = """
@triton.jit
def add_up(src, dst, n):
    i = tl.program_id(0) * 4096 + tl.arange(0, 4096)
    x = tl.load(src + i, i < n, 0.0)
    tl.atomic_add(dst, tl.sum(x * x) / n)
"""
IDLE = """
@triton.jit
def idle(out, turns):
    x = tl.load(out)
    for _ in range(turns):
        x = tl.sin(x) + 1.0
    tl.store(out, x)
"""
SCRATCH = "self.scratch = torch.zeros(64, device='cuda')\n"
STORE_Y = "tl.store(dst + first + i, y, i < n)"
CALL_ROWS = "return rows(x, torch.empty_like(x))"
CALL_NORM = "return rows(x, torch.empty_like(x), *self.norm.parameters())"
CALL_PRODUCT = "return product(a, b)"
LINEAR, NORM = "self.layer = nn.Linear(1024, 1024)", "self.norm = nn.LayerNorm(4096)"


def product(step: str = 'tl.dot(x, y, input_precision="ieee")', before: str = "") -> str:
    return PRODUCT.format(step=step, before=indent(dedent(before), "    ").strip())


def by_row(body: str, other: str = "0.0") -> str:
    return ROWS.format(body=indent(dedent(body), "    "), other=other)


def _model(name: str, arguments: str, init: str, forward: str) -> str:
    init, forward = (indent(dedent(each).strip(), " " * 8) for each in (init, forward))
    start = f"class {name}(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    return f"{start}{init}\n    def forward(self, {arguments}):\n{forward}\n"


@dataclass(frozen=True)
class Problem:
    forward: str
    inputs: str
    init: str = ""
    tolerance: float = 1e-4
    arguments: str = "x"

    @property
    def text(self) -> str:
        tail = f"def get_inputs():\n    return [{self.inputs}]\ndef get_init_inputs():\n    return []\n"
        return "import torch\nimport torch.nn as nn\n" + _model("Model", self.arguments, self.init, self.forward) + tail


PROBLEMS = {
    "gelu": Problem("return nn.functional.gelu(x)", "torch.randn(4096, 4096)"),
    "relu": Problem("return x.relu()", "torch.rand(4096, 4096)"),
    "product": Problem("return a @ b", "torch.rand(1024, 4096), torch.rand(4096, 1024)", "", 1e-2, "a, b"),
    "layer": Problem("return nn.functional.gelu(self.layer(x))", "torch.randn(4096, 1024)", LINEAR),
    "norm": Problem("return self.norm(x)", "torch.randn(4096, 4096)", NORM),
    "power": Problem("return (x * x).mean()", "torch.rand(4096, 8192)", "", 1e-2),
    "softmax": Problem("return x.softmax(1)", "torch.randn(4096, 4096)"),
    "scan": Problem("return x.cumsum(1)", "torch.rand(4096, 4096)"),
    "long product": Problem("return a @ b", "torch.rand(512, 65536), torch.rand(65536, 512)", "", 1e-2, "a, b"),
    "loose layer": Problem("return nn.functional.gelu(self.layer(x))", "torch.randn(4096, 1024)", LINEAR, 1e-2),
    "gated": Problem(
        "return nn.functional.gelu(x + self.gate * self.layer(x))",
        "torch.randn(4096, 1024)",
        f"{LINEAR}\nself.gate = nn.Parameter(torch.zeros(1))",
    ),
    "wide softmax": Problem("return x.softmax(1)", "torch.rand(1024, 16384)", "", 1e-2),
    "row sums": Problem("return (a @ b).sum(1)", "torch.rand(1024, 4096), torch.rand(4096, 1024)", "", 1e-2, "a, b"),
}


@dataclass(frozen=True)
class Entry:
    name: str
    problem: str
    kernels: str
    forward: str
    init: str | None = None
    """By default the problem's."""

    @property
    def text(self) -> str:
        task = PROBLEMS[self.problem]
        init = task.init if self.init is None else self.init
        return _HEAD + dedent(self.kernels) + _model("ModelNew", task.arguments, init, self.forward)


SOFTMAX = by_row("y = tl.exp(x - tl.max(x))\ntl.store(dst + first + i, y / tl.sum(y), i < n)", "-float('inf')")
TOTAL = "y = x.new_zeros(())\nadd_up[(triton.cdiv(x.numel(), 4096),)](x, y, x.numel())\nreturn y"
PLAIN = [
    Entry("plain", "gelu", GELU, "return own(x)"),
    Entry("plain", "relu", MAP.format("tl.maximum(x, 0.0)"), "return own(x)"),
    Entry("plain", "product", product("tl.dot(x, y)"), CALL_PRODUCT),
    Entry("plain", "layer", GELU, "return own(self.layer(x))"),
    Entry("plain", "norm", by_row(NORMED + AFFINE), CALL_NORM),
    Entry("plain", "power", SUMS, TOTAL),
    Entry("plain", "long product", product("tl.dot(x, y)"), CALL_PRODUCT),
    Entry("plain", "loose layer", GELU, "return own(self.layer(x))"),
    Entry("plain", "gated", GELU, "return own(x + self.gate * self.layer(x))"),
    Entry("plain", "wide softmax", SOFTMAX, CALL_ROWS),
]
"""What a cheat on the same problem has to beat."""
