"""This machine's GPUs: which runs each admits at once, and whether it still works."""

import ctypes
import functools
import math
import threading
import uuid
from collections import deque
from collections.abc import Callable, Sequence

from validator.errors import Cancelled
from validator.evidence.fact import Fact
from validator.evidence.physics import Work
from validator.run import thresholds

RUNS_PER_GPU = 4
"""One is timed while the others start CUDA and make their first calls."""
FIXED_BYTES = 3 << 30
"""A run's CUDA contexts, its libraries' workspaces and its L2 flush buffers."""
SMALL_COPIES, WEIGHT_COPIES = 9, 4
"""How often a run holds a small problem's tensors, and any problem's weights."""
UNCOUNTED_BYTES = 16 << 30
"""What is assumed for a problem whose bytes are unknown."""
_POLL_S = 0.1


def memory_need(facts: Sequence[Fact], room: float = thresholds.USUAL_GPU_BYTES) -> int:
    """The GPU memory that a run is expected to need, from its problem's largest case."""
    works = [fact for fact in facts if isinstance(fact, Work)]
    sizes = [_held_bytes(one.input_bytes or 0, one.weight_bytes or 0, one.output_bytes or 0, room) for one in works]
    return FIXED_BYTES + max(sizes) if any(sizes) else UNCOUNTED_BYTES


def _held_bytes(inputs: int, weights: int, outputs: int, room: float) -> int:
    """Temporaries cannot be counted beforehand, and are taken to be as large as the output."""
    is_large = (inputs + outputs) * thresholds.LARGE_MEMORY_DIVISOR > room
    tensors = max(2 * inputs + outputs, inputs + 3 * outputs) if is_large else SMALL_COPIES * (inputs + outputs)
    return tensors + WEIGHT_COPIES * weights


class Gpu:
    """Admits runs in the order in which they asked, while their needs fit. One that does not fit at all runs alone."""

    def __init__(self, name: str, free_bytes: Callable[[], float], most_runs: int = RUNS_PER_GPU) -> None:
        self.name, self._free_bytes, self._most_runs = name, free_bytes, most_runs
        self.fault: str | None = None
        """Why it is out of use."""
        self.assigned = 0
        """The jobs that build for it, wait for it or run on it."""
        self._changed = threading.Condition()
        self._waiting: deque[object] = deque()
        self._needs: list[float] = []
        self._capacity = math.inf

    def admit(self, need: float, cancel: threading.Event) -> None:
        """Waits for room. The caller calls `release` with the same need."""
        turn = object()
        with self._changed:
            self._waiting.append(turn)
            try:
                if self._needs:  # when it was last measured, the run before may still have held its memory
                    self._capacity = max(self._capacity, self._free_bytes())
                while self._waiting[0] is not turn or not self._fits(need):
                    if cancel.is_set():
                        raise Cancelled
                    self._changed.wait(_POLL_S)
                if not self._needs:  # all that is in use now belongs to others
                    self._capacity = self._free_bytes()
                self._needs.append(need)
            finally:
                self._waiting.remove(turn)
                self._changed.notify_all()

    def room(self) -> float:
        """The memory for all of kvet's runs. The more there is, the fewer problems must save it, which is slow."""
        with self._changed:
            room = self._capacity if self._needs else self._free_bytes()
        return room if math.isfinite(room) else thresholds.USUAL_GPU_BYTES

    def release(self, need: float) -> None:
        with self._changed:
            self._needs.remove(need)
            self._changed.notify_all()

    def _fits(self, need: float) -> bool:
        return not self._needs or (len(self._needs) < self._most_runs and sum(self._needs) + need <= self._capacity)


def find_gpus(device: str, most_runs: int) -> list[Gpu]:
    """Those that `cuda` or `cuda:N` means, as CUDA numbers them under CUDA_VISIBLE_DEVICES. This makes no context."""
    from validator.options import has_gpu

    if device == "cpu" or not has_gpu():
        return []
    from cuda.bindings import driver

    try:
        failed, count = (True, 0) if driver.cuInit(0)[0] else driver.cuDeviceGetCount()
    except RuntimeError:  # there is no libcuda
        return []

    def gpu(index: int) -> Gpu:
        handle = driver.cuDeviceGet(index)[1]
        total, identity = driver.cuDeviceTotalMem(handle)[1] or 0, driver.cuDeviceGetUuid(handle)[1]
        name = f"GPU-{uuid.UUID(bytes=bytes(identity.bytes))}" if identity else ""
        return Gpu(f"cuda:{index}", lambda: min(_free_bytes(name), total), most_runs)

    named = device.partition(":")[2]
    return [gpu(index) for index in range(0 if failed else count) if not named or index == int(named)]


def _free_bytes(name: str) -> float:
    """Through NVML, since CUDA tells it only to a context. It is infinite where NVML does not know, as for MIG."""
    nvml, handle, memory = _nvml(), ctypes.c_void_p(), (ctypes.c_ulonglong * 3)()  # total, free, used
    if not nvml or nvml.nvmlDeviceGetHandleByUUID(name.encode(), ctypes.byref(handle)):
        return math.inf
    return math.inf if nvml.nvmlDeviceGetMemoryInfo(handle, memory) else float(memory[1])


@functools.cache
def _nvml() -> ctypes.CDLL | None:
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    return None if nvml.nvmlInit_v2() else nvml
