"""The referee's entry point: opens the device, checks one submission, and sends the facts to the judge."""

import socket
import sys
import traceback
from contextlib import nullcontext, suppress
from time import monotonic

import torch

from validator.evidence.failure import Failure
from validator.intake.adapters.devices import redirected
from validator.run import messages as m
from validator.run.device import Device, open_device
from validator.run.referee.judge_client import JudgeClient
from validator.run.referee.session import Declined, RunSession
from validator.run.referee.standalone import StandaloneSession
from validator.run.referee.warmup import warm_up
from validator.run.referee.worker_client import Lost, Stopped, WorkerClient
from validator.sandbox.channel import Channel, Closed


def main(judge_socket: socket.socket, *worker_sockets: socket.socket) -> None:
    judge = Channel(judge_socket)
    with suppress(Closed), torch.no_grad():
        name = judge.receive(m.Start).device
        if missing := missing_device(name):
            judge.receive(m.RefereeJob)
            return judge.send(m.Declined(missing))
        device = open_device(name)
        if device.driver:
            warm_up(device)
        workers = [WorkerClient(Channel(each), device) for each in worker_sockets]
        job = judge.receive(m.RefereeJob)
        names_cuda = job.problem and any("cuda" in text for text in job.problem.files.values())
        with redirected(device.torch_device) if names_cuda else nullcontext():
            judge.send(_run_session(job, device, JudgeClient(judge, device), workers))
        judge.receive(m.Go)  # the judge ends all three, so that a worker's own end can be told from ours


def missing_device(device: str) -> str:
    if device == "cpu":
        return ""
    if not torch.version.cuda:
        return "this torch was built without CUDA"
    if not torch.cuda.is_available():
        return "torch finds no GPU that it can use"
    count = torch.cuda.device_count()
    return f"there is no {device}: torch finds {count} GPUs" if (torch.device(device).index or 0) >= count else ""


def _run_session(
    job: m.RefereeJob, device: Device, judge: JudgeClient, workers: list[WorkerClient]
) -> m.Finished | m.Declined:
    session: RunSession | StandaloneSession | None = None
    failures, lost, started = [], False, monotonic()
    try:
        session = (
            RunSession(job.problem, job, device, judge, workers)
            if job.problem
            else StandaloneSession(device, judge, workers)
        )
        session.run()
    except Declined as reason:
        return m.Declined(str(reason))
    except Lost:
        lost = True
    except Stopped as stop:
        failures.append(stop.failure)
    except (torch.OutOfMemoryError, MemoryError):
        failures.append(
            Failure(stage="run", cause="validator", message="the referee ran out of memory", retryable=True)
        )
    except Exception as error:
        message, detail = f"the referee failed: {error!r}"[:400], traceback.format_exc(limit=-6)
        failures.append(Failure(stage="run", cause="validator", message=message, detail=detail))
    versions: dict[str, str] = {
        name: str(sys.modules[name].__version__) for name in ("torch", "triton") if name in sys.modules
    }
    versions |= {"cuda": str(torch.version.cuda)} if device.driver else {}
    facts = (*(session.facts() if session else ()), *failures)
    study = session.study() if isinstance(session, RunSession) else None
    return m.Finished(facts, versions, lost, workers[0].waited_s / (monotonic() - started), study)
