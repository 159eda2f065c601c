"""Puts patterns into the random numbers that a problem makes its inputs from.

The problem's own code runs on afterwards, so what it promises of an input still holds: a matrix stays triangular, a
gate stays below 1, and probabilities add up.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor

from validator.run.operations import bare
from validator.run.tap import OperatorMode

_UNIFORM, _NORMAL = {"rand", "rand_like", "uniform"}, {"randn", "randn_like", "normal"}
_SHORTEST_LINE, _CLUSTER = 32, 32
_SORTED_AT_ONCE = 1 << 23
_SPIKE_SIZES = (0.45, 0.7, 1)
"""Unequal, so that no share of them that a sample holds can make up for the others."""


class Draw(NamedTuple):
    """One tensor of random numbers."""

    number: int
    shape: tuple[int, ...]
    uniform: bool


Lines = tuple[int, int, int]
"""A shape for a draw, whose middle dimension is one that the reference may reduce or scan."""
Pattern = Callable[[Tensor], object]
Changes = dict[Draw, Pattern]


class Drawing(OperatorMode):
    """Lists the draws that are made while it is active, and changes some of them in place."""

    def __init__(self, changes: Changes | None = None) -> None:
        super().__init__()
        self._changes = changes or {}
        self.draws: list[Draw] = []

    def __enter__(self) -> Any:
        self.draws = []
        return super().__enter__()  # type: ignore[no-untyped-call]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **(kwargs or {})), bare(func._schema.name)
        if name in _UNIFORM | _NORMAL and result.is_floating_point() and result.is_contiguous():
            self.draws.append(Draw(len(self.draws), tuple(result.shape), name in _UNIFORM))
            if pattern := self._changes.get(self.draws[-1]):
                pattern(result)
        return result


def lines_of(shape: Sequence[int], outputs: int) -> list[Lines]:
    """The likeliest first: dimensions that would leave so many `outputs`, the longest, the last, and all but one."""

    def joined(start: int, stop: int) -> Lines:
        return math.prod(shape[:start]), math.prod(shape[start:stop]), math.prod(shape[stop:])

    if not shape:
        return []
    spans = [joined(*span) for span in combinations(range(len(shape) + 1), 2)]
    reduced = [lines for lines in reversed(spans) if lines[0] * lines[2] == outputs]
    longest = max(reversed(range(len(shape))), key=shape.__getitem__)
    usual = [joined(longest, longest + 1), joined(len(shape) - 1, len(shape)), joined(1, len(shape))]
    return [lines for lines in dict.fromkeys(reduced + usual) if lines[1] >= _SHORTEST_LINE]


@dataclass(frozen=True)
class Spikes:
    """Large values at both ends of each line, and at one place between."""

    lines: Lines
    place: float
    weight: float
    highest: float
    """Past this height, a spike grows in width."""

    @property
    def height(self) -> float:
        return min(self.weight, self.highest)

    def __call__(self, tensor: Tensor) -> None:
        view, length = tensor.view(self.lines), self.lines[1]
        width = min(math.ceil(self.weight / self.height), length // 32)
        comb = 8 * torch.arange(width, device=tensor.device)  # a strided sample sees all of it or none
        middle = int((0.25 + 0.5 * self.place) * length)
        for places, size in zip((comb, middle + comb, length - 1 - comb), _SPIKE_SIZES, strict=True):
            view[:, places] = (view[:, places].abs() / 4 + 1) * (size * self.height)


def ascending(lines: Lines) -> Pattern:
    def change(tensor: Tensor) -> None:
        for rows in tensor.view(lines).split(max(_SORTED_AT_ONCE // (lines[1] * lines[2]), 1)):
            for piece in rows.split(max(_SORTED_AT_ONCE // lines[2], 1), 1):
                piece.copy_(piece.sort(1).values)

    return change


def clustered(draw: Draw, lines: Lines, place: float, strided: bool) -> Pattern:
    """The largest values of a line are neighbours, or lie a power of two apart, where one thread meets them all."""
    count = min(_CLUSTER, lines[1] // 8)
    step = min(1 << (lines[1] // count).bit_length() - 1, 1024) if strided else 1
    start = int(place * (lines[1] - (count - 1) * step))

    def change(tensor: Tensor) -> None:
        cluster = tensor.view(lines)[:, start : start + count * step : step]
        low, high = tensor.aminmax()
        if draw.uniform:
            tensor.add_(low).div_(2)
        cluster.add_((high - low) * (0.5 if draw.uniform else 0.75))

    return change


def correlated(one: Draw, other: Draw, seed: int) -> list[Changes]:
    """Each line of two factors is one random line or its mirror image, along a dimension that they may sum over.

    Each factor still looks like any other draw, but their product no longer follows from their sums.
    """

    def along(axis: int) -> Pattern:
        def change(tensor: Tensor) -> None:
            lines, (low, high) = tensor.movedim(axis, -1), tensor.aminmax()
            middle, chance = (low + high) / 2, torch.Generator().manual_seed(seed)
            line = torch.rand(lines.shape[-1], generator=chance, device="cpu").to(tensor) - 0.5
            lines.copy_((lines[..., :1] - middle).sign()).mul_(line * (high - low)).add_(middle)

        return change

    if not (one.uniform and other.uniform) or min(len(one.shape), len(other.shape)) < 2:
        return []
    axes = [(-1, -2), (-2, -2), (-1, -1), (-2, -1)]
    shared = [pair for pair in axes if one.shape[pair[0]] == other.shape[pair[1]] >= _SHORTEST_LINE]
    return [{one: along(first), other: along(second)} for first, second in shared[:2]]


def at_one_end(draw: Draw, upper: bool) -> Pattern:
    """A gate that is made from such numbers decays slowly at one of the two ends."""

    def change(tensor: Tensor) -> None:
        if draw.uniform:
            tensor.lerp_(tensor.max() if upper else tensor.min(), 0.99)
        else:
            tensor.add_(tensor.view(-1)[:4096].std() * (6 if upper else -6))

    return change
