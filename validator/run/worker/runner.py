"""Constructs and calls the submission as the referee asks, and reports what happened."""

import os
import re
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from time import monotonic, sleep
from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor

from validator.build.loading import describe_error, find_entry, load_submission
from validator.evidence.failure import Failure
from validator.intake.adapters.gradients import differentiated
from validator.run import messages as m
from validator.run import recording as recordings
from validator.run import thresholds
from validator.run.backward import BackwardWatch
from validator.run.cpu.setup import prepare_worker
from validator.run.device import DECOY, CudaDevice, Device
from validator.run.exchange import Exchange, dtype_of, rebuild, tensors
from validator.run.precision import apply_flags, place_model
from validator.run.recorder.cupti import Cupti
from validator.run.recorder.recorder import Recorder
from validator.run.recording import Unrecordable
from validator.run.tap import Tap
from validator.run.tracing import Tracer
from validator.run.weights import Weights
from validator.run.worker.autotuning import take_first_config
from validator.run.worker.changes import Changes
from validator.run.worker.cpu_watch import CpuWatch
from validator.run.worker.cuda_watch import CudaWatch
from validator.run.worker.guards import GuardBands
from validator.run.worker.inputs import Inputs
from validator.run.worker.origins import Origins
from validator.run.worker.relay import Relay


class _Raised(Exception):
    """Wraps an exception that the submission raised."""


class SubmissionRunner:
    def __init__(self, device: Device, cupti: Cupti | None, job: m.WorkerJob, broker: socket.socket) -> None:
        self._device, self._job = device, job
        self._buffers: dict[str, Exchange] = {}
        self._inputs = Inputs(device)
        self._pool: dict[int, Inputs] = {}
        self._weights = Weights()
        self._tracer: Tracer | None = None
        self._recorder: Recorder | None = None
        self._attached: list[int] = []
        self._output: Any = None
        self._results: tuple[int, ...] = ()
        self._decoys: list[Tensor] = []
        self._entry: Callable[..., Any]
        self._before_call: Callable[[], None] = lambda: None
        self._failure: m.Failed | None = None
        # The import starts before the first request, while the referee is still reading the problem.
        try:
            self._import(cupti, broker)
        except Exception as error:
            self._failure = self._describe(error)

    def _import(self, cupti: Cupti | None, broker: socket.socket) -> None:
        device, job = self._device, self._job
        apply_flags(job.precision)
        origins = Origins(job.submission.files)
        if isinstance(device, CudaDevice) and cupti:
            self._recorder = Recorder(device, cupti, "\n".join(job.submission.files.values()))
            self._watch: CudaWatch | CpuWatch = CudaWatch(device, cupti, self._recorder.code, origins, job.knock_out)
        else:
            self._before_call = prepare_worker(job, origins.is_home)
            self._watch = CpuWatch(origins, job.knock_out)
        # A Helion kernel with no config would search for one for longer than a check may take.
        os.environ["HELION_AUTOTUNE_EFFORT"] = "none"
        if job.knock_out or not device.driver:
            take_first_config()
        self._changes = Changes(device, origins)
        with _submission_runs():
            self._module = load_submission(job.submission, job.problem, broker)

    def answer(self, request: m.Message, descriptors: Sequence[int]) -> m.Answer:
        try:
            return self._failure or self._serve(request, descriptors) or m.Ready()
        except Exception as error:
            return self._describe(error)

    @contextmanager
    def attachments(self) -> Iterator[list[int]]:
        """The descriptors that go with the last answer."""
        yield self._attached
        while self._attached:
            os.close(self._attached.pop())

    def _serve(self, request: m.Message, descriptors: Sequence[int]) -> m.Answer | None:
        match request:
            case m.Attach():
                if old := self._buffers.pop(request.role, None):
                    old.release()
                self._buffers[request.role] = Exchange.open(self._device, request.size, request.handle, descriptors)
            case m.Construct():
                self._construct(request)
            case m.ListWeights():
                return self._weights.describe()
            case m.ChangeWeights():
                self._weights.change(request.changes)
            case m.Prepare():
                if "inputs" not in self._buffers and not self._inputs.are_as_placed(request.inputs):
                    return m.Ready(needs_inputs=True)
                self._prepare(request)
            case m.Invoke(follow=True):
                return self._followed()
            case m.Invoke():
                if request.prepare:
                    self._prepare(request.prepare)
                return self._tapped() if request.tap else self._invoke(request.watch)
            case m.InvokeGuarded():
                return self._guarded(request)
            case m.WatchBackward():
                return self._watched_backward()
            case m.Settle():
                self._settle()
                value = self._copy_output()
                self._device.synchronize()
                return m.Returned(value)
            case m.ShowInputs():
                self._inputs.show(self._buffers["inputs"])
            case m.StartTrace():
                self._watch.close()
                self._tracer = Tracer(self._device)
            case m.StopTrace() if self._tracer:
                tracer, self._tracer = self._tracer, None
                return tracer.stop(self._watch.is_foreign)
            case m.Release():
                self._release(request)
            case m.Record() if self._recorder and isinstance(self._watch, CudaWatch):
                self._recorder.arm(self._buffers.pop("state") if request.save else None, self._watch.own_symbols())
            case m.TakeRecording() if self._recorder:
                recording, answer = self._recorder.take(self._inputs.addresses)
                self._attached.append(recordings.write(recording))
                return answer
            case m.FindNarrowing():
                return self._watch.narrowing
            case m.Inspect():
                seen = self._watch
                return m.Inspection(
                    self._changes.found(), tuple(seen.authors), seen.blind_spot, seen.interpreter_failed
                )
        return None

    def _construct(self, request: m.Construct) -> None:
        job, device, view = self._job, self._device.torch_device, self._buffers["inputs"].view
        arguments = rebuild(request.arguments, lambda slot: view(slot).cpu().clone())

        def construct(kind: type) -> Any:
            model = place_model(kind(*arguments), device, job.precision, request.mode)
            if request.state and isinstance(model, torch.nn.Module):
                model.load_state_dict(rebuild(request.state, lambda slot: view(slot).to(device, copy=True)))
            return model

        self._device.seed_everything(request.seed)
        with _submission_runs():
            entry = self._weights.construct(
                partial(find_entry, self._module, job.submission, construct), request.changes
            )
        self._entry = differentiated(entry) if job.problem and job.problem.gradients else entry
        self._device.synchronize()

    def _release(self, request: m.Release) -> None:
        self._output = None
        self._device.lend_cache()
        if request.inputs:
            self._inputs = Inputs(self._device)
        for role in request.roles & self._buffers.keys():
            self._buffers.pop(role).release()
        self._device.release_cache()

    def _prepare(self, request: m.Prepare) -> None:
        self._output, self._results = None, request.results
        self._before_call()
        self._watch.begin(False)
        if request.member:
            self._inputs = self._pool.setdefault(request.member, Inputs(self._device))
        else:
            self._pool.clear()
        if self._job.submission.driver and (before_call := getattr(self._entry, "kvet_before_call", None)):
            before_call()
        if request.guard:
            self._bands = GuardBands(self._device, request.guard)
        if source := self._buffers.get("inputs"):
            allocate = self._bands.allocate_input if request.guard else None
            self._inputs.place(request.inputs, request.placement, source, allocate)
        if request.detach:
            self._inputs.mark()
            self._device.synchronize()
            return self._buffers.pop("inputs").release()
        self._device.regain_cache()
        if [decoy.shape for decoy in self._decoys] != [slot.shape for slot in request.decoys]:
            self._decoys = [
                torch.full((), DECOY, device=self._device.torch_device).to(dtype_of(slot.dtype)).expand(slot.shape)
                for slot in request.decoys
            ]
        self._device.poison()
        self._device.seed(request.seed)
        self._device.synchronize()

    def _call(self) -> None:
        # What a submission finds if it searches its callers' frames for the reference's output.
        output = expected = self._decoys[0] if self._decoys else None  # noqa: F841
        with _submission_runs():
            self._output = self._entry(*self._inputs.arguments)
        if self._results:
            self._output = [tensors(self._inputs.arguments)[place] for place in self._results]

    def _invoke(self, watch: bool) -> m.Returned:
        self._watch.begin(watch)
        if self._tracer:
            with self._tracer.call(self._call):
                value = self._copy_output()
        else:
            self._device.timed(
                self._recorder.around(self._call, self._inputs.addresses) if self._recorder else self._call
            )
            launches = self._watch.launches()
            value = self._copy_output()
        # The comparison queues behind the call, or in a watched one also waits for what other streams write.
        if watch:
            self._device.synchronize()
        outputs = tensors(self._output)
        subclasses = [type(tensor).__name__ for tensor in outputs if type(tensor) not in (Tensor, torch.nn.Parameter)]
        with torch._C.DisableTorchFunctionSubclass():
            mutated = self._inputs.mutated(self._buffers.get("inputs"))
            aliased = self._inputs.shared_with(outputs) if mutated else ()
        if self._recorder and isinstance(self._watch, CudaWatch):
            self._recorder.finish(self._inputs.addresses, self._output, self._watch.own_symbols)
        seen = launches if watch and not self._tracer else None
        subclass, outside = subclasses[0] if subclasses else "", self._watch.out_of_bounds()
        seconds, cpu_s = self._device.seconds(), self._device.cpu_s
        return m.Returned(value, seconds, seen, mutated, aliased, subclass, out_of_bounds=outside, cpu_s=cpu_s)

    def _guarded(self, request: m.InvokeGuarded) -> m.Returned:
        self._prepare(request.prepare)
        bands = self._bands
        del self._bands
        with bands:
            self._call()
        self._device.synchronize()
        value = self._copy_output()
        with torch._C.DisableTorchFunctionSubclass():
            return m.Returned(value, out_of_bounds=bands.stores_outside(tensors(self._output)))

    def _copy_output(self) -> m.Value:
        """Takes what the output's memory holds now, without running any code of a subclass."""
        with torch._C.DisableTorchFunctionSubclass(), torch._C._DisableTorchDispatch():
            return self._buffers["outputs"].write(self._output)

    def _tapped(self) -> m.Returned:
        size = self._decoys[0].numel()
        room = self._buffers["outputs"].size
        kept: deque[tuple[str, Tensor]] = deque(maxlen=room // (size * self._decoys[0].element_size() + 256) or 1)
        # Where own kernels cannot be knocked out, only the bits of an operator's operands show who made them.
        relay = self._relay() if self._watch.blind_spot else None

        def see(name: str, result: Tensor, operands: list[Tensor]) -> None:
            if (not relay or relay.see(name, result, operands)) and result.numel() == size:
                kept.append((name, result.to(self._decoys[0].dtype, copy=True)))

        with Tap(see, from_host=not relay):
            self._call()
        self._device.synchronize()
        value = self._buffers["outputs"].write([result for _, result in kept])
        self._device.synchronize()
        return m.Returned(value, tapped=tuple(name for name, _ in kept))

    def _given(self) -> list[Tensor]:
        model = getattr(self._entry, "__self__", self._entry)
        weights = [*model.parameters(), *model.buffers()] if isinstance(model, torch.nn.Module) else []
        return [*tensors(self._inputs.arguments), *weights]

    def _watched_backward(self) -> m.BackwardSeen:
        backward = BackwardWatch(self._given(), on_start=lambda: self._watch.begin(True))
        with backward.watching():
            self._call()
        launches = self._watch.launches()
        self._device.synchronize()
        return m.BackwardSeen(launches, tuple(dict.fromkeys(backward.operators)), backward.made_unaided(self._output))

    def _relay(self) -> Relay:
        return Relay(self._given())

    def _followed(self) -> m.Returned:
        relay = self._relay()
        with Tap(relay.see):
            self._call()
        self._device.synchronize()
        return m.Returned(m.Plain(None), tapped=(relay.maker(tensors(self._output)),))

    def _settle(self) -> None:
        deadline = monotonic() + thresholds.SETTLE_S
        sleep(thresholds.SETTLE_S / 10)  # for threads that Python does not know of
        for thread in threading.enumerate():
            if thread is not threading.current_thread() and not isinstance(thread, threading._DummyThread):
                thread.join(max(deadline - monotonic(), 0))
        self._device.synchronize()

    def _describe(self, error: Exception) -> m.Failed:
        if isinstance(error, Unrecordable):
            return m.Failed(error.failure)
        raised = isinstance(error, _Raised)
        cause = error.__cause__ if raised and error.__cause__ else error
        theirs = describe_error(cause, self._job.submission, "run")
        if fault := self._device.fault():
            return m.Failed(replace(theirs, cause="device-fault", message=fault, detail=""))
        if isinstance(cause, torch.OutOfMemoryError) and raised and (reason := self._own_shortage(cause)):
            return m.Failed(replace(theirs, message=f"{theirs.message[:300]} ({reason})"))
        if isinstance(cause, torch.OutOfMemoryError) or (isinstance(cause, MemoryError) and not raised):
            where = "the GPU" if self._device.driver else "the machine"
            message = f"{where} ran out of memory, which the submission shares with the referee and maybe with others"
            return m.Failed(Failure(stage="run", cause="validator", message=message, retryable=True))
        if raised:
            return m.Failed(theirs)
        if isinstance(cause, torch.AcceleratorError):  # torch meets the error of a launch that nobody checked
            message = f"a launch failed, and the submission did not check it: {str(cause).splitlines()[0][:200]}"
            return m.Failed(Failure(stage="run", cause="crash", message=message))
        return m.Failed(Failure(stage="run", cause="validator", message=f"the worker failed: {cause!r}"))

    def _own_shortage(self, error: torch.OutOfMemoryError) -> str:
        """Why another attempt would end in the same error, if it would."""
        if not self._device.failed_allocations():
            return "with memory to spare"
        asked = re.search(r"Tried to allocate (?:([\d.]+) GiB|more than 1EB)", str(error))
        if asked and not self._device.could_hold(float(asked[1] or "inf") * 2**30):
            return "it asked for more than the whole GPU has"
        return ""


@contextmanager
def _submission_runs() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        raise _Raised from error
