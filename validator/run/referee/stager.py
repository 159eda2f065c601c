"""Copies a test case's inputs into a worker's buffers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from validator.evidence.failure import Failure
from validator.run import messages as m
from validator.run import thresholds
from validator.run.device import Device
from validator.run.exchange import extent, lay_out, leaves, rebuild
from validator.run.referee.reference import Reference, TestCase
from validator.run.referee.room import Room
from validator.run.referee.worker_client import Lost, Stopped, WorkerClient


class _Staged(NamedTuple):
    test: TestCase
    inputs: m.Value
    output_bytes: int
    decoys: tuple[m.Slot, ...]


class InputStager:
    """It is also the worker's stand-in as a guest of the `Room`."""

    def __init__(self, worker: WorkerClient, device: Device, reference: Reference | None = None) -> None:
        self.worker, self._device, self._reference = worker, device, reference
        self.room = reference.room if reference else Room(device)
        self._staged: _Staged | None = None
        self._is_written = self._is_heavy = False
        self.is_occupied = False
        """The worker has kept what its last call left."""
        self.values = 0
        self.moved_bytes = 0
        self.member = 0
        """See `Prepare.member`."""

    @property
    def on_gpu(self) -> bool:
        return self._device.driver is not None

    @property
    def copy_s(self) -> float:
        """A high estimate of the time to copy and compare one call's tensors."""
        return self.moved_bytes / (thresholds.HOST_COPY_RATE if self.worker.on_host else thresholds.GPU_COPY_RATE)

    def for_reference(self, reference: Reference) -> "InputStager":
        return InputStager(self.worker, self._device, reference)

    def construct(self, arguments: list[Any], seed: int, changes: Sequence[m.NewValues] = ()) -> None:
        """Sends the request without waiting. `worker.receive` gets the reply."""
        reference, self._is_written = self._reference, False
        state = reference.state() if reference and reference.gives_state else None
        written = self._write([arguments, state])
        assert isinstance(written, m.Group)
        given, weights = written.items
        mode = reference.mode if reference else "train"
        self.worker.send(m.Construct(seed, given, tuple(changes), mode, None if state is None else weights))

    def prepare(self, test: TestCase, placement: m.Placement, tap: bool = False) -> None:
        self.worker.ask(self.preparation(test, placement, tap), m.Ready)

    def preparation(
        self, test: TestCase, placement: m.Placement, tap: bool = False, guard: m.GuardFill | None = None
    ) -> m.Prepare:
        """Fills the buffers, and returns the request that makes the worker load them."""
        self.room.admit(self)
        staged = self._staged if self._staged and self._staged.test is test else self._stage(test)
        results = self._reference.results if self._reference else ()
        request = m.Prepare(staged.inputs, placement, test.seed, staged.decoys, results, self.member, guard)
        if self._is_heavy:
            request = self._hand_over(test, request, keep_buffer=tap)
        elif not self._is_written:
            self._write(test.inputs)
            self._is_written = True
        self.room.drop()
        # Room for a wrong output too, so that it can be described, and for what a tap finds.
        size = staged.output_bytes * (3 if tap and not self.room.lean else 1)
        self.worker.make_room("outputs", size + min(size, 64 << 20))
        self.is_occupied = True
        return request

    def _stage(self, test: TestCase) -> _Staged:
        layout, placed = lay_out(test.expected)
        size = max(extent(layout), sum(tensor.nbytes + 256 for _, tensor in placed))
        decoys = tuple(slot for slot, tensor in placed[:1] if tensor.element_size() > 1)
        self.vacate()
        self._staged = _Staged(test, lay_out(test.inputs)[0], size, decoys)
        self._is_written, self._is_heavy = False, self.room.lean and self.room.is_heavy(extent(self._staged.inputs))
        self.values += 1
        self.moved_bytes = extent(layout) + extent(self._staged.inputs)
        return self._staged

    def _hand_over(self, test: TestCase, request: m.Prepare, keep_buffer: bool) -> m.Prepare:
        """Heavy inputs pass through a buffer that is freed at once, so they are never held more than twice."""
        if self.is_occupied and request.placement == "untouched" and not self.worker.ask(request, m.Ready).needs_inputs:
            return request
        self.room.clear(keep=test.inputs)
        self._empty()
        self._write(test.inputs)
        self.room.drop()
        if keep_buffer:
            return replace(request, placement="anew")
        self.worker.ask(replace(request, placement="anew", detach=True), m.Ready)
        self.worker.set_aside("inputs")
        return replace(request, placement="untouched", guard=None)

    def shown_inputs(self) -> list[Any] | None:
        """The inputs as the submission left them, unless they were heavy."""
        if not self._staged or self._is_heavy:
            return None
        self.worker.ask(m.ShowInputs(), m.Ready)
        self._is_written, view = False, self.worker.buffers["inputs"].view
        shown: list[Any] = rebuild(
            self._staged.inputs, lambda slot: view(slot).to(self._device.torch_device, copy=True)
        )
        return shown

    def vacate(self) -> None:
        if self.is_occupied and self.room.lean and not self.worker.is_busy:
            self.is_occupied = False
            with suppress(Stopped, Lost):  # its next call will show that
                self.worker.ask(m.Release(inputs=self._is_heavy), m.Ready)
            if self._is_heavy:
                self.worker.set_aside("inputs")

    def leave(self) -> None:
        self._empty()
        self.worker.free_idle()

    def _empty(self) -> None:
        roles = {"inputs", "outputs"} & self.worker.buffers.keys()
        if roles or self.is_occupied:
            with suppress(Stopped, Lost):
                self.worker.ask(m.Release(inputs=True, outputs=True), m.Ready)
        for role in roles:
            self.worker.set_aside(role)
        self.is_occupied = self._is_written = False

    def forget(self) -> None:
        """Lets go of the last test case."""
        self._staged = None

    def _write(self, tree: list[Any]) -> m.Value:
        value, _ = lay_out(tree)
        for leaf in leaves(value):
            if isinstance(leaf, m.Opaque):
                message = f"the problem gives {leaf.description}, and only tensors and plain values can be passed on"
                raise Stopped(Failure(stage="run", cause="problem", message=message))
        self.worker.make_room("inputs", extent(value)).write(tree)
        self._device.synchronize()
        return value
