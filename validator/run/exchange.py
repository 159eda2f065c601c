"""Moves tensors between referee and worker through buffers that hold nothing else."""

import fcntl
import mmap
import os
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any

import numpy
import torch
from torch import Tensor

from validator.run.device import Device
from validator.run.messages import DType, Group, Opaque, Plain, Slot, Value

_ALIGNMENT = 256
_MAX_DEPTH = 16
_PIECE = 1 << 25
"""So many words are compared at once, since the result takes a byte for each."""
_FOLD = 2039
"""A fingerprint adds up the words that lie so far apart. It is a prime, so that no tensor's rows line up with it."""


class Exchange:
    """GPU memory shared by a CUDA IPC handle, or host memory shared by a descriptor."""

    def __init__(
        self, memory: Tensor, release: Callable[[], None], handle: bytes | None, descriptor: int | None
    ) -> None:
        self.memory, self.release, self.handle, self.descriptor = memory, release, handle, descriptor
        self.size = memory.numel()

    @classmethod
    def create(cls, device: Device, size: int, on_host: bool) -> "Exchange":
        if (driver := device.driver) and not on_host:
            # A handle opens a whole allocation, so this one cannot come from torch's allocator.
            address = driver.allocate(size)
            try:
                handle = driver.export(address)
            except RuntimeError:
                driver.free(address)
                raise
            return cls(wrap(device, address, size), lambda: driver.free(address), handle, None)
        descriptor = os.memfd_create("exchange", os.MFD_ALLOW_SEALING)
        os.ftruncate(descriptor, size)
        # A worker that could shrink it would crash the referee.
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
        return cls.open(device, size, None, [descriptor])

    @classmethod
    def open(cls, device: Device, size: int, handle: bytes | None, descriptors: Sequence[int]) -> "Exchange":
        if (driver := device.driver) and handle:
            address = driver.open(handle)
            return cls(wrap(device, address, size), lambda: driver.close(address), handle, None)
        memory = torch.frombuffer(mmap.mmap(descriptors[0], size), dtype=torch.uint8)
        unpin = driver.pin(memory.data_ptr(), size) if driver else lambda: None

        def release() -> None:
            unpin()
            os.close(descriptors[0])

        return cls(memory, release, None, descriptors[0])

    def write(self, tree: Any) -> Value:
        """Enqueues the copies on the current stream. Whatever does not fit is described instead."""
        value, placed = lay_out(tree)
        if extent(value) > self.size:
            return Opaque(f"tensors of shape {[tuple(slot.shape) for slot, _ in placed][:4]}")
        for slot, tensor in placed:
            self.bytes_at(slot).copy_(bytes_of(tensor))
        return value

    def bytes_at(self, slot: Slot) -> Tensor:
        return self.memory.narrow(0, slot.offset, size_of(slot))

    def view(self, slot: Slot) -> Tensor:
        return view_of(self.bytes_at(slot), slot)


def view_of(memory: Tensor, slot: Slot) -> Tensor:
    return memory.view(dtype_of(slot.dtype)).as_strided(slot.shape, slot.stride)


def wrap(device: Device, address: int, size: int) -> Tensor:
    interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=device.torch_device)


def dtype_of(name: str) -> torch.dtype:
    dtype = vars(torch).get(name)
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"{name!r} is no dtype")
    return dtype


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _span(shape: Sequence[int], stride: Sequence[int]) -> int:
    return 0 if 0 in shape else 1 + sum((size - 1) * step for size, step in zip(shape, stride, strict=True))


def size_of(slot: Slot) -> int:
    return _span(slot.shape, slot.stride) * dtype_of(slot.dtype).itemsize


def bytes_of(tensor: Tensor) -> Tensor:
    """The memory under a tensor. Copying that keeps strides, needs no kernel, and leaves `_version` alone."""
    width = tensor.element_size()
    start, size = int(tensor.storage_offset()) * width, _span(tensor.shape, tensor.stride()) * width
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage(), start, (size,), (1,))


def differs(one: Tensor, other: Tensor) -> Tensor:
    """Whether two byte tensors differ, left on the device so that many answers cost one wait."""
    if not any(number % 8 for number in (one.numel(), one.storage_offset(), other.storage_offset())):
        one, other = one.view(torch.int64), other.view(torch.int64)
    pairs = zip(one.split(_PIECE), other.split(_PIECE), strict=True)
    flags: list[Tensor] = [ours.ne(theirs.to(ours.device)).any() for ours, theirs in pairs]
    return reduce(torch.logical_or, flags)


def fingerprint_of(some: Sequence[Tensor]) -> int:
    """Within one process: equal for equal bits in memory, and else almost never."""
    marks = []
    for memory in map(bytes_of, some):
        memory = memory.clone() if memory.storage_offset() % 8 else memory
        whole = memory.numel() - memory.numel() % (8 * _FOLD)
        sums = memory[:whole].view(torch.int64).view(-1, _FOLD).sum(0)
        marks.append(torch.cat([sums.view(torch.uint8), memory[whole:]]).cpu().numpy().tobytes())
    return hash(tuple(marks))


def lay_out(tree: Any) -> tuple[Value, list[tuple[Slot, Tensor]]]:
    """Gives every tensor in nested lists, tuples and dictionaries its place in a buffer."""
    placed: list[tuple[Slot, Tensor]] = []
    return _place(tree, 0, placed), placed


def _place(item: Any, depth: int, placed: list[tuple[Slot, Tensor]]) -> Value:
    """No closure: one that calls itself is a cycle, which would keep the tensors until the collector runs."""
    if isinstance(item, Tensor):
        if item.layout != torch.strided or item.is_meta or not item.untyped_storage().nbytes() >= min(item.numel(), 1):
            return Opaque("a tensor that holds no dense values")
        item = item.resolve_conj().resolve_neg()
        if _span(item.shape, item.stride()) > item.numel():
            item = item.contiguous()
        offset = _after(placed[-1][0]) if placed else 0
        placed.append((Slot(offset, name_of(item.dtype), tuple(item.shape), item.stride()), item))
        return placed[-1][0]
    if isinstance(item, numpy.generic):
        item = item.item()
    if item is None or type(item) in (bool, int, float, str):
        return Plain(item)
    if isinstance(item, torch.dtype):
        return DType(name_of(item))
    if depth < _MAX_DEPTH and isinstance(item, list | tuple):
        return Group(
            "list" if isinstance(item, list) else "tuple", tuple(_place(part, depth + 1, placed) for part in item)
        )
    if depth < _MAX_DEPTH and isinstance(item, dict) and all(type(key) is str for key in item):
        return Group("dict", tuple(_place(part, depth + 1, placed) for part in item.values()), tuple(item))
    return Opaque(f"a {type(item).__name__}")


def describe_in_place(tree: Any) -> Value:
    """As `lay_out`, but each tensor stays where it is, and its `offset` is its address."""
    if isinstance(tree, Tensor):
        return Slot(tree.data_ptr(), name_of(tree.dtype), tuple(tree.shape), tree.stride())
    if isinstance(tree, dict):
        return Group("dict", tuple(map(describe_in_place, tree.values())), tuple(tree))
    if isinstance(tree, list | tuple):
        return Group("list" if isinstance(tree, list) else "tuple", tuple(map(describe_in_place, tree)))
    return lay_out(tree)[0]


def _after(slot: Slot) -> int:
    return -(-(slot.offset + size_of(slot)) // _ALIGNMENT) * _ALIGNMENT


def leaves(value: Value) -> Iterator[Value]:
    if isinstance(value, Group):
        for item in value.items:
            yield from leaves(item)
    else:
        yield value


def slots(value: Value) -> list[Slot]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Slot)]


def extent(value: Value) -> int:
    return max(map(_after, slots(value)), default=0)


def rebuild(value: Value, tensor_for: Callable[[Slot], Tensor]) -> Any:
    match value:
        case Slot():
            return tensor_for(value)
        case Plain():
            return value.value
        case DType():
            return dtype_of(value.name)
        case Group():
            items = [rebuild(item, tensor_for) for item in value.items]
            if value.form == "dict":
                return dict(zip(value.keys, items, strict=True))
            return items if value.form == "list" else tuple(items)
        case Opaque():
            return value


def parts(tree: Any) -> list[Any]:
    """The leaves of nested lists, tuples and dictionaries, in the order of `lay_out`."""
    if isinstance(tree, dict | list | tuple):
        return [leaf for item in (tree.values() if isinstance(tree, dict) else tree) for leaf in parts(item)]
    return [tree]


def tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in parts(tree) if isinstance(leaf, Tensor)]


def map_tensors(tree: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(tree, dict):
        return {key: map_tensors(item, change) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        items = [map_tensors(item, change) for item in tree]
        return items if isinstance(tree, list) else tuple(items)
    return change(tree) if isinstance(tree, Tensor) else tree
