"""Remembers what was learned of the most recent problems, for all of a process's threads."""

import hashlib
import threading
from collections import OrderedDict
from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")


class Memo(Generic[T]):
    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._kept: OrderedDict[bytes, T] = OrderedDict()
        self._turns = [threading.Lock() for _ in range(64)]

    def get(self, key: bytes) -> T | None:
        return self._kept.get(key)

    def keep(self, key: bytes, value: T) -> None:
        with self._lock:
            self._kept[key] = value
            self._kept.move_to_end(key)
            if len(self._kept) > self._size:
                self._kept.popitem(last=False)

    def turn(self, key: bytes) -> threading.Lock:
        """Threads that want the same value hold this, so that they wait for the first and do not each make it."""
        return self._turns[key[0] % len(self._turns)]


def key_of(*terms: object) -> bytes:
    return hashlib.sha256(msgspec.json.encode(terms)).digest()
