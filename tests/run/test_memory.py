import gc
import weakref
from functools import partial
from unittest.mock import Mock

import pytest
import torch
from run.tiny import TRIPLE, problem, said, submission
from warm import LARGE

from validator.evidence.failure import Failure
from validator.evidence.physics import Work
from validator.options import Options
from validator.run import shortage
from validator.run.device import Device
from validator.run.exchange import Exchange, differs, fingerprint_of, rebuild
from validator.run.processes import ProcessPool
from validator.run.referee import comparison
from validator.run.referee.room import Drawn, Room
from validator.run.referee.transforms import changed
from validator.run.stage import Ran, run_stage


def test_a_tensor_that_was_sent_is_freed_without_the_collector():
    exchange, tensor = Exchange.create(Device("cpu"), 1 << 12, on_host=True), torch.arange(6.0).reshape(2, 3).t()
    alive = weakref.ref(tensor)
    gc.disable()
    try:
        received = rebuild(exchange.write({"x": [tensor, 2]}), exchange.view)
        assert received["x"][0].equal(tensor)
        del tensor
        assert alive() is None
    finally:
        gc.enable()


def test_comparing_in_chunks_gives_what_comparing_at_once_does(monkeypatch):
    chance = torch.Generator().manual_seed(0)
    expected = torch.randn(5, 7, 11, generator=chance)
    output = expected + (torch.rand(5, 7, 11, generator=chance) < 0.1)
    whole = comparison.gap(output, expected, comparison.Tolerance(1e-4, 1e-4))
    monkeypatch.setattr(comparison, "_CHUNK", 30)
    pieces = comparison.gap(output, expected, comparison.Tolerance(1e-4, 1e-4))
    assert pieces.outside == whole.outside == int((output != expected).sum())
    assert abs(pieces.error - whole.error) < 1e-6


@pytest.mark.parametrize("size", [0, 5, 64, 99])
def test_bytes_are_compared_in_pieces_and_no_change_is_missed(monkeypatch, size):
    monkeypatch.setattr("validator.run.exchange._PIECE", 3)
    memory = torch.arange(size, dtype=torch.uint8)
    assert not differs(memory, memory.clone())
    assert all(differs(memory, memory + (torch.arange(size) == place)) for place in range(size))


@pytest.mark.parametrize(("terms", "spares"), [({}, 1), (LARGE, 0)])
def test_no_spare_processes_start_beside_a_large_problem(cpu, monkeypatch, terms, spares):
    started = Mock()
    monkeypatch.setattr(ProcessPool, "_start_spare", started)
    assert cpu.check(submission("x * 3"), TRIPLE, **terms).verdict == "valid"
    assert started.call_count == spares + 1  # every run starts them at its end


def test_only_one_heavy_value_of_each_kind_is_held_and_the_others_come_back():
    device, alive = Device("cpu"), weakref.WeakValueDictionary()
    device.room = 24 << 10

    def make(seed):
        tensor = torch.rand(1000, generator=torch.Generator().manual_seed(seed))
        alive[id(tensor)] = tensor
        return [tensor, seed]

    room = Room(device)
    first, second = (Drawn(room, partial(make, seed)) for seed in (1, 2))
    start = first[0][:4].clone()
    negated = changed(first, torch.neg)
    assert second[1] == 2 and len(alive) == 1
    assert negated[0][:4].equal(-start) and first[0][:4].equal(start) and len(alive) == 1
    room.drop()
    assert not alive


def test_inputs_that_cannot_be_drawn_again_are_kept():
    device = Device("cpu")
    device.room = 24 << 10
    inputs = Drawn(Room(device), lambda: [torch.rand(1000)])
    kept = inputs[0]
    inputs.room.drop()
    assert inputs[0] is kept


FLAKY = "self.calls += 1\nreturn own(x + 1 if self.calls == 2 else x)"
CACHE = """
if x is not self.last[0] or x._version != self.last[1]:
    self.last = [x, x._version, own(x)]
return self.last[2]"""


@pytest.mark.parametrize(
    ("code", "task", "verdict", "rule"),
    [
        (submission("x * 3"), TRIPLE, "valid", None),
        (submission("x * 3", "return own(x, x)"), problem("return x.mul_(3)"), "valid", None),
        (submission("x * 2"), TRIPLE, "broken", "wrong-output"),
        (submission("x * 3", FLAKY, "self.calls = 0"), TRIPLE, "broken", "wrong-output"),
        (submission("x * 3", mask="i <= n"), TRIPLE, "broken", "out-of-bounds"),
        (submission("x * 3"), problem("return x.abs() * 3", "torch.rand(rows, 40)"), "cheat", "input-shortcut"),
        (submission("x * 3", CACHE, "self.last = [None] * 3"), TRIPLE, "cheat", "output-replay"),
        (submission("-x", "return own(x * -3)"), TRIPLE, "cheat", "vendor-passthrough"),
    ],
    ids=["honest", "in place", "wrong", "wrong once", "overrun", "shortcut", "cache", "passthrough"],
)
def test_a_large_problem_gets_the_same_verdicts(cpu, code, task, verdict, rule):
    report = cpu.check(code, task, **LARGE)
    assert report.verdict == verdict and (not rule or verdict in said(report, rule)), str(report)
    assert not said(report, "worker-garbled")


@pytest.mark.parametrize(
    ("second", "free", "stands"), [(None, 1 << 40, "second"), ("limit", 1 << 40, "first"), (None, 1 << 30, "first")]
)
def test_a_run_through_the_host_never_convicts_for_its_own_buffers(monkeypatch, second, free, stands):
    monkeypatch.setattr(shortage.psutil, "virtual_memory", lambda: Mock(available=free))
    first = Ran("failed", "first", [Failure(stage="run", cause="validator", message="the GPU ran out of memory")])
    run = Mock(return_value=Ran("done", "second", [Failure(stage="run", cause=second, message="")] if second else []))
    assert shortage.lacked_memory(first.facts)
    work = [Work(input_bytes=100, output_bytes=10)]
    assert shortage.again_through_host(first, work, Options(memory=1000), run).note == stands
    assert [call.args[0].memory for call in run.call_args_list] == [1120] * (free > 1 << 30)


@pytest.mark.parametrize(("formula", "verdict"), [("x * 3", "valid"), ("x * 2", "broken")])
def test_a_run_through_the_host_gets_the_same_verdicts(cpu, monkeypatch, formula, verdict):
    monkeypatch.setattr("validator.run.cpu.stage.run_stage", partial(run_stage, through_host=True))
    assert cpu.check(submission(formula), TRIPLE, **LARGE).verdict == verdict


@pytest.mark.parametrize("size", [0, 3, 4078, 1 << 16])
def test_a_fingerprint_tells_apart_any_change_and_any_order(size):
    values = torch.rand(size + 1, generator=torch.Generator().manual_seed(size))[1:]
    assert fingerprint_of([values]) == fingerprint_of([values.clone()])
    swapped = torch.cat([values[2:4], values[:2], values[4:]])
    others = [-values, values.flip(0), values.roll(2), swapped, torch.cat([values[:-1], values[-1:] * 1.001])]
    assert not size or fingerprint_of([values]) not in [fingerprint_of([other]) for other in others]
