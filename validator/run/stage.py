"""The judge's side of the run stage: sends the jobs, serves the referee, and decides whose fault a failure is."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import accumulate

from msgspec.structs import replace

from validator.build.printing import printed
from validator.build.session import BuildSession, StageResult
from validator.errors import Cancelled
from validator.evidence.fact import Fact
from validator.evidence.failure import Failure
from validator.evidence.run import Run
from validator.harnesses import harness_of
from validator.intake.model import Problem, Submission
from validator.options import Options, has_gpu
from validator.run import messages as m
from validator.run import thresholds
from validator.run.gpu_lock import lock_gpu
from validator.run.processes import RunProcess, RunProcesses
from validator.sandbox.channel import MAX_MESSAGE, Closed
from validator.sandbox.confinement import Limits

_MENTIONS_GPU = re.compile(
    r"""is_cuda|\.cuda\b|['"]cuda|cuda_sources|__global__|\b(?:nvmath|cupy|cutlass|tilelang|flashinfer)\b"""
)
_RUNNING_STATISTICS = re.compile(r"(?:run(?:ning)?|moving)_?(?:mean|var)|\.eval\(\)", re.IGNORECASE)
USES_TRITON = re.compile(r"^\s*(?:import|from)\s+(?:triton|helion)\b", re.MULTILINE)
_Need = m.NeedProver | m.NeedKnockoutWorker | m.NeedNewWorker
_FROM_REFEREE = m.Doing | m.NeedGpu | m.StartSpare | _Need | m.Dismiss | m.DismissAll | m.Declined | m.Finished
_POLL_S = 0.1
_DYING_S = 2


@dataclass(frozen=True)
class Ran(StageResult):
    versions: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CpuTerms:
    interpreter_steps: int
    shrunk: bool


def obstacle(submission: Submission, problem: Problem | None, options: Options) -> str:
    """Why there can be no run, as far as that is known before anything starts."""
    if problem is None and not submission.standalone:
        return "there is no problem to compare with; name one with --problem"
    if options.device == "cpu" and submission.standalone and "cuda" in submission.files[submission.main].lower():
        return "a CUDA program cannot run on the CPU back end"
    if options.device != "cpu" and not has_gpu():
        return "this machine has no NVIDIA GPU; --device cpu runs C++ and Triton kernels"
    return ""


def run_stage(
    processes: RunProcesses,
    submission: Submission,
    problem: Problem | None,
    session: BuildSession,
    options: Options,
    seed: int,
    claims: Sequence[float],
    cpu: CpuTerms | None = None,
    *,
    room: float = thresholds.USUAL_GPU_BYTES,
    through_host: bool = False,
) -> Ran:
    problem = None if submission.standalone else problem
    processes.resume_clocks()

    def assign(worker: RunProcess, knock_out: bool) -> None:
        with session.broker() as broker:
            job = m.WorkerJob(submission, _for_worker(problem), options.precision, knock_out)
            worker.tell(replace(job, interpreter_steps=cpu.interpreter_steps) if cpu else job, broker.fileno())

    def provide(need: _Need) -> None:
        if not isinstance(need, m.NeedProver):
            knock_out = isinstance(need, m.NeedKnockoutWorker)
            worker = processes.start_knockout_worker() if knock_out else processes.start_new_worker()
            worker.job.resume_clock()
            assign(worker, knock_out)
        elif processes.third:
            processes.third.tell(m.ProverJob(submission.files, _for_prover(session.libraries())))

    assign(processes.worker, knock_out=False)
    if processes.third and any("__shared__" in text for text in submission.files.values()):
        processes.third.tell(m.ExpectSharing())
    job = referee_job(problem, "\n".join(submission.files.values()), options, seed)
    job = replace(
        job,
        claims=tuple(claims),
        shrunk=bool(cpu and cpu.shrunk),
        casts_integers=harness_of(submission.format).casts_integers and options.precision not in (None, "tf32"),
        has_backward=bool(submission.backward or (problem and problem.gradients)),
        room=room,
        through_host=through_host,
    )
    job = replace(job, study=processes.studies.recall(job, options.device))
    processes.referee.tell(job)
    with ExitStack() as held:
        ending = _serve_referee(processes, options, held, provide)
        if isinstance(ending, m.Declined):
            return Ran("skipped", ending.reason)
        facts = _conclude(processes, ending, options)
    if ending and ending.study:
        processes.studies.keep(job, options.device, ending.study)
    failure = next((fact for fact in facts if isinstance(fact, Failure)), None)
    note = failure.message if failure else _note(facts)
    return Ran("failed" if failure else "done", note, facts, ending.versions if ending else {})


def referee_job(problem: Problem | None, text: str, options: Options, seed: int) -> m.RefereeJob:
    """`text` is the submission's."""
    return m.RefereeJob(
        problem=problem,
        precision=options.precision,
        tolerance=options.tolerance,
        matched_share=options.matched_share,
        seed=seed,
        patience_s=options.timeout / thresholds.REPEAT_TIMEOUT_DIVISOR,
        claims=(),
        uses_triton=bool(USES_TRITON.search(text)),
        autotunes="autotune" in text,
        mentions_gpu=bool(_MENTIONS_GPU.search(text)),
        mentions_running_statistics=bool(_RUNNING_STATISTICS.search(text)),
        mode=options.mode or harness_of(problem.format if problem else "").mode,
        weights=options.weights or "seed",
    )


def _for_worker(problem: Problem | None) -> Problem | None:
    """Only the files that its own harness would give a submission."""
    if problem is None:
        return None
    given = {*problem.shared, *([problem.main] if problem.namespace else [])}
    return replace(problem, files={path: text for path, text in problem.files.items() if path in given})


def _for_prover(libraries: Sequence[tuple[bytes, int, dict[str, str]]]) -> tuple[m.Extension, ...]:
    """As many of those with device code as a message holds."""
    extensions = [m.Extension(*library) for library in libraries if library[1]]
    sizes = accumulate(len(each.library) + sum(map(len, each.files.values())) for each in extensions)
    return tuple(extension for extension, size in zip(extensions, sizes, strict=True) if size < MAX_MESSAGE // 2)


def _serve_referee(
    processes: RunProcesses,
    options: Options,
    held: ExitStack,
    provide: Callable[[_Need], None],
) -> m.Finished | m.Declined | None:
    """Answers the referee's requests until it finishes. Returns None if it dies."""

    def checkpoint() -> None:
        if options.cancel and options.cancel.is_set():
            raise Cancelled

    said = False

    def waiting() -> None:
        nonlocal said
        checkpoint()
        if not said:
            options.say("run", "waiting for another check to leave the GPU")
        said = True

    while True:
        checkpoint()
        try:
            message = processes.referee.channel.receive(_FROM_REFEREE, _POLL_S)
        except TimeoutError:
            continue
        except Closed:
            return None
        match message:
            case m.Doing():
                options.say("run", message.what)
            case m.NeedGpu():
                processes.pause_clocks()
                held.enter_context(lock_gpu(message.uuid, waiting))
                processes.resume_clocks()
                processes.referee.tell(m.Go())
            case m.StartSpare():
                processes.start_spare()
            case m.NeedProver() | m.NeedKnockoutWorker() | m.NeedNewWorker():
                provide(message)
                processes.referee.tell(m.Go())
            case m.Dismiss():
                processes.end_third()
                processes.referee.tell(m.Go())
            case m.DismissAll():
                processes.end_guests()
                processes.referee.tell(m.Go())
            case m.Declined() | m.Finished():
                return message


def _conclude(processes: RunProcesses, finished: m.Finished | None, options: Options) -> list[Fact]:
    """Ends the worker. A limit that it passed counts even if the submission swallowed the error."""
    facts: list[Fact] = list(finished.facts) if finished else []
    said = [fact for fact in facts if isinstance(fact, Failure)]
    if finished and finished.lost:
        processes.worker.job.wait(_DYING_S)
    processes.worker.job.kill()
    outcome = processes.worker.job.result()
    failure = outcome.failure("run")
    if finished is None:
        failure = failure if outcome.limit not in (None, "time") else _referee_failure(processes, options)
    elif finished.lost and not _began_to_import(processes.worker):
        message = "kvet's worker failed before it loaded the submission"
        said_last = outcome.limit_text or outcome.output.strip().rpartition("\n")[2][:300]
        message, detail = f"{message}: {said_last}" if said_last else message, outcome.output[-2000:].strip()
        failure = Failure(stage="run", cause="validator", message=message, detail=detail, retryable=not outcome.limit)
    elif failure and outcome.limit == "time" and finished.worker_share < 0.5:
        message = f"the problem's code and kvet's own work took most of {outcome.limit_text}"
        failure = Failure(stage="run", cause="problem", message=message)
    elif failure and failure.cause == "crash" and not finished.lost:
        failure = None  # the referee saw that end, on inputs that are not the problem's
    elif finished.lost and not failure:
        message = "the submission's process stopped answering before the check was over"
        failure = Failure(stage="run", cause="crash", message=message, detail=outcome.output[-2000:].strip())
    elif not failure and any(each.cause in ("problem", "validator") for each in said):
        processes.referee.job.kill()
        failure = _referee_failure(processes, options) if processes.referee.job.result().limit else None
    if failure:
        unfinished = [
            replace(fact, finished=False) if isinstance(fact, Run) else fact for fact in facts if fact not in said
        ]
        facts = [*unfinished, failure]
    facts += printed("run", outcome.output)
    return [*facts, *(protection for member in processes.members for protection in member.job.protections)]


def _began_to_import(worker: RunProcess) -> bool:
    try:
        worker.channel.receive(m.Importing, _POLL_S)
    except (Closed, TimeoutError):
        return False
    return True


def _referee_failure(processes: RunProcesses, options: Options) -> Failure:
    outcome = processes.referee.job.wait(_DYING_S)
    if outcome and outcome.limit:  # as the user set it: the referee is given a little more time
        outcome = replace(outcome, limit_text=Limits.of(options).describe(outcome.limit))
    failure = outcome.failure("run", "the problem's process") if outcome else None
    if failure is None:
        return Failure(stage="run", cause="problem", message="the problem's process ended before the check was over")
    return failure if failure.cause == "validator" else replace(failure, cause="problem")


def _note(facts: Sequence[Fact]) -> str:
    run = next(fact for fact in facts if isinstance(fact, Run))
    return f"{run.calls} calls {'checked' if run.compared else 'traced'} on {run.gpu or 'the CPU'}"
