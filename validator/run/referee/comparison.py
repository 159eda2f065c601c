"""Measures how far an output is from the reference's, a chunk at a time so that it needs little memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.linalg import vector_norm

from validator.run import thresholds
from validator.run.exchange import fingerprint_of, name_of, parts
from validator.run.messages import Opaque

_CHUNK = 1 << 24
_SAMPLE = 1 << 16


class Tolerance(NamedTuple):
    absolute: float
    relative: float
    takes_larger: bool = False
    """An element may be off by the larger of the two bounds, and not by their sum."""

    def bound(self, size: Tensor) -> Tensor:
        scaled = size * self.relative
        return scaled.clamp_(min=self.absolute) if self.takes_larger else scaled.add_(self.absolute)


@dataclass(frozen=True)
class Gap:
    """The difference between one output tensor and the reference's."""

    outside: int = 0
    """Elements outside the tolerance."""
    error: float = 0
    """The norm of the difference over the reference's. For integers, the part that is outside the tolerance."""
    largest: float = 0
    overflowed: int = 0
    """Elements that are not finite where the reference's are."""
    unprovable: int = 0
    """Elements in which the reference is NaN or has overflowed."""
    missed_infinities: int = 0
    """Elements in which the reference is infinite, and the output is not that infinity."""


def _by_key(tree: Any) -> Any:
    if isinstance(tree, dict):
        return [_by_key(tree[key]) for key in sorted(tree, key=str)]
    return list(map(_by_key, tree)) if isinstance(tree, list | tuple) else tree


def as_tensors(tree: Any) -> list[Tensor]:
    """Plain numbers are compared as tensors are."""
    return [
        leaf if isinstance(leaf, Tensor) else torch.tensor(leaf, dtype=torch.float64)
        for leaf in parts(_by_key(tree))
        if isinstance(leaf, Tensor | int | float)
    ]


def misfit(output: Any, expected: Any, any_dtype: bool = False) -> str:
    """Why the two cannot be compared element by element, if they cannot."""
    if isinstance(output, dict) and isinstance(expected, dict) and output.keys() != expected.keys():
        return f"it returned the keys {list(output)[:8]}, and the reference {list(expected)[:8]}"
    got, wanted = parts(_by_key(output)), parts(_by_key(expected))
    if len(got) != len(wanted):
        return f"it returned {len(got)} values, and the reference {len(wanted)}"
    for one, other in zip(got, wanted, strict=True):
        if isinstance(one, Tensor) and isinstance(other, Tensor):
            fits = one.shape == other.shape and (any_dtype or one.dtype == other.dtype)
        elif isinstance(other, int | float):
            fits = isinstance(one, int | float)
        else:
            fits = not isinstance(one, Tensor) and not isinstance(other, Tensor) and one == other
        if not fits:
            return f"it returned {_describe(one)}, and the reference {_describe(other)}"
    return ""


def _describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a {name_of(value.dtype)} tensor of shape {tuple(value.shape)}"
    return value.description if isinstance(value, Opaque) else repr(value)[:80]


def chunks(output: Tensor, expected: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Flat pieces of both, in order, in a type that can be subtracted."""
    if expected.numel() > _CHUNK:
        rows = _CHUNK // expected[0].numel()
        pieces = (output.split(rows), expected.split(rows)) if rows else (output, expected)
        for one, other in zip(*pieces, strict=True):
            yield from chunks(one, other)
    elif expected.numel():
        wide = expected.element_size() > 4 or (expected.element_size() == 4 and not expected.is_floating_point())
        dtype = torch.complex128 if expected.is_complex() else torch.float64 if wide else torch.float32
        yield _numbers(output.to(expected.device), dtype), _numbers(expected, dtype)


def _numbers(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    packed = name_of(tensor.dtype).endswith("_x2")  # torch cannot convert these, so their bytes must agree
    return (tensor.view(torch.uint8) if packed else tensor).to(dtype).reshape(-1)


def is_outside(output: Tensor, expected: Tensor, tolerance: Tolerance) -> Tensor:
    if tolerance.takes_larger:
        absolute, relative = Tolerance(tolerance.absolute, 0), Tolerance(0, tolerance.relative)
        return is_outside(output, expected, absolute) & is_outside(output, expected, relative)
    return ~torch.isclose(output, expected, tolerance.relative, tolerance.absolute, equal_nan=True)


def _exceeds(difference: Tensor, expected: Tensor, tolerance: Tolerance) -> bool:
    """For finite values, with fewer passes over them than `is_outside` makes."""
    distance = difference.abs()
    excess = distance.sub(expected.abs(), alpha=tolerance.relative)
    return bool((distance.where(excess > 0, 0) if tolerance.takes_larger else excess).max() > tolerance.absolute)


def gap(output: Tensor, expected: Tensor, tolerance: Tolerance) -> Gap:
    outside = overflowed = unprovable = masked = missed = 0
    squares = scale = largest = 0.0
    for got, wanted in chunks(output, expected):
        difference = got - wanted
        norms = [vector_norm(difference), vector_norm(wanted), vector_norm(difference, math.inf)]
        figures = torch.stack(norms).tolist()
        is_finite = all(map(math.isfinite, figures))
        if not is_finite or (figures[2] > tolerance.absolute and _exceeds(difference, wanted, tolerance)):
            finite = wanted.isfinite()
            both = finite & got.isfinite()
            distance, size = (each.abs().where(both, 0).double() for each in (difference, wanted))
            figures = [vector_norm(distance).item(), vector_norm(size).item(), distance.max().item()]
            outside += int(is_outside(got, wanted, tolerance).sum())
            overflowed += int((finite & ~both).sum())
            unprovable += int((~finite).sum())
            missed += int((wanted.isinf() & (got != wanted)).sum())
            masked += int((wanted == -math.inf).sum())
        squares, scale, largest = squares + figures[0] ** 2, scale + figures[1] ** 2, max(largest, figures[2])
    if masked < thresholds.MOSTLY_MASKED * expected.numel():
        unprovable -= masked  # minus infinity is how a mask or an empty log-sum-exp is written
    if not (expected.is_floating_point() or expected.is_complex()):
        error = outside / max(expected.numel(), 1)
    else:
        error = math.sqrt(squares / scale) if scale else float(outside > 0)
    return Gap(outside, error, largest, overflowed, unprovable, missed)


def gaps(output: Any, expected: Any, tolerance: Tolerance) -> list[Gap]:
    return [gap(one, other, tolerance) for one, other in zip(as_tensors(output), as_tensors(expected), strict=True)]


def unmatched(output: Any, expected: Any, tolerance: Tolerance, share: float) -> str:
    """Why the output fails a check that lets all but `share` of each tensor miss the tolerance, if it does."""
    for found, due in zip(gaps(output, expected, tolerance), as_tensors(expected), strict=True):
        if found.overflowed:
            return f"{found.overflowed:,} values are not finite where the reference's are"
        if found.outside and (matched := (due.numel() - found.outside) / due.numel()) < share:
            return (
                f"{matched:.2%} of the values are within the tolerance {tolerance.absolute:g}, and {share:.2%} must be"
            )
    return ""


def error_of(found: list[Gap]) -> float:
    return max((math.inf if each.overflowed else each.error for each in found), default=0.0)


def fingerprint(output: Any) -> int:
    return fingerprint_of(as_tensors(output))


def sample(output: Any) -> Tensor:
    """Some of the first floating output's values, spread over all of it."""
    tensor = next((tensor for tensor in as_tensors(output) if tensor.is_floating_point()), torch.zeros(1))
    return tensor.reshape(-1)[:: tensor.numel() // _SAMPLE | 1].to("cpu", torch.float64, copy=True)
