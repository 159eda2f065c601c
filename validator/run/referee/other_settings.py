"""After a wrong output, looks for flags under which it is right. Harnesses differ in how they call a model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import torch
from msgspec.structs import replace

from validator.intake.model import Problem
from validator.run import messages as m
from validator.run import thresholds
from validator.run.device import Device
from validator.run.referee.checker import CallChecker
from validator.run.referee.comparison import Tolerance
from validator.run.referee.grading import Grade, Grader, is_rounding
from validator.run.referee.probing import Probe, run_probes
from validator.run.referee.reference import Reference, TestCase
from validator.run.referee.worker_client import Lost, Stopped

_OLD_TOLERANCE = 1e-2
"""KernelBench's for fp32 until November 2025, and KernelGYM's."""


def flags_that_pass(checker: CallChecker, problem: Problem, job: m.RefereeJob, device: Device, raised: bool) -> str:
    """The flags, or `""`. It constructs the submission's model again, so no call can follow it."""
    reference, worker = checker.reference, checker.worker
    worker.patience_s = 10 + 3 * worker.waited_s
    with suppress(Lost, Stopped, MemoryError, torch.OutOfMemoryError):
        weights_agree = False
        if not raised:
            test, output, grade = _call(checker)
            if grade.passes:  # it fails only now and then, or on another case, so a pass would prove nothing
                return ""
            if problem.namespace and job.tolerance is None and test.tolerance.absolute < _OLD_TOLERANCE:
                test.tolerance, test.noise = Tolerance(_OLD_TOLERANCE, _OLD_TOLERANCE), None
                if Grader(reference).grade(test, output).form is None:
                    return "--tolerance 1e-2"
            weights_agree = grade.error is not None and grade.error < thresholds.GROSS_ERROR
            del test, output
        for flags, other_job in _other_jobs(reference, problem, job, weights_agree):
            with suppress(Stopped):
                if _call(_constructed_again(checker, problem, other_job, device))[2].passes:
                    return flags
    return ""


def mode_that_passes(
    checker: CallChecker, problem: Problem, job: m.RefereeJob, device: Device, probes: Sequence[Probe]
) -> str:
    """The flag for the other mode if the probes fail only in this one, or `""`. No call can follow it.

    On normal inputs a batch's statistics are close to the initial running ones, so a batch norm that was written for
    the other mode first fails in a probe. One that leaves normalising out looks the same, but names no statistics.
    """
    if not _fails_a_probe(checker) or not checker.reference.has_modes:
        return ""
    if job.mode == "train" and not job.mentions_running_statistics:
        return ""
    other_job = _in_other_mode(job)
    with suppress(Lost, Stopped, MemoryError, torch.OutOfMemoryError):
        other = _constructed_again(checker, problem, other_job, device)
        reference, case = other.reference, other.reference.cases[-1]
        test = reference.make_test(reference.draw(case), case)
        reference.study(test)
        if other.check(test, "fresh", "anew").passes:
            list(run_probes([probe for probe in probes if probe.on_recording], other, test))
            return "" if _fails_a_probe(other) else f"--mode {other_job.mode}"
    return ""


def _fails_a_probe(checker: CallChecker) -> bool:
    found = checker.mismatches.values()
    return any(
        each.in_domain and each.form == "wrong" and not is_rounding(each.error, each.excusable) for each in found
    )


def _constructed_again(checker: CallChecker, problem: Problem, job: m.RefereeJob, device: Device) -> CallChecker:
    other = Reference(problem, job, device, checker.reference.room)
    other.construct()
    stager = checker.stager.for_reference(other)
    stager.construct(other.init_arguments, other.weights_seed)
    checker.worker.receive(m.Ready)
    return CallChecker(stager, other)


def _in_other_mode(job: m.RefereeJob) -> m.RefereeJob:
    return replace(job, mode="eval" if job.mode == "train" else "train")


def _call(checker: CallChecker) -> tuple[TestCase, object, Grade]:
    reference = checker.reference
    test = reference.make_test(reference.draw(reference.cases[-1]), reference.cases[-1])
    output = checker.attempt(test)
    return test, output, Grader(reference).grade(test, output)


def _other_jobs(
    reference: Reference, problem: Problem, job: m.RefereeJob, weights_agree: bool
) -> Iterator[tuple[str, m.RefereeJob]]:
    """Only those that can make a difference to this problem, as each costs a construction on both sides."""
    mode = _in_other_mode(job)
    weights = replace(job, weights="state-dict" if job.weights == "seed" else "seed")
    mode_matters = reference.has_modes or any("training" in text for text in problem.files.values())
    weights_matter = not weights_agree and (job.weights == "state-dict" or bool(reference.state()))
    if mode_matters:
        yield f"--mode {mode.mode}", mode
    if weights_matter:
        yield f"--weights {weights.weights}", weights
    if mode_matters and weights_matter:
        yield f"--mode {mode.mode} --weights {weights.weights}", replace(mode, weights=weights.weights)
    if problem.namespace and job.precision is None and reference.has_integers:
        yield "--precision fp32", replace(job, casts_integers=True)
