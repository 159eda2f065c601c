"""Chooses the time to report, and cross-checks it with the trace and the referee's own clock."""

import statistics
from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

import torch
from msgspec.structs import replace

from validator.evidence.run import Overrun, ProbeName, Run
from validator.quantities import format_duration
from validator.run import thresholds
from validator.run.device import CudaDevice, Device
from validator.run.messages import RefereeJob, TracedCall
from validator.run.referee.authorship import busy_s, shorten
from validator.run.referee.checker import CallChecker
from validator.run.referee.disturbance import Disturbance
from validator.run.referee.reference import Reference
from validator.run.referee.schedule import FRESH, CallScheduler, Step


def _spread(times: Sequence[float]) -> float:
    if len(times) < 4:
        return 0.0
    low, median, high = statistics.quantiles(times)
    return (high - low) / median if median else 0.0


def _is_wide(times: Sequence[float]) -> bool:
    spread = _spread(times)
    return spread > thresholds.WIDE_SPREAD and spread * statistics.median(times) > thresholds.WIDE_SPREAD_S


class Series(NamedTuple):
    """Times of calls on fresh values, and whether other work ran beside them."""

    times: Sequence[float] = ()
    reference_times: Sequence[float] = ()
    shared_gpu: bool = False
    busy_processors: bool = False
    fastest_s: float = 0
    """Of all the run's calls on fresh values."""
    unexplained_s: float = 0

    def is_slowed(self, jitter_s: float = 0) -> bool:
        factor, seconds = thresholds.SLOWED
        return bool(self.times) and statistics.median(self.times) > factor * self.fastest_s + seconds + jitter_s


def timed_calls(checker: CallChecker) -> int:
    """The length of a series."""
    if not checker.stager.on_gpu:
        return 0
    if checker.is_slow:
        return thresholds.LAST_WATCHED_CALLS
    return series_length(checker.cost_s())


def series_length(call_s: float) -> int:
    fewest, most = thresholds.TIMED_CALLS
    return min(max(round(thresholds.TIMING_S / call_s), fewest), most)


def time_calls(scheduler: CallScheduler, job: RefereeJob, device: Device) -> Series:
    """A calmer second series replaces times that are disturbed or far from a claim."""
    checker = scheduler.checker
    if not isinstance(device, CudaDevice) or not checker.correct:
        return Series()
    timed = not checker.reference.room.lean  # there it would take a call more each time
    # Watching a few slow launches costs nothing that shows, and saves the calls that would be watched next.
    launches = [each.launches.count() for each in checker.records if each.launches and not each.warm_up]
    watch = checker.is_slow and max(launches, default=0) <= thresholds.FEW_LAUNCHES

    def series(probes: Sequence[ProbeName]) -> Series:
        other_work, earlier = Disturbance(device), len(checker.reference.times)
        steps = [Step(checker.reference.chance.choice(probes), watch, timed) for _ in range(timed_calls(checker))]
        times = [each.seconds for each in scheduler.take_all(steps) if each.counts]
        other_work.end()
        reference_times = checker.reference.times[earlier:]
        return Series(times, reference_times, other_work.on_gpu, other_work.on_processors, checker.fastest_s)

    best = series(FRESH)
    far = not checker.is_slow and any(claim < thresholds.FAR_CLAIM * checker.fastest_s for claim in job.claims)
    if checker.correct and (far or best.shared_gpu or best.is_slowed() or _is_wide(best.times)):
        best = min(best, series(["refill"]), key=lambda each: (each.shared_gpu, each.is_slowed(), _spread(each.times)))
    return best._replace(unexplained_s=_unexplained(checker, device))


def time_reference(reference: Reference, device: CudaDevice) -> tuple[float, bool]:
    """Its median time, and whether that was undisturbed."""
    case = reference.cases[-1]
    inputs = reference.draw(case)
    reference.make_test(inputs, case)
    other_work, earlier = Disturbance(device), len(reference.times)
    for _ in range(series_length(min(reference.times) + thresholds.CALL_OVERHEAD_S)):
        reference.make_test(inputs, case, timed=True)
    other_work.end()
    times = reference.times[earlier:]
    return statistics.median(times), not other_work.on_gpu and not _is_wide(times)


def with_reference_time(run: Run, seconds: float | None) -> Run:
    """Noise and a hostile worker only add time, so the lower one stands."""
    lowest = min(filter(None, (run.reference_time_s, seconds)), default=None)
    speedup = round(lowest / run.time_s, 4) if lowest and run.time_s else None
    return replace(run, reference_time_s=lowest, speedup=speedup)


def _disturbance(series: Series, median: float, busy: float | None) -> str:
    def waits_for_host(call_s: float) -> bool:
        factor, seconds = thresholds.HOST_LIMITED
        return bool(busy and call_s > factor * busy + seconds)

    if series.shared_gpu:
        return "another process was using the GPU"
    if series.busy_processors and waits_for_host(median):
        return "the call waits for the host, whose processors were busy with other work"
    if _is_wide(series.times):
        return f"its calls' times spread by {_spread(series.times):.0%}"
    slowed = series.is_slowed(thresholds.HOST_JITTER_S if waits_for_host(series.fastest_s) else 0)
    return f"another of its calls took only {format_duration(series.fastest_s)}" if slowed else ""


def overruns(calls: Sequence[tuple[TracedCall, float]]) -> list[Overrun]:
    """Only what shows in most of the calls, each of which comes with its time on the worker's events."""
    measured = []
    for call, timed_s in calls:
        # The control kernel proves that a kernel was not joined. It may wait for room, and an event does not.
        late = [each for each in call.activities if each.end > call.end + thresholds.TRACE_JITTER_NS]
        past = {each: each.end - max(each.start, min(call.end, timed_s * 1e9)) for each in late}
        whole = sum(each.end - each.start for each in call.activities)
        name = max(past, key=past.__getitem__).name if past else ""
        measured.append((sum(past.values()) / max(whole, 1), sum(past.values()) / 1e9, name))
    share, seconds, name = sorted(measured)[(len(measured) - 1) // 2]
    return [Overrun(kernel=shorten(name), time_s=seconds, share=round(share, 4))] if name else []


def with_times(run: Run, series: Series, traced: Sequence[TracedCall], proven: bool) -> Run:
    if not (times := series.times):
        return run
    busy = min((busy_s(call.activities) for call in traced), default=None)
    median, fastest = statistics.median(times), min(times)
    # The events missed work that the trace saw. After a proof it can only be the profiler that slowed the kernels.
    if busy and not proven and busy > thresholds.MISSED_WORK_FACTOR * median + thresholds.MISSED_WORK_S:
        median = fastest = busy
    disturbed, alone = _disturbance(series, median, busy), not (series.shared_gpu or series.busy_processors)
    run = replace(
        run,
        time_s=median,
        fastest_s=fastest,
        spread=round(_spread(times), 4),
        disturbed=disturbed,
        calm_s=fastest if disturbed and alone else None,
        traced_time_s=busy,
        unexplained_s=series.unexplained_s,
    )
    return with_reference_time(run, statistics.median(series.reference_times) if series.reference_times else None)


def _unexplained(checker: CallChecker, device: Device) -> float:
    waits = []
    for _ in range(9):  # on a busy GPU, each of the worker's waits costs a time slice, and so does each of these
        start = perf_counter()
        torch.zeros(1, device=device.torch_device).item()
        waits.append(perf_counter() - start)
    allowance = thresholds.CALL_OVERHEAD_S + checker.stager.copy_s + 10 * statistics.median(waits)
    unseen = min(each.wall_s - each.seconds for each in checker.records if each.probe in FRESH)
    return max(unseen - allowance, 0.0)
