"""Turns the paths that a user gives into one record for each input, and a reason for each file that is skipped."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from validator.errors import UsageError
from validator.records import baselines, cells, gemm, names, problem_files, sheets, sources, untaken
from validator.records.context import ReadContext
from validator.records.files import File, Globs, Sample, read_json, walk
from validator.records.loose import LooseFiles, every_file_record
from validator.records.model import BadValue, Record, Skipped, bad_record, excluded
from validator.records.plan import Plan
from validator.records.reader import Reader
from validator.records.sources import Source
from validator.records.tables import reading, recognition
from validator.records.understanding import Notes, Understanding

_MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".so", ".o", ".pyc", ".safetensors", ".pt", ".gz", ".zip")


class Discovery:
    """The constructor looks into every file and reads every record, and so raises any `UsageError` before a row.

    Iterating reads the records again, and can be repeated. No source text is kept in memory.
    With `every_file` it looks into none: each is a submission, so no author can have one skipped or taken for a record.
    """

    def __init__(
        self,
        paths: Sequence[str],
        context: ReadContext,
        problems: Sequence[str] = (),
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        *,
        every_file: bool = False,
        submissions: Sequence[str] = (),
    ) -> None:
        self._context, self._include, self._exclude = context, Globs(include), Globs(exclude)
        self._roots = [os.path.normpath(path) for path in paths if os.path.isdir(path)]
        readers = [reader for results in context.results for reader in results.readers]
        readers += [gemm.READER, reading.READER]
        self._found: dict[Reader[Any], list[Any]] = {reader: [] for reader in sorted(readers, key=lambda r: r.priority)}
        self._loose = LooseFiles(context.problems.folders)
        self._entries: list[File] = []
        self._unreadable: list[Record] = []
        self._skipped: list[Skipped] = []
        self._others: list[tuple[File, tuple[str, str] | None]] = []
        """Each with the warning that it deserves, unless a record takes it."""
        self._seen: set[str] = set()
        self.baselines: list[str] = []
        """The files of reference times that were found."""
        for folder in problems:
            problem_files.add_given(folder, context)
        self._walk(paths, Globs(submissions), every_file)
        for file in self._loose.settle(context):
            problem_files.add_python(file, context, given=False)
            self._skipped.append(Skipped(file.path, "problem", "a problem"))
        for file, warning in self._others:
            if warning == untaken.ANSWER:
                context.sources.add_answer(file.path)
        if missing := [heading for _, heading in context.columns if heading and heading not in context.told_found]:
            raise UsageError(f"No table has the column {missing[0]} that --column names.")
        context.catalogue.look_further = lambda: problem_files.add_above(paths, self._exclude, self._seen, context)
        records = (item for item in self._filtered_items(context) if isinstance(item, Record))
        self._plan = None if every_file else Plan(records, context)
        self.rows: int = self._plan.rows if self._plan else sum(1 for _ in records)
        self.understanding: Understanding = context.notes.understanding()

    def __iter__(self) -> Iterator[Record | Skipped]:
        for item in self._filtered_items(replace(self._context, used=set(), notes=Notes())):
            if isinstance(item, Record) and self._plan:
                item = self._plan.apply(item)
            if isinstance(item, Record):
                item.places = list(map(cells.encodable, item.places))
                for field in ("name", "origin", "run", "task"):
                    if value := getattr(item, field):
                        setattr(item, field, cells.encodable(value))
            yield item

    def _walk(self, paths: Sequence[str], submissions: Globs, every_file: bool) -> None:
        # A file that is named is a submission, also when a folder that is given holds it.
        for given in sorted(paths, key=os.path.isdir):
            for file in walk(given, self._exclude, everything=every_file):
                if (place := os.path.abspath(file.name if isinstance(file, Skipped) else file.path)) in self._seen:
                    continue
                self._seen.add(place)
                if isinstance(file, Skipped):
                    self._skipped.append(file)
                elif every_file:
                    self._entries.append(file)
                elif submissions.match(file.path, file.relative):
                    self._loose.add(Source(file, "submission", sure=True))
                else:
                    self._look(file)

    def _filtered_items(self, context: ReadContext) -> Iterator[Record | Skipped]:
        for item in self._items(context):
            if isinstance(item, Record) and context.problems.only and (item.source or item.code) and not item.problem:
                item.problem, item.problem_code = context.problems.only, None
            yield self._filtered(item) if isinstance(item, Record) else item

    def _look(self, file: File) -> None:
        if not file.named and file.base.lower().endswith(_MEDIA):
            self._add_other(file, None)
            return
        try:
            sample = Sample(file)
            if not sample.is_source and self._recognise(sample):
                return
            self._classify(sample)
        except (OSError, BadValue, UsageError) as error:
            why = f"it cannot be read ({error.strerror})" if isinstance(error, OSError) else error
            if file.named:
                raise error if isinstance(error, UsageError) else UsageError(f"{file.path}: {why}.") from None
            self._unreadable.append(bad_record(file.path, "unknown", str(why).removeprefix(f"{file.path} ")))

    def _recognise(self, sample: Sample) -> bool:
        if self._add_results(sample, reading.READER, recognition.recognise_told(sample, self._context)):
            return True
        return any(self._add_results(sample, one, one.recognise(sample, self._context)) for one in self._found)

    def _add_results(self, sample: Sample, reader: Reader[Any], found: object) -> bool:
        if found is not None:
            self._found[reader].append(found)
            self._skipped.append(Skipped(sample.file.path, "results", f"read as {reader.format} records"))
        return found is not None

    def _classify(self, sample: Sample) -> None:
        """Classifies a file that is neither a plain table nor a harness's results."""
        file, context = sample.file, self._context
        if sample.is_source and (file.named or file.base not in context.problem_files):
            self._loose.add(Source(file, "submission", sure=True) if file.named else sources.classify(sample, context))
        elif not file.named and problem_files.add_other(sample, context, given=False):
            self._skipped.append(Skipped(file.path, "problem", "a problem"))
        elif any(results.is_submission(sample) for results in context.results):
            self._loose.add(Source(file, "submission", sure=file.named))
        elif not file.named and baselines.recognise(sample, context):
            self.baselines.append(file.path)
            self._skipped.append(Skipped(file.path, "results", "reference times", baseline=True))
        elif self._add_results(sample, reading.READER, recognition.recognise_any(sample, context)):
            pass
        elif not file.named:
            self._add_other(file, sample)
        elif sample.suffix in (*sheets.SUFFIXES, ".log", ".xlsx", ".xls", ".ods", ".gz", ".zip"):
            if not sample.data.strip():
                raise UsageError(f"{file.path} is empty.")
            raise UsageError(
                f"{file.path} holds no results that kvet reads: a table is plain CSV, JSON or Parquet with code, "
                "paths or times. --column NAME=HEADING says which column holds what."
            )
        else:
            if untaken.warning(file, sample) == untaken.DAMAGED and '"sources"' not in sample.text:
                read_json(file.path)  # which says where it is damaged
            self._loose.add(Source(file, "submission", sure=True))

    def _add_other(self, file: File, sample: Sample | None) -> None:
        self._others.append((file, None if names.role(file.relative) else untaken.warning(file, sample)))

    def _items(self, context: ReadContext) -> Iterator[Record | Skipped]:
        for reader, found in self._found.items():
            for record in reader.read(found, context):
                clues = record.clues
                clues.collection = clues.collection or re.sub(r":\d+$", "", record.origin)
                clues.folder = clues.folder or os.path.dirname(clues.collection)
                if reader is reading.READER:
                    self._loose.describe(record, context)
                else:
                    clues.choices["Code"] = f"{reader.format} records"
                    if record.timings:
                        clues.choices.setdefault("Times", f"as {reader.format} records give them")
                yield self._loose.with_parts(record, context)
        yield from self._unreadable
        yield from (every_file_record(file, context) for file in self._entries)
        yield from self._loose.items(context)
        yield from (skipped for skipped in self._skipped if os.path.abspath(skipped.name) not in context.used)
        for file, warning in self._others:
            if os.path.abspath(file.path) not in context.used:
                if warning:
                    context.notes.warn(file.path, "file", *warning)
                yield Skipped(file.path, "other", "neither source nor results")

    def _filtered(self, record: Record) -> Record | Skipped:
        if not self._include and not self._exclude:
            return record
        names = [record.name, str(record.source or record.name)]
        if any(self._exclude.match(name, self._relative(name)) for name in names):
            return excluded(record.name)
        names.append(record.origin.rpartition(":")[0] or record.origin)
        if self._include and not any(self._include.match(name, self._relative(name)) for name in names):
            return Skipped(record.name, "excluded", "it matches no --include")
        return record

    def _relative(self, path: str) -> str:
        return next((path.removeprefix(root + os.sep) for root in self._roots if path.startswith(root + os.sep)), path)
