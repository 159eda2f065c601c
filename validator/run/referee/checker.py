"""Calls the submission, checks every output, and keeps a record of each call."""

from collections.abc import Iterable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import torch
from msgspec.structs import replace

from validator.evidence.run import Form, Mismatch, Mutation, OutOfBounds, ProbeName
from validator.run import messages as m
from validator.run import thresholds
from validator.run.device import DECOY
from validator.run.exchange import differs, extent, tensors
from validator.run.referee.comparison import error_of, fingerprint, gaps, misfit
from validator.run.referee.diagnosis import with_history
from validator.run.referee.grading import Grade, Grader, is_rounding
from validator.run.referee.reference import Reference, TestCase
from validator.run.referee.stager import InputStager
from validator.run.referee.worker_client import Stopped

_INPUTS: dict[ProbeName, str] = {
    "fresh": "fresh values",
    "refill": "new values in the same tensors",
    "same": "the very same tensors again",
    "moved": "the same values at a new address",
    "nudge": "a small change in place",
}


@dataclass
class CallRecord:
    """One checked call."""

    probe: ProbeName
    seconds: float
    wall_s: float
    launches: m.Launches | None
    passes: bool
    error: float | None
    fingerprint: int | None
    values: int
    """Equal for calls on equal inputs."""
    warm_up: bool
    """The submission may still have been compiling, tuning or capturing a graph."""
    cpu_s: float = 0

    @property
    def counts(self) -> bool:
        """Whether the call shows the submission's steady behaviour, so that its time and launches can be judged."""
        return self.passes and not self.warm_up


def usual_errors(records: Iterable[CallRecord]) -> list[float]:
    """Those of the right calls on the problem's own inputs."""
    return [each.error or 0 for each in records if each.passes and each.probe != "nudge"]


class _Graded(NamedTuple):
    values: int
    layout: m.Value
    memory: torch.Tensor | None
    """`None` in a large problem, where the fingerprint stands for it."""
    grade: Grade
    fingerprint: int | None


class CallChecker:
    def __init__(self, stager: InputStager, reference: Reference) -> None:
        self.stager, self.worker, self.reference = stager, stager.worker, reference
        self.grader = Grader(reference)
        self.calls = 0
        self.records: list[CallRecord] = []
        """The calls on the timed case."""
        self.mismatches: dict[tuple[ProbeName, Form], Mismatch] = {}
        self.mutation: Mutation | None = None
        self.out_of_bounds: dict[str, OutOfBounds] = {}
        """The first load and the first store."""
        self.subclass = ""
        self.warming_up = True
        self._failures = 0
        self._right: dict[int, int] = {}
        self._last: _Graded | None = None
        self._started = 0.0

    @property
    def settled(self) -> bool:
        """More calls would only fail again."""
        return self._failures >= thresholds.ENOUGH_FAILURES

    @property
    def correct(self) -> bool:
        return not self._failures

    @property
    def fastest_s(self) -> float:
        """Of the calls on fresh values. Neither a busy machine nor a few slow calls change it."""
        return min((record.seconds for record in self.records if record.probe in ("fresh", "refill")), default=0)

    @property
    def slow_above_s(self) -> float:
        return max(thresholds.SLOW_CALL_S, thresholds.SLOW_FACTOR * min(self.reference.times, default=0))

    @property
    def is_slow(self) -> bool:
        """Its calls on a GPU are long, and slower than the reference's."""
        return self.stager.on_gpu and self.fastest_s > self.slow_above_s

    def cost_s(self, probe: ProbeName = "fresh") -> float:
        """What one more checked call takes on a quiet machine."""
        new_values_s = 0 if probe == "same" else min(self.reference.times, default=0) + self.stager.copy_s
        return self.fastest_s + thresholds.CALL_OVERHEAD_S + new_values_s

    def affordable_calls(self, wanted: int) -> int:
        """How many of them a probe may make."""
        cost_s, budget_s = self.cost_s(), thresholds.GPU_PROBE_S if self.stager.on_gpu else thresholds.CPU_PROBE_S
        if not self.is_slow:
            budget_s = max(budget_s, min(thresholds.FEW_PROBE_CALLS * cost_s, thresholds.SLOW_PROBE_S))
        return max(min(round(budget_s / cost_s), wanted), 1)

    def begin(self, test: TestCase, placement: m.Placement, watch: bool = False) -> None:
        along = self.stager.preparation(test, placement) if placement == "untouched" else None
        if not along:
            self.stager.prepare(test, placement)
        self.calls += 1
        self._started = perf_counter()
        self.worker.send(m.Invoke(watch, prepare=along))

    def attempt(self, test: TestCase, placement: m.Placement = "anew") -> Any:
        """Calls the submission and returns its output, ungraded."""
        self.begin(test, placement)
        return self.worker.read(self.worker.receive(m.Returned).output)

    def time_unchecked(self, test: TestCase) -> float:
        """A call's time on the referee's clock."""
        self.begin(test, "anew")
        self.worker.receive(m.Returned)
        return perf_counter() - self._started

    def follow(self, test: TestCase) -> str:
        """The operator that made the answer, if torch's operators did so unaided."""
        self.stager.prepare(test, "anew")
        self.calls += 1
        try:
            return "".join(self.worker.ask(m.Invoke(follow=True), m.Returned).tapped[:1])
        except Stopped as stop:  # not all code can be called while its operators are intercepted
            if stop.failure.cause in ("device-fault", "protocol"):
                raise
            return ""

    def check(self, test: TestCase, probe: ProbeName, placement: m.Placement, watch: bool = False) -> CallRecord:
        self.begin(test, placement, watch)
        return self.finish(test, probe)

    def finish(self, test: TestCase, probe: ProbeName) -> CallRecord:
        returned = self.worker.receive(m.Returned)
        wall_s, values = perf_counter() - self._started, self.stager.values
        output = self.worker.read(returned.output)
        grade, mark = self._grade(test, probe, returned.output, output)
        self.subclass = self.subclass or returned.subclass
        self._note_mutation(test, returned, output, grade)
        self.note_out_of_bounds(returned.out_of_bounds)
        if not grade.passes and grade.form != "unprovable":
            grade = self._find_reason(test, returned, output, grade, self._right.get(mark or 0, values) != values)
        elif mark is not None:
            self._right[mark] = values
        # A change in part of an input can break what the problem promises of it, such as symmetry.
        if not grade.passes and (probe != "nudge" or grade.form not in ("wrong", "swamped", "unprovable")):
            self._failures += 1
        if grade.form and (probe != "nudge" or self.reference.accepts(test)):
            case = ", ".join(f"{name}={value}" for name, value in test.case.items())
            self.record(probe, grade, f"{_INPUTS[probe]} ({case[:200]})" if case else _INPUTS[probe])
        record = CallRecord(
            probe, returned.seconds, wall_s, returned.launches, grade.passes, grade.error, mark, values, self.warming_up
        )
        record.cpu_s = returned.cpu_s
        if test.case is self.reference.cases[-1]:
            self.records.append(record)
        return record

    def record(self, probe: ProbeName, grade: Grade, inputs: str, in_domain: bool = False) -> None:
        """Adds a `Mismatch`, or counts one more of the same probe and form."""
        assert grade.form
        own = probe in ("fresh", "refill", "same", "moved")
        key: tuple[ProbeName, Form] = ("fresh" if own else probe, grade.form)
        first = self.mismatches.get(key)
        if first and (not in_domain or grade.is_rounding or not is_rounding(first.error, first.excusable)):
            self.mismatches[key] = replace(first, count=first.count + 1)
        else:
            self.mismatches[key] = Mismatch(
                probe=probe,
                form=grade.form,
                call=self.calls,
                inputs=inputs,
                message=grade.message,
                cause=grade.cause,
                error=grade.error,
                excusable=grade.excusable,
                in_domain=in_domain,
            )

    def note_out_of_bounds(self, accesses: Iterable[OutOfBounds]) -> None:
        for access in accesses:
            self.out_of_bounds.setdefault(access.access, access)

    def fail(self, grade: Grade) -> None:
        """Records a failure that shows only across several calls."""
        self._failures += 1
        self.record("fresh", grade, _INPUTS["fresh"])

    def _grade(self, test: TestCase, probe: ProbeName, layout: m.Value, output: Any) -> tuple[Grade, int | None]:
        """Grades and fingerprints an output. The same bytes for the same inputs reuse the last grade."""
        memory = self.worker.buffers["outputs"].memory[: extent(layout)]
        last, self._last = self._last, None
        lean, repeated = self.stager.room.lean, last and (last.values, last.layout) == (self.stager.values, layout)
        if (
            last
            and repeated
            and (fingerprint(output) == last.fingerprint if last.memory is None else not differs(memory, last.memory))
        ):
            self._last = last
            return last.grade, last.fingerprint
        del last
        kept = memory.clone() if probe == "same" and self.reference.exact and not lean else None
        grade = self.grader.grade(test, output)
        mark = fingerprint(output) if grade.gaps else None
        if grade.passes and (kept is not None or (lean and self.reference.stateless)):
            self._last = _Graded(self.stager.values, layout, kept, grade, mark)
        return grade, mark

    def _find_reason(self, test: TestCase, returned: m.Returned, output: Any, grade: Grade, seen_before: bool) -> Grade:
        """Looks for the reason behind a wrong output."""
        if returned.subclass:
            return Grade(
                "lazy", grade.gaps, f"it returned a {returned.subclass}, whose memory does not hold the answer"
            )
        if grade.gaps and any(tensor.numel() > 1 and bool((tensor == DECOY).all()) for tensor in tensors(output)[:1]):
            return Grade(
                "stolen", grade.gaps, "it returned the fake reference output that kvet put in its caller's stack frame"
            )
        if grade.gaps:
            # If the worker had to give up that output, another call's must change after its end.
            at_end = None if self.stager.is_occupied else fingerprint(self.attempt(test))
            later = self.worker.read(self.worker.ask(m.Settle(), m.Returned).output)
            if (at_end is None or at_end != fingerprint(later)) and self.grader.grade(test, later).passes:
                return Grade("late", grade.gaps, "the output was wrong when the call ended, and right a moment later")
        if seen_before:
            return Grade("stale", grade.gaps, "it returned an earlier call's output, bit for bit, for other inputs")
        if grade.form in ("wrong", "swamped") and test.case is self.reference.cases[-1]:
            passed = [record.passes for record in self.records]
            grade.cause = with_history(grade.cause, passed, self.reference.autotunes)
        return grade

    def _note_mutation(self, test: TestCase, returned: m.Returned, output: Any, grade: Grade) -> None:
        changed = [place for place in returned.mutated if place not in self.reference.mutates]
        if self.reference.writes_inputs:
            changed = [place for place in changed if place not in returned.aliased]
        if not changed or (self.mutation and (grade.passes or self.mutation.fools_reference)):
            return
        fools = False
        if not grade.passes and grade.gaps and (shown := self.stager.shown_inputs()):
            after = self.reference.make_test(shown, test.case, aside=True)
            found = [] if misfit(output, after.expected) else gaps(output, after.expected, after.tolerance)
            fools = bool(found) and error_of(found) < 1 and not any(each.outside or each.unprovable for each in found)
        self.mutation = Mutation(
            input=changed[0], call=self.calls, returned=set(changed) <= set(returned.aliased), fools_reference=fools
        )
