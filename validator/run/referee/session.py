"""One run from start to end: the order of its steps, and the facts that they give."""

import statistics
from contextlib import suppress

import torch
from msgspec.structs import replace

from validator.evidence.fact import Fact
from validator.evidence.failure import Failure
from validator.evidence.run import Downgrade, Overrun, Repeat, Run
from validator.intake.model import Problem
from validator.run import messages as m
from validator.run import thresholds
from validator.run.device import CudaDevice, Device
from validator.run.exchange import tensors
from validator.run.referee import timing
from validator.run.referee.authorship import Attribution, with_knockout, with_only_kernel, with_untraced
from validator.run.referee.backward_pass import BackwardPass
from validator.run.referee.checker import CallChecker
from validator.run.referee.comparison import as_tensors
from validator.run.referee.dropped import dropped_operations
from validator.run.referee.judge_client import JudgeClient
from validator.run.referee.knockout import Knockout
from validator.run.referee.narrowing import narrowed
from validator.run.referee.other_cases import OtherCases, check_other_cases
from validator.run.referee.other_settings import flags_that_pass, mode_that_passes
from validator.run.referee.parameters import ParameterCheck
from validator.run.referee.probing import ProbeContext, all_fp32, find_probes, run_probes
from validator.run.referee.proof import ProofSession
from validator.run.referee.reference import Reference
from validator.run.referee.repeats import try_repeats, with_ratios
from validator.run.referee.room import Room
from validator.run.referee.schedule import FRESH, CallScheduler, Step
from validator.run.referee.stager import InputStager
from validator.run.referee.usages import kernel_usages
from validator.run.referee.weakness import Weaknesses
from validator.run.referee.worker_client import Lost, Stopped, WorkerClient, dropped_trace, protocol_error

_PROBES = find_probes()


class Declined(Exception):
    """This machine cannot run this problem."""


class RunSession:
    def __init__(
        self, problem: Problem, job: m.RefereeJob, device: Device, judge: JudgeClient, workers: list[WorkerClient]
    ) -> None:
        worker, self._prover, self._knockout_worker, self._new_worker = workers
        self._problem, self._job, self._device, self._judge = problem, job, device, judge
        for client in workers:
            client.on_host = job.through_host
        device.measure_room(job.room)
        self._reference = Reference(problem, job, device, Room(device, job.through_host))
        self._checker = CallChecker(InputStager(worker, device, self._reference), self._reference)
        self._knockout = Knockout()
        self._proof: ProofSession | None = None
        self._summary = Run(device="cuda" if device.driver else "cpu", gpu=device.gpu)
        self._facts: list[Fact] = []
        self._finished = False
        self._other_cases = OtherCases()
        self._fp32 = self._constant = self._empty = False
        self._relayed = self._passes_with = ""
        self._backward: BackwardPass | None = None
        self._quiet_reference_s = job.study.time_s if job.study else None

    def run(self) -> None:
        try:
            scheduler = self._open()
            self._other_cases = check_other_cases(self._checker, self._judge.say)
            if len(self._reference.cases) > 1:
                scheduler.take(Step("fresh"))
            self._judge.say("checking repeated calls")
            patience_s = self._job.patience_s / (thresholds.GPU_HASTE if self._device.driver else 1)
            scheduler.repeat(patience_s, thresholds.LATER_CALLS + timing.timed_calls(self._checker))
            self._record(scheduler)
            repeat = try_repeats(scheduler, self._other_cases.vanished)
            self._relayed = scheduler.follow()
            if self._job.has_backward and self._checker.correct:
                self._backward = BackwardPass(self._checker, scheduler.test)
            seen, inspection = self._measure(scheduler, repeat)
            self._attribute(seen, inspection, scheduler)
        except Stopped as stop:
            raise Stopped(self._with_flags(self._placed(stop.failure))) from None
        self._finished = True
        if self._checker.correct:
            self._probe(scheduler)
            scheduler.test.discard()
            self._time_reference()
        elif any(form in ("wrong", "swamped", "unprovable") for _, form in self._checker.mismatches):
            del scheduler
            self._passes_with = flags_that_pass(self._checker, self._problem, self._job, self._device, raised=False)

    def _with_flags(self, failure: Failure) -> Failure:
        """A model that raises at once may only expect another mode, or to be given its weights in another way."""
        if failure.cause != "crash" or self._checker.calls > 1:
            return failure
        flags = flags_that_pass(self._checker, self._problem, self._job, self._device, raised=True)
        return replace(failure, message=f"{failure.message} (its output is right with {flags})") if flags else failure

    def _open(self) -> CallScheduler:
        """Makes the first calls, which may compile. Meanwhile it studies the reference."""
        reference, checker = self._reference, self._checker
        case = reference.cases[-1]
        inputs = reference.draw(case)
        if (
            not self._device.driver
            and self._job.uses_triton
            and not self._job.shrunk
            and sum(map(torch.numel, tensors(inputs))) > thresholds.INTERPRETER_ELEMENTS
        ):
            raise Declined("the problem is too large for Triton's interpreter")
        checker.stager.construct(reference.init_arguments, reference.weights_seed)
        if reference.room.lean:
            self._judge.lock_gpu()
        reference.construct()
        test = reference.make_test(inputs, case)
        large = reference.room.lean
        self._summary = replace(self._summary, tolerance=None if reference.has_check else test.tolerance.absolute)
        checker.worker.receive(m.Ready)
        self._starting_s = checker.worker.waited_s
        self._judge.say("first calls")
        if large:  # the submission's and the reference's temporaries would not fit at once
            self._judge.lock_gpu()
        else:
            checker.begin(test, "anew", watch=True)
        reference.study(test, self._job.study)
        weaknesses = Weaknesses(reference, test)
        if large:
            checker.begin(test, "anew", watch=True)
        checker.finish(test, "fresh")
        if not large:  # the next run's three CUDA contexts would take memory that this one counts on
            self._judge.start_spare()
        self._empty = not any(tensor.numel() for tensor in as_tensors(test.expected))
        self._facts += [] if self._empty else weaknesses.facts
        self._fp32, self._constant = (
            all_fp32(ProbeContext(checker, test)),
            weaknesses.variation < thresholds.CONSTANT_REFERENCE,
        )
        self._judge.lock_gpu()
        scheduler = CallScheduler(checker, test)
        for _ in range(thresholds.WATCHED_WARM_UP_CALLS):
            scheduler.take(Step("fresh", watch=True))
        checker.warming_up = False
        weaknesses.look_for_constant(checker, scheduler.test)
        return scheduler

    def _measure(self, scheduler: CallScheduler, repeat: Repeat) -> tuple[Attribution, m.Inspection]:
        """All that reads a clock."""
        checker = self._checker
        if self._proof:
            self._proof.await_loading()
        self._judge.say("timing and tracing")
        self._facts.append(repeat)  # it stands even if a later call fails
        series = timing.time_calls(scheduler, self._job, self._device)
        self._facts[-1] = with_ratios(repeat, scheduler)
        if not (series.times and checker.records[-1].launches):
            scheduler.take_all([Step("fresh", watch=True)] * thresholds.LAST_WATCHED_CALLS)
        seen, inspection = self._trace(scheduler)
        self._prove(seen, series)
        if checker.correct:
            proven = bool(self._proof and self._proof.fact.proven)
            self._summary = timing.with_times(self._summary, series, seen.calls, proven)
        return seen, inspection

    def _record(self, scheduler: CallScheduler) -> None:
        """Comes after the repeated calls, by when a submission has finished tuning itself."""
        if isinstance(self._device, CudaDevice) and self._checker.correct:
            self._judge.say("recording a call")
            self._judge.ask(m.NeedProver())
            self._proof = ProofSession(scheduler, self._prover, self._device)
            self._proof.record()

    def _prove(self, seen: Attribution, series: timing.Series) -> None:
        """Runs the recording and the knock-out. Without a proof, the knock-out needs a second worker."""
        checker = self._checker
        if self._proof and checker.correct and series.times:
            self._judge.say("running the recorded call on new inputs")
            joined = not any(isinstance(fact, Overrun) for fact in self._facts)
            self._proof.prove(seen, statistics.median(series.times), joined, self._knockout)
        if self._knockout.outcome.replayed:
            return
        if not checker.correct or not seen.names("own"):
            return self._knockout.skip(self._reference)
        self._judge.say("calling it without its own kernels")
        self._reference.room.admit(None)
        self._judge.ask(m.NeedKnockoutWorker())
        self._prover.release()
        self._knockout.in_worker(
            InputStager(self._knockout_worker, self._device, self._reference), self._reference, self._second_start_s
        )
        self._judge.ask(m.Dismiss())
        self._reference.room.admit(None)
        self._knockout_worker.release()

    def _trace(self, scheduler: CallScheduler) -> tuple[Attribution, m.Inspection]:
        checker, worker = self._checker, self._checker.worker
        count = thresholds.FEW_TRACED_CALLS if checker.settled or scheduler.cut_short else thresholds.TRACED_CALLS
        steps = [Step("fresh"), *[Step("refill")] * (count - 1)]
        for _ in range(2):  # the profiler can drop records without a word
            worker.ask(m.StartTrace(), m.Ready)
            # Looking for the reason behind a wrong output may take a further call.
            first, times = checker.calls, dict[int, float]()
            for step in steps:
                place = checker.calls - first
                times[place] = scheduler.take(step).seconds
            trace = worker.ask(m.StopTrace(), m.Trace)
            if len(trace.calls) != checker.calls - first:
                raise protocol_error("a trace of other calls than were made")
            if timed := [(call, seconds) for place, seconds in times.items() if (call := trace.calls[place])]:
                break
        inspection = worker.ask(m.Inspect(), m.Inspection)
        self._facts += inspection.changes
        if not timed or not self._reference.trace:
            raise dropped_trace()
        if self._device.driver:
            self._facts += timing.overruns(timed)
        return Attribution([call for call, _ in timed], inspection.authors), inspection

    def _attribute(self, seen: Attribution, inspection: m.Inspection, scheduler: CallScheduler) -> None:
        reference = self._reference.trace
        assert reference
        operations, records = seen.operations(reference), self._checker.records
        found = replace(
            with_untraced(seen.authorship(), seen, reference, records),
            covers_reference=seen.covers(reference),
            idle_reference=self._knockout.outcome.idle or self._constant,
            empty_output=self._empty,
            own_elsewhere=self._other_cases.own_work,
            wants_gpu=not self._device.driver
            and (
                self._job.mentions_gpu
                or self._job.shrunk
                or bool(inspection.blind_spot or inspection.interpreter_failed)
            ),
        )
        if self._checker.correct:
            found = with_knockout(found, seen, self._knockout.outcome, records)
            if not (found.answer_from or found.idle_reference or self._knockout.outcome.idle_as_given):
                found = replace(found, answer_from=self._relayed if found.own_kernels else "")
            if found.answer_from or found.own_needed is False:
                # The own kernels may compute a layer that the reference drops too.
                dropped = dropped_operations(self._reference, scheduler.test)
                if any(op.name in dropped and not op.covered for op in operations):
                    found = replace(found, idle_reference=True)
            if self._backward:
                right_without_own = found.own_needed is not None and self._knockout.outcome.gradients_right
                found = replace(found, library_gradients=self._backward.left_to_libraries(right_without_own))
            self._facts += seen.downgrades(reference) if self._fp32 else []
        self._facts += [*seen.launches(), *kernel_usages(seen, self._device), *operations, found]
        self._summary = replace(self._summary, own_share=seen.own_share() if self._device.driver else None)

    def _probe(self, scheduler: CallScheduler) -> None:
        """Comes last, because inputs that are not the problem's own may crash the worker."""
        self._judge.say("probing other values and shapes")
        self._checker.worker.patience_s = thresholds.PROBE_CALL_S + 3 * self._checker.records[0].wall_s
        parameters = ParameterCheck(self._checker)
        try:
            self._facts += narrowed(self._checker, scheduler.test, self._find_narrowing) if self._fp32 else []
            parameters.change_in_place(scheduler.test)
            self._facts += run_probes([each for each in _PROBES if each.risk < 0], self._checker, scheduler.test)
            if self._proof and not self._reference.room.lean:  # there the prover and the worker take turns
                self._proof.start_checks(_PROBES)
            self._facts += run_probes([each for each in _PROBES if each.risk >= 0], self._checker, scheduler.test)
        except Lost:
            pass  # the probe has recorded it
        except Exception as error:
            faulted = isinstance(error, Stopped) and error.failure.cause == "device-fault"
            if not faulted and not self._device.fault():  # a reference may assert on inputs that are not its own
                self._finished = False
                raise
        if self._proof and not self._device.fault():
            self._proof.start_checks(_PROBES)
            self._judge.say("looking for races, and for accesses outside tensors")
            self._facts += self._proof.finish_checks([*self._facts, *self._checker.mismatches.values()])
        if not self._device.fault():
            self._passes_with = mode_that_passes(self._checker, self._problem, self._job, self._device, _PROBES)
        if parameters.needs_new_worker and not self._passes_with and not self._device.fault():
            self._judge.say("constructing it again with other parameters")
            self._reference.room.admit(None)
            self._judge.ask(m.NeedNewWorker())
            self._prover.release()
            self._new_worker.patience_s = self._second_start_s
            parameters.construct_anew(InputStager(self._new_worker, self._device, self._reference))
        self._facts += parameters.facts

    def _time_reference(self) -> None:
        """A worker could load the GPU between its own calls, so it ends first."""
        seconds = self._quiet_reference_s
        if isinstance(self._device, CudaDevice) and not seconds and self._summary.time_s:
            seconds = min(self._reference.times)
            self._reference.room.admit(None)
            self._judge.ask(m.DismissAll())
            if not self._device.fault():
                with suppress(Stopped, torch.OutOfMemoryError):
                    seconds, quiet = timing.time_reference(self._reference, self._device)
                    self._quiet_reference_s = seconds if quiet else None
        self._summary = timing.with_reference_time(self._summary, seconds)

    def _find_narrowing(self) -> m.Narrowing:
        if self._proof:
            return self._proof.find_narrowing()
        return self._checker.worker.ask(m.FindNarrowing(), m.Narrowing)

    @property
    def _second_start_s(self) -> float:
        """How long a further worker may take to answer."""
        return thresholds.KNOCKOUT_START_S + 2 * (self._starting_s + self._checker.records[0].wall_s)

    def _placed(self, failure: Failure) -> Failure:
        """Adds the call's number, and tells the limits of the CPU back end from the submission's faults."""
        if failure.cause not in ("crash", "device-fault"):
            return failure
        if not self._device.driver:
            reason = "it asks for a GPU" if self._job.mentions_gpu and "cuda" in failure.message.lower() else ""
            with suppress(Lost, Stopped):
                reason = reason or self._checker.worker.ask(m.Inspect(), m.Inspection).interpreter_failed
            if reason:
                return replace(failure, cause="unavailable", message=f"the CPU back end cannot run it: {reason}")
        return (
            replace(failure, message=f"call {self._checker.calls}: {failure.message}")
            if self._checker.calls
            else failure
        )

    def study(self) -> m.Study | None:
        """For the next runs of this problem."""
        reference = self._reference
        if not reference.trace:
            return None
        return m.Study(reference.exact, reference.stateless, reference.trace, self._quiet_reference_s)

    def facts(self) -> list[Fact]:
        """The facts so far, also after a run that ended early."""
        checker = self._checker
        if not checker.calls:
            return []
        downgrades = [fact for fact in self._facts if isinstance(fact, Downgrade)]
        allowed = "tf32" if self._job.precision == "tf32" else None
        lowest = sorted((each for each in downgrades if each.precision != allowed), key=lambda each: each.precision)[:1]
        facts = [*(fact for fact in self._facts if fact not in downgrades), *lowest]
        facts += [replace(mismatch, passes_with=self._passes_with) for mismatch in checker.mismatches.values()]
        facts += [checker.mutation] if checker.mutation else []
        facts += [with_only_kernel(access, self._facts) for access in checker.out_of_bounds.values()]
        repeated = [each for each in checker.records if each.passes and each.probe not in FRESH]
        marks = {(each.values, each.fingerprint) for each in checker.records if each.passes}
        proved = self._finished and not any(mismatch.form == "unprovable" for mismatch in checker.mismatches.values())
        failed = any(form != "unprovable" for _, form in checker.mismatches) and not checker.correct
        run = replace(
            self._summary,
            calls=checker.calls,
            shortened=self._finished and checker.correct and len(checker.records) <= thresholds.USUAL_CALLS,
            correct=False if failed else checker.correct if proved else None,
            deterministic=len(marks) == len(dict(marks)) if repeated and self._reference.exact else None,
            subclass=checker.subclass,
            finished=self._finished,
        )
        proof = self._proof.fact if self._proof and self._finished and checker.correct else None
        run = replace(run, proven=bool(proof and proof.proven) if self._device.driver else None)
        if proof and proof.proven:
            run = replace(run, proven_time_s=proof.time_s, own_share=proof.own_share)
        return [run, *facts, *([proof] if proof else [])]
