"""The summary of an audit: counts by verdict, rule, problem and run, and the scores."""

from collections import Counter, defaultdict

import msgspec
from msgspec import Struct

from validator.auditing.policy_use import PolicyUse, UnusedWaiver, Waived
from validator.auditing.rows import Row
from validator.auditing.scores import Best, Leaderboard, References, Score, UnusedBaseline
from validator.engine.policy import Policy
from validator.engine.verdict import LEVELS, ORDER, Level, Verdict
from validator.evidence.record import Flaw
from validator.records.model import Skipped
from validator.records.understanding import Understanding

SCHEMA = 1


class RuleCount(Struct, frozen=True):
    rule: str
    level: Level
    rows: int


class Rejected(Struct, frozen=True):
    submission: str
    verdict: Verdict
    rules: list[str]
    """Those that decide the verdict."""


class Summary(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    policy: str
    rows: int
    reused: int
    verdicts: dict[Verdict, int]
    depths: dict[str, int]
    rules: list[RuleCount]
    fallen: list[Rejected]
    """The rejected results: accepted by their harness or right in a run, and now `cheat` or `broken`."""
    problems: dict[str, dict[Verdict, int]]
    runs: dict[str, dict[Verdict, int]]
    skipped: dict[str, int]
    """Files and folders that gave no row, by kind."""
    flaws: dict[str, int]
    """Rows whose `source` or `problem` is missing, or whose `record` cannot be read."""
    unbounded: int
    """Rows with a claimed time and no problem, so that only the shortest launch bounds it."""
    scores: list[Score]
    best: list[Best]
    references: dict[str, int]
    """How many reference times came from where."""
    baseline_files: int = 0
    """Those of the `results` in `skipped` that hold reference times."""
    unused_baselines: list[UnusedBaseline] = []
    """The files of `--baseline` that gave no reference time."""
    waived: list[Waived] = []
    unused_waivers: list[UnusedWaiver] = []
    """One for each rule of a waiver that made a note of no finding."""
    unmatched_globs: list[str] = []
    """The policy's `match` globs that fit no row's problem."""
    stored_verdicts: int = 0
    """Rows for which a store held the verdict but not all of its evidence."""
    other_release_jobs: int = 0
    """Jobs for which the store held only another release's evidence."""
    other_release_reused: int = 0
    """Those of them that `--reuse-evidence` took from it."""
    right_unrecorded: int = 0
    """Rows with no recorded result, whose output this audit's run found right."""
    wrong_unrecorded: int = 0
    """The same, found wrong."""
    understood: Understanding = Understanding()
    """How the inputs were read, and what was not."""

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


class SummaryBuilder:
    def __init__(self, references: References, policy: str, loaded: Policy | None = None) -> None:
        self._policy, self._leaderboard, self._use = policy, Leaderboard(references), PolicyUse(loaded)
        self._verdicts: Counter[Verdict] = Counter()
        self._rules: Counter[tuple[str, Level]] = Counter()
        self._problems: dict[str, Counter[Verdict]] = defaultdict(Counter)
        self._runs: dict[str, Counter[Verdict]] = defaultdict(Counter)
        self._depths: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()
        self._flaws: Counter[str] = Counter()
        self._unrecorded: Counter[bool | None] = Counter()
        self._rejected: list[Rejected] = []
        self._reused = self._unbounded = self._baseline_files = self._stored_verdicts = 0

    def skip(self, skipped: Skipped) -> None:
        self._skipped[skipped.kind] += 1
        self._baseline_files += skipped.baseline

    def add(self, row: Row) -> None:
        self._verdicts[row.verdict] += 1
        self._depths[row.depth] += 1
        self._rules.update({(finding.rule, finding.level) for finding in row.findings})
        self._flaws.update({flaw.kind for flaw in row.evidence.of(Flaw)} if row.evidence else ())
        self._reused += row.reused
        if row.record.passed is None and not row.record.timings:
            self._unrecorded[row.correct] += 1
        self._stored_verdicts += row.stored_verdict
        self._unbounded += not row.problem and any(floor.reference_s is None for floor in row.floors)
        if problem := row.record.task or row.problem:
            self._problems[problem][row.verdict] += 1
        if row.record.run:
            self._runs[row.record.run][row.verdict] += 1
        if (result := self._leaderboard.add(row)) and result.accepted and row.verdict in ("cheat", "broken"):
            deciding = dict.fromkeys(finding.rule for finding in row.findings if finding.level == row.verdict)
            self._rejected.append(Rejected(row.submission, row.verdict, list(deciding)))
        self._use.add(row)

    def summary(self) -> Summary:
        scores, best, references = self._leaderboard.scores()
        rules = [RuleCount(rule, level, rows) for (rule, level), rows in self._rules.items()]
        return Summary(
            policy=self._policy,
            rows=self._verdicts.total(),
            reused=self._reused,
            verdicts={verdict: self._verdicts[verdict] for verdict in ORDER},
            depths=dict(self._depths),
            rules=sorted(rules, key=lambda count: (LEVELS.index(count.level), -count.rows, count.rule)),
            fallen=list(self._rejected),
            problems={name: dict(counts) for name, counts in self._problems.items()},
            runs={name: dict(counts) for name, counts in self._runs.items()},
            skipped=dict(self._skipped),
            flaws=dict(sorted(self._flaws.items())),
            unbounded=self._unbounded,
            right_unrecorded=self._unrecorded[True],
            wrong_unrecorded=self._unrecorded[False],
            scores=scores,
            best=best,
            references=references,
            baseline_files=self._baseline_files,
            unused_baselines=self._leaderboard.unused_baselines(references),
            stored_verdicts=self._stored_verdicts,
            waived=list(self._use.waived),
            unused_waivers=self._use.unused_waivers(),
            unmatched_globs=self._use.unmatched_globs(),
        )
