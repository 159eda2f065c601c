"""Walks the given paths, and reads the start of each file."""

import fnmatch
import functools
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from validator.encoding import encoding_of
from validator.errors import UsageError
from validator.records.model import BadValue, Skipped, excluded
from validator.records.programs import SOURCE_SUFFIXES

HEAD = 4 << 20
"""How much of a file is searched for signs of a format."""
MAX_DOCUMENT = 256 << 20
"""The most that is read of a format that cannot be streamed."""

_ENCODING_SAMPLE = 1 << 16
_INPUTS = (*SOURCE_SUFFIXES, ".py.txt", ".json", ".jsonl", ".csv", ".tsv", ".parquet")
_TOOL_FOLDERS = {"__pycache__", "node_modules", "site-packages"}
_DIGITS = re.compile(r"(\d{1,30})")
T = TypeVar("T")


class File(NamedTuple):
    path: str
    """As it was given, or joined to the folder that was."""
    relative: str
    """Below that folder."""
    named: bool = False

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    @property
    def base(self) -> str:
        return os.path.basename(self.path)


class Globs:
    """A pattern matches a whole path, or any run of its parts below the folder that was given."""

    def __init__(self, patterns: Sequence[str]) -> None:
        plain = [re.sub(r"(^|/)\*\*/", r"\1*", pattern.removeprefix("./")).rstrip("/") for pattern in patterns]
        forms = [form for glob in plain for form in (glob, f"*/{glob}", f"{glob}/*", f"*/{glob}/*")]
        self._whole = re.compile("|".join(fnmatch.translate(glob + tail) for glob in plain for tail in ("", "/*")))
        self._part = re.compile("|".join(map(fnmatch.translate, forms)))
        self._any = bool(patterns)

    def __bool__(self) -> bool:
        return self._any

    def match(self, path: str, relative: str) -> bool:
        return self._any and bool(self._whole.match(path) or self._part.match(relative))


def walk(given: str, exclude: Globs, *, everything: bool = False) -> Iterator[File | Skipped]:
    """In an order that depends on the names alone. A link to a folder is not followed.

    With `everything`, only `exclude` skips: every folder is entered, and a link, a pipe or a device is a `File` too.
    """
    if not os.path.isdir(given):
        if not os.path.isfile(given):
            raise UsageError(
                f"{given} {'is neither a file nor a folder' if os.path.exists(given) else 'does not exist'}."
            )
        yield excluded(given) if exclude.match(given, given) else File(given, given, named=True)
        return
    pending = [""]
    while pending:
        below = pending.pop()
        folder = os.path.normpath(os.path.join(given, below))
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: natural(entry.name))
        except OSError as error:
            if not below:
                raise UsageError(f"Cannot read {given}: {error.strerror}.") from None
            yield File(folder, below)  # which fails to open, and so gets its row
            continue
        folders = []
        for entry in entries:
            path, relative = entry.path.removeprefix("./"), os.path.join(below, entry.name)
            if exclude.match(path, relative):
                yield excluded(path)
            elif not entry.is_dir(follow_symlinks=False):
                # A broken link gets a row, if its name says that it led to an input.
                if everything or os.path.isfile(path) or (not os.path.exists(path) and path.lower().endswith(_INPUTS)):
                    yield File(path, relative)
                else:
                    yield Skipped(path, "other", "a link to a folder or to nothing, a pipe or a device")
            elif not everything and _is_hidden_or_a_tools(entry):
                yield Skipped(path, "other", "a hidden folder or a tool's")
            else:
                folders.append(relative)
        pending += reversed(folders)


def _is_hidden_or_a_tools(folder: os.DirEntry[str]) -> bool:
    return folder.name.startswith(".") or folder.name in _TOOL_FOLDERS or os.path.exists(f"{folder.path}/pyvenv.cfg")


def natural(name: str) -> tuple[list[str | int], str]:
    return [int(part) if index % 2 else part for index, part in enumerate(_DIGITS.split(name))], name


def ancestors(path: str, count: int) -> list[str]:
    """The folders above a path, nearest first, relative if it is."""
    return [os.path.normpath(os.path.join(path, *[".."] * steps)) for steps in range(1, count + 1)]


def nearest(path: str, candidates: Sequence[T], place: Callable[[T], str]) -> list[T]:
    """The candidates that share the longest run of folders with `path`."""
    if len(candidates) < 2:
        return list(candidates)
    here = os.path.abspath(path)
    shared = [len(os.path.commonpath([here, os.path.abspath(place(candidate))])) for candidate in candidates]
    longest = max(shared)
    return [candidate for candidate, length in zip(candidates, shared, strict=True) if length == longest]


class Sample:
    """The start of one file, read once for all the readers that look at it."""

    def __init__(self, file: File) -> None:
        self.file = file
        with open(file.path, "rb") as stream:
            self.data = stream.read(HEAD)
        self.suffix = os.path.splitext(file.base)[1].lower()

    @functools.cached_property
    def text(self) -> str:
        """Empty for a binary file."""
        text = self.data.decode(encoding_of(self.data[:_ENCODING_SAMPLE]), "replace")
        return "" if text.count("\0", 0, 4096) > 4 else text.replace("\r\n", "\n").replace("\r", "\n")

    @functools.cached_property
    def objects(self) -> list[dict[str, Any]]:
        """The object of a JSON file, or the first few of a JSON array or of JSON lines."""
        if self.is_source or not re.search(r"^\s*[\[{]", self.text[:65536], re.MULTILINE):
            return []
        lines = [line for line in self.text.split("\n", 50)[:50] if re.match(r'\s*\{\s*"', line)]
        found = [value for line in lines if isinstance(value := _or_none(line), dict)]
        if len(found) > 1 or (found and self.suffix == ".jsonl") or not self.text.lstrip().startswith(("{", "[")):
            # A program may hold a line of JSON too.
            return found if self.suffix in (".jsonl", ".ndjson") or self.text.lstrip().startswith("{") else []
        try:
            whole = parse_json(self.text) if len(self.data) < HEAD else read_json(self.file.path)
        except BadValue:
            return found
        return [value for value in (whole[:50] if isinstance(whole, list) else [whole]) if isinstance(value, dict)]

    @property
    def is_source(self) -> bool:
        return self.file.base.lower().removesuffix(".txt").endswith(SOURCE_SUFFIXES)


def open_text(path: str) -> IO[str]:
    with open(path, "rb") as stream:
        encoding = encoding_of(stream.read(_ENCODING_SAMPLE))
    return open(path, encoding=encoding, errors="replace")


def parse_json(text: str) -> Any:
    # Python's own parser, because harnesses written in Python put NaN and Infinity in their files.
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}" if error.lineno > 1 else f"column {error.colno}"
        raise BadValue(f"it is not JSON ({error.msg.removesuffix(' at').lower()} at {place})") from None
    except (ValueError, RecursionError):
        raise BadValue("it is JSON that is nested too deeply or holds a huge number") from None


def read_text(path: str) -> str:
    try:
        if not Path(path).is_file():
            raise BadValue("there is no such file")
        with open_text(path) as stream:
            text = stream.read(MAX_DOCUMENT + 1)
    except OSError as error:
        raise BadValue(f"it cannot be read ({error.strerror})") from None
    if len(text) > MAX_DOCUMENT:
        raise BadValue("it is too large to read at once: write one record a line")
    return text


def text_or_empty(path: str) -> str:
    try:
        return read_text(path)
    except BadValue:
        return ""


def read_json(path: str) -> Any:
    return parse_json(read_text(path))


def json_values(path: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line (JSON lines) or position (an array). An invalid one is yielded as a `BadValue`."""
    with open_text(path) as stream:
        first = next((line.strip() for line in stream if line.strip()), "")
    if not isinstance(_or_none(first), dict) and first.startswith(("[", "{")):
        try:
            whole = read_json(path)
        except BadValue as error:
            if first in ("[", "{"):
                yield 1, error
                return
        else:
            yield from enumerate(whole if isinstance(whole, list) else [whole], 1)
            return
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip() and not line.startswith(("#", "//", "```")):
                try:
                    yield number, parse_json(line.lstrip("\ufeff").rstrip())
                except BadValue as error:
                    yield number, error


def _or_none(text: str) -> Any:
    try:
        return parse_json(text)
    except BadValue:
        return None
