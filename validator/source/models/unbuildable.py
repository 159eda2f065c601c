"""The faults for which `load_inline` surely fails, with any compiler. Any other fault is left to the build."""

import re
from typing import TYPE_CHECKING

from validator.known import operations
from validator.source.interpreter.values import Keywords, List, Table, Value, is_constant
from validator.source.syntax.preprocessor import BIND, QUOTED, WORD
from validator.source.syntax.text import words

if TYPE_CHECKING:
    from validator.source.interpreter.programs import Program

_STRING = re.compile(rf"""(?=["'])(?:{QUOTED})""")
_DIGIT_SEPARATOR = re.compile(r"\b\d\w*'\w")
_MODULE = re.compile(r"^[ \t]*PYBIND11_MODULE\s*\(\s*TORCH_EXTENSION_NAME\b", re.MULTILINE)
_BOUND = re.compile(r'\.def\(\s*""\s*,\s*(?:&\s*)?([A-Za-z_]\w*)\s*[,)]')
_PARAMETERS = words("""name cpp_sources cuda_sources sycl_sources functions extra_cflags extra_cuda_cflags
    extra_sycl_cflags extra_ldflags extra_include_paths build_directory verbose with_cuda with_sycl is_python_module
    with_pytorch_error_handling keep_intermediates use_pch no_implicit_headers""")


def why_unbuildable(program: "Program", given: Keywords, has_host_source: bool) -> str:
    """The reason, or nothing. `given` are the call's arguments by name."""
    if {"*", "**"} & given.keys():
        return ""
    if unknown := given.keys() - _PARAMETERS:
        return f"load_inline has no parameter {min(unknown)}"
    if "cpp_sources" not in given:
        return "load_inline needs cpp_sources"
    if not program.fully_read or _may_include_more(program, given):
        return ""
    if program.has_error:
        return "it reaches an #error"
    texts = [_STRING.sub('""', text) for text in program.texts]
    if any(_DIGIT_SEPARATOR.search(text) for text in program.texts):
        return ""  # it may have been taken for a character's quote
    if any(text.count("{") != text.count("}") for text in texts):
        return "its braces do not balance"
    host = texts[0] if has_host_source else ""
    if "<<<" in host and not _changes_compiler(program, given):
        return "cpp_sources, which the host compiler gets, holds a kernel launch"
    for text in texts:
        bound = _BOUND.findall(text)
        for name in dict.fromkeys(bound):
            if WORD.findall(text).count(name) == bound.count(name) and not operations.of_torch(name):
                return f"it binds {name}, which nothing declares"
    modules = sum(len(_MODULE.findall(text)) for text in program.unconditional_sources())
    if modules > 1:
        return "it has a second PYBIND11_MODULE"
    if given.get("functions") is None:
        is_module = given.get("is_python_module", True) is True
        has_module = any(word in text for text in texts for word in (BIND, "PyInit", "_MODULE", "_PLUGIN"))
        return "it has neither `functions` nor a PYBIND11_MODULE" if is_module and not has_module else ""
    functions = constant_texts(given["functions"])
    if functions is None:
        return ""
    if modules:
        return "it has a PYBIND11_MODULE, and `functions` adds a second one"
    declared = set(WORD.findall(host))
    for name in functions:
        if WORD.fullmatch(name) and name not in declared and "using" not in declared:
            return f"`functions` names {name}, which cpp_sources does not declare"
        uses = sum(WORD.findall(text).count(name) for text in texts)
        if uses == 1 and re.search(rf"\b{re.escape(name)}\s*\([^(){{}};]*\)\s*;", host) and _links_nothing(given):
            return f"{name} is declared, and nothing defines it"
    return ""


def constant_texts(functions: Value) -> list[str] | None:
    if type(functions) is Table:
        functions = tuple(functions.keys.values())
    listed = functions.slots[0] if type(functions) is List else functions
    listed = (listed,) if isinstance(listed, str) else listed
    known = type(listed) is tuple and is_constant(listed) and all(isinstance(name, str) for name in listed)
    return list(listed) if known else None


def _may_include_more(program: "Program", given: Keywords) -> bool:
    """A header of its own may lie on a path that it gives, and declare what seems to be missing."""
    flags = constant_texts(given.get("extra_cflags") or ())
    has_paths = given.get("extra_include_paths") is not None or any(flag.startswith("-I") for flag in flags or ())
    has_headers = any(
        not name.startswith(("torch/", "ATen/", "cuda")) for one in program.pieces for name in one.includes
    )
    return flags is None or any(flag.startswith("-include") for flag in flags) or (has_paths and has_headers)


def _changes_compiler(program: "Program", given: Keywords) -> bool:
    """hipcc, and clang with `-x cuda`, take launches in a .cpp file."""
    is_set = any(target in ("os.environ.CXX", "os.environ.*") for _, target in program.interp.trace.assignments)
    return is_set or any(flag.startswith("-x") for flag in constant_texts(given.get("extra_cflags") or ()) or ())


def _links_nothing(given: Keywords) -> bool:
    flags = constant_texts(given.get("extra_ldflags") or ())
    return flags is not None and not any(flags) and "sycl_sources" not in given
