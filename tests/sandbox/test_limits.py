"""Every excess is bounded, so that a missing guard fails the test and harms nothing."""

import os
import signal
import socket
import time
from pathlib import Path

import pytest
from sandbox.jobs import CONTAINER, hung_up, run, start

from validator.sandbox.forkserver import ForkServer
from validator.sandbox.settings import SWITCH

M = 1 << 20
SWALLOWING = "try:\n    {}\nexcept (OSError, RuntimeError):\n    pass"
# What is limited, the limit, the flag that the message names, and code that passes it.
EXCESSES = {
    "sleeping": (
        "time",
        {"timeout": 0.05},
        "--timeout",
        "signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(3)",
    ),
    "heap": ("memory", {"memory": 32 * M}, "--memory", "held = b'x' * (96 << 20)"),
    "heap of children": (
        "memory",
        {"memory": 48 * M},
        "--memory",
        "os.fork(); os.fork(); held = b'x' * (24 << 20)",
    ),
    "nameless memory": (
        "memory",
        {"memory": 32 * M},
        "--memory",
        "for _ in range(6): os.write(os.memfd_create('m'), b'x' * (8 << 20))",
    ),
    "one file": ("disk", {"disk": M}, "--disk-quota", SWALLOWING.format("Path('f').write_bytes(b'x' * (2 << 20))")),
    "several files": (
        "disk",
        {"disk": M},
        "--disk-quota",
        "for n in range(4): Path(str(n)).write_bytes(b'x' * (1 << 19))",
    ),
    "a removed file": (
        "disk",
        {"disk": M},
        "--disk-quota",
        "file = open('f', 'wb'); os.unlink('f'); file.write(b'x' * (2 << 20))",
    ),
    "empty files": ("files", {"files": 20}, "--max-files", "for n in range(30): Path(str(n)).touch()"),
    "folders": ("files", {"files": 20}, "--max-files", "os.makedirs('d/' * 30)"),
    "threads": (
        "processes",
        {"processes": 8},
        "--max-processes",
        SWALLOWING.format("for _ in range(12): threading.Thread(target=time.sleep, args=[3], daemon=True).start()"),
    ),
    "children": (
        "processes",
        {"processes": 8},
        "--max-processes",
        SWALLOWING.format("for _ in range(12): os.fork() or (time.sleep(3), os._exit(0))"),
    ),
    "standard output": ("output", {"output": 4096}, "--max-output", "print('x' * 5000)"),
    "standard error": ("output", {"output": 4096}, "--max-output", "os.write(2, b'x' * (1 << 20))"),
}
# The limits that are kept in another way without a mechanism.
RESTING_ON = {
    "user-namespace": {"disk", "files", "processes"},
    "mount-namespace": {"memory", "disk", "files"},
    "pid-namespace": {"time", "processes"},
    "tmpfs": {"disk", "files"},
    "cgroup": {"memory", "processes"},
    "watching": {"time", "memory", "disk", "files", "processes", "output"},
}
DETACHED = "if os.fork() == 0:\n    os.setsid(); peers[0].recv(1); os._exit(0)\n"


def assert_stopped(server, excess):
    limit, limits, flag, code = EXCESSES[excess]
    ours, theirs = socket.socketpair()
    with ours:
        outcome = run(server, f"{DETACHED}{code}\ntime.sleep(3)\nprint('went on')", sockets=[theirs], **limits)
        assert hung_up(ours)
    assert outcome.limit == limit, (excess, outcome)
    assert "went on" not in outcome.output
    failure = outcome.failure("run")
    assert failure.cause == "limit"
    assert flag in failure.message


@pytest.mark.parametrize("excess", EXCESSES)
@pytest.mark.parametrize("disabled", ["", CONTAINER])
def test_passing_a_limit_ends_the_whole_tree_and_names_the_flag(servers, disabled, excess):
    assert_stopped(servers(disabled), excess)


@pytest.mark.slow
@pytest.mark.parametrize("disabled", RESTING_ON)
def test_limits_hold_with_a_mechanism_off(servers, disabled):
    with start(servers(disabled), "") as job:
        lost = {protection.name for protection in job.protections if not protection.held}
    assert disabled == "watching" or not lost & {"memory", "disk", "processes"}
    for excess, (limit, *_) in EXCESSES.items():
        if limit in RESTING_ON[disabled] and limit.replace("files", "disk") not in lost:
            assert_stopped(servers(disabled), excess)


@pytest.mark.parametrize("excess", ["heap", "one file", "empty files", "threads"])
def test_with_no_guard_the_excess_goes_unseen(servers, excess):
    _, limits, _, code = EXCESSES[excess]
    assert run(servers("all"), code, **limits).failure("run") is None


@pytest.mark.parametrize("disabled", ["", CONTAINER])
def test_a_job_just_within_its_limits_is_left_alone(servers, disabled):
    code = """
        held = b"x" * (24 << 20)
        reserved = mmap.mmap(-1, 1 << 36, mmap.MAP_PRIVATE, 0)
        Path("file").write_bytes(b"x" * (1 << 20))
        for n in range(19):
            Path(str(n)).touch()
        for _ in range(7):
            threading.Thread(target=time.sleep, args=[1], daemon=True).start()
        print("x" * 99)
        time.sleep(0.15)
    """
    outcome = run(servers(disabled), code, memory=48 * M, disk=M, files=20, processes=8, output=100)
    assert outcome.failure("run") is None


@pytest.mark.parametrize("disabled", ["", CONTAINER])
def test_a_file_left_over_the_quota_counts_though_the_job_exits_at_once(servers, disabled):
    assert run(servers(disabled), "Path('f').write_bytes(b'x' * 70000); os._exit(0)", disk=1 << 16).limit == "disk"


def test_what_a_job_inherits_from_its_server_neither_counts_nor_hides_what_it_takes(monkeypatch):
    monkeypatch.setenv(SWITCH, "cgroup")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    with ForkServer("sandbox.jobs:load_ballast") as server:
        assert run(server, "os.fork(); held = b'x' * (4 << 20); time.sleep(0.3)", memory=32 * M).limit is None
        assert run(server, "held = b'x' * (48 << 20); time.sleep(3)", memory=32 * M).limit == "memory"


def test_a_job_cannot_blame_the_machine_by_what_it_prints(servers):
    outcome = run(servers(CONTAINER), "sys.exit('No space left on device')", disk=M)
    assert outcome.failure("run").cause == "crash"


def test_a_paused_clock_does_not_run(server):
    ours, theirs = socket.socketpair()
    with ours, start(server, "peers[0].recv(1)", sockets=[theirs], timeout=0.2) as job:
        job.pause_clock()
        job.pause_clock()
        job.resume_clock()
        assert job.wait(0.4) is None
        job.resume_clock()
        assert job.wait(10).limit == "time"


def test_a_limit_holds_though_nobody_waits(server):
    ours, theirs = socket.socketpair()
    with ours, start(server, "peers[0].recv(1)", sockets=[theirs], timeout=0.05):
        assert hung_up(ours, within=10)


def test_a_stopped_job_still_meets_its_deadline(server):
    assert run(server, "os.kill(os.getpid(), signal.SIGSTOP)", timeout=0.05).limit == "time"


def test_of_a_long_output_the_start_and_the_end_are_kept(server):
    output = run(server, "print('start', 'x' * (4 << 20), 'end')").output
    assert output.startswith("start")
    assert output.endswith("end\n")
    assert "bytes left out" in output
    assert len(output) < M


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("sys.exit(3)", "exited with status 3"),
        ("raise ValueError('its own')", "exited with status 1"),
        ("os.abort()", "SIGABRT"),
        ("ctypes.string_at(8)", "SIGSEGV"),
        (f"os.kill(os.getpid(), {signal.SIGRTMIN + 1})", "signal"),
    ],
)
def test_a_crash_is_the_jobs_own(server, code, words):
    failure = run(server, code).failure("run")
    assert (failure.cause, failure.retryable) == ("crash", False)
    assert words in failure.message


def test_a_job_that_the_caller_ends_has_not_failed(server):
    with start(server, "time.sleep(5)") as job:
        assert job.directory
        time.sleep(0.01)
        job.kill()
        assert job.result().killed
        assert job.result().failure("run") is None
