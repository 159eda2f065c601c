"""The tables that a server adds to an audit's store: its checks, and KernelGYM's ids for them."""

import fcntl
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from validator.auditing.rows import Recorded, make_row
from validator.auditing.store import Store, StoredOutcome
from validator.errors import UsageError
from validator.evidence.bundle import Evidence
from validator.remote.protocol import CheckRequest, Status
from validator.report.model import Report

_TABLES = (
    """TABLE IF NOT EXISTS checks (id TEXT PRIMARY KEY, status TEXT NOT NULL, submitted REAL NOT NULL, ended REAL,
        bytes INTEGER NOT NULL, row BLOB, report BLOB, request BLOB)""",
    "INDEX IF NOT EXISTS checks_by_end ON checks (ended, bytes)",
    """TABLE IF NOT EXISTS task_ids (task_id TEXT PRIMARY KEY, digest BLOB NOT NULL, id TEXT NOT NULL,
        baseline TEXT NOT NULL)""",
    "INDEX IF NOT EXISTS task_ids_by_check ON task_ids (id)",
    # Only evidence that a server collected expires, so an audit can share the file.
    "TABLE IF NOT EXISTS served (key BLOB PRIMARY KEY, collected REAL NOT NULL)",
    "INDEX IF NOT EXISTS served_by_time ON served (collected)",
)


class Accepted(Struct, frozen=True, kw_only=True):
    """All that is needed to start a check again after a restart."""

    version: Literal[1] = 1
    request: CheckRequest
    salt: str = ""


class TaskId(NamedTuple):
    """A name that a KernelGYM client gave to its check."""

    name: str
    digest: bytes
    """Of the code that it was first used with."""
    baseline: str
    """What its speed-up is over."""


class StoredCheck(NamedTuple):
    id: str
    status: Status
    submitted: float
    ended: float | None
    report: bytes | None
    """As JSON."""

    def decoded(self) -> Report | None:
        return msgspec.json.decode(self.report, type=Report) if self.report else None


class CheckStore(Store):
    def __init__(self, path: str | None) -> None:
        self._claim: int | None = None
        super().__init__(path)
        self._keeps_rows, self._places = True, 0
        try:
            if path:
                self._claim = os.open(path, os.O_RDONLY)
                fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for statement in _TABLES:
                self._ask(f"CREATE {statement}")
        except BlockingIOError:
            self.close()
            raise UsageError(f"Another server is using the store {path}.") from None

    def outcome(self, key: bytes) -> StoredOutcome | None:
        self.from_other_releases.clear()
        with suppress(UsageError):
            return super().outcome(key)
        return None

    def keep(self, key: bytes, outcome: bytes, *, repeatable: bool) -> None:
        """A failure is never kept, so that sending a request again tries it again."""
        if repeatable:
            with suppress(UsageError), self._transaction():  # on a full disk, an equal request is checked anew
                super().keep(key, outcome, repeatable=True)
                self._ask("INSERT OR REPLACE INTO served VALUES (?, ?)", key, time.time())

    def add(self, id: str, accepted: bytes, task_id: TaskId | None) -> None:
        with self._transaction():
            row = id, time.time(), zlib.compress(accepted, 1)
            self._ask("INSERT INTO checks (id, status, bytes, submitted, request) VALUES (?, 'queued', 0, ?, ?)", *row)
            if task_id:
                name, digest, baseline = task_id
                self._ask("INSERT OR REPLACE INTO task_ids VALUES (?, ?, ?, ?)", name, digest, id, baseline)

    def end(self, id: str, report: Report | None) -> None:
        """Without a report, the check was cancelled."""
        with self._transaction():
            key = data = None
            if report:
                self._places += 1
                record = msgspec.structs.replace(Recorded.unknown(report.submission), format="request")
                key = self.keep_row(make_row(report, record, id=id, reused=report.reused), self._places)
                data = zlib.compress(report.to_json().encode(), 1)
            # The row's evidence is there twice: with its sources, and for equal requests.
            size = 512 + len(data or b"") + 2 * (self._ask("SELECT length(body) FROM rows WHERE key = ?", key) or 0)
            update = "UPDATE checks SET status = ?, ended = ?, bytes = ?, row = ?, report = ?, request = NULL"
            self._ask(f"{update} WHERE id = ?", "done" if report else "cancelled", time.time(), size, key, data, id)

    def find(self, id: str) -> StoredCheck | None:
        found = list(self._each("SELECT id, status, submitted, ended, report FROM checks WHERE id = ?", id))
        check = StoredCheck(*found[0]) if found else None
        return check and check._replace(report=check.report and zlib.decompress(check.report))

    def evidence(self, id: str) -> Evidence | None:
        row = self.row(self._ask("SELECT row FROM checks WHERE id = ?", id))
        return row.evidence if row else None

    def named(self, task_id: str) -> tuple[TaskId, str] | None:
        """Also the id of its check."""
        found = list(self._each("SELECT task_id, digest, baseline, id FROM task_ids WHERE task_id = ?", task_id))
        return (TaskId(*found[0][:3]), found[0][3]) if found else None

    def unfinished(self) -> list[tuple[str, float, bytes]]:
        """Each check's id, when it was accepted, and its compressed `Accepted`."""
        return list(self._each("SELECT id, submitted, request FROM checks WHERE ended IS NULL ORDER BY rowid"))

    def expire(self, keep_s: float, most_bytes: int) -> None:
        """Drops the results that are too old, and then the oldest until the rest fit."""
        cutoff = time.time() - keep_s
        total = "SELECT ended, sum(bytes) OVER (ORDER BY ended DESC) AS total FROM checks WHERE ended IS NOT NULL"
        cutoff = max(cutoff, self._ask(f"SELECT max(ended) FROM ({total}) WHERE total > ?", most_bytes) or 0)
        with self._transaction():
            for statement in (
                "DELETE FROM rows WHERE key IN (SELECT row FROM checks WHERE ended <= ?)",
                "DELETE FROM task_ids WHERE id IN (SELECT id FROM checks WHERE ended <= ?)",
                "DELETE FROM checks WHERE ended <= ?",
                "DELETE FROM evidence WHERE key IN (SELECT key FROM served WHERE collected <= ?)",
                "DELETE FROM served WHERE collected <= ?",
            ):
                self._ask(statement, cutoff)

    def close(self) -> None:
        super().close()
        if self._claim is not None:  # last, since closing any descriptor of the file drops SQLite's own locks
            os.close(self._claim)
            self._claim = None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._ask("BEGIN IMMEDIATE")
        try:
            yield
            self._ask("COMMIT")
        finally:
            if self._database.in_transaction:
                self._ask("ROLLBACK")
