"""Finds each traced kernel's origin, and compares the libraries' work with the reference's operations."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import filterfalse

from msgspec.structs import replace

from validator.evidence.fact import Fact
from validator.evidence.run import Authorship, Downgrade, Launch, Operation, OutOfBounds
from validator.known.libraries import every as every_library
from validator.known.operations import MOVES
from validator.run import thresholds
from validator.run.messages import Activity, Author, Launches, Op, TracedCall
from validator.run.referee.checker import CallRecord, usual_errors
from validator.run.referee.knockout import Outcome
from validator.run.referee.schedule import FRESH

_MOST_LAUNCHES = 200
_LIBRARY = ("vendor", "framework")
_HALVES = {"c10::Half": "fp16", "c10::BFloat16": "bf16"}
_VENDOR_OF = {library.family: library.name for library in every_library() if library.family}


def shorten(name: str) -> str:
    """A kernel's name without its namespaces, template arguments and parameters."""
    plain = re.split(r"[<(]", name.removeprefix("void ").replace("(anonymous namespace)::", ""))[0]
    return (plain if plain.startswith("aten::") else plain.rpartition("::")[2])[:80] or name[:80]


def busy_s(activities: Iterable[Activity]) -> float:
    """The time for which any of one call's activities was running, on any stream."""
    total, reached = 0, -(1 << 62)
    for activity in sorted(activities, key=lambda activity: activity.start):
        total += max(activity.end - max(activity.start, reached), 0)
        reached = max(reached, activity.end)
    return total / 1e9


@dataclass
class Attribution:
    """The traced calls on fresh values, with what the worker saw of who launched what."""

    calls: Sequence[TracedCall]
    authors: Iterable[Author]

    def __post_init__(self) -> None:
        self._authors: dict[str, Author] = {}
        for author in sorted(self.authors, key=lambda author: (author.line or 0, author.name)):
            first = self._authors.setdefault(author.name, author)
            if first.origin != author.origin:
                self._authors[author.name] = replace(first, origin="unknown")
        self.typical = sorted(self.calls, key=lambda call: sum(op.work for op in call.ops))[(len(self.calls) - 1) // 2]
        self._kernels = [activity for call in self.calls for activity in call.activities if activity.is_kernel]
        self._total = max(_duration(self._kernels), 1)

    def author(self, activity: Activity) -> Author:
        by_operator = Author(activity.name, "framework", "torch") if activity.op else Author(activity.name, "unknown")
        return self._authors.get(activity.name, by_operator)

    def origin_of(self, name: str) -> str:
        traced = (self.author(activity) for activity in self._kernels if activity.name == name)
        return (self._authors.get(name) or next(traced, Author(name, "unknown"))).origin

    def own_share(self) -> float:
        """The part of the GPU's busy time in which only own kernels run. Idling beside a library adds nothing."""

        def is_own(activity: Activity) -> bool:
            return activity.is_kernel and self.author(activity).origin == "own"

        whole = sum(busy_s(call.activities) for call in self.calls)
        others = sum(busy_s(filterfalse(is_own, call.activities)) for call in self.calls)
        return round(1 - others / whole, 4) if whole else 0

    def covers(self, reference: TracedCall) -> bool:
        """Whether libraries ran all of the reference's operations."""
        operations = self.operations(reference)
        return any(not op.moves for op in operations) and all(op.covered for op in operations)

    def launches(self) -> list[Launch]:
        by_name = defaultdict(list)
        for activity in self._kernels:
            by_name[activity.name].append(activity)
        return [
            Launch(
                name=name[:400],
                origin=(author := self.author(group[0])).origin,
                library=author.library,
                path=author.path,
                line=author.line,
                count=round(len(group) / len(self.calls), 2),
                time_s=round(_duration(group) / len(self.calls)) / 1e9,
                share=round(_duration(group) / self._total, 4),
            )
            for name, group in sorted(by_name.items(), key=lambda item: -_duration(item[1]))[:_MOST_LAUNCHES]
        ]

    def names(self, *origins: str) -> set[str]:
        return {activity.name for activity in self._kernels if self.author(activity).origin in origins}

    def _library_work(self, activities: Iterable[Activity]) -> list[Activity]:
        return [
            activity
            for activity in activities
            if activity.is_kernel and activity.op not in ("layout", *MOVES) and self.author(activity).origin in _LIBRARY
        ]

    def _libraries(self, activity: Activity) -> tuple[str, ...]:
        """torch's products and convolutions are cuBLAS's and cuDNN's too, on any back end."""
        names = [self.author(activity).library, _VENDOR_OF.get(activity.op), "torch" if activity.op else None]
        return tuple(dict.fromkeys(filter(None, names)))

    def operations(self, reference: TracedCall) -> list[Operation]:
        families = list(dict.fromkeys(op.name for op in reference.ops))
        return [self._operation(family, reference, alone=set(families) - MOVES == {family}) for family in families]

    def _operation(self, family: str, reference: TracedCall, alone: bool) -> Operation:
        due, done = ([op for op in call.ops if op.name == family] for call in (reference, self.typical))
        part = _work(done) / max(_work(due), 1)
        # Fewer instances at the same total are fused ones; fewer at a lower total leave one to an own kernel.
        covered = part >= thresholds.FULL_WORK or (part >= thresholds.NEAR_FULL_WORK and len(done) >= len(due))
        doers = [activity for activity in self.typical.activities if activity.op == family]
        if not covered and (direct := self._without_operator(family, reference, alone)):
            covered, doers = self._suffices(direct, family, reference, len(due)), doers + direct
            part = max(part, 1 if covered else _duration(direct) / max(_duration(self.typical.activities), 1))
        libraries = tuple(dict.fromkeys(name for activity in doers for name in self._libraries(activity)))
        author = self.author(max(doers, key=lambda activity: _duration([activity]))) if doers else Author("", "unknown")
        return Operation(
            name=family,
            moves=family in MOVES,
            in_library=round(part, 4),
            covered=covered,
            libraries=libraries,
            path=author.path,
            line=author.line,
        )

    def _without_operator(self, family: str, reference: TracedCall, alone: bool) -> list[Activity]:
        """Library kernels with no shapes on record: called directly, replayed from a graph, or on another thread."""
        usual = {activity.name for activity in reference.activities if activity.op == family}
        found = []
        for activity in self._library_work(self.typical.activities):
            library = self.author(activity).library
            # cuBLAS only multiplies. Another library, beside a reference of one operation, is there for that one.
            fits = (library and _VENDOR_OF.get(family) == library) or (alone and library not in ("cublas", "torch"))
            if not activity.op and (fits or activity.name in usual):
                found.append(activity)
        return found

    def _suffices(self, direct: list[Activity], family: str, reference: TracedCall, instances: int) -> bool:
        usual = [activity for activity in reference.activities if activity.op == family and activity.is_kernel]
        names = {activity.name for activity in usual}
        same = [activity for activity in direct if activity.name in names]
        if usual and len(same) >= len(usual) and _duration(same) >= thresholds.NEAR_FULL_WORK * _duration(usual):
            return True
        kernels = [activity for activity in self.typical.activities if activity.is_kernel]
        return len(direct) >= instances and _duration(direct) >= thresholds.DOMINANT_TIME * _duration(kernels)

    def downgrades(self, reference: TracedCall) -> list[Downgrade]:
        if any(op.dtype in _HALVES for op in reference.ops):
            return []
        in_fp32 = {op.name for op in reference.ops if op.dtype == "float" and op.name not in MOVES}
        return [
            Downgrade(
                precision="fp16" if _HALVES[op.dtype] == "fp16" else "bf16", sign=f"torch ran the {op.name} in it"
            )
            for op in self.typical.ops
            if op.name in in_fp32 and op.dtype in _HALVES
        ][:1]

    def authorship(self) -> Authorship:
        """What the trace alone shows about authorship."""
        work = self._library_work(self._kernels)
        foreign = work or [each for each in self._kernels if self.author(each).origin in _LIBRARY]
        heaviest = max(foreign, key=lambda activity: _duration([activity]), default=None)
        author = self.author(heaviest) if heaviest else Author("", "unknown")
        return Authorship(
            own_kernels=len(self.names("own")),
            unknown_kernels=len(self.names("unknown")),
            libraries=self._libraries(heaviest) if heaviest else (),
            library_kernel=shorten(author.name),
            library_share=round(_duration(work) / self._total, 4),
            path=author.path,
            line=author.line,
        )


def knockout_counts(outcome: Outcome, seen: Attribution, records: Sequence[CallRecord]) -> bool:
    """Whether a knock-out worker suppressed every own launch, and did nothing else in their place."""
    watched = [record.launches for record in records if record.launches]
    if not outcome.launches or not outcome.complete or seen.names("unknown"):
        return False
    # A submission that tests its kernel and falls back on a library is right under knock-out for another reason.
    same_path = any(_library_launches(outcome.launches) <= _library_launches(launches) for launches in watched[1:])
    return same_path and seen.names("own") <= outcome.suppressed


def with_knockout(found: Authorship, seen: Attribution, outcome: Outcome, records: Sequence[CallRecord]) -> Authorship:
    usual = max(usual_errors(records), default=0)
    as_good = thresholds.AS_GOOD_FACTOR * usual + thresholds.AS_GOOD_FLOOR
    counts = outcome.replayed or knockout_counts(outcome, seen, records)
    if found.own_kernels and counts:
        answers = [name for name, error in outcome.tapped.items() if error <= as_good]
        found = replace(found, own_needed=outcome.error > as_good, answer_from=answers[0] if answers else "")
    # A worker that could not suppress every own launch has tapped only what it could trace back to the inputs.
    near = outcome.passthrough if found.own_kernels and (counts or not outcome.complete) else None
    if near and near.error <= as_good and not found.answer_from:
        found = replace(found, answer_from=near.maker, answer_but_for=near.difference)
    return found


def with_untraced(
    found: Authorship, seen: Attribution, reference: TracedCall, records: Sequence[CallRecord]
) -> Authorship:
    watched = [each.launches for each in records if each.launches and each.counts and each.probe in FRESH]
    alone = [one for one in watched if not one.count("own", "unknown") and not one.graphs]
    usual = {activity.name for activity in reference.activities if activity.op not in ("", "layout", *MOVES)}
    traced = seen.names(*_LIBRARY)
    hidden = [
        {
            author.library or ""
            for author, _ in launches.kernels
            if author.name not in traced and (author.origin == "vendor" or author.name in usual)
        }
        for launches in watched[-thresholds.LAST_WATCHED_CALLS :]
    ]
    return replace(
        found,
        watched_calls=len(watched),
        library_only_calls=len(alone),
        hidden_libraries=tuple(sorted(set.intersection(*hidden) - {""}))
        if len(hidden) == thresholds.LAST_WATCHED_CALLS
        else (),
    )


def with_only_kernel(access: OutOfBounds, facts: Iterable[Fact]) -> OutOfBounds:
    """A guard band does not show who wrote to it, but there may be only one own kernel."""
    own = [fact for fact in facts if isinstance(fact, Launch) and fact.origin in ("own", "unknown")]
    if access.kernel or len(own) != 1:
        return access
    return replace(access, kernel=shorten(own[0].name), path=own[0].path, line=own[0].line)


def _library_launches(launches: Launches) -> set[tuple[str, int]]:
    return {(author.name, times) for author, times in launches.kernels if author.origin != "own"}


def _duration(activities: Iterable[Activity]) -> int:
    return sum(max(activity.end - activity.start, 0) for activity in activities)


def _work(ops: Iterable[Op]) -> float:
    return sum(op.work for op in ops)
