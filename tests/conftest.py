import compileall
import gc
import os
import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest
from warm import SharedPool

from validator import Validator
from validator.build.dry_run.job import DryRun


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would every child that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The tensors are tiny, and idle threads would spin on the cores that other tests need.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # A sandboxed process writes no bytecode, so each of hundreds would compile the modules that it imports.
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(config.rootpath / "validator", quiet=2)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported now stays to the end, so the garbage collector need never go through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def nursery():
    with closing(SharedPool()) as nursery:
        yield nursery


@pytest.fixture
def warm(nursery, monkeypatch):
    """Every `Validator` in this process takes its children from the shared fork server.

    It also leaves out the compiling of Triton kernels, which takes seconds and has its own tests.
    """
    monkeypatch.setattr("validator.build.dry_run.job.plan", lambda *given: DryRun())
    monkeypatch.setattr(Validator, "nursery", lambda self, device: nursery)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not list(Path("/dev").glob("nvidia[0-9]*")):
        pytest.skip("needs a CUDA device")
    if os.environ.get("CI"):
        return  # there, a missing compiler is a failure
    if item.get_closest_marker("compiler") and not shutil.which(os.environ.get("CXX", "c++")):
        pytest.skip("needs a C++ compiler")
    if item.get_closest_marker("nvcc"):
        from validator.build.toolchain import find_nvcc

        if find_nvcc() is None:
            pytest.skip("needs nvcc")
