"""Answers the referee as a worker does, by running a recording in the place of the submission."""

from collections.abc import Sequence
from posixpath import basename
from typing import Any

import torch
from cuda.bindings import driver as cuda
from torch import Tensor

from validator.build.diagnostics import locate
from validator.evidence.failure import Failure
from validator.run import messages as m
from validator.run import recording as recordings
from validator.run.device import POISON, CudaDevice
from validator.run.driver import checked
from validator.run.exchange import Exchange, differs, rebuild, size_of, slots, tensors, view_of, wrap
from validator.run.prover.addresses import PAGE, Mapping, map_memory, reserve
from validator.run.prover.assembly import disassemble, narrowing
from validator.run.prover.binaries import choose_binaries, trusted_fatbins
from validator.run.prover.buffers import Likeness
from validator.run.prover.guard_pages import GuardPages
from validator.run.prover.program import Action, Program
from validator.run.prover.races import RaceChecker, launches_that_share
from validator.run.prover.sanitizer import Sanitizer
from validator.run.recording import Launch, Span, Spans, Unrecordable
from validator.run.referee.authorship import shorten
from validator.run.tracing import Tracer
from validator.run.worker.origins import demangle

_STEPS_A_FLUSH = 6
"""The host enqueues this many steps while the GPU does one L2 flush."""
_MOST_FLUSHES = 200
_MOST_DISASSEMBLED = 8


class Replayer:
    def __init__(self, device: CudaDevice, job: m.ProverJob, sanitizer: Sanitizer | None) -> None:
        self._device, self._job, self._sanitizer = device, job, sanitizer
        self._buffers: dict[str, Exchange] = {}
        self._tracer: Tracer | None = None
        self._memory: list[Mapping] = []
        self._mapped = Spans()
        self._races: RaceChecker | None = None
        self._left_out = m.LeaveOut()
        self._compiled: Action | None = None
        self._inputs: list[m.Slot] = []

    def answer(self, request: m.Message, descriptors: Sequence[int]) -> m.Answer:
        try:
            return self._serve(request, descriptors) or m.Ready()
        except Unrecordable as refusal:
            return m.Failed(refusal.failure)
        except (torch.OutOfMemoryError, MemoryError):
            return m.Failed(Failure(stage="run", cause="validator", message="the GPU ran out of memory"))
        except Exception as error:
            if fault := self._device.fault():
                return m.Failed(Failure(stage="run", cause="device-fault", message=fault))
            return m.Failed(Failure(stage="run", cause="validator", message=f"{type(error).__name__}: {error}"))

    def _serve(self, request: m.Message, descriptors: Sequence[int]) -> m.Answer | None:
        match request:
            case m.Attach():
                if old := self._buffers.pop(request.role, None):
                    old.release()
                self._buffers[request.role] = Exchange.open(self._device, request.size, request.handle, descriptors)
            case m.Release():
                self._device.synchronize()
                while self._memory:
                    self._memory.pop().free()
                self._compiled = None
                for role in request.roles & self._buffers.keys():
                    self._buffers.pop(role).release()
                torch.cuda.empty_cache()
            case m.Load():
                return self._load(descriptors[0])
            case m.LeaveOut():
                self._left_out, self._compiled = request, None
            case m.Prepare() if "inputs" in self._buffers:
                self._prepare(request.inputs)
                if request.detach:
                    self._buffers.pop("inputs").release()
            case m.Invoke():
                return self._tapped() if request.tap else self._invoke()
            case m.Settle():
                return self._invoke()
            case m.CheckRaces():
                races = self._races
                return m.Raced(tuple(races.check(self._program, self._memory, request, self._restore) if races else ()))
            case m.CheckBounds(rehearsal=True):
                self._guards = GuardPages(self._recording, self._program, self._names, self._view)
                stores = self._guards.rehearse(request.kernels)
                value = self._buffers["outputs"].write(self._output())
                self._device.synchronize()
                return m.Returned(value, out_of_bounds=stores)
            case m.CheckBounds():
                return m.Returned(m.Plain(None), out_of_bounds=self._guards.trial())
            case m.FindNarrowing():
                return self._find_narrowing(request.kernels)
            case m.StartTrace():
                self._tracer = Tracer(self._device)
            case m.StopTrace() if self._tracer:
                tracer, self._tracer = self._tracer, None
                return tracer.stop()
        return None

    def _load(self, descriptor: int) -> m.Loaded:
        """After this, nothing that the worker can write is in use here. No device code has run yet."""
        recording = self._recording = recordings.read(descriptor)
        shared, size = self._buffers.pop("state"), sum(span.size for span in recording.saved)
        if size > shared.size:
            raise Unrecordable("the recording is malformed: it saves more than its state buffer holds")
        self._state = shared.memory[:size].to(self._device.torch_device, copy=True)
        self._device.synchronize()
        shared.release()
        self._mapped = Spans(recording.memory, PAGE)
        reserve(self._mapped.spans)
        major, minor = torch.cuda.get_device_capability(self._device.torch_device)
        binaries = choose_binaries(
            recording, trusted_fatbins(self._job.extensions), self._job.files, major * 10 + minor
        )
        self._program = Program(recording, [binary.image for binary in binaries])
        self._names = [demangle(kernel.symbol.encode()) for kernel in recording.kernels]
        if sharing := launches_that_share(recording, binaries, self._program):
            sanitizer = self._sanitizer or Sanitizer.start(self._device.torch_device.index)
            self._races = RaceChecker(sanitizer, recording, binaries, sharing, self._names, self._locate)
        return m.Loaded(
            kernels=tuple(
                m.Author(name, "own" if binaries[kernel.module].built else "unknown")
                for name, kernel in zip(self._names, recording.kernels, strict=True)
            ),
            steps=tuple((step.kernel if isinstance(step, Launch) else None, step.after) for step in recording.steps),
            as_fast=not recording.tuned and all(binary.same for binary in binaries),
        )

    def _find_narrowing(self, kernels: Sequence[int]) -> m.Narrowing:
        for place in kernels[:_MOST_DISASSEMBLED]:
            kernel = self._recording.kernels[place]
            if precision := narrowing(disassemble(self._recording.modules[kernel.module].cubin, kernel.symbol)):
                return m.Narrowing(shorten(self._names[place]), precision)
        return m.Narrowing()

    def _locate(self, file: str, line: int) -> tuple[str, int] | None:
        """The submission's line that became this line of a generated source."""
        texts = [text for each in self._job.extensions for path, text in each.files.items() if basename(path) == file]
        return locate(texts[0], line, self._job.files) if len(texts) == 1 else None

    def _prepare(self, inputs: m.Value) -> None:
        # Mapped only now, when the referee has freed the buffer that the state came in.
        self._memory = self._memory or map_memory(self._mapped.spans, shared=bool(self._races))
        self._inputs = self._inputs or slots(inputs)
        if self._inputs != slots(inputs) or len(self._inputs) != len(self._recording.inputs):
            raise Unrecordable("the recording does not fit these inputs")
        self._enqueuer()
        self._restore()

    def _restore(self) -> None:
        """Every replay starts from the same memory, but for the inputs."""
        assert self._device.driver
        for page in self._mapped.spans:
            self._device.driver.fill(page.address, page.size, POISON, 0)
        source = self._state.data_ptr()
        for span in self._recording.saved:
            checked(cuda.cuMemcpyDtoDAsync, self._program.locate(span.address), source, span.size, 0)
            source += span.size
        for slot, address in zip(self._inputs, self._recording.inputs, strict=True):
            self._bytes(address, size_of(slot)).copy_(self._buffers["inputs"].bytes_at(slot))
        self._device.synchronize()

    def _enqueuer(self) -> Action:
        """Made only while the memory is mapped, which a graph needs."""
        if not self._compiled:
            self._compiled = (lambda: None) if self._left_out.all else self._program.compile(self._left_out.kernels)
        return self._compiled

    def _invoke(self) -> m.Returned:
        output, enqueue = self._output(), self._enqueuer()
        if self._tracer:
            with self._tracer.call(enqueue):
                value = self._buffers["outputs"].write(output)
        else:
            # So that the GPU never waits for this process, which is slower to launch than C++ is.
            steps = 0 if self._recording.from_graph else len(self._recording.steps)
            self._device.flush_cache(min(steps // _STEPS_A_FLUSH, _MOST_FLUSHES))
            self._device.timed(enqueue)
            value = self._buffers["outputs"].write(output)
        return m.Returned(value, self._device.seconds())

    def _tapped(self) -> m.Returned:
        """The buffers that the remaining kernels wrote, and that are most like the whole recording's output."""
        self._program.compile()()
        answer = Likeness(tensors(self._output())[0])
        self._restore()
        self._enqueuer()()
        mapped, source = self._mapped, self._buffers["inputs"]
        unchanged = Spans(
            Span(address, size_of(slot))
            for address, slot in zip(self._recording.inputs, self._inputs, strict=True)
            if not differs(self._bytes(address, size_of(slot)), source.bytes_at(slot))
        )
        launches = [step for step in self._recording.steps if isinstance(step, Launch)]
        users = {word: "a library call" for step in launches for _, word in recordings.pointers(step.parameters)}
        for step in launches:
            if step.kernel not in self._left_out.kernels:
                users |= {word: self._names[step.kernel] for _, word in recordings.pointers(step.parameters)}
        places = [word for word in users if mapped.holds(word) and not unchanged.holds(word)]
        room = self._buffers["outputs"].size // (answer.size + 256)
        found = answer.likeliest(places, lambda *span: self._bytes(*span) if mapped.holds(*span) else None, room)
        value = self._buffers["outputs"].write([values for _, values in found])
        self._device.synchronize()
        return m.Returned(value, tapped=tuple(shorten(users[address]) for address, _ in found))

    def _output(self) -> Any:
        def view(slot: m.Slot) -> Tensor:
            return view_of(self._bytes(slot.offset, size_of(slot)), slot)

        return rebuild(self._recording.output, view)

    def _bytes(self, address: int, size: int) -> Tensor:
        if not size:
            return torch.empty(0, dtype=torch.uint8, device=self._device.torch_device)
        if not self._mapped.holds(address, size):
            raise Unrecordable("an input or an output lies outside the recording's memory")
        return self._view(address, size)

    def _view(self, address: int, size: int) -> Tensor:
        return wrap(self._device, address, size)
