"""Makes records of a table's entries, and joins those that hold only a result to their code."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from validator.records import names, programs
from validator.records.context import ReadContext
from validator.records.joining import Joined, Link
from validator.records.model import Record
from validator.records.reader import Reader
from validator.records.tables.entries import Table, entries, holds_code
from validator.records.tables.fields import Fields, text_of
from validator.records.tables.filling import FORMAT, Entry, Filler
from validator.records.tables.recognition import recognise_plain
from validator.records.understanding import Notes

_MOST_SHAPES = 1000
"""A longer table that names no source is not taken for one result."""


class _Loose(NamedTuple):
    """A result without code of its own."""

    record: Record
    joined: Joined | None


def read(found: list[Table], context: ReadContext) -> Iterator[Record]:
    elsewhere = context.remember_once(_results_for_held_code, found)
    for table in found:
        filler, has_loose = Filler(table.sheet, context, plain=table.plain), False
        for entry in entries(table, context):
            if isinstance(entry, Record):
                yield entry
            elif _is_about_a_baseline(table, entry):
                if entry.fields.code:
                    remedy = "name the file on the command line to audit it"
                    context.notes.warn(table.sheet.file.path, "record", "skipped as baselines", remedy)
            elif not holds_code(entry):
                has_loose = has_loose or _says_more(table, entry)
            elif record := filler.record(entry):
                yield from _with_results(record, elsewhere.get(entry.origin, []))
        if has_loose:
            yield from _joined_to_files(table, context)


def _is_about_a_baseline(table: Table, entry: Entry) -> bool:
    return table.baselines and not entry.fields.time("reference_time")


def _says_more(table: Table, entry: Entry) -> bool:
    """In a table that holds code, a verdict alone only sums up that code."""
    return not table.code_headings or bool(entry.fields.path or entry.cases or entry.fields.time())


def _loose(table: Table, context: ReadContext) -> Iterator[Entry]:
    return (
        entry
        for entry in entries(table, context)
        if isinstance(entry, Entry) and not holds_code(entry)
        if not entry.fields.is_baseline and not _is_about_a_baseline(table, entry)
    )


def _with_results(record: Record, results: list[_Loose]) -> Iterator[Record]:
    """Each timed result is a row. Of those that only give a verdict, as the events in a log do, the last counts."""
    timed = [result for result in results if result.record.timings]
    if not results or record.timings or not (timed or record.passed is None):
        yield record
        return
    for result, joined in timed or results[-1:]:
        choices = {**record.clues.choices, **result.clues.choices, "Results joined": joined.how if joined else ""}
        clues = structs.replace(record.clues, scores=result.clues.scores or record.clues.scores, choices=choices)
        facts = [*record.facts, *result.facts]
        yield structs.replace(record, origin=result.origin, facts=facts, timings=result.timings, clues=clues)


def _results_for_held_code(context: ReadContext, found: list[Table]) -> dict[str, list[_Loose]]:
    """By the origin of the record that holds their code."""
    context = replace(context, notes=Notes(), used=set())
    holding = [table for table in found if table.code_headings and not table.baselines]
    apart = [table for table in found if holding and not table.plain and any(_loose(table, context))]
    for table in holding if apart else ():
        for entry in entries(table, context):
            if isinstance(entry, Entry) and entry.fields.code:
                kernelbench = "class ModelNew" in text_of(entry.fields.code.value)
                context.sources.add_record(entry.origin, _link(table, entry.fields), kernelbench=kernelbench)
    results: dict[str, list[_Loose]] = defaultdict(list)
    for table in apart:
        for result in _join(table, _loose(table, context), context):
            if result.joined and result.joined.target.inline:
                results[result.joined.target.place].append(result)
    return results


def _link(table: Table, fields: Fields) -> Link:
    keys = [key for key in reversed(fields.item.keys) if names.key(key)]
    hints = [*fields.inherited("run"), *fields.inherited("maker"), *filter(None, [fields.gpu]), *keys]
    path = str(fields.path.value) if fields.path else next(filter(programs.is_path, keys), None)
    own = fields.inherited("name") or [key for key in keys[:1] if not key.isdecimal()]
    problems = [*fields.problems, *(key for key in keys if not key.isdecimal())]
    return Link(table.sheet.file, path, own, problems, fields.numbers, hints)


def _join(table: Table, loose: Iterable[Entry], context: ReadContext) -> Iterator[_Loose]:
    """Those that are joined to nothing come last. The rows of one source for several shapes become one result."""
    filler = Filler(table.sheet, context, plain=table.plain)
    groups: dict[object, tuple[Entry, Joined]] = {}
    lost: list[Entry] = []
    lost_records: list[Record] = []
    any_joined = False

    def take(entry: Entry, joined: Joined) -> Iterator[_Loose]:
        fields = entry.fields
        if fields.sizes and fields.has_result:
            key = (joined.target.place, fields.gpu, *fields.inherited("run"), *fields.inherited("maker"))
            groups.setdefault(key, (entry._replace(cases=[], grouped=True), joined))[0].cases.append(fields)
        else:
            yield _Loose(filler.result(entry, joined.target), joined)

    for entry in loose:
        if joined := context.sources.find(_link(table, entry.fields)):
            any_joined = True
            yield from take(entry, joined)
        elif len(lost) < _MOST_SHAPES:
            lost.append(entry)
        else:
            lost_records.append(filler.result(entry, None))
    one_result = not any_joined and not lost_records and _are_one_result([entry.fields for entry in lost])
    if one_result and (joined := context.sources.beside(table.sheet.file)):
        for entry in lost:
            yield from take(entry, joined)
        lost = []
    yield from (_Loose(filler.result(entry, joined.target), joined) for entry, joined in groups.values())
    yield from (_Loose(record, None) for record in (*(filler.result(entry, None) for entry in lost), *lost_records))


def _are_one_result(rows: list[Fields]) -> bool:
    """They name no file, and differ only in their shapes."""
    if len(rows) == 1:
        return not rows[0].path
    subjects = {(*fields.texts("problem"), *fields.texts("name"), *fields.texts("maker")) for fields in rows}
    return len(subjects) == 1 and all(fields.sizes and not fields.is_attempt for fields in rows)


def _joined_to_files(table: Table, context: ReadContext) -> Iterator[Record]:
    """A result whose code is not found gets a row if most of a table of times was joined, or the user named it."""
    file, found, timed = table.sheet.file, 0, False
    lost: list[Record] = []
    for record, joined in _join(table, (one for one in _loose(table, context) if _says_more(table, one)), context):
        if table.code_headings and not record.timings and not (joined and joined.how == "by path"):
            continue
        found, timed = found + bool(joined), timed or bool(record.timings)
        if not joined:
            lost.append(record)
        elif not joined.target.inline:
            record.clues.choices |= {"Code": "source files", "Results joined": joined.how}
            record.name, record.clues.listed = joined.target.place, not record.timings
            yield context.attach(record, joined.target.place)
    for record in lost:
        if file.named or (timed and found >= len(lost)):
            yield record.add_flaw("source", f"No source among the audited paths is known to belong to {record.origin}.")
        elif record.timings:
            remedy = "give the folder of their code too, or --column submission=HEADING for a column that names it"
            context.notes.warn(file.path, "timed result", "that no source could be joined to", remedy)


READER = Reader(FORMAT, recognise_plain, read, priority=30)
