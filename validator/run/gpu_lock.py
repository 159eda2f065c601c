"""A lock that lets one check at a time use a GPU, across all kvet processes."""

import errno
import socket
import time
from collections.abc import Callable

_RETRY_S = 0.01


def lock_gpu(gpu: str, waiting: Callable[[], None]) -> socket.socket:
    """Returns when the GPU of this UUID is ours, which it stays until the socket is closed.

    The lock is a name in Linux's abstract socket namespace: every user can take it, it is no file to leave behind, and
    it is free again when its holder dies.
    """
    while True:
        lock = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)  # a kind that no job may open
        try:
            lock.bind(f"\0kvet-gpu-{gpu[:64]}")
            return lock
        except OSError as error:
            lock.close()
            if error.errno != errno.EADDRINUSE:
                raise
        waiting()
        time.sleep(_RETRY_S)
