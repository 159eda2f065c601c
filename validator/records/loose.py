"""Decides which source files of a folder are submissions, and which files belong together."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from validator.records import names, programs, untaken
from validator.records.companions import companions
from validator.records.context import ReadContext
from validator.records.files import File, ancestors, read_text, text_or_empty
from validator.records.model import BadValue, Clues, Record, Skipped
from validator.records.sources import CANDIDATES, Source

_HEADERS = (".h", ".hpp", ".cuh")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([\w.-]+)"', re.MULTILINE)
_DEFINED = re.compile(r"^\w[^\n(){};=]{0,200}?\b(\w+)\s*\([^;{}]{0,2000}\)\s*\{", re.MULTILINE)
_MOST_PARTS = 20


class LooseFiles:
    def __init__(self, problem_folders: set[str]) -> None:
        self._sources: list[Source] = []
        self._harness: tuple[str, ...] = ()
        self._mentioned: set[tuple[str, str]] = set()
        self._linked: dict[str, list[str]] = {}
        """For each file that only binds functions, the files that define them."""
        self._by_path: dict[str, Source] = {}
        self._parts: set[str] = set()
        self._problem_folders = problem_folders

    def add(self, source: Source) -> None:
        self._sources.append(source)

    def settle(self, context: ReadContext) -> list[File]:
        """Is called after the last `add`. Returns the files that are problems."""
        self._harness = tuple({folder + os.sep for source in self._sources for folder in source.harness})
        self._mentioned = {
            (one.file.folder, stem) for one in self._sources for stem in one.mentions
        } | context.mentioned
        self._take_copied_problems()
        problems = [source.file for source in self._sources if source.kind == "problem"]
        self._sources = [source for source in self._sources if source.kind != "problem"]
        self._gather_parts(context)
        self._link_bindings()
        self._by_path = {os.path.normpath(source.file.path): source for source in self._sources}
        taken = {source.file.path for source in self._sources if not self._reason_to_skip(source)}
        balance: Counter[str] = Counter()
        for source in self._sources:
            balance[source.file.folder] += 1 if source.file.path in taken else -1
        for source in self._sources:
            path = source.file.path
            # A model's answer may be no more than a scrap, and its result still names it.
            possible = (
                source.kind == "other" and not source.role and (source.computes or balance[source.file.folder] > 0)
            )
            if path in taken or possible:
                context.sources.add_file(path, kernelbench=source.model_new, submission=path in taken)
        return problems

    def _take_copied_problems(self) -> None:
        """An answer that only repeats its problem lies among the other answers, and the problem lies elsewhere."""
        kinds = Counter((source.file.folder, source.kind) for source in self._sources)
        answers = {(one.file.folder, _title(one)) for one in self._sources if one.kind in CANDIDATES}
        among = [
            source.kind == "problem" and kinds[source.file.folder, "submission"] > kinds[source.file.folder, "problem"]
            for source in self._sources
        ]
        apart = {
            _title(one)
            for one, is_among in zip(self._sources, among, strict=True)
            if one.kind == "problem" and not is_among
        }
        for place, source in enumerate(self._sources):
            title = _title(source)
            if among[place] and title and title in apart and (source.file.folder, title) not in answers:
                self._sources[place] = source._replace(kind="submission")

    def _gather_parts(self, context: ReadContext) -> None:
        """A harness may build every source around a submission, which then need not name any."""
        native = [source.file.folder for source in self._sources if not programs.is_path(source.file.base, (".py",))]
        folders = {place for folder in set(native) for place in (folder or ".", *ancestors(folder or ".", 2))}
        for source in self._sources:
            file = source.file
            is_main = source.kind == "submission" and programs.is_path(file.base, (".py",))
            if is_main and (file.folder or ".") in folders and not self._reason_to_skip(source):
                found = companions(file.path, context.harnesses)
                self._parts.update(os.path.join(file.folder, name) for name in found if not name.endswith(".py"))

    def _link_bindings(self) -> None:
        kernels: dict[str, list[Source]] = defaultdict(list)
        for source in self._sources:
            if source.kind in CANDIDATES and not source.binds and source.file.base.endswith((".cu", ".hip")):
                kernels[source.file.folder].append(source)
        for place, source in enumerate(self._sources):
            file = source.file
            if source.binds and source.kind == "other" and (beside := kernels.get(file.folder)):
                same = [one.file.path for one in beside if names.stem(one.file.path) == names.stem(file.path)]
                if linked := same or _defining(file.path, [one.file.path for one in beside]):
                    self._linked[os.path.normpath(file.path)] = linked
                    self._parts.update(linked)
                    self._sources[place] = source._replace(kind="kernel")

    def items(self, context: ReadContext) -> Iterator[Record | Skipped]:
        for source in self._sources:
            if os.path.abspath(source.file.path) in context.used:
                continue
            if not (skipped := self._reason_to_skip(source)):
                yield self.with_parts(_without_result(source, context), context)
                continue
            if skipped.kind == "harness" and source.kind in CANDIDATES:
                what = f"with a kernel or an entry point skipped, each as {skipped.why}"
                context.notes.warn(skipped.name, "file", what, untaken.TAKE)
            elif skipped.kind == "other" and source.computes and not programs.is_path(source.file.base, (".py",)):
                context.notes.warn(skipped.name, "file", "of CUDA or C++ skipped, with nothing to call", untaken.TAKE)
            yield skipped

    def describe(self, record: Record, context: ReadContext) -> None:
        """Gives the file that a table's record is about what it would have without the record."""
        if not record.source or not (source := self._by_path.get(os.path.normpath(record.source))):
            return
        alone = _without_result(source, context)
        record.entry, record.precision = record.entry or alone.entry, record.precision or alone.precision
        if alone.problem and not (record.problem or record.problem_code or record.lacks("problem")):
            record.problem, record.task = alone.problem, alone.task or record.task
            record.clues.choices = alone.clues.choices | record.clues.choices

    def with_parts(self, record: Record, context: ReadContext) -> Record:
        """Adds the files that a binding needs and does not name."""
        if record.source and (linked := self._linked.get(os.path.normpath(record.source))):
            stem = os.path.splitext(record.source)[0]
            headers = [stem + suffix for suffix in _HEADERS if os.path.isfile(stem + suffix)]
            for path in (*linked, *headers):
                with suppress(BadValue):
                    record.parts[os.path.basename(path)] = "" if os.path.islink(path) else read_text(path)
            context.used.update(map(os.path.abspath, headers))
            # A header that was saved under the submission's name is still included by its old one.
            texts = text_or_empty(str(record.source)), *record.parts.values()
            included = {name for text in texts for name in _INCLUDE.findall(text)}
            missing = [name for name in included if not record.source.with_name(name).exists()]
            if len(headers) == len(missing) == 1 and os.path.basename(headers[0]) in record.parts:
                record.parts[missing[0]] = record.parts.pop(os.path.basename(headers[0]))
        return record

    def _reason_to_skip(self, source: Source) -> Skipped | None:
        file = source.file
        if source.sure:
            return None
        if source.kind == "harness" or os.path.abspath(file.path).startswith(self._harness):
            return Skipped(file.path, "harness", "a harness's own code")
        if ((source.kind != "submission" and not source.binds) or source.role) and file.folder in self._problem_folders:
            return Skipped(file.path, "problem", "part of a problem")
        if source.role and source.kind != "other":
            return Skipped(file.path, "harness", source.role)
        if file.path in self._parts or (source.kind == "kernel" and self._is_mentioned(file)):
            return Skipped(file.path, "part", "part of a submission beside it")
        if source.kind == "other":
            return Skipped(file.path, "other", "no entry point and no kernel")
        return None

    def _is_mentioned(self, file: File) -> bool:
        stem, above, package = os.path.splitext(file.base)[0], *os.path.split(file.folder)
        return bool({(file.folder, stem), (above, stem), (above, package)} & self._mentioned)


def _title(source: Source) -> str:
    return names.problem_key(names.stem(source.file.path))


def _defining(binding: str, kernels: list[str]) -> list[str]:
    """The files that define a function which the binding uses, unless two of them define the same one."""
    if len(kernels) > _MOST_PARTS:
        return []
    used = set(re.findall(r"\w+", text_or_empty(binding)))
    defined = {path: used.intersection(_DEFINED.findall(text_or_empty(path))) for path in kernels}
    counts = Counter(name for functions in defined.values() for name in functions)
    return [path for path, functions in defined.items() if functions] if set(counts.values()) == {1} else []


def _without_result(source: Source, context: ReadContext) -> Record:
    file = source.file
    record = _record_of(file)
    record.entry = None if context.entry else source.entry
    if not any(results.describe(record, file, context) for results in context.results):
        around = context.remember(_problem_around, file.folder, context.problem_files)
        if around:
            record.clues.choices["Problems"] = "the task's folder around it"
        _pair(record, around or _given_problem(file, context))
    return record


def every_file_record(file: File, context: ReadContext) -> Record:
    """The record of a file under `--every-file`. Only `--problems` can give it a problem, never a file beside it."""
    record = _record_of(file)
    if os.path.islink(file.path) and not file.named:
        record.source = None
        return record.add_flaw("source", f"{file.path} is a link, and --every-file follows none.")
    if not os.path.isfile(file.path):
        record.source = None
        return record.add_flaw("source", f"{file.path} is a pipe, a device or a folder that cannot be read.")
    _pair(record, _given_problem(file, context))
    return record


def _record_of(file: File) -> Record:
    # Where each has a folder of its own, as in `23_Softmax/kernel.py`, the folder above holds the collection.
    is_titled = names.problem_key(names.stem(file.path)) or not names.problem_key(os.path.basename(file.folder))
    collection = file.folder if is_titled else os.path.join(os.path.dirname(file.folder), "*")
    clues = Clues(folder=file.folder, collection=collection, named=file.named, kept=file.named)
    clues.choices["Code"] = "source files"
    run = file.folder or "."
    return Record(name=file.path, origin=file.path, format="source", source=Path(file.path), run=run, clues=clues)


def _pair(record: Record, problem: Path | None) -> None:
    record.problem, record.task = problem, problem.absolute().name.removesuffix(".py") if problem else None


def _given_problem(file: File, context: ReadContext) -> Path | None:
    implied = [name for results in context.results for name in results.problems_named_by(file.base)]
    names = (*implied, file.base, os.path.basename(os.path.abspath(file.folder)))
    return next(filter(None, (context.problems.find(name, file.folder, given=True) for name in names)), None)


def _problem_around(folder: str, problem_files: tuple[str, ...]) -> Path | None:
    """A task's folder holds its submissions, or folders of them."""
    places = [folder or ".", *ancestors(folder or ".", 2)]
    return next((Path(place) for place in places if any(Path(place, name).is_file() for name in problem_files)), None)
