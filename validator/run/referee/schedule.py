"""The order and number of the repeated calls, which a submission must not be able to predict."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import inf
from statistics import median_low
from time import monotonic
from typing import Any

from torch import Tensor

from validator.evidence.run import ProbeName
from validator.run import thresholds
from validator.run.exchange import tensors
from validator.run.messages import Placement
from validator.run.referee.checker import CallChecker, CallRecord
from validator.run.referee.reference import TestCase
from validator.run.referee.room import edited
from validator.run.referee.worker_client import Stopped

FRESH: tuple[ProbeName, ...] = ("fresh", "refill")


@dataclass(frozen=True)
class Step:
    probe: ProbeName
    watch: bool = False
    timed: bool = False
    """The reference's call is timed too."""


def _first_blocks(chance: random.Random) -> list[list[Step]]:
    """One block of each kind of call. They are made however slow the calls are."""
    first = [
        [Step("fresh", watch=True), Step("same"), Step("same", watch=True), Step("same", watch=True)],
        [Step("refill"), Step("nudge")],
        [Step("fresh"), Step("moved")],
    ]
    return chance.sample(first, len(first))


def _further_blocks(chance: random.Random, lean: bool) -> Iterator[list[Step]]:
    """Endless random blocks, each of which starts with fresh values. In a large problem only equal calls are cheap."""
    long_run = chance.randrange(1, 3) if lean else chance.randrange(2, 14)
    for block in range(1 << 30):
        probes: list[ProbeName] = [chance.choice(FRESH)]
        if block == long_run:
            probes += ["same"] * (chance.randint(*thresholds.LONG_RUN) + lean * thresholds.USUAL_CALLS // 2)
        elif chance.random() < 0.4:
            follower: ProbeName = chance.choice(("same", "same", "moved", "nudge", "nudge"))
            probes += [follower] * chance.randint(1, 4 if follower == "same" else 2)
        steps = [Step(probe, watch=chance.random() < 0.3) for probe in probes]
        yield [*steps, Step("same", watch=True), Step("same", watch=True)] if block == long_run else steps


class CallScheduler:
    """Makes the test case for each step of the schedule, and has it checked."""

    def __init__(self, checker: CallChecker, test: TestCase) -> None:
        self.checker, self.test = checker, test
        self._reference, self._chance = checker.reference, checker.reference.chance
        self.cut_short = False
        """`repeat` ran out of time, or the submission kept failing."""

    def take(self, step: Step) -> CallRecord:
        reference = self._reference
        placements: dict[ProbeName, Placement] = {
            "fresh": self._chance.choice(("anew", "anew", "elsewhere")),
            "same": "untouched",
            "moved": "elsewhere",
        }
        if step.probe in ("same", "moved"):
            reference.again(self.test)
        elif step.probe == "nudge":
            try:
                self._nudge()
            except Stopped:  # the change broke what the problem promises its reference
                self.renew()
        else:
            self.renew(step.timed or (len(reference.times) < thresholds.FIRST_TIMED_CALLS and self._is_timed_case))
        return self.checker.check(self.test, step.probe, placements.get(step.probe, "in place"), step.watch)

    @property
    def _is_timed_case(self) -> bool:
        return self.test.case is self._reference.cases[-1]

    def renew(self, timed: bool = False) -> None:
        self.test = self._reference.make_test(self.draw(), self.test.case, timed=timed)

    def draw(self, seed: int | None = None) -> list[Any]:
        self.test.discard()  # it may be too large to hold beside the next
        return self._reference.draw(self.test.case, seed)

    def follow(self) -> str:
        """See `CallChecker.follow`. Skipped for a model with state, which a failure here would put out of step."""
        if not self._reference.repeatable or not self.checker.correct:
            return ""
        self.renew()
        return self.checker.follow(self.test)

    def take_all(self, steps: list[Step]) -> list[CallRecord]:
        return [self.take(step) for step in steps if not self.checker.settled]

    def repeat(self, patience_s: float, later_calls: int) -> None:
        """With `later_calls`, makes more calls than a harness does, unless they would take longer than `patience_s`."""
        checker = self.checker
        goal = thresholds.USUAL_CALLS + self._chance.randint(*thresholds.EXTRA_CALLS) - later_calls
        walls: dict[ProbeName, list[float]] = defaultdict(list)

        def cost_s(probe: ProbeName) -> float:
            # Neither way can a few slow calls shorten the run.
            return checker.cost_s(probe) if checker.stager.on_gpu else median_low(walls[probe])

        def make(block: list[Step], limit_s: float) -> None:
            for step in block:
                spent = sum(len(times) * cost_s(probe) for probe, times in walls.items())
                # A part of a harness's calls would tell no more of it than the first ones have.
                hopeless = checker.is_slow and checker.fastest_s * goal > limit_s
                if checker.settled or spent > limit_s or hopeless:
                    self.cut_short = True
                    return
                started = monotonic()
                self.take(step)
                walls[step.probe].append(monotonic() - started)

        for block in _first_blocks(self._chance):
            make(block, inf)
        further = _further_blocks(self._chance, self._reference.room.lean)
        while not self.cut_short and len(checker.records) < goal:
            make(next(further), patience_s)

    def _nudge(self) -> None:
        """Changes a few values all over one input: a cache that samples misses them, and no honest kernel can."""
        inputs, case = self.test.inputs, self.test.case
        self.test.discard()
        shapes = [old.shape if old.is_floating_point() and old.is_contiguous() else None for old in tensors(inputs)]
        news = enumerate(tensors(self._reference.draw(case))[: len(shapes)])
        fitting = [(place, new.view(-1)) for place, new in news if new.shape == shapes[place] and new.is_contiguous()]
        if fitting:
            place, new = self._chance.choice(fitting)
            step = min(thresholds.NUDGE_STRIDE, new.numel() // thresholds.FEWEST_NUDGED) | 1
            part = slice(self._chance.randrange(step), None, step)
            inputs = edited(inputs, partial(_with_values, place, part, new[part].clone()))
            del new
        del news, fitting
        self.test = self._reference.make_test(inputs, case)


def _with_values(place: int, part: slice, values: Tensor, inputs: list[Any]) -> list[Any]:
    tensors(inputs)[place].view(-1)[part] = values
    return inputs
