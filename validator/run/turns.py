"""The judge's side of a run's turns at the GPU. A run is not charged for the time that other checks take from it."""

from collections.abc import Callable
from time import monotonic

from validator.run import messages as m
from validator.run.gpu_lock import GpuLock
from validator.run.processes import RunProcesses

_SETTLING_S = 0.1
_LONG_WAIT_S = 1


class Turns:
    """`checkpoint` raises if the check is cancelled. `on_long_wait` is called at most once."""

    def __init__(
        self, processes: RunProcesses, checkpoint: Callable[[], None], on_long_wait: Callable[[], None]
    ) -> None:
        self._processes, self._checkpoint, self._on_long_wait = processes, checkpoint, on_long_wait
        self._lock: GpuLock | None = None
        self._waiting_since: float | None = None
        self._settled = monotonic()

    def grant(self, need: m.NeedGpu) -> None:
        lock = self._lock = self._lock or GpuLock(need.uuid, self._waiting)
        {"none": lock.leave, "shared": lock.share, "alone": lock.own}[need.use]()
        if self._waiting_since is not None:
            self._settled += monotonic() - self._waiting_since
            self._waiting_since = None
            self._processes.resume_clocks()

    def settle(self) -> None:
        """Call it often. The driver gives each check an equal part of the GPU's time, and only that part counts."""
        if (passed_s := monotonic() - self._settled) >= _SETTLING_S:
            self._settled += passed_s
            if self._lock and (sharers := self._lock.sharers()) > 1:
                self._processes.turn_clocks_back(passed_s * (1 - 1 / sharers))

    def close(self) -> None:
        if self._lock:
            self._lock.leave()

    def _waiting(self) -> None:
        self._checkpoint()
        if self._waiting_since is None:
            self._waiting_since = monotonic()
            self._processes.pause_clocks()
        elif monotonic() - self._waiting_since > _LONG_WAIT_S:
            self._on_long_wait()
            self._on_long_wait = lambda: None
