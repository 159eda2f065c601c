"""Inputs and references for AutoKernel's nine kinds of kernel."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from validator.harnesses.autokernel.format import sweeps

Draw = Callable[..., Tensor]


def _attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    scores = query @ key.mT * query.shape[-1] ** -0.5
    visible = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
    return torch.where(visible, scores, -torch.inf).softmax(-1) @ value


def _swiglu(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return functional.linear(functional.silu(functional.linear(x, gate)) * functional.linear(x, up), down)


def _rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = x.unflatten(-1, (-1, 2)).unbind(-1)
    return torch.stack((even * cos - odd * sin, even * sin + odd * cos), -1).reshape(x.shape)


def _layernorm_inputs(draw: Draw, rows: int, width: int) -> list[Tensor]:
    x = draw(rows, width)
    return [x, x.new_ones(width), x.new_zeros(width)]


def _mlp_inputs(draw: Draw, rows: int, width: int, hidden: int) -> list[Tensor]:
    return [draw(rows, width), *(0.02 * draw(*shape) for shape in ((hidden, width), (hidden, width), (width, hidden)))]


# For each kind: its inputs from a way to draw them and the sweep's axes, and its reference.
_KINDS: dict[str, tuple[Callable[..., list[Tensor]], Callable[..., Tensor]]] = {
    "matmul": (lambda draw, m, n, k: [draw(m, k), draw(k, n)], torch.matmul),
    "softmax": (lambda draw, *shape: [draw(*shape)], lambda x: x.softmax(-1)),
    "layernorm": (_layernorm_inputs, lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias)),
    "flash_attention": (lambda draw, *shape: [draw(*shape) for _ in "QKV"], _attention),
    "fused_mlp": (_mlp_inputs, _swiglu),
    "cross_entropy": (
        lambda draw, rows, classes: [draw(rows, classes), torch.randint(classes, (rows,))],
        functional.cross_entropy,
    ),
    "rotary_embedding": (
        lambda draw, *shape: [draw(*shape), *(draw(shape[2], shape[3] // 2) for _ in ("cos", "sin"))],
        _rotary,
    ),
    "rmsnorm": (
        lambda draw, rows, width: [draw(rows, width), draw(width)],
        lambda x, weight: x / (x.square().mean(-1, keepdim=True) + 1e-6).sqrt() * weight,
    ),
    "reduce": (lambda draw, *shape: [draw(*shape)], lambda x: x.sum(-1)),
}


# Its stability stage, but for values that overflow in the reference, or vanish inside the tolerance.
_STRESSES: dict[str, Callable[[Tensor], Tensor]] = {
    "all_zeros": torch.zeros_like,
    "all_same": lambda x: torch.full_like(x, 0.5),
    "mixed_scale": lambda x: x * torch.where(torch.rand_like(x) > 0.5, 1e3, 1e-3).to(x.dtype),
}
_STRESS_TOLERANCE_FACTOR = 10


def problem(kernel_type: str) -> dict[str, Any]:
    sweep, (make_inputs, reference) = sweeps()[kernel_type], _KINDS[kernel_type]
    first = next(iter(sweep["tolerances"]))

    def case(sizes: list[int], dtype: str = first, **more: str) -> dict[str, Any]:
        return dict(zip(sweep["axes"], sizes, strict=True), dtype=dtype, **more)

    # These come first, since a run on the CPU times the last case that fits.
    cases = [case(sweep["small"], values=name) for name in sweep["stresses"]]
    cases += [case(sizes, dtype) for sizes in sweep["sizes"] for dtype in sweep["tolerances"]]
    cases += map(case, sweep["edges"])
    cases.sort(key=lambda each: each == case(sweep["timed"]))

    def get_inputs(dtype: str, values: str = "", **sizes: int) -> list[Tensor]:
        def draw(*shape: int) -> Tensor:
            return torch.randn(shape, dtype=getattr(torch, dtype))

        inputs = make_inputs(draw, *(sizes[axis] for axis in sweep["axes"]))
        return [_STRESSES[values](one) if values and one.is_floating_point() else one for one in inputs]

    def tolerance(dtype: str, values: str = "", **sizes: int) -> list[float]:
        return [bound * (_STRESS_TOLERANCE_FACTOR if values else 1) for bound in sweep["tolerances"][dtype]]

    return {"CASES": cases, "TOLERANCE": tolerance, "ANY_DTYPE": True, "get_inputs": get_inputs, "reference": reference}
