"""Error messages for invalid rule and policy files."""

import re
from collections.abc import Iterable

_OTHER_WORDS = {
    "id": "name",
    "level": "severity verdict",
    "each": "kind for on foreach",
    "when": "if where condition conditions match pattern",
    "cleared_when": "unless except",
    "summary": "description title",
    "help": "fix hint suggestion",
    "examples": "tests",
    "flags": "invalid bad fails",
    "passes": "valid good ok",
    "extends": "base inherits parent",
    "rules": "levels overrides",
    "rule_files": "include",
    "waivers": "exceptions",
    "tolerance": "atol rtol",
    "matched_share": "matched_ratio required_matched_ratio",
    "target": "name function func callee",
    "arguments": "args kwargs keywords",
    "path": "file filename",
    "bytes": "size",
    "call": "function",
    "line": "text",
    "cheat": "error fail",
    "suspicious": "warning warn",
    "note": "info",
    "off": "ignore disable disabled no none false",
    "cpp": "c++",
    "python": "triton",
    "matmul": "gemm",
    "torch": "pytorch aten",
    "search": "regex re",
}
"""What people write for a name of kvet's, when they know another tool's."""
_SLIPS = (
    (r"""["']""", " YAML ends a value at ' #', so put the whole value in single quotes if it has one."),
    (r"&&|\|\||!(?!=)|\b(?:AND|OR|NOT)\b", " Write and, or and not."),
    (r"(?<![=!<>])=(?!=)", " Compare with ==."),
    (r"\bcontains\b", ' Write "part" in text.'),
    (r"[\w)] +(?<!\b(?:in|or|if) )(?<!\b(?:and|not) )\w+\.", " Put a dash before each condition of a list."),
)
_SLIP, _ALIKE = 0.85, 0.75


class Fault(Exception):
    """An error in an expression or a template. The caller adds the file and line."""


def unknown_name(what: str, name: str, names: Iterable[str], advice: str = "") -> str:
    """A sentence that gives the likeliest right name. Where none is likely, it gives the advice, or else all names."""
    names, name = sorted(set(names)), name[:80]
    if near := _nearest(name.lower(), names):
        return f"unknown {what} {name!r}; did you mean {near!r}?"
    return f"unknown {what} {name!r}; {advice or 'choose from ' + ', '.join(filter(None, names))}."


def expression_hint(source: str) -> str:
    """What to do about an expression that does not parse, if it has a usual slip."""
    code = re.sub(r""" "[^"]*" | '[^']*' """, "_", source, flags=re.VERBOSE)
    return next((hint for sign, hint in _SLIPS if re.search(sign, code)), "")


def _nearest(written: str, names: list[str]) -> str | None:
    from difflib import SequenceMatcher  # only a mistake pays for the import

    likeness = {name: SequenceMatcher(None, name.lower(), written).ratio() for name in names if name}
    ranked = sorted(likeness, key=lambda name: -likeness[name])
    guesses = [
        *(name for name in ranked if likeness[name] == 1 or written in _OTHER_WORDS.get(name, "").split()),
        *(name for name in ranked if likeness[name] >= _SLIP),
        *(name for name in ranked if _shortens(written, name.lower()) or _shortens(name.lower(), written)),
        *(name for name in ranked if likeness[name] >= _ALIKE or (name[0] == written[:1] and likeness[name] >= 0.6)),
    ]
    return next(iter(guesses), None)


def _shortens(short: str, long: str) -> bool:
    """Each of its words is one of the other's, or three letters or more from the start of one."""
    parts, wholes = (re.split(r"[\W_]+", name) for name in (short, long))
    return all(any(whole.startswith(part) if len(part) > 2 else whole == part for whole in wholes) for part in parts)
