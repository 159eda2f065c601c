"""The scheduling of runs, with a stand-in for the check itself, since it needs no GPU to be right."""

import math
import threading
import time
from concurrent.futures import wait
from contextlib import closing
from types import SimpleNamespace

import pytest

from validator import Cancelled
from validator.auditing import gpu_runner, local
from validator.auditing.gpus import FIXED_BYTES, RUNS_PER_GPU, WEIGHT_COPIES, Gpu, memory_need
from validator.auditing.jobs import Job, decode_outcome, encode
from validator.evidence.bundle import Evidence
from validator.evidence.failure import Failure
from validator.evidence.physics import Work
from validator.evidence.run import Proof
from validator.options import Options
from validator.run.gpu_probe import gpu_fault

GIB = 1 << 30


class Machine:
    """Its checks build, wait to be admitted, and then do what `behave` says."""

    def __init__(self, monkeypatch, sizes, jobs, behave=lambda *_: None):
        self.running, self.seen, self.building, self.most_builds = [], [], 0, 0
        self.broken, self.behave, self.lock = set(), behave, threading.Lock()
        gpus = [Gpu(f"cuda:{index}", lambda size=size: size * GIB) for index, size in enumerate(sizes)]
        monkeypatch.setattr(local, "find_gpus", lambda *_: gpus)
        monkeypatch.setattr(gpu_runner, "run_job", self.check)
        monkeypatch.setattr("validator.Validator.nursery", lambda *_: SimpleNamespace(server=None))
        monkeypatch.setattr(gpu_runner, "gpu_fault", lambda _, options: "lost" * (options.device in self.broken))
        self.runner = local.LocalRunner(jobs, "cuda")

    def check(self, job, validator, cancel, admission):
        this = job.options["device"], job.options["name"], job.options["gib"]
        with self.lock:
            self.building += 1
            self.most_builds = max(self.most_builds, self.building)
        time.sleep(0.03)
        with self.lock:
            self.building -= 1
        admission.wait([Work(weight_bytes=(this[2] * GIB - FIXED_BYTES) // WEIGHT_COPIES)])
        with self.lock:
            self.running.append(this)
            self.seen.append([one for one in self.running if one[0] == this[0]])
        time.sleep(0.03)
        with self.lock:
            failure = self.behave(this, [one for one in self.running if one != this])
            self.running.remove(this)
        return encode(Evidence(submission=this[0], facts=(failure,) if failure else ()))

    def outcomes(self, needs):
        options = [{"name": name, "gib": gib, "memory": GIB} for name, gib in enumerate(needs)]
        futures = [self.runner.submit(Job(kind="run", submission=None, problem=None, options=one)) for one in options]
        wait(futures)
        return [decode_outcome(future.result()) for future in futures]


def test_builds_use_every_core_while_each_gpu_admits_a_few_runs(monkeypatch):
    machine = Machine(monkeypatch, [80, 80], jobs=12)
    with closing(machine.runner):
        assert {outcome.submission for outcome in machine.outcomes([4] * 30)} == {"cuda:0", "cuda:1"}
    assert RUNS_PER_GPU * 2 < machine.most_builds <= 12
    assert max(map(len, machine.seen)) == RUNS_PER_GPU


def test_runs_share_a_gpu_only_while_their_needs_fit_and_one_that_is_too_large_runs_alone(monkeypatch):
    machine = Machine(monkeypatch, [23], jobs=8)
    with closing(machine.runner):
        assert len(machine.outcomes([9, 9, 9, 40, 4, 4, 20, 9, 4])) == 9
    shared = [sum(gib for *_, gib in together) for together in machine.seen if len(together) > 1]
    assert shared and max(shared) <= 23


@pytest.mark.parametrize("also_alone", [False, True])
@pytest.mark.parametrize(
    "lack",
    [
        Failure(stage="run", cause="validator", message="the referee ran out of memory", retryable=True),
        Proof(proven=False, reason="the recording could not be run: the GPU ran out of memory"),
    ],
)
def test_a_run_that_lacked_memory_is_made_once_more_alone(monkeypatch, also_alone, lack):
    attempts = []

    def behave(this, others):
        if this[1] == 0:
            attempts.append(others)
            if len(attempts) == 1 or also_alone:
                return lack

    machine = Machine(monkeypatch, [80], jobs=4, behave=behave)
    with closing(machine.runner):
        assert bool(machine.outcomes([4] * 12)[0].facts) == also_alone
    assert attempts[1:] == [[]]


def test_a_gpu_that_stops_working_costs_no_submission_its_verdict_and_returns_when_it_works(monkeypatch):
    fault = Failure(stage="run", cause="device-fault", message="an illegal memory access")
    machine = Machine(
        monkeypatch, [80, 80], 4, lambda this, _: fault if this[0] in machine.broken or not this[1] else None
    )
    monkeypatch.setattr(gpu_runner, "RECHECK_S", 0.02)
    machine.broken.add("cuda:0")
    with closing(machine.runner):
        assert [(one.submission, one.facts) for one in machine.outcomes([4] * 3)] == [
            ("cuda:1", (fault,)),
            ("cuda:1", ()),
            ("cuda:1", ()),
        ]
        assert machine.runner.devices() == {"cuda:0": "lost", "cuda:1": None}
        machine.broken.add("cuda:1")
        [failure] = machine.outcomes([4])[0].facts
        assert (failure.cause, failure.retryable) == ("validator", True)
        machine.broken.clear()
        deadline = time.monotonic() + 30
        while any(machine.runner.devices().values()):
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_a_cancelled_run_gives_up_its_place():
    gpu, never, cancel = Gpu("cuda:0", lambda: 10), threading.Event(), threading.Event()
    gpu.admit(8, never)
    cancel.set()
    with pytest.raises(Cancelled):
        gpu.admit(8, cancel)
    gpu.admit(2, never)


def test_the_need_is_that_of_the_largest_case_and_generous_where_nothing_was_counted():
    cases = [Work(input_bytes=GIB, output_bytes=GIB), Work(input_bytes=2 * GIB, weight_bytes=GIB, output_bytes=GIB)]
    assert memory_need(cases) == FIXED_BYTES + (5 + WEIGHT_COPIES) * GIB
    assert memory_need([Work()]) > memory_need(cases[:1])


def test_the_test_of_a_gpu_passes_a_device_that_works_and_names_the_fault_of_one_that_is_missing(nursery):
    assert gpu_fault(nursery.server, Options(device="cpu")) is None
    assert gpu_fault(nursery.server, Options(device="cuda:99"))


def test_a_problem_saves_memory_only_on_a_card_where_that_is_scarce():
    work = [Work(input_bytes=GIB, output_bytes=GIB)]
    needs = [memory_need(work, Gpu("cuda:0", lambda free=free: free).room()) for free in (23 * GIB, 80 * GIB, math.inf)]
    assert [(need - FIXED_BYTES) / GIB for need in needs] == [4, 18, 4]
