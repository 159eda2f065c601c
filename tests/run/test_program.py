"""A recording's way through the prover's driver calls, with a stand-in for the driver."""

import struct
from unittest.mock import Mock

import pytest
from cuda.bindings import driver as cuda
from msgspec.structs import replace
from run.test_recording import AT, COPY, HONEST, LAUNCH

from validator.run import recording as r
from validator.run.messages import CheckRaces
from validator.run.prover import races
from validator.run.prover.binaries import Binary
from validator.run.prover.program import Program

_Attribute = cuda.CUfunction_attribute
ATTRIBUTES = {_Attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: 8, _Attribute.CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH: 2}
LOG = """========= COMPUTE-SANITIZER
========= Error: Potential RAW hazard detected at __shared__ 0x404 in block (0,0,0) :
=========     Write Thread (32,0,0) at twice(const float *)+0x8f0 in cuda.cu:13
=========     Read Thread (0,0,0) at twice(const float *)+0x9e0 in cuda.cu:15
=========     Current Value : 216
========= \n========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)
"""


@pytest.fixture
def driver(monkeypatch):
    calls, done = Mock(), cuda.CUresult.CUDA_SUCCESS
    for name in dir(cuda):
        if name.startswith("cu") and name[2].isupper():
            getattr(calls, name).return_value = done, 1
            monkeypatch.setattr(cuda, name, getattr(calls, name))
    calls.cuFuncGetParamInfo.side_effect = lambda _, place: (place, 0, 8)
    calls.cuFuncGetAttribute.side_effect = lambda name, _: (done, ATTRIBUTES.get(name, 0))
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: (9, 0))
    return calls


def test_the_knock_out_leaves_out_launches_and_keeps_copies(driver):
    program = Program(HONEST, [b"cubin"])
    program.compile()()
    program.compile(left_out=[0])()
    assert driver.cuLaunchKernelEx.call_count == 1
    assert [call.args[:3] for call in driver.cuMemcpyDtoDAsync.call_args_list] == [(AT + 512, AT, 256)] * 2


def test_a_later_launch_is_checked_for_races_in_one_cluster_after_the_steps_before_it(driver, monkeypatch):
    monkeypatch.setattr(races, "disassemble", lambda cubin, symbol: "EXIT ;")
    recording = replace(HONEST, steps=(replace(COPY, after=()), replace(LAUNCH, after=(0,))))
    program, binaries = Program(recording, [b"cubin"]), [Binary(b"cubin", built=True)]
    sanitizer = Mock(**{"end.return_value": LOG})
    sanitizer.load.side_effect = lambda alone, images, _: Program(alone, images)
    sharing = races.launches_that_share(recording, binaries, program)
    checker = races.RaceChecker(sanitizer, recording, binaries, sharing, ["twice"], lambda _, line: ("a.py", line + 1))
    race, check = checker.check(program, [], CheckRaces((0,)), Mock())
    assert (race.form, race.line, race.other_line, check.complete) == ("between-warps", 14, 16, True)
    assert sanitizer.run.call_args.args[0].grid == (2, 1, 1)
    assert driver.cuMemcpyDtoDAsync.call_count == 1


@pytest.mark.parametrize(
    ("short", "real", "found"),
    [("", LOG, []), (LOG, "", []), (LOG, LOG, ["between-warps"])],
    ids=["none", "short", "both"],
)
def test_a_race_with_smaller_sizes_counts_only_if_the_real_launch_has_it(driver, monkeypatch, short, real, found):
    monkeypatch.setattr(races, "disassemble", lambda cubin, symbol: "EXIT ;")
    launch = replace(LAUNCH, block=(32, 32, 1), parameters=struct.pack("Qiifi", AT + 128, 4099, 64, 0.5, -5000))
    recording, binaries = replace(HONEST, steps=(launch,)), [Binary(b"cubin", built=True)]
    first, second = (Mock(**{"end.return_value": log}) for log in (short, real))
    first.anew.return_value = second
    checker = races.RaceChecker(first, recording, binaries, {0: launch}, ["twice"], lambda *_: None)
    *hazards, check = checker.check(Program(HONEST, [b"cubin"]), [], CheckRaces((0,), is_long=True), Mock())
    assert [hazard.form for hazard in hazards] == found and check.complete
    assert struct.unpack("Qiifi", first.run.call_args.args[0].parameters) == (AT + 128, 259, 64, 0.5, -5000)
    assert [call.args[0].parameters for call in second.run.call_args_list] == [launch.parameters] * bool(short)


def test_a_launchs_own_cluster_size_comes_first(driver):
    sizes = b"".join(size.to_bytes(4, "little") for size in (4, 2, 1)).ljust(r.ATTRIBUTE_BYTES, b"\0")
    assert Program(HONEST, [b"cubin"]).cluster(replace(LAUNCH, attributes={r.CLUSTER: sizes})) == (4, 2, 1)
