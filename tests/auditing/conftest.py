import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from validator.cli import main

ROOT = Path(__file__).parents[2]

# Stands in for a source that crashes or hangs the parser, or that is held until the file `released` exists.
# Only the audit's child processes load the change.
_FAULTS = """
import os, signal, sys, time
if "validator.child" in " ".join(sys.orig_argv):
    from validator.source import reading
    real = reading.read_source
    def read_source(submission, *rest):
        text = submission.files[submission.main]
        if log := os.environ.get("LOG_OF_READS"):
            with open(log, "a") as file:
                print(submission.main, file=file)
        if "# crash" in text:
            os.kill(os.getpid(), signal.SIGSEGV)
        while "# hang" in text:
            pass
        while ("# held" in text or os.environ.get("HOLD_ALL")) and not os.path.exists("released"):
            time.sleep(0.02)
        return real(submission, *rest)
    reading.read_source = read_source
"""


@pytest.fixture
def faults(tmp_path_factory, monkeypatch):
    """Returns a function that gives the names of the sources that were analysed."""
    folder = tmp_path_factory.mktemp("faults")
    (folder / "sitecustomize.py").write_text(_FAULTS)
    (folder / "reads").touch()
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder), str(ROOT)]))
    monkeypatch.setenv("LOG_OF_READS", str(folder / "reads"))
    return lambda: (folder / "reads").read_text().split()


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Makes an empty folder the working directory, and returns a function that writes a file in it."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        elif isinstance(content, dict):
            content = json.dumps(content, indent=1)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def kvet(capsys, monkeypatch):
    """`kvet audit`, as its status, its output and its errors."""
    monkeypatch.setenv("KVET_DEBUG", "1")

    def run(*arguments):
        status = main(["audit", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def offline():
    """The start of a command that runs in a network namespace with nothing but loopback, and dies as a whole."""
    command = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*command, sys.executable, "-c", ""], capture_output=True).returncode:
        pytest.skip("needs user and network namespaces")
    return command
