"""The files that a submission writes, the programs that it builds, and the kernels that it defines."""

import posixpath
import re
from collections.abc import Hashable
from typing import TYPE_CHECKING

from validator.source.interpreter import hidden, intrusions
from validator.source.interpreter.kernels import Kernel
from validator.source.interpreter.values import (
    C_LIBRARY,
    UNKNOWN,
    Data,
    Keywords,
    Model,
    Native,
    Value,
    join_all,
    leaves,
)
from validator.source.syntax import ir, limits
from validator.source.syntax.text import HOLE, Site, Text, concatenate, of_file

if TYPE_CHECKING:
    from validator.source.interpreter.core import Interpreter
    from validator.source.interpreter.programs import Program

_COMMAND_LINE = re.compile(r"/proc/[^/]+/cmdline$")
KERNEL_TEXT = re.compile(r"__global__|__kernel\b|\.entry\b|@[\w.]*(?:jit|kernel|prim_func)\b")


class File(Model):
    """Files are known by their last name, as their folders are seldom constants."""

    def __init__(self, artifacts: "Artifacts", path: Value) -> None:
        self.artifacts, self.path = artifacts, path if isinstance(path, str) else HOLE
        self.started = False

    def attribute(self, name: str) -> Value:
        if name == "name":
            return self.path
        return Native(self._write if name.startswith("write") else self._read)

    def _read(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        if _COMMAND_LINE.match(self.path):
            return Data(self.artifacts.interp.trace.look("caller", str(self.path).replace(HOLE, "*"), at))
        return self.artifacts.read(self.path) or UNKNOWN

    def _write(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        intrusions.on_file(
            self.artifacts.interp, self.path, True, at, binary=not (args and type(args[0]) in (str, Text))
        )
        hidden.on_write(self.artifacts.interp, self.path, args[:1])
        name, written = posixpath.basename(self.path), self.artifacts.written
        texts = [leaf if isinstance(leaf, str) else f"\n{HOLE};\n" for leaf in leaves(args[:1])]
        if sum(map(len, texts)) + len(written.get(name, "")) <= limits.FOLDED:
            written[name] = concatenate([written.get(name, "") if self.started else "", *texts])
        self.started = True
        self.artifacts.lose(args)
        return UNKNOWN


class Artifacts:
    def __init__(self, interp: "Interpreter", files: dict[str, str]) -> None:
        self.interp, self.files = interp, files
        self.written: dict[str, str] = {}
        self.programs: dict[Hashable, Program] = {}
        self.by_hand: list[Program] = []
        """Those that a compiler in a subprocess builds."""
        self.named: dict[str, Program] = {}
        self.operators: dict[str, Value] = {}
        """What `torch.ops` holds, whatever its namespace."""
        self.kernels: dict[Hashable, Kernel] = {}
        self.lost: set[Site] = set()
        """The literals that went where we do not follow them."""
        self.lost_a_kernel = False
        """One of those defines a kernel."""
        self._names: dict[ir.Def, set[str]] = {}
        self._room = limits.TOTAL_SIZE

    def spend_text(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise limits.OutOfSteps
        self.interp.state.allow(size)

    def key_of(self, path: str) -> str | None:
        path = posixpath.normpath(path)
        fits = [key for key in self.files if posixpath.basename(key) == posixpath.basename(path)]
        return max(fits, key=lambda key: (f"/{path}".endswith(f"/{key}"), len(key)), default=None)

    def read(self, path: str) -> str | None:
        key = self.key_of(path)
        return self.written.get(posixpath.basename(path)) or (of_file(key, self.files[key]) if key else None)

    def open(self, path: Value) -> File:
        return File(self, path)

    def lose(self, values: list[Value]) -> None:
        for leaf in leaves(values):
            if type(leaf) is Text:
                hidden.on_loss(self.interp, leaf)
                self.lost |= leaf.literals
                self.lost_a_kernel = self.lost_a_kernel or bool(KERNEL_TEXT.search(leaf))

    def build(self, sources: list[Value], defines: list[str] | None, at: Site) -> "Program":
        from validator.source.interpreter.programs import Program

        key = (*(source if isinstance(source, str) else None for source in sources), tuple(defines or ()))
        if key not in self.programs:
            hidden.on_build(self.interp, sources, at)
            self.programs[key] = Program(self.interp, sources, defines, at)
            self.programs[key].start()
        return self.programs[key]

    def built(self) -> Value:
        """What a shared library that is loaded by its path may be."""
        return join_all(self.by_hand) if self.by_hand else Data(kind="foreign", origin=C_LIBRARY)

    def may_run_a_kernel(self) -> bool:
        """It defines a kernel, compiles C++ with a loop, or hands a kernel's text to code that is not followed."""
        return (
            bool(self.kernels)
            or self.lost_a_kernel
            or any(
                program.may_compute() or KERNEL_TEXT.search("".join(program.texts))
                for program in self.programs.values()
            )
            or any(
                KERNEL_TEXT.search(text) for path, text in self.files.items() if path not in self.interp.modules.trees
            )
        )

    def reached(self, block: ir.Block) -> set[str]:
        """The names that this code leads to, by name alone."""
        functions: dict[str, list[ir.Def]] = {}
        for tree in self.interp.modules.trees.values():
            for function in tree.functions:
                functions.setdefault(function.name, []).append(function)
        pending = list(found := ir.names_in(block))
        for name in pending:
            native = [node for program in self.programs.values() for node in program.definitions(name)]
            for function in (*functions.get(name, ()), *native):
                if function not in self._names:
                    self._names[function] = ir.names_in(function.body)
                pending += self._names[function] - found
                found |= self._names[function]
        return found
