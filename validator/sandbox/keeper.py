"""The keeper: a process outside one job that enforces its limits, collects its output, kills it and cleans up.

It also does so when the judge's socket closes, so a killed judge leaves nothing behind.
"""

import contextlib
import os
import pickle
import select
import shutil
import signal
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass

from validator.sandbox import linux, locked_folders, namespaces, store, tree
from validator.sandbox.cgroups import Cgroups
from validator.sandbox.channel import Channel, Closed
from validator.sandbox.confinement import LimitName
from validator.sandbox.entry import JobSetup, enter
from validator.sandbox.mechanisms import Mechanisms
from validator.sandbox.messages import Command, Entered, Refused, Request, Started
from validator.sandbox.outcome import Outcome
from validator.sandbox.protections import protections
from validator.sandbox.usage import UsageMonitor
from validator.sandbox.view import View

DYING_TIME = 30
"""Seconds that a killed tree may take, which only one that is stuck in a driver does."""
_KEPT_OUTPUT = 1 << 18


@dataclass(frozen=True)
class ServerSetup:
    """What all the jobs of one server share."""

    mechanisms: Mechanisms
    view: View
    environment: dict[str, str]


def keep(shared: ServerSetup, serial: int, judge: Channel, request_fd: int, sockets: Sequence[int]) -> None:
    mechanisms = shared.mechanisms
    with contextlib.ExitStack() as leftovers:
        try:
            with open(request_fd, "rb") as file:
                file.seek(0)
                request: Request = pickle.load(file)  # from the judge, never from a job
            folder = None if "tmpfs" in mechanisms.on else locked_folders.create(mechanisms.settings.temporary)
            if folder:
                leftovers.callback(store.remove, folder)
            cgroups = Cgroups(mechanisms.cgroups)
            leftovers.callback(cgroups.remove)
            cgroups.create(request.confinement.limits)
            view = shared.view.plus(request.confinement.readable)
            keeper = _Keeper(JobSetup(mechanisms, request, view, shared.environment, cgroups, folder), judge)
            outcome = keeper.run(serial, sockets)
        except Exception as error:
            outcome = Outcome(error=linux.explain(error))
        with contextlib.suppress(Closed):
            judge.send(outcome)
            while True:  # the judge may read the job's files until it hangs up
                judge.receive(Command)


class _Output:
    """Counts all that a job prints, and keeps the start and the end."""

    def __init__(self) -> None:
        self.size = 0
        self._kept = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._kept += data
        del self._kept[_KEPT_OUTPUT:-_KEPT_OUTPUT]

    def text(self) -> str:
        left_out = self.size - len(self._kept)
        gap = f"\n[{left_out} bytes left out]\n".encode() if left_out else b""
        return (self._kept[:_KEPT_OUTPUT] + gap + self._kept[_KEPT_OUTPUT:]).decode(errors="replace")


class _Keeper:
    def __init__(self, setup: JobSetup, judge: Channel) -> None:
        self._setup, self._judge = setup, judge
        self._limits = setup.request.confinement.limits
        self._proc_fd = os.open("/proc", os.O_RDONLY)
        self._usage = UsageMonitor(setup.mechanisms, self._limits, setup.cgroups, self._proc_fd)
        self._children = linux.watch_children()
        self._output = _Output()
        self._init: int | None = None
        self._pid: int | None = None
        self._status: int | None = None
        self._seconds = 0.0
        self._entered = self._paused = self._killed = False
        self._error = ""

    def run(self, serial: int, sockets: Sequence[int]) -> Outcome:
        try:
            self._start(serial, sockets)
            limit = self._supervise()
            ended_itself = self._status is not None
        finally:
            self._end_tree()
        while self._hear_job() or self._read_output():
            pass
        limit = limit or self._usage.passed() or ("output" if self._output.size > self._limits.output else None)
        return self._outcome(limit, ended_itself)

    def _start(self, serial: int, sockets: Sequence[int]) -> None:
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
        if "user-namespace" in self._setup.mechanisms.on:
            namespaces.enter_user_namespace()
        if "pid-namespace" in self._setup.mechanisms.on:
            self._init = namespaces.start_pid_namespace()
            if self._setup.request.confinement.gpu:
                namespaces.choose_next_pid(serial)
        ours, theirs = socket.socketpair()
        self._pipe, printing = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            enter(self._setup, Channel(theirs), printing, sockets)
        for fd in (theirs.detach(), printing, *sockets):
            os.close(fd)
        os.set_blocking(self._pipe, False)
        self._job = Channel(ours)
        self._poller = select.poll()
        self._open = {self._job.fileno(), self._pipe}
        for fd in (*self._open, self._judge.fileno(), self._children):
            self._poller.register(fd, select.POLLIN)

    def _supervise(self) -> LimitName | None:
        """Returns when the job's first process has ended, the judge says so, or a limit is passed."""
        then = next_look = time.monotonic()
        while self._status is None and not self._killed:
            running = self._entered and not self._paused
            left = self._limits.timeout - self._seconds if running else float("inf")
            ready = dict(self._poller.poll(max(min(left, next_look - time.monotonic()), 0) * 1000))
            now = time.monotonic()
            self._seconds += now - then if running else 0
            then = now
            if self._job.fileno() in ready:
                self._hear_job()
                next_look = now
            if self._pipe in ready:
                self._read_output()
            if self._children in ready:
                self._reap()
            if self._judge.fileno() in ready:
                self._hear_judge()
            if self._output.size > self._limits.output:
                return "output"
            if self._status is None and running and self._seconds >= self._limits.timeout:
                return "time"
            if now >= next_look:
                if limit := self._usage.passed():
                    return limit
                next_look = time.monotonic() + self._usage.interval
        return None

    def _hear_judge(self) -> None:
        try:
            order = self._judge.receive(Command)
        except Closed:
            order = "kill"
        self._paused, self._killed = order == "pause", order == "kill"

    def _hear_job(self) -> bool:
        try:
            message = self._job.receive(Entered | Refused, timeout=0)
        except Closed:
            return self._forget(self._job.fileno())
        except TimeoutError:
            return False
        if isinstance(message, Refused):
            self._error = message.reason
            return True
        self._entered = True
        store_fd, proc_fd = self._job.take_fds()
        self._usage.attach(store_fd, proc_fd, message.own_files)
        setup = self._setup
        held = protections(setup.mechanisms, setup.view, setup.request.confinement.gpu)
        with contextlib.suppress(Closed):
            self._judge.send(Started(os.fsencode(setup.directory), held), [store_fd])
        return True

    def _read_output(self) -> bool:
        try:
            data = os.read(self._pipe, 1 << 16)
        except BlockingIOError:
            return False
        self._output.add(data)
        return self._output.size <= self._limits.output if data else self._forget(self._pipe)

    def _forget(self, fd: int) -> bool:
        if fd in self._open:
            self._open.remove(fd)
            self._poller.unregister(fd)
        return False

    def _reap(self) -> bool:
        """Whether any child is left."""
        with contextlib.suppress(BlockingIOError):
            os.read(self._children, 1 << 16)
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG | linux.WAIT_ALL)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self._pid and self._status is None:
                self._status = status
            if pid == self._init:
                self._init = None

    def _end_tree(self) -> None:
        """Every orphan becomes the keeper's child, so the tree is gone when it has no children."""
        deadline = time.monotonic() + DYING_TIME
        waiting = select.poll()
        waiting.register(self._children, select.POLLIN)
        if self._pid and not self._init and self._reap():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)  # in one step, so that no fork outruns it
        while self._reap() and time.monotonic() < deadline:
            if self._init:
                os.kill(self._init, signal.SIGKILL)  # and the kernel ends all else in its namespace
            else:
                tree.kill(tree.descendants(self._proc_fd))
            waiting.poll(20)

    def _outcome(self, limit: LimitName | None, ended_itself: bool) -> Outcome:
        code = -signal.SIGKILL if self._status is None else os.waitstatus_to_exitcode(self._status)
        output, error = self._output.text(), self._error
        killed = self._killed and code == -signal.SIGKILL and not ended_itself
        if limit is None and code != 0 and not killed:
            # A request that is larger than the whole store fails without leaving a trace in it.
            full = "No space left on device" in output + error
            if full and self._setup.folder:  # a job can print what it likes
                full = shutil.disk_usage(self._setup.folder).free < self._limits.disk
            if self._entered and (code == -signal.SIGXFSZ or (full and self._setup.folder is None)):
                limit = "disk"
            elif shortage := "disk space" if full else self._usage.shortage(code == -signal.SIGKILL):
                error = f"the machine ran out of {shortage} while the job was within its limits"
            elif not self._entered:
                error = error or f"the job's process ended with status {code} before it was confined"
        return Outcome(
            exit_code=code if code >= 0 else None,
            signal=-code if code < 0 else None,
            limit=limit,
            limit_text=self._limits.describe(limit) if limit else "",
            output=output,
            killed=killed,
            error=error,
            seconds=self._seconds,
        )
