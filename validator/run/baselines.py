"""Times the reference under `torch.compile` or with TF32, in a sandboxed process that runs no submission."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import msgspec
from msgspec.structs import replace

from validator.build.session import child_confinement
from validator.errors import Cancelled
from validator.evidence.baseline import Against, Baseline
from validator.evidence.run import Run
from validator.intake.model import Problem
from validator.memo import Memo, key_of
from validator.options import Options
from validator.run import messages as m
from validator.run.gpu_lock import lock_gpu
from validator.run.stage import referee_job
from validator.sandbox.channel import Channel, Closed, Malformed
from validator.sandbox.forkserver import ForkServer

_POLL_S = 0.1
_timed = Memo[Baseline](4096)


class BaselineJob(msgspec.Struct, frozen=True):
    against: Against
    device: str
    job: m.RefereeJob


class Timed(msgspec.Struct, frozen=True, tag=True):
    baseline: Baseline
    repeatable: bool = True
    """Another attempt would end the same way."""


def time_baselines(problem: Problem, run: Run, options: Options, server: ForkServer) -> Iterator[Baseline]:
    """One for each of `options.against`, with the run's times beside its own. A failure gives one without a time."""
    submission_s = run.time_s and max(run.time_s, run.proven_time_s or 0)
    for against in options.against:
        baseline = Baseline(name=against, failure="the CPU back end measures no times")
        if run.device != "cpu":
            try:
                baseline = time_baseline(against, problem, run.gpu, options, server)
            except OSError as error:
                baseline = Baseline(name=against, failure=f"its process did not start: {error}")
        yield replace(baseline, submission_s=submission_s, eager_s=run.reference_time_s)


def time_baseline(
    against: Against, problem: Problem, gpu: str | None, options: Options, server: ForkServer
) -> Baseline:
    """A process times each problem once on each kind of GPU."""
    job = replace(referee_job(replace(problem, name=""), "", options, seed=0), tolerance=None)
    key = key_of(against, gpu, job)

    def checkpoint() -> None:
        if options.cancel and options.cancel.is_set():
            raise Cancelled

    turn = _timed.turn(key)
    while not turn.acquire(timeout=_POLL_S):
        checkpoint()
    try:
        if known := _timed.get(key):
            return known
        options.say("run", f"timing the {against} baseline")
        timed = _ask(BaselineJob(against, options.device, job), options, server, checkpoint)
        checkpoint()
        if timed.repeatable:
            _timed.keep(key, timed.baseline)
        return timed.baseline
    finally:
        turn.release()


def _ask(request: BaselineJob, options: Options, server: ForkServer, checkpoint: Callable[[], None]) -> Timed:
    ours, theirs = socket.socketpair()
    confinement = child_confinement(options, gpu=options.device != "cpu")
    with (
        ExitStack() as held,
        Channel(ours) as channel,
        server.start("validator.run.referee.baseline:main", confinement, [theirs], options.cancel) as child,
    ):
        try:
            channel.send(request)
            while isinstance(message := channel.receive(m.NeedGpu | Timed), m.NeedGpu):
                child.pause_clock()
                held.enter_context(lock_gpu(message.uuid, checkpoint))
                child.resume_clock()
                channel.send(m.Go())
        except (Closed, Malformed):
            child.kill()
            failure = child.result().failure("run", "the problem's process")
            reason = failure.message if failure else "its process gave no answer"
            return Timed(Baseline(name=request.against, failure=reason), bool(failure and failure.cause == "limit"))
    assert isinstance(message, Timed)
    return message
