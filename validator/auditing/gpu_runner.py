"""Runs jobs of depth `run` on this machine's GPUs, while the cores build the next ones."""

import math
import re
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import cast

from msgspec.structs import replace

from validator.auditing.execution import run_job
from validator.auditing.gpus import Gpu, memory_need
from validator.auditing.jobs import Job, decode_outcome
from validator.errors import Cancelled
from validator.evidence.bundle import Evidence
from validator.evidence.fact import Fact
from validator.evidence.failure import Failure
from validator.options import Keywords, Options
from validator.pipeline import Validator
from validator.run.gpu_probe import gpu_fault
from validator.run.shortage import OUT_OF_MEMORY, lacked_memory, proof_lacked_memory
from validator.run.thresholds import USUAL_GPU_BYTES

RECHECK_S = 60.0
"""How often a GPU that is out of use is tried again."""
_OF_THE_GPU = re.compile(r"cuda|gpu|cublas|cudnn", re.IGNORECASE)
_POLL_S = 0.1


class _Turn:
    """One attempt at a job. It holds a core until the build is done, and then a part of the GPU."""

    def __init__(self, gpu: Gpu, cores: threading.Semaphore, cancel: threading.Event, alone: bool) -> None:
        self._gpu, self._cancel, self.alone = gpu, cancel, alone
        self.admitted = False
        self.room: float = USUAL_GPU_BYTES
        while not cores.acquire(timeout=_POLL_S):
            if cancel.is_set():
                raise Cancelled
        self._held = ExitStack()
        self._held.callback(cores.release)

    def is_idle(self) -> bool:
        return self._gpu.assigned == 1

    def wait(self, work: Sequence[Fact]) -> None:
        self._held.close()
        self.room = min(self._gpu.room(), USUAL_GPU_BYTES if self.alone else math.inf)
        need = math.inf if self.alone else memory_need(work, self.room)
        self._gpu.admit(need, self._cancel)
        self._held.callback(self._gpu.release, need)
        self.admitted = True

    def close(self) -> None:
        self._held.close()


class GpuRunner:
    """Each GPU has its own `Validator`, so that the processes kept ready for the next run are on the right one."""

    def __init__(self, gpus: Sequence[Gpu], builds: int, first: Validator) -> None:
        self.gpus = gpus
        self._validators = {gpu: Validator() if place else first for place, gpu in enumerate(gpus)}
        self._cores = threading.Semaphore(builds)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._recheckers: list[threading.Thread] = []

    def run(self, job: Job, cancel: threading.Event) -> bytes:
        """A run that lacked memory is made once more, alone. One whose GPU stopped working moves to another."""
        alone = False
        for _ in range(len(self.gpus) + 1):
            if not (gpu := self._assign()):
                break
            try:
                data, admitted = self._attempt(job, gpu, cancel, alone)
                outcome = decode_outcome(data)
                if lacked_memory(outcome.facts) or proof_lacked_memory(outcome.facts):
                    if alone:
                        return data
                    alone = True
                elif not (admitted and _may_be_the_gpus_fault(outcome) and self._has_failed(gpu, job)):
                    return data
            finally:
                with self._lock:
                    gpu.assigned -= 1
        faults = "; ".join(f"{gpu.name}: {gpu.fault}" for gpu in self.gpus if gpu.fault)
        return job.failed(f"no GPU could finish the run ({faults})")

    def close(self) -> None:
        self._closed.set()
        for validator in self._validators.values():
            validator.close()
        for thread in self._recheckers:
            thread.join()

    def _assign(self) -> Gpu | None:
        with self._lock:
            gpu = min((gpu for gpu in self.gpus if not gpu.fault), key=lambda gpu: gpu.assigned, default=None)
            if gpu:
                gpu.assigned += 1
            return gpu

    def _attempt(self, job: Job, gpu: Gpu, cancel: threading.Event, alone: bool) -> tuple[bytes, bool]:
        turn = _Turn(gpu, self._cores, cancel, alone)
        try:
            job = replace(job, options={**job.options, "device": gpu.name})
            return run_job(job, self._validators[gpu], cancel, turn), turn.admitted
        finally:
            turn.close()

    def _has_failed(self, gpu: Gpu, job: Job) -> bool:
        """Tries the GPU with code of kvet's own, and takes it out of use if that fails twice."""
        if gpu.fault:
            return True
        options = Options.of(cast(Keywords, {"memory": job.options["memory"], "device": gpu.name}))
        if not (fault := self._fault(gpu, options) and self._fault(gpu, options)):
            return False
        with self._lock:
            if not gpu.fault and not self._closed.is_set():
                gpu.fault = fault
                thread = threading.Thread(target=self._recheck, args=(gpu, options), name="kvet-gpu", daemon=True)
                self._recheckers = [*filter(threading.Thread.is_alive, self._recheckers), thread]
                thread.start()
        return True

    def _fault(self, gpu: Gpu, options: Options) -> str | None:
        fault = gpu_fault(self._validators[gpu].nursery(gpu.name).server, options)
        return None if fault and OUT_OF_MEMORY.search(fault) else fault  # a full GPU still works

    def _recheck(self, gpu: Gpu, options: Options) -> None:
        while gpu.fault and not self._closed.wait(RECHECK_S):
            gpu.fault = self._fault(gpu, options)


def _may_be_the_gpus_fault(outcome: Evidence) -> bool:
    """A broken GPU looks like a submission's fault or hang, or like a machine that has no GPU."""
    skipped = [stage.note for stage in outcome.stages if stage.name == "run" and stage.status == "skipped"]
    failures = [failure for failure in outcome.of(Failure) if failure.stage == "run"]
    return any(failure.cause in ("device-fault", "limit", "validator") for failure in failures) or any(
        map(_OF_THE_GPU.search, [*skipped, *(failure.message for failure in failures)])
    )
