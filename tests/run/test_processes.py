import socket
import sys
from contextlib import closing
from unittest.mock import Mock, patch

import pytest

from validator.options import Options
from validator.run import messages as m
from validator.run import processes
from validator.run.device import Device
from validator.run.processes import ProcessPool
from validator.run.referee.worker_client import Lost, WorkerClient
from validator.sandbox.channel import Channel
from validator.sandbox.confinement import Confinement, Limits
from validator.sandbox.forkserver import ForkServer


def test_spare_processes_start_on_request_and_never_after_the_end():
    options = Options(device="cpu")
    with patch.object(processes, "ForkServer"), patch.object(processes, "RunProcess") as member:
        member.return_value.job.wait.return_value = None
        with closing(ProcessPool(cpu=True, ahead=True)) as nursery:
            first = nursery.acquire(options)
            assert member.call_count == 2
            first.start_spare()
            assert member.call_count == 4
            first.close()
            second = nursery.acquire(options)
            assert member.call_count == 4
            second.close()  # as after a failed build, with no run
            third = nursery.acquire(options)
            assert member.call_count == 6
        third.close()
        assert member.call_count == 6


def test_a_torch_without_bytecode_gets_it_once_and_jobs_cannot_change_it(monkeypatch, tmp_path):
    monkeypatch.setenv("KVET_CACHE", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(processes, "find_spec", lambda name: Mock(cached=str(tmp_path / "missing.pyc")))
    code = "import os, socket, sys; print(os.path.exists(socket.__cached__), os.access(sys.pycache_prefix, os.W_OK))"
    with (
        ForkServer(env=processes._bytecode_settings()) as server,
        server.start((sys.executable, "-c", code), Confinement(Limits())) as job,
    ):
        assert job.result().output.split() == ["True", "False"]
    assert list(tmp_path.glob("bytecode/**/serving.*.pyc"))


def test_no_request_follows_one_whose_reply_is_overdue():
    ours, theirs = socket.socketpair()
    with Channel(ours) as channel, Channel(theirs) as worker:
        client = WorkerClient(channel, Device("cpu"))
        client.patience_s = 0
        with pytest.raises(Lost):
            client.ask(m.Inspect(), m.Ready)
        worker.send(m.Reply(worker.receive(m.Request).ticket, m.Ready()))
        with pytest.raises(Lost):
            client.ask(m.Inspect(), m.Ready)
