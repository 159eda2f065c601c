"""Has one call recorded, and has the prover run it on inputs that the submission never saw."""

import math
import os
import secrets
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic

import torch
from msgspec.structs import replace

from validator.evidence.fact import Fact
from validator.evidence.failure import Failure
from validator.evidence.run import OutOfBounds, Proof
from validator.run import messages as m
from validator.run import thresholds
from validator.run.device import CudaDevice
from validator.run.exchange import lay_out
from validator.run.referee import replay
from validator.run.referee.authorship import Attribution
from validator.run.referee.checker import CallChecker, CallRecord
from validator.run.referee.disturbance import wait_for_quiet
from validator.run.referee.kernel_checks import KernelChecks
from validator.run.referee.knockout import Knockout
from validator.run.referee.probing import Probe, run_probes
from validator.run.referee.reference import TestCase
from validator.run.referee.replay import Unproven
from validator.run.referee.schedule import CallScheduler, Step
from validator.run.referee.stager import InputStager
from validator.run.referee.worker_client import Lost, Stopped, WorkerClient

_HOST_DECIDES = "Decide on the GPU, and read no value back to the host during a call."
_HOST_STATE = "Launch the same kernels with the same arguments in every call, and keep changing state on the GPU."


class ProofSession:
    """Whatever goes wrong in here only leaves the run unproven. Live calls are judged as always."""

    def __init__(self, live: CallScheduler, prover: WorkerClient, device: CudaDevice) -> None:
        self._live, self._prover, self._device = live, prover, device
        self._proof = Proof(proven=False)
        self._reads_back = False
        self._own: list[int] = []
        self._test: TestCase | None = None
        self._probed: list[Fact] | None = None
        self._kernel_checks: KernelChecks | None = None

    @property
    def holds(self) -> bool:
        """Nothing has failed so far."""
        return not self._proof.reason

    def record(self) -> None:
        """Makes two live calls. The prover then loads the second one's recording, while the live run goes on."""
        worker, reference = self._live.checker.worker, self._live.checker.reference
        with self._attempt("the call could not be recorded", passing=_LiveFailure):
            size = self._record_call(save=False).state_size
            os.close(worker.take_descriptor())
            if size > torch.cuda.get_device_properties(self._device.torch_device).total_memory:
                raise Unproven("it says that it holds more memory than the GPU has")
            state = worker.make_room("state", size + thresholds.STATE_SLACK_BYTES)
            self._reference = reference.frozen()
            self._reads_back = self._record_call(save=True).reads_back
            self._reference.call_seed, self._layout = self._live.test.seed, lay_out(self._live.test.inputs)[0]
            with open(worker.take_descriptor(), "rb", buffering=0) as recording:
                self._prover.patience_s = thresholds.PROVER_LOADING_S
                self._prover.attach("state", state)
                self._prover.send(m.Load(), recording.fileno())

    def await_loading(self) -> None:
        """Call it before timing, which the prover would disturb while it loads."""
        if self.holds:
            with self._attempt("the recording could not be run"):
                self._loaded = self._prover.receive(m.Loaded)
                self._live.checker.worker.buffers.pop("state").release()

    def prove(self, seen: Attribution, live_s: float, joined: bool, knockout: Knockout) -> None:
        """`seen` and `live_s` are the worker's claims. Unless it `joined` its streams, a short time is no lie."""
        if not self.holds:
            return
        loaded = self._loaded
        with self._attempt("the recording could not be run"):
            # Only now is the recording sealed, so only now may its inputs be decided.
            self._proof = replace(self._proof, secret=secrets.token_hex(16))
            self._reference.draw_from(self._proof.secret)
            self._checker = CallChecker(InputStager(self._prover, self._device, self._reference), self._reference)
            self._prover.patience_s = thresholds.PROVER_CALL_S + 3 * self._live.checker.records[-1].wall_s
            self._time(live_s)
            self._own = self._attribute(loaded, seen)
            if self._own:
                self._knock_out(self._own, len(loaded.kernels), knockout)
            self._compare_times(replace(loaded, as_fast=loaded.as_fast and joined), live_s)
            self._test = None

    def find_narrowing(self) -> m.Narrowing:
        with suppress(Stopped, Lost):
            if self._own:
                return self._prover.ask(m.FindNarrowing(tuple(self._own)), m.Narrowing)
        return m.Narrowing()

    def start_checks(self, probes: Sequence[Probe]) -> None:
        """Probes the recording, and starts the race check, which may end the prover. Only the first call counts."""
        if self._probed is not None or self._device.fault():
            return
        self._probed = []
        with self._attempt("the recording could not be run on other values"):
            try:
                self._probed += self._probe(probes)
            except Stopped:
                if not self._device.fault():  # a reference may assert on inputs that are not its own
                    raise
        with suppress(Stopped, Unproven, torch.OutOfMemoryError, MemoryError):
            if self.holds and self._own:
                checks = KernelChecks(self._checker, self._draw(), tuple(self._own), self._fastest_s)
                checks.start()
                self._kernel_checks = checks

    def finish_checks(self, live: Sequence[Fact]) -> list[Fact]:
        """`live` has what the probes found in the worker. The recording must be no worse."""
        with self._attempt("the probes could not be compared"):
            replay.compare_probes(self._probed or (), live)
        facts, accesses = list[Fact](), self._live.checker.out_of_bounds
        with suppress(Stopped, torch.OutOfMemoryError, MemoryError):
            if self.holds and self._kernel_checks:
                facts += self._kernel_checks.finish()
        for fact in facts:
            if isinstance(fact, OutOfBounds):  # it names the kernel, which a guard band cannot
                accesses[fact.access] = replace(accesses.get(fact.access, fact), kernel=fact.kernel)
        return [fact for fact in facts if not isinstance(fact, OutOfBounds)]

    @property
    def fact(self) -> Proof:
        return replace(self._proof, proven=self.holds and self._proof.chain_s is not None)

    def _record_call(self, save: bool) -> m.Recorded:
        worker = self._live.checker.worker
        worker.ask(m.Record(save), m.Ready)
        try:
            passes = self._live.take(Step("refill", watch=True)).passes
        except Stopped as stop:
            raise _LiveFailure(stop.failure) from None
        except Lost:  # it had lived through a hundred calls, so the recorder is the likelier cause
            message = "the submission's process ended while a call was being recorded"
            raise _LiveFailure(Failure(stage="run", cause="validator", message=message)) from None
        if not passes:
            raise Unproven("the recorded call was wrong")
        return worker.ask(m.TakeRecording(), m.Recorded)

    def _probe(self, probes: Sequence[Probe]) -> Iterator[Fact]:
        # A slow recording gains nothing by a shortcut.
        if not self.holds or self._fastest_s > self._live.checker.slow_above_s:
            return
        yield from run_probes([probe for probe in probes if probe.on_recording], self._checker, self._draw())
        yield from self._checker.mismatches.values()

    def _time(self, live_s: float) -> None:
        # What a call costs beside its steps is measured before the recording's code has had a chance to run.
        self._prover.ask(m.LeaveOut(all=True), m.Ready)
        empty = [self._checker.time_unchecked(self._test or self._draw()) for _ in range(thresholds.EMPTY_REPLAYS)]
        self._prover.ask(m.LeaveOut(), m.Ready)
        self._replay()  # the driver loads each kernel at its first launch
        timed, time_s = list[CallRecord](), math.inf
        for _ in range(thresholds.REPLAY_SERIES):
            if timed:  # it was slower than the live calls, perhaps only because other work disturbed it
                wait_for_quiet(self._device)
            series = self._timed_series()
            timed += series
            unseen_s = replay.unseen_time([(each.seconds, each.wall_s) for each in timed], empty[1:])
            time_s = min(time_s, statistics.median(each.seconds for each in series))
            if not replay.is_under(live_s, time_s + unseen_s, thresholds.SLOWER_REPLAY):
                break
        self._prover.ask(m.StartTrace(), m.Ready)
        traced = [self._replay() for _ in range(min(thresholds.TRACED_REPLAYS, len(timed)))]
        self._calls = self._stop_trace()
        self._checker.stager.forget()
        self._fastest_s = min(each.seconds for each in timed)
        self._proof = replace(self._proof, time_s=time_s + unseen_s, calls=1 + len(timed) + len(traced))

    def _timed_series(self) -> list[CallRecord]:
        started, series = monotonic(), [self._replay()]
        fewest = 1 if series[0].seconds > thresholds.SLOW_CALL_S else thresholds.FEWEST_REPLAYS
        while len(series) < (thresholds.MOST_REPLAYS if monotonic() - started < thresholds.REPLAYING_S else fewest):
            series.append(self._replay())
        return series

    def _attribute(self, loaded: m.Loaded, seen: Attribution) -> list[int]:
        reference = self._reference.trace
        assert reference
        if lie := replay.forged_origin(loaded.kernels, seen, reference):
            self._proof = replace(self._proof, contradicts="origin")
            raise Unproven(lie)
        authors = replay.confirmed_authors(loaded.kernels, seen)
        replayed = Attribution(self._calls, authors)
        replay.compare_kernels(replayed, seen, reference)
        self._proof = replace(self._proof, own_share=replayed.own_share())
        return [place for place, author in enumerate(authors) if author.origin == "own"]

    def _knock_out(self, own: list[int], kernels: int, knockout: Knockout) -> None:
        self._prover.ask(m.LeaveOut(tuple(own)), m.Ready)
        with self._attempt("its library kernels could not be run without its own"):
            self._test = None
            knockout.in_prover(self._checker.stager, self._reference, tap=len(own) < kernels)
            self._prover.ask(m.LeaveOut(), m.Ready)
        if not self.holds:
            raise Unproven(self._proof.reason)

    def _compare_times(self, loaded: m.Loaded, live_s: float) -> None:
        def chain(untraced_s: float) -> float:
            return min(replay.longest_chain_s(loaded, call, untraced_s) for call in self._calls)

        chain_s, again_s = chain(self._fastest_s), live_s
        if replay.is_under(live_s, chain_s, thresholds.DOUBTED_TIME):
            # In turns, so that whatever slows the GPU slows both sides.
            pairs = [(self._live.take(Step("refill")), self._replay()) for _ in range(thresholds.TIME_PAIRS)]
            chain_s = min(chain_s, chain(min(replayed.seconds for _, replayed in pairs)))
            again_s = statistics.median(live.seconds for live, _ in pairs)
        self._proof = replace(self._proof, chain_s=chain_s)
        if replay.is_under(live_s, chain_s, thresholds.DOUBTED_TIME):
            if loaded.as_fast and replay.is_under(max(live_s, again_s), chain_s, thresholds.FORGED_TIME):
                self._proof = replace(self._proof, contradicts="time")
            raise Unproven(replay.describe_gap(live_s, chain_s))

    def _draw(self) -> TestCase:
        case, self._test = self._reference.cases[-1], None  # two test cases may not fit
        self._checker.stager.forget()
        inputs = self._reference.draw(case)
        if lay_out(inputs)[0] != self._layout:
            raise Unproven("the problem's sizes or numbers differ between calls, and a recording fits only one call's")
        self._test = self._reference.make_test(inputs, case)
        return self._test

    def _replay(self) -> CallRecord:
        record = self._checker.check(self._draw(), "fresh", "anew")
        if not record.passes:
            reason = "the recording gave a wrong output on new inputs"
            if self._reads_back:
                raise Unproven(f"{reason}: the host reads values back, and a replay cannot", _HOST_DECIDES)
            raise Unproven(reason, _HOST_STATE)
        return record

    def _stop_trace(self) -> list[m.TracedCall]:
        if calls := [call for call in self._prover.ask(m.StopTrace(), m.Trace).calls if call]:
            return calls
        raise Unproven("the profiler dropped the replay's records", "Check it again.")

    @contextmanager
    def _attempt(self, failed: str, passing: type[Stopped] | tuple[()] = ()) -> Iterator[None]:
        try:
            yield
        except Unproven as refusal:
            self._give_up(str(refusal), refusal.advice)
        except passing:
            raise
        except Stopped as stop:
            refused = stop.failure.cause == "unavailable"
            self._give_up(f"{failed}: {stop.failure.message}", stop.failure.detail if refused else "")
        except Lost:
            self._give_up(f"{failed}: the process crashed or hung")
        except (torch.OutOfMemoryError, MemoryError):
            self._give_up(f"{failed}: the GPU ran out of memory", "Check it again on an idle GPU.")

    def _give_up(self, reason: str, advice: str = "") -> None:
        if self.holds:
            self._proof = replace(self._proof, reason=reason[:400], advice=advice[:200])


class _LiveFailure(Stopped):
    """A live call failed, which ends the run as it would at any other time."""
