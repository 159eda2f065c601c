"""The referee's requests to the judge, which alone can hold the GPU lock and end a process."""

from time import monotonic

import torch

from validator.run import messages as m
from validator.run import thresholds
from validator.run.device import Device
from validator.sandbox.channel import Channel


class JudgeClient:
    def __init__(self, channel: Channel, device: Device) -> None:
        self._channel, self._device = channel, device
        self._use: m.GpuUse = "none"
        self._keeps_gpu = not device.driver
        self._asked = 0.0
        self.waited_s = 0.0
        """The time spent waiting for the GPU."""
        device.between_calls = self._make_way

    def say(self, doing: str) -> None:
        self._channel.send(m.Doing(doing))

    def use_gpu(self, use: m.GpuUse) -> None:
        """Waits until no other check is timing on this GPU, or for `alone`, until none is using it."""
        if not self._keeps_gpu:
            self._device.synchronize()
            started = monotonic()
            self._channel.send(m.NeedGpu(str(torch.cuda.get_device_properties(self._device.torch_device).uuid), use))
            self._channel.receive(m.Go)
            self._use, self._asked = use, monotonic()
            self.waited_s += self._asked - started

    def lock_gpu(self) -> None:
        """Has the GPU alone from now to the end."""
        self.use_gpu("alone")
        self._keeps_gpu = True

    def _make_way(self) -> None:
        if self._use == "shared" and monotonic() - self._asked > thresholds.MAKE_WAY_S:
            self.use_gpu("shared")

    def start_spare(self) -> None:
        self._channel.send(m.StartSpare())

    def ask(self, request: m.NeedProver | m.NeedKnockoutWorker | m.NeedNewWorker | m.Dismiss) -> None:
        self._channel.send(request)
        self._channel.receive(m.Go)
