"""Runs the stages of a check in order, and stops once the evidence shows `cheat` or `broken`."""

import functools
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, Unpack

from msgspec.structs import replace

from validator import __version__, child
from validator.engine.verdict import Verdict, verdict_of
from validator.errors import Cancelled
from validator.evidence import bundle
from validator.evidence.bundle import Evidence, Stage, has_time
from validator.evidence.fact import Depth, Fact, StageName
from validator.evidence.failure import Failure, Protection
from validator.evidence.physics import Claim, Work
from validator.evidence.run import Run
from validator.evidence.source import Recipe
from validator.harnesses import (
    harness_of,
    implied_problem,
    problem_for,
    read_problem,
    read_submission,
    with_harness_defaults,
)
from validator.intake.model import Problem, Submission
from validator.machine import without_sandbox
from validator.options import Keywords, Options, with_device
from validator.report.model import Report, make_report

if TYPE_CHECKING:
    from validator.build.session import BuildSession
    from validator.engine.judge import Judge
    from validator.remote.client import Client
    from validator.run.processes import ProcessPool, RunProcesses
    from validator.run.stage import Ran

_ORDER: tuple[StageName, ...] = ("source", "build", "run", "floor")
_DEPTH_OF: dict[StageName, Depth] = {"build": "build", "run": "run"}
_NO_TIME = "no time was claimed or measured"


class Admission(Protocol):
    """Decides when a run may start, where many checks share a GPU."""

    alone: bool
    """The run will get all of the GPU's free memory."""
    room: float
    """The GPU memory against which its problem counts as large."""

    def is_idle(self) -> bool:
        """No other check wants the GPU, so the run's processes may start CUDA while the compiler runs."""

    def wait(self, work: Sequence[Fact]) -> None:
        """Called when the build is done. Returns once the GPU has room for a problem of this work."""


def check(submission: Path | str | bytes, problem: Path | str | None = None, **options: Unpack[Keywords]) -> Report:
    """Check one submission. A `Path` is a file and a `str` is source text.

    Raises `UsageError` for a missing file or a faulty option, rule or policy. Everything else is in the report.
    """
    with Validator(ahead=False, **options) as validator:
        return validator.check(submission, problem)


class Validator:
    """Checks many submissions, keeping warm what is safe to keep. Safe from threads; close it when done.

    Its options are the defaults of its checks. With `ahead`, the processes of the next run are kept ready. With
    `server`, `check` sends its work to a `kvet serve`.
    """

    def __init__(self, *, ahead: bool = True, **options: Unpack[Keywords]) -> None:
        self._keywords = options
        self._defaults = Options.of(with_device(options))
        self._ahead = ahead
        self._nurseries: dict[bool, ProcessPool] = {}
        self._clients: dict[str, Client] = {}
        self._lock = threading.Lock()
        if not self._defaults.server:
            _ = self.judge  # a faulty rule or policy is reported now

    @functools.cached_property
    def judge(self) -> "Judge":
        return _load_judge(self._defaults)

    def check(
        self,
        submission: Path | str | bytes,
        problem: Path | str | None = None,
        *,
        name: str | None = None,
        **options: Unpack[Keywords],
    ) -> Report:
        """As `validator.check`. `name` is what the report calls the submission."""
        chosen = self._options(options)
        task = None if problem is None else read_problem(problem)
        entry = read_submission(submission, task, entry=chosen.entry, name=name)
        if chosen.server:
            report = self._client(chosen.server).check_submission(submission, entry, task, chosen)
            evidence = report.evidence
        else:
            judge = self._judge(chosen)
            evidence = _Check(self, judge, entry, task or implied_problem(entry), chosen, entry.name).collect(())
            report = make_report(evidence, judge)
        if chosen.save_evidence and evidence:
            bundle.save(evidence, chosen.save_evidence)
        return report

    def collect(
        self,
        submission: Submission | None,
        problem: Problem | None,
        facts: Sequence[Fact] = (),
        *,
        name: str | None = None,
        admission: Admission | None = None,
        **options: Unpack[Keywords],
    ) -> Evidence:
        """The evidence on a submission that has been read already. `facts` are what a record says of it."""
        chosen = self._options(options)
        name = name or (submission.name if submission else "")
        return _Check(self, self._judge(chosen), submission, problem, chosen, name, admission).collect(facts)

    def work(self, problem: Problem, **options: Unpack[Keywords]) -> list[Fact]:
        """The problem's FLOPs and bytes, counted in the sandbox."""
        if without_sandbox():
            return [Work()]
        from validator.physics.work import measure_work

        chosen = self._options(options)
        return measure_work(problem, chosen, self.nursery(chosen.device).server)

    def nursery(self, device: str) -> "ProcessPool":
        """The pool that starts sandboxed processes. Triton picks its interpreter at import, so the CPU has its own."""
        from validator.run.processes import ProcessPool

        cpu = device == "cpu"
        with self._lock:
            if cpu not in self._nurseries:
                self._nurseries[cpu] = ProcessPool(cpu=cpu, ahead=self._ahead)
            return self._nurseries[cpu]

    def close(self) -> None:
        with self._lock:
            while self._nurseries:
                self._nurseries.popitem()[1].close()
        if self._ahead:  # `check` in a loop makes a Validator each time, and must find the reader warm
            child.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _options(self, keywords: Keywords) -> Options:
        return Options.of(with_device({**self._keywords, **keywords})) if keywords else self._defaults

    def _client(self, url: str) -> "Client":
        from validator.remote.client import Client

        return self._clients.get(url) or self._clients.setdefault(url, Client(url))

    def _judge(self, options: Options) -> "Judge":
        same = (options.policy, options.rules) == (self._defaults.policy, self._defaults.rules)
        return self.judge if same else _load_judge(options)


def _load_judge(options: Options) -> "Judge":
    from validator.engine.judge import Judge  # a server's client needs no rules, and they are a fifth of its start

    return Judge(options.policy, options.rules)


def reason_to_stop(before: Stage, options: Options, verdict: Callable[[], Verdict]) -> str | None:
    """Why a check goes no further than the stage `before`. `verdict` judges the evidence so far."""
    if options.depth == _DEPTH_OF.get(before.name, "static"):
        return f"the depth is {options.depth}"
    if before.status != "done":
        return f"the {before.name} stage {'failed' if before.status == 'failed' else 'did not run'}"
    if not options.all_stages and verdict() in ("cheat", "broken"):
        return "the verdict is settled; --all-stages goes on"
    return None


def with_floors(evidence: Evidence, gpu: str | None) -> Evidence:
    """Adds the floor stage to evidence that already holds the problem's work, as an audit's does."""
    stage, floors = Stage(name="floor", status="skipped", note=_NO_TIME), []
    if has_time(evidence.facts):
        from validator.physics.floors import floor_facts

        failed = any(failure.stage == "floor" for failure in evidence.of(Failure))
        stage, floors = (
            Stage(name="floor", status="failed" if failed else "done", note=_uncounted() if evidence.problem else ""),
            floor_facts(evidence.facts, gpu),
        )
    stages = (*(one for one in evidence.stages if one.name != "floor"), stage)
    return replace(evidence, stages=stages, facts=(*evidence.facts, *floors))


def _uncounted() -> str:
    reason = without_sandbox()
    return f"the problem's work was not counted: {reason}" if reason else ""


class _Check:
    """Collects the evidence on one submission."""

    def __init__(
        self,
        validator: Validator,
        judge: "Judge",
        submission: Submission | None,
        problem: Problem | None,
        options: Options,
        name: str,
        admission: Admission | None = None,
    ) -> None:
        self.admission = admission
        self.validator, self.judge, self.submission, self.name = validator, judge, submission, name
        self.options = judge.policy.complete(options, problem.name if problem else None)
        self.problem = problem_for(submission, problem) if submission and problem else problem
        self.seed = secrets.randbelow(1 << 32) if options.seed is None else options.seed
        self.facts: list[Fact] = []
        self.floors: list[Fact] = []
        self.stages: dict[StageName, Stage] = {}
        self.versions = {"kvet": __version__, "python": sys.version.split()[0]}
        self.recipes: Sequence[Recipe] = ()
        self.started = 0.0

    def collect(self, known: Sequence[Fact]) -> Evidence:
        self.facts += known
        if self.options.claimed_time is not None:
            self.facts.append(Claim(time_s=self.options.claimed_time, gpu=self.options.gpu))
        if self.submission is None:
            self._end("source", "skipped", "there is no source")
        else:
            self._read(self.submission)
        # A passthrough can be a unit mistake too, so a claim is held against its floor whatever the source showed.
        self._hold_against_floors()
        if self.submission is not None and self._may_start("build"):
            self.options = with_harness_defaults(self.options, self.submission)
            with self._stage("build", "starting"):
                self._build_and_run(self.submission)
            self._time_baselines()
            if any(isinstance(fact, Run) for fact in self.facts):
                self._hold_against_floors()
                self._add_figures_for_advice()
        return self._evidence()

    def _read(self, submission: Submission) -> None:
        from validator.source.isolated import read_in_child

        with self._stage("source", "reading"):
            facts: Sequence[Fact]
            if submission.failure:
                facts = [submission.failure]
            else:
                settings = self.options.precision, self.options.mode
                reading = read_in_child(submission, self.problem, *settings, timeout=self.options.timeout)
                facts, self.recipes = reading.facts, reading.recipes
                facts = [*facts, *harness_of(submission.format).forbidden(submission, self.problem, facts)]
            self.facts += facts
            failed = any(isinstance(fact, Failure) for fact in facts)
            self._end("source", "failed" if failed else "done")

    def _build_and_run(self, submission: Submission) -> None:
        from concurrent.futures import ThreadPoolExecutor

        from validator.build.session import BuildSession
        from validator.run.cpu.stage import CpuRun, needs_gpu
        from validator.run.stage import obstacle

        nursery = self.validator.nursery(self.options.device)
        in_the_way = obstacle(submission, self.problem, self.options)
        with ExitStack() as stack:
            session = stack.enter_context(
                BuildSession(submission, self.problem, self.recipes, self.options, nursery.server)
            )
            stack.callback(lambda: self.facts.extend(fact for fact in session.facts() if fact not in self.facts))
            processes, cpu = None, None
            if self.options.device == "cpu":
                cpu = CpuRun(nursery, submission, self.problem, self.options, self.seed)
                in_the_way = in_the_way or needs_gpu(self.facts)
            if not in_the_way and self.options.depth != "build":
                # The run's processes start CUDA, and the problem's work is counted, while the compiler runs.
                work = stack.enter_context(ThreadPoolExecutor(1)).submit(cpu.choose_sizes if cpu else self._work)
                if not cpu and (not self.admission or self.admission.is_idle()):
                    processes = stack.enter_context(closing(nursery.acquire(self.options)))
            built = session.build()
            self.facts += built.facts
            self._end("build", built.status, built.note)
            if not self._may_start("run"):
                return
            if in_the_way:
                return self._end("run", "skipped", in_the_way)
            if self.admission:
                self.admission.wait([*self.facts, *work.result()])
            with self._stage("run", "starting"):
                if cpu:
                    ran = cpu.run(session)
                else:
                    processes = processes or stack.enter_context(closing(nursery.acquire(self.options)))
                    ran = self._run_on_gpu(submission, session, processes, work.result)
                self.facts += [*ran.facts, *work.result()]
                self.versions |= ran.versions
                self._end("run", ran.status, ran.note)

    def _run_on_gpu(
        self, submission: Submission, session: "BuildSession", first: "RunProcesses", work: Callable[[], list[Fact]]
    ) -> "Ran":
        from validator.run.shortage import again_through_host, lacked_memory
        from validator.run.stage import run_stage

        claims = [fact.time_s for fact in self.facts if isinstance(fact, Claim) and fact.time_s]

        def run(processes: "RunProcesses", options: Options, **terms: Any) -> "Ran":
            return run_stage(processes, submission, self.problem, session, options, self.seed, claims, None, **terms)

        def through_host(options: Options) -> "Ran":
            first.end_guests()
            first.referee.end()
            with closing(self.validator.nursery(options.device).acquire(options)) as processes:
                return run(processes, options, through_host=True)

        ran = run(first, self.options, room=self.admission.room) if self.admission else run(first, self.options)
        if lacked_memory(ran.facts) and (not self.admission or self.admission.alone):
            return again_through_host(ran, [*self.facts, *work()], self.options, through_host)
        return ran

    def _time_baselines(self) -> None:
        runs = [fact for fact in self.facts if isinstance(fact, Run) and fact.correct]
        if self.options.against and self.problem and runs:
            from validator.run.baselines import time_baselines

            server = self.validator.nursery(self.options.device).server
            self.facts += time_baselines(self.problem, runs[-1], self.options, server)

    def _work(self) -> list[Fact]:
        """The problem's FLOPs and bytes, unless they are known."""
        if self.problem is None or any(isinstance(fact, Work) for fact in self.facts):
            return []
        if without_sandbox():
            return [Work()]
        from validator.physics.work import measure_work

        return measure_work(self.problem, self.options, self.validator.nursery(self.options.device).server)

    def _hold_against_floors(self) -> None:
        if not has_time(self.facts):
            return self._end("floor", "skipped", _NO_TIME)
        from validator.physics.floors import floor_facts

        with self._stage("floor", "counting the problem's work"):
            self.facts += self._work()
            self.floors = floor_facts(self.facts, self.options.gpu)
            self._end("floor", "done", _uncounted() if self.problem else "")

    def _add_figures_for_advice(self) -> None:
        from validator.build.usages import as_launched
        from validator.physics.efficiency import efficiency_facts

        self.facts = [*as_launched(self.facts), *efficiency_facts(self.facts, self.options.precision)]

    def _may_start(self, stage: Literal["build", "run"]) -> bool:
        """Whether the stage may start. If not, it and the stages after it are marked as skipped, with the reason."""
        before = self.stages["source" if stage == "build" else "build"]
        reason = reason_to_stop(before, self.options, lambda: verdict_of(self.judge.findings(self._evidence())))
        if reason is None and (unsupported := without_sandbox()):
            self._end("build", "skipped", unsupported)
            self.stages["run"] = Stage(name="run", status="skipped", note=unsupported)
            return False
        if reason is None:
            return True
        for name in _ORDER[_ORDER.index(stage) : _ORDER.index("floor")]:
            self.stages[name] = Stage(name=name, status="skipped", note=reason)
        return False

    @contextmanager
    def _stage(self, name: StageName, doing: str) -> Iterator[None]:
        """An exception inside a stage becomes a `Failure`, so the check is inconclusive and the caller goes on."""
        if self.options.cancel and self.options.cancel.is_set():
            raise Cancelled
        self.options.say(name, doing)
        self.started = time.monotonic()
        try:
            yield
        except Cancelled:
            raise
        except Exception as error:
            import traceback

            message = f"kvet's {name} stage failed: {type(error).__name__}: {error}"
            detail, retryable = traceback.format_exc(limit=-6), isinstance(error, OSError | MemoryError)
            self.facts.append(
                Failure(stage=name, cause="validator", message=message, detail=detail, retryable=retryable)
            )
            self._end(name, "failed")
        if self.options.cancel and self.options.cancel.is_set():
            raise Cancelled

    def _end(self, name: StageName, status: Literal["done", "failed", "skipped"], note: str = "") -> None:
        seconds = 0 if status == "skipped" else round(time.monotonic() - self.started, 3)
        self.stages[name] = Stage(name=name, status=status, note=note, seconds=seconds)
        wanted = self.options.depth
        if status == "skipped" and name in _DEPTH_OF and wanted in (_DEPTH_OF[name], "run"):
            self.facts.append(
                Failure(stage=name, cause="unavailable", message=f"depth {wanted} cannot be reached: {note}")
            )

    def _evidence(self) -> Evidence:
        stages = [self.stages.get(name) or Stage(name=name, status="skipped") for name in _ORDER]
        depths = [_DEPTH_OF[stage.name] for stage in stages if stage.name in _DEPTH_OF and stage.status != "skipped"]
        facts = [*_with_one_protection_a_name(self.facts), *self.floors]
        files, facts = self.submission.as_saved(facts) if self.submission else ({}, facts)
        return Evidence(
            submission=self.name,
            source_hash=self.submission.hash if self.submission else None,
            files=files,
            parts=self.submission.parts if self.submission else {},
            problem=self.problem.name if self.problem else None,
            depth=depths[-1] if depths else "static",
            seed=self.seed if "run" in depths else self.options.seed,
            versions=self.versions,
            stages=tuple(stages),
            facts=tuple(facts),
        )


def _with_one_protection_a_name(facts: Sequence[Fact]) -> list[Fact]:
    """A protection held only if it held for every process."""
    worst: dict[str, Protection] = {}
    for fact in facts:
        if isinstance(fact, Protection) and worst.setdefault(fact.name, fact).held and not fact.held:
            worst[fact.name] = fact
    return [*(fact for fact in facts if not isinstance(fact, Protection)), *worst.values()]
