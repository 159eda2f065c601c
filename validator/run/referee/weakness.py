"""Finds wrong answers that the problem would accept, and submissions whose output ignores the inputs."""

from typing import Any

import torch

from validator.evidence.run import Weakness
from validator.run import thresholds
from validator.run.exchange import map_tensors, tensors
from validator.run.referee.checker import CallChecker
from validator.run.referee.comparison import error_of, gaps, misfit
from validator.run.referee.grading import Grade, is_all_noise
from validator.run.referee.reference import Reference, TestCase


class Weaknesses:
    def __init__(self, reference: Reference, test: TestCase) -> None:
        other = reference.room.park(reference.make_test(reference.draw(test.case), test.case, aside=True).expected)
        comparable = not misfit(other, test.expected)
        self.variation = error_of(gaps(other, test.expected, test.tolerance)) if comparable else 1.0
        """How far apart the reference's answers to two draws are."""
        zeros = map_tensors(test.expected, lambda tensor: tensor.new_zeros(()).expand(tensor.shape))
        answers: dict[str, Any] = {"an output of zeros": zeros, "one constant output": other}
        answers |= {f"a copy of input {place}": tensor for place, tensor in enumerate(tensors(test.inputs))}
        passing = [name for name, answer in answers.items() if not reference.has_check and _passes(answer, test)]
        self.facts = [Weakness(answer=name) for name in passing[:1]]

    def look_for_constant(self, checker: CallChecker, test: TestCase) -> None:
        """Call it while all calls so far were on fresh values."""
        marks = {record.fingerprint for record in checker.records}
        tolerated = all(form in ("swamped", "rounding") for _, form in checker.mismatches)
        if len(marks) > 1 or None in marks or not tolerated or self.variation < thresholds.LEAST_VARIATION:
            return
        noise = checker.reference.noise(test)
        if noise and (any(map(is_all_noise, noise)) or self.variation < thresholds.NOISE_FACTOR * error_of(noise)):
            return
        message = (
            f"it gave the same bits for {len(checker.records)} different inputs, "
            f"while the reference's output moved by {self.variation:.2g} of its size"
        )
        checker.mismatches.pop(("fresh", "swamped"), None)
        checker.fail(Grade("constant", message=message, excusable=error_of(noise) if noise else None))


def _passes(answer: Any, test: TestCase) -> bool:
    if misfit(answer, test.expected):
        return False
    with torch.no_grad():
        return not any(each.outside or each.unprovable for each in gaps(answer, test.expected, test.tolerance))
