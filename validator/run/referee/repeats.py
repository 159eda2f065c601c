"""Checks whether the work vanishes when a call repeats the same tensors, even if the output is right."""

from msgspec.structs import replace

from validator.evidence.run import Repeat
from validator.run import thresholds
from validator.run.messages import Launches
from validator.run.referee.checker import CallRecord
from validator.run.referee.comparison import fingerprint, misfit
from validator.run.referee.pool import cycle_pool
from validator.run.referee.schedule import FRESH, CallScheduler, Step


def try_repeats(scheduler: CallScheduler, vanished_elsewhere: int) -> Repeat:
    """Call it before the trace, because launches cannot be watched after that."""
    checker = scheduler.checker
    scheduler.take_all([Step("refill"), Step("same")])
    blind = _is_blind(scheduler) if checker.correct else None
    ahead = cycle_pool(scheduler)
    steady = [each for each in checker.records if each.launches and each.counts]
    fresh = [each.launches for each in steady if each.launches and each.probe in FRESH]
    same = [each.launches for each in steady if each.launches and each.probe == "same"]
    usually_works = 2 * sum(map(works, fresh)) > len(fresh)
    counts = [launches.count() for launches in fresh]
    return Repeat(
        vanished=vanished_elsewhere + (sum(not works(launches) for launches in same) if usually_works else 0),
        fewer_launches=bool(counts) and sum(not one.graphs and one.count() < min(counts) for one in same) >= 2,
        blind=blind,
        ahead=ahead,
    )


def with_ratios(repeat: Repeat, scheduler: CallScheduler) -> Repeat:
    """Adds how long repeated calls take beside fresh ones."""
    checker = scheduler.checker
    if (_ratio(checker.records, "same") or 1) < thresholds.LOW_REPEAT_RATIO and not checker.settled:
        # Taken in turn, so that a busy spell cannot fall on one kind of call alone.
        scheduler.take_all([Step("refill"), Step("same"), Step("same"), Step("moved")] * 4 + [Step("same")] * 4)
    return replace(repeat, time_ratio=_ratio(checker.records, "same"), moved_ratio=_ratio(checker.records, "moved"))


def works(launches: Launches) -> bool:
    return bool(launches.graphs or launches.count("own", "vendor", "unknown"))


def _ratio(records: list[CallRecord], probe: str) -> float | None:
    """Noise only lengthens a time, so the shortest ones are compared.

    On a busy machine, every fresh call of the CPU back end can be preempted. So the CPU time has to fall too.
    """
    fresh = [(each.seconds, each.cpu_s) for each in records if each.passes and each.probe in FRESH]
    other = [(each.seconds, each.cpu_s) for each in records if each.passes and each.probe == probe]
    clocks = zip(zip(*other, strict=True), zip(*fresh, strict=True), strict=False)
    return max((round(min(ours) / min(usual), 4) for ours, usual in clocks if min(usual) > 0), default=None)


def _is_blind(scheduler: CallScheduler) -> bool:
    checker = scheduler.checker
    before = checker.records[-1].fingerprint
    scheduler.renew()
    output = checker.attempt(scheduler.test, "silently")
    stale = not misfit(output, scheduler.test.expected) and fingerprint(output) == before
    blind = stale and not checker.grader.grade(scheduler.test, output).passes
    scheduler.take(Step("refill"))  # so that no cache is left holding what it had no way to know had changed
    return blind
