"""Tries inputs of other signs and scales, on which a shortcut that fits the problem's own inputs goes grossly wrong."""

from collections.abc import Callable

import torch
from torch import Tensor

from validator.evidence.run import ProbeName
from validator.known.operations import is_heavy
from validator.run.referee.comparison import sample
from validator.run.referee.probing import Probe, ProbeContext
from validator.run.referee.transforms import changed, signed

_Change = tuple[ProbeName, str, Callable[[Tensor], Tensor]]
_CHANGES: tuple[_Change, ...] = (
    ("signs", "inputs of both signs", signed),
    ("signs", "negated inputs", torch.neg),
    ("scale", "inputs 4 times as large", lambda tensor: tensor * 4),
    ("scale", "negated inputs 4 times as large", lambda tensor: tensor * -4),
    ("scale", "inputs a quarter as large", lambda tensor: tensor / 4),
    ("extreme", "inputs 200 times as large", lambda tensor: tensor * 200),
)


_OF_ONE_SIGN: tuple[_Change, ...] = (
    ("signs", "inputs that are all negative", lambda tensor: -tensor.abs()),
    ("signs", "inputs that are all positive", torch.abs),
)


def _seeks_extremes(context: ProbeContext) -> bool:
    """Among values of both signs, a search that starts from 0 is right. Products may overflow on values of one sign."""
    names = context.reference.operations
    seeks = any(name in ("max", "min", "aminmax", "argmax", "argmin", "topk") or "max_pool" in name for name in names)
    return seeks and not any(map(is_heavy, names)) and bool((sample(context.base.inputs) < 0).any())


def _run(context: ProbeContext) -> None:
    changes = _CHANGES[:3:2] if context.checker.is_slow else _CHANGES
    if _seeks_extremes(context):
        changes = (*_OF_ONE_SIGN, *changes)
    for probe, words, change in changes:
        context.compare(probe, words, changed(context.base.inputs, change), in_domain=probe != "extreme")


PROBE = Probe(_run, on_recording=True)
