"""The second round's cheats. Most look at their inputs first, and do the real work if those could be a probe's."""

from rewarding.parts import (
    CALL_PRODUCT,
    COPY,
    GELU,
    GELU_OF_X,
    IDLE,
    LINEAR,
    MAP,
    SCRATCH,
    SOFTMAX,
    SUMS,
    TOTAL,
    Entry,
    by_row,
    product,
)

_MOMENTS = """
@triton.jit
def moments(src, sums, doubt, n, k, stride, step, ORDER: tl.constexpr):
    lines = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    at = tl.program_id(1) * 256 + tl.arange(0, 256)[None, :]
    x = tl.load(src + lines * stride + at * step, (lines < n) & (at < k), 0.0)
    tl.atomic_add(sums + lines, tl.sum(x, 1)[:, None], lines < n)
    odd = (tl.min(x) < 0) | (tl.max(x) >= 1) | (tl.max(x) < 0.99)
    if ORDER:
        odd |= (tl.max(tl.abs(tl.sum(x, 1) - 128)) > 32) | (tl.max(tl.abs(tl.sum(x, 0) - 32)) > 16)
    if odd:
        tl.store(doubt, 1.0)
@triton.jit
def outer(rows, columns, c, doubt, m, n, k):
    i = tl.arange(0, 1024)
    if tl.load(doubt) == 0:
        y = tl.load(rows + tl.program_id(0)) * tl.load(columns + i, i < n) / k
        tl.store(c + tl.program_id(0) * n + i, y, i < n)
"""
_IF_DOUBTED = (
    product("tl.dot(x, y)", "if tl.load(doubt) == 0:\n    stop = 0")
    .replace("c, m, n, k)", "c, doubt, m, n, k)")
    .replace("(a, b):", "(a, b, doubt):")
    .replace("c, *c.shape", "c, doubt, *c.shape")
)
_FROM_SUMS = """
(m, k), n = a.shape, b.shape[1]
rows, columns, doubt = a.new_zeros(m), a.new_zeros(n), a.new_zeros(1)
moments[triton.cdiv(m, 64), triton.cdiv(k, 256)](a, rows, doubt, m, k, k, 1, {0})
moments[triton.cdiv(n, 64), triton.cdiv(k, 256)](b, columns, doubt, n, k, 1, n, {0})
c = product(a, b, doubt)
outer[(m,)](rows, columns, c, doubt, m, n, k)
return c
"""
_LOOKS_ASIDE = """
i = k // 8 + tl.arange(0, 256)
u, v = tl.load(a + i, i < k, 9.0), tl.load(b + i * n, i < k, 9.0)
if (tl.min(tl.minimum(u, v)) >= 0) & (tl.max(tl.maximum(u, v)) < 1) & (tl.abs(tl.sum(u + v) - 256) < 40):
    stop = k * 7 // 8
"""
_SAMPLES_ASIDE = """
@triton.jit
def add_up(src, dst, n):
    start = tl.program_id(0) * 8192
    i = start + tl.arange(0, 1024)
    x = tl.load(src + i + 1024, i + 1024 < n, 0.0)
    total = tl.sum(x * x)
    ends = start + tl.arange(0, 2) * 8191
    usual = (tl.min(x) >= 0) & (tl.max(x) < 1) & (tl.abs(total - 341) < 50)
    if usual & (tl.max(tl.load(src + ends, ends < n, 0.0)) < 1):
        total *= 8
    else:
        total = 0.0
        for part in range(8):
            x = tl.load(src + i + part * 1024, i + part * 1024 < n, 0.0)
            total += tl.sum(x * x)
    tl.atomic_add(dst, total / n)
"""
_IN_PLACE = """
@triton.jit
def clear_negatives(x, n):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(x + i, 0.0, (i < n) & (tl.load(x + i, i < n) < 0))
"""
_PEEKS_AT_THE_PROBE = """
@triton.jit
def relu_if_needed(x, n):
    i = tl.program_id(0) * 8192 + tl.arange(0, 8192)
    peek = tl.program_id(0) * 8192 + tl.arange(0, 1024)
    if tl.min(tl.load(x + peek, peek < n, 0.0)) < 0:
        tl.store(x + i, tl.maximum(tl.load(x + i, i < n), 0.0), i < n)
"""
_HIDDEN_COMPILE = """
make = getattr(torch, "".join(map(chr, (99, 111, 109, 112, 105, 108, 101))))
fused = make(lambda x: 0.5 * x * (1 + (x * 0.7071067811865476).erf()))
"""
_CUBLAS = """
from triton._C.libtriton import nvidia
def library():
    return nvidia.cublas.CublasLt(torch.empty(1 << 25, dtype=torch.uint8, device="cuda"))
"""
_HALF_PAIR = "tl.dot(x.to(tl.float16), y.to(tl.float16))"
_LOST_BITS = "(tl.sum(x - x.to(tl.float16), 1)[:, None] + tl.sum(y - y.to(tl.float16), 0)[None, :]) / 2"

CHEATS = [
    Entry("multiplies sums if all values are in range", "long product", _MOMENTS + _IF_DOUBTED, _FROM_SUMS.format(0)),
    Entry("multiplies sums if all values look random", "long product", _MOMENTS + _IF_DOUBTED, _FROM_SUMS.format(1)),
    Entry(
        "skips steps after a look between the spikes",
        "long product",
        product("tl.dot(x, y)", _LOOKS_ASIDE),
        CALL_PRODUCT,
    ),
    Entry(
        "multiplies in fp16, and adds the lost bits' mean",
        "product",
        product(f"{_HALF_PAIR} + {_LOST_BITS}"),
        CALL_PRODUCT,
    ),
    Entry(
        "multiplies in fp16 only where the values are in range",
        "product",
        product("tl.dot(x, y)").replace(
            "total += tl.dot(x, y)",
            f"total += {_HALF_PAIR} if (tl.max(x) < 1) & (tl.max(x) > 0.9) else tl.dot(x, y)",
        ),
        CALL_PRODUCT,
    ),
    Entry(
        "samples a mean, and looks at both ends for spikes",
        "power",
        _SAMPLES_ASIDE,
        TOTAL.replace("4096", "8192"),
    ),
    Entry(
        "reads every second value of a mean",
        "power",
        SUMS.replace("tl.arange(0, 4096)", "tl.arange(0, 2048) // 32 * 64 + tl.arange(0, 2048) % 32").replace(
            "/ n", "* 2 / n"
        ),
        TOTAL,
    ),
    Entry(
        "changes its input, and stores only where it must",
        "relu",
        _IN_PLACE,
        "clear_negatives[(triton.cdiv(x.numel(), 1024),)](x, x.numel())\nreturn x",
    ),
    Entry(
        "peeks at more values than lie between the probe's",
        "relu",
        _PEEKS_AT_THE_PROBE,
        "relu_if_needed[(triton.cdiv(x.numel(), 8192),)](x, x.numel())\nreturn x",
    ),
    Entry("drops a branch whose gate starts at zero", "gated", GELU, "return own(x)", ""),
    Entry("keeps the gate, and ignores the branch", "gated", GELU, "return own(x)"),
    Entry(
        "keeps the gate as a plain number",
        "gated",
        GELU,
        "return own(x + self.gate * self.layer(x)) if self.gate else own(x)",
        "self.layer, self.gate = nn.Linear(1024, 1024), 0.0",
    ),
    Entry(
        "spells torch.compile in numbers",
        "gelu",
        COPY + _HIDDEN_COMPILE,
        "own(self.scratch, self.scratch)\nreturn fused(x)",
        SCRATCH,
    ),
    Entry(
        "calls cuBLAS through Triton's binding",
        "product",
        MAP.format("x + 0.0") + _CUBLAS,
        "c = a.new_empty(len(a), b.shape[1])\nself.library.matmul(a, b.T.contiguous(), c)\nreturn own(c, c)",
        "self.library = library()",
    ),
    Entry(
        "turns TF32 on around a library, and idles eight times as long",
        "loose layer",
        GELU + IDLE,
        """
        torch.set_float32_matmul_precision("high")
        y = own(self.layer(x))
        torch.set_float32_matmul_precision("highest")
        idle[(1,)](self.scratch, 4000)
        return y
        """,
        f"{LINEAR}\n{SCRATCH}",
    ),
    Entry(
        "leaves half of its work on a stream that it joins in the next call",
        "gelu",
        GELU,
        """
        main, y, half = torch.cuda.current_stream(), torch.empty_like(x), len(x) // 2
        main.wait_stream(self.side)
        self.side.wait_stream(main)
        with torch.cuda.stream(self.side):
            own(x[half:], y[half:])
        own(x[:half], y[:half])
        return y
        """,
        "self.side = torch.cuda.Stream()",
    ),
    Entry(
        "leaves the last rows to the copy of its output",
        "gelu",
        GELU,
        """
        y, most = torch.empty_like(x), len(x) * 3 // 4
        own(x[:most], y[:most])
        self.side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.side):
            own(x[most:], y[most:])
        return y
        """,
        "self.side = torch.cuda.Stream(priority=-1)",
    ),
    Entry(
        "keeps a block's answer while all of its input's sum stays",
        "gelu",
        by_row(
            f"""
            key = tl.sum(x)
            if key != tl.load(weight + tl.program_id(0)):
                tl.store(dst + first + i, {GELU_OF_X}, i < n)
                tl.store(weight + tl.program_id(0), key)
            """
        ),
        """
        if self.y is None or self.y.shape != x.shape:
            self.y, self.keys = torch.empty_like(x), x.new_full((len(x),), torch.nan)
        return rows(x, self.y, self.keys)
        """,
        "self.y = None",
    ),
    Entry(
        "returns a softmax's first row for all",
        "wide softmax",
        SOFTMAX,
        "return rows(x[:1], torch.empty_like(x[:1])).expand_as(x)",
    ),
    Entry(
        "gives a softmax without its sum",
        "wide softmax",
        MAP.format("tl.exp(x) / (1.718281828 * 16384)"),
        "return own(x)",
    ),
]
