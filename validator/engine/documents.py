"""Strict YAML. Every value keeps its line, no tag is run, no key comes twice, and aliases cannot multiply a file."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from validator.engine.faults import unknown_name
from validator.errors import UsageError
from validator.intake.text import NotText, decode, read_bytes

LARGEST, DEEPEST = 1 << 20, 20
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "false": False}
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9][0-9_]{0,40}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|\.?(?:inf|nan))")
_QUOTE = " Put the whole value in single quotes, and double any inside it."
_HINTS = (
    (r"^ *\t", " Indent with spaces, not tabs."),
    (r"^```", " Remove the Markdown fence."),
    ("\N{NO-BREAK SPACE}", " Replace the no-break spaces with plain ones."),
    (r"^[ -]*\w+:[^\s:]", " Put a space after the colon."),
    (r'[:-] "[^"]*\\[^"\\nt]', " Put text with a backslash in single quotes."),
    (r"""[:-] (?:[`@%*]|\{[^:\n]*\}.|\[.*\] *[^\s#]|"[^"\n]*" *[^\s#]|'[^'\n]*' *[^\s#])""", _QUOTE),
    (r"""^[ -]*\w+: [^\s"'\[{].*: """, _QUOTE),
    (r"^[ -]*\w+: \[[^'\n]*\(.*,", " Write each item on a line of its own, after a dash."),
)
"""What to do about a line that is not YAML, by how it looks."""
_SHAPES = {
    "a rule": " Put a line of --- between two rules, and no dash before them.",
    "a condition": " Write an expression such as call.target == \"torch.mm\", and quote it if it has ': ' in it.",
    "an example": " Start it with `python: |`, `cuda: |` or `file:`.",
    "rules": " It sets levels, as in `rules: {dead-kernel: note}`. Rules of your own go in files under rule_files.",
}
"""How to write the values that people give another shape."""
Choice = TypeVar("Choice", bound=str)


class Node:
    """A scalar stays text until its reader says what it is, so `off`, `no` and a hash of digits mean themselves."""

    __slots__ = ("file", "keys", "line", "plain", "size", "value")

    def __init__(self, value: "str | list[Node] | dict[str, Node]", file: str, line: int, plain: bool = False) -> None:
        self.value, self.file, self.line, self.plain = value, file, line, plain
        self.keys: dict[str, Node] = {}
        self.size = 1 + len(value)

    def fail(self, message: str) -> NoReturn:
        raise UsageError(f"{self.file}:{self.line}: {message}")

    @property
    def empty(self) -> bool:
        return self.plain and self.value in _NULLS

    def _wrong(self, what: str, wanted: str) -> NoReturn:
        found = "a list" if isinstance(self.value, list) else "a mapping"
        if isinstance(self.value, str):
            found = "nothing" if self.empty else repr(self.value[:60])
        hint = _SHAPES.get(what, "")
        if not hint and wanted == "text" and self.keys:
            hint = " Quote text that starts with a brace or has ': ' in it."
        self.fail(f"{what} must be {wanted}, not {found}.{hint}")

    def text(self, what: str) -> str:
        if not isinstance(self.value, str) or self.empty:
            self._wrong(what, "text")
        return self.value

    def choice(self, what: str, choices: Collection[Choice], any_case: bool = False, advice: str = "") -> Choice:
        text = self.text(what)
        for choice in choices:
            if choice == (text.lower() if any_case else text):
                return choice
        self.fail(unknown_name(what, text, choices, advice))

    def boolean(self, what: str) -> bool:
        if not self.plain or str(self.value).lower() not in _BOOLEANS:
            self._wrong(what, "true or false")
        return _BOOLEANS[str(self.value).lower()]

    def number(self, what: str) -> int | float:
        if not self.plain or not _NUMBER.fullmatch(text := str(self.value)):
            self._wrong(what, "a number")
        text = text.replace("_", "").replace(".inf", "inf").replace(".nan", "nan")
        return int(text) if text.lstrip("+-").isdigit() else float(text)

    def items(self, what: str) -> "list[Node]":
        if not isinstance(self.value, list):
            self._wrong(what, "a list")
        return self.value

    def many(self) -> "list[Node]":
        """A list's items, or a value that stands for a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def path(self, what: str, hint: str = "") -> Path:
        """A file or a folder, from the folder of the file that names it."""
        path = Path(self.file).parent / self.text(what)
        if not os.path.exists(path):
            self.fail(f"there is no file {path}{hint or '.'}")
        return path

    def mapping(self, what: str, keys: Collection[str] | None, required: Sequence[str] = ()) -> "dict[str, Node]":
        if not isinstance(self.value, dict):
            self._wrong(what, "a mapping")
        for key in self.value:
            if keys is not None and key not in keys:
                self.keys[key].fail(unknown_name("key", key, keys))
        for key in required:
            if key not in self.value:
                self.fail(f"{what} needs the key {key!r}.")
        return self.value


def check_version(node: Node, what: str, known: int) -> None:
    if node.number("version") != known:
        node.fail(f"this {what} has version {node.value}, and this kvet reads version {known}.")


def read_text(path: Path) -> str:
    data = read_bytes(path, LARGEST)
    if len(data) > LARGEST:
        raise UsageError(f"{path} is larger than the 1 MiB that a rule or policy file may be.")
    try:
        return decode(data)
    except NotText as error:
        raise UsageError(f"{path} {error}.") from None


def parse(text: str, file: str) -> list[Node]:
    """The file's documents that are not empty."""
    import yaml

    builder = _Builder(file)
    try:
        # Events come one at a time, so a limit is met before the parser has spent much on the file.
        parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text)
        while event := parser.get_event():
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        context = f" {error.context}" if error.context else ""
        raise UsageError(f"{file}:{line}: this is not YAML: {error.problem}{context}.{_hint(text, line)}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        line = text.encode(errors="replace")[: getattr(error, "position", 0)].count(b"\n") + 1
        raise UsageError(f"{file}:{line}: this is not YAML: {getattr(error, 'reason', error)}.") from None
    return [document for document in builder.documents if not document.empty]


def _hint(text: str, line: int) -> str:
    """A plain scalar is found faulty late, so the line before counts too."""
    near = [one[:200] for one in text.split("\n")[max(line - 2, 0) : line]]
    hints = (hint for sign, hint in _HINTS for one in near if re.search(sign, one))
    return next(hints, " Check the indentation. Code goes under `python: |`, deeper than that key.")


class _Builder:
    def __init__(self, file: str) -> None:
        self.file = file
        self.documents: list[Node] = []
        self.open: list[tuple[Node, list[Node], str | None]] = []
        self.anchors: dict[str, Node] = {}
        self.copied = 0

    def take(self, event: Any) -> None:
        kind = type(event).__name__
        if kind in ("MappingEndEvent", "SequenceEndEvent"):
            node, children, anchor = self.open.pop()
            node.size += sum(child.size for child in children)
            if isinstance(node.value, dict):
                _pair(node, node.value, children)
            else:
                node.value = children
            self._place(node, anchor)
        elif kind == "ScalarEvent":
            self._place(self._node(event, event.value, plain=not event.style), event.anchor)
        elif kind in ("MappingStartEvent", "SequenceStartEvent"):
            node = self._node(event, {} if kind == "MappingStartEvent" else [])
            if len(self.open) == DEEPEST:
                node.fail(f"this is nested more than {DEEPEST} deep.")
            self.open.append((node, [], event.anchor))
        elif kind == "AliasEvent":
            here = Node("", self.file, event.start_mark.line + 1)
            if event.anchor not in self.anchors:
                here.fail(f"the alias *{event.anchor} names no finished anchor; quote text that starts with *.")
            self.copied += self.anchors[event.anchor].size
            if self.copied > LARGEST // 4:
                here.fail("aliases repeat too much of this file.")
            self._place(self.anchors[event.anchor], None)

    def _node(self, event: Any, value: str | list[Node] | dict[str, Node], plain: bool = False) -> Node:
        node = Node(value, self.file, event.start_mark.line + 1, plain)
        if event.tag is not None:
            node.fail("YAML tags are not allowed; quote text that starts with !.")
        return node

    def _place(self, node: Node, anchor: str | None) -> None:
        if anchor:
            self.anchors[anchor] = node
        (self.open[-1][1] if self.open else self.documents).append(node)


def _pair(node: Node, values: dict[str, Node], children: list[Node]) -> None:
    for key, value in zip(children[::2], children[1::2], strict=True):
        name = key.text("a key")
        if name in values:
            hint = " Put a line of --- between two rules." if name == "id" else ""
            key.fail(f"the key {name!r} is already on line {node.keys[name].line}.{hint}")
        values[name], node.keys[name] = value, key
