"""Starts `compute-sanitizer` on a process of kvet's own, and talks to that process."""

import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from validator.run import thresholds
from validator.run.prover import sanitized
from validator.run.prover.addresses import Mapping
from validator.run.race_tools import find_sanitizer
from validator.run.recording import Launch, Recording
from validator.sandbox.channel import Channel

_OPTIONS = (
    "--tool racecheck --racecheck-report hazard --print-level info --print-limit 20000 --show-backtrace no"
    " --report-api-errors no --target-processes application-only"
)


class Sanitizer:
    """Its methods raise `TimeoutError` or `Closed`. It takes seconds to start, so make it long before it is needed."""

    def __init__(self, program: str, device: int) -> None:
        self._program, self._device = program, device
        self._log, self._is_busy = Path(tempfile.mkdtemp(), "log"), False
        # A job's environment does not say where its packages are.
        folders = [str(Path(__file__).parents[3]), *sys.path]
        start = f"import sys; sys.path[:] = {folders!r}; import {sanitized.__name__} as it; it.main({device})"
        ours, theirs = socket.socketpair()
        with theirs, self._log.open("wb") as log:
            command = [program, *_OPTIONS.split(), sys.executable, "-c", start]
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=log, stderr=log)
        self._channel = Channel(ours)

    @classmethod
    def start(cls, device: int) -> "Sanitizer | None":
        """`None` if it is not installed."""
        return cls(program, device) if (program := find_sanitizer()) else None

    def anew(self) -> "Sanitizer":
        return Sanitizer(self._program, self._device)

    def load(self, recording: Recording, images: tuple[bytes, ...], memory: Sequence[Mapping]) -> None:
        self._is_busy = True
        for mapping in memory:
            with mapping.exported() as descriptor:
                self._channel.send(sanitized.Memory(mapping.span), [descriptor], thresholds.SANITIZER_START_S)
        self._ask(sanitized.Code(recording, images), thresholds.SANITIZER_START_S)

    def run(self, launch: Launch, variables: dict[int, bytes], patience_s: float) -> None:
        self._ask(sanitized.Run(launch, variables), patience_s)

    def end(self) -> str:
        """All that the tool printed."""
        self._channel.close()
        try:
            self._process.wait(0 if self._is_busy else thresholds.SANITIZER_EXIT_S)
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    child.kill()
            self._process.kill()
        return self._log.read_text(errors="replace")

    def _ask(self, message: object, patience_s: float) -> None:
        self._is_busy = True
        self._channel.send(message, timeout=patience_s)
        self._channel.receive(bool, patience_s)
        self._is_busy = False
