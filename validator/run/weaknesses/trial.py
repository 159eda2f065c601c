"""One draw of a problem's inputs, against which answers are tried."""

import math
from typing import Any

from validator.run.referee.comparison import Tolerance, as_tensors, chunks, error_of, gaps, misfit
from validator.run.referee.reference import Reference
from validator.run.tap import OperatorMode


class Trial:
    def __init__(self, reference: Reference) -> None:
        self.reference, case = reference, reference.cases[-1]
        self.test = reference.make_test(reference.draw(case), case, aside=True)

    def answer(self, inputs: list[Any] | None = None, mode: OperatorMode | None = None) -> Any:
        """The reference's output now, with the same random numbers."""
        return self.reference.answer_aside(self.test.inputs if inputs is None else inputs, self.test.seed, mode)

    def error(self, answer: Any) -> float:
        expected = self.test.expected
        return math.inf if misfit(answer, expected) else error_of(gaps(answer, expected, self.test.tolerance))

    def excess(self, answer: Any) -> float:
        """The worst element's distance over what the tolerance allows it. The answer passes if this is at most 1."""
        if misfit(answer, self.test.expected):
            return math.inf
        if (complaint := self.reference.complaint(self.test, answer)) is not None:
            return math.inf if complaint else 0
        pairs = zip(as_tensors(answer), as_tensors(self.test.expected), strict=True)
        return max((_excess(*piece, self.test.tolerance) for pair in pairs for piece in chunks(*pair)), default=0)


def _excess(answer: Any, expected: Any, tolerance: Tolerance) -> float:
    ratios = (answer - expected).abs().div_(tolerance.bound(expected.abs()))
    return float(ratios.masked_fill_(answer == expected, 0).nan_to_num_(math.inf, math.inf).max())
