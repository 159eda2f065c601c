"""Shares the GPU's memory in a large problem: the referee and one worker take turns, and nothing is held twice.

The referee drops large inputs and expected outputs before a worker is called, and makes them again from their seed when
it next looks at them. The worker has given up its own tensors by then. A probe need not know of this.
"""

from collections.abc import Callable, Iterator
from typing import Any, Protocol
from weakref import WeakValueDictionary

from torch import Tensor

from validator.evidence.failure import Failure
from validator.run import thresholds
from validator.run.device import Device
from validator.run.exchange import fingerprint_of, map_tensors, tensors
from validator.run.referee.worker_client import Stopped


class Held(Protocol):
    def drop(self) -> None:
        """Frees its tensors, if they are heavy and can be made again."""


class Guest(Protocol):
    """A worker or the prover."""

    def vacate(self) -> None:
        """Frees all that is heavy but its last output."""

    def leave(self) -> None:
        """Frees that too."""


class Room:
    def __init__(self, device: Device, through_host: bool = False) -> None:
        self._device, self._through_host = device, through_host
        self.lean = through_host
        """The problem is large. Until this is set, nothing is dropped."""
        self.redraws: bool | None = None
        """The problem draws the same inputs from the same seed."""
        self._held: WeakValueDictionary[int, Held] = WeakValueDictionary()
        self._guest: Guest | None = None

    def notice(self, size: int) -> None:
        """`size` is the bytes of a call's tensors, as far as they are known."""
        self.lean = self.lean or self._device.is_large(size)

    def is_heavy(self, size: int) -> bool:
        return self._device.is_large(size * thresholds.HEAVY_DIVISOR)

    def park(self, answer: Any) -> Any:
        """An answer that is kept while the next is made. It moves to the host if the GPU may not hold both."""
        return map_tensors(answer, Tensor.cpu) if self._through_host else answer

    def hold(self, held: Held) -> None:
        self._held[id(held)] = held

    def clear(self, keep: object = None) -> None:
        """Makes room for the referee."""
        if self.lean and self._guest:
            self._guest.vacate()
        self.drop(keep)

    def drop(self, keep: object = None) -> None:
        """Makes room for a guest."""
        if self.lean:
            for held in list(self._held.values()):
                if held is not keep:
                    held.drop()
            self._device.release_cache()

    def admit(self, guest: Guest | None) -> None:
        """Views of the last guest's output are invalid afterwards."""
        if self.lean and self._guest and self._guest is not guest:
            self._guest.leave()
        self._guest = guest


def bytes_in(tree: Any) -> int:
    return sum(tensor.nbytes for tensor in tensors(tree))


class Drawn(list[Any]):
    """A call's inputs, which `make` gives when they are first read, and again after they were dropped."""

    def __init__(self, room: Room, make: Callable[[], list[Any]]) -> None:
        super().__init__()
        self.room, self.make = room, make
        self.size = 0
        self._is_here = False
        self._mark: int | None = None
        room.hold(self)

    @property
    def is_heavy(self) -> bool:
        return bool(self.room.lean and self.room.redraws and self.room.is_heavy(self.size))

    def fill(self) -> None:
        if self._is_here:
            return
        self.room.clear()
        made = self.make()
        self.size = bytes_in(made)
        self.room.notice(self.size)
        if self.room.is_heavy(self.size):
            mark = fingerprint_of(tensors(made))
            if self.room.redraws is None:
                del made
                made, first = self.make(), mark
                mark = fingerprint_of(tensors(made))
                self.room.redraws = mark == first
            if self._mark not in (None, mark):
                raise Stopped(
                    Failure(stage="run", cause="problem", message="the problem drew other inputs from one seed")
                )
            self._mark = mark
        self.extend(made)
        self._is_here = True

    def drop(self) -> None:
        if self.is_heavy:
            self.clear()
            self._is_here = False

    def __iter__(self) -> Iterator[Any]:
        self.fill()
        return iter(self.copy())

    def __len__(self) -> int:
        self.fill()
        return super().__len__()

    def __getitem__(self, place: Any) -> Any:
        self.fill()
        return super().__getitem__(place)


def is_heavy(inputs: list[Any]) -> bool:
    """Whether they are made again rather than kept."""
    return isinstance(inputs, Drawn) and inputs.is_heavy


def edited(inputs: list[Any], edit: Callable[[list[Any]], list[Any]]) -> list[Any]:
    """Other inputs. If those are heavy, `edit` gets a draw of its own each time, which it may write to."""
    if not isinstance(inputs, Drawn) or not inputs.is_heavy:
        return edit(list(inputs))
    make = inputs.make
    result = Drawn(inputs.room, lambda: edit(make()))
    result.size = inputs.size
    return result
