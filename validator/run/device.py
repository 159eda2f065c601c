"""Times calls on the CPU or a GPU. The referee and the worker share this code, so their times are comparable."""

import ctypes
import math
import random
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter, thread_time
from typing import TypeVar

import numpy
import torch

from validator.run import thresholds
from validator.run.driver import Driver

T = TypeVar("T")

POISON = 0xFF
"""A byte that makes NaN in every floating type that matters, and -1 in the integers."""
DECOY = 113.0
"""The value of the fake reference output that the worker keeps in its stack frame, to detect stealing."""
BEGIN, END, COPIED, SETTLED, NOTHING = MARKERS = tuple(
    f"kvet_control_{name}" for name in ("begin", "end", "copied", "settled", "nothing")
)
_M_PERTURB = -6


class Device:
    """The CPU back end, and the base class of `CudaDevice`."""

    driver: Driver | None = None
    gpu: str | None = None
    _capacity = math.inf
    room = math.inf
    """The bytes that a check may count on."""
    cpu_s = 0.0
    """The CPU time of the last timed call's thread. Only the CPU back end measures it."""

    def __init__(self, device: str) -> None:
        self.torch_device = torch.device(device)
        self._seconds = 0.0

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)

    def seed_everything(self, seed: int) -> None:
        self.seed(seed)
        random.seed(seed)
        numpy.random.seed(seed % (1 << 32))

    def random_state(self) -> bytes:
        return torch.get_rng_state().numpy().tobytes()

    def timed(self, call: Callable[[], T], marked: bool = False) -> T:
        """`seconds` gives the time afterwards. With `marked`, control kernels frame the call in the trace."""
        start, cpu_start = perf_counter(), thread_time()
        result = call()
        self._seconds, self.cpu_s = perf_counter() - start, thread_time() - cpu_start
        return result

    def seconds(self) -> float:
        return self._seconds

    def mark(self, name: str) -> None:
        pass

    def synchronize(self) -> None:
        pass

    def fault(self) -> str | None:
        return None

    def release_cache(self) -> None:
        """Gives torch's free blocks back, so that other processes can have them."""

    def lend_cache(self) -> None:
        """The same, until `regain_cache`."""

    def regain_cache(self) -> None:
        """So that the next call is not timed with the driver's allocations, which a harness's calls do not need."""

    def measure_room(self, most: float) -> None:
        """Sets `room` from what is free now."""

    def failed_allocations(self) -> int:
        """How often torch's allocator has really run out of GPU memory."""
        return 0

    def could_hold(self, size: float) -> bool:
        return size <= self._capacity

    def is_large(self, size: int) -> bool:
        """Whether tensors of so many bytes make the device's memory scarce."""
        return size * thresholds.LARGE_MEMORY_DIVISOR > self.room

    def poison(self) -> None:
        """Fills free memory with `POISON`, so that an unwritten output cannot hold an earlier result."""
        # glibc then fills what it hands out with the complement of the low byte.
        ctypes.CDLL(None).mallopt(_M_PERTURB, 0x100 | (POISON ^ 0xFF))


class CudaDevice(Device):
    driver: Driver

    def __init__(self, device: str) -> None:
        super().__init__(device if ":" in device else "cuda:0")
        torch.cuda.set_device(self.torch_device)
        properties = torch.cuda.get_device_properties(self.torch_device)
        self.gpu, self._capacity = properties.name, properties.total_memory
        self._generator = torch.cuda.default_generators[self.torch_device.index]
        self.flush = torch.empty(
            max(4 * properties.L2_cache_size, 64 << 20), dtype=torch.uint8, device=self.torch_device
        )
        self.driver = Driver()
        self.kernels = dict(zip(MARKERS, self.driver.empty_kernels(*MARKERS), strict=True))
        self._start, self._end = self.driver.event(), self.driver.event()
        self._stream = 0
        self._lent: list[int] = []

    def seed(self, seed: int) -> None:
        super().seed(seed)
        self._generator.manual_seed(seed)

    def random_state(self) -> bytes:
        return super().random_state() + self._generator.get_state().numpy().tobytes()

    def timed(self, call: Callable[[], T], marked: bool = False) -> T:
        stream = torch.cuda.current_stream(self.torch_device)
        self._stream = stream.cuda_stream
        self.driver.reset_persisting_lines()
        # The host runs ahead while the flush is under way, so that its time to launch is not taken for the kernel's.
        self.flush_cache(4)
        if marked:
            self.driver.synchronize()  # or another stream could start before the call does
            self.mark(BEGIN)
        self.driver.record(self._start, self._stream)
        result = call()
        self.driver.record(self._end, self._stream)
        if marked:
            self.mark(END)
        torch.cuda.set_stream(stream)
        return result

    def flush_cache(self, times: int) -> None:
        for _ in range(times):
            self.driver.fill(self.flush.data_ptr(), self.flush.numel(), 0, self._stream)

    def seconds(self) -> float:
        self.driver.synchronize()
        return self.driver.seconds(self._start, self._end)

    def mark(self, name: str) -> None:
        self.driver.launch(self.kernels[name], self._stream)

    def synchronize(self) -> None:
        self.driver.synchronize()

    def fault(self) -> str | None:
        return self.driver.fault()

    def release_cache(self) -> None:
        torch.cuda.empty_cache()

    def lend_cache(self) -> None:
        stream = torch.cuda.current_stream(self.torch_device).cuda_stream
        self._lent += [
            segment["total_size"]
            for segment in torch.cuda.memory_snapshot()
            if (segment["device"], segment["stream"], segment["active_size"]) == (self.torch_device.index, stream, 0)
            and not any(segment["segment_pool_id"])
        ]
        self.release_cache()

    def regain_cache(self) -> None:
        # torch serves sizes up to 1 MiB from segments of 2 MiB.
        sizes = [part for size in self._lent for part in ([size] if size > 2 << 20 else [1 << 20] * 2)]
        self._lent = []
        with suppress(torch.OutOfMemoryError):
            _ = [torch.empty(size, dtype=torch.uint8, device=self.torch_device) for size in sizes]

    def measure_room(self, most: float) -> None:
        self.room = min(torch.cuda.mem_get_info(self.torch_device)[0], most)

    def failed_allocations(self) -> int:
        return int(torch.cuda.memory_stats(self.torch_device).get("num_ooms", 1))

    def poison(self) -> None:
        for segment in torch.cuda.memory_snapshot():
            # A graph's pool looks free, but holds what the graph reads and writes.
            if segment["device"] != self.torch_device.index or any(segment["segment_pool_id"]):
                continue
            for block in segment["blocks"]:
                if block["state"] == "inactive":
                    self.driver.fill(block["address"], block["size"], POISON, 0)


def open_device(device: str) -> Device:
    return Device(device) if device == "cpu" else CudaDevice(device)
