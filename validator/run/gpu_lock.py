"""Lets checks share a GPU, and gives it to one of them alone while that one times, across all kvet processes.

Its parts are names in Linux's abstract socket namespace: every user can take one, it is no file to leave behind, and it
is free again when its holder dies. A check that shares holds a seat, and needs the door only to get in. One that wants
the GPU alone holds the door, and waits until the seats are empty.
"""

import errno
import socket
import time
from collections.abc import Callable
from typing import Self

SEATS = 8
_RETRY_S = 0.003


class GpuLock:
    """`waiting` is called again and again while another check is in the way, and may raise."""

    def __init__(self, gpu: str, waiting: Callable[[], None]) -> None:
        self._door_name, self._waiting = f"\0kvet-gpu-{gpu[:64]}", waiting
        self._seat_names = [f"{self._door_name}-{place}" for place in range(SEATS)]
        self._door: socket.socket | None = None
        self._seat: socket.socket | None = None

    def share(self) -> None:
        """Call it often: this is also where a check makes way for one that wants the GPU alone."""
        if self._seat and _is_free(self._door_name):
            return
        self.leave()
        while True:
            with self._wait_for(self._door_name):
                self._seat = next(filter(None, map(_take, self._seat_names)), None)
            if self._seat:
                return
            self._wait()

    def own(self) -> None:
        if not self._door:
            self.leave()
            self._door = self._wait_for(self._door_name)
            for name in self._seat_names:
                self._wait_for(name).close()

    def leave(self) -> None:
        for held in filter(None, (self._seat, self._door)):
            held.close()
        self._seat = self._door = None

    def sharers(self) -> int:
        """The checks that use the GPU now, this one included."""
        return sum(not _is_free(name) for name in self._seat_names) if self._seat else 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.leave()

    def _wait_for(self, name: str) -> socket.socket:
        while not (held := _take(name)):
            self._wait()
        return held

    def _wait(self) -> None:
        self._waiting()
        time.sleep(_RETRY_S)


def _take(name: str) -> socket.socket | None:
    held = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)  # a kind that no job may open
    try:
        held.bind(name)
    except OSError as error:
        held.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return held


def _is_free(name: str) -> bool:
    if held := _take(name):
        held.close()
    return bool(held)
