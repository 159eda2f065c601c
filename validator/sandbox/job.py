"""The judge's handle on one confined process tree."""

import contextlib
import errno
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Self

from validator.errors import Cancelled
from validator.evidence.failure import Protection
from validator.sandbox import store
from validator.sandbox.channel import Channel, Closed, Malformed
from validator.sandbox.confinement import Limits
from validator.sandbox.messages import Command, Started
from validator.sandbox.outcome import Outcome

_STARTING_TIME = 600
_CLOSING_TIME = 40
_CANCEL_INTERVAL = 0.05
_MAX_READ = 256 << 20


class Job:
    """Made by `ForkServer.start`. Its keeper enforces the limits whether or not anyone waits."""

    def __init__(
        self, keeper: socket.socket, limits: Limits, cancel: threading.Event | None, server_log: Callable[[], str]
    ) -> None:
        self._keeper = Channel(keeper)
        self._limits, self._cancel, self._server_log = limits, cancel, server_log
        self._lock = threading.RLock()
        self._settled, self._ended = threading.Event(), threading.Event()
        self._started: Started | None = None
        self._outcome: Outcome | None = None
        self._store_fd: int | None = None
        self._pauses = 0
        self._closed = self._cancelled = False
        self._listener = threading.Thread(target=self._listen, name="kvet-job", daemon=True)
        self._listener.start()

    @property
    def directory(self) -> Path:
        """As the job sees it. This waits for the job to start; one that never did has the empty path."""
        self._settled.wait()
        return Path(os.fsdecode(self._started.directory) if self._started else "")

    @property
    def protections(self) -> list[Protection]:
        """This waits for the job to start; one that never did has none."""
        self._settled.wait()
        return list(self._started.protections) if self._started else []

    def wait(self, timeout: float | None = None) -> Outcome | None:
        """The outcome once the whole tree is gone, or None after `timeout`. Raises Cancelled if `cancel` ended it."""
        self._ended.wait(timeout)
        if self._cancelled:
            raise Cancelled
        return self._outcome

    def result(self) -> Outcome:
        """`wait` with no timeout."""
        outcome = self.wait()
        assert outcome is not None
        return outcome

    def kill(self) -> None:
        """Returns at once. The outcome still names a limit that the job had passed."""
        self._order("kill")

    def pause_clock(self) -> None:
        with self._lock:
            self._pauses += 1
            if self._pauses == 1:
                self._order("pause")

    def resume_clock(self) -> None:
        with self._lock:
            if self._pauses == 1:
                self._order("resume")
            self._pauses = max(self._pauses - 1, 0)

    def read(self, path: str | Path, max_size: int = _MAX_READ) -> bytes:
        """A plain file of the job's directory, also after it has ended. Anything else raises OSError."""
        with self._opened(path, max_size) as (fd, size), open(fd, "rb", closefd=False) as file:
            return file.read(size)

    def copy(self, path: str | Path, destination: Path) -> None:
        """As `read`, into a file, for any size that fits the disk quota."""
        with self._opened(path, self._limits.disk) as (fd, size), destination.open("wb") as file:
            while size and (data := os.read(fd, min(size, 1 << 20))):
                size -= file.write(data)

    def close(self, wait: bool = False) -> None:
        """Ends the tree and removes everything. The keeper does that in the background, unless asked to `wait`."""
        with self._lock:
            self._closed = True
            if self._store_fd is not None:
                os.close(self._store_fd)  # before the keeper's, since the last one to close pays for freeing a tmpfs
                self._store_fd = None
            with contextlib.suppress(OSError):
                self._keeper.socket.shutdown(socket.SHUT_WR)
        if wait:
            self._listener.join(_CLOSING_TIME)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _opened(self, path: str | Path, max_size: int) -> Iterator[tuple[int, int]]:
        relative = PurePosixPath(path)
        if relative.is_relative_to(self.directory):
            relative = relative.relative_to(self.directory)
        with self._lock:
            if self._store_fd is None:
                raise FileNotFoundError(errno.ENOENT, "the job is closed, or never started", str(path))
            fd = store.open_plain_file(self._store_fd, PurePosixPath(store.JOB, *store.parts_of(relative)))
        try:
            # A sparse file takes none of the quota, whatever its length.
            if (size := os.fstat(fd).st_size) > min(max_size, self._limits.disk):
                raise OSError(errno.EFBIG, os.strerror(errno.EFBIG), str(path))
            yield fd, size
        finally:
            os.close(fd)

    def _order(self, order: Command) -> None:
        with self._lock, contextlib.suppress(Closed):
            self._keeper.send(order)

    def _listen(self) -> None:
        try:
            self._outcome = self._await_outcome()
        except (Closed, Malformed):
            if self._closed:
                self._outcome = Outcome(killed=True)
            else:
                lost = "its keeper" if self._started else "the fork server"
                self._outcome = Outcome(error=f"{lost} died", output=self._server_log())
        finally:
            self._settled.set()
            self._ended.set()
        with contextlib.suppress(Closed, Malformed):
            while True:  # the keeper's end closes when it has cleared up
                self._keeper.receive(Started | Outcome)
        with self._lock:
            self._keeper.close()

    def _await_outcome(self) -> Outcome:
        deadline = time.monotonic() + _STARTING_TIME
        while True:
            if self._cancel and self._cancel.is_set():
                self._cancelled = True
                self.close()
                return Outcome(killed=True)
            if self._started is None and time.monotonic() > deadline:
                self.close()
                return Outcome(error=f"the job did not start in {_STARTING_TIME} s", output=self._server_log())
            try:
                message = self._keeper.receive(Started | Outcome, _CANCEL_INTERVAL if self._cancel else 10)
            except TimeoutError:
                continue
            if isinstance(message, Outcome):
                return message
            with self._lock:
                self._started = message
                if not self._closed:
                    self._store_fd = next(iter(self._keeper.take_fds()), None)
            self._settled.set()
