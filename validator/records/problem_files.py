"""Finds problems: those that `--problems` names, and those under or around the audited paths."""

import itertools
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from validator.errors import UsageError
from validator.records import names, sources
from validator.records.context import ReadContext
from validator.records.files import File, Globs, Sample, ancestors, natural, walk

_HIGHEST = 4
_MOST_OUTSIDE = 20_000
"""How many files outside the audited paths are looked at."""


def add_given(path: str, context: ReadContext) -> None:
    if os.path.isfile(path) or context.is_problem_folder(path):
        context.problems.only = Path(path)
    elif not sum(_add(file, context, given=True) for file in walk(path, Globs(())) if isinstance(file, File)):
        raise UsageError(f"There is no problem in {path}.")


def add_above(paths: Sequence[str], exclude: Globs, seen: Collection[str], context: ReadContext) -> None:
    """`seen` are the absolute paths of the files that the audit has looked at."""
    files = (file for folder in _folders_above(paths) for file in walk(folder, exclude))
    for file in itertools.islice(files, _MOST_OUTSIDE):
        if isinstance(file, File) and os.path.abspath(file.path) not in seen:
            _add(file, context, given=False)


def add_python(file: File, context: ReadContext, *, given: bool) -> None:
    context.problems.add(file.path, [file.base, file.relative, *context.problem_aliases(file.path)], given=given)
    if context.is_problem(file.path) and (given or names.folder_role(file.relative) != names.EXAMPLE):
        context.catalogue.add(file.path, given=given)


def add_other(sample: Sample, context: ReadContext, *, given: bool) -> bool:
    """Whether the file makes its folder a problem, or defines one in a harness's own format."""
    file = sample.file
    if file.base in context.problem_files:
        context.problems.folders.add(file.folder)
        context.problems.add(file.folder or ".", [os.path.basename(os.path.abspath(file.folder))], given=given)
        context.catalogue.add(file.folder or ".", given=given)
        return True
    if titles := [name for results in context.results if (name := results.problem_name(sample)) is not None]:
        context.problems.add(file.path, titles, given=given)
        context.catalogue.add(file.path, titles, given=given)
    return bool(titles)


def _add(file: File, context: ReadContext, *, given: bool) -> bool:
    if not file.base.lower().endswith((".py", ".json", *context.problem_files)):
        return False
    try:
        sample = Sample(file)
    except OSError:
        return False
    is_python = sample.is_source and file.base not in context.problem_files
    if is_python and sources.classify(sample, context).kind == "problem":
        add_python(file, context, given=given)
        return True
    return add_other(sample, context, given=given)


def _folders_above(paths: Sequence[str]) -> Iterator[str]:
    """Those with a usual name. The search ends at the top of a git checkout, or at the working directory."""
    seen: set[str] = set()
    for folder in dict.fromkeys(path if os.path.isdir(path) else os.path.dirname(path) or "." for path in paths):
        for above in [os.path.normpath(folder), *ancestors(folder, _HIGHEST)]:
            if (place := os.path.abspath(above)) in seen:
                break
            seen.add(place)
            with suppress(OSError):
                found = (entry for entry in os.scandir(above) if entry.is_dir() and _holds_problems(entry.name))
                yield from sorted((os.path.normpath(entry.path) for entry in found), key=natural)
            if place == os.getcwd() or os.path.exists(os.path.join(place, ".git")):
                break


def _holds_problems(name: str) -> bool:
    words = [token for token in names.tokens(name) if not token.isdecimal()]
    return "".join(words) in names.WORDS.problem_folders
