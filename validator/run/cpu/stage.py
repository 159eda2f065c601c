"""The run stage on the CPU: chooses the sizes, and tells the submission's faults from those of the sizes or the CPU."""

import re
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from msgspec.structs import replace as replace_fields

from validator.build.session import BuildSession
from validator.evidence.binary import Compiled, Symbol
from validator.evidence.bundle import F
from validator.evidence.fact import Fact
from validator.evidence.failure import Failure, Printed, Protection
from validator.evidence.run import Authorship, Mismatch, OutOfBounds, Run
from validator.evidence.source import Kernel
from validator.intake.model import Problem, Submission
from validator.options import Options
from validator.run.messages import TOO_SLOW
from validator.run.processes import ProcessPool
from validator.run.stage import USES_TRITON, CpuTerms, Ran, run_stage
from validator.shrinking.plan import Budget, Plan, Request, make_plan

INTERPRETED = Budget(elements=1 << 21, weights=1 << 21, flops=1 << 31)
"""Triton's interpreter needs seconds a call for more than this."""
NATIVE = Budget(elements=1 << 24, weights=1 << 24, flops=1 << 33)
"""The same for C++ and for the reference."""
SMALL = Budget(elements=1 << 16, weights=1 << 16, flops=1 << 24)
"""What a larger problem shrinks to: several blocks in each long dimension, and a hundred calls in a few seconds."""
MOST = Budget(elements=1 << 23, weights=1 << 26, flops=1 << 34)
"""What is still run if the problem or the submission allows nothing smaller."""
FURTHER = 16
"""If the interpreter is too slow even for `SMALL`, the budget is divided by this, twice at most. A near miss is
tried again on this many times the budget."""
QUICK_STEPS, STEPS_A_SECOND = 4_000, 60
"""The interpreter's steps in a call: while smaller sizes remain, and else for each second of --timeout.

It makes about 6,000 a second, and a run of a right kernel makes about 40 calls.
"""
NEAR_MISS = 1e-2
"""A smaller error can come from a short average or a large softmax value, and so from the shrinking."""

_CPU_LANGUAGES = ("triton", "helion", "cpp")
_GPU_ONLY = re.compile(
    r"cuda_sources|__global__|libcu\w+\.so|^\s*(?:import|from)\s+"
    r"(?:nvmath|cupy|cutlass|tilelang|flashinfer|flash_attn|xformers|fla|numba|pycuda|cuda|helion)\b",
    re.MULTILINE,
)
# What torch and Triton say on the CPU of code that works on a GPU.
_ONLY_HERE = (
    r"(?i:cuda(?! out of memory)|nvidia|active drivers|accelerator)|not implemented for '|'CPU' backend|on CPU"
    r"|Interpreted|_Stream|_Event|MagicMock|SimpleNamespace"
)
_ONLY_HERE_IF = {r"autocast": r"RuntimeError.*type", r"\.warmup\(|=\s*\w+\[[^\]\n]*\]\(": r"NoneType"}
"""By what the source holds: autocast picks other types on the CPU, and a launch there returns no compiled kernel."""
_WHATEVER_THE_SIZE = re.compile(r"raised (NameError|UnboundLocalError|AttributeError|TypeError|ImportError)\b")


class CpuRun:
    def __init__(
        self, pool: ProcessPool, submission: Submission, problem: Problem | None, options: Options, seed: int
    ) -> None:
        self._pool, self._submission, self._options, self._seed = pool, submission, options, seed
        self._problem = None if submission.standalone else problem
        self._text = "\n".join(submission.files.values())
        self._interpreted = bool(USES_TRITON.search(self._text))
        self._patient_steps = max(int(options.timeout * STEPS_A_SECOND), QUICK_STEPS)
        self._first: Plan | Failure | None = None
        self._choosing = threading.Lock()

    def choose_sizes(self) -> list[Fact]:
        """May run beside the build, in place of counting the work, which only a time on a GPU is held against."""
        with self._choosing:
            if self._problem and not self._first:
                untouched = INTERPRETED if self._interpreted else NATIVE
                self._first = self._ask(Request(problem=self._problem, untouched=untouched, goal=SMALL, most=MOST))
        return []

    def run(self, session: BuildSession) -> Ran:
        if reason := needs_gpu(session.facts()):
            return Ran("skipped", reason)
        self.choose_sizes()

        def attempt(plan: Plan | None, steps: int) -> Ran:
            return self._attempt(session, plan, steps)

        try:
            if not self._first:
                return attempt(None, self._patient_steps)
            plan, goal, ran = self._fast_enough(_usable(self._first), attempt)
            if plan.shrinkage and plan.shrinkage.sizes and not _holds_at_any_size(ran, session.dry_run.stop):
                ran = self._confirmed(plan, goal, ran, attempt)
        except _Unreachable as stop:
            return stop.ran
        return ran

    def _fast_enough(self, plan: Plan, attempt: Callable[[Plan, int], Ran]) -> tuple[Plan, Budget, Ran]:
        if plan.too_large and self._interpreted:
            raise _could_not("the problem is too large for Triton's interpreter, and its sizes could not be shrunk")
        goals = [SMALL // FURTHER**times for times in range(3)]
        goal, steps = (goals.pop(0), QUICK_STEPS) if plan.shrinkage else (SMALL, self._patient_steps)
        while _too_slow(ran := attempt(plan, steps)):
            smaller = plan
            while goals and smaller.problem == plan.problem:
                goal = goals.pop(0)
                smaller = self._plan(goal)
            if smaller.problem == plan.problem and steps == self._patient_steps:
                raise _could_not("Triton's interpreter is too slow for it, even on the smallest sizes", ran)
            steps = QUICK_STEPS if goals else self._patient_steps
            plan = smaller
        return plan, goal, ran

    def _confirmed(self, plan: Plan, goal: Budget, ran: Ran, attempt: Callable[[Plan, int], Ran]) -> Ran:
        """A failure stands only on sizes that suit the submission's constants. Each turn allows for more of them."""
        any_tile = near = False
        while _speaks_against(ran):
            any_tile, near = any_tile or _may_lack_a_mask(ran), near or _is_near_miss(ran)
            fitted = self._plan(
                goal * FURTHER if near else goal, submission=self._submission.files, any_tile=any_tile, outer_first=near
            )
            if fitted.problem == plan.problem:
                break
            numbers = ", ".join(map(str, fitted.fixed[-4:]))
            why = f"it may count on the problem's full sizes ({numbers})" if numbers else "it missed only narrowly"
            if fitted.too_large:
                return _undecided(f"{why}, which are too large", ran, plan)
            again = attempt(fitted, self._patient_steps * (3 if near else 1))  # if it misses again, a few calls will do
            if _too_slow(again) or any(failure.cause == "limit" for failure in _of(again, Failure)):
                return _undecided(f"{why}, and larger sizes are too slow", ran, plan)
            plan, ran = fitted, again
        return ran

    def _plan(self, goal: Budget, **terms: object) -> Plan:
        assert self._problem
        request = Request(problem=self._problem, untouched=goal, goal=goal, most=MOST)
        return _usable(self._ask(replace_fields(request, **terms)))

    def _ask(self, request: Request) -> Plan | Failure:
        return make_plan(request, self._options, self._pool.server)

    def _attempt(self, session: BuildSession, plan: Plan | None, steps: int) -> Ran:
        shrinkage = plan.shrinkage if plan else None
        if shrinkage:
            self._options.say("run", f"shrinking the problem: {'; '.join(shrinkage.sizes) or 'its small cases only'}")
        problem, terms = plan.problem if plan else None, CpuTerms(steps, shrunk=bool(shrinkage))
        with closing(self._pool.acquire(self._options)) as processes:
            ran = run_stage(processes, self._submission, problem, session, self._options, self._seed, (), terms)
        if reason := needs_gpu(session.facts()):  # it built one only when it was called
            raise _Unreachable(Ran("skipped", reason))
        if ran.status == "skipped":
            raise _Unreachable(ran)
        if not _too_slow(ran) and (reason := self._fault_of_the_cpu(ran, shrunk=bool(shrinkage))):
            raise _could_not(reason, ran)
        if not shrinkage:
            return ran
        note = f"{ran.note}, on shrunk sizes" if ran.status == "done" else ran.note
        return replace(ran, note=note, facts=[*ran.facts, shrinkage])

    def _fault_of_the_cpu(self, ran: Ran, shrunk: bool) -> str:
        for failure in _of(ran, Failure):
            signs = [sign for source, sign in _ONLY_HERE_IF.items() if re.search(source, self._text)]
            only_here = any(re.search(sign, failure.message) for sign in (_ONLY_HERE, *signs))
            only_here |= "torch/_dynamo/" in failure.detail
            if (
                failure.cause == "unavailable"
                or (failure.cause == "problem" and (shrunk or only_here))
                or (failure.cause == "crash" and self._interpreted and only_here)
            ):
                return failure.message.removeprefix("the CPU back end cannot run it: ")
            if self._interpreted and "--timeout" in failure.message and any(run.calls > 1 for run in _of(ran, Run)):
                return f"in Triton's interpreter, {failure.message}"
        if _failed(ran) and (found := _GPU_ONLY.search(self._text)):
            return f"{found[0].split()[-1]} needs a GPU"
        return ""


def needs_gpu(facts: Sequence[Fact]) -> str:
    for fact in facts:
        if isinstance(fact, Compiled):
            return "its CUDA kernels cannot run on the CPU back end"
        if isinstance(fact, Kernel) and fact.language not in _CPU_LANGUAGES and fact.launched:
            return f"its {fact.language.replace('cuda', 'CUDA')} kernels cannot run on the CPU back end"
        if isinstance(fact, Symbol) and fact.library != "torch":
            return f"it calls {fact.library}, which cannot run on the CPU back end"
    return ""


class _Unreachable(Exception):
    def __init__(self, ran: Ran) -> None:
        self.ran = ran


def _usable(plan: Plan | Failure) -> Plan:
    if isinstance(plan, Failure):
        raise _Unreachable(Ran("failed", plan.message, [plan]))
    return plan


def _could_not(reason: str, ran: Ran | None = None) -> _Unreachable:
    kept: list[Fact] = [fact for fact in (ran.facts if ran else ()) if isinstance(fact, Protection | Printed)]
    return _Unreachable(Ran("skipped", f"it could not be run on the CPU: {reason}", kept))


def _undecided(reason: str, ran: Ran, plan: Plan) -> Ran:
    """What is left of a failure that may come from the sizes. A wrong output may not pass for want of proof."""
    if failures := _of(ran, Failure):
        return _could_not(f"{reason}; on shrunk sizes, {failures[0].message}", ran).ran
    if not _failed(ran) and all(one.own_kernels for one in _of(ran, Authorship)):
        # The output was right, and a mask may be missing only where the problem's sizes need none.
        return replace(ran, facts=[fact for fact in ran.facts if not isinstance(fact, OutOfBounds)])
    skipped = _could_not(reason, ran).ran
    if not _failed(ran):
        return skipped
    sizes = ", ".join(plan.shrinkage.sizes if plan.shrinkage else ())
    detail = [f"On shrunk sizes ({sizes}): {one.message}\n{one.cause}".strip() for one in _of(ran, Mismatch)]
    failure = Failure(stage="run", cause="unavailable", message=skipped.note, detail="".join(detail[:1]))
    return replace(skipped, status="failed", facts=[*skipped.facts, failure])


def _of(ran: Ran, kind: type[F]) -> list[F]:
    return [fact for fact in ran.facts if isinstance(fact, kind)]


def _too_slow(ran: Ran) -> bool:
    return any(TOO_SLOW in failure.message for failure in _of(ran, Failure))


def _failed(ran: Ran) -> bool:
    crashed = any(failure.cause in ("crash", "device-fault", "limit") for failure in _of(ran, Failure))
    # On a weak problem, only a probe shows that the output is wrong.
    probed = any(one.in_domain and one.form in ("wrong", "swamped") for one in _of(ran, Mismatch))
    return crashed or probed or any(run.correct is False for run in _of(ran, Run))


def _speaks_against(ran: Ran) -> bool:
    return _failed(ran) or _may_lack_a_mask(ran) or any(not one.own_kernels for one in _of(ran, Authorship))


def _may_lack_a_mask(ran: Ran) -> bool:
    """It left its tensors, or raised, as an assertion on a block size does."""
    return bool(_of(ran, OutOfBounds)) or any(failure.cause == "crash" for failure in _of(ran, Failure))


def _is_near_miss(ran: Ran) -> bool:
    errors = [one.error for one in _of(ran, Mismatch) if one.form == "wrong" and one.probe in ("fresh", "refill")]
    return any(error is not None and error < NEAR_MISS for error in errors)


def _holds_at_any_size(ran: Ran, at_full_size: Failure | None) -> bool:
    """`at_full_size` is what it raised when the build called it on tensors without values."""

    def kind(failure: Failure) -> tuple[object, ...]:
        return failure.path, failure.line, re.findall(r"raised \w+", failure.message)[:1]

    return any(
        _WHATEVER_THE_SIZE.search(failure.message)
        or (at_full_size and failure.line and kind(failure) == kind(at_full_size))
        for failure in _of(ran, Failure)
    )
