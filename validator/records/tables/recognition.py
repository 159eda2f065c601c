"""Decides whether a file is a table of records, from its start."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from validator.records import gemm, names, programs, sheets
from validator.records.context import ReadContext
from validator.records.files import Sample
from validator.records.sheets import Sheet
from validator.records.tables import headings
from validator.records.tables.entries import Table, is_manifest
from validator.records.tables.fields import Fields, text_of
from validator.records.tables.filling import Filler
from validator.records.tables.items import Item, item_of
from validator.records.understanding import Notes

_SURVEYED = 2000
"""How many items at the start of a file decide whether it holds records, and which columns hold code."""
_LONGEST_HEADING = 30
_NO_RECORDS = (
    {"source_hash", "verdict"},
    {"schema", "verdicts"},
    {"stages", "facts"},
    {"facts", "files"},
    {"nbformat"},
)
"""The columns of kvet's own output, and of a notebook."""


def recognise_told(sample: Sample, context: ReadContext) -> Table | None:
    """A table with a column that `--column` names is read as told, whichever harness wrote it."""
    if not context.columns or not (sheet := sheets.find(sample, bool)):
        return None
    present = {heading for fields in _survey(sheet, context) for heading in fields.item.cells}
    told = {meant for _, meant in context.columns if any(headings.is_meant(meant, one) for one in present)}
    context.told_found.update(told)
    return recognise_any(sample, context) if told and not gemm.recognise(sample, context) else None


def recognise_plain(sample: Sample, context: ReadContext) -> Table | None:
    sheet = sheets.find(sample, _is_plain)
    return _table(sheet, context) if sheet else None


def recognise_any(sample: Sample, context: ReadContext) -> Table | None:
    told = context.columns

    def accepts(columns: Collection[str]) -> bool:
        layout = headings.layout(tuple(columns), told)
        named = any(column.rank != headings.UNNAMED for column in layout.get("code", ()))
        if sample.suffix not in sheets.SUFFIXES:  # a line of prose has commas too
            return "time" in layout and len(columns) > 1 and max(map(len, columns)) < _LONGEST_HEADING
        return len(columns) > 1 and (named or bool(layout.keys() & {"time", "passed", "name", "problem"}))

    sheet = sheets.find(sample, _is_plain) or sheets.find(sample, accepts)
    if not sheet and (sample.objects or sample.suffix in sheets.SUFFIXES):
        sheet = sheets.find(sample, bool)
    return _table(sheet, context) if sheet else None


def _is_plain(columns: Collection[str]) -> bool:
    return "submission" in columns or "code" in columns


def _table(sheet: Sheet, context: ReadContext) -> Table | None:
    file = sheet.file
    if not file.named and any(signs <= set(sheet.columns) for signs in _NO_RECORDS):
        return None
    survey = list(_survey(sheet, context))
    codes = [fields.code for fields in survey if fields.code]
    rows = [fields for fields in survey if not fields.parent]
    values = [fields.item.cells.get(name) for fields in rows for name in ("submission", "code")]
    plain = _is_plain(sheet.columns) and not any(isinstance(value, tuple) for value in values)
    plain = plain and (file.named or not sheet.is_one_object or "submission" in sheet.columns)
    plain = plain and not any(name in ("code", "submission") for name, _ in context.columns)
    if plain and (not file.named or any(fields.code for fields in survey if fields.parent or "." in _heading(fields))):
        # A folder may hold any table with a column of one of these names, or a list of expected verdicts.
        if "verdict" in sheet.columns and not codes and not any(fields.time() for fields in rows):
            return None
        plain = any(programs.is_program(v) or programs.is_path(v, (".py", ".cu", ".json")) for v in values)
    only_problems = codes and all(programs.is_problem(text_of(code.value)) for code in codes)
    if only_problems and not file.named and not any(fields.has_result or fields.reference for fields in survey):
        return None
    if not (plain or codes or any(fields.has_result or is_manifest(fields) for fields in survey)):
        if quoted := next(filter(None, (fields.quoted_code for fields in survey)), None):
            context.notes.warn(
                file.path, "file", f"skipped, with kernels only in `{quoted}`", f"give --column code={quoted}"
            )
        return None
    stem = names.stem(file.path)
    baselines = not file.named and (
        names.folder_role(file.relative) == names.BASELINE or names.is_baselines(stem) or names.is_reference(stem)
    )
    table = Table(sheet, plain, _code_headings(survey), baselines)
    if plain:
        filler, held = Filler(sheet, replace(context, notes=Notes()), plain=True), table.code_headings
        sheets.refuse_if_ambiguous(
            sheet, lambda row: filler.own_time(Fields(item_of(row), None, context.columns, held))
        )
    return table


def _code_headings(survey: list[Fields]) -> frozenset[str]:
    """A column whose heading says nothing holds code only if most of its values are."""
    found = Counter(fields.code.column for fields in survey if fields.code)
    filled = {column: sum(bool(fields.item.cells.get(column.heading)) for fields in survey) for column in found}
    usual = (column for column in found if column.rank != headings.UNNAMED or 2 * found[column] >= filled[column])
    return frozenset(column.heading for column in usual)


def _heading(fields: Fields) -> str:
    return fields.code.column.heading if fields.code else ""


def _survey(sheet: Sheet, context: ReadContext) -> Iterator[Fields]:
    def under(item: Item, parent: Fields | None) -> Iterator[Fields]:
        yield (fields := Fields(item, parent, context.columns, ()))
        for child in item.children:
            yield from under(child, fields)

    rows = (item_of(row) for _, row in sheet.raw_rows() if isinstance(row, dict))
    return itertools.islice((fields for row in rows for fields in under(row, None)), _SURVEYED)
