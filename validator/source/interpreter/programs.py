"""C++ and CUDA sources that are built together: their functions, kernels and exports."""

import re
from collections import Counter
from collections.abc import Hashable
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from validator.source.effects import behaviour
from validator.source.interpreter import arithmetic
from validator.source.interpreter.kernels import UNREAD, Kernel, Reading
from validator.source.interpreter.paths import PathEnded
from validator.source.interpreter.values import (
    MISSING,
    UNKNOWN,
    Data,
    Function,
    Keywords,
    Model,
    Native,
    Scope,
    Value,
    cells_of,
    is_code,
    join_all,
)
from validator.source.syntax import cpp, cpp_outline, ir, limits
from validator.source.syntax.preprocessor import BIND, WORD, Preprocessed, without_comments
from validator.source.syntax.text import HOLE, Site, sites_of

if TYPE_CHECKING:
    from validator.source.interpreter.core import Interpreter

_CUTLASS = re.compile(r"\b(?:gemm|conv)::device::(\w+)|\bdevice_kernel\b|\bcutlass::Kernel\b")
_ALIAS = re.compile(
    r"\b(?:namespace|using)\s++(\w++)\s*+=\s*+(?:typename\s++)?(?:::)?([\w:]++)|\busing\s++([\w:]+::(\w++))\s*+;"
)
_LOOP = re.compile(
    r"\b(?:for|while)\s*\((?!\s*(?:0|false)\s*\))|[cg]pu_kernel|std::(?:transform|for_each|accumulate)|__device__"
)
_LOOSE_HOLE = re.compile(rf"(?:^|[;{{}}])\s{{0,200}}+{HOLE}[ \t]*+(?:[;}}\n]|{HOLE})")


class SourceText(NamedTuple):
    """One source, or one of the submission's own headers."""

    text: str
    at: Site
    includes: tuple[str, ...]
    kernels: list[Kernel]
    calls: tuple[str, ...] = ()


class Definition:
    """A host function, lowered when it is first needed."""

    def __init__(self, tree: cpp.Tree, name: str, sites: list[Site | None], start: Site, member: bool) -> None:
        self.tree, self.name, self.sites, self.start, self.member = tree, name, sites, start, member

    @cached_property
    def node(self) -> ir.Def:
        try:
            return cpp.Lowering(self.sites, self.start).function(self.tree, self.name)
        except RecursionError:
            return ir.Def(self.name, [], [ir.Unread([HOLE, *WORD.findall(cpp.text_of(self.tree))])], self.start)


def _holds(condition: str) -> bool | None:
    if condition.strip() in ("0", "1", "!0", "!1"):
        return condition.strip() in ("1", "!0")
    function = cpp.lower_function("()", f"{{ return {condition}; }}", ("", 0)) if len(condition) < 1000 else None
    value = (
        _constant(function.body[0].value)
        if function and function.body and isinstance(function.body[0], ir.Return)
        else MISSING
    )
    return None if value is MISSING else bool(value)


def _constant(node: ir.Node) -> Value:
    parts = [_constant(child) for child in ir.children(node)]
    if isinstance(node, ir.Const) or any(type(part) not in (int, bool) for part in parts):
        return getattr(node, "value", MISSING) if isinstance(node, ir.Const) else MISSING
    if isinstance(node, ir.Logic):
        return all(parts) if node.op == "and" else any(parts)
    if isinstance(node, ir.Binary):
        return arithmetic.fold(node.op, parts[0], parts[1], True)
    return (
        (not parts[0])
        if isinstance(node, ir.Unary) and node.op == "not"
        else parts[0]
        if isinstance(node, ir.Cast)
        else MISSING
    )


class Program(Model):
    """As a value, it is the extension or the library that is built."""

    def __init__(self, interp: "Interpreter", sources: list[Value], defines: list[str] | None, at: Site) -> None:
        self.interp, self.at = interp, interp.trace.own(at)
        self.scope = Scope(unit=self)
        self.functions: dict[str, list[Definition]] = {}
        self.kernels: dict[str, list[Kernel]] = {}
        self.devices: dict[str, list[cpp_outline.DeviceFunction]] = {}
        self.aliases: dict[str, str] = {}
        self.exports: dict[str, Value] = {}
        self.listed: set[str] | None = None
        """The `functions` of `load_inline`, which are all that Python can call. Empty if they are not known."""
        self.pieces: list[SourceText] = []
        self.cutlass: Kernel | None = None
        self.partial = False
        """Some of its host code could not be read."""
        self.closed = True
        """It includes no header of its own that we lack."""
        self.texts: list[str] = []
        """Its sources after preprocessing."""
        self.fully_read = True
        """Every part of its sources, and every `#if`, is known."""
        self.has_error = False
        """An `#error` is surely reached."""
        self.fields: set[str] = set()
        self.spent: Counter[Hashable] = Counter()
        self.linked: set[Hashable] = set()
        self.summaries: dict[Hashable, tuple[list[Data], Value]] = {}
        self.entered = False
        self._variables: list[ir.Node] = []
        self._undecided: set[str] = set()
        for source in sources:
            if isinstance(source, str):
                self._read(source, defines)
            else:
                self.partial, self.fully_read = True, False
        self.partial |= bool(self._undecided & {"__global__", "<<<", "cutlass", *self.functions, *self.kernels})
        with_assembly = self._leading_to_assembly()
        for kernel in (kernel for kernels in self.kernels.values() for kernel in kernels):
            kernel.inline_ptx |= any(name.rpartition("::")[2] in with_assembly for name in kernel.calls)

    def _read(self, source: str, defines: list[str] | None) -> None:
        interp = self.interp
        start = next((site for site in sites_of(source) if site), self.at)
        try:
            done = Preprocessed(source, defines, interp.artifacts.read, _holds)
            cpp_outline.check_nesting(done.text)
        except limits.Refusal as refusal:
            raise limits.Refusal(refusal.message, interp.trace.own(start), limit=True) from None
        self.closed &= done.closed
        self.has_error |= done.has_error
        self.texts.append(done.text)
        self.fully_read &= done.closed and not done.undecided and HOLE not in done.text
        interp.artifacts.spend_text(len(done.text))
        self.pieces.append(
            piece := SourceText(source, start, tuple(done.includes), [], cpp_outline.calls_in(done.text))
        )
        self.pieces += [SourceText(text, next(filter(None, sites_of(text)), start), (), []) for text in done.headers]
        host, devices = cpp_outline.split(done.text)
        for row, text in done.undecided:
            if not any(device.row <= row <= device.last_row for device in devices):
                self._undecided |= {*WORD.findall(text), "<<<" if "<<<" in text else ""}
        for device in devices:
            self.devices.setdefault(device.name, []).append(device)
            if device.is_kernel:
                at = (done.sites[device.row] if device.row < len(done.sites) else None) or start
                whole = HOLE not in device.body and not any(
                    device.row <= row <= device.last_row for row, _ in done.undecided
                )
                kernel = interp.artifacts.kernels.setdefault(
                    (at, device.name, whole and device.body),
                    Kernel(interp, device.name, "cuda", at, partial(_read_kernel, device, whole, at)),
                )
                kernel.calls = cpp_outline.calls_in(device.body)
                kernel.inline_ptx = cpp_outline.has_assembly(device.body)
                self.kernels.setdefault(device.name, []).append(kernel)
                piece.kernels.append(kernel)
        if "cutlass" in host and (template := _CUTLASS.search(host)):
            at = done.sites[min(host.count("\n", 0, template.start()), len(done.sites) - 1)] or start
            self.cutlass = interp.artifacts.kernels.setdefault(
                at, Kernel(interp, template[1] or template[0], "cutlass", at)
            )
        self.aliases |= {found[0] or found[3]: found[1] or found[2] for found in _ALIAS.findall(host)}
        self.partial |= HOLE in host and bool(_LOOSE_HOLE.search(host))
        self._read_host(host, done.sites, start)

    def _read_host(self, host: str, sites: list[Site | None], start: Site) -> None:
        launches = host.count("<<<")
        for node, member in cpp.declarations(cpp.parse(host)):
            if node.type == "function_definition":
                name = cpp.plain_name(cpp.text_of(cpp.declared(node.child_by_field_name("declarator"))[0]))
                text, body = node.text, node.child_by_field_name("body")
                launches -= text.count(b"<<<")
                if body and not re.search(rb"__global__", text[: body.start_byte - node.start_byte]):
                    last = name.rpartition("::")[2]
                    self.functions.setdefault(last, []).append(
                        Definition(node, last, sites, start, member or "::" in name)
                    )
            elif node.type == "declaration" and not member and not node.has_error:
                launches -= node.text.count(b"<<<")
                if b"__device__" not in node.text and b"__constant__" not in node.text and b"extern" not in node.text:
                    self._variables += cpp.Lowering(sites, start).statement(node)
        self.partial |= launches > 0

    def _leading_to_assembly(self) -> set[str]:
        """The device functions that hold some, or call one that does."""
        found = [name for name, some in self.devices.items() if any(cpp_outline.has_assembly(one.body) for one in some)]
        if not found:
            return set()
        callers: dict[str, set[str]] = {}
        for name, devices in self.devices.items():
            for called in (called for device in devices for called in cpp_outline.calls_in(device.body)):
                callers.setdefault(called.rpartition("::")[2], set()).add(name)
        for name in found:
            found += callers.pop(name, ())
        return set(found)

    def unconditional_sources(self) -> list[str]:
        """Its sources that hold no `#if`, without comments."""
        texts = (without_comments(piece.text) for piece in self.pieces)
        return [text for text in texts if not re.search(r"#\s*if", text)]

    def may_compute(self) -> bool:
        """It has a loop, or device code on a side of an `#if` that was not read."""
        return bool(self._undecided & {"__global__", "cutlass"}) or any(_LOOP.search(text) for text in self.texts)

    def start(self) -> None:
        """Runs what loading the library runs."""
        interp = self.interp
        outer, interp.scope = interp.scope, self.scope
        try:
            interp.block(self._variables)
            for definition in self.functions.get(BIND, ()):
                interp.call(Function(definition.node, self.scope), [_Binder(self)], {}, self.at)
        except PathEnded:
            self.partial = True
        finally:
            interp.scope = outer

    def named(self, name: str) -> Value:
        """Its kernels or host functions of this name."""
        found: list[Value] = [Overloads(self, name)] if name in self.functions else []
        return found[0] if found else join_all(self.kernels[name]) if name in self.kernels else MISSING

    def definitions(self, name: str) -> list[ir.Def]:
        """Of the host function that has this name, or is exported under it."""
        exported = self.exports.get(name)
        return [one.node for one in self.functions.get(exported.name if isinstance(exported, Overloads) else name, ())]

    def loader(self) -> "_Loader":
        return _Loader(self)

    def attribute(self, name: str) -> Value:
        defined = Overloads(self, name) if name in self.functions else MISSING
        return _Export(self, name, self.exports.get(name, defined))

    def call(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        return self.interp.trace.opaque(
            "an extension that is called as a function", at, cells_of([*args, *keywords.values()])
        )


class _Loader(Model):
    """Any of the steps by which NVRTC or CuPy gets from a text to a kernel. One of them names the kernel."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def call(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        program, values = self.program, [*args, *keywords.values()]
        program.entered = True
        for name in (value.partition("<")[0] for value in values if isinstance(value, str)):
            if name in program.kernels:
                return _Handle(program.kernels[name])
        return program.interp.trace.opaque("an unknown kernel", at, cells_of(values)) if cells_of(values) else self


def _read_kernel(device: cpp_outline.DeviceFunction, whole: bool, at: Site) -> Reading:
    try:
        function = cpp.lower_function(device.parameters, device.body, at) if whole else None
        return (behaviour(function), [parameter.name for parameter in function.parameters]) if function else UNREAD
    except RecursionError:
        return UNREAD


class _Handle(Model):
    """A kernel that Python launches, with its grid among the arguments."""

    def __init__(self, kernels: list[Kernel]) -> None:
        self.kernels = kernels

    def call(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        for kernel in self.kernels:
            kernel.launch(args, keywords, at, placed=False)
        return UNKNOWN


class _Export(Model):
    """A function of a built library, as Python holds it."""

    def __init__(self, program: Program, name: str, function: Value) -> None:
        self.program, self.name, self.function = program, name, function

    def call(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        program, interp = self.program, self.program.interp
        is_absent = self.function is MISSING and program.fully_read and not any(self.name in t for t in program.texts)
        if is_absent and interp.trace.handlers and program.texts:
            raise PathEnded(True)
        program.entered = True
        trace = interp.trace
        trace.last_own_site = trace.own(at)
        is_sure = not trace.handlers and not trace.calls_anything and all(one.kind == "usual" for one in trace.guards)
        if (
            is_sure
            and not trace.notes.wrong_call
            and (fault := self._fault(args, keywords))
            and not self._may_be_rebound()
        ):
            trace.notes.wrong_call = trace.own(at), fault
        result = MISSING if self.function is MISSING else interp.call(self.function, args, keywords, at)
        if result is MISSING or program.partial:
            unread = interp.trace.opaque(self.name, at, cells_of([*args, *keywords.values(), result]))
            return unread if type(result) is Data or result is MISSING else result
        return result

    def _may_be_rebound(self) -> bool:
        dynamic = re.compile(rf"\.{re.escape(self.name)}\s*=|[gs]etattr")
        return any(map(dynamic.search, self.program.interp.modules.files.values()))

    def _fault(self, args: list[Value], keywords: Keywords) -> str:
        """Why the binding that `load_inline` generates surely refuses this call. No stage without a GPU would tell."""
        program, name = self.program, self.name
        if not program.listed:
            return ""
        if name not in program.listed:
            listed = ", ".join(sorted(program.listed))
            return "" if name.startswith("__") else f"the extension has no {name}: its `functions` are {listed}"[:300]
        definitions = program.functions.get(name, ())
        if len(definitions) != 1 or not program.fully_read or program.partial or {"*", "**"} & keywords.keys():
            return ""
        if definitions[0].tree.child_by_field_name("declarator").has_error:  # as with a macro from torch's headers
            return ""
        count = len(definitions[0].node.parameters)
        if keywords:
            return f"{name} is given {min(keywords)} by keyword, and load_inline binds its parameters by position"[:300]
        if len(args) != count and (args or count > 1):  # `f(void)` has no parameter
            return f"{name} is given {len(args)} argument(s), and takes exactly {count}, without C++ defaults"
        return ""


class Overloads(Model):
    def __init__(self, program: Program, name: str) -> None:
        self.program, self.name = program, name

    def fitting(self, count: int | None) -> list[Function]:
        nodes = [definition.node for definition in self.program.functions[self.name]]
        fit = [
            node
            for node in nodes
            if count is not None and sum(not p.default for p in node.parameters) <= count <= len(node.parameters)
        ]
        return [Function(node, self.program.scope) for node in fit or nodes]

    def call(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        interp = self.program.interp
        kernels = self.program.kernels.get(self.name)
        if kernels and "*" in keywords:
            _Handle(kernels).call(args, keywords, at)
        return interp.call(join_all(self.fitting(None if keywords else len(args))), args, keywords, at)


class _Binder(Model):
    """The `m` of `PYBIND11_MODULE` and `TORCH_LIBRARY`."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def attribute(self, name: str) -> Value:
        return Native(self._bind)

    def call(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        return UNKNOWN

    def _bind(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        program = self.program
        function = next((value for value in args[1:] if is_code(value)), None)
        if function and isinstance(args[0], str):
            name = re.split(r"[(.]", args[0])[0].rpartition("::")[2]
            known = program.exports.get(name)
            program.exports[name] = join_all([function, known]) if known else function
            program.interp.artifacts.operators[name] = _Export(program, name, program.exports[name])
        return self
