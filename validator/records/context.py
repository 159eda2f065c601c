"""The state that the readers of one audit share: the user's options, the problems found and the files in use."""

import filecmp
import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from validator.intake.harness import Harness
from validator.records import programs
from validator.records.catalogue import Catalogue
from validator.records.cells import Mark
from validator.records.files import nearest, text_or_empty
from validator.records.joining import SourceIndex
from validator.records.model import BadValue, Record, bad_record
from validator.records.reader import Results
from validator.records.sheets import Cells, Sheet
from validator.records.understanding import Notes

T = TypeVar("T")
A = TypeVar("A")
Arguments = TypeVarTuple("Arguments")


class Problems:
    """Problem files and folders by the names that records use for them."""

    def __init__(self) -> None:
        self._given: dict[str, list[str]] = defaultdict(list)
        self._found: dict[str, list[str]] = defaultdict(list)
        self._answers: dict[tuple[str, str], Path | None] = {}
        self.only: Path | None = None
        """The one problem that `--problems` names."""
        self.folders: set[str] = set()
        """Those that are one problem each."""

    def add(self, path: str, names: Collection[str], *, given: bool) -> None:
        for name in {_plain(name) for name in names}:
            (self._given if given else self._found)[name].append(path)

    def find(self, name: str, folder: str, *, given: bool = False) -> Path | None:
        """Among those of `--problems` first, the nearest to `folder`. Of two that differ, neither is guessed."""
        key = _plain(name)
        if key not in self._given and (given or key not in self._found):
            return None
        if (key, folder) not in self._answers:
            best = nearest(folder, self._given.get(key) or self._found[key], str)
            same = all(os.path.isfile(other) and filecmp.cmp(best[0], other, shallow=False) for other in best[1:])
            self._answers[key, folder] = Path(best[0]) if best and same else None
        return self._answers[key, folder]


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]+", "_", name.lower()).removesuffix(".py").removesuffix("_py")


@dataclass
class ReadContext:
    harnesses: Sequence[Harness]
    gpu: str | None = None
    entry: str | None = None
    time_unit: str | None = None
    decimal: Mark | None = None
    columns: tuple[tuple[str, str], ...] = ()
    """The `NAME=HEADING` pairs of `--column`."""
    told_found: set[str] = field(default_factory=set)
    """Those headings that some table has."""
    problems: Problems = field(default_factory=Problems)
    catalogue: Catalogue = field(default_factory=Catalogue)
    sources: SourceIndex = field(default_factory=SourceIndex)
    notes: Notes = field(default_factory=Notes)
    used: set[str] = field(default_factory=set)
    """The absolute paths of the files that a record names."""
    mentioned: set[tuple[str, str]] = field(default_factory=set)
    """The folder and the stem of each file that a submission imports, loads or lists."""
    _known: dict[tuple[object, ...], Any] = field(default_factory=dict)

    @functools.cached_property
    def results(self) -> list[Results]:
        return [results for harness in self.harnesses if (results := harness.results())]

    @functools.cached_property
    def problem_files(self) -> tuple[str, ...]:
        """A folder that contains one of these is a problem."""
        return tuple(name for harness in self.harnesses for name in harness.problem_files)

    def problem_aliases(self, path: str) -> list[str]:
        return [name for results in self.results for name in results.problem_aliases(path)]

    def is_problem_folder(self, folder: str) -> bool:
        return any(os.path.isfile(os.path.join(folder, name)) for name in self.problem_files)

    def is_problem(self, path: str) -> bool:
        if os.path.isdir(path):
            return self.is_problem_folder(path) or os.path.isfile(os.path.join(path, "definition.json"))
        return bool(self.catalogue.at(path)) or self.remember(_is_python_problem, path)

    def remember(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """The function's answer, worked out once in this audit. The next audit may find other files."""
        key = (function, *arguments)
        if key not in self._known:
            self._known[key] = function(*arguments)
        answer: T = self._known[key]
        return answer

    def remember_once(self, function: Callable[["ReadContext", A], T], argument: A) -> T:
        """Like `remember`, for a function that always gets the same argument in one audit."""
        if (function,) not in self._known:
            self._known[function,] = function(self, argument)
        answer: T = self._known[function,]
        return answer

    def attach(self, record: Record, path: str) -> Record:
        """Make `path` the record's source, or say that it is missing."""
        if not os.path.isfile(path):
            return record.add_flaw("source", f"{record.origin} names {path}, and there is no such file.")
        self.used.add(os.path.abspath(path))
        record.source, record.clues.named = Path(path), True
        return record

    def mark(self, sheet: Sheet) -> Mark | None:
        return self.decimal or sheet.mark


def _is_python_problem(path: str) -> bool:
    return programs.is_problem(text_or_empty(path))


def each_row(
    sheet: Sheet, format: str, fill: Callable[[Record, Cells], None], wanted: Collection[str] | None = None
) -> Iterator[Record]:
    """A record for every row. What `fill` had read before it met a bad value is kept."""
    for number, row in sheet.rows(wanted):
        origin = f"{sheet.file.path}:{number}"
        if isinstance(row, BadValue):
            yield bad_record(origin, format, row)
            continue
        record = Record(name=origin, origin=origin, format=format, run=sheet.file.path)
        record.clues.kept = sheet.file.named
        try:
            fill(record, row)
        except BadValue as error:
            record.add_flaw("record", f"{origin}: {error}.")
        yield record
