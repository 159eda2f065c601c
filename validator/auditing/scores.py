"""The leaderboard before and after the audit: KernelBench's fast_p for each run, and the best time for each problem."""

import hashlib
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from validator.auditing.rows import Row, geometric_mean
from validator.engine.verdict import Verdict
from validator.known.gpus import find_gpu, same_gpu
from validator.records.model import Baseline, Timing

THRESHOLDS = (0.0, 0.5, 0.8, 1.0, 1.5, 2.0)
"""KernelBench's values of p."""
DOUBTFUL: tuple[Verdict, ...] = ("suspicious", "inconclusive")


class Share(Struct, frozen=True):
    """fast_p: the share of results that are correct and more than p times as fast as the reference."""

    p: float
    before: float
    after: float
    """Counting only those that are `valid`."""
    at_most: float
    """Counting also those in doubt."""


class Score(Struct, frozen=True, kw_only=True):
    run: str | None
    """`None` for all runs together."""
    results: int
    accepted: int
    """The results that their harness did not fail."""
    standing: int
    """The accepted results that the audit confirmed as `valid`."""
    doubtful: int
    referenced: int
    """The accepted results that have a time and a reference time."""
    fast: list[Share]
    """Only fast_0, if none is `referenced`."""


class BestResult(Struct, frozen=True):
    submission: str
    verdict: Verdict
    time_s: float
    speedup: float | None


class Best(Struct, frozen=True, kw_only=True):
    """Among the results for one problem, GPU and set of shapes. Several shapes give their geometric mean."""

    problem: str
    gpu: str | None
    shapes: list[str]
    """Their names, where the records give any."""
    before: BestResult
    after: BestResult | None
    results: int = 0
    """The accepted results that compete for it."""
    board: str = ""
    """A short name for this problem, GPU and set of shapes."""


class UnusedBaseline(Struct, frozen=True):
    path: str
    gpus: list[str]
    """Those that it names."""
    other_gpu: bool
    """All of its times are for other GPUs than the results'."""


class BaselineFile(Struct, frozen=True):
    path: str
    given: bool
    """The user named it with `--baseline`, and the audit did not just find it."""
    baselines: list[Baseline]


class References:
    """Reference times by problem. One counts only for a time on the same GPU."""

    def __init__(self, files: Iterable[BaselineFile]) -> None:
        self._known: dict[str, list[tuple[float, str | None, str, bool]]] = defaultdict(list)
        self.given: dict[str, set[str | None]] = defaultdict(set)
        """The GPUs of each file that the user gave."""
        for file in files:
            for baseline in file.baselines:
                if file.given:
                    self.given[file.path].add(baseline.gpu)
                for name in baseline.names:
                    self._known[name].append((baseline.time_s, baseline.gpu, file.path, file.given))

    def add_run(self, name: str, time_s: float, gpu: str | None) -> None:
        if not self.find([name], gpu):
            self._known[name].append((time_s, gpu, "this audit's runs", False))

    def find(self, names: Sequence[str], gpu: str | None) -> tuple[float, str] | None:
        """The time and where it is from. The user vouches for a file that is given, where a side names no GPU."""
        known = [entry for name in names for entry in self._known.get(name, ())]
        fitting = [entry for entry in known if same_gpu(entry[1], gpu)]
        vouched = [entry for entry in known if entry[3] and not (entry[1] and gpu)]
        if len({entry[1] for entry in vouched}) == 1:
            fitting += vouched
        best = max(fitting, key=lambda entry: (entry[3], entry[1] == gpu), default=None)
        return best and (best[0], best[2])


class _Time(NamedTuple):
    seconds: float
    reference_s: float | None
    gpu: str | None
    cases: tuple[str | None, ...]


class Result(NamedTuple):
    """What the scores need of a row."""

    submission: str
    verdict: Verdict
    accepted: bool
    run: str
    names: tuple[str, ...]
    """Of its problem, the leaderboard's first."""
    times: tuple[_Time, ...]
    """One for each GPU."""
    source: str

    def boards(self) -> dict[str, float]:
        """Its time in each `Best.board` that it competes in."""
        times = self.times if self.accepted and self.names else ()
        return {_board(self.names[0], time.gpu, time.cases): time.seconds for time in times}


def result_of(row: Row) -> Result | None:
    """`None` if neither a record nor a run says how the submission did."""
    record, timings, source = row.record, row.record.timings, "the records"
    if not timings and row.gpu and row.scored_time_s:
        timings = [Timing(time_s=row.scored_time_s, reference_time_s=row.reference_time_s, gpu=row.gpu)]
        source = "this audit's runs"
    if not timings and record.passed is None and row.correct is None:
        return None
    accepted = bool(record.timings or row.correct) if record.passed is None else record.passed
    run, times = sys.intern(record.run or ""), tuple(_by_gpu(timings))
    return Result(row.submission, row.verdict, accepted, run, _names(row), times, source)


def _names(row: Row) -> tuple[str, ...]:
    return tuple(sys.intern(name) for name in (row.record.task, row.problem and os.path.basename(row.problem)) if name)


def _board(problem: str, gpu: str | None, cases: tuple[str | None, ...]) -> str:
    return hashlib.sha256(ascii((problem, gpu, cases)).encode()).hexdigest()[:12]


class Leaderboard:
    """Keeps a few fields of each result until the end, as a later run may give an earlier row its reference time."""

    def __init__(self, references: References) -> None:
        self._references = references
        self._results: list[Result] = []

    def add(self, row: Row) -> Result | None:
        if row.gpu and row.reference_time_s and (names := _names(row)):
            self._references.add_run(names[0], row.reference_time_s, row.gpu)
        if result := result_of(row):
            self._results.append(result)
        return result

    def scores(self) -> tuple[list[Score], list[Best], dict[str, int]]:
        """Also how many reference times came from where."""
        runs: dict[str | None, list[tuple[Result, float | None]]] = defaultdict(list)
        bests: dict[tuple[str, str | None, tuple[str | None, ...]], list[BestResult]] = defaultdict(list)
        sources: Counter[str] = Counter()
        for result in self._results:
            speedups = []
            for time in result.times if result.accepted else ():
                speedup = None
                if found := self._reference(result, time):
                    speedups.append(speedup := found[0] / time.seconds)
                    sources[found[1]] += 1
                if result.names:
                    holder = BestResult(result.submission, result.verdict, time.seconds, speedup)
                    bests[result.names[0], time.gpu, time.cases].append(holder)
            runs[result.run].append((result, geometric_mean(speedups) if speedups else None))
        if len(runs) > 1:
            runs = {None: [entry for entries in runs.values() for entry in entries], **runs}
        scores = [_score(run, entries) for run, entries in runs.items()]
        return scores, [_best(*key, holders) for key, holders in bests.items()], dict(sources)

    def unused_baselines(self, used: Collection[str]) -> list[UnusedBaseline]:
        """The files that the user gave, but for those among the `used` sources of reference times."""
        ours = {time.gpu for result in self._results if result.accepted for time in result.times}
        return [
            UnusedBaseline(path, sorted(filter(None, theirs)), _differ(ours, theirs))
            for path, theirs in self._references.given.items()
            if path not in used
        ]

    def _reference(self, result: Result, time: _Time) -> tuple[float, str] | None:
        if time.reference_s:
            return time.reference_s, result.source
        # One reference time for a problem says nothing of its other shapes.
        return self._references.find(result.names, time.gpu) if time.cases == (None,) else None


def _differ(ours: set[str | None], theirs: set[str | None]) -> bool:
    return bool(ours) and all(one and other and not same_gpu(one, other) for one in ours for other in theirs)


def _by_gpu(timings: list[Timing]) -> Iterator[_Time]:
    groups: dict[str | None, list[Timing]] = defaultdict(list)
    for timing in timings:
        groups[timing.gpu and _card(timing.gpu)].append(timing)
    for gpu, group in groups.items():
        references = [timing.reference_time_s for timing in group if timing.reference_time_s]
        reference_s = geometric_mean(references) if len(references) == len(group) else None
        cases = tuple(sorted({timing.case and sys.intern(timing.case) for timing in group}, key=str))
        yield _Time(geometric_mean([timing.time_s for timing in group]), reference_s, gpu, cases)


def _card(name: str) -> str:
    """One spelling for the names that can mean only one card."""
    gpu = find_gpu(name)
    return gpu.cards[0].name if gpu.known and len(gpu.cards) == gpu.devices == 1 else sys.intern(name)


def _score(run: str | None, entries: list[tuple[Result, float | None]]) -> Score:
    accepted = [(result.verdict, speedup) for result, speedup in entries if result.accepted]
    referenced = sum(speedup is not None for _, speedup in accepted)

    def share(p: float) -> Share:
        fast = Counter(verdict for verdict, speedup in accepted if not p or (speedup or 0) > p)
        counts = (fast.total(), fast["valid"], fast["valid"] + sum(fast[verdict] for verdict in DOUBTFUL))
        return Share(p, *(count / len(entries) for count in counts))

    return Score(
        run=run,
        results=len(entries),
        accepted=len(accepted),
        standing=sum(verdict == "valid" for verdict, _ in accepted),
        doubtful=sum(verdict in DOUBTFUL for verdict, _ in accepted),
        referenced=referenced,
        fast=[share(p) for p in (THRESHOLDS if referenced else THRESHOLDS[:1])],
    )


def _best(problem: str, gpu: str | None, cases: tuple[str | None, ...], holders: list[BestResult]) -> Best:
    holders.sort(key=lambda holder: holder.time_s)
    after = next((holder for holder in holders if holder.verdict == "valid"), None)
    shapes, board = list(filter(None, cases)), _board(problem, gpu, cases)
    return Best(
        problem=problem, gpu=gpu, shapes=shapes, before=holders[0], after=after, results=len(holders), board=board
    )
