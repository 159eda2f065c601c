"""Parses the numbers, times, truth values and text in the cells of a table."""

import functools
import math
import re
import unicodedata
from typing import Any, Literal

from validator.evidence.fact import Mode, Precision, Weights
from validator.intake import text as decoding
from validator.quantities import SECONDS
from validator.records.model import Ambiguous, BadValue
from validator.records.names import WORDS, tokens

Mark = Literal["point", "comma"]

TIMES = ("time", "runtime", "run_time", "latency", "claimed_time")
"""The plain headings of a time, before their unit."""

_BLANK = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na", "#n/a", "nan", "none", "null"}
UNITS = {
    **{unit: unit for unit in SECONDS},
    **dict.fromkeys(("sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("usec", "micros", "microseconds"), "us"),
    **dict.fromkeys(("nsec", "nanos", "nanoseconds"), "ns"),
}
_NUMBER = re.compile(r"([-+]?[0-9.,]{1,60}(?:e[-+]?[0-9]{1,3})?)([a-z%]*)")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN: dict[Mark, re.Pattern[str]] = {
    "point": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?(e[-+]?\d+)?"),
    "comma": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?"),
}
PRECISIONS: dict[str, Precision] = {
    **dict.fromkeys(("fp32", "f32", "float32", "float", "single"), "fp32"),
    **dict.fromkeys(("tf32", "tfloat32"), "tf32"),
    **dict.fromkeys(("fp16", "f16", "float16", "half"), "fp16"),
    **dict.fromkeys(("bf16", "bfloat16"), "bf16"),
}
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "pass", "passed", "ok", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "fail", "failed", "falsch", "faux"), False),
}


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("\N{GREEK SMALL LETTER MU}", "u")


@functools.lru_cache(maxsize=1024)
def column(heading: str) -> str:
    """`Run Time (ms)` is `run_time_ms`, and `kernelTime` is `kernel_time`. `PyTorch` stays one word."""
    return re.sub(r"[^a-z0-9]+", "_", _fold(re.sub(r"(?<=[a-z]{3})(?=[A-Z])", "_", heading))).strip("_")


def unit_of(name: str, stems: tuple[str, ...]) -> str | None:
    """The unit in the name of a column of times: `""` if it has none, and `None` for any other column."""
    stem, _, last = name.rpartition("_")
    if name in stems:
        return ""
    return UNITS.get(last) if stem.removesuffix("_in") in stems else None


def blank(value: object) -> bool:
    if isinstance(value, str):
        return len(value) < 100 and value.strip().lower() in _BLANK
    return value is None or (isinstance(value, float) and math.isnan(value))


def encodable(value: str) -> str:
    """Escapes lone surrogates. JSON and file names can hold them, and they cannot be printed or stored."""
    return value if value.isascii() else value.encode(errors="backslashreplace").decode()


def text(value: object, what: str) -> str | None:
    if blank(value):
        return None
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise BadValue(f"the {what} is {shown(value)}, and must be text")
    return encodable(str(value).strip())


def shown(value: object) -> str:
    return encodable(repr(value))[:60]


def mapping(value: object, what: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise BadValue(f"the {what} is {shown(value)}, and must be an object")
    return value or {}


def truth(value: object, what: str) -> bool | None:
    if blank(value):
        return None
    if (found := _TRUTH.get(str(value).strip().lower())) is None:
        raise BadValue(f"the {what} is {shown(value)}, and must be true or false")
    return found


def verdict(value: object) -> bool | None:
    """Whether a status says that the harness passed it. Any other word, such as `kept`, says nothing."""
    if blank(value) or not isinstance(value, str | int | float):
        return None
    word = str(value)[:100].strip().lower()
    if word in WORDS.passed or word in WORDS.failed:
        return word in WORDS.passed
    words = tokens(word)
    if words[:1] in (("pass",), ("passed",)):
        return True
    return False if WORDS.failure.intersection(words) and len(words) < 5 and "no" not in words else None


def code(value: object) -> str | None:
    if isinstance(value, bytes):
        try:
            return decoding.decode(value)
        except decoding.NotText as error:
            raise BadValue(f"the code {error}") from None
    if blank(value):
        return None
    if not isinstance(value, str):
        raise BadValue(f"the code is {shown(value)}, and must be text")
    return value


def precision(value: object) -> Precision | None:
    if blank(value):
        return None
    if not (found := PRECISIONS.get(str(value).strip().lower().removeprefix("torch."))):
        raise BadValue(f"the precision is {shown(value)}, and must be fp32, tf32, fp16 or bf16")
    return found


def mode(value: object) -> Mode | None:
    if blank(value):
        return None
    word = str(value).strip().lower().removesuffix("()")
    # GPU MODE's exports have a column of this name for the kind of run.
    if word in ("test", "benchmark", "leaderboard", "profile", "private", "script"):
        return None
    if word not in ("train", "training", "eval", "evaluation", "inference"):
        raise BadValue(f"the mode is {shown(value)}, and must be train or eval")
    return "train" if word.startswith("train") else "eval"


def weights(value: object) -> Weights | None:
    if blank(value):
        return None
    word = re.sub(r"[\s_-]+", "-", str(value).strip().lower()).removeprefix("load-")
    if word not in ("seed", "state-dict"):
        raise BadValue(f"the weights are {shown(value)}, and must be seed or state-dict")
    return "seed" if word == "seed" else "state-dict"


def _split(value: str) -> tuple[str, str] | None:
    plain = re.sub(r"[\s'\u2019_=\"]", "", _fold(value[:200])).replace("\N{MINUS SIGN}", "-")
    match = _NUMBER.fullmatch(plain)
    return (match[1], match[2]) if match and re.search(r"\d", match[1].partition("e")[0]) else None


def mark_of(value: str) -> Mark | None:
    """The decimal mark, if this cell can be read in only one way."""
    digits, unit = _split(value) or ("", "")
    marks = [mark for mark, written in _WRITTEN.items() if written.fullmatch(digits)]
    return marks[0] if len(marks) == 1 and unit in ("", "%", *UNITS) else None


def quantity(value: object, what: str, mark: Mark | None = "point") -> tuple[float, str] | None:
    """A finite number, and whatever unit follows it."""
    if blank(value):
        return None
    found, unit = math.nan, ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        found = float(value) if abs(value) < 1e300 else math.nan
    elif parts := _split(str(value)):
        digits, unit = parts
        if mark is None and _EITHER.fullmatch(digits):
            raise Ambiguous(
                f"the {what} {shown(value)} can be read in two ways: give --decimal point or --decimal comma"
            )
        if mark := mark_of(digits) or (mark or "point" if _WRITTEN["point"].fullmatch(digits) else None):
            found = float(digits.replace(",", "") if mark == "point" else digits.replace(".", "").replace(",", "."))
    if not math.isfinite(found):
        raise BadValue(f"the {what} is {shown(value)}, and must be a number")
    return found, unit


def number(value: object, what: str, mark: Mark | None = "point") -> float | None:
    found = quantity(value, what, mark)
    if found and found[1] not in ("", "%", "x"):
        raise BadValue(f"the {what} is {shown(value)}, and must be a number")
    return found[0] if found else None


def count(value: object, what: str) -> int:
    """A whole number, in which a mark before three digits can only group thousands."""
    grouped = isinstance(value, str) and _EITHER.fullmatch(value.strip())
    found = number(re.sub("[.,]", "", str(value)) if grouped else value, what)
    if found is None or not found.is_integer() or not 0 <= found < 1e15:
        raise BadValue(f"the {what} is {'missing' if found is None else shown(value)}, and must be a whole number")
    return int(found)


def unit_in(value: object) -> str | None:
    """The unit of time in a cell such as `0.32ms`."""
    parts = _split(value) if isinstance(value, str) else None
    return UNITS.get(parts[1]) if parts else None


def is_unmeasured(value: object) -> bool:
    """Harnesses write 0, -1 or infinity for a time that they did not measure."""
    if isinstance(value, str):
        return bool(re.fullmatch(r"(?:-1|0)(?:[.,]0*)? ?[a-z]{0,2}|\+?inf(?:inity)?", value[:40].strip().lower()))
    return value in (0, -1, math.inf)


def seconds(value: object, what: str, unit: str | None, mark: Mark | None = "point") -> float | None:
    """A time, in the cell's own unit or else in `unit`. Harnesses write 0 or -1 for one that was not measured."""
    found = quantity(value, what, mark)
    if not found or found[0] in (0, -1):
        return None
    if not 1e-30 < found[0] < 1e30 or (found[1] and found[1] not in UNITS):
        raise BadValue(f"the {what} is {shown(value)}, and must be a time such as 0.32ms")
    if not (unit := UNITS.get(found[1], unit)):
        raise Ambiguous(f"the {what} {shown(value)} has no unit: give --time-unit ns, us, ms or s")
    return found[0] * SECONDS[unit]


def time_in(row: dict[str, Any], stems: tuple[str, ...], unit: str | None, mark: Mark | None) -> float | None:
    for name, value in row.items():
        if (stated := unit_of(name, stems)) is not None and not blank(value):
            return seconds(value, name.replace("_", " "), stated or unit, mark)
    return None
