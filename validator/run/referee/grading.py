"""Grades an output on the problem's own inputs: right, or one of the forms of `Mismatch`."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor

from validator.evidence.run import Form
from validator.run import thresholds
from validator.run.referee.comparison import Gap, as_tensors, error_of, gaps, misfit, sample
from validator.run.referee.diagnosis import diagnose
from validator.run.referee.reference import Reference, TestCase
from validator.run.referee.ties import with_ties_as_in


@dataclass
class Grade:
    form: Form | None = None
    gaps: list[Gap] = field(default_factory=list)
    message: str = ""
    cause: str = ""
    excusable: float | None = None

    @property
    def passes(self) -> bool:
        return self.form in (None, "rounding")

    @property
    def error(self) -> float | None:
        return min(error_of(self.gaps), 1e30) if self.gaps else None

    @property
    def is_rounding(self) -> bool:
        return is_rounding(self.error, self.excusable)


def is_rounding(error: float | None, excusable: float | None) -> bool:
    """Whether rounding can explain a probe's error."""
    return error is not None and error < thresholds.PROBE_EXCUSE_FACTOR * (excusable or 0)


class Grader:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        # An fp64 run is slow, so the last one speaks for later calls of the same case as long as it excuses them.
        self._noise: dict[str, list[Gap]] = {}
        self._rounding: Grade | None = None
        self._accepted, self._refused = Counter[str](), Counter[str]()
        """How often the problem's own check took and refused an output, by case."""

    def grade(self, test: TestCase, output: Any) -> Grade:
        self._reference.drop_optional_outputs(test, output)
        if unfit := misfit(output, test.expected, any_dtype=self._reference.any_dtype):
            return Grade("wrong", message=unfit)
        found = gaps(output, test.expected, test.tolerance)
        if tied := with_ties_as_in(output, found, test, self._reference):
            test, found = tied, gaps(output, tied.expected, test.tolerance)
        complaint = self._reference.complaint(test, output)
        if complaint:
            return Grade("rounding" if self._is_chance_miss(test, found) else "wrong", found, complaint[:400])
        if complaint is None:
            judged, doubted = (
                found,
                [place for place, gap in enumerate(found) if gap.outside or gap.error >= thresholds.SWAMPED_ERROR],
            )
            unprovable = sum(each.unprovable for each in found)
        else:
            self._accepted[repr(test.case)] += 1
            # A problem's own check may take answers that are not unique, and parts that are never written.
            judged, pairs = [replace(each, outside=0) for each in found], _pairs(output, test)
            doubted = [
                place
                for place, gap in enumerate(found)
                if gap.error >= thresholds.SWAMPED_ERROR and _is_faint(*pairs[place])
            ]
            unprovable = sum(
                gap.unprovable for gap, (_, due) in zip(found, pairs, strict=True) if 2 * gap.unprovable > due.numel()
            )
        grade = self._against_fp64(test, output, judged, doubted) if doubted else Grade(None, found)
        if unprovable and grade.passes:
            message = f"{unprovable:,} of the reference's values are NaN or infinite, which proves nothing"
            return Grade("unprovable", found, message)
        if self._reference.random and not grade.passes:
            message = "the reference draws random numbers, as dropout does, and the submission's differ"
            return Grade("unprovable", found, message)
        return grade

    def _is_chance_miss(self, test: TestCase, found: list[Gap]) -> bool:
        """kvet draws far more inputs than a harness does, so rounding may now and then miss a tight check."""
        case = repr(test.case)
        self._refused[case] += 1
        if not self._accepted or self._refused[case] > 1 + thresholds.CHANCE_MISSES * self._accepted[case]:
            return False
        noise = self._reference.noise(test)
        pairs = zip(noise or (), found, strict=False)
        return bool(noise and error_of(found)) and all(_excuses(one, replace(gap, outside=1)) for one, gap in pairs)

    def _against_fp64(self, test: TestCase, output: Any, found: list[Gap], doubted: list[int]) -> Grade:
        noise = self._noise.get(repr(test.case))
        if not noise or not all(_excuses(noise[place], found[place]) for place in doubted):
            noise = self._noise[repr(test.case)] = self._reference.noise(test) or []
        if test.no_memory_for_fp64 and error_of(found) < thresholds.ALL_NOISE_ERROR:
            raise MemoryError  # only an fp64 run can tell so small an error from the reference's own
        unexcused = [place for place in doubted if not noise or not _excuses(noise[place], found[place])]
        missed = [place for place in unexcused or doubted if found[place].outside]
        if not unexcused and not missed:
            return Grade(None, found)
        if not unexcused and self._rounding:
            return Grade("rounding", found, self._rounding.message, self._rounding.cause, self._rounding.excusable)
        place = (missed or unexcused)[0]
        message, cause = explain(self._reference, test, output, found, place)
        form: Form = "rounding" if not unexcused else "wrong" if missed else "swamped"
        grade = Grade(form, found, message, cause, noise[place].error if noise else None)
        if not unexcused:
            self._rounding = grade
        return grade


def explain(reference: Reference, test: TestCase, output: Any, found: list[Gap], place: int) -> tuple[str, str]:
    got, wanted = as_tensors(output)[place], as_tensors(test.expected)[place]
    message, cause = diagnose(got, wanted, found[place], test.tolerance, reference.operations)
    return f"output {place}: {message}" if len(found) > 1 else message, cause


def _pairs(output: Any, test: TestCase) -> list[tuple[Tensor, Tensor]]:
    return list(zip(as_tensors(output), as_tensors(test.expected), strict=True))


def _is_faint(output: Tensor, expected: Tensor) -> bool:
    return expected.is_floating_point() and bool(
        sample(output).norm() < (1 - thresholds.SWAMPED_ERROR) * sample(expected).norm()
    )


def is_all_noise(noise: Gap) -> bool:
    """The true output is zero or nearly so, and the reference's is made of its rounding errors."""
    return noise.error > thresholds.ALL_NOISE_ERROR


def _excuses(noise: Gap, found: Gap) -> bool:
    if found.overflowed or noise.overflowed:
        return False
    if found.missed_infinities > noise.missed_infinities:  # only those that are finite in fp64 come from rounding
        return False
    if not found.outside:
        return is_all_noise(noise) or found.error <= thresholds.NOISE_FACTOR * noise.error
    return (
        found.error <= thresholds.ROUNDING_ERROR_FACTOR * noise.error
        and found.largest <= thresholds.ROUNDING_LARGEST_FACTOR * noise.largest
    )
