"""Python modules: the submission's own files, those that it writes, and the problem's."""

import posixpath
import re
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from validator.source.interpreter import hidden, outside, strings
from validator.source.interpreter.paths import PathEnded
from validator.source.interpreter.trace import PROBLEM
from validator.source.interpreter.values import MISSING, Data, Named, Scope, Value, present
from validator.source.syntax import ir, limits
from validator.source.syntax.limits import Refusal
from validator.source.syntax.text import HOLE, Site, sites_of

if TYPE_CHECKING:
    from validator.source.interpreter.core import Interpreter

RESULT = "__kvet_value"
_CODING = re.compile(r"(?:.*\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")


def _parse(path: str, text: str) -> ir.Module:
    from validator.source.syntax.python import parse

    return parse(path, text)


_parse_problem = lru_cache(maxsize=64)(_parse)
_parse_own = lru_cache(maxsize=1)(_parse)
"""A submission may be interpreted again under another setting."""


class Modules:
    def __init__(self, interp: "Interpreter", files: dict[str, str]) -> None:
        self.interp, self.files = interp, files
        self.problem_files: dict[str, str] = {}
        self.scopes: dict[str, Scope] = {}
        self.trees: dict[str, ir.Module] = {}
        """Of the submission's own files, and of the text that it executes."""
        self._made: dict[tuple[str, Site], ir.Module | Refusal | None] = {}
        self._origins: dict[str, tuple[tuple[Site | None, ...], Site]] = {}

    def load(self, path: str, parent: Scope | None = None) -> Scope:
        """Runs the module, the first time."""
        if path not in self.scopes:
            if path.startswith(PROBLEM):
                tree = _parse_problem(path, self.problem_files[path.removeprefix(PROBLEM)])
            else:
                tree = self.trees[path] = _parse_own(path, self.files[path])
            self.scopes[path] = scope = Scope(parent, path=path)
            scope.slots.update(__name__=path.removesuffix(".py").replace("/", "."), __file__=f"{HOLE}/{path}")
            self.interp.state.allow(limits.STEPS_PER_TOKEN * tree.size)
            self._execute(tree, scope)
        return self.scopes[path]

    def _execute(self, tree: ir.Module, scope: Scope) -> None:
        interp = self.interp
        outer, interp.scope = interp.scope, scope
        try:
            interp.block(tree.body)
        finally:
            interp.scope = outer

    def execute(self, text: Value, scope: Scope, at: Site, is_expression: bool = False) -> bool:
        """Python that the submission made as text. Says whether it could be followed. `RESULT` gets a value."""
        trace = self.interp.trace
        tree: ir.Module | Refusal | None = None
        if isinstance(text, str):
            if (text, at) not in self._made:
                self._made[text, at] = self._parse_made(text, scope, at, is_expression)
            tree = self._made[text, at]
        hidden.on_python(self.interp, text, tree, at)
        if not isinstance(tree, ir.Module) or HOLE in text:
            trace.lost_track = "it runs Python that it makes as text"
        if isinstance(tree, ir.Module):
            self._execute(tree, scope)
        return isinstance(tree, ir.Module)

    def _parse_made(self, text: str, scope: Scope, at: Site, is_expression: bool) -> ir.Module | Refusal | None:
        """A gap in the text parses as a name that is not defined."""
        self.interp.artifacts.spend_text(len(text))
        if (coding := _CODING.match(text)) and strings.codec_name(coding[1]) not in strings.PLAIN_ENCODINGS:
            return None
        path = posixpath.join(posixpath.dirname(at[0]), f"<text {len(self._made)}>")
        code = f"{RESULT} = ({text}\n)" if is_expression else text
        with suppress(UnicodeError):
            code = code.encode("latin-1").decode("utf-8-sig")  # bytes are kept as text
        try:
            tree = _parse(path, code)
        except Refusal as refusal:
            return refusal
        if not path.startswith(PROBLEM):
            self.trees[path], self.scopes[path], self._origins[path] = tree, scope, (sites_of(text), at)
        return tree

    def written_at(self, at: Site) -> Site:
        """The line of the user's file from which a line of executed text comes."""
        while at[0] in self._origins:
            sites, call = self._origins[at[0]]
            at = (sites[at[1] - 1] if 0 < at[1] <= len(sites) else None) or call
        return at

    def by_file(self, path: str, at: Site) -> Value:
        name = posixpath.basename(path)
        if name in self.interp.artifacts.written:
            scope = Scope(path=f"{PROBLEM}{name}")
            scope.slots["__name__"] = name
            return scope if self.execute(self.interp.artifacts.written[name], scope, at) else Data(kind="foreign")
        key = self.interp.artifacts.key_of(path)
        return self._own(key) if key and key.endswith(".py") else MISSING

    def _own(self, key: str) -> Value:
        """An optional module that fails is for the run to report."""
        try:
            return self.load(key)
        except Refusal as refusal:
            if refusal.limit or not (self.interp.trace.handlers or self.interp.trace.guards or key.startswith(PROBLEM)):
                raise
            raise PathEnded(True) from None

    def find(self, name: str, at: Site) -> Value:
        here = posixpath.dirname(at[0])
        dots = len(name) - len(name.lstrip("."))
        stem = name.lstrip(".").replace(".", "/")
        starts = [posixpath.join(here, "../" * (dots - 1))] if dots else ["", here]
        for start in starts:
            path = posixpath.normpath(posixpath.join(start, stem))
            for key in (f"{path}.py", posixpath.normpath(f"{path}/__init__.py")):
                if key in self.files and not at[0].startswith(PROBLEM):
                    return self._own(key)
                if key.removeprefix(PROBLEM) in self.problem_files:
                    return self._own(PROBLEM + key.removeprefix(PROBLEM))
            if any(key.startswith(f"{path}/") and key.endswith(".py") for key in self.files) or path == ".":
                return Scope(path=f"{path}/__init__.py")
        if f"{stem}.py" in self.interp.artifacts.written:
            return self.by_file(f"{stem}.py", at)
        return self.interp.artifacts.named.get(name) or Named(name)

    def member(self, module: Scope, name: str) -> Value:
        if name == "__dict__":
            return module
        if name not in module.slots and module.path.endswith("__init__.py"):
            inner = self.find(f".{name}", (module.path, 1))
            return inner if type(inner) is Scope else MISSING
        return module.slots.get(name, MISSING)

    def run_import(self, node: ir.Import) -> None:
        interp = self.interp
        module = self.find(node.module, node.at)
        if node.names is None:
            root = node.module.partition(".")[0]
            bound = module if node.alias or root == node.module else self.find(root, node.at)
            interp.assign(ir.Name(node.alias or root), bound, node.at)
        elif node.names[0][0] != "*":
            for name, alias in node.names:
                interp.assign(ir.Name(alias), interp.attribute(module, name, node.at), node.at)
        elif type(module) is Scope:
            for name, value in list(module.slots.items()):
                if not name.startswith("_"):
                    interp.put(interp.scope, name, present(value))
        else:
            interp.put(interp.scope, outside.STARRED, (*interp.scope.slots.get(outside.STARRED, ()), module))
