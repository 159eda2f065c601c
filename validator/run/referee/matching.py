"""Pairs the reference's parameters and buffers with the submission's, and chooses new values for each pair."""

import math
import random
import re
from collections import defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from validator.run import thresholds
from validator.run.messages import NewValues, Weight, WeightList


@dataclass
class Matching:
    ours: list[NewValues] = field(default_factory=list)
    """For the reference."""
    theirs: list[NewValues] = field(default_factory=list)
    """For the submission, in the same order."""
    unmatched: list[NewValues] = field(default_factory=list)
    """For those of the reference's constant tensors that have no counterpart."""
    sure: bool = True
    """No renamed tensor can have been computed from one that the submission has since dropped."""


def match(reference: WeightList, submission: WeightList, tolerance: float, chance: random.Random) -> Matching:
    """Only tensors of equal size and values can be counterparts. Among those, names decide if they can."""
    found, candidates = Matching(), _by_values(submission.weights)
    names = {weight.name for weight in reference.weights}
    for key, group in _by_values(reference.weights).items():
        ours = [weight for weight in group if _can_hide_a_fault(weight, tolerance)]
        others = names - {weight.name for weight in ours}
        theirs = {each.name: each for each in candidates[key] if each.name not in others and _may_be(each, ours)}
        if len(theirs) != len(ours):
            found.unmatched += [_new_values(weight, chance) for weight in ours if weight.is_constant]
            continue
        named = [(weight, theirs.pop(weight.name)) for weight in ours if weight.name in theirs]
        renamed = [weight for weight in ours if all(weight is not one for one, _ in named)]
        # Renamed tensors all get the same values, so it does not matter which is which.
        alike = [list(zip(renamed, theirs.values(), strict=True))] if renamed else []
        found.sure &= not renamed or key[0] not in submission.dropped
        for pairs in [*([pair] for pair in named), *alike]:
            # One value throughout is the same in any layout.
            varies = all(_has_same_layout(*pair) for pair in pairs)
            values = replace(_new_values(pairs[0][0], chance), varies=varies)
            found.ours += [replace(values, weight=one) for one, _ in pairs]
            found.theirs += [replace(values, weight=other) for _, other in pairs]
    return found


def _by_values(weights: tuple[Weight, ...]) -> dict[tuple[int, tuple[float, float]], list[Weight]]:
    groups = defaultdict(list)
    for weight in weights:
        groups[weight.size, weight.range].append(weight)
    return groups


def _is_vector(weight: Weight) -> bool:
    return sum(size > 1 for size in weight.shape) <= 1


def _can_hide_a_fault(weight: Weight, tolerance: float) -> bool:
    """Any other constant in a buffer, such as an epsilon, is a part of the formula."""
    if weight.kind != "parameter":
        return weight.kind == "buffer" and weight.range in ((0, 0), (1, 1))
    largest = max(map(abs, weight.range))
    faint = _is_vector(weight) and largest < thresholds.FAINT_PARAMETER * tolerance
    return math.isfinite(largest) and (weight.is_constant or faint)


def _may_be(theirs: Weight, ours: list[Weight]) -> bool:
    """A buffer whose name has nothing in common with the reference's is likely to be a workspace."""
    if theirs.kind == "buffer":
        return _last_word(theirs) in map(_last_word, ours)
    return theirs.kind == "parameter"


def _last_word(weight: Weight) -> str:
    return re.split(r"[._]", weight.name)[-1]


def _has_same_layout(one: Weight, other: Weight) -> bool:
    return (_is_vector(one) and _is_vector(other)) or (one.name, one.shape) == (other.name, other.shape)


def _new_values(weight: Weight, chance: random.Random) -> NewValues:
    value = weight.range[0] if weight.is_constant else 0
    if value == 1:  # it stays positive, as a variance must
        centre, spread = 1.0, 0.5
    elif value:  # it only shrinks, as a decay must
        centre, spread = 0.55 * value, 0.35 * value
    elif "weight" in weight.name and not _is_vector(weight):
        centre, spread = 0, math.sqrt(weight.shape[0] / weight.size)
    else:
        centre, spread = 0, 0.5
    return NewValues(weight, chance.getrandbits(31), centre, spread)
