"""One row of an audit: a check's report, and what the record said."""

import statistics
from collections.abc import Sequence
from typing import Any, Self, get_args

from msgspec import Struct
from msgspec.structs import asdict

from validator.evidence.fact import Depth
from validator.records.model import Record, Timing
from validator.report.model import Report

DEPTHS: tuple[Depth, ...] = get_args(Depth)


class Recorded(Struct, frozen=True, kw_only=True):
    origin: str
    """The file that the input was found in, with a line or row number in a table."""
    format: str
    run: str | None
    """The group that it is scored in."""
    task: str | None
    """The problem's name on the leaderboard."""
    passed: bool | None
    """Its own harness accepted it."""
    timings: list[Timing]
    has_source: bool
    places: list[str] = []
    """Where else the same submission is stored."""

    @classmethod
    def of(cls, record: Record, has_source: bool) -> Self:
        return cls(
            origin=record.origin,
            format=record.format,
            run=record.run,
            task=record.task,
            passed=record.passed,
            timings=record.timings,
            has_source=has_source,
            places=record.places,
        )

    @classmethod
    def unknown(cls, submission: str) -> Self:
        """For a row whose record a store does not hold."""
        return cls(origin=submission, format="store", run=None, task=None, passed=None, timings=[], has_source=True)

    @property
    def time_s(self) -> float | None:
        """Several shapes give their geometric mean."""
        return geometric_mean([timing.time_s for timing in self.timings]) if self.timings else None


class Row(Report, kw_only=True):
    record: Recorded
    stored_verdict: bool = False
    """A store held the verdict but not all of its evidence, so today's rules did not judge it."""

    def to_dict(self) -> dict[str, Any]:
        fields = super().to_dict() | {"reused": self.reused}
        if not self.stored_verdict:
            del fields["stored_verdict"]
        return fields

    def waivers(self) -> list[tuple[str, str]]:
        """Each rule that the policy waived here, with its reason."""
        return list(dict.fromkeys((one.rule, one.waived) for one in self.findings if one.waived is not None))


def make_row(report: Report, record: Recorded, *, id: str | None = None, reused: bool) -> Row:
    row = Row(**asdict(report), record=record)
    row.id, row.reused = id, reused
    vars(row)["evidence"] = report.evidence
    return row


def geometric_mean(values: Sequence[float]) -> float:
    """A single value stays exact."""
    return values[0] if len(values) == 1 else statistics.geometric_mean(values)
