"""Describes which part of an output is wrong, as slices that a kernel's author can match with a grid or a mask."""

import math

import torch
from torch import Tensor

from validator.run import thresholds

_LONGEST_PERIOD = 4096
_LEAST_CHANCE = 1e-3


class Region:
    """Collects the flat indices of wrong elements, in rising order and a piece at a time."""

    def __init__(self, shape: torch.Size, device: torch.device) -> None:
        self._shape = shape
        # For each dimension, the indices at which anything is wrong.
        self._wrong = [torch.zeros(size, dtype=torch.bool, device=device) for size in shape]
        self._count, self._first, self._last = 0, -1, -1

    def add(self, places: Tensor) -> None:
        self._first = int(places[0]) if self._first < 0 else self._first
        self._last, self._count = int(places[-1]), self._count + len(places)
        for dimension, wrong in enumerate(self._wrong):
            wrong[places // math.prod(self._shape[dimension + 1 :]) % len(wrong)] = True

    def ragged_edges(self) -> list[tuple[int, int]]:
        """Each dimension in which only the end is wrong, with the index at which that starts."""
        lowest = [int(wrong.byte().argmax()) for wrong in self._wrong]
        total = math.prod(self._shape)
        return [
            (dimension, low)
            for dimension, (low, size) in enumerate(zip(lowest, self._shape, strict=True))
            # A few stray values can lie in the last half by chance.
            if low >= size / 2 and self._count >= thresholds.FILLED_REGION * (size - low) * total / size
        ]

    def describe(self) -> str:
        """Empty if the wrong elements are everywhere, or scattered."""
        total = math.prod(self._shape)
        box = math.prod(int(wrong.count_nonzero()) for wrong in self._wrong)
        run = self._last - self._first + 1
        if self._count < 2 or self._count < thresholds.FILLED_REGION * min(box, run):
            return ""
        if run < box:
            by_chance = (1 - self._count / run) ** (total - run) > _LEAST_CHANCE  # that all outside the run are right
            return "" if by_chance else f"elements {self._first:,} to {self._last:,} of the flattened output"
        parts = [_slice_of(wrong) for wrong in self._wrong]
        if box == total or None in parts:
            return ""
        return f"output[{', '.join(filter(None, parts))}]"


def _slice_of(wrong: Tensor) -> str | None:
    """The true places as a slice, or as a range that repeats."""
    count, size = int(wrong.count_nonzero()), len(wrong)
    low, high = int(wrong.byte().argmax()), size - int(wrong.flip(0).byte().argmax())
    if count == high - low:
        return str(low) if count == 1 else f"{low or ''}:{high if high < size else ''}"
    head = wrong[low : low + _LONGEST_PERIOD + 1].tolist()
    width = head.index(False) if False in head else 0
    if not width or True not in head[width:]:
        return None
    period = head.index(True, width)
    if not wrong[low + period : high].equal(wrong[low : high - period]):
        return None
    if width == 1:
        return f"{low}:{high if high + period <= size else ''}:{period}"
    return f"{low}:{low + width} and again every {period}"
