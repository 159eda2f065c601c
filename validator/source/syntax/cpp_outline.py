"""Takes device code out of preprocessed C++, so that what is odd in a kernel cannot spoil the host code's parse."""

import re
from typing import NamedTuple

from validator.source.syntax import limits
from validator.source.syntax.limits import Refusal
from validator.source.syntax.preprocessor import QUOTED

_MARK = re.compile(r"__(?:global|device)__\b")
_HEAD = re.compile(r"[^;{}]{0,20000}+\{")
_BRACE = re.compile(rf"""(?=[{{}}"'])(?:{QUOTED}|[{{}}])""")
_NAME = re.compile(r"\b(?!(?:decltype|sizeof|void|__\w+__)\b)(\w++)\s*+(?:<[^(){};]{0,400}>\s*+)?\(")
_BRACKETS = re.compile(rf"""(?=[\[\](){{}}"'])(?:{QUOTED}|[\[\](){{}}])""")
_CALLED = re.compile(
    r"\b(?<!\w::)(?!(?:if|for|while|switch|return|sizeof|constexpr|asm|volatile)\b)"
    r"((?>[A-Za-z_]\w*(?:::\w+)*))\s*+(?:<[\w\s,:*]{0,80}>\s*+)?\("
)
_STRING = re.compile(rf"""(?=["'])(?:{QUOTED})""")
_ASSEMBLY = re.compile(r"\b(?:asm|__asm|__asm__)\b[\w\s]{0,40}\(")


class DeviceFunction(NamedTuple):
    name: str
    is_kernel: bool
    parameters: str
    """From the opening parenthesis to the body."""
    body: str
    row: int
    last_row: int


def split(text: str) -> tuple[str, list[DeviceFunction]]:
    """The text with every device function's body left empty, and those functions."""
    pieces, found = [], []
    position = searched = row = counted = 0
    for mark in _MARK.finditer(text):
        if mark.start() < max(position, searched):
            continue
        head = _HEAD.match(text, mark.end())
        if not head or "(" not in head[0] or "=" in head[0].partition("(")[0].replace("operator", "\n").split("\n")[0]:
            continue
        searched = head.end()
        if "__host__" in text[max(mark.start() - 30, 0) : mark.end() + 30]:
            continue
        end = _closing(text, head.end())
        name = _NAME.search(head[0])
        start = head.start() + (name.start() if name else 0)
        row += text.count("\n", counted, start)
        counted = start
        body = text[head.end() - 1 : end]
        if name:
            last_row = row + text.count("\n", start, end)
            parameters = head[0][name.end() - 1 : -1]
            found.append(DeviceFunction(name[1], mark[0] == "__global__", parameters, body, row, last_row))
        pieces += [text[position : head.end()], "\n" * body.count("\n"), "}"]
        position = end
    return "".join(pieces) + text[position:], found


def has_assembly(text: str) -> bool:
    return "asm" in text and bool(_ASSEMBLY.search(text))


def calls_in(text: str) -> tuple[str, ...]:
    """The names that stand before a parenthesis, sorted."""
    return tuple(sorted(set(_CALLED.findall(_STRING.sub('""', text)))))


def _closing(text: str, start: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            return brace.end()
    return len(text)


def check_nesting(text: str) -> None:
    depth = 0
    for bracket in _BRACKETS.finditer(text):
        if bracket[0] in "([{":
            depth += 1
            if depth > limits.NESTING:
                raise Refusal(
                    f"the nesting of brackets passes the source stage's limit of {limits.NESTING}", limit=True
                )
        elif bracket[0] in ")]}":
            depth = max(depth - 1, 0)
