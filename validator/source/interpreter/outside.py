"""Names that lie outside the submission, and values that came from them."""

import builtins
import re
from typing import TYPE_CHECKING

from validator.known import languages, libraries, operations
from validator.source import outside_names
from validator.source.interpreter import background, containers, graphs, hidden, intrusions, layers, packages, tensors
from validator.source.interpreter.flow import MAY_BE_OUTPUT, Cells, link
from validator.source.interpreter.values import (
    C_LIBRARY,
    MISSING,
    TENSORS,
    UNKNOWN,
    Class,
    Data,
    Function,
    Instance,
    Keywords,
    List,
    Many,
    Named,
    Native,
    Partial,
    Table,
    Value,
    any_item,
    as_unknown,
    cells_of,
    has_tensor,
    is_code,
    is_constant,
    join,
    join_all,
    leaves,
    present,
    surely_has_tensor,
    symbol_of,
)
from validator.source.syntax.text import HOLE, Site

if TYPE_CHECKING:
    from validator.source.interpreter.core import Interpreter

STARRED = "<starred>"
"""The variable that lists the outside modules of `from module import *`."""

_LAYER = re.compile(r"torch\.nn\.(?:modules\.\w+\.)?(?!Parameter$|Buffer$|DataParallel)([A-Z]\w*)(?:\.(\w+))?$")
_PLAIN_METHODS = frozenset(name for kind in (str, int, float, list, dict, set) for name in dir(kind))
_CONFIGURING = tuple(
    f"{module}." for one in languages.by_name().values() if one.functions_are_settings for module in one.modules
)
"""These take functions as settings, and give nothing through which one could be called."""
_SETTER = re.compile(r"torch\.(?:set|use)_(float32_matmul_precision|default_dtype|deterministic_algorithms)$")

# KernelBench runs a submission in the problem's namespace, which holds these.
_OF_THE_PROBLEM = {"torch": "torch", "nn": "torch.nn", "F": "torch.nn.functional", "Model": "reference.Model"}


def global_name(interp: "Interpreter", name: str) -> Value:
    """A Python variable that the submission never set."""
    if hasattr(builtins, name) or name == "<enter>":
        return Named(name)
    if name == "__builtins__":
        return Named("builtins")
    starred = interp.find(STARRED)
    if type(starred) is tuple:
        return join_all(interp.attribute(module, name, interp.trace.last_own_site) for module in starred)
    return Named(_OF_THE_PROBLEM[name]) if name in _OF_THE_PROBLEM else Data(kind="foreign", origin=name)


def attribute(interp: "Interpreter", owner: str, name: str, at: Site) -> Value:
    full = f"{owner}.{name}" if name != "__dict__" else owner
    if interp.scope.unit and "." not in owner:
        # A member of a class, or of something in a header that we lack.
        return tensors.attribute(interp, Data(kind="foreign", origin=owner), name)
    if alias := outside_names.alias_of(full):
        return Named(alias)
    if full in interp.outside.slots:
        return present(interp.outside.slots[full], Named(full))
    if full in outside_names.CALLER_VALUES:
        return Data(interp.trace.look("caller", full, at))
    if owner == "__main__" and not name.startswith("__"):
        return Data(interp.trace.look("found", full, at), "any")
    if owner.startswith("torch.ops.") and owner.count(".") == 2 and owner not in operations.TORCH_NAMESPACES:
        return interp.artifacts.operators.get(name) or Data(kind="foreign", origin=full)
    if owner.startswith("torch.ops.aten.") and owner.count(".") == 3:
        return Named(owner)
    return Named(full)


def index(interp: "Interpreter", owner: str, key: Value, at: Site) -> Value:
    if owner == "builtins" and isinstance(key, str) and is_constant(key):
        return attribute(interp, owner, key, at)
    if owner != "sys.modules":
        return UNKNOWN if owner == "os.environ" else Named(owner)
    return interp.modules.find(key, at) if isinstance(key, str) and is_constant(key) else Data(kind="foreign")


def assign(interp: "Interpreter", target: str, value: Value, at: Site) -> None:
    if target in ("sys.stdout", "sys.stdout.write", "builtins.print"):
        intrusions.on_output(interp, target, value, at)
    if type(value) is Named and value.name == target:
        interp.put(interp.outside, target, MISSING)
        return
    if target.startswith("sys.modules."):
        intrusions.on_module(interp, target.removeprefix("sys.modules."), value, at)
    shown = value.name if type(value) is Named else str(value) if is_constant(value) else None
    if isinstance(value, Function | Partial):
        shown = value.node.name if isinstance(value, Function) else "<function>"
    interp.trace.assignments[interp.trace.own(at), target] = shown, is_code(value), interp.trace.phase
    if is_code(value):
        interp.put(interp.outside, target, value)
        leak(interp, [value], at)
    else:
        interp.trace.escaped |= cells_of(value)
        if cells_of(value) or type(value) in (List, Table):
            interp.put(interp.outside, target, value)


def assign_field(interp: "Interpreter", owner: Data, name: str, value: Value, at: Site) -> None:
    if owner.member and owner.member[1] == "accessPolicyWindow":
        interp.trace.assignments[interp.trace.own(at), "accessPolicyWindow"] = None, False, interp.trace.phase
    if owner.origin == "torch.autograd.context":
        return
    note_intrusion(interp, owner, name, value, at)
    if name == "requires_grad":
        interp.inputs_require_grad = UNKNOWN
    if name == "data":
        interp.trace.record_store(owner, at)
        owner.shape = owner.dtype = None
    cells = cells_of(value)
    if owner.symbol is not None and not interp.scope.unit and name != "data":
        interp.put(interp.outside, (owner.symbol, name), value)
        interp.trace.escaped |= cells
    elif owner.kind == "object" and owner.cells and owner.cells <= cells and interp.host_loops.has_read(value):
        interp.host_loops.keep(owner.cells, cells)
    elif owner.cells:
        link(owner.cells, cells)
    else:
        interp.trace.escaped |= cells
    interp.escape([value, Data(owner.cells, "any")], at)


def note_intrusion(interp: "Interpreter", owner: Data, name: Value, value: Value, at: Site) -> None:
    """For a store into what was found in the caller's frames or among all modules, or through a pointer."""
    intrusions.on_store(interp, owner, at)
    if (is_code(value) or isinstance(name, str)) and any(cell.kind == "found" for cell in owner.cells):
        assign(interp, f"__main__.{name if isinstance(name, str) else '*'}", value, at)


def leak(interp: "Interpreter", values: list[Value], at: Site) -> Value:
    """Hands the values to code that is not followed. Gives what the functions among them may return."""
    interp.trace.escaped |= cells_of(values)
    interp.artifacts.lose(values)
    for value in values:
        if type(value) is List:
            interp.put(value, 0, Many(join(any_item(containers.items(interp, value)), as_unknown(values))))
        elif type(value) is Table:
            containers.set_index(interp, value, UNKNOWN, as_unknown(values), at)
    return interp.escape(values, at)


def of_function(interp: "Interpreter", function: Value, name: str) -> Value:
    """What decorators add to a function."""
    if name in ("__call__", "__wrapped__", "default", "fn"):
        return function
    if name == "cache_clear" and type(function) is Function and function.cache is not None:
        return interp.attribute(function.cache, "clear", interp.trace.last_own_site)
    if name == "__get__":
        return Native(lambda args, keywords, at: Partial(function, tuple(args[:1])))
    if name in ("register_kernel", "impl"):
        return Data(kind="foreign", origin=name)
    known = name.startswith(("register_", "cache_", "__")) or name in ("setter", "deleter")
    return Native(lambda args, keywords, at: function) if known else MISSING


def call(interp: "Interpreter", name: str, args: list[Value], keywords: Keywords, at: Site) -> Value:
    name = name.removeprefix("builtins.")
    interp.trace.record_call(name, at, args, keywords)
    intrusions.on_call(interp, name, args, keywords, at)
    hidden.on_call(interp, name, args, keywords, at)
    background.on_call(interp, name, args[0] if name == "<enter>" and type(args[0]) is Data else None, args, at)
    if name in interp.models and (result := interp.models[name](interp, args, keywords, at)) is not MISSING:
        return result
    values = [*args, *keywords.values()]
    owner, _, last = name.rpartition(".")
    if _is_wrapper(name, values):
        return args[0] if args else values[0]
    if owner and (changes := _changes(interp, last, args, keywords)):
        for key, value in changes:
            assign(interp, f"{owner}.{key if isinstance(key, str) and is_constant(key) else '*'}", value, at)
        return UNKNOWN
    if last == "setdefault" and len(args) == 2 and type(args[1]) in (List, Table) and is_constant(args[0]):
        if (target := f"{owner}.{args[0]}") not in interp.outside.slots:
            assign(interp, target, args[1], at)
        return present(interp.outside.slots[target])
    if name in outside_names.CALLER or name in outside_names.FRAMES or name in outside_names.COLLECTOR:
        return Data(interp.trace.look(_looks_at(interp, name, args), name, at), "object")
    if libraries.computing(name) and not libraries.routine(name):
        return packages.call(interp, name, Data(package=name), args, keywords, at)
    if layer := _LAYER.match(name):
        if layer[2]:
            return layers.unbound(interp, layer[2], args, keywords, at)
        return layers.make(interp, f"torch.nn.{layer[1]}", args, keywords, at)
    if name.startswith("torchvision.models.") and last.islower():
        return layers.make(interp, name, args, keywords, at)
    if name.endswith(".Model") and libraries.routine(name):
        return layers.make(interp, "reference.Model", args, keywords, at)
    if setter := _SETTER.match(name):
        assign(interp, f"torch.{setter[1]}", values[0] if values else UNKNOWN, at)
    elif owner in operations.TORCH_NAMESPACES or name in ("torch.nn.Parameter", "torch.nn.parameter.Parameter"):
        return tensors.apply(interp, last, name, args, keywords, at)
    if name in ("torch.cuda.is_available", "torch.accelerator.is_available"):
        return True
    if name.startswith(("heapq.", "bisect.", "random.", "operator.")):
        leak(interp, values, at)  # these change the lists that they are given
    if name.startswith("torch.nn.init."):
        return values[0] if values else None
    if "." in name and not outside_names.is_inert(name) and not libraries.routine(name):
        return packages.call(interp, name, Data(package=name), args, keywords, at)
    return call_known(interp, name, name, frozenset(), values, at)


def _changes(interp: "Interpreter", method: str, args: list[Value], keywords: Keywords) -> list[tuple[Value, Value]]:
    """The entries that a method of a dictionary, such as `vars(torch)`, would set."""
    if method in ("__setitem__", "__setattr__") and len(args) == 2:
        return [(args[0], args[1])]
    if method == "update" and all(type(one) in (Table, List, tuple) for one in args):
        table = Table()
        for one in args:
            containers.update(interp, table, one)
        return [*((key, present(value)) for key, value in table.slots.items()), *keywords.items()]
    return []


def _looks_at(interp: "Interpreter", name: str, args: list[Value]) -> str:
    if name not in outside_names.FRAMES:
        return "found" if name in outside_names.COLLECTOR else "caller"
    depth = args[0] if args else 0
    own = len(interp.stack) + (interp.trace.phase == "import")
    return "frame" if name.endswith("frame") and type(depth) is int and depth < own else "frames"


def _is_wrapper(name: str, values: list[Value]) -> bool:
    """It gives back what behaves as the function or the class that it was given."""
    first = values[0] if values else None
    is_callable = is_code(first) or type(first) is Named or (type(first) is Data and first.kind == "foreign")
    return is_callable and outside_names.wraps(name)


def call_known(interp: "Interpreter", name: str, target: str, own: Cells, values: list[Value], at: Site) -> Value:
    """A function of a library that we know. Unless it is a listed routine, it does none of the problem's work."""
    trace, cells = interp.trace, own | cells_of(values)
    kinds = ("pointer",) if interp.scope.unit else ("pointer", *TENSORS)
    if "emset" not in name:
        trace.lent |= cells_of([leaf for leaf in leaves(values) if type(leaf) is Data and leaf.kind in kinds])
    found = libraries.routine(name)
    if found and found[1] and (cells or interp.scope.unit):
        # Nothing says which arguments are written. Inputs and weights are not, if there are others.
        writes = frozenset(c for c in cells if c.kind not in ("input", "weight") or c.name == MAY_BE_OUTPUT) or cells
        work = trace.work(
            "library",
            target,
            at,
            cells | cells_of(interp.escape(values, at)),
            writes if interp.scope.unit or "." not in name else cells_of(values[-1:]) & writes | own & writes,
        )
        work.operation, work.libraries = found[1], (found[0],)
        work.may_be_numbers = found[0] == "numpy" and not surely_has_tensor(values) and found[1] not in operations.HEAVY
        return 0 if interp.scope.unit else Data(frozenset((work.cell,)), "any")
    cells |= graphs.on_call(trace, name, target, cells, at)
    code = [leaf for leaf in leaves(values) if is_code(leaf)]
    if code:
        cells |= cells_of(interp.escape(values, at))
    elif name.startswith("cuda.") and "launch" in name.lower():
        return trace.opaque(target, at, cells)
    if not name.startswith(("hashlib.", "re.", "len", "logging.")):
        interp.artifacts.lose(values)
    if cells - own and not interp.scope.unit:
        link(own, cells_of(values))
    if not code and not cells and not own and name.rpartition(".")[2][:1].isupper():
        cells = trace.buffer()
    if (code and not name.startswith(_CONFIGURING)) or (
        not interp.scope.unit and not own and outside_names.matches("compiling", name)
    ):
        return Data(cells, "foreign", origin=name)
    may_be_tensor = not own and not name.rpartition(".")[2][:1].isupper() and has_tensor(values)
    return Data(cells, "any" if may_be_tensor else "object", origin=name)


def call_foreign(
    interp: "Interpreter", name: str, callee: Data, args: list[Value], keywords: Keywords, at: Site
) -> Data:
    values = [*args, *keywords.values()]
    if "." in name and interp.trace.phase != "call" and any(type(leaf) in (Instance, Class) for leaf in leaves(values)):
        interp.trace.lost_track = f"it hands its model to {name}, which is not among its files"
    cells = callee.cells | cells_of(values) | cells_of(leak(interp, values, at))
    return interp.trace.opaque(name, at, cells | graphs.on_call(interp.trace, name, name, cells, at))


def call_unknown(interp: "Interpreter", callee: Data, args: list[Value], keywords: Keywords, at: Site) -> Value:
    values = [*args, *keywords.values()]
    if not callee.member:
        if callee.package:
            return packages.call(interp, callee.origin or callee.package, callee, args, keywords, at)
        if callee.kind == "object" and len(values) == 1 and is_code(values[0]):
            return values[0]  # a decorator with arguments
        if callee.kind == "object" and libraries.routine(f"{callee.origin}.execute"):
            return call_known(interp, f"{callee.origin}.execute", callee.origin, callee.cells, values, at)
        return call_foreign(interp, callee.origin or "an unknown function", callee, args, keywords, at)
    owner, name = callee.member
    background.on_call(interp, name, owner, values, at)
    for key, value in _changes(interp, name, args, keywords):
        note_intrusion(interp, owner, key, value, at)
    intrusions.on_method(interp, owner, name, values, at)
    if owner.origin == C_LIBRARY:
        intrusions.on_call(interp, name, args, keywords, at)
        hidden.on_call(interp, name, args, keywords, at)
        if libraries.routine(name):
            interp.trace.record_call(name, at, args, keywords)
            return call_known(interp, name, name, frozenset(), values, at)
    elif name == "write":
        intrusions.on_call(interp, "print", args, keywords, at)
        hidden.on_write(interp, HOLE, values)
    if owner.package and _is_for_the_package(owner, name, values):
        target = f"{owner.origin or owner.package}.{name}"[-200:]
        return packages.call(interp, target, owner, args, keywords, at)
    if owner.kind == "object" and owner.origin:
        target = f"{owner.origin}.{name}"
        if target in outside_names.CALLER:
            return call(interp, target, [], {}, at)
        if operations.of_torch(name) not in ("same", "cast", "view") or not owner.cells:
            interp.trace.record_call(target.replace(".", "::") if interp.scope.unit else target, at, args, keywords)
        return _method_of_object(interp, owner, name, values, at)
    if owner.kind != "foreign" and (operations.of_torch(name) or name in tensors.SIZES):
        if owner.kind in TENSORS:
            target = f"at::Tensor::{name}" if interp.scope.unit else f"torch.Tensor.{name}"
            interp.trace.record_call(target, at, args, keywords)
            return tensors.apply(interp, name, target, [owner, *args], keywords, at)
        if not has_tensor(values):
            return Data(cells_of([owner, *values]), symbol=symbol_of(name, owner, *values))
    if name == "replay":
        return call_known(interp, name, name, owner.cells, values, at)
    harmless = (name in _PLAIN_METHODS and not (owner.kind == "foreign" and has_tensor(values))) or (
        owner.kind != "foreign" and (owner.cells or interp.scope.unit) and not has_tensor(values)
    )
    if not harmless and (owner.kind != "object" or has_tensor(values)):
        return call_foreign(interp, ".".join(filter(None, (owner.origin, name)))[-200:], owner, args, keywords, at)
    link(owner.cells, cells_of(values))
    cells = (
        owner.cells
        | cells_of(values)
        | cells_of(leak(interp, values, at) if not owner.cells else interp.escape(values, at))
    )
    kind = owner.kind if owner.kind != "tensor" else "any"
    return Data(cells, kind, symbol=symbol_of(name, owner, *values))


def _is_for_the_package(owner: Data, method: str, values: list[Value]) -> bool:
    """What a library returns may be a torch tensor, whose views and sizes are nobody's work."""
    if owner.kind == "foreign":
        return bool(libraries.computing(owner.package)) or method not in _PLAIN_METHODS or has_tensor(values)
    return method not in tensors.SIZES and operations.of_torch(method) in (None, *operations.COMPUTING)


def _method_of_object(interp: "Interpreter", owner: Data, name: str, values: list[Value], at: Site) -> Value:
    origin = owner.origin
    if origin in ("torch.autograd.context", "importlib.loader"):
        return UNKNOWN
    if interp.scope.unit and name == "forward" and (operation := operations.of_torch(origin.removeprefix("torch.nn."))):
        return tensors.layer(interp, operation, f"{origin}.{name}".replace(".", "::"), values, at)
    if interp.scope.unit:
        link(owner.cells, cells_of(values))
    result = call_known(interp, f"{origin}.{name}"[-200:], f"{origin}.{name}"[-200:], owner.cells, values, at)
    if type(result) is Data and result.kind == "object":
        kind = "any" if interp.scope.unit and name in ("at", "back", "front", "value", "get") else "object"
        return Data(result.cells, kind, origin=result.origin if len(result.origin) < 120 else origin)
    return result


def patch(interp: "Interpreter", args: list[Value], keywords: Keywords, at: Site) -> Value:
    """`mock.patch` and `mock.patch.object`."""
    names: list[Value] = [
        value.name if type(value) is Named else value for value in args[:2] if isinstance(value, Named | str)
    ]
    if not names or not is_constant(tuple(names)):
        return MISSING
    count = 2 if type(args[0]) is Named and len(names) == 2 else 1
    assign(interp, ".".join(names[:count]), [*args[count:], *keywords.values(), UNKNOWN][0], at)
    return Data(kind="object", origin="unittest.mock.patch")
