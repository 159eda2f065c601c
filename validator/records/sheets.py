"""Streams rows of named cells from CSV, JSON lines or Parquet."""

import csv
import functools
import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from typing import Any

from validator.errors import UsageError
from validator.quantities import SECONDS
from validator.records import cells
from validator.records.files import File, Sample, json_values, open_text
from validator.records.model import Ambiguous, BadValue
from validator.records.names import WORDS

Cells = dict[str, Any]
Accepts = Callable[[Collection[str]], bool]

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
_HEADER_WITHIN = 30
_LONGEST_CELL = 16 << 20
# Columns that may hold a program, and so many lines.
_PROGRAMS = WORDS.code - {"submission", "kernel", "implementation", "impl"} | WORDS.answer
_TOTALS = ("total", "totals", "subtotal", "grand_total")


class Sheet:
    """`columns` and the keys of each row are in the form of `cells.column`."""

    def __init__(self, file: File, columns: Collection[str]) -> None:
        self.file = file
        self.columns = list(columns)
        self.is_one_object = False

    @property
    def mark(self) -> cells.Mark | None:
        """The decimal mark, unless the table leaves it open."""
        return "point"

    def rows(self, wanted: Collection[str] | None = None) -> Iterator[tuple[int, Cells | BadValue]]:
        """Each with its line or row number. Columns that are not `wanted` may be left out."""
        for number, row in self.raw_rows(wanted):
            yield number, {cells.column(key): cell for key, cell in row.items()} if isinstance(row, dict) else row

    def raw_rows(self, wanted: Collection[str] | None = None) -> Iterator[tuple[int, Cells | BadValue]]:
        """The keys of JSON and Parquet are as they were written, since they may be names."""
        for number, value in json_values(self.file.path):
            yield number, value if isinstance(value, dict | BadValue) else BadValue("it is not a JSON object")

    def first(self, count: int) -> list[Cells]:
        return [row for _, row in itertools.islice(self.rows(), count) if isinstance(row, dict)]


class _Parquet(Sheet):
    def raw_rows(self, wanted: Collection[str] | None = None) -> Iterator[tuple[int, Cells | BadValue]]:
        import pyarrow

        done = 0
        with _open_parquet(self.file.path) as table:
            names = [name for name in table.schema_arrow.names if wanted is None or cells.column(name) in wanted]
            for group in range(table.num_row_groups):
                end = done + table.metadata.row_group(group).num_rows
                try:
                    for batch in table.iter_batches(256, [group], names, use_threads=False):
                        for row in batch.to_pylist():
                            done += 1
                            yield done, row
                except (pyarrow.ArrowException, OSError, ValueError) as error:
                    for number in range(done + 1, end + 1):
                        yield number, BadValue(f"this part of the file is damaged ({str(error).splitlines()[0][:100]})")
                done = end


def _open_parquet(path: str) -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise UsageError(
            f"{path} is Parquet, which needs pyarrow: run pip install 'kernel-validator[parquet]'."
        ) from None
    try:
        # A buffer keeps a row group, which may be the whole export, from being read at once.
        return pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise BadValue(f"it is damaged Parquet ({str(error).splitlines()[0][:100]})") from None


class _Delimited(Sheet):
    def __init__(self, file: File, columns: Collection[str], delimiter: str, header_line: int) -> None:
        super().__init__(file, columns)
        self._delimiter = delimiter
        self._header_line = header_line

    @functools.cached_property
    def mark(self) -> cells.Mark | None:
        rows = self.first(500)
        marks = Counter(cells.mark_of(cell) for row in rows for cell in row.values() if len(cell) < 40)
        if marks["point"] or marks["comma"]:
            return "point" if marks["point"] >= marks["comma"] else "comma"
        commas = any("," in cell and cells.mark_of(cell.replace(",", "0,", 1)) for row in rows for cell in row.values())
        return None if commas or self._delimiter == ";" else "point"

    def raw_rows(self, wanted: Collection[str] | None = None) -> Iterator[tuple[int, Cells | BadValue]]:
        width = len(self.columns)
        while not self.columns[width - 1]:
            width -= 1
        for number, row in self._split():
            if isinstance(row, BadValue):
                yield number, row
            elif not any(cell.strip().strip("-") for cell in row) or self._is_no_data(row):
                continue
            elif any(cell.strip() for cell in row[len(self.columns) :]):
                yield number, BadValue(f"it has {len(row)} cells and the header has {width}")
            else:
                yield number, dict(zip(self.columns, row, strict=False))

    def _is_no_data(self, row: list[str]) -> bool:
        if row[0].startswith(("#", "```")) and not any(row[1:]) and not _holds_programs(self.columns[:1]):
            return True
        if cells.column(row[0][:100]) in _TOTALS:
            return True
        return len(row[0]) < 100 and all(cells.column(a[:100]) == b for a, b in zip(row, self.columns, strict=False))

    def _split(self) -> Iterator[tuple[int, list[str] | BadValue]]:
        if csv.field_size_limit() < _LONGEST_CELL:
            csv.field_size_limit(_LONGEST_CELL)
        again: deque[tuple[int, str]] = deque()
        taken: list[tuple[int, str]] = []
        with open_text(self.file.path) as stream:
            numbered = itertools.islice(enumerate(stream, 1), self._header_line, None)

            def lines() -> Iterator[str]:
                while line := again.popleft() if again else next(numbered, None):
                    taken.append(line)
                    yield line[1].replace("\0", "")

            while True:
                taken.clear()
                try:
                    row = next(csv.reader(lines(), delimiter=self._delimiter, strict=True, skipinitialspace=self._pads))
                except StopIteration:
                    return
                except csv.Error:
                    if _holds_programs(self.columns):
                        yield (
                            taken[0][0],
                            BadValue(f"a quote is not closed, so nothing up to line {taken[-1][0]} is read"),
                        )
                        continue
                    # A stray quote must not swallow the rows after it.
                    again.extendleft(reversed(taken[1:]))
                    row = [cell.strip().strip('"') for cell in taken[0][1].split(self._delimiter)]
                yield taken[0][0], row

    @functools.cached_property
    def _pads(self) -> bool:
        return not _holds_programs(self.columns)


def _holds_programs(columns: Collection[str]) -> bool:
    return any(_PROGRAMS.intersection(column.split("_")) for column in columns)


def refuse_if_ambiguous(sheet: Sheet, time_in: Callable[[Cells], float | None]) -> None:
    """Stops at a table that the user named, if most of its times need a flag. Otherwise each such row says so."""
    clear, doubts = 0, []
    for number, row in itertools.islice(sheet.rows(), 100 if sheet.file.named else 0):
        try:
            clear += isinstance(row, dict) and bool(time_in(row))
        except Ambiguous as error:
            doubts.append(f"{sheet.file.path}:{number}: {error}.")
        except BadValue:
            continue
    if len(doubts) > clear:
        raise UsageError(doubts[0])


def find(sample: Sample, accepts: Accepts) -> Sheet | None:
    """The table in a file, if it has columns that `accepts` takes. Titles may stand above a header."""
    if sample.data.startswith(b"PAR1"):
        with _open_parquet(sample.file.path) as table:
            columns = [cells.column(name) for name in table.schema_arrow.names]
        return _Parquet(sample.file, columns) if accepts(columns) else None
    if sample.is_source:
        return None
    if sample.objects:
        columns = list(dict.fromkeys(cells.column(key) for row in sample.objects for key in row))
        sheet = Sheet(sample.file, columns)
        sheet.is_one_object = len(sample.objects) == 1 and sample.suffix == ".json"
        return sheet if accepts(columns) else None
    if sample.suffix not in (*SUFFIXES, ".txt", ".tab", ".dat", ""):
        return None
    best: tuple[int, Sheet | None] = (0 if sample.suffix in SUFFIXES else 1, None)
    lines = sample.text[:65536].split("\n")
    for number, (line, below) in enumerate(itertools.pairwise([*lines[: _HEADER_WITHIN + 1], ""]), 1):
        for delimiter in ",;\t|":
            columns = _headings(line, delimiter)
            if (named := sum(map(bool, columns))) > best[0] and accepts(columns):
                units = _headings(below, delimiter)
                if has_units := _are_units(units):
                    columns = list(map(_with_unit, columns, [*units, *[""] * len(columns)]))
                best = (named, _Delimited(sample.file, columns, delimiter, number + has_units))
    return best[1]


def _headings(line: str, delimiter: str) -> list[str]:
    try:
        return list(map(cells.column, next(csv.reader([line[:4096]], delimiter=delimiter, skipinitialspace=True), [])))
    except csv.Error:
        return []


def _are_units(units: list[str]) -> bool:
    """The line under a header may give each column's unit. A row of data has a name or a figure in its first cell."""
    plain = all(re.fullmatch(r"[a-z_]{0,8}", unit) for unit in units)
    return plain and bool(SECONDS.keys() & set(units)) and units[0] in ("", "unit", "units", *SECONDS)


def _with_unit(column: str, unit: str) -> str:
    return f"{column}_{unit}" if unit in SECONDS and column.rpartition("_")[2] not in SECONDS else column
