"""What a name outside the submission means to the source stage, from `outside_names.toml` and `validator.known`."""

import re
import sys
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from validator.known import files, languages, libraries, operations

_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_KNOWN: list[libraries.Library | languages.Language] = [*libraries.every(), *languages.by_name().values()]
_INERT_MODULES = sys.stdlib_module_names.union(
    _TABLE["names"]["inert_modules"].split(), *(one.modules for one in _KNOWN)
)
CPP_NAMESPACES = frozenset(name for one in _KNOWN for name in one.namespaces)
_INERT_STARTS = (
    *(f"{name}." for name in CPP_NAMESPACES),
    *(start for one in libraries.every() for start in one.prefixes),
)
CALLER = frozenset(_TABLE["names"]["caller"].split())
CALLER_VALUES = frozenset(_TABLE["names"]["caller_values"].split())
FRAMES = frozenset(_TABLE["names"]["frames"].split())
COLLECTOR = frozenset(_TABLE["names"]["collector"].split())
alias_of = _TABLE["aliases"].get
hiding_role = files.by_word(_TABLE["hiding"]).get
intrusion_role = files.by_word(_TABLE["intrusions"]).get
background_role = files.by_word(_TABLE["background"]).get


@cache
def _pattern(written: str) -> re.Pattern[str]:
    return re.compile(written, re.VERBOSE)


def matches(key: str, text: str) -> re.Match[str] | None:
    """Tries one of the table's regular expressions at the start of the text."""
    return _pattern(_TABLE["names"][key]).match(text)


def is_harness_module(name: str) -> bool:
    return name == "utils" or assignment(f"{name}.name") == "harness"


def is_inert(name: str) -> bool:
    """Unless it is a library's routine, this Python call launches nothing."""
    return name.partition(".")[0] in _INERT_MODULES and not libraries.may_launch(name)


def inert_in_cpp(name: str) -> bool:
    return name.startswith(_INERT_STARTS) or bool(matches("inert_cpp", name))


def is_usual_variable(name: str) -> bool:
    return bool(matches("usual_variables", name))


def wraps(name: str) -> bool:
    return bool(matches("wrappers", name))


def assignment(target: str) -> Any:
    """What an assignment to this name changes, as `Assignment.changes` has it."""
    if target.count(".") > 1:
        target = target.removesuffix(".__code__").removesuffix(".__defaults__")
    for kind, written in _TABLE["assignments"].items():
        if _pattern(written).match(target):
            return str(kind)
    owner, _, name = target.removesuffix(".forward").rpartition(".")
    in_torch = owner in operations.TORCH_NAMESPACES or owner == "torch.nn"
    return "operator" if in_torch and operations.of_torch(name) in operations.COMPUTING else "other"
