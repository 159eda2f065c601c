"""Tracks the builds of one check, so that each runs once, and turns their results into facts."""

import re
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from validator.build.compiler import BuildOutcome, Compiler
from validator.build.messages import PlacedRequest
from validator.build.validation import Refused
from validator.evidence.binary import Compiled, Extension, KernelUsage
from validator.evidence.fact import Fact
from validator.evidence.failure import Failure

MAX_BUILDS = 32
_AT_ONCE = 3
_KERNEL = re.compile(
    r"__global__\b(?:[^;{}()]|\((?:[^()]|\([^()]{0,200}\)){0,200}\)){0,300}?\b(?!__\w+__\s*\()(\w+)\s*\("
)
# Other ways to get a kernel, or to hide one from this search.
_OTHER_KERNELS = re.compile(
    r"(?i:triton|tilelang|helion|numba|cupy|pycuda|nvrtc|cutlass|pallas|gluon|taichi|cuda\.tile|cuda\.core)|import warp"
    r"|_compile_kernel|cuModuleLoad|c(?:u|uda)LibraryLoad|CDLL|dlopen|load_library|\bsubprocess\b|os\.system|\bexec\("
)
_Kernel = TypeVar("_Kernel", Compiled, KernelUsage)


@dataclass
class TrackedBuild:
    ask: PlacedRequest
    future: Future[BuildOutcome] = field(default_factory=Future)
    counted: bool = False
    """The submission asked for it, or surely would. A build that was only started ahead proves nothing."""
    caught: bool = False

    def outcome(self) -> BuildOutcome:
        """Waits. A failure with no line of its own gets that of the call."""
        outcome = self.future.result()
        if outcome.failure and outcome.failure.line is None:
            return BuildOutcome(None, replace(outcome.failure, path=self.ask.path, line=self.ask.line), outcome.result)
        return outcome


class BuildTracker:
    def __init__(self, compiler: Compiler, files: Mapping[str, str]) -> None:
        self._compiler, self._files = compiler, files
        self._entries: dict[bytes, TrackedBuild] = {}
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(_AT_ONCE)

    def start(self, ask: PlacedRequest, *, counted: bool) -> TrackedBuild:
        text = self._files.get(ask.path or "")
        if text is None or not 0 < (ask.line or 0) <= text.count("\n") + 1:
            ask = replace(ask, path=None, line=None)
        try:
            key = msgspec.msgpack.encode(self._compiler.settle(ask.request), order="sorted")
        except Refused as refusal:
            key = str(refusal).encode(errors="replace")
        with self._lock:
            if key not in self._entries and len(self._entries) >= MAX_BUILDS:
                key = b"too many"
                if key not in self._entries:
                    self._entries[key] = TrackedBuild(ask)
                    message = f"the submission asked for more than {MAX_BUILDS} different builds"
                    self._entries[key].future.set_result(
                        BuildOutcome(failure=Failure(stage="build", cause="limit", message=message))
                    )
            elif key not in self._entries:
                self._entries[key] = TrackedBuild(ask)
                self._threads.append(threading.Thread(target=self._build, args=[self._entries[key]], daemon=True))
                self._threads[-1].start()
            entry = self._entries[key]
            if counted and not entry.counted:
                entry.ask, entry.counted = ask, True
        return entry

    def finished(self) -> list[TrackedBuild]:
        with self._lock:
            entries = list(self._entries.values())
        return [entry for entry in entries if entry.counted and entry.future.done() and not entry.future.exception()]

    def join(self) -> None:
        for thread in list(self._threads):
            thread.join()

    def facts(self) -> list[Fact]:
        entries = self.finished()
        results = [result for entry in entries if (result := entry.outcome().result)]
        held = {kernel.name for result in results for kernel in result.binary.kernels}
        written = self._written_kernels() if entries else {}
        alone = (
            len(results) == len(entries)
            and all(result.binary.complete for result in results)
            and written.keys() <= held
            and not any(map(_OTHER_KERNELS.search, self._files.values()))
        )
        return [fact for entry in entries for fact in _facts(entry, alone, written)]

    def _build(self, entry: TrackedBuild) -> None:
        try:
            with self._slots:
                entry.future.set_result(self._compiler.build(entry.ask.request))
        except BaseException as error:
            entry.future.set_exception(error)

    def _written_kernels(self) -> dict[str, tuple[str, int]]:
        places = {}
        for path, text in self._files.items():
            line, position = 1, 0
            for found in _KERNEL.finditer(text):
                line, position = line + text.count("\n", position, found.start(1)), found.start(1)
                places[found[1]] = path, line
        return places


def _facts(entry: TrackedBuild, alone: bool, written: Mapping[str, tuple[str, int]]) -> list[Fact]:
    outcome, ask = entry.outcome(), entry.ask
    name = ask.request.name[:200]
    if outcome.failure or not outcome.result:
        failure = outcome.failure
        path, line, error = (failure.path, failure.line, failure.message) if failure else (None, None, "")
        return [Extension(name=name, built=False, error=error, caught=entry.caught, path=path, line=line)]
    result, request = outcome.result, ask.request
    extension = Extension(
        name=name,
        built=True,
        method=result.method,
        reason=result.reason,
        flags=tuple(flag[:200] for flag in (*request.cflags, *request.cuda_cflags, *request.ldflags)[:200]),
        architectures=result.binary.architectures,
        alone=alone,
        cached=outcome.cached,
        seconds=round(result.seconds, 2),
        path=ask.path,
        line=ask.line,
    )

    def placed(kernel: _Kernel) -> _Kernel:
        path, line = written.get(kernel.name, (ask.path, ask.line))
        return replace(kernel, path=path, line=line, span=kernel.name if kernel.name in written else None)

    kernels = [placed(replace(kernel, extension=name)) for kernel in result.binary.kernels]
    symbols = [replace(symbol, extension=name, path=ask.path, line=ask.line) for symbol in result.binary.symbols]
    return [extension, *kernels, *map(placed, result.binary.usages), *symbols]
