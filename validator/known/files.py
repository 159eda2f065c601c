"""Reads this package's data files into typed records. A misspelt key fails here, with the file's name."""

import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

FOLDER = Path(__file__).parent
T = TypeVar("T")


def read(path: Path, kind: type[T], **more: str) -> T:
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8")) | more, kind)
    except (msgspec.ValidationError, tomllib.TOMLDecodeError) as error:
        raise ValueError(f"{path}: {error}") from None


def read_each(folder: Path, kind: type[T]) -> dict[str, T]:
    """One record for each file, which gives the record its `name`."""
    return {path.stem: read(path, kind, name=path.stem) for path in sorted(folder.glob("*.toml"))}


def by_word(lists: dict[str, str]) -> dict[str, str]:
    """The key of each word, in a table whose values are words with blanks between them."""
    return {word: key for key, words in lists.items() for word in words.split()}
