"""Asks the prover for races and for accesses outside tensors. Both may end it, and neither can undo the proof."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from validator.evidence.fact import Fact
from validator.evidence.run import OutOfBounds, RaceCheck
from validator.run import messages as m
from validator.run import thresholds
from validator.run.referee.checker import CallChecker
from validator.run.referee.reference import TestCase
from validator.run.referee.worker_client import Lost, Stopped


class KernelChecks:
    def __init__(self, checker: CallChecker, test: TestCase, own: tuple[int, ...], call_s: float) -> None:
        """`checker` is the prover's, `own` are the kernels to check, and `call_s` is a replay's time."""
        self._checker, self._prover, self._test, self._own, self._call_s = checker, checker.worker, test, own, call_s
        self._failure = ""

    def start(self) -> None:
        """Starts the race check, and does not wait for it."""
        sanitizing_s = 2 * thresholds.SANITIZER_START_S + thresholds.RACE_CHECK_S + thresholds.SUSPECTED_RACE_S
        self._prover.patience_s = (self._prover.patience_s or 0) + sanitizing_s
        with self._noting_failure():
            self._checker.stager.prepare(self._test, "anew")
            self._prover.send(m.CheckRaces(self._own, self._call_s > thresholds.LONG_RACE_CALL_S))

    def finish(self) -> Iterator[Fact]:
        with self._noting_failure():
            yield from () if self._failure else self._prover.receive(m.Raced).facts
        if self._failure:
            yield RaceCheck(complete=False, reason=self._failure[:200])
        elif self._call_s <= thresholds.GUARDING_S:
            yield from self._accesses_outside()

    def _accesses_outside(self) -> Iterator[OutOfBounds]:
        checker, prover, test = self._checker, self._prover, self._test
        prover.patience_s = thresholds.PROVER_CALL_S
        with suppress(Stopped, Lost):
            checker.stager.prepare(test, "anew")
            rehearsal = prover.ask(m.CheckBounds(self._own, rehearsal=True), m.Returned)
            if checker.grader.grade(test, prover.read(rehearsal.output)).passes:
                checker.stager.prepare(test, "anew")
                yield from rehearsal.out_of_bounds or prover.ask(m.CheckBounds(self._own), m.Returned).out_of_bounds

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Stopped as stop:
            self._failure = stop.failure.message
        except Lost:
            self._failure = "the prover crashed or hung"
