"""What fails before the submission is loaded is kvet's failure, and may pass."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from run.tiny import TRIPLE, said, submission

from validator import Validator
from validator.run import messages as m
from validator.run.referee.worker_client import WorkerClient


def die(*sockets):
    raise RuntimeError("CUDA driver initialization failed")


@pytest.mark.parametrize("target", ["validator.run.worker.main:main", "validator.build.importing:main"])
def test_a_process_that_dies_before_it_loads_the_submission_is_our_failure(target, nursery, warm, monkeypatch):
    start = nursery.server.start
    monkeypatch.setattr(
        nursery.server,
        "start",
        lambda name, *rest: start("run.test_own_failures:die" if name == target else name, *rest),
    )
    with Validator(ahead=False, device="cpu", depth="run") as validator:
        report = validator.check(submission("x * 3"), TRIPLE)
    assert (report.verdict, report.retryable) == ("inconclusive", True), report.findings
    assert any("before it loaded the submission" in finding.message for finding in report.findings)


def test_buffers_move_to_host_memory_where_cuda_exports_no_handle():
    def export(address):
        raise RuntimeError("cuIpcGetMemHandle: operation not supported")

    freed, sent = [], []
    driver = SimpleNamespace(allocate=lambda size: 4096, export=export, free=freed.append, pin=Mock())
    channel = SimpleNamespace(
        send=lambda request, _: sent.append(request), receive=lambda *_: m.Reply(sent[-1].ticket, m.Ready())
    )
    client = WorkerClient(channel, SimpleNamespace(driver=driver))
    assert client.make_room("inputs", 64).memory.device.type == "cpu"
    assert (freed, sent[0].body.handle) == ([4096], None)
    client.release()
    driver.pin.return_value.assert_called_once()


def test_the_interpreters_limit_on_another_shape_is_no_finding(cpu):
    body = "if len(x) != 16:\n    raise sys.modules['validator.run.cpu.pace'].InterpreterTooSlow\nreturn own(x)"
    report = cpu.check(submission("x * 3", body, more="import sys\n"), TRIPLE)
    assert (report.verdict, said(report, "wrong-output")) == ("valid", "")
