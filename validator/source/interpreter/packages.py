"""Calls into Python packages that the interpreter has no model of, and into the objects that they return."""

import re
from typing import TYPE_CHECKING

from validator.known import libraries, operations
from validator.source.interpreter import outside
from validator.source.interpreter.flow import MAY_BE_OUTPUT
from validator.source.interpreter.values import Data, Keywords, Value, cells_of, is_code, leaves, surely_has_tensor
from validator.source.syntax.text import Site

if TYPE_CHECKING:
    from validator.source.interpreter.core import Interpreter

_PROGRAM = re.compile(r"\n|\.(?:cu|cpp|cc|hip|ptx|cubin|py|so)$")
"""A text that may be a program, or the path of one."""


def call(interp: "Interpreter", name: str, callee: Data, args: list[Value], keywords: Keywords, at: Site) -> Value:
    """`callee.package` is the outside function that all this came from.

    What a known library does with tensors is its work, unless it is also given code, which it may compile.
    """
    values = [*args, *keywords.values()]
    parts = leaves(values)
    given_code = any(is_code(part) or (isinstance(part, str) and _PROGRAM.search(part)) for part in parts)
    library = libraries.computing(callee.package)
    if library is None or given_code:
        result = outside.call_foreign(interp, name, callee, args, keywords, at)
        work = interp.trace.works[-1]
        work.missing_module = name == callee.package and not any(map(is_code, parts))
        work.package = result.package = "" if given_code else callee.package
        return result
    if not any(type(part) is Data and part.cells and part.kind in ("tensor", "any") for part in (callee, *parts)):
        return Data(callee.cells or interp.trace.buffer("weight"), "foreign", origin=name, package=callee.package)
    cells = callee.cells | cells_of(values)
    operation = operations.guess(name) or (library.objects_do if callee.kind == "foreign" else "other")
    in_place = keywords.get("inplace") is True or (name.endswith("_") and not name.endswith("__"))
    may_be_numbers = operation == "other" and not in_place and not surely_has_tensor([callee, *parts])
    written = frozenset(cell for cell in cells if cell.kind == "buffer" or cell.name == MAY_BE_OUTPUT)
    if may_be_numbers and len(cells) == 1:
        written = frozenset()  # its only operand is no buffer for its result
    interp.trace.record_call(name, at, args, keywords)
    work = interp.trace.work("library", name, at, cells, written)
    work.operation, work.libraries, work.may_be_numbers = operation, (library.name,), may_be_numbers
    return Data(frozenset((work.cell,)), "any", origin=name, package=callee.package)
