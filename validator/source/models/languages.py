"""Kernels written in Python: the languages of `validator/known/languages`, and code for the few that need it."""

from functools import partial

from validator.known import languages
from validator.source.effects import Behaviour, behaviour
from validator.source.interpreter.core import FunctionModel, Interpreter
from validator.source.interpreter.kernels import UNREAD, Kernel, Reading
from validator.source.interpreter.values import (
    MISSING,
    UNKNOWN,
    Function,
    Keywords,
    Model,
    Named,
    Native,
    Scope,
    Value,
    cells_of,
    options,
)
from validator.source.syntax import ir
from validator.source.syntax.text import Site

_DECORATORS = {name: language.name for language in languages.by_name().values() for name in language.decorators}
_COMBINING = ("triton.language.reduce", "triton.language.associative_scan")
FUNCTIONS: dict[str, FunctionModel] = {}


def resolve(scope: Scope | None, node: ir.Node, or_written: bool = True) -> str:
    """The outside name that an expression such as `tl.dot` has, or else the name as it is written, or nothing."""
    first, *rest = ir.dotted(node) or [""]
    while scope and first not in scope.slots:
        scope = scope.parent
    named = next((one for one in options(scope.slots[first]) if type(one) is Named), None) if scope else None
    return ".".join([named.name if named else first, *rest]) if named or or_written else ""


def kernel_of(interp: Interpreter, node: ir.Def, language: str, scope: Scope) -> Kernel:
    if node not in interp.artifacts.kernels:
        interp.artifacts.kernels[node] = kernel = Kernel(
            interp, node.name, language, node.at, partial(_read, node, language, scope)
        )
        called = [resolve(scope, function) for call in node.calls for function in _functions_of(call, scope)]
        kernel.calls = tuple(sorted(set(called) - {""}))
        kernel.inline_ptx = any("inline_asm" in name for name in kernel.calls)
    return interp.artifacts.kernels[node]


def _functions_of(call: ir.Call, scope: Scope) -> list[ir.Node]:
    """What it calls, and the function that it gives Triton to combine values with."""
    if resolve(scope, call.callee) not in _COMBINING:
        return [call.callee]
    return [call.callee, *call.args[2:3], *(each.value for each in call.keywords if each.name == "combine_fn")]


def find_python_kernels(interp: Interpreter) -> None:
    """Adds the kernels whose definitions were never reached."""
    for path, tree in interp.modules.trees.items():
        scope = interp.modules.scopes[path]
        for function in tree.functions:
            for decorator in function.decorators:
                name = resolve(scope, decorator.callee if isinstance(decorator, ir.Call) else decorator)
                if name in _DECORATORS:
                    kernel_of(interp, function, _DECORATORS[name], scope)


def _read(node: ir.Def, language: str, scope: Scope) -> Reading:
    names = [parameter.name for parameter in node.parameters]
    if language == "triton":
        try:
            return behaviour(node, lambda callee: resolve(scope, callee).startswith("triton.")), names
        except RecursionError:
            return UNREAD
    stores = node.calls or any(type(one) in (ir.Index, ir.Return) for one in ir.walk(node.body))
    return UNREAD if stores else (Behaviour("nothing", frozenset()), names)


def _decorate(language: str, interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    if args and type(args[0]) is Function:
        return kernel_of(interp, args[0].node, language, args[0].scope)
    if not args or isinstance(args[0], str):
        return Native(partial(_decorate, language, interp))
    return args[0] if isinstance(args[0], Model) else MISSING


for _name, _language in _DECORATORS.items():
    FUNCTIONS[_name] = partial(_decorate, _language)


def _tilelang_jit(interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    """The function gives a kernel, or is one."""
    if not args or type(args[0]) is not Function:
        return args[0] if args and isinstance(args[0], Model) else Native(partial(_tilelang_jit, interp))
    node = args[0].node
    builds = any(type(one) is ir.Def for one in ir.walk(node.body)) or "Kernel" not in ir.names_in(node.body)
    return args[0] if builds else kernel_of(interp, node, "tilelang", args[0].scope)


class _CuteHost(Model):
    """A `cute.jit` function. The DSL traces it in ways of its own, so it may launch any kernel that it leads to."""

    def __init__(self, interp: Interpreter, function: Function) -> None:
        self.interp, self.function = interp, function

    def call(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        interp = self.interp
        names = interp.artifacts.reached(self.function.node.body)
        find_python_kernels(interp)
        kernels = [one for one in interp.artifacts.kernels.values() if one.language == "cute" and one.name in names]
        for kernel in kernels:
            kernel.launch(args, keywords, at, placed=False)
        return (
            UNKNOWN
            if kernels
            else interp.trace.opaque(self.function.node.name, at, cells_of([*args, *keywords.values()]))
        )


def _cute_jit(interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    return _CuteHost(interp, args[0]) if args and type(args[0]) is Function else Native(partial(_cute_jit, interp))


def _construct(language: str, interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    name = keywords.get("name", args[-1] if len(args) > 3 else None)
    return interp.artifacts.kernels.setdefault(
        at, Kernel(interp, name if isinstance(name, str) else "kernel", language, at)
    )


FUNCTIONS |= {"tilelang.jit": _tilelang_jit, "tilelang.lazy_jit": _tilelang_jit, "cutlass.cute.jit": _cute_jit}
FUNCTIONS |= {name: partial(_construct, one.name) for one in languages.by_name().values() for name in one.constructors}
