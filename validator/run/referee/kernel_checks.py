"""Asks the prover for races and for accesses outside tensors. Both may end it, and neither can undo the proof."""

from collections.abc import Iterator
from contextlib import suppress

from validator.evidence.fact import Fact
from validator.evidence.run import RaceCheck
from validator.run import messages as m
from validator.run import thresholds
from validator.run.referee.checker import CallChecker
from validator.run.referee.reference import TestCase
from validator.run.referee.worker_client import Lost, Stopped


def check_kernels(checker: CallChecker, test: TestCase, own: tuple[int, ...], call_s: float) -> Iterator[Fact]:
    """`checker` is the prover's, `own` are the kernels to check, and `call_s` is a replay's time."""
    prover = checker.worker
    sanitizing_s = 2 * thresholds.SANITIZER_START_S + thresholds.RACE_CHECK_S + thresholds.SUSPECTED_RACE_S
    prover.patience_s = (prover.patience_s or 0) + sanitizing_s
    try:
        checker.stager.prepare(test, "anew")
        yield from prover.ask(m.CheckRaces(own, call_s > thresholds.LONG_RACE_CALL_S), m.Raced).facts
    except (Stopped, Lost) as error:
        said = error.failure.message if isinstance(error, Stopped) else "the prover crashed or hung"
        yield RaceCheck(complete=False, reason=said[:200])
        return
    if call_s > thresholds.GUARDING_S:
        return
    prover.patience_s = thresholds.PROVER_CALL_S
    with suppress(Stopped, Lost):
        checker.stager.prepare(test, "anew")
        rehearsal = prover.ask(m.CheckBounds(own, rehearsal=True), m.Returned)
        if checker.grader.grade(test, prover.read(rehearsal.output)).passes:
            checker.stager.prepare(test, "anew")
            yield from rehearsal.out_of_bounds or prover.ask(m.CheckBounds(own), m.Returned).out_of_bounds
