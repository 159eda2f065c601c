"""Lets a problem that names `cuda` run on the CPU or the meta device."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves


def tensors_in(values: object) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def device_of(values: object) -> torch.device:
    return next((t.device for t in tensors_in(values) if t.device.type != "cpu"), torch.device("cpu"))


@contextlib.contextmanager
def redirected(device: torch.device) -> Iterator[None]:
    """Within this, what asks for a CUDA device gets `device`. It changes nothing if that is a CUDA device."""
    if device.type == "cuda":
        yield
        return
    with (
        mock.patch.object(torch, "Generator", _HostGenerator),
        mock.patch.object(torch.cuda, "synchronize", lambda device=None: None),
        Redirect(device),
    ):
        yield


class _HostGenerator(torch.Generator):
    def __new__(cls, device: object = None) -> "_HostGenerator":
        return super().__new__(cls)

    def __init__(self, device: object = None) -> None:
        pass


class Redirect(TorchFunctionMode):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.cuda or func is torch.Tensor.cpu:
            return args[0].to(self.device)
        if func is torch.Tensor.pin_memory:
            return args[0]
        if func is torch.Tensor.to:
            args = [self._moved(argument) for argument in args]
        if "device" in kwargs:
            kwargs["device"] = self._moved(kwargs["device"])
        kwargs.pop("pin_memory", None)
        if self.device.type == "meta":
            kwargs.pop("generator", None)
        return func(*args, **kwargs)

    def _moved(self, argument: object) -> object:
        names_device = isinstance(argument, str | torch.device) and str(argument).startswith(("cuda", "cpu"))
        return self.device if names_device or type(argument) is int else argument
