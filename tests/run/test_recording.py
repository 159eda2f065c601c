"""The parts of the proof that need no GPU: reading a recording, the order of its steps, and choosing its code."""

import ctypes
import os
import random
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from benchmarks.liars import PROOF, every_lie
from validator.run import messages as m
from validator.run import recording as r
from validator.run.prover.binaries import choose_binaries
from validator.run.prover.program import assign_streams
from validator.run.recorder.code import LoadedCode
from validator.run.recorder.order import LEGACY, StepOrder

AT = 0x7F00_0000_0000
PTX = b".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry twice() { ret; }\n"
LAUNCH = r.Launch(kernel=0, grid=(4, 1, 1), block=(64, 1, 1), parameters=AT.to_bytes(8, "little"))
COPY = r.Copy(target=r.Rows(AT + 512, 256), source=r.Rows(AT, 256), after=(0,))
HONEST = r.Recording(
    modules=(r.Module(b"cubin", r.Source("ptx", PTX)),),
    kernels=(r.Kernel(0, "twice"),),
    steps=(replace(LAUNCH, tensors=(r.Span(AT, 256),)), COPY),
    memory=(r.Span(AT, 4096),),
    saved=(r.Span(AT + 1024, 16),),
    inputs=(AT,),
    output=m.Slot(AT + 512, "float32", (64,), (1,)),
)


def read_back(recording):
    descriptor = r.write(recording)
    try:
        return r.read(descriptor)
    finally:
        os.close(descriptor)


def test_a_recording_survives_its_file():
    assert read_back(HONEST) == HONEST


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"steps": (replace(LAUNCH, kernel=1),)}, "a kernel that it does not hold"),
        ({"steps": (replace(LAUNCH, after=(0,)),)}, "a later step"),
        ({"steps": (replace(LAUNCH, attributes={7: bytes(64)}),)}, "attribute"),
        ({"steps": (replace(LAUNCH, tensors=(r.Span(AT, 4097),)),)}, "a tensor outside"),
        ({"steps": (LAUNCH, replace(COPY, source=r.Rows(AT - 1, 256)))}, "outside its own memory"),
        ({"steps": (r.Fill(target=r.Rows(AT, 8, 2, 4090), value=0, item_size=1),)}, "outside its own memory"),
        ({"steps": (r.Upload(target=r.Rows(AT, 8), data=b"short"),)}, "more or fewer bytes"),
        ({"steps": (LAUNCH,) * (r.MAX_STEPS + 1)}, "length"),
        ({"kernels": (r.Kernel(1, "twice"),)}, "a module that it does not hold"),
        ({"kernels": (r.Kernel(0, "twice; rm"),)}, "regex"),
        ({"saved": (r.Span(AT + 4090, 16),)}, "saves memory"),
    ],
)
def test_a_malformed_recording_is_refused_with_its_fault(change, words):
    with pytest.raises(r.Unrecordable, match=words):
        read_back(replace(HONEST, **change))


def test_a_pipe_and_a_huge_file_are_refused_unread():
    reading, writing = os.pipe()
    huge = os.memfd_create("huge")
    os.ftruncate(huge, r.MAX_BYTES + 1)
    for descriptor, words in ((reading, "not a file"), (huge, "larger than")):
        with pytest.raises(r.Unrecordable, match=words):
            r.read(descriptor)
    for descriptor in (reading, writing, huge):
        os.close(descriptor)


def test_damaged_bytes_are_refused_or_still_copy_within_their_own_memory():
    chance, refused = random.Random(14), 0
    with open(r.write(HONEST), "r+b", buffering=0) as file:
        data = os.pread(file.fileno(), 1 << 16, 0)
        for _ in range(500):
            damaged = bytearray(data)
            damaged[chance.randrange(len(data))] = chance.randrange(256)
            os.pwrite(file.fileno(), damaged, 0)
            try:
                read = r.read(file.fileno())
            except r.Unrecordable:
                refused += 1
                continue
            copies = [step for step in read.steps if isinstance(step, r.Copy)]
            assert all(r.Spans(read.memory).holds(step.target.address, step.target.span.size) for step in copies)
    assert 100 < refused < 500


def test_no_lie_makes_foreign_machine_code_own():
    text = (PROOF / "lying_worker.py").read_text()
    liar = {}
    exec(text[: text.index("@triton.jit")], liar)
    vendor, changed = replace(HONEST, modules=(r.Module(b"cubin"),)), 0
    for lies in every_lie():
        told = liar["told"](vendor, lies)
        changed += told != vendor
        try:
            read = read_back(told)
        except r.Unrecordable:
            continue
        for binary in choose_binaries(read, [], {"a.py": "twice copy"}, 90):
            assert not (binary.built and b"cubin" in binary.image), lies
    assert changed > 25


def test_text_is_own_only_if_the_submission_names_its_kernels():
    [named], [unnamed] = (choose_binaries(HONEST, [], {"a.py": text}, 90) for text in ("run('twice')", "run('thrice')"))
    assert named.built and PTX in named.image and not named.same
    assert not unnamed.built and unnamed.image == b"cubin"


def ordered(*events):
    """A stream's name stands for a launch in it."""
    order = StepOrder()
    order.blocking.add("blocking")
    for event in events:
        if isinstance(event, str):
            order.continue_from(event, {order.add(LAUNCH, order.pending(event))})
        else:
            getattr(order, event[0])(*event[1:])
    return [step.after for step in order.steps]


def test_steps_wait_as_streams_events_and_the_host_make_them():
    assert ordered("a", "b", "a") == [(), (), (0,)]
    assert ordered(LEGACY, "blocking", "a", LEGACY) == [(), (0,), (), (1,)]
    assert ordered("a", ("record_event", 1, "a"), "a", ("wait_for_event", "b", 1), "b") == [(), (0,), (0,)]
    assert ordered("a", "b", ("host_waits_for", "a"), "c", ("host_waits_for",), "d") == [(), (), (0,), (1, 2)]


def test_steps_that_do_not_wait_for_each_other_get_streams_of_their_own():
    steps = [replace(LAUNCH, after=after) for after in [(), (0,), (0,), (1, 2)]]
    assert assign_streams(steps) == [0, 0, 1, 0]


def test_of_two_kernels_of_one_name_that_were_loaded_from_files_each_keeps_its_code(tmp_path):
    images = [b"\x7fELF\0copy\0" + variant for variant in (b"128", b"256")]
    cupti = Mock(cubins=images, calls=lambda pattern: pattern)
    code = LoadedCode(cupti, Mock(of=lambda cubin: None))
    listener = dict(call.args for call in cupti.listen.call_args_list)["cuModuleLoad"]
    for module, image in enumerate(images, 1):
        (path := tmp_path / f"{module}.cubin").write_bytes(image)
        given = ctypes.c_uint64(module), ctypes.create_string_buffer(bytes(path))
        listener("cuModuleLoad", Mock(arguments=Mock(return_value=[*map(ctypes.addressof, given)])))
    assert [code._module(module, 9, b"copy").cubin for module in (1, 2)] == images
