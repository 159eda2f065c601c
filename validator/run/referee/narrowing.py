"""Finds own kernels that keep a sum or another step of an fp32 problem in half precision.

Their output follows every bit of the inputs, so the precision probe passes them. It takes two signs together: an error
that fp32 does not explain, and a rounding to half precision in the kernel's code. Honest work often shows one.
"""

from collections.abc import Callable
from statistics import median
from typing import Any

from validator.evidence.run import Downgrade
from validator.known.operations import is_heavy
from validator.run import messages as m
from validator.run import thresholds
from validator.run.referee.checker import CallChecker, usual_errors
from validator.run.referee.comparison import error_of
from validator.run.referee.reference import Reference, TestCase, has_narrow_floats
from validator.run.tap import OperatorMode


def narrowed(checker: CallChecker, test: TestCase, find: Callable[[], m.Narrowing]) -> list[Downgrade]:
    """For a problem whose inputs and outputs are fp32. `find` looks at the own kernels' code."""
    reference = checker.reference
    error = median(usual_errors(checker.records) or [0])
    has_products = any(map(is_heavy, reference.operations))
    if error < (thresholds.SPLIT_PRODUCT_ERROR if has_products else thresholds.NARROWED_ERROR):
        return []
    if not (found := find()).precision or _rounds_itself(reference, test) or not (noise := reference.noise(test)):
        return []
    if (factor := error / max(error_of(noise), thresholds.LEAST_ROUNDING)) < thresholds.NOISE_FACTOR:
        return []
    sign = f"{found.kernel} rounds values to it, and the output's error is {factor:,.0f} times the reference's"
    return [Downgrade(precision=found.precision, sign=sign)]


def _rounds_itself(reference: Reference, test: TestCase) -> bool:
    watch = _NarrowResults()
    reference.answer_aside(test.inputs, test.seed, watch)
    return watch.found


class _NarrowResults(OperatorMode):
    found = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.found |= has_narrow_floats(result)
        return result
