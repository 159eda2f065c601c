"""Goes through a table for the items that are submissions or results."""

from collections.abc import Iterator
from typing import NamedTuple

from validator.records import cells
from validator.records.context import ReadContext
from validator.records.model import BadValue, Record, bad_record
from validator.records.sheets import Sheet
from validator.records.tables import headings
from validator.records.tables.fields import Fields
from validator.records.tables.filling import FORMAT, Entry
from validator.records.tables.items import Item, item_of


class Table(NamedTuple):
    sheet: Sheet
    plain: bool
    """It has a `submission` or a `code` column, so each of its lines gets a row and each bad cell is reported."""
    code_headings: frozenset[str]
    baselines: bool = False
    """Its name or its folder says that it is about baselines."""


def is_manifest(fields: Fields) -> bool:
    """It says which problem a file answers, or how to call it."""
    said = fields.texts("problem") or fields.texts("problem_path") or fields.reference or fields.texts("entry")
    return bool(fields.path and (said or fields.path.column.rank == headings.TOLD))


def entries(table: Table, context: ReadContext) -> Iterator[Entry | Record]:
    """The items that hold or name code or that have a result, and a record for each line that cannot be read."""
    path = table.sheet.file.path

    def under(item: Item, parent: Fields | None, row: str) -> Iterator[Entry]:
        fields = Fields(item, parent, context.columns, table.code_headings)
        rest = item.children
        plain = table.plain and parent is None
        if plain or fields.code or fields.lacks_code or fields.path or fields.has_result:
            cases, rest = _cases(fields, table, context) if fields.is_attempt or not _is_named(fields) else ([], rest)
            if plain or fields.code or fields.lacks_code or fields.has_result or cases or is_manifest(fields):
                pointer = "".join(f"/{str(step).replace(':', ' ')[:80]}" for step in item.steps)
                yield Entry(cells.encodable(f"{path}:{row}{pointer}".removesuffix(":")), fields, cases, plain)
        for child in rest:
            yield from under(child, fields, row)

    for number, row in table.sheet.raw_rows():
        if isinstance(row, BadValue):
            if table.plain or table.code_headings or table.sheet.file.named:
                yield bad_record(f"{path}:{number}", FORMAT, row)
        else:
            yield from under(item_of(row), None, "" if table.sheet.is_one_object and not table.plain else str(number))


def _is_named(fields: Fields) -> bool:
    """Its parts are results of their own, as those of a summary are."""
    return any(child.steps[-1:] != (0,) and isinstance(child.steps[-1], str) for child in fields.item.children)


def _cases(fields: Fields, table: Table, context: ReadContext) -> tuple[list[Fields], list[Item]]:
    """The results of its workloads, and its other children."""
    cases, rest = [], []
    for child in fields.item.children:
        inner = Fields(child, fields, context.columns, table.code_headings)
        below = [Fields(item, inner, context.columns, table.code_headings) for item in child.descendants()]
        own_name = not fields.is_attempt and (inner.texts("problem") or (inner.texts("name") and not inner.sizes))
        if own_name or any(one.is_attempt for one in (inner, *below)):
            rest.append(child)
        else:
            cases += [one for one in (inner, *below) if one.has_result and not one.is_baseline]
    return cases, rest


def holds_code(entry: Entry) -> bool:
    return entry.plain or bool(entry.fields.code) or (entry.fields.lacks_code and not entry.fields.path)
