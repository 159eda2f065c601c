"""The referee's connection to a worker. It validates every reply, and raises `Stopped` or `Lost` on a bad one."""

import math
import secrets
from time import monotonic
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from validator.evidence.failure import Failure
from validator.run import messages as m
from validator.run.device import Device
from validator.run.exchange import Exchange, rebuild
from validator.sandbox.channel import Channel, Closed, Malformed

A = TypeVar("A", bound=m.Message)
T = TypeVar("T")

_LONGEST, _MOST = {"detail": 4000}, {"changes": 50, "out_of_bounds": 8}


class Stopped(Exception):
    """The run cannot go on, for the reason in `failure`."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Lost(Exception):
    """The worker hung up, or did not answer in the time that it was given."""


def dropped_trace() -> Stopped:
    message = "the profiler dropped the control kernels around the calls, so its trace proves nothing"
    return Stopped(Failure(stage="run", cause="validator", message=message, retryable=True))


def protocol_error(what: str) -> Stopped:
    return Stopped(Failure(stage="run", cause="protocol", message=f"the submission's process sent {what}"))


def _cut(value: T, field: str = "") -> T:
    """Truncates text that may end up in a report. Kernel names stay whole, to match those in the trace."""
    result: Any = value
    if isinstance(value, str):
        result = value[: _LONGEST.get(field, 500)]
    elif isinstance(value, tuple) and field not in ("shape", "stride"):
        result = tuple(map(_cut, value[: _MOST.get(field)]))
    elif isinstance(value, Struct):
        kept = ("name",) if isinstance(value, m.Author) else ()
        names = [name for name in value.__struct_fields__ if name not in kept]
        result = replace(value, **{name: _cut(getattr(value, name), name) for name in names})
    return cast(T, result)


class WorkerClient:
    def __init__(self, channel: Channel, device: Device) -> None:
        self._channel, self._device = channel, device
        self._ticket = 0
        self.on_host = False
        """A GPU's tensors pass through host memory."""
        self.buffers: dict[str, Exchange] = {}
        self._idle: dict[str, Exchange] = {}
        self.patience_s: float | None = None
        self.waited_s = 0.0
        """The time spent on requests in which the submission's code runs."""
        self._runs_code = False
        self.is_busy = False
        """It owes a reply. One that came too late would be taken for the next request's."""

    def send(self, order: m.Order, descriptor: int | None = None) -> None:
        if self.is_busy:
            raise Lost
        self._ticket, self.is_busy = secrets.randbits(62), True
        self._runs_code = not isinstance(order, m.Attach | m.Prepare | m.Release | m.StartTrace | m.StopTrace)
        try:
            self._channel.send(m.Request(self._ticket, order), () if descriptor is None else (descriptor,))
        except Closed:
            raise Lost from None

    def receive(self, kind: type[A]) -> A:
        started = monotonic()
        try:
            reply = self._channel.receive(m.Reply, self.patience_s)
        except (Closed, TimeoutError):
            raise Lost from None
        except Malformed as error:
            raise protocol_error(f"a malformed message: {error}") from None
        finally:
            self.waited_s += (monotonic() - started) * self._runs_code
        self.is_busy = False
        if reply.ticket != self._ticket:
            raise protocol_error("a reply that matches no request")
        if isinstance(reply.body, m.Failed):
            raise Stopped(replace(_cut(reply.body.failure), stage="run"))
        if not isinstance(reply.body, kind):
            raise protocol_error("a reply of the wrong kind")
        if isinstance(reply.body, m.Returned) and not 0 <= reply.body.seconds < math.inf:
            raise protocol_error("a time that is negative or not finite")
        try:
            return reply.body if isinstance(reply.body, m.Trace) else _cut(reply.body)
        except RecursionError:
            raise protocol_error("an output that is nested too deeply") from None

    def ask(self, order: m.Order, kind: type[A]) -> A:
        self.send(order)
        return self.receive(kind)

    def take_descriptor(self) -> int:
        """The one that came with the last reply. The caller closes it."""
        descriptors = self._channel.take_fds()
        if len(descriptors) != 1:
            raise protocol_error("a recording that is not one file")
        return descriptors[0]

    def attach(self, role: m.Role, buffer: Exchange) -> None:
        self.send(m.Attach(role, buffer.size, buffer.handle), buffer.descriptor)
        self.receive(m.Ready)

    def make_room(self, role: m.Role, size: int) -> Exchange:
        old = self.buffers.get(role)
        if old and old.size >= size:
            return old
        idle = self._idle.pop(role, None)
        if idle and idle.size < size:
            idle.release()
            idle = None
        try:
            new = self.buffers[role] = idle or Exchange.create(self._device, size + (1 << 16), self.on_host)
        except RuntimeError as error:
            if self.on_host or "cuIpcGetMemHandle" not in str(error):
                raise
            self.on_host = True  # WSL2 has no CUDA IPC
            return self.make_room(role, size)
        try:
            self.attach(role, new)
        except Stopped as stop:
            if new.handle is None or "cuIpcOpenMemHandle" not in stop.failure.message:
                raise
            self.on_host = True  # some containers allow no CUDA IPC
            self.buffers.pop(role).release()
            return self.make_room(role, size)
        finally:
            if old:
                old.release()
        return new

    def set_aside(self, role: str) -> None:
        """Call it when the worker has closed the buffer. One on the host is kept, since new pages are slow to get."""
        if (buffer := self.buffers.pop(role, None)) and self.on_host:
            self._idle[role] = buffer
        elif buffer:
            buffer.release()

    def free_idle(self) -> None:
        while self._idle:
            self._idle.popitem()[1].release()

    def read(self, value: m.Value) -> Any:
        """Returns views of the worker's output buffer, valid until its next call."""
        try:
            return rebuild(value, self.buffers["outputs"].view)
        except (RuntimeError, ValueError, IndexError, TypeError, OverflowError):
            raise protocol_error("an output that does not lie in its buffer") from None

    def close(self) -> None:
        self._channel.close()

    def release(self) -> None:
        """Frees the shared buffers. Call it only after the worker has exited, or has closed them."""
        self.free_idle()
        while self.buffers:
            self.buffers.popitem()[1].release()
