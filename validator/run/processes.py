"""Starts the sandboxed processes of a run: the referee, the worker, the prover and the knock-out worker."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec

from validator.build.cache import lasting_folder
from validator.build.session import child_confinement
from validator.options import Options
from validator.run.messages import Start
from validator.run.studies import Studies
from validator.sandbox.channel import Channel, Closed
from validator.sandbox.confinement import Confinement
from validator.sandbox.forkserver import ForkServer
from validator.sandbox.job import Job

_SENDING_S = 600


class RunProcess:
    """A sandboxed process and the judge's channel to it. Its time limit is paused until it has work."""

    def __init__(
        self, server: ForkServer, role: str, confinement: Confinement, start: Start, *peers: socket.socket
    ) -> None:
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        self.job: Job = server.start(f"validator.run.{role}.main:main", confinement, [theirs, *peers])
        self.job.pause_clock()
        self.tell(start)

    def tell(self, message: object, *descriptors: int) -> None:
        """Sends a message. If that fails the process has ended, and its outcome says why."""
        with suppress(Closed, TimeoutError):
            self.channel.send(message, descriptors, _SENDING_S)

    def end(self) -> None:
        """Returns when its memory is free."""
        self.job.kill()
        self.job.result()

    def close(self) -> None:
        self.job.close()
        self.channel.close()


class RunProcesses:
    """The referee, the worker and, on a GPU, the prover. All open the device at once."""

    def __init__(
        self, server: ForkServer, studies: Studies, confinement: Confinement, device: str, spare: bool = False
    ) -> None:
        self._server, self.terms, start = server, (confinement, device), Start(device, spare)
        to_worker, to_prover, to_knockout, to_new = (socket.socketpair() for _ in range(4))
        self.worker = RunProcess(server, "worker", confinement, start, to_worker[0])
        self.referee = RunProcess(
            server, "referee", _outlasting(confinement), start, to_worker[1], to_prover[1], to_knockout[1], to_new[1]
        )
        self.members = [self.worker, self.referee]
        self.third: RunProcess | None = None
        """The prover, until a knock-out worker takes its place."""
        self._knockout_socket, self._new_socket = to_knockout[0], to_new[0]
        with to_prover[0]:
            if device != "cpu":
                self._start_third("prover", start, to_prover[0])
        self.studies = studies
        self.start_spare: Callable[[], None] = lambda: None
        """Starts the next run's processes. Call it once these have their buffers: both need the driver's lock."""

    def start_knockout_worker(self) -> RunProcess:
        """Only a run that has no proof needs one."""
        self.end_third()
        return self._start_third("worker", Start(self.terms[1]), self._knockout_socket)

    def start_new_worker(self) -> RunProcess:
        """Only a submission that did not follow a change of its parameters needs one."""
        self.end_third()
        return self._start_third("worker", Start(self.terms[1]), self._new_socket)

    def end_third(self) -> None:
        if self.third:
            self.third.end()

    def end_guests(self) -> None:
        guests = [member for member in self.members if member is not self.referee]
        for guest in guests:
            guest.job.kill()
        for guest in guests:
            guest.end()

    def _start_third(self, role: str, start: Start, peer: socket.socket) -> RunProcess:
        self.third = RunProcess(self._server, role, self.terms[0], start, peer)
        self.members.append(self.third)
        return self.third

    def pause_clocks(self) -> None:
        for member in self.members:
            member.job.pause_clock()

    def resume_clocks(self) -> None:
        for member in self.members:
            member.job.resume_clock()

    def all_alive(self) -> bool:
        return all(member.job.wait(0) is None for member in self.members)

    def close(self) -> None:
        for member in self.members:
            member.close()
        self._knockout_socket.close()
        self._new_socket.close()
        self.start_spare()


def _outlasting(confinement: Confinement) -> Confinement:
    """The referee gets a longer time limit, so that it sees the worker's run out."""
    return replace(confinement, limits=replace(confinement.limits, timeout=confinement.limits.timeout * 1.1 + 2))


def _bytecode_settings() -> dict[str, str]:
    """Many images hold torch without bytecode, and forbid writing it. Each check would compile torch for seconds."""
    torch = find_spec("torch")
    if not (torch and torch.cached) or os.path.exists(torch.cached) or not (folder := lasting_folder("bytecode")):
        return {}
    return {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}


class ProcessPool:
    """A fork server that has imported torch. With `ahead`, it also keeps the next run's processes ready."""

    def __init__(self, *, cpu: bool, ahead: bool) -> None:
        preload = f"validator.run.preload:{'preload_all' if ahead else 'preload'}"
        self.server = ForkServer(preload, _bytecode_settings() | ({"TRITON_INTERPRET": "1"} if cpu else {}))
        self._ahead = ahead
        self._spare: RunProcesses | None = None
        self._studies = Studies()
        self._lock = threading.Lock()

    def acquire(self, options: Options) -> RunProcesses:
        terms = child_confinement(options, gpu=options.device != "cpu"), options.device
        with self._lock:
            processes, self._spare = self._spare, None
            if processes and (processes.terms != terms or not processes.all_alive()):
                processes.close()
                processes = None
            processes = processes or RunProcesses(self.server, self._studies, *terms)
        processes.start_spare = lambda: self._start_spare(*terms)
        return processes

    def _start_spare(self, confinement: Confinement, device: str) -> None:
        with self._lock:
            if self._ahead and not self._spare:
                self._spare = RunProcesses(self.server, self._studies, confinement, device, spare=True)

    def close(self) -> None:
        with self._lock:
            self._ahead = False
            if self._spare:
                self._spare.close()
        self.server.close()
