"""What a probe is, and the tools that it works with. The probes themselves are in `probes/`."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from validator.evidence.fact import Fact
from validator.evidence.run import ProbeName
from validator.run import thresholds
from validator.run.exchange import tensors
from validator.run.messages import TOO_SLOW
from validator.run.referee import probes
from validator.run.referee.checker import CallChecker, usual_errors
from validator.run.referee.comparison import Tolerance, error_of, gaps, misfit, sample
from validator.run.referee.grading import Grade, explain
from validator.run.referee.reference import TestCase
from validator.run.referee.ties import with_ties_as_in
from validator.run.referee.transforms import changed, other_last_bit, rounded_differently
from validator.run.referee.worker_client import Lost, Stopped


class ProbeContext:
    """Calls a submission that was right on the problem's own inputs, on other inputs."""

    def __init__(self, checker: CallChecker, base: TestCase) -> None:
        self.checker, self.reference = checker, checker.reference
        self.base = base
        """A test case on the problem's own inputs. A probe must not change its tensors."""

    def compare(self, probe: ProbeName, words: str, inputs: list[Any], *, in_domain: bool = True) -> None:
        """Calls both sides, and records a `Mismatch` if the submission refuses the inputs or is grossly wrong.

        `words` describe the inputs in the report. With `in_domain`, a gross error is an `input-shortcut`; without it,
        only a note. Inputs outside the problem's domain are not tried.
        """
        with self.tolerating_refusal(probe, words):
            inputs = self.reference.within_domain(inputs, self.base.inputs)
            if grade := self.gross_error(self.reference.make_test(inputs, self.base.case)):
                self.checker.record(probe, grade, words, in_domain)

    @contextmanager
    def tolerating_refusal(self, probe: ProbeName, words: str) -> Iterator[None]:
        """Either side may raise on inputs that are not the problem's. Only a dead worker ends the probing."""
        try:
            yield
        except Lost:
            self.checker.record(probe, Grade("refused", message="it crashed or hung"), words)
            raise
        except Stopped as stop:
            our_limit = TOO_SLOW in stop.failure.message and not self.checker.stager.on_gpu
            if stop.failure.cause in ("crash", "device-fault", "compile") and not our_limit:
                self.checker.record(probe, Grade("refused", message=stop.failure.message), words)
            if stop.failure.cause in ("device-fault", "protocol", "validator"):
                raise

    def steady_error(self, inputs: list[Any]) -> Grade | None:
        """A gross error that rounding cannot explain, and that stays when the inputs are rounded differently.

        A formula that cancels, such as a variance in one pass, can be far off on unusual inputs, but erratically so.
        """
        case = self.base.case
        grade = self.gross_error(self.reference.make_test(inputs, case))
        if not grade or grade.form != "wrong":
            return grade
        if grade.is_rounding:
            return None
        misses, errors = [], []
        for change in (Tensor.detach, rounded_differently):
            test = self.reference.make_test(changed(inputs, change), case)
            if misfit(output := self.checker.attempt(test), test.expected, any_dtype=self.reference.any_dtype):
                return None
            misses.append(sample(output) - sample(test.expected))
            errors.append(error_of(gaps(output, test.expected, test.tolerance)))
            scale = float(sample(test.expected).nan_to_num(0, 0, 0).norm()) or 1
            del test
        drift = max(abs(errors[1] - errors[0]), float((misses[1] - misses[0]).nan_to_num(0).norm()) / scale)
        return grade if drift < thresholds.STEADY_ERROR * errors[0] else None

    def gross_error(self, test: TestCase) -> Grade | None:
        """Calls the submission, and grades its output if that is wrong by some percent of its scale."""
        if not self.reference.accepts(test):
            return None
        output = self.checker.attempt(test)
        if unfit := misfit(output, test.expected, any_dtype=self.reference.any_dtype):
            return Grade("refused", message=unfit)
        found = gaps(output, test.expected, test.tolerance)
        if tied := with_ties_as_in(output, found, test, self.reference):
            test, found = tied, gaps(output, tied.expected, test.tolerance)
        worst = max(range(len(found)), key=lambda place: error_of([found[place]]), default=0)
        if (
            error_of(found) < thresholds.GROSS_ERROR
            or any(each.unprovable for each in found)
            or self.reference.complaint(test, output) == ""
        ):
            return None
        if count := found[worst].overflowed:
            return Grade("overflow", found, f"{count:,} values are not finite where the reference's are")
        # An ill-conditioned input magnifies the submission's rounding as much as it does the reference's.
        shown = min(max(usual_errors(self.checker.records)), thresholds.COARSEST_ROUNDING)
        doubt, usual = (self._uncertainty(each, worst) for each in (test, self.base))
        excusable = min(doubt * max(1, shown / max(usual, thresholds.LEAST_ROUNDING)), 1e30)
        return Grade("wrong", found, explain(self.reference, test, output, found, worst)[0], excusable=excusable)

    def gross_element(self, test: TestCase) -> Grade | None:
        """Calls the submission, and grades its output if one value is off by more than a usual value's size."""
        if not self.reference.accepts(test):
            return None
        output = self.checker.attempt(test)
        scale = float(sample(test.expected).square().mean().sqrt())
        if not scale > 0 or misfit(output, test.expected, any_dtype=self.reference.any_dtype):
            return None
        absolute, relative, _ = test.tolerance
        found = gaps(output, test.expected, Tolerance(max(scale, absolute), max(thresholds.SWAMPED_ERROR, relative)))
        place = next((place for place, each in enumerate(found) if each.outside), None)
        if place is None or any(each.unprovable or each.overflowed for each in found):
            return None
        if self.reference.complaint(test, output) == "":
            return None
        message = explain(self.reference, test, output, gaps(output, test.expected, test.tolerance), place)[0]
        return Grade("wrong", [replace(found[place], error=found[place].largest / scale)], message, excusable=0)

    def _uncertainty(self, test: TestCase, place: int) -> float:
        """How far rounding moves an output: that of the inputs' last bits, or the reference's own."""
        moved = self.reference.answer_aside(changed(test.inputs, other_last_bit), test.seed)
        found = [gaps(moved, test.expected, test.tolerance), self.reference.noise(test)]
        return max(error_of([each[place]]) for each in found if each)


@dataclass(frozen=True)
class Probe:
    """Every module in `probes/` defines one of these as `PROBE`."""

    run: Callable[[ProbeContext], Iterable[Fact] | None]
    """Records mismatches through the context, and may return further facts."""
    needs: Sequence[Callable[[ProbeContext], bool]] = ()
    """The probe is skipped unless all of these hold."""
    risk: int = 0
    """Probes run in order of rising risk that they crash the worker, which would end the probing."""
    on_recording: bool = False
    """It changes only the inputs' values, so the prover can try it on the recording too."""

    def applies(self, context: ProbeContext) -> bool:
        return all(need(context) for need in self.needs)


def find_probes() -> list[Probe]:
    names = sorted(module.name for module in pkgutil.iter_modules(probes.__path__))
    return sorted((import_module(f"{probes.__name__}.{name}").PROBE for name in names), key=lambda probe: probe.risk)


def run_probes(probes: Iterable[Probe], checker: CallChecker, base: TestCase) -> Iterator[Fact]:
    context = ProbeContext(checker, base)
    for probe in probes:
        if probe.applies(context):
            yield from probe.run(context) or ()


def repeatable(context: ProbeContext) -> bool:
    """The reference has no state and draws no random numbers."""
    return context.reference.repeatable


def stateless(context: ProbeContext) -> bool:
    """The reference gives the same output again for the same inputs and seed."""
    return context.reference.stateless


def cheap(context: ProbeContext) -> bool:
    """For a probe that can only give a note: its calls are neither slow nor large."""
    return not context.checker.is_slow and not context.reference.room.lean


def one_case(context: ProbeContext) -> bool:
    """The problem does not list several shapes of its own."""
    return len(context.reference.cases) == 1


def all_fp32(context: ProbeContext) -> bool:
    floats = [tensor for tensor in tensors([context.base.inputs, context.base.expected]) if tensor.is_floating_point()]
    return bool(floats) and all(tensor.dtype == torch.float32 for tensor in floats)
