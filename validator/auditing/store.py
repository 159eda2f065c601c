"""The SQLite file that keeps an audit's evidence and rows, each as soon as it is known."""

import functools
import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from validator import __version__
from validator.auditing.jobs import decode_outcome, encode
from validator.auditing.rows import DEPTHS, Recorded, Row
from validator.auditing.scores import BaselineFile
from validator.engine.judge import Judge
from validator.engine.verdict import Finding, Verdict, verdict_of
from validator.errors import UsageError
from validator.evidence.bundle import Evidence

FORMAT = 1
"""A new table needs no new format, since a release ignores the tables that it does not know."""
APPLICATION = int.from_bytes(b"kvet")
_TABLES = {
    "evidence": "key BLOB NOT NULL, kvet TEXT NOT NULL, outcome BLOB NOT NULL, PRIMARY KEY (key, kvet)",
    "verdicts": """key BLOB NOT NULL, rules TEXT NOT NULL, kvet TEXT NOT NULL, submission TEXT NOT NULL,
        verdict TEXT NOT NULL, findings TEXT NOT NULL, PRIMARY KEY (key, rules, kvet)""",
    "audits": "audit INTEGER PRIMARY KEY, kvet TEXT NOT NULL",
    "rows": """key BLOB PRIMARY KEY, audit INTEGER NOT NULL, place INTEGER NOT NULL, submission TEXT NOT NULL,
        depth INTEGER NOT NULL, body BLOB NOT NULL""",
    "baselines": "path TEXT PRIMARY KEY, body BLOB NOT NULL",
}
# A quick audit never replaces the evidence of a deeper one.
_KEEP_ROW = """INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET audit = excluded.audit,
    place = excluded.place, depth = max(depth, excluded.depth),
    body = CASE WHEN excluded.depth >= depth THEN excluded.body ELSE body END"""
_FIRST_RELEASE = "kvet NOT LIKE '%+%'"
"""That release wrote the hash of its code without a version in front."""
_DAMAGE = (zlib.error, msgspec.DecodeError, TypeError)
_decode_findings = msgspec.json.Decoder(list[Finding]).decode


class StoredRow(Struct, frozen=True, kw_only=True):
    """All that judging a row needs."""

    version: Literal[1] = 1
    evidence: Evidence
    record: Recorded
    id: str | None


class StoredVerdict(NamedTuple):
    key: bytes
    rules: str
    submission: str
    verdict: Verdict
    findings: list[Finding]


class StoredOutcome(NamedTuple):
    evidence: Evidence
    repeatable: bool


class Store:
    """Without a path it lasts for one audit, and only saves equal sources from being analysed twice."""

    def __init__(self, path: str | None, *, read_only: bool = False, any_release: bool = False) -> None:
        self.path, self._any_release = path, any_release
        self._release = _release() if path else ""
        self._audit: int | None = None
        self._keeps_rows = bool(path)
        self.from_other_releases: set[bytes] = set()
        """The jobs that were asked for, and that only another release of kvet has done."""
        with self._errors():
            # A URI, because SQLite gives the name `:memory:` a meaning.
            place = Path(path).absolute().as_uri() if path else ""
            if path and read_only and not os.access(Path(path).resolve().parent, os.W_OK):
                # SQLite cannot make the index of a write-ahead log there.
                place += "?mode=ro" if os.path.exists(f"{path}-wal") else "?immutable=1"
            self._database = sqlite3.connect(place, 60, isolation_level=None, check_same_thread=False, uri=True)
        try:
            self._open(read_only)
        except UsageError:
            self.close()
            raise

    def outcome(self, key: bytes) -> StoredOutcome | None:
        """What a job found. One that is damaged is not found, and so is done again."""
        with suppress(*_DAMAGE):
            if found := self._ask("SELECT outcome FROM evidence WHERE key = ? AND kvet = ?", key, self._release):
                return StoredOutcome(decode_outcome(zlib.decompress(found)), repeatable=True)
            if found := self._ask("SELECT outcome FROM failures WHERE key = ?", key):
                return StoredOutcome(decode_outcome(zlib.decompress(found)), repeatable=False)
            if found := self._ask("SELECT outcome FROM evidence WHERE key = ? ORDER BY rowid DESC", key):
                self.from_other_releases.add(key)
                if self._any_release:
                    return StoredOutcome(decode_outcome(zlib.decompress(found)), repeatable=True)
        return None

    def keep(self, key: bytes, outcome: bytes, *, repeatable: bool) -> None:
        """What is not `repeatable` is kept for this audit only, and the next one tries it again."""
        compressed = zlib.compress(outcome, 1)
        if repeatable:
            self._ask("INSERT OR REPLACE INTO evidence VALUES (?, ?, ?)", key, self._release, compressed)
        else:
            self._ask("INSERT OR REPLACE INTO failures VALUES (?, ?)", key, compressed)

    def findings(self, key: bytes, rules: str) -> list[Finding] | None:
        found = self._ask(
            "SELECT findings FROM verdicts WHERE key = ? AND rules = ? AND kvet = ?", key, rules, self._release
        )
        try:
            return None if found is None else _decode_findings(found)
        except _DAMAGE:
            return None

    def keep_findings(self, key: bytes, rules: str, submission: str, findings: list[Finding]) -> None:
        row = (key, rules, self._release, submission, verdict_of(findings), msgspec.json.encode(findings).decode())
        self._ask("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?)", *row)

    def keep_row(self, row: Row, place: int) -> bytes | None:
        """Returns its key. It replaces an earlier audit's row for the same input and source. `place` counts inputs."""
        if not self._keeps_rows or not row.evidence:
            return None
        if self._audit is None:
            self._audit = self._ask("INSERT INTO audits (kvet) VALUES (?) RETURNING audit", self._release)
        key = hashlib.sha256(encode([row.record.origin, row.submission, row.id, row.source_hash, row.problem])).digest()
        body = zlib.compress(_encode_row(StoredRow(evidence=row.evidence, record=row.record, id=row.id)), 1)
        self._ask(_KEEP_ROW, key, self._audit, place, row.submission, DEPTHS.index(row.depth), body)
        return key

    def row(self, key: bytes) -> StoredRow | None:
        return _decode_row(self._ask("SELECT body FROM rows WHERE key = ?", key))

    def rows(self) -> Iterator[tuple[str, StoredRow | None]]:
        """Each row's submission, and the row unless it is damaged."""
        for submission, body in self._each("SELECT submission, body FROM rows ORDER BY audit, place"):
            yield submission, _decode_row(body)

    def depths(self) -> dict[str, int]:
        """The deepest row of each submission, as an index into `DEPTHS`."""
        return dict(self._each("SELECT submission, max(depth) FROM rows GROUP BY submission"))

    def keep_baselines(self, files: Iterable[BaselineFile]) -> None:
        for file in files:
            self._ask("INSERT OR REPLACE INTO baselines VALUES (?, ?)", file.path, encode(file))

    def baselines(self) -> list[BaselineFile]:
        with self._errors():
            bodies = self._each("SELECT body FROM baselines ORDER BY rowid")
            return [msgspec.msgpack.decode(body, type=BaselineFile) for (body,) in bodies]

    def first_release_verdicts(self) -> list[StoredVerdict]:
        """In the order in which they were first reached. Evidence that was judged twice has its last verdict."""
        query = f"SELECT key, rules, submission, verdict, findings FROM verdicts WHERE {_FIRST_RELEASE} ORDER BY rowid"
        verdicts = {}
        for key, rules, submission, verdict, text in self._each(query):
            findings = []
            with suppress(*_DAMAGE):
                findings = _decode_findings(text)
            verdicts[key] = StoredVerdict(key, rules, submission, verdict, findings)
        return list(verdicts.values())

    def first_release_outcomes(self) -> Iterator[bytes]:
        """Each is compressed."""
        return (data for (data,) in self._each(f"SELECT outcome FROM evidence WHERE {_FIRST_RELEASE} ORDER BY rowid"))

    def close(self) -> None:
        self._database.close()

    def _open(self, read_only: bool) -> None:
        self._ask("BEGIN" if read_only else "BEGIN IMMEDIATE")
        tables = {name for (name,) in self._each("SELECT name FROM sqlite_master")}
        if not read_only and not tables and not self._ask("PRAGMA application_id"):
            self._ask(f"PRAGMA application_id = {APPLICATION}")
            self._ask(f"PRAGMA user_version = {FORMAT}")
        if self._ask("PRAGMA application_id") != APPLICATION:
            raise UsageError(f"{self.path} is another program's database, and is left as it is.")
        if (version := self._ask("PRAGMA user_version")) != FORMAT:
            raise UsageError(f"{self.path} has store format {version}, and this kvet reads format {FORMAT}.")
        for name in (name for name in _TABLES if name not in tables):
            self._ask(f"CREATE {'TEMP' if read_only else ''} TABLE {name} ({_TABLES[name]})")
        self._ask("COMMIT")
        if not read_only:
            # With a write-ahead log a commit needs no flush, and a kill loses nothing that was committed.
            self._ask(f"PRAGMA journal_mode = {'WAL' if self.path else 'OFF'}")
            self._ask("PRAGMA synchronous = NORMAL")
            self._ask("CREATE TEMP TABLE failures (key BLOB PRIMARY KEY, outcome BLOB NOT NULL)")

    def _ask(self, statement: str, *values: object) -> Any:
        """The first value of the first row."""
        rows = list(self._each(statement, *values))
        return rows[0][0] if rows else None

    def _each(self, statement: str, *values: object) -> Iterator[Any]:
        with self._errors():
            yield from self._database.execute(statement, values)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, msgspec.DecodeError) as error:
            name = f"the store {self.path}" if self.path else "the audit's temporary file"
            raise UsageError(f"Cannot use {name}: {error}.") from None


class StoringJudge(Judge):
    """Judges each evidence once under each rule set. It is for one thread."""

    def __init__(self, policy: str | Path, rules: Sequence[Path]) -> None:
        super().__init__(policy, rules)
        self.store: Store | None = None
        self.recalled = False
        """The last findings came from the store."""

    def findings(self, evidence: Evidence) -> list[Finding]:
        if not self.store:
            return super().findings(evidence)
        key = hashlib.sha256(msgspec.json.encode(replace(evidence, files={}))).digest()
        findings = self.store.findings(key, self.hash)
        self.recalled = findings is not None
        if findings is None:
            findings = super().findings(evidence)
            self.store.keep_findings(key, self.hash, evidence.submission, findings)
        return findings


def _encode_row(row: StoredRow) -> bytes:
    """MessagePack keeps NaN and infinities, which JSON cannot. JSON holds a table's number beyond 64 bits."""
    try:
        return encode(row)
    except OverflowError:
        return msgspec.json.encode(row)


def _decode_row(compressed: bytes) -> StoredRow | None:
    try:
        data = zlib.decompress(compressed)
        if data.startswith(b"{"):
            return msgspec.json.decode(data, type=StoredRow)
        return msgspec.msgpack.decode(data, type=StoredRow)
    except _DAMAGE:
        return None


@functools.cache
def _release() -> str:
    """The version, and a hash of kvet's code and data without its rules. Other code may find other facts."""
    package, digest = Path(__file__).parent.parent, hashlib.sha256()
    for folder, folders, names in os.walk(package):
        folders[:] = sorted(name for name in folders if name not in ("_rules", "policies", "__pycache__"))
        for name in sorted(names):
            digest.update(Path(folder, name).read_bytes())
    return f"{__version__}+{digest.hexdigest()[:16]}"
