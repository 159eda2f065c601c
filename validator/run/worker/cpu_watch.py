"""Watches own work on the CPU back end: Triton's interpreter, and the functions of extensions."""

import functools
import importlib.machinery
import sys
import traceback
from collections.abc import Callable
from types import BuiltinFunctionType, ModuleType
from typing import Any

from torch.autograd.profiler import record_function

from validator.evidence.run import OutOfBounds
from validator.known.origins import Owner
from validator.run.messages import Narrowing
from validator.run.tracing import FAILED, OWN
from validator.run.worker.interpreter_bounds import InterpreterBounds
from validator.run.worker.origins import Origins
from validator.run.worker.watch import Watch


class CpuWatch(Watch):
    def __init__(self, origins: Origins, knock_out: bool) -> None:
        super().__init__(origins, knock_out)
        self._running = ""
        """The own Triton kernel that the interpreter ran last."""
        self._bounds: InterpreterBounds | None = None
        if interpreter := sys.modules.get("triton.runtime.interpreter"):
            if not hasattr(interpreter.InterpretedFunction, "run"):
                _launch_through_one_method(interpreter.InterpretedFunction)
            self._bounds = InterpreterBounds(interpreter, origins)
            self._watch_interpreter(interpreter.InterpretedFunction, self._bounds)
            self._watch_casts(interpreter.InterpreterBuilder)
        self._watch_extensions()
        sys.addaudithook(self._on_audit)

    def begin(self, on: bool) -> None:
        super().begin(on)
        if self._bounds:
            self._bounds.found.clear()

    def out_of_bounds(self) -> tuple[OutOfBounds, ...]:
        return tuple(self._bounds.found.values()) if self._bounds else ()

    def _watch_interpreter(self, interpreted: Any, bounds: InterpreterBounds) -> None:
        run = interpreted.run

        def watched(kernel: Any, *args: Any, **kwargs: Any) -> Any:
            author = self.origins.of_function(kernel.fn.__name__, kernel.fn.__code__.co_filename)
            if kwargs.get("warmup"):
                return None
            if self.knock_out and self.saw(author):
                return None
            arguments = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
            self._running = author.name if author.origin == "own" else ""
            with record_function(OWN + author.name), bounds.checking(self._running, arguments):
                try:
                    run(kernel, *args, **kwargs)
                except Exception as error:
                    if not _is_language_error(error):
                        self.interpreter_failed = f"Triton's interpreter could not run {author.name}: {error}"
                    with record_function(FAILED):
                        raise
            self.saw(author)
            return None

        interpreted.run = watched

    def _watch_casts(self, builder: Any) -> None:
        truncate = builder.create_fp_trunc

        def watched(builder: Any, values: Any, kind: Any) -> Any:
            if self._running and values.dtype.is_fp32() and (kind.scalar.is_fp16() or kind.scalar.is_bf16()):
                self.narrowing = Narrowing(self._running, "fp16" if kind.scalar.is_fp16() else "bf16")
            return truncate(builder, values, kind)

        builder.create_fp_trunc = watched

    def _watch_extensions(self) -> None:
        loader: Any = importlib.machinery.ExtensionFileLoader
        execute = loader.exec_module

        def watched(loader: Any, module: ModuleType) -> None:
            execute(loader, module)
            if self.origins.is_home(loader.path):
                for name, function in list(vars(module).items()):
                    if isinstance(function, BuiltinFunctionType):
                        setattr(module, name, self._watched(name, function, self.origins.of_import()))

        loader.exec_module = watched

    def _watched(self, name: str, function: Callable[..., Any], owner: Owner) -> Callable[..., Any]:
        @functools.wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if self.saw(self.origins.author(name, owner)):
                self.blind_spot = "a C++ function cannot be knocked out"
            with record_function(OWN + name):
                return function(*args, **kwargs)

        return watched

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "ctypes.dlopen" and arguments[0] and self.origins.is_home(str(arguments[0])):
            self.blind_spot = "it loads native code whose calls cannot be watched on the CPU"


def _launch_through_one_method(interpreted: Any) -> None:
    """In Triton 3.5 each kernel has a `run` of its own, and `kernel[grid]` does not call it."""
    construct, executor = interpreted.__init__, interpreted.__getitem__

    def init(kernel: Any, *args: Any, **kwargs: Any) -> None:
        construct(kernel, *args, **kwargs)
        del kernel.run

    interpreted.__init__ = init
    interpreted.run = lambda kernel, *args, grid, **kwargs: executor(kernel, grid)(*args, **kwargs)
    interpreted.__getitem__ = lambda kernel, grid: functools.partial(kernel.run, grid=grid)


def _is_language_error(error: BaseException) -> bool:
    """Whether Triton's front end refused the kernel, as it would on a GPU."""
    while error.__cause__:
        error = error.__cause__
    frames = traceback.extract_tb(error.__traceback__)
    refused = bool(frames) and frames[-1].filename.endswith(("triton/language/semantic.py", "triton/_utils.py"))
    return isinstance(error, NameError) or (refused and isinstance(error, ValueError | AssertionError))
