"""Runs jobs on a Ray cluster. A job carries its files, and Ray runs it again if its worker or node is lost."""

import contextlib
import functools
import logging
import os
import re
import socket
from concurrent.futures import Future
from typing import Any

from validator import __version__
from validator.auditing.execution import run_job
from validator.auditing.jobs import Job, decode_job, encode
from validator.auditing.reader import SourceReader
from validator.errors import UsageError
from validator.pipeline import Validator

RETRIES = 8
"""Only a lost worker uses one: a job's own failure is an outcome."""
_CONNECTING_S = 10


class RayRunner:
    def __init__(self, address: str) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise UsageError("--ray needs Ray: run pip install 'kernel-validator[ray]'.") from None
        self._ray: Any = ray
        self._ours = not ray.is_initialized()
        if self._ours:
            try:
                # Ray itself tries a dead address for many minutes.
                if place := re.fullmatch(r"(?:ray://)?\[?([^/]+?)\]?:(\d{1,5})", address):
                    socket.create_connection((place[1], int(place[2])), _CONNECTING_S).close()
                # Ray's workers import from our working directory, which may hold submissions.
                with contextlib.chdir("/"):
                    ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise UsageError(f"Cannot join the Ray cluster at {address}: {str(error).strip()}") from None
        resources = self._ray.cluster_resources()
        self.width = int(resources.get("CPU", 1))
        self._on_cpu = self._ray.remote(num_cpus=1, max_retries=RETRIES)(_task)
        # A cluster without a GPU would hold such a job for ever. Without the request, its row says what is missing.
        # By default Ray ends a worker after each GPU task, and with it the parent that has imported torch.
        gpus = 1 if resources.get("GPU") else 0
        self._on_gpu = self._ray.remote(num_cpus=1, num_gpus=gpus, max_retries=RETRIES, max_calls=0)(_task)
        self._pending: dict[Future[bytes], Any] = {}

    def submit(self, job: Job) -> Future[bytes]:
        task = self._on_gpu if job.kind == "run" and job.options["device"] != "cpu" else self._on_cpu
        reference = task.remote(__version__, encode(job))
        future: Future[bytes] = reference.future()
        self._pending[future] = reference
        future.add_done_callback(self._pending.pop)
        return future

    def cancel(self, future: Future[bytes]) -> None:
        if reference := self._pending.get(future):
            self._ray.cancel(reference, force=True)  # its worker's sandboxes end with the worker

    def devices(self) -> dict[str, str | None]:
        """Ray itself stops using a node that it has lost."""
        return {}

    def close(self) -> None:
        if self._ours:
            self._ray.shutdown()
        else:
            for reference in self._pending.copy().values():
                self._ray.cancel(reference)


def _task(version: str, request: bytes) -> bytes:
    if version != __version__:
        raise RuntimeError(f"a node has kvet {__version__}, and the audit has {version}")
    job = decode_job(request)
    if job.kind == "static":
        return _reader().read(job)
    if job.options.get("device", "cpu") != "cpu":
        job.options["device"] = "cuda"  # Ray shows a task only the GPU that it was given
    return run_job(job, _validator(os.environ.get("CUDA_VISIBLE_DEVICES"), ahead=job.kind != "run"))


_reader = functools.cache(SourceReader)


@functools.cache
def _validator(visible: str | None, *, ahead: bool) -> Validator:
    """Its fork server inherits the visible GPUs. No process may wait on a GPU that Ray took back."""
    return Validator(ahead=ahead)
