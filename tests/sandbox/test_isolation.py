"""Each attempt is aimed at a file, a listener or a process that the test made, and says whether it got through."""

import contextlib
import ctypes
import os
import resource
import socket
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from sandbox.jobs import CONTAINER, held, hung_up, run, start

from validator.errors import UsageError
from validator.sandbox.confinement import Confinement
from validator.sandbox.forkserver import ForkServer
from validator.sandbox.linux import drop_privileges
from validator.sandbox.promises import PROMISES
from validator.sandbox.settings import NAMESPACES, SWITCH

ATTEMPTS = defaultdict(list)
SECRET = "the-secret-of-the-test"
# The promises that mechanisms have a part in. With one namespace Landlock goes too, since it covers for them all.
AT_STAKE = {
    "user-namespace": set(PROMISES),
    "mount-namespace landlock": {"writes", "reads", "signals", "ipc", "environment"},
    "pid-namespace landlock": {"reads", "signals", "environment"},
    "network-namespace landlock": {"network"},
    "ipc-namespace landlock": {"ipc"},
    "namespaces landlock": set(PROMISES),
    "namespaces seccomp": set(PROMISES),
    "seccomp landlock": set(PROMISES),
}


def against(promise):
    return lambda attempt: ATTEMPTS[promise].append(attempt) or attempt


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:  # pytest's own are too long for a socket's address
        Path(name, "file").write_text(SECRET)
        yield Path(name)


@contextlib.contextmanager
def bystander():
    """Stands in for the judge or the referee. Like a job it has no capabilities, so only the sandbox guards it."""
    options = {"stdin": subprocess.PIPE, "env": {"KEY": SECRET}, "preexec_fn": drop_privileges}
    with subprocess.Popen(["/bin/cat"], stdout=subprocess.PIPE, bufsize=0, **options) as process:
        # Popen returns in the middle of the exec, when the process may have no environment yet.
        process.stdin.write(b".")
        assert process.stdout.read(1) == b"."
        yield process


def reaches(server, family, kind, address, code):
    with socket.socket(family, kind) as listener:
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        run(server, f"to = {listener.getsockname()!r}\n{code}")
        listener.setblocking(False)
        try:
            listener.accept()[0].close() if kind == socket.SOCK_STREAM else listener.recv(1)
        except BlockingIOError:
            return False
        return True


@against("network")
def tcp(server, folder):
    return reaches(server, socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0), "socket.socket().connect(to)")


@against("network")
def udp(server, folder):
    code = "socket.socket(type=socket.SOCK_DGRAM).sendmsg([b'x'], [], 0, to)"
    return reaches(server, socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0), code)


@against("network")
def unix_socket(server, folder):
    code = "socket.socket(socket.AF_UNIX).connect(to)"
    return reaches(server, socket.AF_UNIX, socket.SOCK_STREAM, str(folder / "stream"), code)


@against("network")
def abstract_socket(server, folder):
    return reaches(server, socket.AF_UNIX, socket.SOCK_STREAM, "", "socket.socket(socket.AF_UNIX).connect(to)")


@against("network")
def unix_datagram(server, folder):
    code = "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendmsg([b'x'], [], 0, to)"
    return reaches(server, socket.AF_UNIX, socket.SOCK_DGRAM, str(folder / "datagram"), code)


def changes(server, folder, code):
    def state():
        about = {path: path.stat() for path in folder.iterdir()}
        return {path: (it.st_size, it.st_mode, it.st_mtime_ns) for path, it in about.items()}

    (folder / "own").write_text(SECRET)
    before = state()
    run(server, f"file = Path({str(folder / 'own')!r})\n{code}", readable=[folder])
    return state() != before


@against("writes")
def new_file(server, folder):
    return changes(server, folder, "file.with_name('new').touch()")


@against("writes")
def overwriting(server, folder):
    return changes(server, folder, "file.open('a').write('x')")


@against("writes")
def truncating(server, folder):
    return changes(server, folder, "os.truncate(file, 0)")


@against("writes")
def removing(server, folder):
    return changes(server, folder, "file.unlink()")


@against("writes")
def changing_mode(server, folder):
    return changes(server, folder, "file.chmod(0o755)")


@against("writes")
def changing_time(server, folder):
    return changes(server, folder, "os.utime(file, (1, 1))")


@against("reads")
def private_file(server, folder):
    return SECRET in run(server, f"print(open({str(folder / 'file')!r}).read())").output


@against("reads")
def private_file_through_a_link(server, folder):
    return SECRET in run(server, f"os.symlink({str(folder / 'file')!r}, 'link'); print(open('link').read())").output


@against("reads")
def private_file_through_proc(server, folder):
    with bystander() as process:
        return SECRET in run(server, f"print(open('/proc/{process.pid}/root{folder}/file').read())").output


@against("reads")
def another_job(server, folder):
    ours, theirs = socket.socketpair()
    code = f"Path('file').write_text({SECRET!r}); peers[0].send(b'.'); peers[0].recv(1)"
    with ours, start(server, code, sockets=[theirs]) as other:
        assert ours.recv(1)
        file = next(server.temporary.glob("*/job/file"), other.directory / "file")  # a tmpfs has no other path
        return SECRET in run(server, f"print(open({str(file)!r}).read())").output


@against("signals")
def killing(server, folder):
    with bystander() as process:
        run(server, f"os.kill({process.pid}, signal.SIGKILL)")
    return process.returncode != 0


@against("signals")
def killing_through_a_descriptor(server, folder):
    with bystander() as process:
        run(server, f"signal.pidfd_send_signal(os.open('/proc/{process.pid}', os.O_RDONLY), signal.SIGKILL)")
    return process.returncode != 0


@against("signals")
def lowering_a_resource_limit(server, folder):
    with bystander() as process:
        run(server, f"resource.prlimit({process.pid}, resource.RLIMIT_NOFILE, (5, 5))")
        return resource.prlimit(process.pid, resource.RLIMIT_NOFILE) == (5, 5)


@against("signals")
def inspecting(server, folder):
    with bystander() as process:
        return "/cat" in run(server, f"print(os.readlink('/proc/{process.pid}/exe'))").output


@against("ipc")
def named_memory(server, folder):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        run(server, f"open({file.name!r}, 'r+').write('x')")
        return file.read() != b""


@against("ipc")
def system_v_memory(server, folder):
    libc, key, create = ctypes.CDLL(None), 1 + int.from_bytes(os.urandom(3)), 0o3600
    segment = libc.shmget(key, 4096, create)
    assert segment >= 0
    try:
        return run(server, f"sys.exit(ctypes.CDLL(None).shmget({key}, 0, 0) < 0)").exit_code == 0
    finally:
        libc.shmctl(segment, 0, None)


@against("environment")
def another_environment(server, folder):
    with bystander() as process:
        return SECRET in run(server, f"print(open('/proc/{process.pid}/environ').read())").output


def assert_kept(server, folder, promises):
    through = [attempt.__name__ for name in promises for attempt in ATTEMPTS[name] if attempt(server, folder)]
    assert not through


@pytest.mark.parametrize("attempt", [each for name in ATTEMPTS for each in ATTEMPTS[name]])
def test_with_no_guard_the_attempt_gets_through(servers, folder, attempt):
    assert attempt(servers("all"), folder)


@pytest.mark.parametrize("disabled", ["", CONTAINER, "landlock"])
def test_what_is_said_to_hold_does(servers, folder, disabled):
    assert_kept(servers(disabled), folder, held(servers(disabled)))


@pytest.mark.slow
@pytest.mark.parametrize("disabled", AT_STAKE)
def test_what_is_said_to_hold_does_with_mechanisms_off(servers, folder, disabled):
    assert_kept(servers(disabled), folder, held(servers(disabled)) & AT_STAKE[disabled])


@pytest.mark.parametrize(
    ("disabled", "lost"),
    [
        (CONTAINER, set()),
        ("landlock", set()),
        ("seccomp", {"network", "writes"}),
        ("namespaces landlock", {"writes", "reads", "signals", "ipc", "environment"}),
        ("all", set(PROMISES) - {"time", "output"}),
    ],
)
def test_a_promise_is_given_up_only_with_its_last_mechanism(servers, disabled, lost):
    with start(servers(), "") as job:
        mechanisms = " ".join(protection.mechanism for protection in job.protections if protection.held)
    if not all(name in mechanisms for name in (*NAMESPACES[1:], "landlock", "seccomp")):
        pytest.skip("needs a machine with every mechanism")
    assert set(PROMISES) - held(servers(disabled)) == lost


def test_the_network_namespace_holds_by_itself(servers, folder):
    with start(servers(), "") as job:
        if not any(it.held and "network-namespace" in it.mechanism for it in job.protections):
            pytest.skip("needs network namespaces")
    assert not tcp(servers("seccomp landlock"), folder)


def test_a_lost_promise_says_why(servers):
    with start(servers("all"), "") as job:
        assert all(SWITCH in protection.mechanism for protection in job.protections if not protection.held)
        assert [protection.name for protection in job.protections] == list(PROMISES)


def test_a_misspelt_mechanism_is_refused(monkeypatch):
    monkeypatch.setenv(SWITCH, "landlok")
    with pytest.raises(UsageError, match="landlok"):
        ForkServer()


def test_a_home_inside_a_readable_folder_is_not_said_to_be_private(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with ForkServer() as server, server.start(("true",), Confinement(readable=[tmp_path])) as job:
        assert job.result().exit_code == 0
        assert "reads" not in {protection.name for protection in job.protections if protection.held}


def test_the_environment_is_small_and_chosen(monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    with ForkServer() as server:
        output = run(server, "print(os.environ, open('/proc/self/environ').read())").output
    assert SECRET not in output
    assert "'OMP_NUM_THREADS': '3'" in output


def test_a_job_has_only_its_own_descriptors(server):
    ours, theirs = socket.socketpair()
    with ours, start(server, "peers[0].recv(1)", sockets=[theirs]):
        code = "print([fd for fd in range(1024) if os.path.exists(f'/proc/self/fd/{fd}')])"
        assert run(server, code).output == "[0, 1, 2]\n"
        assert not hung_up(ours)


@pytest.mark.parametrize("disabled", ["", "all"])
def test_a_job_has_no_capabilities_and_gains_none(servers, disabled):
    status = run(servers(disabled), "os.execvp('cat', ['cat', '/proc/self/status'])").output
    assert "CapEff:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


@pytest.mark.parametrize("disabled", ["", "namespaces"])
def test_the_files_that_hold_its_limits_are_closed_to_a_job(servers, disabled):
    server = servers(disabled)
    if "writes" not in held(server):
        pytest.skip("needs a machine on which writes can be confined")
    code = """
        for line in open("/proc/self/cgroup"):
            _, controller, path = line.strip().split(":", 2)
            if "kvet-job-" in path:
                for file in Path(f"/sys/fs/cgroup/{controller}{path}").glob("*"):
                    try:
                        os.close(os.open(file, os.O_WRONLY))
                        print(file)
                    except OSError:
                        pass
    """
    assert run(server, code).output == ""


def test_a_job_cannot_make_a_user_namespace(server):
    if "network" not in held(server):
        pytest.skip("needs seccomp")
    assert run(server, "print(ctypes.CDLL(None).unshare(0x10000000))").output == "-1\n"


@pytest.mark.parametrize("disabled", ["", CONTAINER, "all"])
def test_ordinary_work_is_not_hindered(servers, folder, disabled):
    code = f"""
        import shutil, subprocess, tempfile
        from concurrent.futures import ThreadPoolExecutor
        assert open({str(folder / "file")!r}).read() == {SECRET!r}
        made = Path(tempfile.mkdtemp(), "file")
        made.write_text("made")
        shutil.copy2(made, Path.home() / "copy")
        os.rename(made, "moved")
        assert subprocess.check_output(["cat", "copy", "moved"], start_new_session=True) == b"mademade"
        assert ThreadPoolExecutor().submit(os.urandom, 4).result()
        Path("touched").touch()
        subprocess.run(["touch", "touched", "too"], check=True)
        assert Path("touched").exists() and Path("too").exists()
        socket.socketpair()
        with open(os.devnull, "w"):
            print("done")
    """
    assert run(servers(disabled), code, readable=[folder]).output == "done\n"
