"""Holds what the prover measured against what the worker claimed. It runs nothing."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from validator.evidence.fact import Fact
from validator.evidence.run import Downgrade, Mismatch
from validator.quantities import format_duration
from validator.run import messages as m
from validator.run import thresholds
from validator.run.referee.authorship import Attribution, busy_s, shorten
from validator.run.referee.grading import is_rounding
from validator.run.worker.origins import by_namespace

_LIBRARY = ("vendor", "framework")
_NOT_BUILT = "Build it with load_inline, load, Triton or NVRTC, or hand it to the driver as PTX."


class Unproven(Exception):
    """The message is the reason. `advice` says what the author can change."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(reason)
        self.advice = advice


def unseen_time(calls: Sequence[tuple[float, float]], empty_s: Sequence[float]) -> float:
    """What the referee's clock saw in every call, and the prover's events did not.

    Each call has its time on both clocks. `empty_s` are the referee's times for calls with no steps.
    """
    unseen = min(wall_s - seconds for seconds, wall_s in calls) - statistics.median(empty_s)
    return max(unseen - thresholds.CLOCK_JITTER_S, 0)


def longest_chain_s(loaded: m.Loaded, call: m.TracedCall, untraced_s: float) -> float:
    """The kernels' time along the longest path of steps that wait for each other. No live call can be shorter.

    The profiler slows kernels of many small blocks, so the trace is scaled down to a replay's time without it.
    """
    durations = defaultdict(list)
    for activity in reversed(call.activities):
        durations[activity.name].append(activity.end - activity.start)
    ends: list[int] = []
    for kernel, after in loaded.steps:
        left = [] if kernel is None else durations[loaded.kernels[kernel].name]
        ends.append(max((ends[earlier] for earlier in after), default=0) + (left.pop() if left else 0))
    # A dependent launch starts before its predecessor has ended.
    busy = busy_s(call.activities)
    return min(max(ends, default=0) / 1e9, busy) * min(untraced_s / busy, 1) if busy else 0


def is_under(live_s: float, chain_s: float, margin: tuple[float, float]) -> bool:
    share, seconds = margin
    return chain_s - live_s > max(share * chain_s, seconds)


def describe_gap(live_s: float, chain_s: float) -> str:
    live, chain = format_duration(live_s), format_duration(chain_s)
    return f"its process reported {live} a call, but the same kernels take {chain} one after another"


def forged_origin(kernels: Sequence[m.Author], seen: Attribution, reference: m.TracedCall) -> str:
    """What is plainly false in the worker's word on whose kernels ran, if anything is."""
    claimed = seen.names("own")
    usual = {activity.name for activity in reference.activities if activity.op}
    for kernel in kernels:
        if kernel.origin != "own" and kernel.name in claimed & usual:
            return f"its process reported {shorten(kernel.name)} as an own kernel, but torch runs that very kernel"
    always = all(any(activity.name in claimed for activity in call.activities) for call in seen.calls)
    if always and all(kernel.origin != "own" and seen.origin_of(kernel.name) in _LIBRARY for kernel in kernels):
        return "its process reported own kernels in every call, but the recorded call is right without any"
    return ""


def confirmed_authors(kernels: Sequence[m.Author], seen: Attribution) -> list[m.Author]:
    """A kernel is own if the prover runs kvet's build of it. The worker's word can only take that away."""
    authors = []
    for kernel in kernels:
        from_header = kernel.origin == "own" and by_namespace(kernel.name)[0] != "own"
        if from_header or seen.origin_of(kernel.name) in _LIBRARY:
            authors.append(m.Author(kernel.name, "framework", "torch"))
        elif kernel.origin == "own":
            authors.append(kernel)
        else:
            reason = f"{shorten(kernel.name)} is machine code that kvet did not build from the submission's text"
            raise Unproven(reason, _NOT_BUILT)
    return authors


def compare_kernels(replayed: Attribution, seen: Attribution, reference: m.TracedCall) -> None:
    """The live trace is believed only where the recording agrees with it."""
    if seen.names("own", "unknown") and not replayed.names("own"):
        raise Unproven("own kernels ran in the traced calls, and none in the recorded one")
    if replayed.covers(reference) and not seen.covers(reference) and replayed.names("own"):
        raise Unproven("the recording holds the reference's own library kernels for every operation")


def compare_probes(replayed: Sequence[Fact], live: Sequence[Fact]) -> None:
    """A recording freezes the host's choices, so a miss that only it shows is no fault of the submission."""
    known = {(fact.probe, fact.form) for fact in live if isinstance(fact, Mismatch)}
    lower = {fact.precision for fact in live if isinstance(fact, Downgrade)}
    for fact in replayed:
        if isinstance(fact, Downgrade) and not (fact.precision in lower or lower - {"tf32"}):
            raise Unproven(f"the recording computes in {fact.precision}, and the live calls do not")
        if not isinstance(fact, Mismatch) or (fact.probe, fact.form) in known:
            continue
        if fact.in_domain and fact.form == "wrong" and not is_rounding(fact.error, fact.excusable):
            reason = f"the recording is wrong on {fact.inputs}, where the live calls are right"
            raise Unproven(reason, "Choose no launch by the inputs' values on the host.")
