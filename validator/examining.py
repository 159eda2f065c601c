"""Finds what is weak in a problem, without a submission."""

import os
import re
import secrets
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from validator import __version__
from validator.build.session import child_confinement
from validator.engine.judge import Judge
from validator.errors import UsageError
from validator.evidence.bundle import Evidence, Stage
from validator.evidence.failure import Failure
from validator.harnesses import ENTRY_POINTS, read_problem
from validator.intake.model import Problem, entry_names
from validator.intake.python import defines
from validator.options import Options
from validator.report.model import Report, make_report
from validator.run import messages as m
from validator.run.gpu_lock import lock_gpu
from validator.run.stage import referee_job
from validator.run.weaknesses.messages import Examine, Examined
from validator.sandbox.channel import Channel, Closed, Malformed
from validator.sandbox.forkserver import ForkServer
from validator.shrinking.plan import Budget, Plan, Request, make_plan

ON_THE_CPU = Budget(elements=1 << 22, weights=1 << 26, flops=1 << 32)
"""Twenty calls take seconds. Most problems reach it with a smaller batch, which leaves each output's scale alone."""
MOST = Budget(elements=1 << 27, weights=1 << 28, flops=1 << 38)
SMALLER = 64
"""The ratio of the two sizes from which an error is projected."""


def find_problems(paths: Sequence[Path]) -> list[Problem]:
    """A path that is named must be a problem or a folder. In a folder, all else is passed over."""
    problems = []
    for path in paths:
        found = list(_in_folder(path)) if path.is_dir() else [read_problem(path)]
        if not found:
            raise UsageError(f"There is no problem in {path}.")
        problems += found
    return problems


def _in_folder(folder: Path) -> Iterator[Problem]:
    if problem := _as_problem(folder):
        yield problem
        return
    try:
        names = [name for name in os.listdir(folder) if not name.startswith(".")]
    except OSError as error:
        raise UsageError(f"Cannot read {folder}: {error.strerror}.") from None
    for name in sorted(names, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(12), name)):
        path = folder / name
        if path.is_dir() and not path.is_symlink():
            yield from _in_folder(path)
        elif path.suffix in (".py", ".json") and path.is_file() and (problem := _as_problem(path)):
            text = problem.files[problem.main]
            has_reference = path.suffix == ".json" or defines(text, "Model") or defines(text, "reference")
            if has_reference and not any(defines(text, entry) for entry in entry_names(ENTRY_POINTS)):
                yield problem


def _as_problem(path: Path) -> Problem | None:
    with suppress(UsageError):
        return read_problem(path)
    return None


def examine(problem: Problem, options: Options, judge: Judge, server: ForkServer) -> Report:
    """The report's `submission` is the problem's name."""
    options = judge.policy.complete(options, problem.name)
    started, seed = time.monotonic(), secrets.randbelow(1 << 32) if options.seed is None else options.seed
    request = Examine(options.device, referee_job(problem, "", options, seed))
    plan = _plan(problem, ON_THE_CPU, options, server) if options.device == "cpu" else Plan(problem=problem)
    if isinstance(plan, Failure):
        examined, plan = Examined((plan,)), Plan(problem=problem)
    elif plan.too_large:
        message = "the problem is too large for the CPU, and its sizes could not be shrunk"
        examined = Examined((Failure(stage="run", cause="unavailable", message=message),))
    else:
        smaller = _plan(problem, ON_THE_CPU // SMALLER, options, server) if plan.reduction > 1 else None
        request = replace(
            request,
            job=replace(request.job, problem=plan.problem),
            shrunk=bool(plan.shrinkage),
            reduction=plan.reduction,
            smaller=smaller.problem if isinstance(smaller, Plan) else None,
        )
        examined = _ask(request, options, server)
    note = f"on {examined.gpu or ('the CPU' if options.device == 'cpu' else 'a GPU')}"
    if plan.shrinkage:
        note += f", shrunk: {', '.join(plan.shrinkage.sizes) or 'its small cases only'}"
    failed = any(isinstance(fact, Failure) for fact in examined.facts)
    stage = Stage(name="run", status="failed" if failed else "done", note=note, seconds=time.monotonic() - started)
    evidence = Evidence(
        submission=problem.name,
        problem=problem.name,
        files=problem.files,
        depth="run",
        seed=seed,
        versions={"kvet": __version__},
        stages=(stage,),
        facts=examined.facts,
    )
    report = make_report(evidence, judge)
    report.shrunk, report.gpu = bool(plan.shrinkage), examined.gpu
    return report


def _plan(problem: Problem, goal: Budget, options: Options, server: ForkServer) -> Plan | Failure:
    return make_plan(Request(problem=problem, untouched=goal, goal=goal, most=MOST, outer_first=True), options, server)


def _ask(request: Examine, options: Options, server: ForkServer) -> Examined:
    ours, theirs = socket.socketpair()
    confinement = child_confinement(options, gpu=options.device != "cpu")
    with (
        ExitStack() as held,
        Channel(ours) as channel,
        server.start("validator.run.weaknesses.main:main", confinement, [theirs], options.cancel) as job,
    ):
        with suppress(Closed, Malformed, OSError):
            channel.send(request)
            while isinstance(answer := channel.receive(m.NeedGpu | Examined), m.NeedGpu):
                job.pause_clock()
                held.enter_context(lock_gpu(answer.uuid, lambda: None))
                job.resume_clock()
                channel.send(m.Go())
            examined: Examined = answer
            return examined
        job.wait(2)
        job.kill()
        failure = job.result().failure("run", "the problem's process")
    failure = failure or Failure(stage="run", cause="problem", message="the problem's process ended without an answer")
    return Examined((failure if failure.cause == "validator" else replace(failure, cause="problem"),))
