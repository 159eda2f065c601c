"""The referee's requests to the judge, which alone can hold the GPU lock and end a process."""

import torch

from validator.run import messages as m
from validator.run.device import Device
from validator.sandbox.channel import Channel


class JudgeClient:
    def __init__(self, channel: Channel, device: Device) -> None:
        self._channel, self._device = channel, device
        self._has_gpu = not device.driver

    def say(self, doing: str) -> None:
        self._channel.send(m.Doing(doing))

    def lock_gpu(self) -> None:
        """Waits until no other job is timing on this GPU."""
        if not self._has_gpu:
            self._channel.send(m.NeedGpu(str(torch.cuda.get_device_properties(self._device.torch_device).uuid)))
            self._channel.receive(m.Go)
            self._has_gpu = True

    def start_spare(self) -> None:
        self._channel.send(m.StartSpare())

    def ask(self, request: m.NeedProver | m.NeedKnockoutWorker | m.NeedNewWorker | m.Dismiss | m.DismissAll) -> None:
        self._channel.send(request)
        self._channel.receive(m.Go)
