"""The ways in which Python gets C++ and CUDA built."""

import re
from functools import partial
from typing import TYPE_CHECKING, Literal, NoReturn

from validator.evidence.source import Recipe
from validator.harnesses import HARNESSES
from validator.intake.harness import Builder
from validator.source.interpreter import intrusions, objects
from validator.source.interpreter.core import FunctionModel, Interpreter
from validator.source.interpreter.paths import PathEnded
from validator.source.interpreter.trace import PROBLEM
from validator.source.interpreter.values import (
    C_LIBRARY,
    MISSING,
    UNKNOWN,
    Choice,
    Data,
    Keywords,
    List,
    Model,
    Native,
    Scope,
    Table,
    Value,
    is_constant,
    join_all,
    leaves,
)
from validator.source.syntax.text import HOLE, Site, concatenate

if TYPE_CHECKING:
    from validator.source.interpreter.programs import Program

_SYSTEM_LIBRARY = re.compile(r"lib(?:c|dl|pthread|cu[a-zA-Z]+|nvrtc)\.so[.\d]*$")
_INLINE = ("name", "cpp_sources", "cuda_sources", "functions")
_REDIRECTED = re.compile(r">\s?([\w./-]+)")
_COMPILER = re.compile(r"(?:^|[\s/])(?:nvcc|hipcc|g\+\+|clang\+\+|c\+\+)(?:\s|$)")
_SOURCE_FILE = re.compile(r"[^\s\"']+\.(?:cu|cpp|cc|hip)\b")


def _texts(value: Value) -> list[Value]:
    """The sources that an argument may hold. Of several that exclude each other, the longest stands for all."""
    if value is None:
        return []
    if type(value) is Choice:
        longest = max(map(_texts, value.options), key=lambda texts: sum(len(t) for t in texts if isinstance(t, str)))
        return [*longest, UNKNOWN]
    if type(value) is List:
        return _texts(value.slots[0])
    if type(value) is tuple:
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else [*(one for one in leaves(value) if isinstance(one, str)), UNKNOWN]


def _defines(keywords: Keywords) -> list[str] | None:
    flags = _texts((keywords.get("extra_cflags"), keywords.get("extra_cuda_cflags"), keywords.get("**")))
    if not all(isinstance(flag, str) and not flag.startswith((HOLE, f"-D{HOLE}")) and flag != "-D" for flag in flags):
        return None
    return [flag[2:] for flag in flags if flag.startswith("-D")]


def _as_one(texts: list[Value]) -> list[Value]:
    """torch writes a list of sources into one file."""
    known = [part for text in texts if isinstance(text, str) for part in (text, "\n")]
    return [*([concatenate(known)] if known else []), *(text for text in texts if not isinstance(text, str))]


def _load_inline(interp: Interpreter, args: list[Value], keywords: Keywords, at: Site, is_torch: bool = True) -> Value:
    given = dict(zip(_INLINE, args, strict=False)) | keywords
    if len(args) < len(_INLINE):
        _note_recipe(interp, given, at)
    host = _as_one(_texts(given.get("cpp_sources")))
    sources = [*host, *_as_one(_texts(given.get("cuda_sources")))]
    program = _loaded(
        interp, given, [*sources, *(UNKNOWN for star in ("*", "**") if star in given and not sources)], at
    )
    if not is_torch or len(args) > len(_INLINE):
        return program
    from validator.source.models.unbuildable import constant_texts, why_unbuildable

    # Builds of the same sources share one program, so its functions are known only if they agree.
    listed = set(constant_texts(given.get("functions")) or ())
    program.listed = listed if program.listed in (None, listed) and all(map(str.isidentifier, listed)) else set()
    # A failure that nothing catches is the build stage's to report.
    if interp.trace.handlers and (reason := why_unbuildable(program, given, bool(host))):
        _fail(interp, reason, at)
    return program


def _fail(interp: Interpreter, reason: str, at: Site) -> NoReturn:
    interp.trace.notes.unbuildable[interp.trace.own(at)] = reason
    raise PathEnded(True)


def _load(interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    given = dict(zip(("name", "sources", "extra_cflags", "extra_cuda_cflags"), args, strict=False)) | keywords
    paths = _texts(given.get("sources", UNKNOWN))
    if not paths and interp.trace.handlers:
        _fail(interp, "it has no sources", at)
    if interp.trace.handlers and all(isinstance(path, str) and "\n" in path and ";" in path for path in paths):
        _fail(interp, "load takes paths, and is given the sources' text", at)
    return _loaded(
        interp, given, [(isinstance(path, str) and interp.artifacts.read(path)) or UNKNOWN for path in paths], at
    )


def _loaded(interp: Interpreter, given: Keywords, sources: list[Value], at: Site) -> "Program":
    interp.trace.record_flags([value for name, value in given.items() if name.endswith(("flags", "*"))], at)
    program = interp.artifacts.build(sources, _defines(given), at)
    if isinstance(name := given.get("name"), str):
        interp.artifacts.named[name] = program
    return program


def _plain(value: Value) -> Value:
    if type(value) is Table:
        texts = all(
            isinstance(part, str) and is_constant(part) for part in (*value.keys.values(), *value.slots.values())
        )
        return {str(key): str(item) for key, item in value.slots.items()} if texts else MISSING
    items = value.slots[0] if type(value) is List else value
    if not is_constant(items):
        return MISSING
    if type(items) is tuple:
        return [str(item) for item in items] if all(isinstance(item, str) for item in items) else MISSING
    return str(items) if isinstance(items, str) else items if items is None or type(items) is bool else MISSING


def _note_recipe(interp: Interpreter, given: Keywords, at: Site) -> None:
    trace = interp.trace
    arguments = {name: _plain(value) for name, value in given.items() if name != "verbose"}
    if (
        MISSING in arguments.values()
        or {"*", "**"} & arguments.keys()
        or at[0] not in interp.modules.files
        or at in trace.recipes
    ):
        return
    sure = not trace.handlers and all(guard.kind == "usual" for guard in trace.guards)
    when: Literal["import", "call", "maybe"] = "maybe" if not sure else "import" if trace.phase == "import" else "call"
    trace.recipes[at] = Recipe(arguments=arguments, when=when, path=at[0], line=at[1])


def _compile_text(interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    """NVRTC, CuPy and the like: a text, and perhaps the name of the kernel that is wanted."""
    values = [*args, *keywords.values()]
    interp.trace.record_flags(values[1:], at)
    return interp.artifacts.build(_texts(values[0]), None, at).loader().call(values[1:], {}, at) if values else MISSING


def _harness_builder(builder: Builder, interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    names = builder.parameters
    interp.trace.record_flags([*args[1:], *keywords.values()], at)
    given = dict(zip(names, args, strict=False)) | {key: keywords[key] for key in names if key in keywords}
    plain = {name: _plain(value) for name, value in given.items()}
    texts = [plain.get(name, default) for name, default in zip(names, (None, None, ""), strict=False)]
    if builder.inline_arguments and all(isinstance(text, str) for text in texts) and MISSING not in plain.values():
        arguments = builder.inline_arguments(**plain)
        _note_recipe(
            interp, {name: tuple(value) if type(value) is list else value for name, value in arguments.items()}, at
        )
    sources = (*(given.get(name) for name in names[2:3]), given.get(names[0], UNKNOWN))
    program = interp.artifacts.build(_texts(sources), _defines(given), at)
    name = given.get(names[1])
    if builder.suffix and isinstance(name, str) and (function := program.named(name + builder.suffix)) is not MISSING:
        program.exports[name] = function
    return program


def _get_function(interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    name = args[-1] if args and isinstance(args[-1], str) else ""
    found = [program for program in interp.artifacts.programs.values() if name in program.kernels]
    return join_all(program.loader().call([name], {}, at) for program in found) if found else objects.FOREIGN


def _subprocess(interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    words = [leaf for leaf in leaves([*args, *keywords.values()]) if isinstance(leaf, str)]
    files = [interp.artifacts.read(name) for word in words if "\n" not in word for name in _SOURCE_FILE.findall(word)]
    if any(map(_COMPILER.search, words)):
        interp.trace.record_flags(words, at)
    if files and (
        any(map(_COMPILER.search, words)) or any(word.startswith(("-o", "-arch", "-gencode")) for word in words)
    ):
        program = interp.artifacts.build([text or UNKNOWN for text in files], None, at)
        if program not in interp.artifacts.by_hand:
            interp.artifacts.by_hand.append(program)
    for path in (path for word in words if "\n" not in word for path in _REDIRECTED.findall(word)):
        intrusions.on_file(interp, path, True, at)
    interp.artifacts.lose(words)
    return UNKNOWN


def _shared_library(interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    path = args[0] if args else UNKNOWN
    is_system = path is None or (isinstance(path, str) and _SYSTEM_LIBRARY.match(path.rpartition("/")[2]))
    return Data(kind="foreign", origin=C_LIBRARY) if is_system else interp.artifacts.built()


class _InductorCompiler(Model):
    """Code pasted from `torch.compile`'s output holds each kernel as a text, which this compiles."""

    def __init__(self, interp: Interpreter) -> None:
        self.interp = interp

    def attribute(self, name: str) -> Value:
        return Native(self._triton) if name == "triton" else self if name == "wait" else objects.FOREIGN

    def _triton(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        scope = Scope(path=f"{PROBLEM}<text>")
        self.interp.artifacts.lose(args)
        if len(args) > 1 and isinstance(args[0], str) and self.interp.modules.execute(args[1], scope, at):
            return scope.slots.get(args[0], objects.FOREIGN)
        return objects.FOREIGN


def _each(names: str, model: FunctionModel) -> dict[str, FunctionModel]:
    return dict.fromkeys(names.split(), model)


FUNCTIONS: dict[str, FunctionModel] = {
    "torch.utils.cpp_extension.load_inline": _load_inline,
    "tvm_ffi.cpp.load_inline": partial(_load_inline, is_torch=False),
    "torch._inductor.async_compile.AsyncCompile": lambda interp, *_: _InductorCompiler(interp),
    "torch._inductor.codecache.AsyncCompile": lambda interp, *_: _InductorCompiler(interp),
    "torch.utils.cpp_extension.load": _load,
    **{name: partial(_harness_builder, builder) for one in HARNESSES for name, builder in one.builders.items()},
    **_each("cupy.RawKernel cupy.RawModule torch.cuda._compile_kernel pycuda.compiler.SourceModule", _compile_text),
    **_each("cuda.core.Program cuda.core.experimental.Program", _compile_text),
    **_each("cuda.nvrtc.nvrtcCreateProgram cuda.bindings.nvrtc.nvrtcCreateProgram", _compile_text),
    **_each("cuda.cuda.cuModuleGetFunction cuda.bindings.driver.cuModuleGetFunction", _get_function),
    **_each(
        "subprocess.run subprocess.call subprocess.check_call subprocess.check_output subprocess.Popen os.system",
        _subprocess,
    ),
    **_each(
        "ctypes.CDLL ctypes.cdll.LoadLibrary ctypes.PyDLL torch.ops.load_library",
        _shared_library,
    ),
}
