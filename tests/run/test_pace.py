"""How many calls a run makes on a GPU, and when their time counts as disturbed."""

import random
from unittest.mock import Mock, call

import pytest

from validator.evidence.run import Run
from validator.physics.efficiency import efficiency_facts
from validator.run import thresholds
from validator.run.device import CudaDevice
from validator.run.messages import DismissAll
from validator.run.referee import timing
from validator.run.referee.checker import CallChecker, CallRecord
from validator.run.referee.schedule import CallScheduler
from validator.run.referee.session import RunSession


def calls_made(own_s, reference_s):
    reference = Mock(times=[reference_s], chance=random.Random(0), **{"room.lean": False})
    checker = CallChecker(Mock(on_gpu=True, copy_s=0), reference)
    scheduler = CallScheduler(checker, Mock())

    def take(step):
        seconds = own_s(len(checker.records))
        checker.records.append(CallRecord(step.probe, seconds, seconds, None, True, 0, 0, 0, False))

    scheduler.take = take
    scheduler.take(Mock(probe="fresh"))
    later = thresholds.LATER_CALLS + timing.timed_calls(checker)
    scheduler.repeat(3, later)
    return len(checker.records) + later


def test_only_a_kernel_that_is_always_slow_and_slower_than_the_reference_gets_few_calls():
    assert calls_made(lambda number: 0.016, 0.003) > thresholds.USUAL_CALLS
    assert calls_made(lambda number: 0.06, 0.003) < 25
    assert calls_made(lambda number: 0.06, 0.06) > 35
    assert calls_made(lambda number: 0.06 if number < 4 else 0.001, 0.003) > thresholds.USUAL_CALLS


@pytest.mark.parametrize(
    ("time_s", "fastest_s", "kernels_s", "marked"),
    [
        (0.108, 0.086, 0.086, True),
        (0.087, 0.086, 0.086, False),
        (1368e-6, 1289e-6, 1287e-6, True),
        (110e-6, 90e-6, 88e-6, True),
        (110e-6, 90e-6, 20e-6, False),
        (7.2e-6, 6.1e-6, 3e-6, False),
    ],
)
def test_calls_that_were_all_slowed_alike_are_marked(monkeypatch, time_s, fastest_s, kernels_s, marked):
    monkeypatch.setattr(timing, "busy_s", lambda activities: kernels_s)
    run = timing.with_times(Run(device="cuda"), timing.Series([time_s] * 9, fastest_s=fastest_s), [Mock()], True)
    assert bool(run.disturbed) == marked


@pytest.mark.parametrize(
    ("other_work", "host_shares"), [({}, [0.75]), ({"shared_gpu": True}, []), ({"busy_processors": True}, [])]
)
def test_a_call_whose_host_time_scatters_by_itself_keeps_its_advice(monkeypatch, other_work, host_shares):
    monkeypatch.setattr(timing, "busy_s", lambda activities: 4e-4)
    series = timing.Series([1.6e-3, 1.8e-3, 2e-3, 2.2e-3, 2.4e-3], fastest_s=1.6e-3, **other_work)
    run = timing.with_times(Run(device="cuda", gpu="NVIDIA H200", correct=True), series, [Mock()], True)
    assert run.disturbed
    assert [found.host_share for found in efficiency_facts([run], None)] == host_shares


def test_the_reference_is_timed_after_the_submission_has_ended_and_once_for_a_problem(monkeypatch):
    steps = Mock(**{"time_reference.return_value": (2.0, True)})
    monkeypatch.setattr(timing, "time_reference", steps.time_reference)
    run = RunSession.__new__(RunSession)
    run._device, run._judge = Mock(CudaDevice, **{"fault.return_value": None}), steps.judge
    run._reference, run._quiet_reference_s = Mock(times=[9.0]), None
    for _ in range(2):
        run._summary = Run(device="cuda", time_s=1, reference_time_s=9)
        run._time_reference()
        assert run._summary.speedup == 2
    assert steps.mock_calls == [call.judge.ask(DismissAll()), call.time_reference(run._reference, run._device)]
